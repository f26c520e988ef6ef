//! The way from CLIF to bytes.

use crate::code::{CompiledFunction, Options};
use crate::{Error, Result, Target};
use cranelift_codegen::ir::{Function, UserExternalName};

/// One function of a batch that is compiled together.
pub(crate) struct Member {
    /// How the other members refer to it.
    pub name: UserExternalName,
    pub func: Function,
    /// Whether the linker may put another definition in its place.
    pub replaceable: bool,
    /// Whether it is in the ordinary text section, and so may share code with other members.
    pub ordinary_section: bool,
}

/// The code of a batch: one function a member, and the sequences that were outlined from them.
pub(crate) struct Batch {
    pub members: Vec<CompiledFunction>,
    pub outlined: Vec<CompiledFunction>,
}

impl Target {
    /// Compiles one function, for an embedder that places code itself.
    pub fn compile_function(
        &self,
        _func: &Function,
        _options: &Options,
    ) -> Result<CompiledFunction> {
        Err(Error::unsupported("no back end yet"))
    }

    /// Compiles functions in parallel. An error comes with the index of the member at fault.
    pub(crate) fn compile_batch(
        &self,
        members: Vec<Member>,
        options: &Options,
    ) -> Result<Batch, (usize, Error)> {
        let compile = |(index, member): (usize, &Member)| {
            self.compile_function(&member.func, options).map_err(|error| (index, error))
        };
        Ok(Batch {
            members: members.iter().enumerate().map(compile).collect::<Result<_, _>>()?,
            outlined: Vec::new(),
        })
    }
}
