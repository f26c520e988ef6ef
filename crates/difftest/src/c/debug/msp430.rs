//! Does for MSP430 what `variables.py` does in GDB, which Debian builds without that target.
//!
//! mspdebug runs the program, and `gimli` unwinds its stack and evaluates its locations. Only
//! integers and arrays of them are shown.

use anyhow::{Context, Result, bail};
use cranelift_mcu::debug::gimli::{
    self, AttributeValue, BaseAddresses, CfaRule, DebugFrame, Dwarf, EndianSlice,
    EvaluationResult as Needs, LittleEndian, Location, RegisterRule, UnitRef, UnwindContext,
    UnwindSection, Value,
};
use cranelift_mcu_harness::toolchain::{output, tool};
use object::{Object, ObjectSection, ObjectSymbol};
use std::fmt::Write;
use std::fs;
use std::path::Path;

const STOPS: usize = 80;
/// Only the memory from here up is read.
const STACK: u64 = 0xf400;

type Bytes<'a> = EndianSlice<'a, LittleEndian>;
type Entry<'a> = gimli::DebuggingInformationEntry<Bytes<'a>>;

struct Frame {
    memory: Vec<u8>,
    registers: [u64; 16],
    pc: u64,
    cfa: u64,
}

/// Gives the lines that `variables.py` would print.
pub fn watch(image: &Path) -> Result<String> {
    let elf = fs::read(image)?;
    let file = object::File::parse(&*elf)?;
    let symbol =
        |name| file.symbol_by_name(name).map(|it| it.address()).context("a symbol is missing");
    let section = |name| {
        Bytes::new(
            file.section_by_name(name).and_then(|it| it.data().ok()).unwrap_or(&[]),
            LittleEndian,
        )
    };
    let dwarf = Dwarf::load(|id| anyhow::Ok(section(id.name())))?;
    let units =
        dwarf.units().map(|header| dwarf.unit(header?)).collect::<gimli::Result<Vec<_>>>()?;
    let mut frames = DebugFrame::from(section(".debug_frame"));
    frames.set_address_size(4);

    let mut simulator = tool("timeout");
    simulator.args([
        "120",
        "mspdebug",
        "-n",
        "sim",
        "fill 0x200 0xfe00 0",
        &format!("load {}", image.display()),
    ]);
    simulator.args([format!("set pc {}", file.entry()), format!("setbreak {}", symbol("stop")?)]);
    let stop = [
        "run".into(),
        format!("md {} 2", symbol("place")?),
        format!("md {STACK} {}", 0x10000 - STACK),
    ];
    simulator.args(stop.iter().cycle().take(STOPS * stop.len()));
    let text = String::from_utf8(output(&mut simulator)?)?;

    let mut log = String::new();
    for (stop, shown) in text.split("Running.").skip(1).enumerate() {
        let mut frame = Frame::read_from(shown)?;
        let place = frame.read(symbol("place")?, 2);
        writeln!(log, "stop {stop} {place}")?;
        if place == 0 {
            break;
        }
        frame.pc = frame.registers[0];
        let mut context = UnwindContext::new();
        while let Ok(row) = frames.unwind_info_for_address(
            &BaseAddresses::default(),
            &mut context,
            frame.pc,
            DebugFrame::cie_from_offset,
        ) {
            let &CfaRule::RegisterAndOffset { register, offset } = row.cfa() else {
                bail!("an odd frame")
            };
            frame.cfa = frame.registers[usize::from(register.0)].wrapping_add_signed(offset);
            for unit in &units {
                frame.show(unit.unit_ref(&dwarf), &format!("value {stop}"), &mut log)?;
            }
            for (register, rule) in row.registers() {
                if let &RegisterRule::Offset(offset) = rule {
                    frame.registers[usize::from(register.0)] =
                        frame.read(frame.cfa.wrapping_add_signed(offset), 2);
                }
            }
            (frame.registers[1], frame.pc) =
                (frame.cfa, frame.read(frame.cfa - 2, 2).wrapping_sub(1));
        }
    }
    Ok(log)
}

