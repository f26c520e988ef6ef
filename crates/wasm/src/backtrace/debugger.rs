//! Lines, functions and inlined frames for the native code, from the module's DWARF.

use super::source::{Lines, Position};
use super::table::Source;
use crate::Result;
use crate::program::{Body, ModuleEnv, Routine};
use cranelift_mcu::McuModule;
use cranelift_mcu::debug::gimli::write::{AttributeValue, UnitId};
use cranelift_mcu::debug::{Entry, FunctionInfo, Scope, SourceFile, SourcePosition, gimli};
use rustc_hash::FxHashMap;
use std::path::Path;

struct Describer<'a> {
    object: &'a mut McuModule,
    unit: Option<UnitId>,
    files: FxHashMap<String, SourceFile>,
    /// The functions that the module's compiler has inlined, by name.
    callees: FxHashMap<String, Entry>,
}

/// Describes each function that has lines. Nothing may have been inlined into it here.
pub(crate) fn describe_lines(
    env: &ModuleEnv,
    object: &mut McuModule,
    source: &Source,
    bodies: &[Body],
) -> Result<()> {
    let (files, callees) = Default::default();
    let (lines, mut describer) =
        (Lines::new(source), Describer { object, unit: None, files, callees });
    for body in bodies {
        if let Routine::Function(index) = body.routine
            && let Some(start) = env.module.body_offset(index)
            && let Some(info) = describer.function(&lines, body, start)
        {
            describer.object.describe_variables(body.id, info)?;
        }
    }
    Ok(())
}

impl Describer<'_> {
    fn function(
        &mut self,
        lines: &Lines,
        Body { func, .. }: &Body,
        start: u32,
    ) -> Option<FunctionInfo> {
        let insts = func.layout.blocks().flat_map(|block| func.layout.block_insts(block));
        let insts = insts.filter(|&inst| !func.srcloc(inst).is_default());
        let offsets: Vec<_> = insts.map(|inst| (inst, func.srcloc(inst).bits())).collect();
        let mut outermost = [start]
            .into_iter()
            .chain(offsets.iter().map(|it| it.1))
            .filter_map(|it| lines.at(it).pop());
        let own = outermost.find(|position| position.line.is_some())?;
        let first = self.position(&own)?;
        let mut info = FunctionInfo::new(self.subprogram(&own), first);

        let (mut known, mut scopes) = (FxHashMap::default(), FxHashMap::default());
        for (inst, offset) in offsets {
            let place = *known.entry(offset).or_insert_with(|| {
                let (positions, mut scope) = (lines.at(offset), FunctionInfo::OUTERMOST);
                for [callee, caller] in positions.array_windows().rev() {
                    let (call, callee) = (self.position(caller)?, self.callee(callee));
                    let inlined = Scope::Inlined { parent: scope, callee, call };
                    scope = *scopes
                        .entry((scope, callee, call))
                        .or_insert_with(|| info.scopes.push(inlined));
                }
                Some((scope, self.position(&positions[0])?))
            });
            info.places[inst] = place;
        }
        Some(info)
    }

    fn position(&mut self, position: &Position) -> Option<SourcePosition> {
        let (path, line) = (position.file.clone()?, position.line?);
        let file = *self
            .files
            .entry(path)
            .or_insert_with_key(|path| self.object.add_source_file(Path::new(path)));
        Some(SourcePosition { file, line, column: position.column.unwrap_or(0) })
    }

    fn callee(&mut self, position: &Position) -> Entry {
        let entry = self
            .callees
            .get(&position.function)
            .copied()
            .unwrap_or_else(|| self.subprogram(position));
        *self.callees.entry(position.function.clone()).or_insert(entry)
    }

    /// The first function's file names the one unit.
    fn subprogram(&mut self, position: &Position) -> Entry {
        let file = Path::new(position.file.as_deref().unwrap_or_default());
        let id = *self
            .unit
            .get_or_insert_with(|| self.object.add_debug_unit(file, Path::new("."), None));
        let unit = self.object.dwarf().units.get_mut(id);
        let entry = unit.add(unit.root(), gimli::DW_TAG_subprogram);
        let name = position.function.replace('\0', "\u{fffd}");
        unit.get_mut(entry).set(gimli::DW_AT_name, AttributeValue::String(name.into()));
        (id, entry)
    }
}
