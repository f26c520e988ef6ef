//! Escape analysis: which values point into a slot or into what a parameter points at, and whether
//! such a pointer gets anywhere that cannot be followed. A function's [`Summary`] tells its callers.

use super::memory::MemoryOp;
use super::{Body, instructions};
use crate::analysis::{Cfg, destinations};
use crate::ext::Intrinsic;
use cranelift_codegen::ir::{
    Block, ExternalName, Function, Inst, InstructionData, Opcode, StackSlot, UserExternalName,
    Value,
};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

/// What a call to a function can do.
#[derive(Clone, Debug)]
pub struct Summary {
    /// It may read memory other than its own slots.
    pub reads: bool,
    /// It may write such memory, or have any other effect but a trap.
    pub writes: bool,
    /// It has no loop and no trap.
    pub returns: bool,
    /// For each parameter, whether it may outlive the call.
    pub captures: Vec<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Object {
    Slot(StackSlot),
    Param(usize),
}

pub(super) struct Pointers {
    pub objects: SecondaryMap<Value, Option<Object>>,
    pub captured: FxHashSet<Object>,
    /// The objects that something may read.
    pub read: FxHashSet<Object>,
    /// The objects whose addresses have something added that is not a constant.
    indexed: FxHashSet<Object>,
}

impl Pointers {
    pub fn slot(&self, address: Value) -> Option<StackSlot> {
        let Object::Slot(slot) = self.objects[address]? else { return None };
        Some(slot)
    }

    /// The slot that an address is in, if only known values point there.
    pub fn private_slot(&self, address: Value) -> Option<StackSlot> {
        self.slot(address).filter(|&slot| !self.captured.contains(&Object::Slot(slot)))
    }
}

/// The function of the module that an instruction is a plain call to.
pub(super) fn called(func: &Function, inst: Inst) -> Option<&UserExternalName> {
    let InstructionData::Call { opcode: Opcode::Call, func_ref, .. } = func.dfg.insts[inst] else {
        return None;
    };
    let ExternalName::User(name) = func.dfg.ext_funcs[func_ref].name else { return None };
    Some(&func.params.user_named_funcs()[name])
}

impl Body<'_> {
    pub(super) fn callee(&self, inst: Inst) -> Option<&Summary> {
        let ((signature, summary), dfg) =
            (self.facts.summaries.get(called(self.func, inst)?)?, &self.func.dfg);
        let is_plain = dfg.signatures[dfg.call_signature(inst)?] == *signature;
        (is_plain && dfg.user_stack_map_entries(inst).is_none()).then_some(summary)
    }

    /// Follows pointers from the slots, and from the parameters if asked to.
    pub(super) fn pointers(&self, cfg: &Cfg<Block>, follows_params: bool) -> Pointers {
        let (func, dfg) = (&*self.func, &self.func.dfg);
        let (objects, captured, read, indexed) = Default::default();
        let mut it = Pointers { objects, captured, read, indexed };
        if !follows_params && func.sized_stack_slots.values().all(|slot| slot.size == 0) {
            return it;
        }
        for (place, &param) in
            dfg.block_params(cfg.order[0]).iter().enumerate().filter(|_| follows_params)
        {
            it.objects[param] = Some(Object::Param(place));
        }
        let kept = func
            .sized_stack_slots
            .iter()
            .filter(|(_, slot)| slot.key.is_some() || self.extensions.calls_setjmp);
        it.captured.extend(kept.map(|(slot, _)| Object::Slot(slot)));
        let mut passed = Vec::new();
        for inst in cfg.order.iter().flat_map(|&block| func.layout.block_insts(block)) {
            let mapped = dfg.user_stack_map_entries(inst).unwrap_or_default();
            it.captured.extend(mapped.iter().map(|entry| Object::Slot(entry.slot)));
            if let InstructionData::StackAddr { stack_slot, .. } = dfg.insts[inst] {
                it.objects[dfg.first_result(inst)] = Some(Object::Slot(stack_slot));
            }
            for (place, &argument) in dfg.inst_args(inst).iter().enumerate() {
                it.objects[argument]
                    .into_iter()
                    .for_each(|object| self.follow(&mut it, inst, place, object));
            }
            for call in destinations(func, inst) {
                let to = call.block(&dfg.value_lists);
                let is_forward = func
                    .layout
                    .inst_block(inst)
                    .is_some_and(|from| cfg.position(from) < cfg.position(to));
                for (&param, argument) in
                    dfg.block_params(to).iter().zip(call.args(&dfg.value_lists))
                {
                    let object = argument.as_value().and_then(|value| it.objects[value]);
                    it.objects[param] = it.objects[param].or(object.filter(|_| is_forward));
                    passed.push((param, object));
                }
            }
        }
        // A parameter that may point into two objects points into neither, and nor does what follows from it.
        let mixed = passed.iter().filter(|&&(param, object)| it.objects[param] != object);
        let mut lost: FxHashSet<_> =
            mixed.flat_map(|&(param, object)| [it.objects[param], object]).flatten().collect();
        it.captured.extend(&lost);
        // Once an address has escaped, what is added to it may cancel it: `out + (end - start)`.
        lost.extend(it.indexed.intersection(&it.captured));
        if !lost.is_empty() {
            it.objects
                .values_mut()
                .for_each(|object| *object = object.filter(|it| !lost.contains(it)));
        }
        it
    }

