//! Debugging information: how to unwind each function, and the line that each instruction is from.

use super::elf::Writer;
use super::item::Code;
use super::{McuModule, SourcePosition};
use crate::code::UnwindStep;
use crate::target::Isa;
use cranelift_module::{FuncId, FuncOrDataId, Linkage};
use cranelift_object::object::SectionKind;
use gimli::write::{
    Address, AttributeValue,
    CallFrameInstruction::{Cfa, CfaOffset, Offset, Restore},
    CommonInformationEntry, DwarfUnit, EndianVec, Error, FrameDescriptionEntry, FrameTable,
    LineProgram, LineString, Range, RangeList, RelocateWriter, Relocation, RelocationTarget,
    Result, Sections,
};
use gimli::{Encoding, Format, LittleEndian, Register};
use std::path::Path;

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

pub(super) fn write(writer: &mut Writer) -> Result<()> {
    let module = writer.module;
    let mut sections =
        Sections::new(Output { bytes: EndianVec::new(LittleEndian), relocations: Vec::new() });
    if module.settings.unwind_info {
        frames(module).write_debug_frame(&mut sections.debug_frame)?;
    }
    if let Some(main_file) = module.sources.files.first() {
        unit(module, main_file).write(&mut sections)?;
    }

    let mut added = Vec::new();
    sections.for_each(|id, output| {
        if !output.bytes.slice().is_empty() {
            let bytes = output.bytes.slice().to_vec();
            let section = writer.add_unloaded(id.name(), SectionKind::Debug, bytes);
            added.push((id, section, &output.relocations));
        }
        Result::Ok(())
    })?;
    for &(_, section, relocations) in &added {
        for relocation in relocations {
            let symbol = match relocation.target {
                RelocationTarget::Symbol(function) => {
                    writer.start_of(FuncId::from_u32(function as u32))
                }
                RelocationTarget::Section(target) => {
                    let found = added.iter().find(|(id, ..)| *id == target);
                    writer.object.section_symbol(found.ok_or(Error::InvalidReference)?.1)
                }
            };
            writer.add_address(section, relocation.offset, (symbol, relocation.addend as i32));
        }
    }
    Ok(())
}

fn address(function: FuncId) -> Address {
    Address::Symbol { symbol: function.as_u32() as usize, addend: 0 }
}

fn frames(module: &McuModule) -> FrameTable {
    let (word, return_address, on_entry): (_, _, &[_]) = match module.target().isa() {
        Isa::Arm(_) => (4, Register(14), &[Cfa(Register(13), 0)]),
        Isa::Msp430(_) => (2, Register(0), &[Cfa(Register(1), 2), Offset(Register(0), -2)]),
    };
    let mut common =
        CommonInformationEntry::new(Encoding { version: 1, ..ENCODING }, 2, -word, return_address);
    on_entry.iter().for_each(|instruction| common.add_instruction(instruction.clone()));
    let mut table = FrameTable::default();
    let common = table.add_cie(common);
    for (id, _, code) in module.items.compiled() {
        let mut entry = FrameDescriptionEntry::new(address(id), code.compiled.bytes.len() as u32);
        // MSP430 enters a handler with the status register below the return address.
        let status =
            if code.handler && matches!(module.target().isa(), Isa::Msp430(_)) { 2 } else { 0 };
        if status > 0 {
            entry.add_instruction(0, CfaOffset(2 + status));
        }
        for &(offset, step) in &code.compiled.unwind {
            let instruction = match step {
                UnwindStep::FrameAddress { register, offset } => {
                    Cfa(Register(register), offset as i32 + status)
                }
                UnwindStep::Saved { register, offset } => {
                    Offset(Register(register), offset - status)
                }
                UnwindStep::Restored { register } => Restore(Register(register)),
            };
            entry.add_instruction(offset, instruction);
        }
        table.add_fde(common, entry);
    }
    table
}

/// A path as DWARF can hold it: not empty, and with no null byte.
fn path_bytes(path: &Path) -> Vec<u8> {
    let text = path.to_string_lossy().replace('\0', "\u{fffd}");
    if text.is_empty() { b"<unnamed>".into() } else { text.into() }
}

fn unit(module: &McuModule, main_file: &Path) -> DwarfUnit {
    let (directory, name) = (LineString::String(b".".into()), path_bytes(main_file));
    let file = LineString::String(name.clone());
    let mut lines = LineProgram::new(ENCODING, Default::default(), directory, None, file, None);
    let directory = lines.default_directory();
    let files: Vec<_> = (module.sources.files.iter())
        .map(|path| lines.add_file(LineString::String(path_bytes(path)), directory, None))
        .collect();
    let file_of = |position: &SourcePosition| files.get(position.file.0 as usize).copied();

    let mut dwarf = DwarfUnit::new(ENCODING);
    let root = dwarf.unit.root();
    let mut ranges = Vec::new();
    for (id, item, code) in
        module.items.compiled().filter(|(.., code)| !code.compiled.bytes.is_empty())
    {
        let length = code.compiled.bytes.len() as u64;
        ranges.push(Range::StartLength { begin: address(id), length });
        let rows = rows(module, item.source, code);

        let entry = dwarf.unit.add(root, gimli::DW_TAG_subprogram);
        let entry = dwarf.unit.get_mut(entry);
        entry.set(gimli::DW_AT_name, AttributeValue::String(item.name.clone().into()));
        let is_global = module.items.linkage(FuncOrDataId::Func(id)) != Linkage::Local;
        entry.set(gimli::DW_AT_external, AttributeValue::Flag(is_global));
        entry.set(gimli::DW_AT_low_pc, AttributeValue::Address(address(id)));
        entry.set(gimli::DW_AT_high_pc, AttributeValue::Udata(length));
        let Some((_, start)) = rows.first() else { continue };
        entry.set(gimli::DW_AT_decl_file, AttributeValue::FileIndex(file_of(start)));
        entry.set(gimli::DW_AT_decl_line, AttributeValue::Udata(start.line.into()));

        lines.begin_sequence(Some(address(id)));
        for (offset, position) in &rows {
            let Some(file) = file_of(position) else { continue };
            let row = lines.row();
            (row.address_offset, row.file, row.line, row.column) =
                ((*offset).into(), file, position.line.into(), position.column.into());
            lines.generate_row();
        }
        lines.end_sequence(length);
    }

    dwarf.unit.line_program = lines;
    let ranges = dwarf.unit.ranges.add(RangeList(ranges));
    let root = dwarf.unit.get_mut(root);
    let producer = concat!("cranelift-mcu ", env!("CARGO_PKG_VERSION"));
    root.set(gimli::DW_AT_producer, AttributeValue::String(producer.into()));
    root.set(gimli::DW_AT_name, AttributeValue::String(name));
    root.set(gimli::DW_AT_comp_dir, AttributeValue::String(b".".into()));
    root.set(gimli::DW_AT_ranges, AttributeValue::RangeListRef(ranges));
    dwarf
}

/// Each offset at which the source position changes. The prologue has the function's own.
fn rows(
    module: &McuModule,
    start: Option<SourcePosition>,
    code: &Code,
) -> Vec<(u32, SourcePosition)> {
    let described = code.compiled.source_ranges.iter().filter_map(|source| {
        Some((source.range.start, *module.sources.positions.get(&source.location)?))
    });
    let mut rows: Vec<_> =
        start.map(|position| (0, position)).into_iter().chain(described).collect();
    rows.dedup_by_key(|&mut (_, position)| position);
    if let Some(&(1.., position)) = rows.first() {
        rows.insert(0, (0, position));
    }
    rows
}
