//! Every form of every instruction, with seeded operands, must be what llvm-mc makes of its text.

use super::inst::*;
use super::regs::{LR, PC, SP, ints};
use super::{Arm, Encoding, Function};
use crate::code::Symbol;
use crate::ir::{Block, FrameNeeds, SymbolId, Width};
use crate::isa::Goal;
use crate::machine::{
    Backend, BlockData, Call, Callee, Class, Exit, Inst as _, Item, PhysReg, Pseudo, Reg, RegSet,
};
use crate::target::Isa;
use cranelift_codegen::ir::TrapCode;
use cranelift_codegen::settings::{self, Configurable};
use std::collections::HashSet;
use std::process::Command;
use strum::{EnumCount, VariantArray};

/// Triples and CPUs, as llvm-mc also names them, with one setting each.
const TARGETS: &[(&str, &str, Option<&str>)] = &[
    ("thumbv6m-none-eabi", "cortex-m0", None),
    ("thumbv6m-none-eabi", "cortex-m0", Some("execute_only")),
    ("thumbv6m-none-eabi", "cortex-m0", Some("long_calls")),
    ("thumbv8m.base-none-eabi", "cortex-m23", None),
    ("thumbv8m.base-none-eabi", "cortex-m23", Some("execute_only")),
    ("thumbv7m-none-eabi", "cortex-m3", Some("execute_only")),
    ("thumbv7m-none-eabi", "cortex-m3", Some("long_calls")),
    ("thumbv7em-none-eabihf", "cortex-m4", None),
    ("thumbv7em-none-eabihf", "cortex-m7", None),
];
const ROUNDS: usize = 12;

struct Forms<'a> {
    arm: &'a Arm,
    rng: fastrand::Rng,
    insts: Vec<Inst>,
}

