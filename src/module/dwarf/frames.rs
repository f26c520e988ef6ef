//! How to unwind each function.

use super::{ENCODING, Target};
use crate::McuModule;
use crate::code::UnwindStep;
use crate::target::Isa;
use gimli::write::CallFrameInstruction::{Cfa, CfaOffset, Offset, Restore};
use gimli::write::{CommonInformationEntry, FrameDescriptionEntry, FrameTable};
use gimli::{Encoding, Register};

pub fn table(module: &McuModule) -> FrameTable {
    let (word, return_address, on_entry): (_, _, &[_]) = match module.target().isa() {
        Isa::Arm(_) => (4, Register(14), &[Cfa(Register(13), 0)]),
        Isa::Msp430(_) => (2, Register(0), &[Cfa(Register(1), 2), Offset(Register(0), -2)]),
    };
    let mut common =
        CommonInformationEntry::new(Encoding { version: 1, ..ENCODING }, 2, -word, return_address);
    on_entry.iter().for_each(|instruction| common.add_instruction(instruction.clone()));
    let mut table = FrameTable::default();
    let common = table.add_cie(common);
    for (id, _, code) in module.items.compiled() {
        let mut entry = FrameDescriptionEntry::new(
            Target::Start(id).address(0),
            code.compiled.bytes.len() as u32,
        );
        // MSP430 enters a handler with the status register below the return address.
        let status =
            if code.handler && matches!(module.target().isa(), Isa::Msp430(_)) { 2 } else { 0 };
        if status > 0 {
            entry.add_instruction(0, CfaOffset(2 + status));
        }
        for &(offset, step) in &code.compiled.unwind {
            let instruction = match step {
                UnwindStep::FrameAddress { register, offset } => {
                    Cfa(Register(register), offset as i32 + status)
                }
                UnwindStep::Saved { register, offset } => {
                    Offset(Register(register), offset - status)
                }
                UnwindStep::Restored { register } => Restore(Register(register)),
            };
            entry.add_instruction(offset, instruction);
        }
        table.add_fde(common, entry);
    }
    table
}
