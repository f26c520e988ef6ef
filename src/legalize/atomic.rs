//! Atomic accesses: by exclusive loads and stores, with interrupts masked, or by helper.

use super::Legalizer;
use super::control::edge;
use super::memory::Place;
use super::multiword::join;
use super::operand::Operand;
use crate::abi::helpers::Routine;
use crate::ir::{self, Op, System, Value, Width};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{AtomicRmwOp, Type};

/// C's `memory_order_seq_cst`.
const SEQUENTIAL: u32 = 5;

#[derive(Clone, Copy, PartialEq, Eq)]
enum AtomicStrategy {
    Exclusives(Width),
    Masking,
    Helpers,
}

impl Legalizer<'_> {
    pub(super) fn mask_interrupts(&mut self) -> Value {
        self.system(System::MaskInterrupts, &[])
    }

    pub(super) fn restore_interrupts(&mut self, state: Value) {
        self.system_effect(System::RestoreInterrupts, &[state]);
    }

    /// A system operation that gives a word.
    pub(super) fn system(&mut self, op: System, args: &[Value]) -> Value {
        self.b.tuple(Op::System { op }, &[ir::Type::Word], args)[0]
    }

    pub(super) fn system_effect(&mut self, op: System, args: &[Value]) {
        self.b.effect(Op::System { op }, args);
    }

    fn strategy(&self, ty: Type) -> AtomicStrategy {
        match self.model.exclusives.iter().find(|width| width.bits() == ty.bits()) {
            Some(&width) => AtomicStrategy::Exclusives(width),
            _ if self.model.mask_atomics => AtomicStrategy::Masking,
            _ => AtomicStrategy::Helpers,
        }
    }

    pub(super) fn fence(&mut self) {
        match self.model.fence {
            true => self.system_effect(System::Fence, &[]),
            false => _ = self.call_helper(Routine::Fence, &[]),
        }
    }

    /// An exclusive access that gives a value of type `ty`.
    fn exclusive(&mut self, op: System, ty: Type, place: Place, words: &[Value]) -> Operand {
        let args = join(&[self.address_of(place)], words);
        let types = &[ir::Type::Word; 2][..self.word_count(ty.bits())];
        let parts = self.b.tuple(Op::System { op }, types, &args);
        // Only an update always ends with its store.
        if !matches!(op, System::AtomicUpdate { .. }) {
            self.system_effect(System::ClearExclusive, &[]);
        }
        Operand { ty, parts }
    }

    /// Runs `body` between fences, or with interrupts `masked`.
    fn ordered<T>(&mut self, masked: bool, body: impl FnOnce(&mut Self) -> T) -> T {
        // Masking is for one core, where it orders enough to do without a call.
        let fence = |this: &mut Self| {
            if this.model.fence || !masked {
                this.fence();
            }
        };
        fence(self);
        let state = masked.then(|| self.mask_interrupts());
        let result = body(self);
        state.into_iter().for_each(|state| self.restore_interrupts(state));
        fence(self);
        result
    }

    /// Calls a helper with the address first, and `orders` memory orders last.
    fn atomic_helper(
        &mut self,
        routine: Routine,
        place: Place,
        values: &[Operand],
        orders: usize,
    ) -> Option<Operand> {
        let (address, order) = (self.address_of(place), self.b.word(SEQUENTIAL));
        let mut args = vec![self.word_operand(address)];
        args.extend_from_slice(values);
        args.resize(args.len() + orders, self.word_operand(order));
        self.call_helper(routine, &args).pop()
    }

    pub(super) fn atomic_load(&mut self, ty: Type, place: Place) -> Operand {
        let wide = ty.bits() > self.model.word_bits;
        if wide && self.strategy(ty) == AtomicStrategy::Helpers {
            return self
                .atomic_helper(Routine::AtomicLoad(ty), place, &[], 1)
                .expect("it gives the value");
        }
        if let (true, AtomicStrategy::Exclusives(width)) = (wide, self.strategy(ty)) {
            let op = System::LoadExclusive { width };
            return self.ordered(false, |this| this.exclusive(op, ty, place, &[]));
        }
        self.ordered(wide, |this| this.load(ty, place))
    }

    pub(super) fn atomic_store(&mut self, place: Place, x: Operand) {
        let wide = x.bits() > self.model.word_bits;
        if wide && self.strategy(x.ty) == AtomicStrategy::Helpers {
            self.atomic_helper(Routine::AtomicStore(x.ty), place, &[x], 1);
        } else if wide && self.strategy(x.ty) != AtomicStrategy::Masking {
            self.atomic_update(AtomicRmwOp::Xchg, place, &x, false);
        } else {
            self.ordered(wide, |this| this.store(place, &x));
        }
    }

    /// Gives the old value.
    pub(super) fn atomic_update(
        &mut self,
        op: AtomicRmwOp,
        place: Place,
        x: &Operand,
        big: bool,
    ) -> Operand {
        let (ty, routine) = (x.ty, Routine::AtomicUpdate(op, x.ty));
        if self.strategy(ty) == AtomicStrategy::Helpers && !big && self.has_helper(routine) {
            return self
                .atomic_helper(routine, place, std::slice::from_ref(x), 1)
                .expect("it gives the old value");
        }
        if let (AtomicStrategy::Exclusives(width), false) = (self.strategy(ty), big) {
            let words = match op {
                AtomicRmwOp::Umin | AtomicRmwOp::Umax => self.extended(x, false),
                AtomicRmwOp::Smin | AtomicRmwOp::Smax => self.extended(x, true),
                _ => x.parts.clone(),
            };
            let op = System::AtomicUpdate { op, width };
            return self.ordered(false, |this| this.exclusive(op, ty, place, &words));
        }
        let old = self.replace(ty, place, |this, old| {
            let old = this.swap_bytes_if(old.clone(), big);
            let new = this.combine(op, &old, x);
            (this.swap_bytes_if(new, big), None)
        });
        self.swap_bytes_if(old, big)
    }

    /// Gives the old value.
    pub(super) fn compare_exchange(
        &mut self,
        place: Place,
        expected: &Operand,
        new: Operand,
    ) -> Operand {
        match self.strategy(new.ty) {
            AtomicStrategy::Helpers => self.try_exchange(place, expected, new).0,
            AtomicStrategy::Exclusives(_) => {
                self.ordered(false, |this| this.try_exchange(place, expected, new).0)
            }
            AtomicStrategy::Masking => self.replace(new.ty, place, |this, old| {
                (new, Some(this.compare_integers(IntCC::Equal, old, expected)))
            }),
        }
    }

    /// Gives the old value, and a word that is nonzero if it was replaced.
    fn try_exchange(&mut self, place: Place, expected: &Operand, new: Operand) -> (Operand, Value) {
        if let AtomicStrategy::Exclusives(width) = self.strategy(new.ty) {
            let words = join(&self.extended(expected, false), &new.parts);
            let old = self.exclusive(System::CompareExchange { width }, new.ty, place, &words);
            let stored = self.compare_integers(IntCC::Equal, &old, expected);
            return (old, stored);
        }
        let (ty, found) = (new.ty, self.temporary(new.ty.bytes()));
        self.store(Place::aligned(found), expected);
        let args = [self.word_operand(found), new];
        let stored = self
            .atomic_helper(Routine::AtomicCompareExchange(ty), place, &args, 2)
            .expect("it gives a flag");
        (self.load(ty, Place::aligned(found)), self.is_nonzero(&stored))
    }

    /// Reads a value and writes what `change` makes of it, in one step, and gives what it read.
    /// Nothing is written if `change` also gives a condition and that is zero.
    fn replace(
        &mut self,
        ty: Type,
        place: Place,
        change: impl FnOnce(&mut Self, &Operand) -> (Operand, Option<Value>),
    ) -> Operand {
        let masked = self.strategy(ty) == AtomicStrategy::Masking;
        self.ordered(masked, |this| {
            let [retry, done] = [(); 2].map(|()| this.new_block());
            this.jump(retry, &[]);
            this.b.switch_to(retry);
            // A torn read only makes the exchange fail.
            let old = this.load(ty, place);
            let (new, condition) = change(this, &old);
            if let Some(condition) = condition {
                let write = this.new_block();
                this.branch(condition, edge(write, &[]), edge(done, &[]));
                this.b.switch_to(write);
            }
            if masked {
                this.store(place, &new);
                this.jump(done, &[]);
            } else {
                let (_, stored) = this.try_exchange(place, &old, new);
                this.branch(stored, edge(done, &[]), edge(retry, &[]));
            }
            this.b.switch_to(done);
            old
        })
    }

    fn combine(&mut self, op: AtomicRmwOp, old: &Operand, x: &Operand) -> Operand {
        let parts = match op {
            AtomicRmwOp::Add => self.add(&old.parts, &x.parts),
            AtomicRmwOp::Sub => self.subtract(&old.parts, &x.parts),
            AtomicRmwOp::And => self.bitwise(Op::And, &old.parts, &x.parts),
            AtomicRmwOp::Nand => {
                let (both, all) =
                    (self.bitwise(Op::And, &old.parts, &x.parts), self.b.word(u32::MAX));
                self.bitwise_each(Op::Xor, &both, all)
            }
            AtomicRmwOp::Or => self.bitwise(Op::Or, &old.parts, &x.parts),
            AtomicRmwOp::Xor => self.bitwise(Op::Xor, &old.parts, &x.parts),
            AtomicRmwOp::Xchg => x.parts.clone(),
            AtomicRmwOp::Umin => self.min_max(IntCC::UnsignedLessThan, old, x),
            AtomicRmwOp::Umax => self.min_max(IntCC::UnsignedGreaterThan, old, x),
            AtomicRmwOp::Smin => self.min_max(IntCC::SignedLessThan, old, x),
            AtomicRmwOp::Smax => self.min_max(IntCC::SignedGreaterThan, old, x),
        };
        Operand { ty: x.ty, parts }
    }
}
