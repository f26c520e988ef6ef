//! Vectors, a lane at a time.
//!
//! With no vector unit, a vector stays packed in words between instructions, so moving one, and
//! whatever treats it as plain bits, costs no more than it does for an integer of its size.

use super::Legalizer;
use super::instruction::refuse;
use super::memory::Place;
use super::operand::{Operand, Operands, int_type};
use crate::Result;
use crate::ir::{Op, Shift, Values, ones};
use cranelift_codegen::ir::{InstructionData as Data, Opcode, Type, types};

impl Legalizer<'_> {
    fn lane(&mut self, x: &Operand, index: u32) -> Operand {
        if !x.ty.is_vector() {
            return x.clone();
        }
        if self.is_simd(x.ty) {
            return self.extract_lane(x, index);
        }
        let (ty, word_bits) = (x.ty.lane_type(), self.model.word_bits);
        let (word, within) = (index * ty.bits() / word_bits, index * ty.bits() % word_bits);
        match within {
            0 => self.operand(ty, &x.parts[word as usize..]),
            _ => Operand::single(ty, self.op_constant(Op::Lshr, x.parts[word as usize], within)),
        }
    }

    fn lanes(&mut self, x: &Operand) -> Vec<Operand> {
        (0..x.ty.lane_count()).map(|index| self.lane(x, index)).collect()
    }

    /// Appends the lane at `index` to the words of those before it.
    fn append_lane(&mut self, words: &mut Values, lane: &Operand, index: u32) {
        let word_bits = self.model.word_bits;
        if lane.bits() >= word_bits {
            return words.extend(self.words(lane));
        }
        let within = index * lane.bits() % word_bits;
        let is_highest = within + lane.bits() == word_bits;
        let bits = if is_highest {
            lane.parts[0]
        } else {
            self.b.extend(lane.parts[0], lane.bits(), false)
        };
        match words.last_mut() {
            Some(word) if within > 0 => {
                let raised = self.op_constant(Op::Shl, bits, within);
                *word = self.op(Op::Or, *word, raised);
            }
            _ => words.push(bits),
        }
    }

    /// Makes a vector, each lane just before it is put in its place, so that few are live at once.
    fn build(&mut self, ty: Type, mut lane: impl FnMut(&mut Self, u32) -> Operand) -> Operand {
        if self.is_simd(ty) && self.hardware_float(ty.lane_type()).is_some() {
            let floats: Values = (0..ty.lane_count()).map(|at| lane(self, at).parts[0]).collect();
            return Operand::single(ty, self.vector_of(&floats));
        }
        let mut words = Values::new();
        for index in 0..ty.lane_count() {
            let lane = lane(self, index);
            self.append_lane(&mut words, &lane, index);
        }
        self.operand(ty, &words)
    }

    /// The value whose bits are those of `pieces`, the lowest first.
    pub(super) fn pack(&mut self, ty: Type, pieces: &[Operand]) -> Operand {
        let mut words = Values::new();
        (0..).zip(pieces).for_each(|(index, piece)| self.append_lane(&mut words, piece, index));
        Operand { ty, parts: words }
    }

    /// Computes each lane from the same lane of every argument. A scalar serves for all lanes.
    pub(super) fn map_lanes(
        &mut self,
        ty: Type,
        args: &[Operand],
        mut compute: impl FnMut(&mut Self, &[Operand]) -> Operand,
    ) -> Operand {
        if !ty.is_vector() {
            return compute(self, args);
        }
        self.build(ty, |this, index| {
            let lanes: Operands = args.iter().map(|x| this.lane(x, index)).collect();
            compute(this, &lanes)
        })
    }

    pub(super) fn vector(&mut self, data: &Data, ty: Type, args: &[Operand]) -> Result<Operand> {
        use Opcode::*;
        let (opcode, lane_ty, count) = (data.opcode(), ty.lane_type(), ty.lane_count());
        let x = &args[0];
        // The lane at `index` of the arguments laid end to end.
        let joined = |this: &mut Self, index: u32| {
            this.lane(&args[(index / x.ty.lane_count()) as usize], index % x.ty.lane_count())
        };
        Ok(match (*data, opcode) {
            (Data::BinaryImm8 { imm, .. }, Extractlane) => self.lane(x, imm.into()),
            (Data::TernaryImm8 { imm, .. }, Insertlane) => {
                self.insert_lane(x, &args[1], imm.into())
            }
            (Data::Shuffle { imm, .. }, _) => {
                let indices = self.clif.dfg.immediates[imm].as_slice();
                self.build(ty, |this, index| joined(this, indices[index as usize].into()))
            }
            (_, Splat) => self.build(ty, |_, _| x.clone()),
            (_, ScalarToVector) => {
                self.build(
                    ty,
                    |this, index| if index == 0 { x.clone() } else { this.constant(lane_ty, 0) },
                )
            }
            (_, Swizzle | X86Pshufb) => self.swizzle(x, &args[1], opcode == Swizzle),
            (_, VanyTrue) => Operand::single(ty, self.flag(x)),
            (_, VallTrue) => {
                let flags: Values = self.lanes(x).iter().map(|lane| self.lane_flag(lane)).collect();
                Operand::single(
                    ty,
                    flags[1..].iter().fold(flags[0], |all, &flag| self.op(Op::And, all, flag)),
                )
            }
            (_, VhighBits) => self.high_bits(ty, x),
            (_, SwidenLow | SwidenHigh | UwidenLow | UwidenHigh) => {
                let first = if matches!(opcode, SwidenHigh | UwidenHigh) { count } else { 0 };
                self.build(ty, |this, index| {
                    let lane = this.lane(x, first + index);
                    this.cast(&lane, lane_ty, matches!(opcode, SwidenLow | SwidenHigh))
                })
            }
            (_, Snarrow | Unarrow | Uunarrow) => self.build(ty, |this, index| {
                let lane = joined(this, index);
                let words = this.extended(&lane, opcode != Uunarrow);
                this.clamp(&words, opcode != Uunarrow, lane_ty, opcode == Snarrow)
            }),
            (_, IaddPairwise) => self.build(ty, |this, index| {
                let [a, b] = [0, 1].map(|half| joined(this, 2 * index + half));
                Operand { ty: lane_ty, parts: this.add(&a.parts, &b.parts) }
            }),
            (_, X86Pmaddubsw) => self.build(ty, |this, index| {
                let [low, high] = [0, 1].map(|half| {
                    let [a, b] = [0, 1].map(|arg| this.lane(&args[arg], 2 * index + half));
                    let (a, b) = (this.extended_to(&a, 32, true), this.extended_to(&b, 32, false));
                    this.multiply(&a, &b)
                });
                let sum = this.add(&low, &high);
                this.clamp(&sum, true, lane_ty, true)
            }),
            (_, UaddSat | SaddSat | UsubSat | SsubSat | AvgRound | SqmulRoundSat | X86Pmulhrsw) => {
                self.map_lanes(ty, args, |this, lanes| {
                    this.exact_lane(opcode, &lanes[0], &lanes[1])
                })
            }
            _ => {
                let mut known = true;
                let result = self.build(ty, |this, index| {
                    if index >= x.ty.lane_count() {
                        return this.constant(lane_ty, 0);
                    }
                    let lanes: Operands = args.iter().map(|x| this.lane(x, index)).collect();
                    match this.scalar(data, lane_ty, &lanes) {
                        Some(flag) if matches!(opcode, Icmp | Fcmp) => {
                            this.mask(lane_ty, flag.parts[0])
                        }
                        Some(lane) => lane,
                        None => {
                            known = false;
                            this.constant(lane_ty, 0)
                        }
                    }
                });
                if known { result } else { return Err(refuse(opcode)) }
            }
        })
    }

    fn lane_flag(&mut self, lane: &Operand) -> crate::ir::Value {
        let bits = Operand { ty: lane.ty.as_int(), parts: self.words(lane) };
        self.flag(&bits)
    }

    fn insert_lane(&mut self, x: &Operand, lane: &Operand, index: u32) -> Operand {
        let word_bits = self.model.word_bits;
        let (word, within) =
            ((index * lane.bits() / word_bits) as usize, index * lane.bits() % word_bits);
        let (mut result, mut words) = (x.clone(), self.words(lane));
        if lane.bits() < word_bits {
            let field = (ones(lane.bits()) as u32) << within;
            let raised = self.op_constant(Op::Shl, words[0], within);
            let both = [
                self.op_constant(Op::And, x.parts[word], !field),
                self.op_constant(Op::And, raised, field),
            ];
            words[0] = self.any(&both);
        }
        result.parts[word..][..words.len()].copy_from_slice(&words);
        result
    }

    /// `swizzle`, or `x86_pshufb` if the index is not `checked`: the table goes through memory.
    fn swizzle(&mut self, table: &Operand, indices: &Operand, checked: bool) -> Operand {
        let start = self.temporary(table.ty.bytes());
        self.store(Place::aligned(start), table);
        self.map_lanes(table.ty, std::slice::from_ref(indices), |this, lanes| {
            let [within, beyond] = [0x0f, if checked { 0xf0 } else { 0x80 }]
                .map(|mask| this.op_constant(Op::And, lanes[0].parts[0], mask));
            let address = this.op(Op::Add, start, within);
            let (byte, zero) = (this.load_piece(Place::new(address, 1), 1), this.b.word(0));
            Operand { ty: types::I8, parts: this.select(beyond, &[zero], &[byte]) }
        })
    }

    fn high_bits(&mut self, ty: Type, x: &Operand) -> Operand {
        let word_bits = self.model.word_bits;
        let mut result = self.constant(ty, 0);
        for index in 0..x.ty.lane_count().min(ty.bits()) {
            let position = (index + 1) * x.ty.lane_bits() - 1;
            let bit = self.op_constant(
                Op::Lshr,
                x.parts[(position / word_bits) as usize],
                position % word_bits,
            );
            let bit = self.op_constant(Op::And, bit, 1);
            let bit = self.op_constant(Op::Shl, bit, index % word_bits);
            let word = &mut result.parts[(index / word_bits) as usize];
            *word = self.op(Op::Or, *word, bit);
        }
        result
    }

    /// The instructions that are defined by an exact result, which is wider than a lane.
    fn exact_lane(&mut self, opcode: Opcode, a: &Operand, b: &Operand) -> Operand {
        use Opcode::*;
        let (ty, bits) = (int_type(a.bits()), a.bits());
        let signed = !matches!(opcode, UaddSat | UsubSat | AvgRound);
        let multiplies = matches!(opcode, SqmulRoundSat | X86Pmulhrsw);
        let [a, b] = [a, b]
            .map(|x| self.extended_to(x, if multiplies { 2 * bits } else { bits + 2 }, signed));
        let mut exact = match opcode {
            _ if multiplies => self.multiply(&a, &b),
            UsubSat | SsubSat => self.subtract(&a, &b),
            _ => self.add(&a, &b),
        };
        if multiplies || opcode == AvgRound {
            let dropped = if multiplies { bits - 1 } else { 1 };
            let half = self.b.number(1 << (dropped - 1), exact.len());
            exact = self.add(&exact, &half);
            exact = self.shift_constant(Shift::Arithmetic, &exact, dropped);
        }
        match opcode {
            AvgRound | X86Pmulhrsw => self.operand(ty, &exact),
            _ => self.clamp(&exact, opcode != UaddSat, ty, signed),
        }
    }
}
