//! Seeded random input: operands under pressure, which are run, and damaged text, which is not.

use super::{A32, Backend, M0, M4F, MSP430, Project, input};
use cranelift_codegen::settings::{self, Flags};
use cranelift_mcu::{Error, McuBuilder, McuModule};
use fastrand::Rng;

const VALUES: usize = 10;

/// A statement that sums its inputs in a scratch register and then writes its outputs, and the same in C.
fn statement(random: &mut Rng, triple: &str) -> (String, String) {
    let (most, names): (_, &[_]) = match triple {
        M0 => (6, &["r0", "r1", "r2", "r3", "r4", "r5"]),
        MSP430 => (9, &["r5", "r9", "r11", "r12", "r13", "r14", "r15"]),
        _ => (11, &["r0", "r1", "r2", "r3", "r4", "r8", "r12", "lr"]),
    };
    let line = |name: &str, to: &str, from: &str| match triple {
        MSP430 => format!("{name} {from}, {to}\\n"),
        _ => format!("{name}s {to}, {from}\\n"),
    };
    let mut budget = random.usize(2..=most) - 1;
    let clobbers = random.choose_multiple(names.iter(), random.clone().usize(..3).min(budget - 1));
    budget -= clobbers.len();
    let mut targets = random.choose_multiple(0..VALUES, random.clone().usize(1..=budget));
    random.shuffle(&mut targets);
    let (mut outputs, mut inputs) = (vec![r#"[sum] "=&r"(sum)"#.to_owned()], Vec::new());
    let mut reads = line("mov", "%[sum]", "#1");
    reads.extend(clobbers.iter().map(|name| line("mov", name, "#99")));
    let (mut writes, mut before, mut after) = (String::new(), "sum = 1;".to_owned(), String::new());
    for index in 0..budget - targets.len() {
        let value = match random.u8(..4) {
            0 => random.u8(..3).to_string(),
            _ => format!("v[{}]", random.usize(..VALUES)),
        };
        inputs.push(format!(r#"[in{index}] "r"({value})"#));
        reads += &line("add", "%[sum]", &format!("%[in{index}]"));
        before += &format!("sum += {value};");
    }
    for (index, target) in (1..).zip(targets) {
        let (operand, start) = (format!("%{index}"), random.usize(..VALUES));
        match random.u8(..4) {
            kind @ (0 | 1) => {
                outputs.push(format!(r#""={}r"(v[{target}])"#, ["", "&"][usize::from(kind)]));
                reads.insert_str(0, &line("mov", &operand, "#77").repeat(kind.into()));
                writes += &line("mov", &operand, "%[sum]");
                after += &format!("v[{target}] = sum;");
            }
            kind => {
                // An early output that is tied may change while the others are still to be read.
                outputs.push(format!(r#""={}r"(v[{target}])"#, ["", "&"][usize::from(kind - 2)]));
                inputs.push(format!(r#""{index}"(v[{start}])"#));
                reads.insert_str(0, &line("add", &operand, "#1").repeat((kind - 2).into()));
                writes += &line("add", &operand, "%[sum]");
                before += &format!("unsigned t{index} = v[{start}] + {};", kind - 2);
                after += &format!("v[{target}] = t{index} + sum;");
            }
        }
    }
    let clobbers: String = clobbers.iter().map(|name| format!(", \"{name}\"")).collect();
    let (outputs, inputs) = (outputs.join(", "), inputs.join(", "));
    (
        format!("__asm__(\"{reads}{writes}\" : {outputs} : {inputs} : \"cc\"{clobbers});\n"),
        format!("{{ {before} {after} }}\n"),
    )
}

fn operands_keep_apart(seeds: std::ops::Range<u64>) {
    for (seed, triple) in seeds.zip([M0, M4F, A32, MSP430].into_iter().cycle()) {
        let (mut random, mut source, mut checks) =
            (Rng::with_seed(seed), String::new(), String::new());
        for number in 1..=12 {
            let (assembly, plain): (String, String) =
                (0..3).map(|_| statement(&mut random, triple)).unzip();
            let each = |form: &str| {
                String::from_iter((0..VALUES).map(|it| form.replace('N', &it.to_string())))
            };
            let (load, hash) = (each("v[N] = cells[N];"), each("sum = sum * 3 + v[N];"));
            for (name, body) in [("assembly", assembly), ("plain", plain)] {
                source += &format!(
                    "__attribute__((noinline)) unsigned {name}{number}(int n) {{
                        unsigned v[{VALUES}], sum; {load} do {{ {body} }} while (--n); {hash} return sum;
                    }}\n"
                );
            }
            checks += &format!(
                "if (assembly{number}(cells[1]) != plain{number}(cells[1])) return {number};\n"
            );
        }
        let project = Project::new(triple);
        let source = format!(
            "volatile unsigned cells[] = {{1, 2, 30, 41, 5, 66, 7, 800, 9, 1000}};
            {source} int main(void) {{ {checks} return 0; }} // seed {seed}"
        );
        project.ir("t.c", &source, "-Os");
        println!("seed {seed}");
        project.passes(Backend::Ours(["size", "speed", "none"][seed as usize % 3]), "t");
    }
}

#[test]
fn random_operands_keep_apart() {
    operands_keep_apart(0..4);
}

/// Gives how many of the texts were accepted.
fn damaged_text_is_assembled_or_refused(seeds: std::ops::Range<u64>) -> usize {
    const WORDS: &str = "0 1 -1 3 31 64 0x7fffffff 0xffffffff 0x8000000000000000 . 1f 1b 2: , ( ) { } [ ] \
        # \" ' \\ = - + << / é $ $0 $1 ${0:H} ${:uid} sp pc r7 outside numbers .Lx";
    let files =
        [(M4F, "directives"), (M4F, "thumb2"), (M0, "thumb1"), (A32, "a32"), (MSP430, "msp430")];
    let files = files.map(|(triple, name)| {
        let target =
            cranelift_mcu::lookup_by_name(triple).unwrap().finish(Flags::new(settings::builder()));
        (target.unwrap(), input(&format!("assembly/{name}.s")))
    });
    let is_accepted = |&seed: &u64| {
        let (mut random, (target, text)) =
            (Rng::with_seed(seed), &files[seed as usize % files.len()]);
        let all: Vec<_> = text.lines().collect();
        let start = if random.bool() { 0 } else { random.usize(..all.len()) };
        let count = if start == 0 { all.len() } else { random.usize(1..8) };
        let mut lines: Vec<String> = all[start..].iter().take(count).map(|&it| it.into()).collect();
        for _ in 0..random.usize(1..4) {
            let (at, other) = (random.usize(..lines.len()), all[random.usize(..all.len())]);
            let mut words: Vec<_> = lines[at].split_inclusive([' ', '\t', ',']).collect();
            let place = random.usize(..=words.len());
            let end = (place + random.usize(..2)).min(words.len());
            words.splice(place..end, random.choice(WORDS.split(' ').collect::<Vec<_>>()));
            lines[at] = [words.concat(), words.concat(), other.into(), String::new()]
                [random.usize(..4)]
            .clone();
        }
        let text: String = lines.join("\n").bytes().map(|byte| format!("\\{byte:02X}")).collect();
        let ir = match random.u8(..3) {
            0 => format!("module asm \"{text}\""),
            1 => {
                format!("define void @f() naked {{ call void asm \"{text}\", \"\"() unreachable }}")
            }
            _ => format!(
                "define void @f(i32 %x) {{ call void asm \"{text}\", \"r,i\"(i32 %x, i16 2) ret void }}"
            ),
        };
        let builder =
            McuBuilder::new(target.clone(), "t", cranelift_module::default_libcall_names());
        let mut module = McuModule::new(builder.unwrap());
        let Ok(translation) = cranelift_mcu_llvm::translate(&ir, &mut module) else { return false };
        match module.define_functions(translation.functions) {
            Ok(()) => module.check().is_ok() && module.emit().map(|_| true).unwrap(),
            Err(failure) => {
                assert!(!matches!(failure.error, Error::Internal(_)), "seed {seed}: {failure}");
                false
            }
        }
    };
    seeds.filter(is_accepted).count()
}

#[test]
fn damaged_text_causes_no_panic() {
    assert!(damaged_text_is_assembled_or_refused(0..1000) > 100);
}

#[test]
#[ignore = "takes minutes"]
fn many_seeds() {
    operands_keep_apart(4..40);
    damaged_text_is_assembled_or_refused(1000..30_000);
}
