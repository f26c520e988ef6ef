//! Turns debug records into assignments to variables. It adds nothing to the CLIF.
//!
//! A `#dbg_assign` goes with the stores that have its `DIAssignID`. The variable is in memory where
//! both have happened, has the record's value where the store is late or gone, and is unknown
//! where the store is early.

use super::operand::Binding;
use super::{Builder, Builtin};
use crate::ast::{self, BlockId, Instruction, LocalId, Operation, Record};
use crate::debug::{self, Computed, Metadata, Node, Scopes};
use cranelift_codegen::ir::StackSlot;
use cranelift_mcu::debug::{Assignment, Contents, Term, VariableId};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

/// An instruction's block, and its index in the body.
type Site = (BlockId, usize);

pub struct Variables<'a> {
    scopes: Scopes<'a>,
    /// The alloca that each pointer is into.
    allocas: FxHashMap<LocalId, LocalId>,
    /// The allocas whose memory is another's outside their lifetimes.
    shared: FxHashSet<LocalId>,
    /// The records whose variables are in each alloca.
    residents: FxHashMap<LocalId, Vec<Described<'a>>>,
    /// The instructions and the records with each `DIAssignID`.
    stores: FxHashMap<u32, Vec<Site>>,
    records: FxHashMap<u32, Vec<(Site, Described<'a>)>>,
}

/// A record, with what its metadata says.
#[derive(Clone)]
struct Described<'a> {
    record: &'a Record,
    node: &'a Node<'a>,
    variable: VariableId,
    bits: Range<u32>,
}

impl Described<'_> {
    /// Which of its arguments gives its address, and which the expression for that.
    fn address(&self) -> Option<[usize; 2]> {
        match self.node.kind {
            "declare" => Some([0, 2]),
            "assign" => Some([4, 5]),
            _ => None,
        }
    }

    fn has_lost_memory(&self) -> bool {
        let pointer = self.address().and_then(|[at, _]| self.record.arguments.get(at)?.first());
        pointer.is_none_or(|it| it.value == ast::Value::Undefined)
    }

    fn id(&self) -> Option<u32> {
        self.node.at(3).filter(|_| self.node.kind == "assign")?.reference()
    }
}

impl<'a> Builder<'a> {
    /// Runs once the fixed allocas have their slots.
    pub(super) fn start_variables(&mut self, scopes: Scopes<'a>) {
        let (body, metadata) = (self.source.body, scopes.entries.metadata);
        let (allocas, shared, residents, stores, records) = Default::default();
        let mut all = Variables { scopes, allocas, shared, residents, stores, records };
        let mut sharers = FxHashMap::<StackSlot, Vec<LocalId>>::default();
        let (mut marked, mut allocations) = (FxHashSet::default(), FxHashSet::default());
        for &block in &self.flow.cfg.order {
            for (instruction, index) in
                body.instructions(block).iter().zip(body.blocks[block].instructions.start..)
            {
                let id = metadata.assignments.get(&instruction.place.line).copied();
                id.into_iter()
                    .for_each(|id| all.stores.entry(id).or_default().push((block, index)));
                match (&instruction.operation, instruction.result) {
                    (Operation::Alloca { .. }, Some(local))
                        if let Some(slot) = self.slot_of(local) =>
                    {
                        all.allocas.insert(local, local);
                        sharers.entry(slot).or_default().push(local);
                        allocations.extend(id);
                    }
                    (Operation::GetElementPtr(_, base, _), Some(local)) => {
                        all.allocas.extend(all.alloca(*base).map(|alloca| (local, alloca)))
                    }
                    _ => marked
                        .extend(self.lifetime(&all, instruction).filter(|it| it.1).map(|it| it.0)),
                }
            }
        }
        all.shared = sharers
            .into_values()
            .filter(|it| it.len() > 1)
            .flatten()
            .filter(|it| marked.contains(it))
            .collect();

        let mut from_start = Vec::new();
        for &block in &self.flow.cfg.order {
            for record in &body.records[body.blocks[block].records.clone()] {
                let Some(described) = all.describe(self.module, record) else { continue };
                if let Some(id) = described.id() {
                    all.records
                        .entry(id)
                        .or_default()
                        .push(((block, record.before), described.clone()));
                }
                let pointer =
                    described.address().and_then(|[at, _]| record.arguments.get(at)?.first());
                let Some((&pointer, alloca)) = pointer.and_then(|it| Some((it, all.alloca(*it)?)))
                else {
                    continue;
                };
                if pointer.value == ast::Value::Local(alloca)
                    && described.id().is_none_or(|id| allocations.contains(&id))
                {
                    from_start.extend((!all.shared.contains(&alloca)).then(|| described.clone()));
                    all.residents.entry(alloca).or_default().push(described);
                }
            }
        }
        self.variables = Some(Box::new(all));
        for described in &from_start {
            self.assign_memory(described);
            if let Some(last) = self.all().scopes.info.assignments.last_mut() {
                last.after = None;
            }
        }
    }

