//! Erratum CPU40: a jump goes astray if the word after it looks like certain instructions, as the
//! data after a function may. So no function ends in a jump.

use super::super::inst::Inst;
use crate::machine::{BlockData, Exit, Function};

pub fn run(func: &mut Function<Inst>) {
    let leaves = |position: usize| {
        let data = &func.blocks[func.order[position]];
        matches!(data.exit, Exit::Leave | Exit::Switch(_)) && !data.items.is_empty()
    };
    let falls_through = |position: usize| {
        let data = &func.blocks[func.order[position]];
        !leaves(position)
            && (data.succs.is_empty() || data.succs.contains(&func.order[position + 1]))
    };
    let last = func.order.len() - 1;
    if leaves(last) {
        return;
    }
    // A run of blocks that nothing falls into, and that ends well, can go last at no cost.
    let run = (0..last).rfind(|&position| leaves(position)).and_then(|end| {
        let before = (0..end).rfind(|&position| !falls_through(position))?;
        Some((before + 1, end + 1))
    });
    match run {
        Some((start, end)) => func.order[start..].rotate_left(end - start),
        None => {
            let padding = BlockData { items: vec![Inst::Nop.into()], ..BlockData::default() };
            func.order.push(func.blocks.push(padding));
        }
    }
}
