//! Atomic accesses, for one core: interrupts are masked around plain ones.

use crate::builder::Int;
use cranelift_codegen::ir::{AtomicRmwOp, Type};
use cranelift_mcu::ext::Attribute;

pub(crate) fn load(address: Int, ty: Type) -> Int {
    address.code.set(Attribute::Critical);
    address.load(ty)
}

pub(crate) fn store<'c>(address: Int<'c>, value: Int<'c>) {
    address.code.set(Attribute::Critical);
    address.store(value);
}

/// Gives the old value.
pub(crate) fn update<'c>(operation: AtomicRmwOp, address: Int<'c>, operand: Int<'c>) -> Int<'c> {
    let old = load(address, operand.ty);
    address.store(match operation {
        AtomicRmwOp::Xchg => operand,
        AtomicRmwOp::Add => old + operand,
        AtomicRmwOp::Sub => old - operand,
        AtomicRmwOp::And => old & operand,
        AtomicRmwOp::Nand => !(old & operand),
        AtomicRmwOp::Or => old | operand,
        AtomicRmwOp::Xor => old ^ operand,
        AtomicRmwOp::Umin => old.lt(operand).select(old, operand),
        AtomicRmwOp::Umax => old.gt(operand).select(old, operand),
        AtomicRmwOp::Smin => old.signed_lt(operand).select(old, operand),
        AtomicRmwOp::Smax => old.signed_gt(operand).select(old, operand),
    });
    old
}

/// Gives whether `new` was stored. If not, what was found is written to `expected`.
pub(crate) fn compare_exchange<'c>(address: Int<'c>, expected: Int<'c>, new: Int<'c>) -> Int<'c> {
    let old = load(address, new.ty);
    let same = old.eq(expected.load(new.ty));
    let [place, value] = address.code.when(same, [expected, old], || [address, new]);
    place.store(value);
    same
}