    /// Notes what an instruction does with a pointer into `object`, which is its operand at `place`.
    fn follow(&self, it: &mut Pointers, inst: Inst, place: usize, object: Object) {
        use Opcode::*;
        let dfg = &self.func.dfg;
        let is_narrowed = || dfg.value_type(dfg.first_result(inst)).bits() < self.model.word_bits;
        let (derives, reads) =
            match (dfg.insts[inst].opcode(), self.intrinsic(inst), self.memory_op(inst), place) {
                (Icmp | Brif, ..) | (_, Some(Intrinsic::InBounds), _, 0) => (false, false),
                (Iadd | Uextend, ..) | (Isub, .., 0) | (_, Some(Intrinsic::InBounds), ..) => {
                    (true, false)
                }
                (Ireduce, ..) if !is_narrowed() => (true, false),
                (_, _, Some(MemoryOp::Load { .. }), _) | (_, _, Some(MemoryOp::Copy { .. }), 1) => {
                    (false, true)
                }
                (_, _, Some(MemoryOp::Store { .. }), 1) => (false, false),
                (_, _, Some(MemoryOp::Copy { .. } | MemoryOp::Fill { .. }), 0) => {
                    (dfg.has_results(inst), false)
                }
                _ if self.callee(inst).is_some_and(|callee| !callee.captures[place]) => {
                    (false, true)
                }
                _ => return it.captured.extend([object]),
            };
        it.read.extend(reads.then_some(object));
        if derives {
            let is_sum = matches!(dfg.insts[inst].opcode(), Iadd | Isub);
            it.indexed.extend((is_sum && self.displaced(inst).is_none()).then_some(object));
            let result = &mut it.objects[dfg.first_result(inst)];
            // A parameter that is added to a slot's address is an index. Of other sums nothing is known.
            *result = match (*result, object) {
                (None, _) => Some(object),
                (Some(slot @ Object::Slot(_)), index @ Object::Param(_))
                | (Some(index @ Object::Param(_)), slot @ Object::Slot(_)) => {
                    it.captured.insert(index);
                    Some(slot)
                }
                (Some(other), _) => {
                    it.captured.extend([other, object]);
                    None
                }
            };
        }
    }

    pub fn summary(&self) -> Summary {
        let (func, dfg) = (&*self.func, &self.func.dfg);
        let cfg = Cfg::of(func);
        let pointers = self.pointers(&cfg, true);
        let captures = (0..func.signature.params.len())
            .map(|place| pointers.captured.contains(&Object::Param(place)));
        let returns = cfg.loops.is_empty() && cfg.is_reducible;
        let mut summary =
            Summary { reads: false, writes: false, returns, captures: captures.collect() };
        let is_outside = |address| pointers.slot(address).is_none();
        for inst in instructions(func) {
            let opcode = dfg.insts[inst].opcode();
            summary.returns &= !opcode.can_trap()
                && dfg.insts[inst]
                    .memflags()
                    .is_none_or(|it| opcode == Opcode::Bitcast || dfg.mem_flags[it].notrap());
            summary.reads |= matches!(
                opcode,
                Opcode::GetPinnedReg
                    | Opcode::GetFramePointer
                    | Opcode::GetStackPointer
                    | Opcode::GetReturnAddress
                    | Opcode::TlsValue
            ) || self.intrinsic(inst) == Some(&Intrinsic::Pinned);
            match (self.memory_op(inst), self.callee(inst)) {
                (Some(MemoryOp::Load { address, .. }), _) => summary.reads |= is_outside(address),
                (Some(MemoryOp::Store { address: to, .. } | MemoryOp::Fill { to, .. }), _) => {
                    summary.writes |= is_outside(to)
                }
                (Some(MemoryOp::Copy { to, from, .. }), _) => {
                    summary.reads |= is_outside(from);
                    summary.writes |= is_outside(to);
                }
                (_, Some(callee)) => {
                    summary.reads |= callee.reads;
                    summary.writes |= callee.writes;
                    summary.returns &= callee.returns;
                }
                _ if opcode.is_call()
                    || opcode.can_load()
                    || !(opcode.is_terminator() || opcode.can_trap()) =>
                {
                    summary.writes |= !self.is_removable(inst) || opcode.can_load()
                }
                _ => {}
            }
        }
        summary.reads |= summary.writes;
        summary
    }
}
