//! Every form is compared with what LLVM's assembler makes of its text.

use super::arm::forms::Family;
use super::arm::slots::Slot;
use super::arm::{a32, thumb};
use super::*;
use cranelift_codegen::settings::{self, Flags};
use cranelift_object::object::{File, Object, ObjectSection};
use std::process::Command;

fn isa(triple: &str, features: &str) -> Isa {
    let mut builder = crate::lookup_by_name(triple).unwrap();
    builder.set_features(features).unwrap();
    *builder.finish(Flags::new(settings::builder())).unwrap().isa()
}

fn assemble(
    isa: &Isa,
    template: &str,
    constraints: &str,
    inputs: &[Input],
    outputs: &[Bank],
) -> Result<Block> {
    Block::assemble(isa, &InlineAssembly::new(template, constraints), inputs, outputs)
}

fn variable(bank: Bank) -> Input {
    Input { bank, constant: None }
}

/// Checks each block's bytes, with the given registers, against those of its text.
fn compare(options: &[&str], blocks: &[(Block, Vec<u8>)]) {
    let folder = tempfile::tempdir().unwrap();
    let lines = |(block, registers): &(Block, Vec<u8>)| {
        block.text(registers).map(|line| line + "\n").collect::<String>()
    };
    std::fs::write(folder.path().join("a.s"), blocks.iter().map(lines).collect::<String>())
        .unwrap();
    let output = Command::new("llvm-mc-22")
        .current_dir(&folder)
        .args(options)
        .args(["-filetype=obj", "a.s"])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let object = File::parse(&output.stdout[..]).unwrap();
    let mut expected = object.section_by_name(".text").unwrap().data().unwrap();
    for entry @ (block, registers) in blocks {
        let bytes: Vec<_> =
            block.encode(registers).into_iter().flat_map(u16::to_le_bytes).collect();
        assert_eq!(bytes, expected.split_off(..bytes.len()).unwrap(), "{}", lines(entry));
    }
    assert!(expected.is_empty());
}

/// Text for a random operand of this kind. Registers become operands of the template.
fn sample(
    slot: Slot,
    is_cortex_m: bool,
    random: &mut fastrand::Rng,
    operands: &mut Vec<(Bank, u8)>,
) -> String {
    let mut bits = |runs: &[Run]| {
        runs.iter().fold(0, |bits, run| bits | Run { to: run.from, ..*run }.place(random.u32(..)))
    };
    let (bank, count) = match slot {
        Slot::Low(_) => (Bank::Core, 8),
        Slot::Wide(_) | Slot::Any(_) => (Bank::Core, 13),
        Slot::Single(_) => (Bank::Single, 32),
        Slot::Double(_) => (Bank::Double, 16),
        Slot::Number { least, runs } => return format!("#{}", bits(runs) as i32 + least),
        Slot::Positive(runs) => return format!("#{}", bits(runs).max(1)),
        Slot::Shifted(kind, runs) => return format!("{kind} #{}", bits(runs).max(8)),
        Slot::Address { base, offset } => {
            let offset = bits(offset);
            return format!("[{}, #{offset}]", sample(*base, is_cortex_m, random, operands));
        }
        Slot::Modified if !is_cortex_m => {
            return format!("#{}", random.u32(1..256) << (2 * random.u32(..12)));
        }
        Slot::Modified => {
            return format!(
                "#{}",
                random.u32(1..256) * [0x0101_0101, 0x1_0001, 1 << 5, 1 << 22][random.usize(..4)]
            );
        }
        Slot::Coprocessor(runs) => return format!("c{}", bits(runs)),
        Slot::Special { write } => {
            let names = match (is_cortex_m, write) {
                (true, _) => thumb::SPECIAL_REGISTERS.iter().map(|row| row.0).collect(),
                (false, false) => vec!["cpsr", "spsr", "apsr"],
                (false, true) => vec!["cpsr", "cpsr_c", "spsr_fsxc", "cpsr_xf", "apsr_nzcvq"],
            };
            return names[random.usize(..names.len())].into();
        }
        Slot::Target(_) => return if random.bool() { "1b" } else { "2f" }.into(),
        Slot::Word(word) => return word.into(),
    };
    let number = std::iter::repeat_with(|| random.u8(..count))
        .find(|&number| !operands.contains(&(bank, number)))
        .unwrap();
    operands.push((bank, number));
    format!("${}", operands.len() - 1)
}

