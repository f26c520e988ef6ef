//! Removes a load whose value is at hand on every path to it, a store that nothing can read, and a
//! second call of a pure function. Each search is short, and ends at the first thing that may alias.
//!
//! ```text
//!     store x, p                         store x, p
//! loop:                              loop(v):
//!     v = load p              =>
//!     store v + 1, p                     store v + 1, p
//!     jump loop                          jump loop(v + 1)
//! ```

use super::cfg::terminator;
use super::memory::MemoryOp;
use super::pointers::{Object, Pointers};
use super::{Body, Constant};
use crate::analysis::Cfg;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{
    Block, Inst, InstBuilder, Opcode, StackSlot, Type, UserExternalName, Value, ValueDef,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::collections::hash_map::Entry;

/// How many instructions one search may look at.
const EFFORT: u32 = 160;

/// A callee, and its arguments as numbers or as values.
type PureCall = (UserExternalName, SmallVec<[Result<i64, Value>; 4]>);

#[derive(Clone, PartialEq)]
enum Base {
    Slot(StackSlot),
    Data(UserExternalName),
    Value(Value),
}

/// The bytes of an access.
struct Location {
    address: Value,
    base: Base,
    offset: i64,
    ty: Type,
}

/// What a search finds between a place and the start of its block.
#[derive(Clone, Copy)]
enum Found {
    Value(Value),
    Nothing,
    Unknown,
}

struct Search<'a, 'b> {
    body: &'a mut Body<'b>,
    cfg: Cfg<Block>,
    pointers: Pointers,
    effort: u32,
}

impl Body<'_> {
    pub fn remove_redundancy(&mut self) {
        let cfg = Cfg::of(self.func);
        let insts =
            Vec::from_iter(cfg.order.iter().flat_map(|&block| self.func.layout.block_insts(block)));
        let mut search =
            Search { pointers: self.pointers(&cfg, false), body: self, cfg, effort: 0 };
        let (mut calls, mut removed) = (FxHashMap::default(), false);
        for &inst in &insts {
            match search.body.memory_op(inst) {
                Some(MemoryOp::Load { .. }) => removed |= search.forward(inst).is_some(),
                Some(_) => {}
                None => _ = search.reuse_call(inst, &mut calls),
            }
        }
        for inst in insts {
            if let Some(address) = search.dead_store(inst) {
                search
                    .pointers
                    .slot(address)
                    .into_iter()
                    .for_each(|slot| search.body.forget_slot(slot));
                search.body.func.layout.remove_inst(inst);
            }
        }
        self.resolve_aliases();
        if removed {
            self.simplify();
        } else {
            self.remove_dead_code();
        }
    }
}

impl Search<'_, '_> {
    fn location(&self, op: MemoryOp) -> Option<Location> {
        let (MemoryOp::Load { address, mut offset, ty, .. }
        | MemoryOp::Store { address, mut offset, ty, .. }) = op
        else {
            return None;
        };
        let (body, dfg) = (&*self.body, &self.body.func.dfg);
        let mut root = dfg.resolve_aliases(address);
        for _ in 0..4 {
            let Some((base, distance)) =
                dfg.value_def(root).inst().and_then(|it| body.displaced(it))
            else {
                break;
            };
            (root, offset) = (dfg.resolve_aliases(base), offset.wrapping_add(distance));
        }
        let (base, start) = match super::memory::definition(body.func, root) {
            Some(cranelift_codegen::ir::InstructionData::StackAddr {
                stack_slot, offset, ..
            }) => (Base::Slot(stack_slot), offset.into()),
            _ if let Some(Constant::Data { name, offset, .. }) = body.constant(root) => {
                (Base::Data(name), offset)
            }
            _ => (Base::Value(root), 0),
        };
        Some(Location {
            address,
            base,
            offset: body.model.signed(offset.wrapping_add(start) as u32).into(),
            ty,
        })
    }

    /// Whether any bytes that are reached from two addresses may be the same.
    fn may_share_object(&self, a: Value, b: Value) -> bool {
        let slots = [a, b].map(|it| self.pointers.slot(it));
        let is_private = [a, b].iter().any(|&it| self.pointers.private_slot(it).is_some());
        slots[0] == slots[1] || !is_private && slots.contains(&None)
    }

    fn may_alias(&self, a: &Location, b: &Location) -> bool {
        let ahead =
            |a: &Location, b: &Location| (b.offset - a.offset) as u32 & self.body.model.word_mask();
        match (&a.base, &b.base) {
            (x, y) if x == y => ahead(a, b) < a.ty.bytes() || ahead(b, a) < b.ty.bytes(),
            (Base::Data(x), Base::Data(y)) => {
                ![x, y].iter().any(|it| self.body.facts.private_data.contains(it))
            }
            (Base::Slot(_) | Base::Data(_), Base::Slot(_) | Base::Data(_)) => false,
            _ => self.may_share_object(a.address, b.address),
        }
    }

