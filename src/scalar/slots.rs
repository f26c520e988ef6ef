//! Scalar replacement of aggregates. A slot whose address is used only for accesses at known offsets
//! is cut into fields wherever an access starts or ends, and [`super::ssa`] makes each a value.
//!
//! ```text
//! store v0, ss0; store v1, ss0+4
//! memcpy ss1, ss0, 8              =>    v2 = v1
//! v2 = load ss1+4
//! ```

use super::Body;
use super::cfg::terminator;
use super::memory::{MemoryOp, integer};
use super::ssa::{Step, Variables, unshare_tables};
use crate::analysis::Cfg;
use crate::analysis::value_ranges::remove_unreachable;
use crate::tracking::FieldWrite;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{
    Block, Endianness, Inst, InstBuilder, InstructionData, MemFlagsData, StackSlot, Type, Value,
    types,
};
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

/// The most fields of one slot.
const MOST_FIELDS: usize = 64;
/// The most accesses that stand in for a copy between a slot and memory.
const MOST_PIECES: usize = 8;
/// How many copies in a row pass a slot's fields on to other slots.
const COPY_ROUNDS: usize = 4;

/// An offset in a slot.
type Place = (StackSlot, u32);

#[derive(Clone, Default)]
struct Slot {
    stays: bool,
    /// Where each load or store starts, and its type.
    accesses: Vec<(u32, Type)>,
    /// Where fields start or end.
    cuts: Vec<u32>,
    /// Each field's offset, and its variable.
    fields: Vec<(u32, Type, usize)>,
}

#[derive(Default)]
struct Uses {
    slots: SecondaryMap<StackSlot, Slot>,
    places: SecondaryMap<Value, Option<Place>>,
    /// The instructions that make addresses in slots, and those that access slots.
    addresses: Vec<(Inst, StackSlot)>,
    accesses: Vec<(Inst, MemoryOp)>,
}

