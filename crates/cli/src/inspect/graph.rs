//! The call graph of a program, with names resolved as a linker resolves them.

use super::input::Input;
use anyhow::{Context, Result, ensure};
use cranelift_mcu::code::call_graph::{self, Binding, Unit};
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget, SymbolKind};
use std::collections::{HashMap, HashSet};

/// The usual names of a Cortex-M vector table's section.
const VECTOR_SECTIONS: [&str; 3] = [".vector_table", ".isr_vector", ".vectors"];
/// The most that a linker's long-branch veneer pushes. It pops it before the callee starts.
const VENEER_BYTES: u32 = 8;

#[derive(Default)]
pub struct Graph<'a> {
    pub functions: Vec<Function<'a>>,
    pub interrupt_frame: u32,
}

pub struct Function<'a> {
    pub name: &'a str,
    pub frame_size: u32,
    pub dynamic_frame: bool,
    pub handler: bool,
    /// Whether it is part of the program, rather than dropped, replaced or only on offer.
    pub linked: bool,
    /// Each callee, with how far below this function's first stack pointer it starts.
    pub calls: Vec<(Callee<'a>, u32)>,
}

#[derive(Clone, Copy)]
pub enum Callee<'a> {
    Known(usize),
    Unknown(&'a str),
    Indirect,
    Veneer,
}

/// What an input's own tables say about its functions.
#[derive(Default)]
struct Symbols<'a> {
    defined: HashSet<&'a str>,
    global: HashSet<&'a str>,
    veneered: HashSet<&'a str>,
    vectored: HashSet<&'a str>,
}

impl<'a> Graph<'a> {
    pub fn new(inputs: &[Input<'a>]) -> Result<Self> {
        let symbols: Vec<_> = inputs.iter().map(Symbols::of).collect();
        let mut units = Vec::new();
        for (input, symbols) in inputs.iter().zip(&symbols) {
            let Some(section) = input.elf.section_by_name(call_graph::SECTION) else { continue };
            let parsed = section.data().ok().and_then(Unit::parse_all);
            let parsed = parsed.with_context(|| {
                format!(
                    "{}: its call graph is damaged, or from another version",
                    input.path.display()
                )
            })?;
            units.extend(parsed.into_iter().map(|unit| (unit, input, symbols)));
        }
        ensure!(
            !units.is_empty(),
            "no input has a `{}` section, so none holds a function from this compiler",
            call_graph::SECTION
        );

        // A weak function gives way to a global one, from whichever compiler.
        let overridden = |name| {
            inputs
                .iter()
                .zip(&symbols)
                .any(|(input, symbols)| !input.in_archive && symbols.global.contains(name))
        };
        let mut exported = HashMap::new();
        let mut locals = HashMap::new();
        let nodes = || {
            units
                .iter()
                .enumerate()
                .flat_map(|(number, unit)| unit.0.functions.iter().map(move |node| (number, node)))
        };
        let mut order: Vec<_> = nodes().enumerate().collect();
        order.sort_by_key(|&(_, (unit, node))| {
            (units[unit].1.in_archive, node.binding == Binding::Weak)
        });
        for (index, (unit, node)) in order {
            match node.binding {
                Binding::Local => _ = locals.insert((unit, node.name), index),
                Binding::Weak if overridden(node.name) => {}
                _ => _ = exported.entry(node.name).or_insert(index),
            }
        }
        let resolve =
            |unit, name| locals.get(&(unit, name)).or_else(|| exported.get(name)).copied();

        let functions = nodes().enumerate().map(|(index, (unit, node))| {
            let (_, input, own) = units[unit];
            let mut calls = Vec::new();
            for &(callee, depth) in &node.calls {
                calls.push((
                    callee.map_or(Callee::Indirect, |name| {
                        resolve(unit, name).map_or(Callee::Unknown(name), Callee::Known)
                    }),
                    depth,
                ));
                if callee.is_some_and(|name| own.veneered.contains(name)) {
                    calls.push((Callee::Veneer, depth.saturating_add(VENEER_BYTES)));
                }
            }
            // Linkers drop the symbols of anonymous functions, so those are taken to be kept.
            let kept = own.defined.contains(node.name) || node.name.starts_with(".L");
            Function {
                name: node.name,
                frame_size: node.frame_size,
                dynamic_frame: node.dynamic_frame,
                handler: node.handler
                    || symbols.iter().any(|symbols| symbols.vectored.contains(node.name)),
                linked: kept && !input.in_archive && resolve(unit, node.name) == Some(index),
                calls,
            }
        });
        let mut functions: Vec<_> = functions.collect();

        // A handler from another compiler still takes stack, so it must not go unmentioned.
        let described: HashSet<_> = functions
            .iter()
            .filter(|function| function.linked)
            .map(|function| function.name)
            .collect();
        let mut foreign: Vec<_> = symbols
            .iter()
            .flat_map(|symbols| &symbols.vectored)
            .filter(|name| !described.contains(*name))
            .collect();
        foreign.sort();
        foreign.dedup();
        functions.extend(foreign.into_iter().map(|&name| Function {
            name,
            frame_size: 0,
            dynamic_frame: false,
            handler: true,
            linked: true,
            calls: vec![(Callee::Unknown(name), 0)],
        }));
        Ok(Self {
            functions,
            interrupt_frame: units.iter().map(|(unit, ..)| unit.interrupt_frame).fold(0, u32::max),
        })
    }

    pub fn callees(&self, function: usize) -> impl Iterator<Item = usize> {
        self.functions[function].calls.iter().filter_map(|call| match call.0 {
            Callee::Known(callee) => Some(callee),
            _ => None,
        })
    }
}

impl<'a> Symbols<'a> {
    fn of(input: &Input<'a>) -> Self {
        let mut symbols = Self::default();
        let mut by_address = HashMap::new();
        for symbol in input
            .elf
            .symbols()
            .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.is_definition())
        {
            let Ok(name) = symbol.name() else { continue };
            symbols.defined.insert(name);
            if symbol.is_global() && !symbol.is_weak() {
                symbols.global.insert(name);
                by_address.insert(symbol.address() | 1, name);
            }
            by_address.entry(symbol.address() | 1).or_insert(name);
            let from_lld = name.split_once("LongThunk_").map(|(_, callee)| callee);
            symbols
                .veneered
                .extend(from_lld.or_else(|| name.strip_prefix("__")?.strip_suffix("_veneer")));
        }

        // The table starts with the first stack pointer and the reset vector.
        const FIRST_HANDLER: usize = 8;
        for section in VECTOR_SECTIONS.iter().filter_map(|name| input.elf.section_by_name(name)) {
            if input.is_image() {
                let words = section
                    .data()
                    .unwrap_or_default()
                    .get(FIRST_HANDLER..)
                    .unwrap_or_default()
                    .as_chunks()
                    .0;
                symbols.vectored.extend(
                    words
                        .iter()
                        .filter_map(|&word| by_address.get(&u32::from_le_bytes(word).into())),
                );
            }
            for (_, relocation) in section
                .relocations()
                .filter(|&(offset, _)| !input.is_image() && offset >= FIRST_HANDLER as u64)
            {
                if let RelocationTarget::Symbol(index) = relocation.target() {
                    symbols
                        .vectored
                        .extend(input.elf.symbol_by_index(index).and_then(|symbol| symbol.name()));
                }
            }
        }
        symbols
    }
}