    fn all(&mut self) -> &mut Variables<'a> {
        self.variables.as_mut().expect("only a function with debugging information gets here")
    }

    fn metadata(&mut self) -> &'a Metadata<'a> {
        self.all().scopes.entries.metadata
    }

    fn slot_of(&self, local: LocalId) -> Option<StackSlot> {
        if let Binding::Stack(slot, _) = self.definitions[local]?.binding {
            Some(slot)
        } else {
            None
        }
    }

    /// The alloca whose lifetime an instruction marks, and whether that is its start.
    fn lifetime(&self, all: &Variables, instruction: &Instruction<'_>) -> Option<(LocalId, bool)> {
        let (Builtin::Lifetime { starts }, call) = self.unit.builtin(instruction)? else {
            return None;
        };
        Some((all.alloca(*call.arguments.last()?)?, starts))
    }

    /// Follows the records of the current block that stand before the instruction at `index`.
    pub(super) fn follow_records(&mut self, index: usize) {
        let body = self.source.body;
        let records = &body.records[body.blocks[self.current].records.clone()];
        let records = records[records.partition_point(|it| it.before < index)..].iter();
        for record in records.take_while(|it| it.before == index) {
            let Some(all) = &mut self.variables else { return };
            let Some(described) = all.describe(self.module, record) else { continue };
            let stores = described.id().and_then(|id| all.stores.get(&id)).map_or(&[][..], |it| it);
            let is_stored =
                stores.iter().any(|&store| precedes(self.flow, store, (self.current, index)));
            let mut residents = described
                .address()
                .and_then(|[at, _]| {
                    all.residents.get(&all.alloca(*record.arguments.get(at)?.first()?)?)
                })
                .into_iter()
                .flatten();
            if residents.any(|it| std::ptr::eq(it.record, record)) {
                continue;
            }
            match described.node.kind {
                "declare" => _ = self.assign_memory(&described),
                // Stores that no record speaks of may have gone with the memory.
                "assign" if described.has_lost_memory() => {
                    self.assign(&described, described.bits.clone(), None)
                }
                "assign" if is_stored && self.assign_memory(&described) => {}
                "assign" | "value" => self.assign_value(&described),
                _ => {}
            }
        }
    }

    /// Follows what the instruction at `index` has done to variables in memory.
    pub(super) fn follow_instruction(&mut self, instruction: &Instruction<'_>, index: usize) {
        let Some(all) = &self.variables else { return };
        let residents = |alloca| all.residents.get(&alloca).cloned().unwrap_or_default();
        let id = all.scopes.entries.metadata.assignments.get(&instruction.place.line);
        if let Some((alloca, starts)) = self.lifetime(all, instruction) {
            let is_shared = all.shared.contains(&alloca);
            for described in residents(alloca) {
                match starts {
                    true => _ = self.assign_memory(&described),
                    false if is_shared => self.assign(&described, described.bits.clone(), None),
                    false => {}
                }
            }
        } else if let Some(id) = id {
            let records = all.records.get(id).cloned().unwrap_or_default();
            for (site, described) in records {
                if precedes(self.flow, (self.current, index), site) {
                    self.assign(&described, described.bits.clone(), None);
                } else {
                    self.assign_memory(&described);
                }
            }
        } else {
            // A value that stood in for a store may be overwritten here.
            let pointers = match &instruction.operation {
                Operation::Call(call) => &call.arguments[..],
                Operation::Store(access, _) => std::slice::from_ref(&access.pointer),
                _ => &[],
            };
            let written = pointers.iter().filter_map(|&it| all.alloca(it)).flat_map(residents);
            for described in written.filter(|it| it.id().is_some()).collect::<Vec<_>>() {
                self.assign(&described, described.bits.clone(), None);
                let last = self.all().scopes.info.assignments.last_mut();
                last.expect("it has just been added").spares_memory = true;
            }
        }
    }

    fn assign(&mut self, described: &Described, bits: Range<u32>, contents: Option<Contents>) {
        let block = self.block();
        let (after, variable) = (self.cursor.func.layout.last_inst(block), described.variable);
        let assignment =
            Assignment { block, after, variable, bits, contents, spares_memory: false };
        self.all().scopes.info.assignments.push(assignment);
    }

    fn follow_expression(
        &mut self,
        described: &Described<'a>,
        [at, expression]: [usize; 2],
        is_address: bool,
    ) -> Option<Computed> {
        let expression = self.metadata().resolve(described.node.at(expression));
        let operands = described.record.arguments.get(at).filter(|it| !it.is_empty())?.iter();
        let scalar =
            |&operand| Some(self.terms(operand)?).filter(|it| it.len() == 1)?.pop().map(|it| it.1);
        debug::evaluate(
            expression,
            &operands.map(scalar).collect::<Vec<_>>(),
            is_address,
            self.word.bits(),
        )
    }

    /// Says whether the address is known.
    fn assign_memory(&mut self, described: &Described<'a>) -> bool {
        let computed =
            described.address().and_then(|at| self.follow_expression(described, at, true));
        let is_known = computed.is_some();
        self.assign(described, described.bits.clone(), computed.map(|it| it.contents));
        is_known
    }

    fn assign_value(&mut self, described: &Described<'a>) {
        let bits = described.bits.clone();
        self.assign(described, bits.clone(), None);
        let (expression, word) = (self.metadata().resolve(described.node.at(2)), self.word.bits());
        // An aggregate or a vector is several values, which an expression cannot compute with.
        let is_plain = debug::is_plain(expression);
        let pieces = match described.record.arguments.first().map(|it| &it[..]) {
            Some(&[operand]) if let Some(terms @ [_, _, ..]) = self.terms(operand).as_deref() => {
                let piece = |(offset, part): &(u32, debug::Operand)| {
                    Some((
                        *offset,
                        debug::evaluate(&Node::default(), &[Some(part.clone())], false, word)?,
                    ))
                };
                terms.iter().filter(|it| is_plain && it.1.bits % 8 == 0).filter_map(piece).collect()
            }
            _ => Vec::from_iter(self.follow_expression(described, [0, 2], false).map(|it| (0, it))),
        };
        for (offset, Computed { contents, bits: size }) in pieces {
            let start = bits.start.saturating_add(offset);
            let part = start..bits.end.min(start.saturating_add(size));
            if !part.is_empty() {
                self.assign(described, part, Some(contents));
            }
        }
    }

    /// The parts of an operand, each with its offset in bits.
    fn terms(&self, operand: ast::Operand) -> Option<Vec<(u32, debug::Operand)>> {
        let terms = match operand.value {
            ast::Value::Undefined => return None,
            ast::Value::Local(local) => match self.binding(local, operand.ty).ok()? {
                Binding::Value(value) | Binding::ReadOnly(value) => vec![Term::Value(value)],
                Binding::Stack(slot, offset) => vec![Term::Slot(slot).plus(offset.into())],
                Binding::Parts { start, end } => self.part_pool[start as usize..end as usize]
                    .iter()
                    .copied()
                    .map(Term::Value)
                    .collect(),
                Binding::Deferred(_) => return None,
            },
            _ => {
                let constant = self.unit.evaluate(operand).ok()?;
                let symbol = constant.symbol.map(|it| self.unit.item(it)).transpose().ok()?;
                vec![symbol.map_or(Term::Constant(0), Term::Symbol).plus(constant.number as i128)]
            }
        };
        let parts = self.unit.layouts.parts(operand.ty).ok()?.into_iter().zip(terms);
        Some(
            parts
                .map(|(part, term)| {
                    (part.offset as u32, debug::Operand::new(term, part.scalar.bits))
                })
                .collect(),
        )
    }

    /// Gives each instruction its place in the source, and the module all that has been found.
    pub(super) fn finish_variables(&mut self) -> crate::error::Result<()> {
        let Some(mut all) = self.variables.take() else { return Ok(()) };
        let (func, metadata) = (&*self.cursor.func, all.scopes.entries.metadata);
        for inst in func.layout.blocks().flat_map(|block| func.layout.block_insts(block)) {
            let location = metadata.locations.get(&func.srcloc(inst).bits());
            all.scopes.info.places[inst] =
                location.and_then(|&it| all.scopes.place(self.module, it));
        }
        let info = all.scopes.finish(self.module);
        Ok(self.module.describe_variables(self.source.id, info)?)
    }
}

