//! Every integer instruction against the host's arithmetic, with operands of every shape that
//! makes legalization choose differently: constant, extended, shifted or unknown.

pub mod machine;
mod model;

use super::operand::int_type;
use crate::ext::Extensions;
use crate::ir::{Function, ones};
use crate::pipeline::tests::ir_passes;
use crate::target::model::TargetModel;
use crate::{Target, lookup_by_name};
use cranelift_codegen::ir::Opcode::{self, *};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::settings::{self, Configurable, Flags};
use fastrand::Rng;
use machine::Machine;

const WIDTHS: [u32; 5] = [8, 16, 32, 64, 128];
/// Where the operands and the results are in memory.
const OPERANDS: [u32; 3] = [0x00, 0x11, 0x22];
const RESULTS: [u32; 2] = [0x33, 0x44];

#[derive(Clone, Copy, Debug)]
enum Shape {
    Unknown,
    Constant(u128),
    Extended { from: u32, signed: bool },
    Shifted { by: u32, signed: bool },
}

/// A number that is likely to be near an edge.
fn number(rng: &mut Rng, bits: u32) -> u128 {
    let magnitude = match rng.u8(..5) {
        0 => rng.u128(..20),
        1 => (1u128 << rng.u32(..bits)).wrapping_add(rng.u128(..3)).wrapping_sub(1),
        2 => (1u128 << (WIDTHS[rng.usize(..5)].min(bits) - 1)) - rng.u128(..2),
        3 => rng.u128(..) & ones(rng.u32(1..=bits)),
        _ => rng.u128(..),
    };
    (if rng.u8(..4) == 0 { magnitude.wrapping_neg() } else { magnitude }) & ones(bits)
}

impl Shape {
    fn random(rng: &mut Rng, bits: u32, constants: u8) -> Self {
        let from = WIDTHS[rng.usize(..4)];
        match rng.u8(..8) {
            pick if pick < constants => Self::Constant(number(rng, bits)),
            4 | 5 if from < bits => Self::Extended { from, signed: rng.bool() },
            6 => Self::Shifted { by: rng.u32(..bits), signed: rng.bool() },
            _ => Self::Unknown,
        }
    }

    /// CLIF that defines `v{index + 1}`. A narrow operand is left with junk above it.
    fn text(self, index: usize, bits: u32) -> String {
        let (v, address) = (format!("v{}", index + 1), OPERANDS[index]);
        let load = |to: &str, bits| match bits {
            128 => format!("{to} = load.i128 notrap v0+{address}\n"),
            _ => format!("{v}0 = load.i128 v0+{address}\n{to} = ireduce.i{bits} {v}0\n"),
        };
        let sign = |signed| if signed { 's' } else { 'u' };
        match self {
            Self::Unknown => load(&v, bits),
            Self::Constant(x) if bits < 128 => format!("{v} = iconst.i{bits} {x:#x}\n"),
            Self::Constant(x) => {
                format!(
                    "{v}1 = iconst.i64 {:#x}\n{v}2 = iconst.i64 {:#x}\n{v} = iconcat {v}1, {v}2\n",
                    x as u64,
                    x >> 64
                )
            }
            Self::Extended { from, signed } => {
                load(&format!("{v}1"), from)
                    + &format!("{v} = {}extend.i{bits} {v}1\n", sign(signed))
            }
            Self::Shifted { by, signed } => {
                load(&format!("{v}1"), bits)
                    + &format!("{v}2 = iconst.i8 {by}\n{v} = {}shr {v}1, {v}2\n", sign(signed))
            }
        }
    }

    fn value(self, stored: u128, bits: u32) -> u128 {
        ones(bits)
            & match self {
                Self::Unknown => stored,
                Self::Constant(x) => x,
                Self::Extended { from, signed: true } => model::signed(stored, from) as u128,
                Self::Extended { from, signed: false } => stored & ones(from),
                Self::Shifted { by, signed: true } => (model::signed(stored, bits) >> by) as u128,
                Self::Shifted { by, signed: false } => (stored & ones(bits)) >> by,
            }
    }
}

pub fn targets() -> Vec<Target> {
    let triples =
        ["thumbv7em-none-eabi", "thumbv7m-none-eabi", "thumbv6m-none-eabi", "msp430-none-elf"];
    let target = |triple, level| {
        let mut flags = settings::builder();
        flags.set("opt_level", level).unwrap();
        lookup_by_name(triple).unwrap().finish(Flags::new(flags)).unwrap()
    };
    triples
        .into_iter()
        .flat_map(|triple| ["speed", "speed_and_size"].map(|level| target(triple, level)))
        .collect()
}

/// Legalizes a function, and sometimes optimises it too.
fn compile(rng: &mut Rng, text: &str, target: &Target, model: &TargetModel) -> Function {
    let clif = cranelift_reader::parse_functions(text).expect(text).remove(0);
    let mut func = super::run(&clif, &Extensions::decode(&clif).unwrap(), target, &[]).unwrap();
    if rng.u8(..3) == 0 {
        ir_passes().for_each(|(_, run)| run(&mut func, model));
    }
    func.verify().unwrap();
    func
}

