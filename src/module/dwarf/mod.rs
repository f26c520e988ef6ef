//! Debugging information: frames, lines, and the entries of functions and their variables.

mod expression;
mod frames;
mod functions;
mod units;

pub(super) use frames::rules as frame_rules;
pub(super) use units::Units;

use super::McuModule;
use super::elf::Writer;
use super::item::Referent;
use crate::code::object::Frame;
use cranelift_module::{DataId, FuncId, FuncOrDataId};
use cranelift_object::object::{SectionKind, elf};
use gimli::write::{Address, EndianVec, RelocateWriter, Relocation, RelocationTarget, Sections};
use gimli::{Encoding, Format, LittleEndian};
use rustc_hash::FxHashMap;
use std::convert::Infallible;

/// Addresses have four bytes on MSP430 too, as GCC writes them and GDB expects.
const ENCODING: Encoding = Encoding { format: Format::Dwarf32, version: 4, address_size: 4 };

#[derive(Clone)]
struct Output {
    bytes: EndianVec<LittleEndian>,
    relocations: Vec<Relocation>,
}

impl RelocateWriter for Output {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: Relocation) {
        self.relocations.push(relocation);
    }
}

/// What an address is counted from. It passes through `gimli` as a number.
#[derive(Clone, Copy)]
pub(super) enum Target {
    /// A function's first byte, without the Thumb bit.
    Start(FuncId),
    Symbol(FuncOrDataId),
    /// Not an address, but an offset into a thread's block.
    ThreadLocal(DataId),
    /// The start of one of the frames that assembly describes.
    Frame(u32),
    /// The start of another of these sections.
    Section(&'static str),
}

impl Target {
    fn address(self, addend: i64) -> Address {
        let (kind, index) = match self {
            Self::Start(id) => (0, id.as_u32()),
            Self::Symbol(FuncOrDataId::Func(id)) => (1, id.as_u32()),
            Self::Symbol(FuncOrDataId::Data(id)) => (2, id.as_u32()),
            Self::ThreadLocal(id) => (3, id.as_u32()),
            Self::Frame(number) => (4, number),
            Self::Section(_) => unreachable!("`gimli` refers to sections itself"),
        };
        Address::Symbol { symbol: (index as usize) << 3 | kind, addend }
    }

    fn from_number(number: usize) -> Self {
        let index = (number >> 3) as u32;
        match number & 7 {
            0 => Self::Start(FuncId::from_u32(index)),
            1 => Self::Symbol(FuncOrDataId::Func(FuncId::from_u32(index))),
            2 => Self::Symbol(FuncOrDataId::Data(DataId::from_u32(index))),
            3 => Self::ThreadLocal(DataId::from_u32(index)),
            _ => Self::Frame(index),
        }
    }
}

/// A finished section.
pub(super) struct Section {
    pub name: &'static str,
    pub bytes: Vec<u8>,
    /// The offset of each word that a linker completes, in order, with its target and addend.
    pub references: Vec<(usize, Target, i32)>,
}

/// Assembly text keeps its own `.cfi` directives, and so has no `assembled` frames.
pub(super) fn sections(
    module: &McuModule,
    mut units: Units,
    assembled: &[(&str, &Frame)],
) -> Vec<Section> {
    const FITS: &str = "the debugging information fits DWARF";
    let mut outputs =
        Sections::new(Output { bytes: EndianVec::new(LittleEndian), relocations: Vec::new() });
    // Variables are found from the canonical frame address.
    let needs_frames = module.settings.unwind_info || units.dwarf.units.count() > 0;
    if needs_frames && module.items.compiled().next().is_some() || !assembled.is_empty() {
        frames::table(module, assembled).write_debug_frame(&mut outputs.debug_frame).expect(FITS);
    }
    functions::describe(module, &mut units);
    units.dwarf.write(&mut outputs).expect(FITS);

    let mut sections = Vec::new();
    let Ok(()) = outputs.for_each_mut(|id, output| {
        let reference = |relocation: &Relocation| {
            let target = match relocation.target {
                RelocationTarget::Symbol(number) => Target::from_number(number),
                RelocationTarget::Section(id) => Target::Section(id.name()),
            };
            (relocation.offset, target, relocation.addend as i32)
        };
        let mut references: Vec<_> = output.relocations.iter().map(reference).collect();
        references.sort_by_key(|reference| reference.0);
        sections.push(Section { name: id.name(), bytes: output.bytes.take(), references });
        Ok::<_, Infallible>(())
    });
    sections.retain(|section| !section.bytes.is_empty());
    sections
}

pub(super) fn write(writer: &mut Writer, units: Units) {
    let assembled = frames::assembled(writer.module);
    let mut sections = sections(writer.module, units, &assembled);
    // A linker may merge equal strings.
    let kind =
        |name| if name == ".debug_str" { SectionKind::DebugString } else { SectionKind::Debug };
    let add = |it: &mut Section| {
        (it.name, writer.add_unloaded(it.name, kind(it.name), std::mem::take(&mut it.bytes)))
    };
    let ids: FxHashMap<_, _> = sections.iter_mut().map(add).collect();
    for section in sections {
        for (offset, target, addend) in section.references {
            let symbol = match target {
                Target::Start(function) => writer.start_of(function),
                Target::Symbol(item) => writer.symbol(&Referent::Item(item)),
                Target::Frame(number) => {
                    writer.symbol(&Referent::Name(assembled[number as usize].0.into()))
                }
                Target::Section(name) => writer.object.section_symbol(ids[name]),
                Target::ThreadLocal(data) => {
                    let symbol = writer.symbol(&Referent::Item(FuncOrDataId::Data(data)));
                    let place = (ids[section.name], offset as u64);
                    writer.add_typed_relocation(place, elf::R_ARM_TLS_LDO32, (symbol, 0));
                    continue;
                }
            };
            writer.add_address(ids[section.name], offset, (symbol, addend));
        }
    }
}
