//! How instructions move words between registers and memory, for a debugger's sake.

use super::inst::{Binary, Inst};
use super::operand::{Address, Dst, Size, Src};
use crate::machine::{PhysReg, Transfer};

fn indexed(address: Address) -> Option<(PhysReg, i32)> {
    Some((address.base?.allocated(), address.offset.as_number()?.into()))
}

pub fn visit(inst: &Inst, visit: &mut dyn FnMut(Transfer)) {
    if let (Some(&mut Src::Next(base)), _) = inst.clone().places() {
        visit(Transfer::Step(base.allocated()));
    }
    let (moved, size, dst) = match *inst {
        Inst::Binary(op, size, src, dst) if !op.only_tests() => {
            ((op == Binary::Mov && size == Size::Word).then_some(src), size, dst)
        }
        Inst::Unary(_, size, dst) => (None, size, dst),
        _ => return,
    };
    let bytes = size.bytes() as u32;
    match (moved, dst) {
        (_, Dst::Mem(address)) if let Some((base, offset)) = indexed(address) => {
            let src = if let Some(Src::Reg(reg)) = moved { reg.as_real() } else { None };
            visit(Transfer::Store { src, base, offset, bytes });
        }
        (Some(Src::Mem(address)), Dst::Write(dst))
            if let Some((base, offset)) = indexed(address) =>
        {
            visit(Transfer::Load { dst: dst.allocated(), base, offset, bytes })
        }
        (Some(Src::Reg(src)), Dst::Write(dst)) => {
            visit(Transfer::Copy { dst: dst.allocated(), src: src.allocated() })
        }
        _ => {}
    }
}