/// An attribute of an entry, or of the one that it is a copy of.
fn attribute<'a>(
    unit: UnitRef<Bytes<'a>>,
    entry: &Entry<'a>,
    name: gimli::DwAt,
) -> Option<AttributeValue<Bytes<'a>>> {
    let origin =
        || attribute(unit, &follow(unit, entry.attr_value(gimli::DW_AT_abstract_origin))?, name);
    entry.attr_value(name).or_else(origin)
}

fn follow<'a>(
    unit: UnitRef<Bytes<'a>>,
    reference: Option<AttributeValue<Bytes<'a>>>,
) -> Option<Entry<'a>> {
    let AttributeValue::UnitRef(offset) = reference? else { return None };
    unit.entry(offset).ok()
}

/// The size of an integer, or of those in an array, and how many there are.
fn shape<'a>(unit: UnitRef<Bytes<'a>>, owner: &Entry<'a>) -> Option<(usize, usize)> {
    let ty = follow(unit, attribute(unit, owner, gimli::DW_AT_type))?;
    let number = |entry: &Entry<'a>, name| Some(entry.attr_value(name)?.udata_value()? as usize);
    match ty.tag() {
        gimli::DW_TAG_base_type => Some((number(&ty, gimli::DW_AT_byte_size)?, 1)),
        gimli::DW_TAG_typedef | gimli::DW_TAG_const_type | gimli::DW_TAG_volatile_type => {
            shape(unit, &ty)
        }
        gimli::DW_TAG_array_type => {
            let ((size, mut count), mut tree) =
                (shape(unit, &ty)?, unit.entries_tree(Some(ty.offset())).ok()?);
            let mut ranges = tree.root().ok()?.children();
            while let Some(range) = ranges.next().ok()? {
                count *= number(range.entry(), gimli::DW_AT_count)?;
            }
            Some((size, count))
        }
        _ => None,
    }
}

impl Frame {
    /// From the registers and the memory that mspdebug has printed.
    fn read_from(text: &str) -> Result<Self> {
        let mut frame = Self { memory: vec![0; 0x10000], registers: [0; 16], pc: 0, cfa: 0 };
        for line in text.lines().map(str::trim) {
            if line.starts_with('(') {
                for (name, value) in
                    line.split('(').filter_map(|it| it.split_once(')')?.0.split_once(": "))
                {
                    let number = ["PC", "SP", "SR"].iter().position(|it| *it == name.trim());
                    let number = number.or_else(|| name.trim().strip_prefix('R')?.parse().ok());
                    frame.registers[number.context("an unknown register")?] =
                        u64::from_str_radix(value, 16)?;
                }
            } else if let Some((address, bytes)) =
                line.split_once('|').and_then(|it| it.0.split_once(':'))
            {
                for (byte, address) in
                    bytes.split_whitespace().zip(usize::from_str_radix(address, 16)?..)
                {
                    frame.memory[address] = u8::from_str_radix(byte, 16)?;
                }
            }
        }
        Ok(frame)
    }

    fn read(&self, address: u64, size: usize) -> u64 {
        let bytes = self.memory.iter().skip(address as usize & 0xffff).take(size);
        bytes.rfold(0, |number, &byte| number << 8 | u64::from(byte))
    }