/// Whether the instruction at `first` is done on every path to the point before `second`.
fn precedes(flow: &super::ControlFlow, first: Site, second: Site) -> bool {
    if first.0 == second.0 { first.1 < second.1 } else { flow.cfg.dominates(first.0, second.0) }
}

impl<'a> Variables<'a> {
    fn alloca(&self, pointer: ast::Operand) -> Option<LocalId> {
        let ast::Value::Local(local) = pointer.value else { return None };
        self.allocas.get(&local).copied()
    }

    fn describe(
        &mut self,
        module: &mut cranelift_mcu::McuModule,
        record: &'a Record,
    ) -> Option<Described<'a>> {
        let metadata = self.scopes.entries.metadata;
        let node = metadata.records.get(&record.place.offset)?;
        // A call has its location attached, where a record has it last.
        let attached = metadata.locations.get(&record.place.line).map(|&it| metadata.get(it));
        let location =
            attached.unwrap_or_else(|| metadata.resolve(node.fields.last().map(|it| &it.1)));
        let key = (node.at(1)?.reference()?, location.reference("inlinedAt"));
        let variable = self.scopes.variable(module, key)?;
        let size = self.scopes.info.variables[variable].bits;
        let bits = Some(debug::fragment(metadata.resolve(node.at(2)), size))
            .filter(|it| !it.is_empty())?;
        Some(Described { record, node, variable, bits })
    }
}
