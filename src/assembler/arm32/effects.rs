//! What an instruction does to the program counter and the stack pointer.

use super::form::{Instruction, LR, PC, Piece, Rule, SP};
use super::operand::{Kind, MINUS_ZERO, Spelling};
use super::table::named::{SPECIAL_CONTROL, SPECIAL_MSP, SPECIAL_PSP};
use crate::assembler::instruction::{Flow, Reference, StackEffect};

impl Instruction<'_> {
    /// The core registers in its text, in order, outside any list.
    fn named_registers(&self) -> impl Iterator<Item = u32> {
        let shape = self.form.shape;
        shape.pieces.iter().filter_map(move |&piece| match piece {
            Piece::Register(number) => Some(number.into()),
            Piece::Slot(index)
                if matches!(shape.operands[usize::from(index)].kind, Kind::Core(_)) =>
            {
                Some(self.values[usize::from(index)])
            }
            _ => None,
        })
    }

    /// Whether it puts a result in a register, other than by stepping a base.
    fn writes(&self, number: u32) -> bool {
        let name = self.form.name;
        let loads = name.starts_with("ld") || name.starts_with("mrc") || name == "pop";
        let is_spelled =
            matches!(name, "add" | "sub" | "mov") && self.named_registers().next() == Some(number);
        is_spelled || self.registers(if loads { b"tul" } else { b"dh" }) >> number & 1 != 0
    }

    fn steps_sp(&self) -> bool {
        let pieces = self.form.shape.pieces;
        let steps = |piece: &Piece| matches!(piece, Piece::Text(text) if text.contains('!') || text.starts_with(']') && *text != "]" && !text.contains('{'));
        let name = self.form.name;
        let is_user = (name.starts_with("ldr") || name.starts_with("str"))
            && name.ends_with('t')
            && matches!(pieces.last(), Some(Piece::Slot(_)));
        let is_based =
            self.registers(b"n") == 1 << SP || pieces.contains(&Piece::Register(SP as u8));
        matches!(name, "push" | "pop" | "vpush" | "vpop")
            || is_based && (is_user || pieces.iter().any(steps))
    }

    /// `target` is the address that it names.
    pub fn flow(&self, target: Option<Reference>) -> Flow {
        let is_from_link = matches!(self.form.name, "bx" | "bxns" | "mov" | "sub")
            && self.named_registers().filter(|&number| number != PC).eq([LR]);
        if self.form.has(Rule::Call) {
            Flow::Call(target)
        } else if !self.form.has(Rule::Jump) && !self.writes(PC) {
            Flow::Next
        } else if is_from_link
            || self.steps_sp()
            || self.form.name == "eret"
            || self.form.name.starts_with("rfe")
        {
            Flow::Return
        } else {
            Flow::Jump(target.filter(|_| self.form.has(Rule::Jump)))
        }
    }

    pub fn stack_effect(&self) -> StackEffect {
        let (name, operands) = (self.form.name, self.form.shape.operands);
        let last = operands.last().zip(self.values.last().copied());
        let changes_stack = match (name, operands.first().map(|it| it.kind)) {
            ("msr", Some(Kind::StatusBytes)) => self.values[0] & 1 != 0 && self.values[0] < 16,
            ("msr", _) if operands[0].low == 0xff => {
                [SPECIAL_MSP, SPECIAL_PSP, SPECIAL_CONTROL].contains(&self.values[0])
            }
            ("cps", _) => true,
            ("cpsie" | "cpsid", _) => operands.len() == 2,
            _ => name.starts_with("srs") || name.starts_with("rfe") && self.values == [SP, 1],
        };
        if changes_stack {
            return StackEffect::Unknown;
        }
        let raised = match last {
            _ if self.form.shape.pieces.last() == Some(&Piece::Constant(-1)) && self.writes(SP) => {
                Some(if name == "add" { u32::MAX } else { 1 })
            }
            Some((operand, value)) if self.writes(SP) => {
                let is_constant =
                    matches!(operand.kind, Kind::Number { .. } | Kind::Modified | Kind::Rotated);
                let is_step =
                    is_constant && operand.letter == b'i' && self.named_registers().eq([SP, SP]);
                match name {
                    "add" | "addw" if is_step => Some(value),
                    "sub" | "subw" if is_step => Some(value.wrapping_neg()),
                    _ => None,
                }
            }
            Some((operand, value)) if self.steps_sp() => {
                let bytes = match operand.kind {
                    Kind::List(_) | Kind::Singles => 4 * value.count_ones(),
                    Kind::Doubles => {
                        8 * value.count_ones() + if name.ends_with('x') { 4 } else { 0 }
                    }
                    Kind::Core(_) if operand.letter == b't' => 4,
                    Kind::Signed(_) if value == MINUS_ZERO => 0,
                    Kind::Signed(_) if operand.spelling == Spelling::Offset => value,
                    _ => return StackEffect::Unknown,
                };
                let descends =
                    name.ends_with("push") || name.contains("mdb") || name.contains("mda");
                Some(if descends { bytes.wrapping_neg() } else { bytes })
            }
            _ => return StackEffect::None,
        };
        raised.map_or(StackEffect::Unknown, |bytes| {
            StackEffect::Lower(bytes.wrapping_neg().cast_signed())
        })
    }
}
