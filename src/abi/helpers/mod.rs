//! The runtime routines that compiled code may call, and their names on each target.

mod bundled;
mod names;
mod routine;

pub use routine::Routine;

use crate::Target;
use cranelift_codegen::ir::{AbiParam, Signature, Type};
use cranelift_codegen::isa::CallConv;

/// A [`Routine`] as one target's runtime library provides it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Helper {
    /// What it does.
    pub routine: Routine,
    /// Its link name.
    pub name: &'static str,
    /// Whether its definition needs [`Attribute::HelperAbi`](crate::ext::Attribute::HelperAbi).
    pub helper_abi: bool,
    word: Type,
}

impl Helper {
    /// Every helper that code for `target` may call.
    pub fn all(target: &Target) -> impl Iterator<Item = Self> {
        Self::candidates(target)
            .filter(|helper| Self::find(target, helper.routine) == Some(*helper))
    }

    /// The helper for `routine`, if the target's library has one.
    pub fn find(target: &Target, routine: Routine) -> Option<Self> {
        Self::candidates(target).find(|helper| helper.routine == routine)
    }

    /// The helper with this link name.
    pub fn named(target: &Target, name: &str) -> Option<Self> {
        Self::candidates(target).find(|helper| helper.name == name)
    }

    /// Its parameters and results. Integers narrower than a word are extended with zeros.
    pub fn signature(&self) -> Signature {
        let param = |ty: Type| match ty.is_int() && ty.bits() < self.word.bits() {
            true => AbiParam::new(ty).uext(),
            false => AbiParam::new(ty),
        };
        let (params, results) = self.routine.types(self.word);
        Signature {
            params: params.into_iter().map(param).collect(),
            returns: results.into_iter().map(param).collect(),
            call_conv: CallConv::SystemV,
        }
    }

    pub(crate) fn candidates(target: &Target) -> impl Iterator<Item = Self> + use<> {
        let word = target.pointer_type();
        names::tables(target).into_iter().flat_map(move |table| {
            let helper_abi = table.helper_abi;
            table.rows.iter().map(move |&(routine, name)| Self { routine, name, helper_abi, word })
        })
    }
}
