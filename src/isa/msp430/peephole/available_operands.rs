//! Available expressions over extended blocks: uses a register that is known to hold a long operand.
//! `mov r12, &x; add &x, r13` gives `mov r12, &x; add r12, r13`.

use super::super::inst::{Binary, Inst};
use super::super::operand::{Address, Dst, Size, Src};
use super::{Line, register_of};
use crate::machine::{Exit, Function, Inst as _, Live, Reg};
use cranelift_entity::EntityRef;
use smallvec::SmallVec;

/// What a register equals.
#[derive(Clone, Copy, PartialEq)]
enum Known {
    Operand(Src),
    AddressOf(Address),
}

type Available = SmallVec<[(Reg, Known); 8]>;

pub fn run(func: &mut Function<Inst>) {
    let preds = func.pred_counts();
    let mut inherited: Vec<Available> = vec![Available::new(); func.blocks.len()];
    let (allocatable, mut items) = (func.registers.allocatable, Vec::new());
    for block in func.cfg().order {
        let data = &mut func.blocks[block];
        let mut available = std::mem::take(&mut inherited[block.index()]);
        items.append(&mut data.items);
        for mut item in items.drain(..) {
            let is_plain = item.origin.is_plain();
            let made = if is_plain { equality(&item.inst) } else { None };
            if made.is_some_and(|entry| available.contains(&entry)) {
                continue;
            }
            if is_plain {
                shorten(&mut item.inst, &available);
            }
            let line = Line::new(item, Live::default());
            available.retain(|&mut (reg, known)| {
                let changed = match known {
                    Known::Operand(src) => line.disturbs(src),
                    Known::AddressOf(address) => {
                        address.base.is_some_and(|base| line.changes(base))
                    }
                };
                !changed && !line.changes(reg)
            });
            available.extend(
                made.filter(|(reg, _)| {
                    reg.as_real().is_some_and(|real| allocatable.contains(real))
                }),
            );
            if available.spilled() {
                available.remove(0);
                available.shrink_to_fit();
            }
            data.items.push(line.item);
        }
        if matches!(data.exit, Exit::Branch(_) | Exit::Goto) {
            for succ in data.succs.iter().filter(|succ| preds[succ.index()] == 1) {
                inherited[succ.index()].clone_from(&available);
            }
        }
    }
}

/// What a move makes true.
fn equality(inst: &Inst) -> Option<(Reg, Known)> {
    if let &Inst::LoadAddress(reg, address) = inst {
        return Some((reg, Known::AddressOf(address)));
    }
    let is_slot = |reg: Reg| reg.as_slot().is_some();
    let (reg, src) = match inst.as_binary()? {
        (Binary::Mov, Size::Word, Src::Reg(reg), Dst::Write(slot)) if is_slot(slot) => {
            (reg, Src::Reg(slot))
        }
        (Binary::Mov, Size::Word, Src::Reg(reg), Dst::Mem(address)) => {
            return Some((reg, Known::Operand(Src::Mem(address))));
        }
        (Binary::Mov, Size::Word, src @ Src::Reg(slot), Dst::Write(reg)) if is_slot(slot) => {
            (reg, src)
        }
        (Binary::Mov, Size::Word, src @ Src::Mem(_), Dst::Write(reg)) => (reg, src),
        (Binary::Mov, Size::Word, src @ Src::Imm(constant), Dst::Write(reg))
            if !constant.is_generated() =>
        {
            (reg, src)
        }
        _ => return None,
    };
    (register_of(src) != Some(reg)).then_some((reg, Known::Operand(src)))
}

fn shorten(inst: &mut Inst, available: &Available) {
    let holder = |known| available.iter().find(|entry| entry.1 == known).map(|entry| entry.0);
    if let Inst::LoadAddress(dst, address) = *inst {
        if let Some(reg) = holder(Known::AddressOf(address)) {
            *inst = Inst::copy(dst, reg);
        }
    } else if let Some((op, Size::Word, src, dst)) = inst.as_binary() {
        let src = holder(Known::Operand(src)).map_or(src, Src::Reg);
        let tested = holder(Known::Operand(dst.as_src())).filter(|_| op.only_tests());
        *inst = Inst::from_binary(op, Size::Word, src, tested.map_or(dst, Dst::Read));
    }
}