impl Forms<'_> {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn core(&mut self) -> PhysReg {
        let is_low = self.arm.is_thumb1() || self.rng.u8(..4) > 0;
        PhysReg::int(if is_low { self.rng.u8(..8) } else { self.pick(&[8, 9, 10, 11, 12, 14]) })
    }

    fn distinct<const N: usize>(&mut self) -> [Reg; N] {
        loop {
            let regs: [PhysReg; N] = std::array::from_fn(|_| self.core());
            if regs.into_iter().collect::<RegSet>().len() as usize == N {
                return regs.map(Reg::from);
            }
        }
    }

    fn float(&mut self) -> Reg {
        PhysReg::float(self.rng.u8(..32 >> self.arm.precision as u8)).into()
    }

    fn number(&mut self) -> u32 {
        let (byte, any) = (self.rng.u32(..256), self.rng.u32(..));
        let shifted = byte.rotate_left(any % 32);
        self.pick(&[
            0,
            byte % 8,
            byte,
            !byte,
            byte + 255,
            shifted,
            !shifted,
            byte * 0x0001_0001,
            byte * 0x0100_0100,
            byte * 0x0101_0101,
            any % 4096,
            any % 0x10000,
            any,
        ])
    }

    fn flags(&mut self) -> Flags {
        if self.arm.is_thumb1() { Flags::Set } else { self.pick(Flags::VARIANTS) }
    }

    fn operands(&mut self, imm: Option<Imm>) -> Vec<Operand> {
        let shifted = Operand::Shifted {
            reg: self.core().into(),
            op: self.pick(ShiftOp::VARIANTS),
            amount: self.rng.u8(1..32),
        };
        [
            Some(Operand::Reg { reg: self.core().into() }),
            imm.map(|imm| Operand::Imm { imm }),
            (!self.arm.is_thumb1()).then_some(shifted),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    fn arithmetic(&mut self) {
        let (encoding, thumb1) = (self.arm.encoding, self.arm.is_thumb1());
        for &op in
            AluOp::VARIANTS.iter().filter(|&&op| op != AluOp::Orn || encoding == Encoding::Thumb2)
        {
            let (flags, value) = (self.flags(), self.number());
            for rhs in self.operands(encoding.alu_imm(op, flags, value)) {
                let tied = self.rng.bool() || encoding.is_tied(op, &rhs);
                let dst = self.core().into();
                let lhs = if tied { dst } else { self.core().into() };
                self.insts.extend(
                    (!thumb1 || op != AluOp::Rsb || rhs.as_imm().is_some()).then_some(Inst::Alu {
                        op,
                        flags,
                        tied,
                        dst,
                        lhs,
                        rhs,
                    }),
                );
            }
        }
        let ([dst, lhs, rhs, other], flags, value) = (self.distinct(), self.flags(), self.number());
        for src in self.operands(encoding.operand_imm(value)) {
            self.insts.extend(MoveOp::VARIANTS.iter().map(|&op| Inst::Move {
                op,
                flags,
                dst,
                src,
            }));
            self.insts.extend(CompareOp::VARIANTS.iter().map(|&op| Inst::Compare {
                op,
                lhs,
                rhs: src,
            }));
        }
        let first = if thumb1 || self.rng.bool() { dst } else { lhs };
        for &op in ShiftOp::VARIANTS {
            let src = Operand::Shifted { reg: lhs, op, amount: self.rng.u8(1..32) };
            self.insts.extend((!thumb1 || op != ShiftOp::Ror).then_some(Inst::Move {
                op: MoveOp::Mov,
                flags,
                dst,
                src,
            }));
            self.insts.push(Inst::Shift { op, flags, tied: thumb1, dst, lhs: first, count: rhs });
        }
        let any = PhysReg::int(self.rng.u8(8..13)).into();
        let (code, byte) =
            (self.pick(Code::VARIANTS), Operand::Imm { imm: Imm::byte(value as u8) });
        self.insts.extend([
            Inst::copy(dst, any),
            Inst::copy(any, lhs),
            Inst::Alu {
                op: AluOp::Add,
                flags: Flags::Keep,
                tied: true,
                dst: any,
                lhs: any,
                rhs: Operand::Reg { reg: rhs },
            },
            Inst::Compare { op: CompareOp::Cmp, lhs: any, rhs: Operand::Reg { reg: rhs } },
            Inst::Compare { op: CompareOp::Cmp, lhs, rhs: byte },
            Inst::Mul {
                flags: if thumb1 { Flags::Set } else { Flags::Keep },
                tied: thumb1,
                dst,
                lhs: first,
                rhs,
            },
            Inst::BorrowMask { dst },
            if thumb1 {
                Inst::ZeroUnless { code, dst, src: dst }
            } else {
                Inst::SetIf { code, dst }
            },
        ]);
        let has_unary = |op: &&UnaryOp| !thumb1 || !matches!(op, UnaryOp::Rbit | UnaryOp::Clz);
        self.insts.extend(UnaryOp::VARIANTS.iter().filter(has_unary).map(|&op| Inst::Unary {
            op,
            dst,
            src: lhs,
        }));
        let features = self.arm.features;
        let has_binary = |op: &&BinaryOp| {
            if matches!(op, BinaryOp::Udiv | BinaryOp::Sdiv) {
                features.divide
            } else {
                features.dsp
            }
        };
        self.insts.extend(BinaryOp::VARIANTS.iter().filter(has_binary).map(|&op| Inst::Binary {
            op,
            dst,
            lhs,
            rhs,
        }));
        if thumb1 {
            return;
        }
        let has_mul_add =
            |op: &&MulAddOp| features.dsp || matches!(op, MulAddOp::Mla | MulAddOp::Mls);
        self.insts.extend(MulAddOp::VARIANTS.iter().filter(has_mul_add).map(|&op| Inst::MulAdd {
            op,
            dst,
            lhs,
            rhs,
            addend: other,
        }));
        for &op in LongOp::VARIANTS {
            self.insts.extend(match op {
                LongOp::Umull | LongOp::Smull => {
                    Some(Inst::MulLong { op, low: dst, high: other, lhs, rhs })
                }
                _ => (features.dsp || matches!(op, LongOp::Umlal | LongOp::Smlal)).then_some(
                    Inst::MulAddLong {
                        op,
                        low: dst,
                        high: other,
                        lhs,
                        rhs,
                        add_low: dst,
                        add_high: other,
                    },
                ),
            });
        }
        let (signed, lowest) = (self.rng.bool(), self.rng.u8(..32));
        let width = self.rng.u8(1..=(32 - lowest).min(31));
        self.insts.extend([
            Inst::Extract { signed, dst, src: lhs, lowest, width },
            Inst::Insert { dst, base: dst, src: lhs, lowest, width },
            Inst::Clear { dst, base: dst, lowest, width },
            Inst::Saturate { signed, bits: width, dst, src: lhs, shift: lowest },
        ]);
    }

    fn constants(&mut self) {
        for &flags in Flags::VARIANTS {
            let (dst, value, offset) =
                (self.core().into(), self.number(), self.rng.i32(..200).rem_euclid(200));
            let (symbol, base) = (SymbolId::default(), self.pick(&[SP, PhysReg::int(6)]));
            self.insts.extend([
                Inst::Const { flags, dst, value },
                Inst::SymbolAddress { flags, dst, symbol, offset },
                Inst::StackAddress { dst, base, offset: (value % 8192) as i32 },
            ]);
        }
    }

    fn memory(&mut self) {
        let (encoding, thumb1) = (self.arm.encoding, self.arm.is_thumb1());
        let [reg, base, index] = self.distinct();
        for &datum in Datum::VARIANTS.iter().filter(|datum| !datum.is_vector()) {
            let (offset, step) =
                (self.rng.i32(-300..300), self.rng.i32(1..256) * self.pick(&[1, -1]));
            let mut addresses = Vec::new();
            for (base, offset) in [base, SP.into()].into_iter().flat_map(|base| {
                [offset, offset.abs() / 8 * 4, offset * 12].map(|offset| (base, offset))
            }) {
                addresses.extend(
                    encoding
                        .offset_fits(datum, base == SP.into(), offset)
                        .then_some(Address::Offset { base, offset }),
                );
            }
            let reg = if datum.is_float() { self.float() } else { reg };
            if datum.is_float() {
                addresses.push(Address::Stepping {
                    base: base.allocated(),
                    step: datum.bytes(),
                    before: false,
                });
            } else {
                addresses.push(Address::Indexed {
                    base,
                    index,
                    shift: self.rng.u8(..=encoding.index_shift(datum)),
                });
                addresses.extend((!thumb1).then_some(Address::Stepping {
                    base: base.allocated(),
                    step,
                    before: self.rng.bool(),
                }));
            }
            let is_there = !datum.is_float()
                || self.arm.features.fpu.is_some()
                    && (datum == Datum::Single || self.arm.precision == Precision::Double);
            for address in addresses.into_iter().filter(|_| is_there) {
                self.insts.push(Inst::Load { datum, dst: reg, address });
                self.insts.extend((!datum.is_signed()).then_some(Inst::Store {
                    datum,
                    src: reg,
                    address,
                }));
            }
        }
        let [first, second, base_reg] = [reg, index, base].map(Reg::allocated);
        let regs = RegSet::EMPTY.with(first).with(second);
        for &direction in Direction::VARIANTS {
            self.insts.push(Inst::TransferMultiple {
                direction,
                regs,
                base: base_reg,
                writeback: thumb1 || self.rng.bool(),
            });
            self.insts.extend((!thumb1).then_some(Inst::TransferPair {
                direction,
                first,
                second,
                base: base_reg,
                offset: 4 * self.rng.i32(-255..256),
            }));
            self.insts.push(Inst::Anchor { direction });
        }
        let list = ints(self.rng.u32(1..256) << if thumb1 { 0 } else { self.rng.u32(..5) });
        let bytes = 4 * (self.number() % 3000) as i32;
        self.insts.extend([
            Inst::TransferMultiple {
                direction: Direction::Load,
                regs: regs.with(base_reg),
                base: base_reg,
                writeback: false,
            },
            Inst::Push { regs: list.with(LR), saves: RegSet::EMPTY },
            Inst::Pop { regs: list.with(PC), results: RegSet::EMPTY },
            Inst::Push { regs: RegSet::EMPTY.with(first), saves: RegSet::EMPTY },
            Inst::Pop { regs: RegSet::EMPTY.with(first), results: RegSet::EMPTY },
            Inst::LowerStack { bytes, temp: None },
            Inst::LowerStack { bytes: -bytes, temp: thumb1.then_some(first) },
        ]);
        for width in [Width::B8, Width::B16, Width::B32].into_iter().filter(|_| self.arm.has_movw) {
            self.insts.extend([
                Inst::LoadExclusive { width, dst: reg, address: base },
                Inst::StoreExclusive { width, status: index, src: reg, address: base },
            ]);
        }
    }

    fn floats(&mut self) {
        let Some(fpu) = self.arm.features.fpu else { return };
        let ([dst, lhs, rhs], [low, high]) = ([(); 3].map(|()| self.float()), self.distinct());
        for &precision in &Precision::VARIANTS[..1 + usize::from(fpu.double)] {
            let value = f64::from(self.rng.i8(..)) / 8.0;
            let bits = if precision == Precision::Single {
                (value as f32).to_bits().into()
            } else {
                value.to_bits()
            };
            self.insts.push(Inst::FloatConst { precision, dst, bits });
            self.insts.extend(FloatOp::VARIANTS.iter().map(|&op| Inst::FloatAlu {
                op,
                precision,
                dst,
                lhs,
                rhs,
            }));
            let accumulations =
                &FloatAccumulateOp::VARIANTS[..if fpu.version >= 4 { 4 } else { 2 }];
            self.insts.extend(accumulations.iter().map(|&op| Inst::FloatAccumulate {
                op,
                precision,
                dst,
                lhs,
                rhs,
                addend: dst,
            }));
            let unary = &FloatUnaryOp::VARIANTS
                [..if fpu.version >= 5 { FloatUnaryOp::VARIANTS.len() } else { 3 }];
            self.insts.extend(unary.iter().map(|&op| Inst::FloatUnary {
                op,
                precision,
                dst,
                src: lhs,
            }));
            let signed = self.rng.bool();
            let conversions = [
                Conversion::ToInt { signed },
                Conversion::FromInt { signed },
                Conversion::ToOtherFloat,
            ];
            self.insts.extend(
                conversions[..2 + usize::from(fpu.double)].iter().map(|&op| Inst::Convert {
                    op,
                    precision,
                    dst,
                    src: lhs,
                }),
            );
            self.insts.push(Inst::FloatCompare {
                precision,
                lhs,
                rhs: self.rng.bool().then_some(rhs),
                unordered_is_equal: signed,
            });
        }
        let regs = RegSet::from_mask(Class::Float, ((2 << self.rng.u32(..7)) - 1) << 8);
        self.insts.extend([
            Inst::copy(dst, lhs),
            Inst::MoveBits { dst, src: low },
            Inst::MoveBits { dst: low, src: lhs },
            Inst::Push { regs, saves: regs },
            Inst::Pop { regs, results: RegSet::EMPTY },
        ]);
        if fpu.double {
            self.insts.extend([
                Inst::JoinWords { dst, low, high },
                Inst::SplitWords { low, high, src: lhs },
                Inst::JoinSingles { dst, low: dst, high: lhs },
                Inst::UpperSingle { dst, src: lhs },
            ]);
        }
    }

    fn control(&mut self) {
        let (reg, code) = (self.core().into(), self.pick(Code::VARIANTS));
        for callee in [Callee::Direct(SymbolId::default()), Callee::Indirect(reg)] {
            let call = Box::new(Call {
                args: vec![(reg, reg.allocated())],
                clobbers: ints(self.rng.u32(..2) * 0xf),
                popped: self.pick(&[0, 8]),
                ..Call::to(callee)
            });
            self.insts.extend(
                [Pseudo::Call(call.clone()), Pseudo::TailCall { call, pop: 0 }].map(Inst::from),
            );
        }
        let trap = TrapCode::unwrap_user(self.rng.u8(1..100));
        self.insts.extend([
            Pseudo::Return { results: Box::default(), pop: 0 }.into(),
            Pseudo::Trap { code: trap }.into(),
            Inst::TrapIf { code, trap },
        ]);
        self.insts.extend(
            Control::VARIANTS
                .iter()
                .filter(|&&op| op != Control::ClearExclusive || self.arm.has_movw)
                .map(|&op| Inst::Control { op }),
        );
        for &special in Special::VARIANTS {
            self.insts.extend([
                Inst::ReadSpecial { special, dst: reg },
                Inst::WriteSpecial { special, src: reg },
            ]);
        }
    }

    /// Runs of what has been made so far, each again under a condition.
    fn conditionals(&mut self) {
        let mut plain: Vec<Inst> = self
            .insts
            .iter()
            .filter(|&inst| super::peephole::is_predicable(self.arm, &inst.clone().into()))
            .cloned()
            .collect();
        while !self.arm.is_thumb1() && !plain.is_empty() {
            let insts: Box<[Inst]> =
                plain.drain(plain.len().saturating_sub(self.rng.usize(1..=4))..).collect();
            let (code, then) = (self.pick(Code::VARIANTS), self.rng.u8(1..=insts.len() as u8));
            self.insts.push(Inst::IfThen { code, then, insts });
        }
    }
}

/// Blocks of all the instructions, which end in every kind of jump to near and far ones.
fn function(arm: &Arm) -> Function {
    let mut forms = Forms { arm, rng: fastrand::Rng::with_seed(7), insts: Vec::new() };
    let mut bodies = Vec::new();
    for _ in 0..ROUNDS {
        for make in [
            Forms::arithmetic,
            Forms::constants,
            Forms::memory,
            Forms::floats,
            Forms::control,
            Forms::conditionals,
        ] {
            make(&mut forms);
        }
        bodies.extend(forms.insts.chunks(12).map(<[Inst]>::to_vec));
        forms.insts.clear();
    }
    let count = bodies.len() as u32;
    let block = |(number, insts): (u32, Vec<Inst>)| {
        let mut items: Vec<Item<Inst>> = insts.into_iter().map(Item::from).collect();
        let reach = forms.pick(&[2, 8, 60, count]);
        let ahead = Block::from_u32((number + forms.rng.u32(2..=reach)).min(count - 1));
        let (behind, next) =
            (Block::from_u32(number.saturating_sub(reach)), Block::from_u32(number + 1));
        let (code, other) = (forms.pick(Code::VARIANTS), forms.pick(&[ahead, behind]));
        let (exit, succs) = match forms.rng.u8(..4) {
            _ if number == count - 1 => (Exit::Leave, vec![]),
            0 if arm.has_cbz() => (
                Exit::Branch(Cond::Zero {
                    code: forms.pick(&[Code::Eq, Code::Ne]),
                    reg: PhysReg::int(forms.rng.u8(..8)),
                }),
                vec![other, next],
            ),
            1 => {
                items.push(
                    Inst::TableJump { index: forms.core().into(), temp: forms.core().into() }
                        .into(),
                );
                (Exit::Switch(vec![0, 1, 0]), vec![other, next])
            }
            _ => (Exit::Branch(Cond::Flags { code }), vec![other, next]),
        };
        BlockData { items, exit, succs: succs.into(), frequency: 1.0, ..BlockData::default() }
    };
    Function {
        blocks: (0..).zip(bodies).map(block).collect(),
        order: (0..count).map(Block::from_u32).collect(),
        symbols: [Symbol::Helper("elsewhere")].into_iter().collect(),
        frame: FrameNeeds::default(),
        registers: arm.registers(&FrameNeeds::default()),
        goal: Goal::Size,
        virtuals: 0,
        spill_slots: Vec::new(),
    }
}

pub(super) fn assemble(triple: &str, cpu: &str, text: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("forms.s"), format!(".syntax unified\n{text}")).unwrap();
    let assemble =
        format!("llvm-mc-22 -triple={triple} -mcpu={cpu} -filetype=obj forms.s -o forms.o");
    for command in [&assemble, "llvm-objcopy-22 -O binary -j .text forms.o forms.bin"] {
        let words: Vec<&str> = command.split(' ').collect();
        let output =
            Command::new(words[0]).args(&words[1..]).current_dir(&folder).output().expect(words[0]);
        assert!(
            output.status.success(),
            "{cpu}: {:.2000}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
    std::fs::read(folder.path().join("forms.bin")).unwrap()
}

#[test]
fn every_encoding_agrees_with_llvm_mc() {
    let (mut kinds, mut faults) = (HashSet::new(), Vec::new());
    for &(triple, cpu, setting) in TARGETS {
        let mut builder = crate::lookup_by_name(triple).unwrap();
        builder.set("cpu", cpu).unwrap();
        setting.into_iter().for_each(|name| builder.enable(name).unwrap());
        let target = builder.finish(settings::Flags::new(settings::builder())).unwrap();
        let Isa::Arm(features) = *target.isa() else { panic!("{triple} is not Arm") };
        let arm = Arm::new(&target, features);
        let func = function(&arm);
        kinds.extend(func.items().map(|item| std::mem::discriminant(&item.inst)));

        let mut code = crate::layout::run(&arm, &func, true).unwrap();
        for reloc in &code.relocs {
            reloc
                .kind
                .store_addend(&mut code.bytes[reloc.offset as usize..], reloc.addend)
                .unwrap();
        }
        let text = code.listing.unwrap().render(".L", |_| "elsewhere".into());
        let expected = assemble(triple, cpu, &text);
        let halves = code.bytes.chunks(2).zip(expected.chunks(2)).enumerate();
        let differing = halves.filter(|(_, (ours, theirs))| ours != theirs).take(12);
        faults.extend(
            differing
                .map(|(at, pair)| format!("{cpu}, {setting:?}: at {:#x}, {pair:02x?}", 2 * at)),
        );
        faults.extend(
            (code.bytes.len() != expected.len()).then(|| format!("{cpu}: the sizes differ")),
        );
    }
    assert!(faults.is_empty(), "our bytes, and llvm-mc's:\n{}", faults.join("\n"));
    // Layout makes the jumps, and no frame address is left by then. Advanced SIMD has its own test.
    assert_eq!(kinds.len(), Inst::COUNT - 4);
}
