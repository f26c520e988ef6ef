//! Moves a vector to or from a pair of double registers in one instruction.
//!
//! The allocator sees q0-q7, where vectors are passed, only as their halves.

use super::Editor;
use crate::isa::arm32::inst::Inst;
use crate::isa::arm32::neon::{self, Neon, NeonOp};

fn half_move(code: &Editor, at: usize) -> Option<(&Neon, [u32; 2])> {
    let Inst::Neon { inst } = code.inst(at)? else { return None };
    let (NeonOp::Vmov, [dst, src]) = (inst.op, &inst.operands[..]) else { return None };
    let doubles = [dst, src].map(|operand| neon::double(operand.reg, operand.half.unwrap_or(0)));
    dst.half.or(src.half).map(|_| (&**inst, doubles))
}

pub fn merge(code: &mut Editor) {
    for at in 1..code.lines.len() {
        if let Some((first, low)) = half_move(code, at - 1)
            && let Some((second, high)) = half_move(code, at)
            && low.map(|double| double | 1) == high
            && low.iter().all(|double| double % 2 == 0)
        {
            let mut both = Neon { op: NeonOp::VmovPair, ..first.clone() };
            // A vector register is named already, and a float register's neighbour is not.
            both.operands
                .extend(second.operands.iter().filter(|operand| operand.half.is_none()).copied());
            both.operands[0].usage = neon::Usage::Write;
            code.replace(at, both.into());
            code.delete(at - 1);
        }
    }
}
