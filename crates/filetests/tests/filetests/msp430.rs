//! MSP430 code among other tools' code, and under a timer's interrupts.

use crate::support::*;
use cranelift_mcu::Target;
use cranelift_mcu_harness::Program;
use cranelift_mcu_harness::toolchain::{self, Compiler, Linker, gnu_tool};
use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;

const PC: usize = 0;
const SP: usize = 1;
const SR: usize = 2;
const CPU_OFF: u16 = 0x10;

/// The timer example's run in mspdebug.
struct Trace {
    /// The registers after each step.
    steps: Vec<[u16; 16]>,
    handler: u16,
    halt: u16,
    sum: u64,
}

fn run_timer_example(target: &Target, firmware: &[u8]) -> Trace {
    let example = crate::root().join("examples/msp430-timer");
    let folder = tempfile::tempdir().unwrap();
    let run = |command: &mut std::process::Command| {
        String::from_utf8(toolchain::output(command.current_dir(&folder)).unwrap()).unwrap()
    };
    fs::write(folder.path().join("firmware.o"), firmware).unwrap();
    run(gnu_tool(target, "as")
        .args(["-mcpu=msp430", "-o", "start.o"])
        .arg(example.join("start.s")));
    let script = example.join("g2553.ld");
    run(gnu_tool(target, "ld")
        .args(["start.o", "firmware.o", "-o", "image.elf", "-T"])
        .arg(script));
    let symbols = run(gnu_tool(target, "nm").arg("image.elf"));
    let address = |name: &str| {
        let line = symbols.lines().find(|line| line.ends_with(&format!(" {name}"))).unwrap();
        u16::from_str_radix(&line[4..8], 16).unwrap()
    };

    let (steps, sum) = ("step\n".repeat(6000), address("sum"));
    let script = format!("simio add timer timer\nprog image.elf\n{steps}save_raw {sum} 8 sum\n");
    fs::write(folder.path().join("script"), script).unwrap();
    let output = run(toolchain::tool("mspdebug").args(["-n", "sim", "read script"]));
    // Each step prints the registers in four columns.
    let words: Vec<u16> = (output.lines().filter(|line| line.trim_start().starts_with('(')))
        .flat_map(|line| line.split(": ").skip(1))
        .map(|field| u16::from_str_radix(&field[1..5], 16).unwrap())
        .collect();
    let registers = |step: &[u16]| std::array::from_fn(|reg| step[reg % 4 * 4 + reg / 4]);
    Trace {
        steps: words.chunks_exact(16).map(registers).collect(),
        handler: address("tick"),
        halt: address("halt"),
        sum: u64::from_le_bytes(fs::read(folder.path().join("sum")).unwrap().try_into().unwrap()),
    }
}

impl Trace {
    /// The registers before and after each interrupt.
    fn interrupts(&self) -> impl Iterator<Item = ([u16; 16], [u16; 16])> {
        let entries = (1..self.steps.len()).filter(|&step| self.steps[step][PC] == self.handler);
        entries.map(|step| {
            let before = self.steps[step - 1];
            (before, *self.steps[step..].iter().find(|after| after[SP] == before[SP]).unwrap())
        })
    }
}

fn firmware() -> String {
    fs::read_to_string(crate::root().join("examples/msp430-timer/firmware.clif")).unwrap()
}

#[test]
fn a_timer_interrupts_arithmetic_and_ends_sleep() {
    for target in levels(MSP430) {
        let trace = run_timer_example(&target, &object(&target, &firmware()));
        assert_eq!(trace.steps.last().unwrap()[PC], trace.halt);
        assert_eq!(trace.sum, 7_540_113_804_746_346_429, "the 92nd Fibonacci number");

        let (asleep, awake): (Vec<_>, Vec<_>) =
            trace.interrupts().partition(|(before, _)| before[SR] & CPU_OFF != 0);
        assert!(awake.iter().all(|(before, after)| before == after), "{awake:x?}");
        let distinct =
            |reg: usize| awake.iter().map(|(before, _)| before[reg]).collect::<BTreeSet<_>>();
        assert!(
            distinct(PC).len() >= 4 && distinct(SR).iter().any(|flags| flags & 1 != 0),
            "{awake:x?}"
        );
        let woken: Vec<_> = asleep.iter().map(|(before, after)| before[SR] ^ after[SR]).collect();
        assert_eq!(woken, [0, 0, CPU_OFF]);
        assert!(asleep.iter().all(|(before, after)| before[3..] == after[3..]));
    }
}

#[test]
fn without_the_handlers_wake_the_cpu_sleeps_on() {
    let target = target(MSP430);
    let trace = run_timer_example(
        &target,
        &object(&target, &firmware().replace("call fn3()\n    jump", "jump")),
    );
    assert!(trace.steps.iter().all(|step| step[PC] != trace.halt));
}

/// Each type in C and in CLIF, with the extension that C gives it.
const TYPES: [(&str, &str); 7] = [
    ("signed char", "i8 sext"),
    ("unsigned char", "i8 uext"),
    ("int", "i16"),
    ("long", "i32"),
    ("long long", "i64"),
    ("float", "f32"),
    ("double", "f64"),
];