impl Body<'_> {
    /// Says whether any slot has gone.
    pub fn promote_slots(&mut self) -> bool {
        let is_followed = self.tracker.as_mut().is_some_and(|tracker| tracker.take_fresh());
        let slots = &self.func.sized_stack_slots;
        // A second return finds memory as the program left it, but not registers.
        if slots.values().all(|slot| slot.size == 0)
            || self.extensions.calls_setjmp
            || self.func.layout.entry_block().is_none()
        {
            return false;
        }
        self.resolve_aliases();
        let cfg = Cfg::of(self.func);
        let mut uses = self.find_uses(&cfg);
        self.cut(&mut uses);
        if uses.addresses.iter().all(|&(_, slot)| uses.slots[slot].stays) {
            return false;
        }
        unshare_tables(self.func);
        remove_unreachable(self.func, &cfg);
        let (mut variables, mut writes) = (Variables::default(), is_followed.then(Vec::new));
        for (id, slot) in uses.slots.iter_mut().filter(|(_, slot)| !slot.stays) {
            slot.fields.iter_mut().for_each(|field| field.2 = variables.add(field.1));
            self.func.sized_stack_slots[id].size = 0;
            self.forget_slot(id);
        }
        for &(inst, op) in &uses.accesses {
            let cursor = FuncCursor::new(self.func).at_inst(inst);
            Rewriter {
                cursor,
                inst,
                uses: &uses,
                variables: &mut variables,
                writes: writes.as_mut(),
            }
            .rewrite(op, self.model.word_bytes());
        }
        for &(inst, _) in uses.addresses.iter().filter(|&&(_, slot)| !uses.slots[slot].stays) {
            self.func.layout.remove_inst(inst);
        }
        let params = variables.build(self.func, &cfg);
        if let (Some(tracker), Some(stores)) = (&mut self.tracker, writes) {
            let promoted = uses.slots.iter().filter(|(_, slot)| !slot.stays);
            let fields = promoted.flat_map(|(id, slot)| slot.fields.iter().map(move |it| (id, it)));
            let fields = Vec::from_iter(fields);
            let write = |(variable, value): (usize, Value), inst, is_parameter| {
                let (slot, &(at, ty, _)) = fields[variable];
                FieldWrite {
                    slot,
                    bits: at.saturating_mul(8)..(at + ty.bytes()).saturating_mul(8),
                    value,
                    inst,
                    is_parameter,
                }
            };
            let joins =
                params.iter().flat_map(|(block, all)| all.iter().map(move |&it| (block, it)));
            let joins = joins.map(|(block, it)| write(it, terminator(self.func, block), true));
            tracker
                .promote(joins.chain(stores.into_iter().map(|(it, inst)| write(it, inst, false))));
        }
        self.resolve_aliases();
        true
    }

    fn find_uses(&self, cfg: &Cfg<Block>) -> Uses {
        let (func, dfg, mut uses) = (&*self.func, &self.func.dfg, Uses::default());
        for (id, slot) in &func.sized_stack_slots {
            // A key lets an embedder find the slot in the frame.
            uses.slots[id].stays = slot.key.is_some();
        }
        for inst in cfg.order.iter().flat_map(|&block| func.layout.block_insts(block)) {
            if let InstructionData::StackAddr { stack_slot, offset, .. } = dfg.insts[inst] {
                uses.places[dfg.first_result(inst)] = Some((stack_slot, i32::from(offset) as u32));
                uses.addresses.push((inst, stack_slot));
                continue;
            }
            for entry in dfg.user_stack_map_entries(inst).unwrap_or_default() {
                uses.slots[entry.slot].stays = true;
            }
            if dfg.inst_values(inst).all(|value| uses.places[value].is_none()) {
                continue;
            }
            let understood = self.note_use(inst, &mut uses);
            for (index, value) in dfg.inst_values(inst).enumerate() {
                if let Some((slot, _)) = uses.places[value].filter(|_| !understood.contains(&index))
                {
                    uses.slots[slot].stays = true;
                }
            }
        }
        uses
    }

    /// Gives the operands that the instruction uses only as addresses.
    fn note_use(&self, inst: Inst, uses: &mut Uses) -> std::ops::Range<usize> {
        let func = &*self.func;
        if let Some((base, distance)) = self.displaced(inst) {
            let Some((slot, offset)) = uses.places[base] else { return 0..0 };
            let is_own = |value: &Value| uses.places[*value].is_none_or(|it| it.0 == slot);
            let all = func.dfg.inst_args(inst).iter().all(is_own);
            uses.places[func.dfg.first_result(inst)] =
                Some((slot, offset.wrapping_add(distance as u32)));
            uses.addresses.push((inst, slot));
            return usize::from(!all)..2;
        }
        let Some(op) = self.memory_op(inst) else { return 0..0 };
        let length = |length| integer(func, length).filter(|&it| it > 0).unwrap_or(i64::MAX / 2);
        let (operands, spans): (_, SmallVec<[_; 2]>) = match op {
            MemoryOp::Load { address, offset, ty, .. } => {
                (0..1, [(address, offset, ty.bytes().into(), Some(ty))].into_iter().collect())
            }
            MemoryOp::Store { address, offset, ty, .. } => {
                (1..2, [(address, offset, ty.bytes().into(), Some(ty))].into_iter().collect())
            }
            MemoryOp::Copy { to, from, length: it, .. } => {
                (0..2, [to, from].map(|end| (end, 0, length(it), None)).into())
            }
            MemoryOp::Fill { to, length: it, .. } => {
                (0..1, [(to, 0, length(it), None)].into_iter().collect())
            }
        };
        // The C library's routines give their first argument back.
        if let (MemoryOp::Copy { to, .. } | MemoryOp::Fill { to, .. }, &[result]) =
            (op, func.dfg.inst_results(inst))
        {
            if func.dfg.value_type(result) != func.dfg.value_type(to) {
                return 0..0;
            }
            uses.places[result] = uses.places[to];
        }
        for (address, offset, bytes, ty) in spans {
            let Some((id, start)) = uses.places[address] else { continue };
            let (slot, start) = (&mut uses.slots[id], i64::from(start as i32) + offset);
            if start < 0 || start + bytes > func.sized_stack_slots[id].size.into() {
                slot.stays = true;
            } else {
                slot.cuts.extend([start as u32, (start + bytes) as u32]);
                slot.accesses.extend(ty.map(|ty| (start as u32, ty)));
            }
        }
        uses.accesses.push((inst, op));
        operands
    }

    /// Finds the fields of each slot, or that it must stay.
    fn cut(&self, uses: &mut Uses) {
        let tidy = |slot: &mut Slot| {
            slot.cuts.sort_unstable();
            slot.cuts.dedup();
            slot.stays |= slot.cuts.len() > MOST_FIELDS;
        };
        uses.slots.values_mut().for_each(tidy);
        let copies = uses.accesses.iter().filter_map(|&(_, op)| match op {
            MemoryOp::Copy { to, from, length, .. } => {
                Some(([to, from].map(|it| uses.places[it]), integer(self.func, length)? as u32))
            }
            _ => None,
        });
        let copies: Vec<_> =
            copies.flat_map(|([a, b], length)| [(a, b, length), (b, a, length)]).collect();
        for &(this, other, length) in (0..COPY_ROUNDS).flat_map(|_| &copies) {
            if let (Some((id, start)), Some((other, from))) = (this, other)
                && !uses.slots[id].stays
                && !uses.slots[other].stays
            {
                let within = |&cut: &u32| cut.checked_sub(from).filter(|&it| it < length);
                let cuts: Vec<_> = uses.slots[other].cuts.iter().filter_map(within).collect();
                uses.slots[id].cuts.extend(cuts.into_iter().map(|cut| start + cut));
                tidy(&mut uses.slots[id]);
            }
        }
        for slot in uses.slots.values_mut().filter(|slot| !slot.stays) {
            slot.stays = slot.find_fields(self.model.word_bytes()).is_none();
        }
        for &(this, other, length) in (0..COPY_ROUNDS).flat_map(|_| &copies) {
            if let Some((id, start)) =
                this.filter(|_| other.is_none_or(|it| uses.slots[it.0].stays))
            {
                uses.slots[id].stays |= uses.slots[id].within(start, length).len() > MOST_PIECES;
            }
        }
    }
}

