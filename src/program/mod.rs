//! The program stage, which sees the CLIF of a whole module before any function is compiled.
//!
//! Its passes are the first rows of the pass table. They assume of a function only what no linker
//! can change, so they reach only into local ones. [`McuModule::optimize_program`] runs them.
//!
//! [`McuModule::optimize_program`]: crate::McuModule::optimize_program

mod call_graph;
pub(crate) mod dead_arguments;
pub(crate) mod inline;

pub use call_graph::CallGraph;

use crate::ext::Attribute;
use crate::tracking::Tracker;
use cranelift_codegen::ir::{Function, Inst};
use cranelift_codegen::settings::OptLevel;
use cranelift_module::FuncId;

/// An instruction that inlining has made, and then the one that it is a copy of. Before the copies
/// for each call comes that call, which has become a jump to them, as a copy of itself.
pub type Inlined = [(FuncId, Inst); 2];

/// A module's functions, while passes work across them.
pub(crate) struct Program {
    pub functions: Vec<Definition>,
    pub level: OptLevel,
    pub inlined: Vec<Inlined>,
}

/// A function, and the attributes of its symbol.
pub(crate) struct Definition {
    pub id: FuncId,
    pub func: Function,
    pub tracker: Option<Tracker>,
    /// Those that its CLIF declares, and [`Attribute::OwnSection`] if its symbol has a section.
    pub attributes: Vec<Attribute>,
    /// Whether the linker may put another definition in its place.
    pub replaceable: bool,
    /// Whether anything but the program's CLIF may lead to it, such as data or a section's address.
    pub escapes: bool,
}

impl Definition {
    /// Whether callers may rely on its body.
    pub fn is_exact(&self) -> bool {
        let is_opaque = |it: &Attribute| matches!(it, Attribute::NoIpa | Attribute::Naked);
        !self.replaceable && !self.attributes.iter().any(is_opaque)
    }
}

impl Program {
    fn call_graph(&self) -> CallGraph {
        CallGraph::of(self.functions.iter().map(|it| (it.id, &it.func)))
    }

    /// Whether the calls in `graph` are the only way to a function, so that it may change with them.
    fn is_private(&self, graph: &CallGraph, index: usize) -> bool {
        let function = &self.functions[index];
        function.is_exact() && !function.escapes && !graph.is_address_taken(index)
    }
}

fn instructions(func: &Function) -> impl Iterator<Item = Inst> {
    func.layout.blocks().flat_map(|block| func.layout.block_insts(block))
}
