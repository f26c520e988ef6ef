//! Compiles every scalar instruction at every type for every family of CPU. That gives the table in
//! the manual, and shows that the runtime library has each helper that is called.

use crate::support::*;
use cranelift_codegen::ir::Opcode;
use cranelift_mcu::code::{Options, Symbol};
use cranelift_mcu::{Error, Target};
use cranelift_mcu_filetests::clif::File;
use cranelift_mcu_runtime::Library;
use std::collections::BTreeSet;
use std::{env, fs};

const INTEGERS: &str = "i8 i16 i32 i64 i128";
const TO_I64: &str = "i8 i16 i32 i64";
const FLOATS: &str = "f16 f32 f64 f128";
const SCALARS: &str = "i8 i16 i32 i64 i128 f16 f32 f64 f128";

/// Opcodes, their types, their results and their operands. `T` is the type. The function's
/// parameters are `v0` to `v2` of that type, an `i32` in `v3`, an `i8` in `v4` and an `f64` in `v5`.
const FORMS: &[(&str, &str, &str, &str)] = &[
    ("iadd isub band bor bxor smin smax umin umax", INTEGERS, "T", " v0, v1"),
    ("imul", INTEGERS, "T", " v0, v1"),
    ("umulhi smulhi", INTEGERS, "T", " v0, v1"),
    ("udiv sdiv urem srem", INTEGERS, "T", " v0, v1"),
    ("ishl ushr sshr rotl rotr", INTEGERS, "T", " v0, v4"),
    ("ineg iabs bnot clz cls ctz popcnt bitrev", INTEGERS, "T", " v0"),
    ("bswap", "i16 i32 i64 i128", "T", " v0"),
    ("bmask", INTEGERS, "T", ".T v0"),
    ("icmp", INTEGERS, "i8", " slt v0, v1"),
    ("uadd_overflow sadd_overflow usub_overflow ssub_overflow", INTEGERS, "T, i8", " v0, v1"),
    ("umul_overflow smul_overflow", TO_I64, "T, i8", " v0, v1"),
    (
        "uadd_overflow_cin sadd_overflow_cin usub_overflow_bin ssub_overflow_bin",
        INTEGERS,
        "T, i8",
        " v0, v1, v4",
    ),
    ("uadd_overflow_trap", "i32 i64", "T", " v0, v1, user1"),
    ("uextend sextend", "i16 i32 i64 i128", "T", ".T v4"),
    ("ireduce", "i16 i32 i64 i128", "i8", ".i8 v0"),
    ("iconcat", "i64", "i128", " v0, v1"),
    ("isplit", "i128", "i64, i64", " v0"),
    ("iconst", TO_I64, "T", ".T 100"),
    ("select select_spectre_guard", SCALARS, "T", " v4, v0, v1"),
    ("bitselect", SCALARS, "T", " v0, v1, v2"),
    ("bitcast", SCALARS, "T", ".T v0"),
    ("fadd fsub fmul fdiv fmin fmax fcopysign", FLOATS, "T", " v0, v1"),
    ("fma", FLOATS, "T", " v0, v1, v2"),
    ("fneg fabs sqrt ceil floor trunc nearest", FLOATS, "T", " v0"),
    ("fcmp", FLOATS, "i8", " le v0, v1"),
    ("fpromote", "f16 f32", "f64", ".f64 v0"),
    ("fdemote", "f16 f32", "T", ".T v5"),
    ("fcvt_to_uint fcvt_to_sint fcvt_to_uint_sat fcvt_to_sint_sat", FLOATS, "i32", ".i32 v0"),
    (
        "fcvt_to_uint fcvt_to_sint fcvt_to_uint_sat fcvt_to_sint_sat",
        "i8 i16 i64 i128",
        "T",
        ".T v5",
    ),
    ("fcvt_from_uint fcvt_from_sint", FLOATS, "T", ".T v3"),
    ("fcvt_from_uint fcvt_from_sint", "i8 i16 i64 i128", "f64", ".f64 v0"),
    ("load", SCALARS, "T", ".T v3"),
    ("store", SCALARS, "", " v0, v3"),
    ("uload8 sload8", "i16 i32 i64", "T", ".T v3"),
    ("uload16 sload16", "i32 i64", "T", ".T v3"),
    ("uload32 sload32", "i64", "T", " v3"),
    ("istore8 istore16 istore32", "i64", "", " v0, v3"),
    ("atomic_load", INTEGERS, "T", ".T v3"),
    ("atomic_store", INTEGERS, "", " v0, v3"),
    ("atomic_rmw", INTEGERS, "T", ".T add v3, v0"),
    ("atomic_cas", INTEGERS, "T", " v3, v0, v1"),
    ("trapz trapnz", INTEGERS, "", " v0, user1"),
    ("fence nop debugtrap sequence_point", "i32", "", ""),
    ("stack_addr", "i32", "T", ".T ss0"),
    ("func_addr", "i32", "T", ".T fn0"),
    ("symbol_value", "i32", "T", ".T gv0"),
    ("tls_value", "i32", "T", ".T gv1"),
    ("get_frame_pointer get_stack_pointer get_return_address get_pinned_reg", "i32", "T", ".T"),
    ("set_pinned_reg", "i32", "", " v0"),
];