/// Compiles one instruction, or a pair on the same operands, and runs it on some numbers.
fn check(rng: &mut Rng, target: &Target, opcodes: &[Opcode]) {
    let opcode = opcodes[0];
    let constraints = opcode.constraints();
    let allowed = |&bits: &u32| constraints.ctrl_typeset().unwrap().contains(int_type(bits));
    let bits = rng.choice(WIDTHS.into_iter().filter(allowed).collect::<Vec<_>>()).unwrap();
    let is_shift = matches!(opcode, Ishl | Ushr | Sshr | Rotl | Rotr);
    let widths = [bits, if is_shift { WIDTHS[rng.usize(..4)] } else { bits }, 8];
    let shapes: Vec<_> = (0..constraints.num_fixed_value_arguments())
        .map(|index| Shape::random(rng, widths[index], if index == 1 { 4 } else { 1 }))
        .collect();
    let cc = *rng.choice(IntCC::all()).unwrap();

    // In a helper, more is expanded in place.
    let attribute = if rng.u8(..4) == 0 { "fn0 = %mcu_helper_abi()" } else { "" };
    let mut text = format!("function %f(i32) {{\n{attribute}\nblock0(v0: i32):\n");
    text.extend(shapes.iter().enumerate().map(|(index, shape)| shape.text(index, widths[index])));
    let args = ["v1", "v2", "v3"][..shapes.len()].join(", ");
    text += &match (opcodes, constraints.num_fixed_results()) {
        ([Icmp], _) => format!("v4 = icmp {cc} {args}\nv5 = iconst.i8 0\n"),
        ([_, second], _) => format!("v4 = {opcode} {args}\nv5 = {second} {args}\n"),
        (_, 1) => format!("v4 = {opcode} {args}\nv5 = iconst.i8 0\n"),
        _ => format!("v4, v5 = {opcode} {args}\n"),
    };
    text += &format!("store notrap v4, v0+{}\nstore v5, v0+{}\nreturn\n}}", RESULTS[0], RESULTS[1]);

    let model = *target.model();
    let func = compile(rng, &text, target, &model);

    let sizes =
        [if opcode == Icmp { 1 } else { bits / 8 }, if opcodes.len() == 2 { bits / 8 } else { 1 }];
    for _ in 0..12 {
        let mut machine = Machine::new(&func, target, &model);
        let mut args = Vec::new();
        for ((shape, address), bits) in shapes.iter().zip(OPERANDS).zip(widths) {
            let stored = number(rng, bits) | rng.u128(..) & !ones(bits);
            machine.write(address, 16, stored);
            args.push(shape.value(stored, bits));
        }
        let expected = match *opcodes {
            [Icmp] => Ok([model::compare(cc, args[0], args[1], bits).into(), 0]),
            [_, second] => model::compute(opcode, bits, &args)
                .and_then(|(x, _)| Ok([x, model::compute(second, bits, &args)?.0])),
            _ => model::compute(opcode, bits, &args)
                .map(|(x, flag)| [x, (flag && constraints.num_fixed_results() == 2).into()]),
        };
        let found =
            machine.run().map(|()| [0, 1].map(|index| machine.read(RESULTS[index], sizes[index])));
        assert_eq!(found, expected, "{target:?} {:?} with {args:x?}\n{text}\n{func}", model.goal);
    }
}

fn check_all(instructions: &[&[Opcode]], rounds: usize) {
    let mut rng = Rng::with_seed(1);
    for target in targets() {
        for _ in 0..rounds {
            instructions.iter().for_each(|opcodes| check(&mut rng, &target, opcodes));
        }
    }
}

#[test]
fn sums_and_comparisons() {
    check_all(
        &[&[Iadd], &[Isub], &[Ineg], &[Iabs], &[Bxor], &[Icmp], &[Umin, Smax], &[Smin, Umax]],
        20,
    );
}

#[test]
fn overflow_flags() {
    check_all(
        &[
            &[UaddOverflow],
            &[SaddOverflow],
            &[UsubOverflow],
            &[SsubOverflow],
            &[UmulOverflow],
            &[SmulOverflow],
        ],
        15,
    );
    check_all(
        &[&[UaddOverflowCin], &[SaddOverflowCin], &[UsubOverflowBin], &[SsubOverflowBin]],
        10,
    );
}

#[test]
fn products() {
    check_all(&[&[Imul], &[Umulhi], &[Smulhi]], 60);
}

#[test]
fn quotients_and_remainders() {
    check_all(&[&[Udiv, Urem], &[Urem, Udiv], &[Sdiv, Srem], &[Srem, Sdiv], &[Srem]], 50);
}

#[test]
fn shifts_and_rotations() {
    check_all(&[&[Ishl], &[Ushr], &[Sshr], &[Rotl], &[Rotr]], 40);
}

#[test]
fn bit_counts_and_reversals() {
    check_all(&[&[Clz], &[Cls], &[Ctz], &[Popcnt], &[Bitrev], &[Bswap]], 12);
}

#[test]
fn copies_and_fills() {
    let mut rng = Rng::with_seed(1);
    for target in targets().iter().flat_map(|target| [target; 60]) {
        let (name, align) = (["memcpy", "memmove", "memset"][rng.usize(..3)], 1 << rng.usize(..4));
        let length = rng.usize(..160) >> rng.usize(..5);
        let to = 0x40 + align * rng.usize(..4);
        let from = if name == "memcpy" { 0x100 } else { 0x30 + align * rng.usize(..6) };
        let text = format!(
            "function %f(i32) {{
                fn0 = %mcu_{name}{align}(i32, i32, i32)
            block0(v0: i32):
                v1 = iconst.i32 {to}
                v2 = iadd v0, v1
                v3 = iconst.i32 {from}
                v4 = iadd v0, v3
                v5 = iconst.i32 {length}
                call fn0(v2, v4, v5)
                return
            }}"
        );
        let model = *target.model();
        let func = compile(&mut rng, &text, target, &model);
        let mut machine = Machine::new(&func, target, &model);
        machine.memory.fill_with(|| rng.u8(..));
        let mut expected = machine.memory.clone();
        match name {
            "memset" => expected[to..to + length].fill(from as u8),
            _ => expected.copy_within(from..from + length, to),
        }
        machine.run().unwrap();
        assert_eq!(machine.memory, expected, "{target:?}\n{text}\n{func}");
    }
}
