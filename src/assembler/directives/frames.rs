//! Call-frame information: the `.cfi` directives.

use super::{Outcome, take};
use crate::assembler::passes::Assembler;
use crate::assembler::registers::{self, Bank};
use crate::code::object::{Frame, Rules, SymbolId};
use crate::target::Isa;
use gimli::Register;
use gimli::write::CallFrameInstruction::*;

#[derive(Default)]
pub struct Frames {
    /// The label of `.cfi_startproc`, its section and its offset.
    start: Option<(SymbolId, usize, u32)>,
    pub rules: Rules,
    /// Those of the function around an open frame.
    outer_rules: Rules,
    /// How far the canonical frame address is from its register, now and in the remembered states.
    pub offset: i32,
    remembered: Vec<i32>,
}

impl Frames {
    pub fn is_open(&self) -> bool {
        self.start.is_some()
    }
}

impl Assembler<'_> {
    pub(super) fn frame_directive(&mut self, name: &str, operands: &[&str]) -> Outcome {
        Some(match name.strip_prefix(".cfi_")? {
            // The rules always go where the compiler's own do, which takes no flash.
            "sections" => Ok(()),
            "startproc" if self.pass.frames.is_open() || self.is_in_function() => {
                Err("a frame is open already".into())
            }
            "startproc" => take::<0>(operands, 0).map(|[]| {
                let label = self.symbols.here();
                self.symbols.table[label].is_used = true;
                let frames = &mut self.pass.frames;
                frames.outer_rules = std::mem::take(&mut frames.rules);
                (frames.offset, frames.remembered) =
                    (registers::pushed_by_call(&self.pass.isa), vec![]);
                self.pass.frames.start = Some((label, self.pass.section[0], self.offset()));
            }),
            "endproc" => match self.pass.frames.start.take() {
                Some((start, section, offset)) => {
                    let range = offset..self.pass.object.sections[section].size;
                    let outer = std::mem::take(&mut self.pass.frames.outer_rules);
                    let rules = std::mem::replace(&mut self.pass.frames.rules, outer);
                    self.pass.object.frames.push(Frame { start, range, rules });
                    Ok(())
                }
                None => Err("no frame is open".into()),
            },
            rule => self.rule(rule, operands),
        })
    }

    /// Whether the present place is in a function that the compiler describes.
    pub(super) fn is_in_function(&self) -> bool {
        self.is_inline && self.pass.section[0] == 0
    }

    fn rule(&mut self, name: &str, operands: &[&str]) -> Result<(), String> {
        let word = if matches!(self.pass.isa, Isa::Arm(_)) { 4 } else { 2 };
        let (section, start) = self.pass.frames.start.map_or((0, 0), |it| (it.1, it.2));
        if section != self.pass.section[0] || !self.pass.frames.is_open() && !self.is_inline {
            return Err("no frame is open".into());
        }
        let old = self.pass.frames.offset;
        let rule = match (name, operands) {
            ("def_cfa", [base, offset]) => Cfa(self.column(base)?, self.constant(offset)?),
            ("def_cfa_register", [base]) => CfaRegister(self.column(base)?),
            ("def_cfa_offset", [offset]) => CfaOffset(self.constant(offset)?),
            ("adjust_cfa_offset", [change]) => {
                CfaOffset(old.saturating_add(self.constant(change)?))
            }
            ("offset", [saved, offset]) => Offset(self.column(saved)?, self.constant(offset)?),
            ("rel_offset", [saved, offset]) => {
                Offset(self.column(saved)?, self.constant::<i32>(offset)?.saturating_sub(old))
            }
            ("val_offset", [saved, offset]) => {
                ValOffset(self.column(saved)?, self.constant(offset)?)
            }
            ("register", [saved, holder]) => gimli::write::CallFrameInstruction::Register(
                self.column(saved)?,
                self.column(holder)?,
            ),
            ("restore", [register]) => Restore(self.column(register)?),
            ("undefined", [register]) => Undefined(self.column(register)?),
            ("same_value", [register]) => SameValue(self.column(register)?),
            ("remember_state", []) => RememberState,
            ("restore_state", []) => RestoreState,
            _ => return Err("the directive is not supported with these operands".into()),
        };
        let (at, frames) = (self.offset(), &mut self.pass.frames);
        match rule {
            Cfa(_, offset @ 0..) | CfaOffset(offset @ 0..) => frames.offset = offset,
            Cfa(..) | CfaOffset(_) => return Err("the offset is negative".into()),
            Offset(_, offset) | ValOffset(_, offset) if offset % word != 0 => {
                return Err(format!("the offset is not a multiple of {word}"));
            }
            RememberState => frames.remembered.push(old),
            RestoreState => {
                frames.offset = frames.remembered.pop().ok_or("no state is remembered")?
            }
            _ => {}
        }
        if !(at - start).is_multiple_of(2) {
            return Err("it stands at an odd address".into());
        }
        frames.rules.push((at, rule));
        self.pass.is_placed = true;
        Ok(())
    }

    /// A register, by its name or its DWARF number.
    fn column(&mut self, text: &str) -> Result<Register, String> {
        Ok(Register(match registers::named(&self.pass.isa, &self.with_register_names(text)) {
            Some((Bank::Core, number)) => number.into(),
            Some((Bank::Single, number)) => 64 + u16::from(number),
            Some((Bank::Double, number)) => 256 + u16::from(number),
            None => self.constant(text)?,
        }))
    }
}
