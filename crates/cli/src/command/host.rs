//! The text of the host that runs a module on the board.

use anyhow::{Context, Result, bail, ensure};
use cranelift_mcu::Target;
use cranelift_mcu_harness::Board;
use cranelift_mcu_wasm::abi::{Control, Pager, Trace, TrapRecord};
use cranelift_mcu_wasm::wasmparser::{FuncType, ValType};
use cranelift_mcu_wasm::{ExternType, Interface, Trap};
use std::collections::{BTreeMap, HashMap};
use std::mem::offset_of;

/// What the symbols of the module start with.
pub const NAME: &str = "guest";

/// The kinds of record that the host writes. Each has a number, and the first three and the last
/// that many bytes.
pub mod record {
    pub const RESULTS: u32 = 0;
    pub const OUTPUT: u32 = 1;
    pub const ERROR: u32 = 2;
    pub const EXIT: u32 = 3;
    pub const WANTS_INPUT: u32 = 4;
    pub const WANTS_RANDOM: u32 = 5;
    pub const RAM_USED: u32 = 6;
    /// The module called the import with this index.
    pub const NO_IMPORT: u32 = 7;
    /// The buffer that a trap has copied its frames to.
    pub const TRACE: u32 = 8;
}

/// All that a run depends on.
pub struct World<'a> {
    pub arguments: Vec<&'a [u8]>,
    pub variables: Vec<&'a [u8]>,
    /// Standard input, once the module has asked for it.
    pub input: Option<Vec<u8>>,
    pub random: Vec<u8>,
    /// Nanoseconds since 1970.
    pub start_time: u64,
}

/// A call of an export.
pub struct Call<'a> {
    symbol: String,
    pub ty: &'a FuncType,
    /// LLVM's text for them, each after a comma.
    arguments: String,
}

impl<'a> Call<'a> {
    pub fn new(interface: &'a Interface, name: &str, words: &[String]) -> Result<Self> {
        let export = interface.exports.iter().find(|export| export.name == name);
        let Some((export, ExternType::Function(ty))) = export.map(|it| (it, &it.ty)) else {
            bail!("the module exports no function `{name}`: name one with --invoke")
        };
        ensure!(
            ty.params()
                .iter()
                .chain(ty.results())
                .all(|ty| !matches!(ty, ValType::V128 | ValType::Ref(_))),
            "`{name}` has the type {ty}, and only numbers can be passed"
        );
        ensure!(
            words.len() == ty.params().len(),
            "`{name}` has the type {ty}: give its arguments after --"
        );
        let arguments = ty.params().iter().zip(words).map(|(&ty, word)| {
            constant(ty, word).with_context(|| format!("`{word}` is not an {ty}"))
        });
        Ok(Self {
            symbol: interface.export_symbol(export),
            ty,
            arguments: arguments.collect::<Result<_>>()?,
        })
    }

    /// Its declaration, and the instructions that make it and leave its status in `%status{index}`.
    fn text(&self, index: usize) -> (String, String) {
        let Self { symbol, ty, arguments } = self;
        let params: String = ty.params().iter().map(|&ty| format!(", {}", type_name(ty))).collect();
        let results = 0..ty.results().len();
        let places: String = (results.clone())
            .map(|at| format!("  %r{index}.{at} = getelementptr i64, ptr %results, i32 {at}\n"))
            .collect();
        let pointers: String = results.clone().map(|at| format!(", ptr %r{index}.{at}")).collect();
        (
            format!("declare WORD @{symbol}(ptr{params}{})\n", ", ptr".repeat(results.len())),
            format!(
                "{places}  %status{index} = call WORD @{symbol}(ptr %instance{arguments}{pointers})\n"
            ),
        )
    }
}

fn type_name(ty: ValType) -> &'static str {
    match ty {
        ValType::I64 => "i64",
        ValType::F32 => "float",
        ValType::F64 => "double",
        _ => "i32",
    }
}

/// An integer may be signed or unsigned.
fn constant(ty: ValType, word: &str) -> Option<String> {
    let integer = |bits: u32| {
        word.parse().ok().filter(|it: &i128| (-1 << (bits - 1)..1 << bits).contains(it))
    };
    let value = match ty {
        ValType::I64 => (integer(64)? as i64).to_string(),
        ValType::F32 => format!("0x{:016X}", f64::from(word.parse::<f32>().ok()?).to_bits()),
        ValType::F64 => format!("0x{:016X}", word.parse::<f64>().ok()?.to_bits()),
        _ => (integer(32)? as i32).to_string(),
    };
    Some(format!(", {} {value}", type_name(ty)))
}