    /// Whether an instruction that is no load or store may write a place, or if not `writes`, read it.
    fn may_touch(&self, inst: Inst, place: &Location, writes: bool) -> bool {
        let (body, dfg) = (&*self.body, &self.body.func.dfg);
        let opcode = dfg.insts[inst].opcode();
        match (body.memory_op(inst), body.callee(inst), self.pointers.private_slot(place.address)) {
            (Some(MemoryOp::Copy { to, .. } | MemoryOp::Fill { to, .. }), ..) if writes => {
                self.may_share_object(to, place.address)
            }
            (_, Some(callee), _) if writes && !callee.writes => false,
            // Whatever handles a trap may read memory.
            (_, Some(callee), _) if !callee.reads && callee.returns => false,
            (.., Some(slot)) => {
                opcode.is_call()
                    && dfg.inst_args(inst).iter().any(|&it| self.pointers.slot(it) == Some(slot))
                    && !body.is_removable(inst)
                    || !writes && body.callee(inst).is_some()
            }
            _ if opcode.is_branch() && !opcode.is_call() || writes && opcode.can_trap() => false,
            _ => {
                !body.is_removable(inst)
                    || !writes && (opcode.can_load() || body.callee(inst).is_some())
            }
        }
    }

    /// Looks back from `last`, which it includes.
    fn scan(&mut self, last: Option<Inst>, block: Block, place: &Location) -> Found {
        let (func, dfg) = (&*self.body.func, &self.body.func.dfg);
        let origin =
            if let Base::Value(base) = place.base { Some(dfg.value_def(base)) } else { None };
        for inst in std::iter::successors(last, |&it| func.layout.prev_inst(it)) {
            if self.effort == 0 || origin.and_then(|it| it.inst()) == Some(inst) {
                return Found::Unknown;
            }
            self.effort -= 1;
            let opcode = dfg.insts[inst].opcode();
            if !(opcode.can_load()
                || opcode.can_store()
                || opcode.is_call()
                || opcode.other_side_effects())
            {
                continue;
            }
            let op = self.body.memory_op(inst);
            let Some(other) = op.and_then(|op| self.location(op)) else {
                if self.may_touch(inst, place, true) { return Found::Unknown } else { continue }
            };
            let stored =
                if let Some(MemoryOp::Store { value, .. }) = op { Some(value) } else { None };
            let value = stored.unwrap_or_else(|| dfg.first_result(inst));
            if (&other.base, other.offset, other.ty, dfg.value_type(value))
                == (&place.base, place.offset, place.ty, place.ty)
            {
                return Found::Value(value);
            } else if stored.is_some() && self.may_alias(&other, place) {
                return Found::Unknown;
            }
        }
        let is_start = matches!(origin, Some(ValueDef::Param(home, _)) if home == block)
            || self.cfg.preds(block).is_empty();
        if is_start { Found::Unknown } else { Found::Nothing }
    }

    fn forward(&mut self, load: Inst) -> Option<()> {
        let place = self.location(self.body.memory_op(load)?)?;
        let (func, result) = (&*self.body.func, self.body.func.dfg.first_result(load));
        let home =
            func.layout.inst_block(load).filter(|_| func.dfg.value_type(result) == place.ty)?;
        self.effort = EFFORT;
        let value = match self.scan(func.layout.prev_inst(load), home, &place) {
            Found::Value(value) => value,
            Found::Nothing => self.value_on_entry(load, home, &place)?,
            Found::Unknown => return None,
        };
        let func = &mut *self.body.func;
        func.dfg.clear_results(load);
        func.dfg.change_to_alias(result, value);
        func.layout.remove_inst(load);
        Some(())
    }