    fn show(&self, unit: UnitRef<Bytes<'_>>, prefix: &str, log: &mut String) -> Result<()> {
        let (mut entries, mut scopes) = (unit.entries(), Vec::new());
        while let Some(entry) = entries.next_dfs()? {
            // For each entry above this one that holds the program counter, its frame base.
            scopes.truncate(entry.depth() as usize);
            if scopes.len() < entry.depth() as usize {
                continue;
            }
            let base = entry.attr_value(gimli::DW_AT_frame_base).and_then(|it| it.exprloc_value());
            let base = match base.and_then(|it| it.0.first().copied()) {
                Some(register @ 0x50..0x60) => self.registers[usize::from(register - 0x50)],
                Some(_) => self.cfa,
                None => scopes.last().copied().unwrap_or(0),
            };
            if unit.die_ranges(entry)?.flatten().any(|it| (it.begin..it.end).contains(&self.pc)) {
                scopes.push(base);
            }
            let name =
                attribute(unit, entry, gimli::DW_AT_name).and_then(|it| unit.attr_string(it).ok());
            let line =
                attribute(unit, entry, gimli::DW_AT_decl_line).and_then(|it| it.udata_value());
            let (Some(name), Some(line), Some((size, count))) = (name, line, shape(unit, entry))
            else {
                continue;
            };
            let name = name.to_string_lossy();
            if entry.depth() < 2
                || !(name.starts_with("l_") || name.starts_with("p_") || name.len() == 1)
            {
                continue;
            }
            let bytes = self.contents(unit, entry, base, size * count).unwrap_or_default();
            for (index, bytes) in bytes.chunks_exact(size).take(count).enumerate() {
                let Some(bytes) = bytes.iter().copied().collect::<Option<Vec<u8>>>() else {
                    continue;
                };
                // It may be what -ftrivial-auto-var-init gives on a target with narrow pointers.
                let is_unset = bytes.iter().all(|&byte| byte == 0xff);
                let text = if is_unset {
                    "unset".into()
                } else {
                    format!("{bytes:02x?}").replace(' ', "")
                };
                writeln!(log, "{prefix} {line}:{name} [{index}] {text}")?;
            }
        }
        Ok(())
    }

    /// The bytes of a variable of `size` bytes, as far as they are known.
    fn contents<'a>(
        &self,
        unit: UnitRef<Bytes<'a>>,
        entry: &Entry<'a>,
        base: u64,
        size: usize,
    ) -> Option<Vec<Option<u8>>> {
        let bytes_of = |number: u64| number.to_le_bytes().map(Some).to_vec();
        if let Some(constant) = entry.attr_value(gimli::DW_AT_const_value) {
            return constant
                .udata_value()
                .or(constant.sdata_value().map(i64::cast_unsigned))
                .map(bytes_of);
        }
        let location = entry.attr_value(gimli::DW_AT_location)?;
        let expression = location.exprloc_value().or_else(|| {
            let mut list = unit.attr_locations(location).ok()??.flatten();
            Some(list.find(|it| (it.range.begin..it.range.end).contains(&self.pc))?.data)
        })?;
        let mut evaluation = expression.evaluation(unit.encoding());
        let mut state = evaluation.evaluate();
        loop {
            state = match state.ok()? {
                Needs::Complete => break,
                Needs::RequiresFrameBase => evaluation.resume_with_frame_base(base),
                Needs::RequiresRelocatedAddress(address) => {
                    evaluation.resume_with_relocated_address(address)
                }
                Needs::RequiresRegister { register, .. } => evaluation.resume_with_register(
                    Value::Generic(*self.registers.get(usize::from(register.0))?),
                ),
                Needs::RequiresMemory { address: address @ STACK.., size, .. } => {
                    evaluation.resume_with_memory(Value::Generic(self.read(address, size.into())))
                }
                _ => return None,
            };
        }
        let mut all = Vec::new();
        for piece in evaluation.result() {
            let size = piece.size_in_bits.map_or(size, |bits| bits as usize / 8);
            let mut bytes = match piece.location {
                Location::Register { register } => {
                    bytes_of(*self.registers.get(usize::from(register.0))?)[..2].to_vec()
                }
                Location::Address { address: address @ STACK.. } => {
                    (address..).take(size).map(|it| Some(self.read(it, 1) as u8)).collect()
                }
                Location::Value { value } => bytes_of(value.to_u64(u64::MAX).ok()?),
                Location::Bytes { value } => value.iter().copied().map(Some).collect(),
                _ => Vec::new(),
            };
            bytes.resize(size, None);
            all.extend(bytes);
        }
        Some(all)
    }
}