/// LLVM IR that makes an instance, and then the calls until one traps.
pub fn text(target: &Target, interface: &Interface, calls: &[Call], world: &World) -> String {
    let field = |offset: usize| {
        (offset as i64 - (size_of::<Pager>() + size_of::<Control>()) as i64).to_string()
    };
    let input = world.input.as_deref();
    let capacity = (Board::of(target).stack_size as usize / 8).min(4096);
    let values = HashMap::from([
        ("WORD", target.pointer_type().to_string()),
        ("CONTEXT", interface.context_offset.to_string()),
        ("STACK", (Board::of(target).stack_size / 4 * 3).to_string()),
        ("IS_PAGED", interface.is_paged.to_string()),
        ("PIECE", field(offset_of!(Pager, piece))),
        ("RESERVE", field(offset_of!(Pager, reserve))),
        ("STATE_SIZE", field(offset_of!(Pager, state_size))),
        ("PAGES", field(offset_of!(Pager, pages))),
        ("TRACE_AT", (interface.trap_record + offset_of!(TrapRecord, trace) as i32).to_string()),
        ("TRACE_CAPACITY", capacity.to_string()),
        ("TRACE_SIZE", (size_of::<Trace>() + capacity).to_string()),
        ("PAGE_COST", Pager::PAGE_COST.to_string()),
        ("OUT_OF_RAM", (Trap::OutOfRam as u8).to_string()),
        ("TOO_SMALL", (Trap::TooSmall as u8).to_string()),
        ("HAS_INPUT", input.is_some().to_string()),
        ("INPUT_SIZE", input.unwrap_or_default().len().to_string()),
        ("RANDOM_SIZE", world.random.len().to_string()),
        ("START_TIME", world.start_time.to_string()),
        ("ARGUMENTS", world.arguments.len().to_string()),
        ("VARIABLES", world.variables.len().to_string()),
    ]);
    let code = [include_str!("host.ll"), &run(calls)].concat();
    let words = code.split_inclusive(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let mut text: String = (words.map(|word| word.split_at(word.len() - 1)))
        .flat_map(|(word, end)| [values.get(word).map_or(word, String::as_str), end])
        .collect();

    text += &bytes("input", input.unwrap_or_default());
    text += &bytes("random", &world.random);
    text += &strings("arguments", &world.arguments);
    text += &strings("variables", &world.variables);
    let others = interface.imports.iter().enumerate().filter(|it| !it.1.is_optional);
    let others: BTreeMap<_, _> =
        others.map(|(index, it)| (interface.import_symbol(it), index)).collect();
    for (symbol, index) in others {
        let kind = record::NO_IMPORT;
        text += &format!(
            "define void @{symbol}() {{\n  call void @stop(i32 {kind}, i32 {index})\n  unreachable\n}}\n"
        );
    }
    text
}

fn run(calls: &[Call]) -> String {
    let count = calls.last().map_or(0, |call| call.ty.results().len());
    let (mut declarations, mut body) = (String::new(), String::new());
    for (index, call) in calls.iter().enumerate() {
        let (declaration, instructions) = call.text(index);
        declarations += &declaration;
        body += &format!(
            "{instructions}  %ok{index} = icmp eq WORD %status{index}, 0
  br i1 %ok{index}, label %after{index}, label %trapped{index}
trapped{index}:
  ret WORD %status{index}
after{index}:
"
        );
    }
    let (kind, size) = (record::RESULTS, 8 * count);
    format!(
        "{declarations}define internal WORD @run(ptr %instance) {{
  %results = alloca [{count} x i64], align 8
{body}  call void @send(i32 {kind}, i32 {size})
  call void @harness_write(ptr %results, WORD {size})
  ret WORD 0
}}
"
    )
}

fn bytes(name: &str, bytes: &[u8]) -> String {
    let escaped: String = bytes.iter().map(|byte| format!("\\{byte:02X}")).collect();
    format!("@{name} = internal constant [{} x i8] c\"{escaped}\"\n", bytes.len())
}

fn strings(name: &str, strings: &[&[u8]]) -> String {
    let mut end = 0;
    let ends: String = (strings.iter())
        .map(|string| {
            end += string.len();
            format!(", i32 {end}")
        })
        .collect();
    let count = strings.len() + 1;
    bytes(name, &strings.concat())
        + &format!("@{name}_bounds = internal constant [{count} x i32] [i32 0{ends}]\n")
}