const COLUMNS: [(&str, &str); 5] =
    [("M0", M0), ("M3", M3), ("M4F", M4F), ("M7", M7), ("MSP430", MSP430)];

const INTRODUCTION: &str = "# Supported instructions

A test compiles each scalar instruction at each type, optimising for speed, and writes this table.
Run it with `BLESS=1` to bring the table up to date.

A cell lists the types at which the instruction calls a routine of the runtime library, and after
**not** those that are refused with an error. An empty cell means that every type is inline code.
";

/// Whether the instruction calls a helper, or `None` if it is refused.
fn compile(
    target: &Target,
    helpers: &BTreeSet<String>,
    instruction: &str,
    results: &str,
    ty: &str,
) -> Option<bool> {
    let (values, assign) = match results.split(", ").filter(|result| !result.is_empty()).count() {
        0 => ("", ""),
        1 => ("v6", " = "),
        _ => ("v6, v7", " = "),
    };
    let arrow = if results.is_empty() { "" } else { "->" };
    let text = format!(
        "function %f(T, T, T, i32, i8, f64) {arrow} {results} {{
        ss0 = explicit_slot 4\nfn0 = %g()\ngv0 = symbol %data\ngv1 = symbol tls %local
        block0(v0: T, v1: T, v2: T, v3: i32, v4: i8, v5: f64):\n{values}{assign}{instruction}\nreturn {values}\n}}"
    )
    .replace('T', ty);
    let compiled = match target
        .compile_function(&File::parse(&text).unwrap().functions[0].clif, &Options::default())
    {
        Err(Error::Unsupported { .. }) => return None,
        result => result.unwrap_or_else(|error| panic!("{target:?}: {error}\n{text}")),
    };
    let called: Vec<_> = (compiled.relocs.iter())
        .filter_map(|reloc| if let Symbol::Helper(name) = reloc.symbol { Some(name) } else { None })
        // Objects carry the first, and the second belongs to whatever provides threads.
        .filter(|name| !["__cranelift_trap", "__aeabi_read_tp"].contains(name))
        .collect();
    assert!(
        called.iter().all(|&name| helpers.contains(name)),
        "{target:?} lacks one of {called:?}"
    );
    Some(!called.is_empty())
}

fn cell(types: &[&str], outcomes: &[Option<bool>]) -> String {
    let with = |outcome| {
        let types = types.iter().zip(outcomes).filter(|(_, found)| **found == outcome);
        Vec::from_iter(types.map(|(ty, _)| *ty)).join(" ")
    };
    match (with(Some(true)), with(None)) {
        (calls, refused) if refused.is_empty() => calls,
        (calls, refused) => format!("{calls} **not** {refused}").trim().into(),
    }
}

#[test]
fn the_table_in_the_manual_is_true() {
    let settings = "enable_multi_ret_implicit_sret preserve_frame_pointers enable_pinned_reg";
    let targets = COLUMNS.map(|(_, words)| {
        let target = target(&format!("{words} {settings}"));
        (BTreeSet::from_iter(Library::new(&target).names().map(String::from)), target)
    });
    let mut rows: Vec<(Vec<&str>, String)> = Vec::new();
    for &(opcodes, types, results, operands) in FORMS {
        let types: Vec<_> = types.split(' ').collect();
        for opcode in opcodes.split(' ') {
            let cells = targets.each_ref().map(|(helpers, target)| {
                let outcome = |ty: &&str| {
                    compile(target, helpers, &format!("{opcode}{operands}"), results, ty)
                };
                cell(&types, &Vec::from_iter(types.iter().map(outcome)))
            });
            let rest = format!("{} | {}", types.join(" "), cells.join(" | "));
            match rows.iter_mut().find(|(_, other)| *other == rest) {
                Some((opcodes, _)) => opcodes.push(opcode),
                None => rows.push((vec![opcode], rest)),
            }
        }
    }
    let names = COLUMNS.map(|(name, _)| name).join(" | ");
    let mut page =
        format!("{INTRODUCTION}\n| Instructions | Types | {names} |\n{}|\n", "|---".repeat(7));
    page.extend(
        rows.iter().map(|(opcodes, rest)| format!("| `{}` | {rest} |\n", opcodes.join("`, `"))),
    );

    let listed = |name: &String| rows.iter().any(|(opcodes, _)| opcodes.contains(&name.as_str()));
    let others: Vec<_> =
        Opcode::all().iter().map(Opcode::to_string).filter(|name| !listed(name)).collect();
    page += &format!(
        "\nThe table leaves out control flow, constants, and what needs vectors or exceptions: `{}`.\n",
        others.join("`, `")
    );

    let path = crate::root().join("docs/instructions.md");
    if env::var_os("BLESS").is_some() {
        fs::write(&path, &page).unwrap();
    }
    assert!(
        fs::read_to_string(path).unwrap() == page,
        "docs/instructions.md is stale: run with BLESS=1"
    );
}