#[test]
fn a32_forms_agree_with_llvm() {
    let cpus = [
        ("armv7a-none-eabihf", "", "-mcpu=cortex-a8"),
        ("armv6k-none-eabi", "", "-mcpu=arm1176jzf-s"),
        ("armv6-none-eabi", "", "-mcpu=arm1136jf-s"),
        ("armv5te-none-eabi", "", "-mcpu=arm926ej-s"),
        ("armv4t-none-eabi", "", "-mcpu=arm7tdmi"),
    ];
    check_forms(a32::FAMILIES, &cpus);
}

#[test]
fn thumb_forms_agree_with_llvm() {
    let cpus = [
        ("thumbv8m.main-none-eabihf", "+dsp,+fp64", "-mattr=+dsp,+fp-armv8d16,+8msecext"),
        ("thumbv8m.base-none-eabi", "", "-mattr=+8msecext"),
        ("thumbv7m-none-eabi", "", "-mattr="),
        ("thumbv6m-none-eabi", "", "-mattr="),
        ("thumbv7a-none-eabihf", "", "-mcpu=cortex-a8"),
    ];
    check_forms(thumb::FAMILIES, &cpus);
}

/// Each CPU is a triple, our features, and an option for llvm-mc.
fn check_forms(families: &[Family], cpus: &[(&str, &str, &str)]) {
    let mut random = fastrand::Rng::with_seed(1);
    for (number, (triple, features, attributes)) in cpus.iter().enumerate() {
        let isa = isa(triple, features);
        let is_cortex_m = matches!(isa, Isa::Arm(arm) if arm.architecture.is_m_profile());
        let mut blocks = Vec::new();
        for family in families {
            let tries = if family.slots.iter().any(|slot| matches!(slot, Slot::Special { .. })) {
                200
            } else {
                3
            };
            for name in family
                .names
                .split(' ')
                .filter(|&name| name != "-")
                .flat_map(|name| vec![name; tries])
            {
                let mut operands = Vec::new();
                let arguments: Vec<_> = family
                    .slots
                    .iter()
                    .map(|&slot| sample(slot, is_cortex_m, &mut random, &mut operands))
                    .collect();
                let takes_condition = triple.starts_with("arm")
                    && family.bits >> 28 == 0xe
                    && !name.contains('.')
                    && !matches!(name, "bkpt" | "udf");
                let suffixes = ["", "", "eq", "hs", "cc", "ls", "le"];
                let suffix = if takes_condition { suffixes[random.usize(..7)] } else { "" };
                let template =
                    format!("1: nop; {name}{suffix} {}; nop; nop; 2:", arguments.join(", "));
                let constraints: Vec<_> = operands
                    .iter()
                    .map(|&(bank, _)| if bank == Bank::Core { "r" } else { "w" })
                    .collect();
                let inputs: Vec<_> = operands.iter().map(|&(bank, _)| variable(bank)).collect();
                match assemble(&isa, &template, &constraints.join(","), &inputs, &[]) {
                    Ok(block) => {
                        let fit = |(operand, &(_, number)): (&Operand, _)| match operand.choice {
                            Choice::Any => number,
                            Choice::Low => number % 8,
                            Choice::Fixed(number) => number,
                        };
                        let registers = block.operands.iter().zip(&operands).map(fit).collect();
                        blocks.push((block, registers));
                    }
                    // Only the first CPU has everything.
                    Err(error) => assert!(number > 0, "{error}"),
                }
            }
        }
        assert!(blocks.len() > 200);
        compare(&[&format!("-triple={triple}"), attributes], &blocks);
    }
}