/// For random signatures, C calls CLIF, which calls C with the arguments in the opposite order.
fn relays(attribute: &str) -> (String, String) {
    let mut random = fastrand::Rng::with_seed(430);
    let (mut clif, mut c, mut main) = (String::new(), String::new(), String::new());
    for case in 1..=60 {
        let params: Vec<usize> =
            (0..random.usize(1..9)).map(|_| random.usize(..TYPES.len())).collect();
        let (result, clif_result) = TYPES[random.usize(..TYPES.len())];
        let forwards: Vec<usize> = (0..params.len()).collect();
        let backwards: Vec<usize> = (0..params.len()).rev().collect();
        let list = |order: &[usize], item: &dyn Fn(usize) -> String| {
            Vec::from_iter(order.iter().map(|&at| item(at))).join(", ")
        };
        let mut number = |ty: &str| format!("({ty}){}LL", random.i64(-1 << 62..1 << 62));
        let values: Vec<String> = params.iter().map(|&ty| number(TYPES[ty].0)).collect();
        let answer = number(result);

        let clif_type = |at: usize| TYPES[params[at]].1.to_owned();
        let parameter = |at: usize| format!("v{at}: {}", clif_type(at).split(' ').next().unwrap());
        let (own, callee) = (list(&forwards, &clif_type), list(&backwards, &clif_type));
        let (received, sent) =
            (list(&forwards, &parameter), list(&backwards, &|at| format!("v{at}")));
        writeln!(
            clif,
            "function %relay{case}({own}) -> {clif_result} {{
                fn0 = %check{case}({callee}) -> {clif_result}\n{attribute}
            block0({received}):\nv99 = call fn0({sent})\nreturn v99\n}}"
        )
        .unwrap();

        let declared = |at: usize| format!("{} v{at}", TYPES[params[at]].0);
        let (own, callee) = (list(&forwards, &declared), list(&backwards, &declared));
        let checks =
            list(&forwards, &|at| format!("SAME({}, v{at}, {})", TYPES[params[at]].0, values[at]));
        writeln!(c, "{result} relay{case}({own}); {result} check{case}({callee}) {{ {checks}; return {answer}; }}").unwrap();
        writeln!(
            main,
            "SAME({result}, relay{case}({}), {answer}); if (wrong) return {case};",
            values.join(", ")
        )
        .unwrap();
    }
    // Comparing bytes needs no floating-point library.
    let same = "int wrong;
        __attribute__((noinline)) void same(const char *a, const char *b, int n) { while (n--) wrong |= a[n] != b[n]; }
        #define SAME(T, a, b) same((char *)&(T){a}, (char *)&(T){b}, sizeof(T))";
    (clif, format!("{same}\n{c}\nint main(void) {{ {main} return 0; }}"))
}

#[test]
fn calls_pass_both_ways_with_both_compilers() {
    for (cpu, compiler, linker, attribute) in [
        (MSP430, Compiler::Gcc, Linker::Gnu, ""),
        (MSP430X, Compiler::Gcc, Linker::Gnu, ""),
        (MSP430, Compiler::Clang, Linker::Lld, "fn1 = %mcu_clang_abi()"),
    ] {
        let (clif, c) = relays(attribute);
        let theirs = compiler.compile(&target(cpu), &c, &[]).unwrap();
        for target in levels(cpu) {
            let program =
                Program::new(&target).object(object(&target, &clif)).object(theirs.clone());
            let libgcc = toolchain::library(&target, "libgcc.a").unwrap();
            let program = if compiler == Compiler::Gcc { program.object(libgcc) } else { program };
            succeeds(&target, program.link_with(linker));
        }
    }
}

#[test]
fn each_multiplier_gives_the_right_products() {
    let mut random = fastrand::Rng::with_seed(130);
    let mut cases = String::new();
    for (narrow, wide) in [(16, 16), (16, 32), (32, 32), (32, 64), (64, 64)] {
        for extend in ["uextend", "sextend"] {
            let widen = |from: u32| match narrow == wide {
                true => format!("v{} -> v{from}", from + 2),
                false => format!("v{} = {extend}.i{wide} v{from}", from + 2),
            };
            let name = format!("%{extend}{narrow}_{wide}");
            let (x, y) = (widen(0), widen(1));
            writeln!(
                cases,
                "function {name}(i{narrow}, i{narrow}) -> i{wide} {{
                block0(v0: i{narrow}, v1: i{narrow}):\n{x}\n{y}\nv4 = imul v2, v3\nreturn v4\n}}"
            )
            .unwrap();
            for _ in 0..6 {
                let [a, b] = [(); 2].map(|()| random.i64(..) >> (64 - narrow));
                let read = |x: i64| {
                    if extend == "sextend" { x } else { x & (u64::MAX >> (64 - narrow)) as i64 }
                };
                let product = read(a).wrapping_mul(read(b)) << (64 - wide) >> (64 - wide);
                writeln!(cases, "; run: {name}({a}, {b}) == {product}").unwrap();
            }
        }
    }
    let targets =
        ["hwmult16", "hwmult32", "hwmultf5"].map(|unit| format!("target {MSP430X} {unit}\n"));
    for level in cranelift_mcu_filetests::Level::ALL {
        passes(&format!("test run\n{}{cases}", targets.concat()), &crate::at(level));
    }
}
