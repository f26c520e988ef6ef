//! The entries and the lines of the compiled functions.

use super::expression::location;
use super::{Target, Units};
use crate::McuModule;
use crate::debug::{Entry, Line, Located, LocatedScope, LocationList, SourcePosition, Variable};
use crate::module::item::Code;
use cranelift_module::{FuncId, FuncOrDataId, Linkage};
use gimli::write::{self, AttributeValue, Expression, Location, RangeList, UnitId};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;
use std::path::Path;

const DECLARED: [gimli::DwAt; 2] = [gimli::DW_AT_decl_file, gimli::DW_AT_decl_line];

pub fn describe(module: &McuModule, units: &mut Units) {
    let compiled = || module.items.compiled().filter(|(.., code)| !code.compiled.bytes.is_empty());
    // A function's entry can describe its code only if there is one copy of that.
    let (mut seen, mut shared) = (FxHashSet::default(), FxHashSet::default());
    for located in compiled().filter_map(|(.., code)| code.compiled.located.as_ref()) {
        for (index, scope) in located.scopes.iter().enumerate() {
            shared.extend(scope.function.filter(|&entry| index > 0 || !seen.insert(entry)));
        }
    }
    for &entry in &shared {
        units.set(entry, gimli::DW_AT_inline, AttributeValue::Inline(gimli::DW_INL_inlined));
    }

    let (mut plain_unit, mut ranges) = (None, FxHashMap::<_, Vec<_>>::default());
    for (id, item, code) in compiled() {
        let length = code.compiled.bytes.len() as u32;
        let mut function = Function { module, units, id };
        let entry = match (&code.compiled.located, function.units.files.first().cloned()) {
            (Some(located), _) => function.with_variables(located, &shared, length),
            // GDB complains of a unit with no lines, such as one of outlined code alone.
            (None, Some(_)) if module.sources.positions.is_empty() && item.source.is_none() => {
                continue;
            }
            (None, Some(main_file)) => {
                let add = || function.units.add(&main_file, Path::new("."), None);
                let unit = *plain_unit.get_or_insert_with(add);
                function.plain(unit, &item.name, &lines(module, item.source, code), length)
            }
            (None, None) => continue,
        };
        function.set_ranges(entry, std::slice::from_ref(&(0..length)));
        let (begin, length) = (Target::Start(id).address(0), length.into());
        ranges.entry(entry.0).or_default().push(write::Range::StartLength { begin, length });
    }
    for (unit, ranges) in ranges {
        let unit = units.dwarf.units.get_mut(unit);
        let (ranges, root) = (unit.ranges.add(RangeList(ranges)), unit.root());
        let root = unit.get_mut(root);
        root.set(gimli::DW_AT_low_pc, AttributeValue::Address(write::Address::Constant(0)));
        root.set(gimli::DW_AT_ranges, AttributeValue::RangeListRef(ranges));
    }
    for (entry, bits, pieces) in std::mem::take(&mut units.globals) {
        if let Some(expression) = location(module, &pieces, bits) {
            units.set(entry, gimli::DW_AT_location, AttributeValue::Exprloc(expression));
        }
    }
}

/// Each offset at which the source position changes. The prologue has the function's own.
fn lines(module: &McuModule, start: Option<SourcePosition>, code: &Code) -> Vec<Line> {
    let described = code.compiled.source_ranges.iter().filter_map(|source| {
        Some((source.range.start, *module.sources.positions.get(&source.location)?))
    });
    let mut rows: Vec<_> =
        start.map(|position| (0, position)).into_iter().chain(described).collect();
    rows.dedup_by_key(|&mut (_, position)| position);
    if let Some(&(1.., position)) = rows.first() {
        rows.insert(0, (0, position));
    }
    rows.into_iter()
        .map(|(offset, position)| Line { offset, position, ends_prologue: false })
        .collect()
}

struct Function<'a> {
    module: &'a McuModule,
    units: &'a mut Units,
    id: FuncId,
}