#[test]
fn msp430_forms_agree_with_llvm() {
    let destinations = ["$0", "6($0)", "&0x120"];
    let sources =
        ["$1", "sr", "-2($1)", "@$1", "&0x21", "#0", "#1", "#2", "#4", "#8", "#-1", "#(1 << 9)"];
    let mut templates = vec!["add @$1+, $0 { rla $0 { rlc.b $1".to_owned()];
    for to in destinations {
        templates.extend(msp430::TWO_OPERANDS.iter().flat_map(|name| {
            sources.map(|from| format!("{name}.w {from}, {to} {{ {name}.b {from}, {to}"))
        }));
        templates.extend(msp430::ONE_OPERAND.map(|name| format!("{name} {to}")));
        templates.extend(
            msp430::EMULATED.map(|(name, .., fixed)| {
                format!("{name} {}", if fixed.is_some() { "" } else { to })
            }),
        );
    }
    templates.extend(
        msp430::JUMPS
            .map(|(name, _)| format!("1: nop ; comment\n{name} 1b {{ {name} 2f {{ nop {{ 2:")),
    );
    let isa = isa("msp430-none-elf", "");
    let block = |template: &String| {
        (assemble(&isa, template, "r,r", &[variable(Bank::Core); 2], &[]).unwrap(), vec![13, 6])
    };
    compare(&["-triple=msp430"], &templates.iter().map(block).collect::<Vec<_>>());
}

#[test]
fn a_constant_that_does_not_fit_goes_in_a_register() {
    let isa = isa("thumbv7m-none-eabi", "");
    let text = |constant| {
        let inputs = [variable(Bank::Core), Input { bank: Bank::Core, constant: Some(constant) }];
        assemble(&isa, "ORR $0, $1, ${2}", "=r,r,rI", &inputs, &[Bank::Core])
            .unwrap()
            .text(&[0, 1, 2])
            .collect::<String>()
    };
    assert_eq!(text(0x100), "orr r0, r1, #0x100");
    assert_eq!(text(0x101), "orr.w r0, r1, r2");
}

#[test]
fn digits_do_not_join_the_operand_before_them() {
    let isa = isa("thumbv7m-none-eabi", "");
    let inputs = [variable(Bank::Core), Input { bank: Bank::Core, constant: Some(5) }];
    for template in ["bx ${0}5", "bx $0${1:c}"] {
        assemble(&isa, template, "r,i", &inputs, &[]).unwrap_err();
    }
}

#[test]
fn mistakes_are_named() {
    let isa = isa("thumbv6m-none-eabi", "");
    for (template, constraints, message) in [
        ("push {$0}", "r", "the instruction `push` is not supported"),
        ("clz $0, $0", "r", "`clz` is not supported with these operands on this CPU"),
        ("mrs $0, basepri", "r", "`mrs` is not supported with these operands"),
        ("svc #256", "r", "`svc` is not supported with these operands"),
        ("svc #(1 + 2 * 3)", "r", "`svc` is not supported with these operands"),
        ("svc $0", "i", "not a constant"),
        ("bx $1", "r", "`$1` is not an operand"),
        ("bx ${0:H}", "r", "the modifier `H`"),
        ("bne 1b", "r", "label 1 is not defined"),
        ("again: nop", "r", "the label `again` is not a number"),
        (".p2align 3; nop; .balign 16", "r", "only one place"),
        (".p2align 9", "r", "up to 256 bytes"),
        (".balign 8, 0", "r", "takes one number"),
        ("nop", "r,r", "do not fit 1 arguments and 0 results"),
        ("nop", "{sp}", "the constraint `{sp}`"),
        ("nop", "r,~{pc}", "the clobber `~{pc}`"),
    ] {
        let error = assemble(&isa, template, constraints, &[variable(Bank::Core)], &[])
            .unwrap_err()
            .to_string();
        assert!(error.contains(message), "{error}");
    }
}
