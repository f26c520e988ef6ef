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
use crate::emit::memory_flags;
use crate::layout::Space;
use cranelift_codegen::ir::{InstBuilder, InstructionData, Type};

/// The most that the memory's base is known to be aligned to.
const BASE_ALIGNMENT: u32 = crate::abi::ALIGNMENT as u32;

pub(super) fn relocate(writer: &mut Writer, access: &Access, space: Space, word: Type) {
    writer.go_before(access.inst);
    let displacement = access.displacement();
    let near = if displacement.wrapping_add(255) < 4096 + 255 {
        displacement
    } else {
        displacement % 1024
    };
    let base = writer.base(space);
    let mut address = writer.offset(Some(base), displacement.wrapping_sub(near));
    if let Some(root) = access.root {
        address = writer.cursor.ins().iadd(address, root);
    }
    // Once it is checked, the access stays in its memory, which bounds the trips of its loop.
    if access.moves && space.max >> (word.bits() - 1) == 0 {
        let object = if space.contents.is_some() { writer.context } else { base };
        address = writer.in_bounds(object, address);
    }

    let func = &mut *writer.cursor.func;
    let first_byte = access.range.offset(displacement.wrapping_sub(access.extent.start));
    let alignment = 1u64 << first_byte.trailing_zeros();
    let mut new_flags = memory_flags(func);
    if space.contents.is_some() && alignment.min(BASE_ALIGNMENT.into()) >= access.bytes.into() {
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
