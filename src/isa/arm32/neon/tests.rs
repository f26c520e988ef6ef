//! Every Advanced SIMD instruction, at every lane type, must be what llvm-mc makes of its text.

use super::{Form, Neon, NeonOp, NeonOperand, Types, Usage};
use crate::ir::Width;
use crate::isa::arm32::Arm;
use crate::isa::arm32::inst::{Address, Datum, Inst};
use crate::isa::arm32::regs::SP;
use crate::isa::arm32::tests::{assemble, function_of};
use crate::machine::{Backend, BlockData, Class, Exit, Inst as _, Item, PhysReg, Reg, RegSet};
use cranelift_codegen::settings;
use fastrand::Rng;
use strum::VariantArray;

const TRIPLES: [&str; 2] = ["thumbv7neon-unknown-linux-gnueabihf", "armv7-unknown-linux-gnueabihf"];
const ROUNDS: usize = 6;

fn vector(rng: &mut Rng) -> Reg {
    PhysReg::new(Class::Vector, rng.u8(..8)).into()
}

fn core(rng: &mut Rng) -> Reg {
    PhysReg::int(rng.choice((0..13).chain([14]).collect::<Vec<_>>()).unwrap()).into()
}

/// The widths that the architecture has an instruction at.
fn widths(op: NeonOp) -> &'static [Width] {
    use {NeonOp::*, Width::*};
    match (op, op.row()) {
        (_, (.., Types::Fixed | Types::Conversion { .. })) | (Vrev16, _) => &[B8],
        (Vrev32, _) => &[B8, B16],
        (Vqrdmulh, _) => &[B16, B32],
        (Vadd | Vsub | Vqadd | Vqsub | VshlRegister | Vshl | Vshr | Vsra, _) => {
            &[B8, B16, B32, B64]
        }
        (_, (_, Form::Long | Form::Wide | Form::Pairs | Form::Lengthen, _))
        | (_, (_, Form::Narrow | Form::RightNarrow, _)) => &[B16, B32, B64],
        _ => &[B8, B16, B32],
    }
}

fn instruction(rng: &mut Rng, op: NeonOp, width: Width, signed: bool) -> Neon {
    let (bits, form) = (width.bits() as u8, op.row().1);
    let (shapes, imms): (&[&str], _) = match form {
        Form::Same => (&["qqq"], 0..1),
        Form::Halves => (&["ddd"], 0..1),
        Form::Long => (&["qdd"], 0..1),
        Form::Wide => (&["qqd"], 0..1),
        Form::Unary | Form::Shuffle | Form::Pairs => (&["qq"], 0..1),
        Form::Copy => (&["qq", "dd", "df", "fd"], 0..1),
        Form::CopyPair => (&["qef", "eqf"], 0..1),
        Form::Narrow => (&["dq"], 0..1),
        Form::Shift => (&["qq"], 1..bits),
        Form::Lengthen => (&["qd"], 0..1),
        Form::RightNarrow => (&["dq"], 1..bits / 2 + 1),
        Form::Window => (&["qqq"], 1..16),
        Form::Table => (&["dqd"], 0..1),
        Form::DupWord => (&["qr"], 0..1),
        Form::DupLane => (&["qd", "qf", "fd"], 0..64 / bits),
        Form::ToLane => (&["dr"], 0..64 / bits),
        Form::FromLane => (&["rd"], 0..64 / bits),
        Form::ToHalf => (&["drr"], 0..1),
        Form::FromHalf => (&["rrd"], 0..1),
    };
    let (shape, imm) = (rng.choice(shapes).unwrap(), rng.u8(imms));
    let operand = |letter| {
        let (reg, half) = match letter {
            'q' => (vector(rng), None),
            'd' => (vector(rng), Some(rng.u8(..2))),
            'e' => (PhysReg::float(2 * rng.u8(..8)).into(), None),
            'f' => (PhysReg::float(rng.u8(..16)).into(), None),
            _ => (core(rng), None),
        };
        NeonOperand { reg, half, usage: Usage::Read }
    };
    Neon { op, width, signed, imm, operands: shape.chars().map(operand).collect() }
}

