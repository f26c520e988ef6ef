//! Frame index elimination: turns spill slots and frame areas into addresses. Where an offset is out
//! of reach, or a product needs a copy of a factor, a register is scavenged.

use super::inst::*;
use super::regs::{LOW, SP, is_low};
use super::{Arm, Encoding, Function};
use crate::ir::Area;
use crate::machine::{Class, Inst as _, Item, Liveness, Origin, PhysReg, Pseudo, Reg, RegSet};
use crate::postalloc::Locals;

/// Where things are, once the frame is built.
pub struct Offsets<'a> {
    pub locals: &'a Locals,
    pub base: PhysReg,
    pub incoming: u32,
    pub return_address: u32,
    /// The registers that may be overwritten while they are dead.
    pub usable: RegSet,
}

pub fn datum_of(arm: &Arm, class: Class) -> Datum {
    match (class, arm.precision) {
        (Class::Int, _) => Datum::Word,
        (Class::Vector, _) => Datum::Vector,
        (_, Precision::Single) => Datum::Single,
        (_, Precision::Double) => Datum::Double,
    }
}

pub fn names_frame(inst: &Inst) -> bool {
    let mut found =
        inst.as_copy().is_some_and(|(dst, src)| dst.as_slot().or(src.as_slot()).is_some());
    inst.areas(&mut |_| found = true);
    found
}

/// Before Armv6 the first factor of a product must be in none of the result's registers.
/// Gives the factors and those registers, if it is.
fn clashing_factors<'a>(arm: &Arm, inst: &'a mut Inst) -> Option<([&'a mut Reg; 2], [Reg; 2])> {
    if arm.features.architecture.has_v6() {
        return None;
    }
    let (factors, results) = match inst {
        Inst::Mul { dst, lhs, rhs, .. } | Inst::MulAdd { op: MulAddOp::Mla, dst, lhs, rhs, .. } => {
            ([lhs, rhs], [*dst; 2])
        }
        Inst::MulLong { low, high, lhs, rhs, .. }
        | Inst::MulAddLong { low, high, lhs, rhs, .. } => ([lhs, rhs], [*low, *high]),
        _ => return None,
    };
    results.contains(factors[0]).then_some((factors, results))
}

/// The most Thumb-1 code that an instruction which names the frame can become.
pub fn most_bytes(inst: &Inst, frame_bytes: u32, awkward: bool) -> u32 {
    let is_near = frame_bytes < 900 && !awkward;
    match (inst, inst.as_copy()) {
        (_, Some((dst, src))) if is_near && (is_low(dst) || is_low(src)) => 2,
        (Inst::Load { address: Address::Frame { area: Area::Slot(_), offset: 0..=64 }, .. }, _)
            if is_near =>
        {
            2
        }
        _ if is_near => 16,
        _ => 80,
    }
}

/// Gives the most bytes that it ever pushes, to free a register.
pub fn resolve(arm: &Arm, func: &mut Function, offsets: &Offsets<'_>) -> u32 {
    let mut resolver = Resolver {
        arm,
        offsets,
        items: Vec::new(),
        origin: Origin::default(),
        free: RegSet::EMPTY,
        busy: RegSet::EMPTY,
        pushed: 0,
        most_pushed: 0,
    };
    let is_due = |item: &mut Item<Inst>| {
        names_frame(&item.inst) || clashing_factors(arm, &mut item.inst).is_some()
    };
    if !func.items_mut().any(is_due) {
        return 0;
    }
    let liveness = Liveness::new(func);
    let mut after = Vec::new();
    for block in func.blocks.values_mut() {
        if !block.items.iter_mut().any(is_due) {
            continue;
        }
        liveness.after_each(block, &mut after);
        for (mut item, live) in block.items.drain(..).zip(&after) {
            if !is_due(&mut item) {
                resolver.items.push(item);
                continue;
            }
            let (reads, writes) = item.inst.reads_and_writes();
            resolver.origin = item.origin;
            resolver.busy = reads | writes;
            resolver.free = offsets.usable - live.regs - resolver.busy;
            resolver.rewrite(item.inst);
        }
        std::mem::swap(&mut block.items, &mut resolver.items);
    }
    resolver.most_pushed as u32
}

struct Resolver<'a> {
    arm: &'a Arm,
    offsets: &'a Offsets<'a>,
    items: Vec<Item<Inst>>,
    origin: Origin,
    free: RegSet,
    /// The present instruction's registers, and the temporaries taken for it.
    busy: RegSet,
    pushed: i32,
    most_pushed: i32,
}