impl Function<'_> {
    fn add_subprogram(&mut self, unit: UnitId) -> Entry {
        let root = self.units.dwarf.units.get(unit).root();
        self.units.add_entry((unit, root), gimli::DW_TAG_subprogram)
    }

    /// For a function of which only the lines are known.
    fn plain(&mut self, unit: UnitId, name: &str, lines: &[Line], length: u32) -> Entry {
        let entry = self.add_subprogram(unit);
        let is_global = self.module.items.linkage(FuncOrDataId::Func(self.id)) != Linkage::Local;
        self.units.set(entry, gimli::DW_AT_name, AttributeValue::String(name.into()));
        self.units.set(entry, gimli::DW_AT_external, AttributeValue::Flag(is_global));
        if let Some(first) = lines.first() {
            self.units.set_position(entry, DECLARED, first.position);
            self.add_lines(unit, lines, length);
        }
        entry
    }

    fn with_variables(
        &mut self,
        located: &Located,
        shared: &FxHashSet<Entry>,
        length: u32,
    ) -> Entry {
        let mut entry = located.scopes[0].function.expect("the outermost scope is the function");
        if shared.contains(&entry) {
            let origin = entry;
            entry = self.add_subprogram(entry.0);
            self.units.set_reference(entry, gimli::DW_AT_abstract_origin, origin);
        }
        let mut base = Expression::new();
        base.op(gimli::DW_OP_call_frame_cfa);
        self.units.set(entry, gimli::DW_AT_frame_base, AttributeValue::Exprloc(base));
        self.add_lines(entry.0, &located.lines, length);

        let mut entries = Vec::new();
        for scope in &located.scopes {
            // Code that several scopes share counts for none of them, and may be all that they have.
            if scope.ranges.is_empty() {
                entries.push(entry);
                continue;
            }
            let entry =
                entries.get(scope.parent).map_or(entry, |&parent| self.add_scope(parent, scope));
            entries.push(entry);
            let mut variables: Vec<_> = scope.variables.iter().collect();
            variables.sort_by_key(|(variable, _)| variable.parameter.unwrap_or(u32::MAX));
            variables
                .into_iter()
                .for_each(|(variable, list)| self.add_variable(entry, variable, list));
        }
        entry
    }

    /// A block with no variables needs no entry.
    fn add_scope(&mut self, parent: Entry, scope: &LocatedScope) -> Entry {
        let tag = match scope.function {
            Some(_) => gimli::DW_TAG_inlined_subroutine,
            None if scope.variables.is_empty() => return parent,
            None => gimli::DW_TAG_lexical_block,
        };
        let entry = self.units.add_entry(parent, tag);
        self.set_ranges(entry, &scope.ranges);
        if let Some(callee) = scope.function {
            self.units.set_reference(entry, gimli::DW_AT_abstract_origin, callee);
        }
        if let Some(call) = scope.call {
            self.units.set_position(entry, [gimli::DW_AT_call_file, gimli::DW_AT_call_line], call);
            self.units.set(
                entry,
                gimli::DW_AT_call_column,
                AttributeValue::Udata(call.column.into()),
            );
        }
        entry
    }

    fn add_variable(&mut self, scope: Entry, variable: &Variable, list: &LocationList) {
        let is_parameter = variable.parameter.is_some();
        let tag =
            if is_parameter { gimli::DW_TAG_formal_parameter } else { gimli::DW_TAG_variable };
        let (entry, units) = (self.units.add_entry(scope, tag), &mut *self.units);
        if !variable.name.is_empty() {
            let name = units.dwarf.strings.add(variable.name.replace('\0', ""));
            units.set(entry, gimli::DW_AT_name, AttributeValue::StringRef(name));
        }
        variable.declared.into_iter().for_each(|at| units.set_position(entry, DECLARED, at));
        variable.ty.into_iter().for_each(|ty| units.set_reference(entry, gimli::DW_AT_type, ty));
        if variable.artificial {
            units.set(entry, gimli::DW_AT_artificial, AttributeValue::FlagPresent);
        }
        let value = match list {
            LocationList::Always(pieces) => {
                location(self.module, pieces, variable.bits).map(AttributeValue::Exprloc)
            }
            LocationList::Within(ranges) => {
                let mut list =
                    vec![Location::BaseAddress { address: Target::Start(self.id).address(0) }];
                list.extend(ranges.iter().filter_map(|(range, pieces)| {
                    let data = location(self.module, pieces, variable.bits)?;
                    Some(Location::OffsetPair {
                        begin: range.start.into(),
                        end: range.end.into(),
                        data,
                    })
                }));
                let lists = &mut units.dwarf.units.get_mut(entry.0).locations;
                (list.len() > 1)
                    .then(|| AttributeValue::LocationListRef(lists.add(write::LocationList(list))))
            }
        };
        value.into_iter().for_each(|value| units.set(entry, gimli::DW_AT_location, value));
    }

    fn set_ranges(&mut self, entry: Entry, ranges: &[Range<u32>]) {
        let start = Target::Start(self.id);
        if let [range] = ranges {
            let low = AttributeValue::Address(start.address(range.start.into()));
            self.units.set(entry, gimli::DW_AT_low_pc, low);
            return self.units.set(
                entry,
                gimli::DW_AT_high_pc,
                AttributeValue::Udata(range.len() as u64),
            );
        }
        let pair = |it: &Range<u32>| write::Range::OffsetPair {
            begin: it.start.into(),
            end: it.end.into(),
        };
        let base = write::Range::BaseAddress { address: start.address(0) };
        let list = RangeList([base].into_iter().chain(ranges.iter().map(pair)).collect());
        let list = self.units.dwarf.units.get_mut(entry.0).ranges.add(list);
        self.units.set(entry, gimli::DW_AT_ranges, AttributeValue::RangeListRef(list));
    }

    fn add_lines(&mut self, unit: UnitId, lines: &[Line], length: u32) {
        let files: Vec<_> =
            lines.iter().map(|it| self.units.file(unit, it.position.file)).collect();
        let program = &mut self.units.dwarf.units.get_mut(unit).line_program;
        program.begin_sequence(Some(Target::Start(self.id).address(0)));
        for (line, file) in lines.iter().zip(files) {
            let Some(file) = file else { continue };
            let (row, at) = (program.row(), line.position);
            (row.address_offset, row.file, row.line, row.column) =
                (line.offset.into(), file, at.line.into(), at.column.into());
            (row.is_statement, row.prologue_end) = (at.line > 0, line.ends_prologue);
            program.generate_row();
        }
        program.end_sequence(length.into());
    }
}