impl Slot {
    fn find_fields(&mut self, word_bytes: u32) -> Option<()> {
        self.accesses.sort_unstable_by_key(|&(start, ty)| (start, ty.bytes()));
        self.accesses.dedup();
        for pair in self.cuts.windows(2) {
            let (mut start, end) = (pair[0], pair[1]);
            let overlaps = |&&(from, ty): &&(u32, Type)| from < end && start < from + ty.bytes();
            let mut accesses = self.accesses.iter().filter(overlaps);
            let is_exact = |&(from, ty): &(u32, Type)| (from, from + ty.bytes()) == (start, end);
            // Only a scalar is put together from parts.
            accesses.clone().all(|it| is_exact(it) || !it.1.is_vector()).then_some(())?;
            if let Some(&(_, ty)) = accesses.find(|it| is_exact(it)) {
                self.fields.push((start, ty, 0));
                continue;
            }
            while start < end && self.fields.len() <= MOST_FIELDS {
                let bytes = 1 << (end - start).ilog2().min((start | word_bytes).trailing_zeros());
                self.fields.push((start, bytes_type(bytes), 0));
                start += bytes;
            }
        }
        (self.fields.len() <= MOST_FIELDS).then_some(())
    }

    fn within(&self, start: u32, length: u32) -> &[(u32, Type, usize)] {
        let before = |end: u32| self.fields.partition_point(|field| field.0 < end);
        &self.fields[before(start)..before(start.saturating_add(length))]
    }
}

fn bytes_type(bytes: u32) -> Type {
    Type::int_with_byte_size(bytes as u16).expect("every scalar has an integer of its size")
}

/// Replaces one access with reads and writes of variables.
struct Rewriter<'a> {
    cursor: FuncCursor<'a>,
    inst: Inst,
    uses: &'a Uses,
    variables: &'a mut Variables,
    /// If a debugger follows them: each variable that is written, its value, and the access.
    writes: Option<&'a mut Vec<((usize, Value), Inst)>>,
}

impl<'a> Rewriter<'a> {
    fn promoted(&self, address: Value, offset: i64) -> Option<(&'a Slot, u32)> {
        let (id, start) = self.uses.places[address]?;
        let slot = &self.uses.slots[id];
        (!slot.stays).then(|| (slot, start.wrapping_add(offset as u32)))
    }

