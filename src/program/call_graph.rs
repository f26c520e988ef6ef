//! Which functions call which.

use super::instructions;
use cranelift_codegen::ir::{ExternalName, Function, GlobalValueData, Inst, InstructionData};
use cranelift_module::FuncId;
use rustc_hash::FxHashMap;

/// The direct calls among a list of functions, which are known by their places in it.
pub struct CallGraph {
    indices: FxHashMap<FuncId, usize>,
    nodes: Vec<Node>,
    bottom_up: Vec<usize>,
}

#[derive(Clone, Default)]
struct Node {
    callees: Vec<usize>,
    /// The instruction that calls each of them.
    sites: Vec<Inst>,
    /// The functions whose addresses it takes.
    addresses: Vec<usize>,
    /// How many calls lead to it.
    calls: usize,
    is_address_taken: bool,
    is_cycle_entry: bool,
}

impl CallGraph {
    /// The graph of `functions`, which name each other as `Module::declare_func_in_func` does.
    pub fn of<'a>(functions: impl Iterator<Item = (FuncId, &'a Function)> + Clone) -> Self {
        let indices = functions.clone().map(|(id, _)| id).zip(0..).collect();
        let nodes = vec![Node::default(); functions.clone().count()];
        let mut graph = Self { indices, nodes, bottom_up: Vec::new() };
        for (caller, (_, func)) in functions.enumerate() {
            for inst in instructions(func) {
                let Some(named) = graph.named_by(func, inst) else { continue };
                if func.dfg.insts[inst].opcode().is_call() {
                    graph.nodes[caller].callees.push(named);
                    graph.nodes[caller].sites.push(inst);
                    graph.nodes[named].calls += 1;
                } else {
                    graph.nodes[caller].addresses.push(named);
                    graph.nodes[named].is_address_taken = true;
                }
            }
        }
        graph.find_order();
        graph
    }

    /// A depth-first search. Every cycle has an edge to a function that is still on the path.
    fn find_order(&mut self) {
        let (mut seen, mut active) = (vec![false; self.nodes.len()], vec![false; self.nodes.len()]);
        for root in 0..self.nodes.len() {
            let mut path = Vec::from_iter((!seen[root]).then_some((root, 0)));
            while let Some((node, followed)) = path.pop() {
                let callee = self.nodes[node].callees.get(followed).copied();
                (seen[node], active[node]) = (true, callee.is_some());
                let Some(callee) = callee else {
                    self.bottom_up.push(node);
                    continue;
                };
                self.nodes[callee].is_cycle_entry |= active[callee];
                path.push((node, followed + 1));
                path.extend((!seen[callee]).then_some((callee, 0)));
            }
        }
    }

    /// The function that an instruction of `func` calls, or takes the address of.
    #[inline]
    pub fn named_by(&self, func: &Function, inst: Inst) -> Option<usize> {
        use InstructionData::*;
        let name = match func.dfg.insts[inst] {
            Call { func_ref, .. } | TryCall { func_ref, .. } | FuncAddr { func_ref, .. } => {
                &func.dfg.ext_funcs.get(func_ref)?.name
            }
            UnaryGlobalValue { global_value, .. } => match func.global_values.get(global_value)? {
                GlobalValueData::Symbol { name, .. } => name,
                _ => return None,
            },
            _ => return None,
        };
        let ExternalName::User(name) = *name else { return None };
        let name = func.params.user_named_funcs().get(name).filter(|name| name.namespace == 0)?;
        self.index(FuncId::from_u32(name.index))
    }

    pub(crate) fn index(&self, id: FuncId) -> Option<usize> {
        self.indices.get(&id).copied()
    }

    /// Every function, each after those that it calls but for the [entries of cycles](Self::is_cycle_entry).
    pub fn bottom_up(&self) -> &[usize] {
        &self.bottom_up
    }

    /// Whether a function is one of a set that every cycle of calls has a member of.
    pub fn is_cycle_entry(&self, index: usize) -> bool {
        self.nodes[index].is_cycle_entry
    }

    pub(crate) fn is_address_taken(&self, index: usize) -> bool {
        self.nodes[index].is_address_taken
    }

    pub(crate) fn callees(&self, index: usize) -> &[usize] {
        &self.nodes[index].callees
    }

    pub(crate) fn addresses_in(&self, index: usize) -> &[usize] {
        &self.nodes[index].addresses
    }

    /// A function's calls, each with its callee.
    pub(crate) fn calls_in(&self, index: usize) -> impl Iterator<Item = (Inst, usize)> {
        self.nodes[index].sites.iter().copied().zip(self.callees(index).iter().copied())
    }

    pub(crate) fn calls_to(&self, index: usize) -> usize {
        self.nodes[index].calls
    }
}
