//! Back traces, for seeded modules whose every path to a trap is known.

use super::*;
use cranelift_mcu_wasm::backtrace::{Backtrace, Position, Record, Symbols};
use cranelift_mcu_wasm::wasmparser::{Operator, Parser, Payload};
use cranelift_mcu_wasm::{Compiled, Options, Trap, compile, compile_image_with_symbols};
use object::{Object, ObjectSymbol};

const FUNCTIONS: usize = 9;
const ARMS: usize = 4;

#[derive(Clone, Copy)]
enum Arm {
    Call(usize),
    Trap(Trap),
}

/// Each function takes the arm that the low bits of its first parameter name, and passes the rest
/// on. Its second is 252, and its third zero. A `nop` marks each instruction that calls or traps.
struct Module {
    wasm: Vec<u8>,
    arms: Vec<[(Arm, u32); ARMS]>,
}

impl Module {
    fn random(seed: u64) -> Self {
        let random = &mut fastrand::Rng::with_seed(seed);
        let mut text =
            String::from(r#"(import "env" "fail" (func $fail)) (memory 256 (pagesize 1))"#);
        let mut arms = Vec::new();
        for function in 0..FUNCTIONS {
            text += &format!("(func $f{function} (param i32 i32 i32) (result i32)");
            for number in 0..ARMS {
                let (arm, code) = random_arm(random, function);
                let end =
                    ["return", "local.get 1 i32.xor return", "local.set 1"][random.usize(..3)];
                text += &format!(
                    " local.get 0 i32.const 3 i32.and i32.const {number} i32.eq if {code} {end} end"
                );
                arms.push(arm);
            }
            text += " local.get 1)";
        }
        let table: String = (FUNCTIONS - 3..FUNCTIONS).map(|it| format!(" $f{it}")).collect();
        let export = if seed.is_multiple_of(2) { r#"(export "table")"# } else { "" };
        text += &format!(r#"(table {export} funcref (elem{table})) (export "run" (func $f0))"#);
        let buffer = wast::parser::ParseBuffer::new(&text).unwrap();
        let wasm = wast::parser::parse::<wast::Wat>(&buffer).unwrap().encode().unwrap();

        let mut marked = Vec::new();
        for payload in Parser::new(0).parse_all(&wasm) {
            let Payload::CodeSectionEntry(body) = payload.unwrap() else { continue };
            let operators = body.get_operators_reader().unwrap().into_iter_with_offsets().flatten();
            marked.extend(
                operators.filter(|it| matches!(it.0, Operator::Nop)).map(|it| it.1 as u32 + 1),
            );
        }
        let arms: Vec<_> = arms.into_iter().zip(marked).collect();
        Self { arms: arms.as_chunks().0.to_vec(), wasm }
    }

    /// The trap that a selector leads to, and each function and offset on the way, innermost first.
    fn path(&self, mut selector: u32) -> (Trap, Vec<(String, u32)>) {
        let (mut function, mut path) = (0, Vec::new());
        loop {
            let (arm, offset) = self.arms[function][selector as usize % ARMS];
            path.insert(0, (format!("f{function}"), offset));
            match arm {
                Arm::Call(callee) => (function, selector) = (callee, selector / ARMS as u32),
                Arm::Trap(trap) => return (trap, path),
            }
        }
    }
}

fn random_arm(random: &mut fastrand::Rng, function: usize) -> (Arm, String) {
    let arguments = "local.get 0 i32.const 2 i32.shr_u local.get 1 local.get 2";
    let indirect = "nop call_indirect (param i32 i32 i32) (result i32)";
    if function + 2 < FUNCTIONS && random.u8(..3) > 0 {
        let callee = random.usize(function + 1..FUNCTIONS.min(function + 4));
        let call = match callee.checked_sub(FUNCTIONS - 3).filter(|_| random.bool()) {
            Some(index) => format!("local.get 2 i32.const {index} i32.add {indirect}"),
            None => format!("nop call $f{callee}"),
        };
        return (Arm::Call(callee), format!("{arguments} {call}"));
    }
    let missing = format!("{arguments} local.get 1 {indirect}");
    let (trap, code) = [
        (Trap::Unreachable, "nop unreachable"),
        (Trap::DivisionByZero, "local.get 0 local.get 2 nop i32.div_u"),
        (Trap::MemoryOutOfBounds, "local.get 1 nop i32.load offset=1"),
        (Trap::MemoryOutOfBounds, "local.get 1 i32.load local.get 1 nop i32.load offset=4 drop"),
        (Trap::MemoryOutOfBounds, "local.get 1 local.get 0 nop i32.store offset=8 local.get 0"),
        (
            Trap::MemoryOutOfBounds,
            "local.get 1 local.get 0 local.get 1 nop memory.fill local.get 0",
        ),
        (Trap::TableOutOfBounds, &missing),
        (Trap::Host, "nop call $fail local.get 0"),
    ][random.usize(..8)];
    (Arm::Trap(trap), code.into())
}

const SELECTORS: u32 = 40;
const STEP: u32 = 0x9e37_79b9;

const PRINT: &str = "void harness_write(const char *, size_t);
    static int put(int letter) { char byte = letter; harness_write(&byte, 1); return 0; }
    static uint32_t trace[160];";

fn linked(target: &Target, module: &[u8], options: &Options) -> Vec<Backtrace> {
    let compiled = compile(module, target, options).unwrap();
    let call =
        if options.suspendable { "app_start_run(&app, &task," } else { "app_call_run(&app," };
    let result = if options.suspendable { "" } else { ", (int32_t *)stack" };
    let host = format!(
        "{PRINT} static app_t app; static uint64_t stack[200];
        void app_import_env_fail(app_t *it) {{ volatile char frame[20]; frame[0] = 0; app_trap(it, frame[0]); }}
        int main(void) {{
            mcu_wasm_task task;
            mcu_wasm_set_stack(&task, stack, sizeof stack);
            if (app_init(&app, sizeof app, 1500)) return 1;
            app_record_traps(&app, trace, sizeof trace);
            for (uint32_t turn = 0, selector = 0; turn < {SELECTORS}; turn++, selector += {STEP}) {{
                if (!{call} selector, 252, 0{result})) return 2;
                app_print_trap(&app, put), put('\\n');
            }}
            return 0;
        }}"
    );
    let (elf, output) = run_linked(target, &compiled, &host);
    describe(&elf, &output)
}

fn run_linked(target: &Target, compiled: &Compiled, host: &str) -> (Vec<u8>, String) {
    let (header, source) =
        (compiled.interface().c_header().unwrap(), format!("#include \"app.h\"\n{host}"));
    link_and_run(target, &source, &[("app.h", header.as_bytes())], &[compiled.object()])
}

fn describe(elf: &[u8], output: &str) -> Vec<Backtrace> {
    let symbols = Symbols::parse(elf).unwrap();
    output.lines().map(|line| symbols.describe(&line.parse().unwrap()).expect(line)).collect()
}

/// Nothing that a back trace states may be false. With exact traps it must state everything.
fn check(module: &Module, backtraces: &[Backtrace], is_exact: bool, what: &str) {
    assert_eq!(backtraces.len(), SELECTORS as usize);
    for (backtrace, turn) in backtraces.iter().zip(0u32..) {
        let (trap, path) = module.path(turn.wrapping_mul(STEP));
        let problem = format!("{what}: expected {path:x?}, but got {backtrace}");
        assert!(backtrace.code == Some(trap as u32) && backtrace.complete, "{problem}");
        let frames = backtrace.frames.iter().filter(|it| !it.position.function.contains("import"));
        let fits = |it: &Position, (function, offset): &(String, u32)| {
            it.function == *function && it.offset.is_none_or(|it| it == *offset)
        };
        let mut rest = path.iter();
        for frame in frames.clone() {
            let is_on_path = |it: &Position| path.iter().any(|step| fits(it, step));
            let has_truth = frame.candidates.iter().any(|it| it.iter().all(is_on_path));
            assert!(rest.any(|step| fits(&frame.position, step)), "{problem}");
            assert!(frame.candidates.is_empty() || has_truth, "{problem}");
        }
        let placed = frames.filter(|frame| frame.position.offset.is_some()).count();
        assert!(!is_exact || placed == path.len(), "{problem}");
    }
}

fn sweep(seeds: impl Iterator<Item = u64>) {
    let targets = [
        (M4F, SIZE),
        (M0, SIZE),
        (MSP430, SIZE),
        (M3, SPEED),
        (V4T, SIZE),
        (A8, "none"),
        (M33, SIZE),
    ];
    for seed in seeds {
        let (module, (triple, level)) =
            (Module::random(seed), targets[seed as usize % targets.len()]);
        for is_exact in [false, true] {
            let mut options = embedding::options();
            (options.exact_traps, options.suspendable) = (is_exact, seed % 4 == 2);
            options.ram = (seed % 5 == 3).then_some(2048);
            let backtraces = linked(&target(triple, level), &module.wasm, &options);
            check(&module, &backtraces, is_exact, &format!("seed {seed} on {triple}"));
        }
    }
}

#[test]
fn a_back_trace_is_true_and_with_exact_traps_whole() {
    // The last has a call in an outlined sequence.
    sweep((0..7).chain([23]));
}

#[test]
#[ignore = "it takes a minute"]
fn so_it_is_for_many_modules() {
    sweep(24..60);
}

#[test]
fn an_image_has_back_traces_wherever_it_is() {
    let (module, target, mut options) = (Module::random(1), target(M4F, SIZE), Options::default());
    options.exact_traps = true;
    let (image, symbols) = compile_image_with_symbols(&module.wasm, &target, &options).unwrap();
    let host = format!(
        r#"#include "mcu_wasm_loader.h"
        __asm__(".section .rodata; .balign 8; image: .incbin \"app.img\"; .text");
        extern const mcu_wasm_image image;
        {PRINT} static uint64_t ram[64];
        static mcu_wasm_trap fail(mcu_wasm_control *control, uint64_t *slots) {{ return MCU_WASM_HOST; }}
        static const mcu_wasm_import import = {{"env", "fail", ":", fail}};
        int main(void) {{
            mcu_wasm_instance it;
            if (mcu_wasm_instantiate(&it, &image, ram, sizeof ram, &import, 1, 1500, 0)) return 1;
            mcu_wasm_record_traps(&it, trace, sizeof trace);
            for (uint32_t turn = 0; turn < {SELECTORS}; turn++) {{
                uint64_t slots[] = {{turn * {STEP}, 252, 0}};
                mcu_wasm_call(&it, "run", "iii:i", slots);
                mcu_wasm_print_trap(&it, put), put('\n');
            }}
            return 0;
        }}"#
    );
    let output = run_firmware(&target, &host, &[("app.img", &image)], &[]);
    check(&module, &describe(&symbols, &output), true, "an image");
}

#[test]
fn a_short_buffer_or_none_gives_the_innermost_frames_and_says_so() {
    let module =
        br#"(func $deep (export "deep") (result i32) (i32.xor (call $deep) (call $deep)))"#;
    let target = target(M3, SIZE);
    let compiled = compile(module, &target, &embedding::options()).unwrap();
    let host = PRINT.to_owned()
        + "static app_t app;
        int main(void) {
            int32_t result;
            app_init(&app, sizeof app, 1000);
            for (unsigned size = 0; size < 200; size += 99) {
                app_record_traps(&app, trace, size);
                app_call_deep(&app, &result);
                app_print_trap(&app, put), put('\\n');
                if (trace[size / 4]) return 1;
            }
            return 0;
        }";
    let (elf, output) = run_linked(&target, &compiled, &host);
    let backtraces = describe(&elf, &output);
    assert!(backtraces.iter().all(|it| !it.complete && it.name == "call stack exhausted"));
    assert!(
        backtraces[0].frames.len() == 1
            && backtraces.is_sorted_by(|a, b| a.frames.len() < b.frames.len())
    );

    // No damage to a record or to the tables is worse than a wrong answer.
    let (random, line) = (&mut fastrand::Rng::with_seed(0), output.lines().last().unwrap());
    let file = object::File::parse(&*elf).unwrap();
    let section = file.section_by_name(cranelift_mcu_wasm::backtrace::SECTION).unwrap();
    let (start, size) = object::ObjectSection::file_range(&section).unwrap();
    for _ in 0..500 {
        let (mut elf, mut text) = (elf.clone(), line.as_bytes().to_vec());
        elf[random.u64(start..start + size) as usize] = random.u8(..);
        text[random.usize(..line.len())] = b"0f:x "[random.usize(..5)];
        if let (Ok(symbols), Ok(record)) =
            (Symbols::parse(&elf), str::from_utf8(&text).unwrap().parse::<Record>())
        {
            symbols.describe(&record).map(|it| it.to_string());
        }
    }
}

#[test]
fn any_name_makes_a_symbol_of_its_own_and_stays_text() {
    let names = [
        "plain",
        "plain",
        "trap255",
        "enter",
        "stackmargin",
        "a@b\\00\\n\\1b[2J\\\"",
        "caf\\c3\\a9 x",
        "",
    ];
    let function = |(index, name)| {
        format!(
            r#"(func (@name "{name}") (export "f{index}") (i32.store (i32.const 0) (i32.const {index})) unreachable)"#
        )
    };
    let module =
        names.iter().enumerate().map(function).collect::<String>() + "(memory 4 (pagesize 1))";
    let (target, mut options) = (target(M3, SIZE), embedding::options());
    (options.listing, options.suspendable) = (true, true);
    let compiled = compile(module.as_bytes(), &target, &options).unwrap();
    let file = object::File::parse(compiled.object()).unwrap();
    for name in ["app.plain", "app.%74rap255", "app.a%40b%00%0A%1B[2J%22", "app.caf\u{e9} x"] {
        assert!(file.symbols().any(|symbol| symbol.name() == Ok(name)), "{name}");
    }
    let calls: String = (0..names.len())
        .map(|it| format!("if (app_call_f{it}(&app) != 1 || app.memory[0] != {it}) return 1; app_print_trap(&app, put), put('\\n');"))
        .collect();
    let host = format!(
        "{PRINT} static app_t app; int main(void) {{ app_init(&app, sizeof app, 500); {calls} return *trace; }}"
    );
    let (elf, output) = run_linked(&target, &compiled, &host);
    let backtrace = &describe(&elf, &output)[5];
    assert_eq!(backtrace.frames[0].position.function, "a@b\0\n\x1b[2J\"");
    assert!(backtrace.to_string().contains(r#"0: a@b\0\n\u{1b}[2J", offset 0x"#), "{backtrace}");
}
