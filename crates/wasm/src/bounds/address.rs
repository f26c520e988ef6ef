//! Turning WebAssembly's addresses into the machine's.
//!
//! Both wrap at 2^32, so the sum of base, index and offset can be taken in any order. The part
//! of the offset that fits an instruction stays in it, and the rest goes with the invariant base.
//!
//! ```text
//! load (p + 8), offset 0x10000    =>    load ((base + 0x10000) + p), offset 8
//! ```

use super::accesses::Access;
use super::checks::Writer;
use crate::emit::{Alignment, memory_flags};
use crate::layout::Space;
use cranelift_codegen::ir::{Function, InstBuilder, InstructionData, Type, Value};
use rustc_hash::FxHashMap;

/// For a root, the distance to the place that its accesses count their offsets from.
pub(super) type Anchors = FxHashMap<Value, u32>;

/// Short instructions have no negative offsets, so a frame is reached from its lowest address.
pub(super) fn anchors(accesses: &[Access]) -> Anchors {
    let mut anchors = Anchors::default();
    for access in accesses {
        let start = access.extent.start;
        if let Some(root) = access.root.filter(|_| (-4096..0).contains(&(start as i32))) {
            anchors.entry(root).and_modify(|it| *it = start.min(*it)).or_insert(start);
        }
    }
    anchors
}

pub(super) fn relocate(
    writer: &mut Writer,
    access: &Access,
    anchors: &Anchors,
    space: Space,
    word: Type,
) {
    writer.go_before(access.inst);
    let is_near = |distance: u32| distance.wrapping_add(255) < 4096 + 255;
    let anchor = access.root.and_then(|root| anchors.get(&root).copied());
    let anchor = anchor.filter(|&it| is_near(access.displacement().wrapping_sub(it))).unwrap_or(0);
    let displacement = access.displacement().wrapping_sub(anchor);
    let near = if is_near(displacement) { displacement } else { displacement % 1024 };
    let base = writer.base(space);
    let mut address = writer.offset(Some(base), displacement.wrapping_sub(near));
    if access.root.is_some() {
        let root = writer.offset(access.root, anchor);
        address = writer.cursor.ins().iadd(address, root);
    }
    // Once it is checked, the access stays in its memory, which bounds the trips of its loop.
    if access.moves && space.max >> (word.bits() - 1) == 0 {
        let object = if space.contents.is_some() { writer.context } else { base };
        address = writer.in_bounds(object, address);
    }

    redirect(writer.cursor.func, access, address, near);
}

/// Makes an access use a machine address.
pub(super) fn redirect(func: &mut Function, access: &Access, address: Value, near: u32) {
    let mut new_flags = memory_flags(func);
    if access.alignment == Alignment::Proved {
        new_flags.set_aligned();
    }
    let new_flags = func.dfg.mem_flags.insert_unchecked(new_flags);
    match &mut func.dfg.insts[access.inst] {
        InstructionData::Load { arg: place, offset, flags, .. }
        | InstructionData::Store { args: [_, place], offset, flags, .. } => {
            (*place, *offset, *flags) = (address, (near as i32).into(), new_flags);
        }
        _ => unreachable!("an access is a load or a store"),
    }
}
