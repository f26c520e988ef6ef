//! Drops the private functions that no other function leads to. In a module that has been optimised
//! already, those were left on purpose, so only what has been inlined goes.

use super::{Definition, Program};

pub fn run(program: &mut Program) {
    let is_naive = program.is_naive();
    let may_go = |it: &Definition| (is_naive || it.is_inlined) && it.is_exact() && !it.escapes;
    if !program.functions.iter().any(may_go) {
        return;
    }
    let graph = program.call_graph();
    let mut is_live = vec![false; program.functions.len()];
    let is_root = |&index: &usize| !may_go(&program.functions[index]);
    let mut work: Vec<usize> = (0..is_live.len()).filter(is_root).collect();
    while let Some(index) = work.pop() {
        if !std::mem::replace(&mut is_live[index], true) {
            work.extend(graph.callees(index).iter().chain(graph.addresses_in(index)));
        }
    }
    let mut is_live = is_live.into_iter();
    program.functions.retain(|_| is_live.next() == Some(true));
}
