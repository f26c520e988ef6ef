//! The Rust side of `isle/arm32/vector.isle`.

use super::{Neon, NeonOp, NeonOperand, Usage};
use crate::ir::{Type, Value, Width};
use crate::isa::arm32::inst::Inst;
use crate::lower::{Lower, Regs};
use crate::machine::Reg;

#[derive(Clone, Copy)]
pub enum Input {
    None,
    Whole { value: Value },
    Half { value: Value, half: u8 },
}

#[derive(Clone, Copy)]
pub enum Output {
    New {
        ty: Type,
    },
    /// The low half of a new vector.
    Low,
    Into {
        old: Reg,
    },
    IntoHalf {
        old: Reg,
        half: u8,
    },
}

/// An instruction, but for where its result goes.
pub type Plan = (NeonOp, Width, bool, u8, Input, Input);

fn source(lower: &mut Lower<'_, Inst>, input: Input) -> Option<NeonOperand> {
    let (value, half) = match input {
        Input::None => return None,
        Input::Whole { value } => (value, None),
        Input::Half { value, half } => (value, Some(half)),
    };
    Some(NeonOperand { reg: lower.reg(value), half, usage: Usage::Read })
}

fn destination(lower: &mut Lower<'_, Inst>, output: Output) -> NeonOperand {
    let (ty, half, usage) = match output {
        Output::New { ty } => (ty, None, Usage::Write),
        Output::Low => (Type::Vector, Some(0), Usage::Write),
        Output::Into { old } => (Type::Vector, None, Usage::Modify(old)),
        Output::IntoHalf { old, half } => (Type::Vector, Some(half), Usage::Modify(old)),
    };
    NeonOperand { reg: lower.temp(ty), half, usage }
}

pub fn carry_out(lower: &mut Lower<'_, Inst>, plan: Plan, output: Output) -> Reg {
    let (op, width, signed, imm, x, y) = plan;
    let dst = destination(lower, output);
    let operands = [Some(dst), source(lower, x), source(lower, y)].into_iter().flatten().collect();
    lower.emit(Neon { op, width, signed, imm, operands }.into());
    dst.reg
}

/// Emits an instruction that has two results.
pub fn carry_out_twofold(
    lower: &mut Lower<'_, Inst>,
    op: NeonOp,
    width: Width,
    outputs: [Output; 2],
    input: Input,
) -> Regs {
    let results = outputs.map(|output| destination(lower, output));
    let operands = results.into_iter().chain(source(lower, input)).collect();
    lower.emit(Neon { op, width, signed: false, imm: 0, operands }.into());
    Regs::one(results[0].reg).then(results[1].reg)
}

/// The methods that the rules ask of a context, which must dereference to [`Lower`].
macro_rules! vector_methods {
    () => {
        fn plan(
            &mut self,
            op: &NeonOp,
            width: &Width,
            signed: bool,
            imm: u8,
            x: &Input,
            y: &Input,
        ) -> Plan {
            (*op, *width, signed, imm, *x, *y)
        }

        fn planned(&mut self, plan: Plan) -> Plan {
            plan
        }

        fn carry_out(&mut self, plan: Plan, output: &Output) -> Reg {
            carry_out(self, plan, *output)
        }

        fn rearrange(&mut self, op: &NeonOp, width: &Width, x: Reg, y: Reg) -> Regs {
            let outputs = [x, y].map(|old| Output::Into { old });
            carry_out_twofold(self, *op, *width, outputs, Input::None)
        }

        fn half_to_words(&mut self, value: Value, half: u8) -> Regs {
            let (outputs, input) =
                ([Output::New { ty: Type::Word }; 2], Input::Half { value, half });
            carry_out_twofold(self, NeonOp::HalfToWords, Width::B8, outputs, input)
        }

        fn vector_constant(&mut self, index: u32) -> Reg {
            let (dst, bits) = (self.anywhere(&Type::Vector), self.func.vectors[index as usize]);
            self.rematerialized(&Inst::VectorConst {
                dst,
                halves: [bits as u64, (bits >> 64) as u64],
            })
        }

        fn constant_halves(&mut self, bits: u64) -> Reg {
            let dst = self.anywhere(&Type::Vector);
            self.rematerialized(&Inst::VectorConst { dst, halves: [bits; 2] })
        }

        fn half_with(&mut self, width: &Width, lane: u8) -> u8 {
            lane / (8 >> *width as u8)
        }

        fn within_half(&mut self, width: &Width, lane: u8) -> u8 {
            lane % (8 >> *width as u8)
        }

        fn shifts_within_half(&mut self, width: &Width, count: u8) -> bool {
            u32::from(count) <= width.bits() / 2
        }

        fn private(&mut self, value: Value) -> Option<Value> {
            (self.is_private(value) && !self.func[value].op.is_constant()).then_some(value)
        }
    };
}
pub(crate) use vector_methods;
