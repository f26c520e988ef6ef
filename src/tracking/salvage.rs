//! Ways to compute a value that the code does not keep, from those that it was made of.
//!
//! In SSA form the operands of a value cannot change while it is in scope, so these always hold.

use super::resolved;
use crate::debug::{Operator, Term};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Function, Inst, InstructionData, Opcode, StackSlot, Value};
use rustc_hash::FxHashMap;

/// How many operations may lie between a variable and the values that it is computed from.
const DEPTH: u32 = 3;

/// The values of `named` and those that they are made of, each with its recipe.
pub fn recipes(
    func: &Function,
    named: impl Iterator<Item = Value>,
) -> FxHashMap<Value, Option<Term>> {
    let (mut recipes, mut wanted) = (FxHashMap::default(), Vec::from_iter(named));
    for _ in 0..=DEPTH {
        for value in std::mem::take(&mut wanted) {
            recipes.entry(value).or_insert_with(|| {
                recipe(func, value).inspect(|term| term.for_values(|&used| wanted.push(used)))
            });
        }
    }
    recipes
}

fn definition(func: &Function, value: Value) -> Option<Inst> {
    func.dfg.value_def(resolved(func, value)?).inst()
}

fn constant(func: &Function, value: Value) -> Option<u128> {
    match func.dfg.insts[definition(func, value)?] {
        InstructionData::UnaryImm { imm, .. } => Some(imm.bits() as u128),
        InstructionData::UnaryIeee32 { imm, .. } => Some(imm.bits().into()),
        InstructionData::UnaryIeee64 { imm, .. } => Some(imm.bits().into()),
        _ => None,
    }
}

fn recipe(func: &Function, value: Value) -> Option<Term> {
    use Operator::*;
    if let Some(bits) = constant(func, value) {
        return Some(Term::Constant(bits));
    }
    let inst = definition(func, value)?;
    let (data, args) = (&func.dfg.insts[inst], func.dfg.inst_args(inst));
    if let &InstructionData::StackAddr { stack_slot, offset, .. } = data {
        return Some(Term::Slot(stack_slot).plus(i32::from(offset).into()));
    }
    // The operands of an instruction that has gone are not kept up to date.
    func.layout.inst_block(inst)?;
    let bits = Some(func.dfg.value_type(*args.first()?)).filter(|ty| ty.is_int())?.bits();
    let arg = |at: usize| {
        constant(func, args[at])
            .map_or(Term::Value(func.dfg.resolve_aliases(args[at])), Term::Constant)
    };
    let binary = |operator| arg(0).binary(operator, arg(1));
    let shift = |operator, of: Term| {
        let count = constant(func, args[1]).filter(|_| bits <= 32)?;
        Some(of.binary(operator, Term::Constant(count % u128::from(bits))))
    };
    Some(match data.opcode() {
        Opcode::Iadd => binary(Add),
        Opcode::Isub => binary(Sub),
        Opcode::Imul => binary(Mul),
        Opcode::Band => binary(And),
        Opcode::Bor => binary(Or),
        Opcode::Bxor => binary(Xor),
        Opcode::Ishl => shift(Shl, arg(0))?,
        Opcode::Ushr => shift(LogicalShr, arg(0).extend(bits, false))?,
        Opcode::Sshr => shift(ArithmeticShr, arg(0).extend(bits, true))?,
        Opcode::Ireduce => arg(0),
        Opcode::Uextend => arg(0).extend(bits, false),
        Opcode::Sextend => arg(0).extend(bits, true),
        Opcode::Icmp if bits <= 32 => Term::compare(data.cond_code()?, bits, [arg(0), arg(1)]),
        _ => return None,
    })
}

impl<V: Clone> Term<V> {
    /// One if the condition holds for two numbers of at most 32 bits, and else zero.
    pub fn compare(condition: IntCC, bits: u32, operands: [Self; 2]) -> Self {
        use IntCC::*;
        let signed = condition != condition.unsigned();
        let [a, b] = operands.map(|operand| match operand.extend(bits, signed) {
            // With their top bits flipped, unsigned numbers are in signed order.
            word if !signed && bits == 32 => word.binary(Operator::Xor, Self::Constant(1 << 31)),
            word => word,
        });
        let (holds, inverted) = match condition.unsigned() {
            Equal => (a.binary(Operator::Equal, b), false),
            NotEqual => (a.binary(Operator::Equal, b), true),
            UnsignedLessThan => (a.binary(Operator::SignedLess, b), false),
            UnsignedGreaterThanOrEqual => (a.binary(Operator::SignedLess, b), true),
            UnsignedGreaterThan => (b.binary(Operator::SignedLess, a), false),
            _ => (b.binary(Operator::SignedLess, a), true),
        };
        if inverted { holds.binary(Operator::Xor, Self::Constant(1)) } else { holds }
    }
}

/// The stores and calls that are given an address in a slot.
pub fn slot_writers(func: &Function, insts: &[Inst]) -> Vec<(StackSlot, Inst)> {
    let (mut slots, mut writers) = (FxHashMap::default(), Vec::new());
    for &inst in insts {
        let data = &func.dfg.insts[inst];
        let args = func.dfg.inst_args(inst).iter();
        let mut given = args.filter_map(|&arg| slots.get(&func.dfg.resolve_aliases(arg)).copied());
        if data.opcode().can_store() || data.opcode().is_call() {
            writers.extend(given.map(|slot| (slot, inst)));
        } else if let Some(slot) =
            data.stack_slot().or_else(|| given.next().filter(|_| data.opcode() == Opcode::Iadd))
        {
            slots.extend(func.dfg.inst_results(inst).iter().map(|&address| (address, slot)));
        }
    }
    writers
}