/// One of each kind of immediate, and one that is none.
fn constants(rng: &mut Rng) -> Vec<u64> {
    let byte = rng.u64(1..255);
    let words = [0, 8, 16, 24].map(|shift| byte << shift).into_iter().chain([
        0,
        byte * 0x0001_0001,
        byte * 0x0100_0100,
        byte * 0x0101_0101,
        byte << 8 | 0xff,
        byte << 16 | 0xffff,
        (rng.f32().round() * 2.0 - 1.0).to_bits() as u64 | rng.u64(..16) << 19,
    ]);
    let mut all: Vec<_> = words.map(|word| word << 32 | word).flat_map(|x| [x, !x]).collect();
    all.extend([u64::from_le_bytes([0; 8].map(|_| 0xff * rng.u8(..2))), rng.u64(..)]);
    all
}

fn instructions(rng: &mut Rng) -> Vec<Inst> {
    let mut insts = Vec::new();
    for &op in NeonOp::VARIANTS {
        for (&width, signed) in widths(op).iter().flat_map(|width| [(width, false), (width, true)])
        {
            insts.push(instruction(rng, op, width, signed).into());
        }
    }
    let all = constants(rng);
    for &low in &all {
        for high in [low, *rng.choice(&all).unwrap()] {
            insts.push(Inst::VectorConst { dst: vector(rng), halves: [low, high] });
        }
    }
    for datum in [Datum::HalfVector, Datum::Vector] {
        for address in [
            Address::Offset { base: core(rng), offset: 0 },
            Address::Offset { base: SP.into(), offset: 0 },
            Address::Offset { base: SP.into(), offset: 4 * rng.i32(1..=253) },
            Address::Writeback { base: core(rng).allocated(), step: datum.bytes(), before: false },
        ] {
            insts.push(Inst::Load { datum, dst: vector(rng), address });
            insts.push(Inst::Store { datum, src: vector(rng), address });
        }
    }
    let regs = RegSet::from_mask(Class::Vector, 0xff >> rng.u8(..4) & 0xff << rng.u8(..4));
    insts.extend([
        Inst::copy(vector(rng), vector(rng)),
        Inst::Push { regs, saves: regs },
        Inst::Pop { regs, results: RegSet::EMPTY },
    ]);
    insts
}

#[test]
fn every_encoding_agrees_with_llvm_mc() {
    for triple in TRIPLES {
        let mut builder = crate::lookup_by_name(triple).unwrap();
        builder.set_features("+neon").unwrap();
        let target = builder.finish(settings::Flags::new(settings::builder())).unwrap();
        let (arm, mut rng) = (Arm::new(&target, false), Rng::with_seed(7));
        let items = (0..ROUNDS).flat_map(|_| instructions(&mut rng)).map(Item::from).collect();
        let block = BlockData { items, exit: Exit::Leave, frequency: 1.0, ..BlockData::default() };
        let func = function_of(&arm, [block]);
        let code = crate::layout::run(&arm, &func, true).unwrap();
        let text = code.listing.unwrap().render(".L", |_| unreachable!("it names no symbol"));
        let expected = assemble(triple, "cortex-a8", &format!(".fpu neon\n{text}"));
        let words = code.bytes.chunks(4).zip(expected.chunks(4)).enumerate();
        let faults: Vec<_> = words
            .filter(|(_, (ours, theirs))| ours != theirs)
            .map(|(at, pair)| format!("at {:#x}, {pair:02x?}", 4 * at))
            .take(12)
            .collect();
        assert!(faults.is_empty(), "{triple}: our bytes, and llvm-mc's:\n{}", faults.join("\n"));
        assert_eq!(code.bytes.len(), expected.len());
    }
}
