//! Builtins that are one of Arm's instructions, which the assembler knows by the same name.
//!
//! Each becomes inline assembly. So it stays in order with the others and with the program's own,
//! which is all that the Q and GE flags need.

use super::ill_typed;
use crate::ast::Call;
use crate::error::Result;
use crate::function::{Builder, Values};
use cranelift_codegen::ir::{InstBuilder, InstructionData, Opcode, Type, Value, types};
use cranelift_mcu::ext::{InlineAssembly, Intrinsic};

/// How a builtin's result and arguments become an instruction's operands.
#[derive(Clone, Copy)]
pub enum Shape {
    /// Registers: the result and then the arguments.
    Plain,
    /// As [`Self::Plain`], where the last may be rotated by whole bytes.
    Extend,
    /// A width, and a register that may be shifted.
    Saturate,
    /// Two factors, and 64 bits that are added to in place.
    Accumulate,
    /// A float of either width, to an integer in a float's register.
    Convert,
    /// The template of the operands, and the constraints.
    Operands(&'static str, &'static str),
    /// As [`Self::Operands`], with a suffix for what the last argument points to.
    Sized(&'static str, &'static str),
    /// As [`Self::Operands`], where two words are a pair of registers.
    Paired(&'static str, &'static str),
}

impl Builder<'_> {
    pub(super) fn arm_builtin(
        &mut self,
        name: &str,
        shape: Shape,
        call: &Call<'_>,
    ) -> Result<Values> {
        let mut arguments = self.concatenate(&call.arguments)?;
        let parts = self.unit.layouts.parts(call.result.ty)?;
        let wanted: Vec<Type> = parts.iter().map(|part| part.scalar.ty).collect();
        let types: Vec<Type> = arguments.iter().map(|&value| self.type_of(value)).collect();
        let (mut results, count) = (wanted.clone(), arguments.len());
        let registers = (0..=count).map(|index| format!("${index}")).collect::<Vec<_>>().join(", ");
        let in_registers = format!("=r{}", ",r".repeat(count));

        use types::{F32, F64, I32, I64};
        let (template, constraints) = match (shape, &types[..], &wanted[..]) {
            (Shape::Plain, _, [I32]) => (format!("{name} {registers}"), &*in_registers),
            (Shape::Extend, [.., I32], [I32]) => {
                let rotation =
                    self.fold_shift(&mut arguments[count - 1], |opcode, by| match opcode {
                        Opcode::Rotr if by % 8 == 0 => Some(("ror", by)),
                        Opcode::Rotl if by % 8 == 0 => Some(("ror", 32 - by)),
                        _ => None,
                    });
                (format!("{name} {registers}{rotation}"), &*in_registers)
            }
            (Shape::Saturate, [I32, I32], [I32]) => {
                let shift = self.fold_shift(&mut arguments[0], |opcode, by| match opcode {
                    Opcode::Ishl => Some(("lsl", by)),
                    Opcode::Sshr => Some(("asr", by)),
                    _ => None,
                });
                (format!("{name} $0, $2, $1{shift}"), "=r,r,i")
            }
            (Shape::Accumulate, [I32, I32, I64], [I64]) => {
                let (low, high) = self.cursor.ins().isplit(arguments[2]);
                arguments = Values::from_slice(&[arguments[0], arguments[1], low, high]);
                results = vec![I32; 2];
                (format!("{name} $0, $1, $2, $3"), "=r,=r,r,r,0,1")
            }
            (Shape::Convert, &[from @ (F32 | F64)], [F32]) => {
                let to = if name.ends_with('u') { "u32" } else { "s32" };
                (format!("vcvtr.{to}.{from} $0, $1"), if from == F32 { "=t,t" } else { "=t,w" })
            }
            (Shape::Operands(operands, constraints), ..) => {
                (format!("{name} {operands}"), constraints)
            }
            (Shape::Sized(operands, constraints), [.., _], [I32]) => {
                let suffix = match self.element_type(call, count - 1)?.bits() {
                    8 => "b",
                    16 => "h",
                    32 => "",
                    _ => return Err(ill_typed()),
                };
                (format!("{name}{suffix} {operands}"), constraints)
            }
            (Shape::Paired(operands, constraints), [I32], [I32, I32]) => {
                results = vec![I64];
                (format!("{name} {operands}"), constraints)
            }
            (Shape::Paired(operands, constraints), [I32, I32, I32], [I32]) => {
                let pair = self.cursor.ins().iconcat(arguments[0], arguments[1]);
                arguments = Values::from_slice(&[pair, arguments[2]]);
                (format!("{name} {operands}"), constraints)
            }
            _ => return Err(ill_typed()),
        };
        let assembly = Intrinsic::Assembly(InlineAssembly::new(template, constraints));
        let given = self.intrinsic(assembly, &arguments, &results);
        Ok(match (&given[..], wanted.len()) {
            (&[low, high], 1) => Values::from_elem(self.cursor.ins().iconcat(low, high), 1),
            (&[pair], 2) => Values::from_slice(&<[Value; 2]>::from(self.cursor.ins().isplit(pair))),
            _ => given,
        })
    }

    /// If `value` is a shift by a constant that `spell` knows, takes the shift off and gives its text.
    fn fold_shift(
        &self,
        value: &mut Value,
        spell: impl Fn(Opcode, u128) -> Option<(&'static str, u128)>,
    ) -> String {
        let dfg = &self.cursor.func.dfg;
        if let Some(inst) = dfg.value_def(*value).inst()
            && let InstructionData::Binary { opcode, args: [shifted, count] } = dfg.insts[inst]
            && let Some(count @ 1..32) = self.as_constant(count)
            && let Some((name, count)) = spell(opcode, count)
        {
            *value = shifted;
            return format!(", {name} #{count}");
        }
        String::new()
    }
}