impl Resolver<'_> {
    fn emit(&mut self, inst: Inst) {
        self.items.push(Item { inst, origin: self.origin.beside() });
    }

    fn place(&self, area: Area, offset: i32) -> (PhysReg, i32) {
        let (base, start) = match area {
            Area::Slot(slot) => (self.offsets.base, self.offsets.locals.slot(slot)),
            Area::Incoming => (self.offsets.base, self.offsets.incoming),
            Area::ReturnAddress => (self.offsets.base, self.offsets.return_address),
            Area::Outgoing => (SP, 0),
        };
        (base, offset.wrapping_add_unsigned(start))
    }

    fn spill_place(&self, reg: Reg) -> Option<(PhysReg, i32)> {
        Some((self.offsets.base, self.offsets.locals.spill(reg)? as i32))
    }

    fn rewrite(&mut self, inst: Inst) {
        match inst {
            Inst::FrameAddress { dst, area, offset } => {
                let (base, offset) = self.place(area, offset);
                self.emit(Inst::StackAddress { dst, base, offset });
            }
            Inst::Load { datum, dst, address: Address::Frame { area, offset } } => {
                self.access(Direction::Load, datum, dst, self.place(area, offset))
            }
            Inst::Store { datum, src, address: Address::Frame { area, offset } } => {
                self.access(Direction::Store, datum, src, self.place(area, offset))
            }
            Inst::Pseudo(Pseudo::Copy { dst, src }) => self.copy(dst, src),
            product => self.separate_factor(product),
        }
    }

    fn separate_factor(&mut self, mut inst: Inst) {
        let ([first, second], results) =
            clashing_factors(self.arm, &mut inst).expect("nothing else is rewritten");
        if !results.contains(second) {
            std::mem::swap(first, second);
            return self.emit(inst);
        }
        self.with_temp(|this, temp| {
            if let Some(([first, _], _)) = clashing_factors(this.arm, &mut inst) {
                this.emit(Inst::copy(temp, std::mem::replace(first, temp)));
            }
            this.emit(inst);
        });
    }

    fn copy(&mut self, dst: Reg, src: Reg) {
        let datum = datum_of(self.arm, dst.class());
        let is_reachable = |reg: Reg| !self.arm.is_thumb1() || is_low(reg);
        match (self.spill_place(dst), self.spill_place(src)) {
            (None, None) => self.emit(Inst::copy(dst, src)),
            (None, Some(from)) if is_reachable(dst) => {
                self.access(Direction::Load, datum, dst, from)
            }
            (Some(to), None) if is_reachable(src) => self.access(Direction::Store, datum, src, to),
            (Some(to), Some(from)) => self.with_temp(|this, temp| {
                for offset in (0..datum.bytes()).step_by(4) {
                    this.access(Direction::Load, Datum::Word, temp, (from.0, from.1 + offset));
                    this.access(Direction::Store, Datum::Word, temp, (to.0, to.1 + offset));
                }
            }),
            _ => self.with_temp(|this, temp| {
                this.copy(temp, src);
                this.copy(dst, temp);
            }),
        }
    }

    fn access(
        &mut self,
        direction: Direction,
        datum: Datum,
        reg: Reg,
        (base, offset): (PhysReg, i32),
    ) {
        let transfer = |this: &mut Self, base: Reg, offset| {
            let inst = Inst::transfer(direction, datum, reg, Address::Offset { base, offset });
            this.items.push(Item { inst, origin: this.origin });
        };
        let shifted = |this: &Self| offset + if base == SP { this.pushed } else { 0 };
        if self.arm.encoding.offset_fits(datum, base == SP, shifted(self)) {
            return transfer(self, base.into(), shifted(self));
        }
        let through = |this: &mut Self, temp: Reg| {
            let offset = shifted(this);
            let choices: &[i32] = match this.arm.encoding {
                // It reaches a little further if the address stops at the last offset that is short.
                Encoding::Thumb1 => &[offset - 1020, offset % 4],
                Encoding::Thumb2 => &[],
                // What is left has fewer bits, for one immediate to hold.
                Encoding::A32 => &[offset % 4096, offset % 1024, offset % 256],
            };
            let fits = |near: &i32| this.arm.encoding.offset_fits(datum, false, *near);
            let near = choices.iter().copied().find(fits).unwrap_or(0);
            this.emit(Inst::StackAddress { dst: temp, base, offset: offset - near });
            transfer(this, temp, near);
        };
        if direction == Direction::Load && !datum.is_float() {
            through(self, reg)
        } else {
            self.with_temp(through)
        }
    }

    /// Lends a core register: a dead one, or else one that is pushed for the while.
    fn with_temp(&mut self, body: impl FnOnce(&mut Self, Reg)) {
        let (free, busy) = (self.free, self.busy);
        let dead = (free & RegSet::all(Class::Int)).first();
        let temp = dead.or((LOW - busy).first()).expect("an instruction leaves some low register");
        (self.free, self.busy) = (free.without(temp), busy.with(temp));
        let regs = RegSet::EMPTY.with(temp);
        if dead.is_some() {
            body(self, temp.into());
        } else {
            self.emit(Inst::Push { regs, saves: RegSet::EMPTY });
            self.pushed += 4;
            self.most_pushed = self.most_pushed.max(self.pushed);
            body(self, temp.into());
            self.pushed -= 4;
            self.emit(Inst::Pop { regs, results: RegSet::EMPTY });
        }
        (self.free, self.busy) = (free, busy);
    }
}