    /// Gives a parameter to each block that the value passes through on its way to `home`.
    fn value_on_entry(&mut self, load: Inst, home: Block, place: &Location) -> Option<Value> {
        let (mut through, mut ends) = (vec![home], FxHashMap::<Block, Found>::default());
        let (mut next, mut missing) = (0, None);
        while let Some(&block) = through.get(next) {
            next += 1;
            for index in 0..self.cfg.preds(block).len() {
                let pred = self.cfg.preds(block)[index];
                if let Entry::Vacant(end) = ends.entry(pred) {
                    let found = self.scan(self.body.func.layout.last_inst(pred), pred, place);
                    through.extend(
                        matches!(found, Found::Nothing).then_some(pred).filter(|&it| it != home),
                    );
                    end.insert(found);
                }
                // A loop that is sure to make the load can have it made once more on the way in.
                if let Found::Unknown = ends[&pred] {
                    (block == home
                        && self.may_load_before(load, home, pred)
                        && missing.replace(pred).is_none())
                    .then_some(())?;
                }
            }
        }
        let func = &mut *self.body.func;
        if let Some(pred) = missing {
            let (flags, end) =
                (func.dfg.mem_flags[func.dfg.insts[load].memflags()?], terminator(func, pred));
            let (Base::Value(base), Ok(offset)) = (&place.base, i32::try_from(place.offset)) else {
                return None;
            };
            // The address may be the low half of a wider value.
            (func.dfg.value_type(*base).bits() <= 32).then_some(())?;
            let mut cursor = FuncCursor::new(func).at_inst(end);
            cursor.use_srcloc(load);
            ends.insert(pred, Found::Value(cursor.ins().load(place.ty, flags, *base, offset)));
        }
        let params: FxHashMap<_, _> =
            through.iter().map(|&it| (it, func.dfg.append_block_param(it, place.ty))).collect();
        for &block in &through {
            for pred in self.cfg.preds(block).chunk_by(|a, b| a == b).map(|edges| edges[0]) {
                let value =
                    if let Found::Value(value) = ends[&pred] { value } else { params[&pred] };
                super::ssa::pass(func, pred, block, value);
            }
        }
        Some(params[&home])
    }

    fn may_load_before(&self, load: Inst, header: Block, pred: Block) -> bool {
        let func = &*self.body.func;
        let mut earlier = func.layout.block_insts(header).take_while(|&it| it != load);
        self.body.model.goal == crate::target::model::Goal::Speed
            && self.cfg.headed_loop(header).is_some_and(|lp| !self.cfg.in_loop(pred, lp))
            && func.dfg.insts[terminator(func, pred)].opcode() == Opcode::Jump
            && self.body.is_removable(load)
            && earlier.all(|it| self.body.is_removable(it))
    }

    /// The address of a store, a copy or a fill whose bytes nothing reads.
    fn dead_store(&self, store: Inst) -> Option<Value> {
        let func = &*self.body.func;
        let op = func.layout.inst_block(store).and_then(|_| self.body.memory_op(store))?;
        let address = match op {
            MemoryOp::Load { .. } => return None,
            MemoryOp::Store { address, .. } => address,
            MemoryOp::Copy { to, .. } | MemoryOp::Fill { to, .. } => {
                Some(to).filter(|_| !func.dfg.has_results(store))?
            }
        };
        let slot = self.pointers.private_slot(address);
        if slot.is_some_and(|slot| !self.pointers.read.contains(&Object::Slot(slot))) {
            return Some(address);
        }
        let never_traps = |inst: Inst| {
            func.dfg.insts[inst].memflags().is_none_or(|it| func.dfg.mem_flags[it].notrap())
        };
        let place = self.location(op).filter(|_| slot.is_some() || never_traps(store))?;
        let later =
            std::iter::successors(func.layout.next_inst(store), |&it| func.layout.next_inst(it));
        for inst in later.take(EFFORT as usize / 4) {
            let op = self.body.memory_op(inst);
            (slot.is_some() || never_traps(inst)).then_some(())?;
            match (op, op.and_then(|op| self.location(op))) {
                (Some(MemoryOp::Store { .. }), Some(other)) => {
                    let end = |it: &Location| it.offset + i64::from(it.ty.bytes());
                    if other.base == place.base
                        && other.offset <= place.offset
                        && end(&place) <= end(&other)
                    {
                        return Some(address);
                    }
                }
                (_, Some(other)) => (!self.may_alias(&other, &place)).then_some(())?,
                _ if func.dfg.insts[inst].opcode() == Opcode::Return => {
                    return self.pointers.slot(address).and(Some(address));
                }
                _ => (!self.may_touch(inst, &place, false)).then_some(())?,
            }
        }
        None
    }

    fn reuse_call(&mut self, call: Inst, calls: &mut FxHashMap<PureCall, Inst>) -> Option<()> {
        self.body
            .callee(call)
            .filter(|callee| !callee.reads && !self.body.extensions.strict_float)?;
        let func = &mut *self.body.func;
        let argument =
            |&value: &Value| super::integer(func, value).ok_or(func.dfg.resolve_aliases(value));
        let key = (
            super::pointers::called(func, call)?.clone(),
            func.dfg.inst_args(call).iter().map(argument).collect(),
        );
        let block = |inst| func.layout.inst_block(inst);
        match calls
            .get(&key)
            .copied()
            .filter(|&it| block(it).zip(block(call)).is_some_and(|(a, b)| self.cfg.dominates(a, b)))
        {
            Some(earlier) => {
                func.dfg.replace_with_aliases(call, earlier);
                func.layout.remove_inst(call);
            }
            None => _ = calls.insert(key, call),
        }
        Some(())
    }
}