    fn rewrite(&mut self, op: MemoryOp, word_bytes: u32) -> Option<()> {
        self.cursor.use_srcloc(self.inst);
        let result = match op {
            MemoryOp::Load { address, offset, ty, signed } => {
                let value = self.read(self.promoted(address, offset)?, ty);
                let dfg = &self.cursor.func.dfg;
                match dfg.value_type(dfg.first_result(self.inst)) {
                    whole if whole == ty => value,
                    wide if signed => self.cursor.ins().sextend(wide, value),
                    wide => self.cursor.ins().uextend(wide, value),
                }
            }
            MemoryOp::Store { address, offset, ty, value } => {
                let (place, value) = (self.promoted(address, offset)?, self.resize(value, ty));
                self.write(place, value);
                value
            }
            MemoryOp::Copy { to, from, length, align } => {
                let [target, source] = [to, from].map(|it| self.promoted(it, 0));
                let (slot, start) = target.or(source)?;
                let fields = slot.within(start, integer(self.cursor.func, length)? as u32);
                let flags = |offset: u32, ty: Type| {
                    let is_aligned = (offset | u32::from(align)).trailing_zeros()
                        >= ty.bytes().min(word_bytes).ilog2();
                    if is_aligned {
                        MemFlagsData::trusted()
                    } else {
                        MemFlagsData::new().with_notrap()
                    }
                };
                let pieces = fields.iter().map(|&(at, ty, _)| (at - start, ty));
                let read = |(offset, ty): (u32, Type)| match source {
                    Some((slot, start)) => self.read((slot, start + offset), ty),
                    None => self.cursor.ins().load(ty, flags(offset, ty), from, offset as i32),
                };
                let values: SmallVec<[_; 8]> = pieces.clone().map(read).collect();
                for ((offset, ty), value) in pieces.zip(values) {
                    match target {
                        Some((slot, start)) => self.write((slot, start + offset), value),
                        None => {
                            _ = self.cursor.ins().store(flags(offset, ty), value, to, offset as i32)
                        }
                    }
                }
                to
            }
            MemoryOp::Fill { to, byte, length, .. } => {
                let (slot, start) = self.promoted(to, 0)?;
                for &(at, ty, _) in slot.within(start, integer(self.cursor.func, length)? as u32) {
                    let mut value = self.resize(byte, types::I8);
                    for bytes in (0..ty.bytes().ilog2()).map(|it| 1 << it) {
                        let low = self.resize(value, bytes_type(2 * bytes));
                        let high = self.cursor.ins().ishl_imm_u(low, i64::from(8 * bytes));
                        value = self.cursor.ins().bor(low, high);
                    }
                    self.write((slot, at), value);
                }
                to
            }
        };
        let func = &mut *self.cursor.func;
        if let Some(&old) = func.dfg.inst_results(self.inst).first() {
            func.dfg.clear_results(self.inst);
            func.dfg.change_to_alias(old, result);
        }
        func.layout.remove_inst(self.inst);
        Some(())
    }

    fn step(&mut self, variable: usize, step: Step) -> Value {
        let block = self.cursor.current_block().expect("an access is in a block");
        if let (Some(writes), Step::Write(value)) = (&mut self.writes, step) {
            writes.push(((variable, value), self.inst));
        }
        self.variables.step(self.cursor.func, block, variable, step)
    }

    /// The bits of a value as another type, cut short or extended by zeros.
    fn resize(&mut self, value: Value, to: Type) -> Value {
        let from = self.cursor.func.dfg.value_type(value);
        if from == to {
            value
        } else if from.bytes() == to.bytes() {
            self.cursor.ins().bitcast(
                to,
                MemFlagsData::new().with_endianness(Endianness::Little),
                value,
            )
        } else if !from.is_int() || !to.is_int() {
            let between = bytes_type(if from.is_int() { to } else { from }.bytes());
            let value = self.resize(value, between);
            self.resize(value, to)
        } else if from.bytes() < to.bytes() {
            self.cursor.ins().uextend(to, value)
        } else {
            self.cursor.ins().ireduce(to, value)
        }
    }

    /// The fields that overlap some bytes. Those of another slot may be cut otherwise.
    fn overlapping(slot: &Slot, start: u32, bytes: u32) -> &[(u32, Type, usize)] {
        let first = slot.fields.partition_point(|&(at, ty, _)| at + ty.bytes() <= start);
        &slot.fields[first..slot.fields.partition_point(|field| field.0 < start + bytes)]
    }

    fn read(&mut self, (slot, start): (&Slot, u32), ty: Type) -> Value {
        let (fields, mut total) = (Self::overlapping(slot, start, ty.bytes()), None);
        for &(at, own, variable) in fields {
            let mut part = self.step(variable, Step::Read);
            if at < start {
                part = self.resize(part, bytes_type(own.bytes()));
                part = self.cursor.ins().ushr_imm_u(part, i64::from(8 * (start - at)));
            }
            if fields.len() == 1 {
                return self.resize(part, ty);
            }
            part = self.resize(part, bytes_type(ty.bytes()));
            if at > start {
                part = self.cursor.ins().ishl_imm_u(part, i64::from(8 * (at - start)));
            }
            total = Some(total.map_or(part, |total| self.cursor.ins().bor(total, part)));
        }
        self.resize(total.expect("every byte that is accessed has a field"), ty)
    }

    /// The value covers whole fields.
    fn write(&mut self, (slot, start): (&Slot, u32), value: Value) {
        let bytes = self.cursor.func.dfg.value_type(value).bytes();
        for &(at, ty, variable) in slot.within(start, bytes) {
            let mut part = value;
            if at > start {
                part = self.resize(part, bytes_type(bytes));
                part = self.cursor.ins().ushr_imm_u(part, i64::from(8 * (at - start)));
            }
            let part = self.resize(part, ty);
            self.step(variable, Step::Write(part));
        }
    }
}
