//! VFP instructions.

use super::constants::SHORT_REACH;
use super::{Emitter, R, r, wide};
use crate::isa::arm32::inst::*;
use crate::isa::arm32::neon::{self, Field};
use crate::layout::Literal;
use crate::machine::{Class, PhysReg, Reg, RegSet};

/// The DWARF numbers of s0 and d0.
const DWARF_FIRST: [u16; 2] = [64, 256];

impl Emitter<'_, '_> {
    pub(super) fn v(&self, precision: Precision, reg: impl Into<Reg>) -> Field {
        let number = u32::from(reg.into().allocated().number());
        Field::float(precision, if precision == self.arm.precision { number } else { 2 * number })
    }

    fn move_float(&mut self, precision: Precision, [d, m]: [Field; 2]) {
        wide!(self, 0xeeb0_0a40 | d.size() | d.d() | m.m(), "vmov"; ".{precision} {d}, {m}");
    }

    pub(super) fn float_copy(&mut self, dst: Reg, src: Reg) {
        self.move_float(self.arm.precision, [dst, src].map(|reg| self.v(self.arm.precision, reg)));
    }

    /// Between halves of double registers, each given with its half's number.
    pub(super) fn move_single(&mut self, dst: (Reg, u32), src: (Reg, u32)) {
        let single = Precision::Single;
        let half =
            |(reg, half): (Reg, u32)| Field::float(single, self.v(single, reg).number + half);
        self.move_float(single, [dst, src].map(half));
    }

    pub(super) fn float_const(&mut self, precision: Precision, dst: Reg, bits: u64) {
        let d = self.v(precision, dst);
        let (value, literal) = match precision {
            Precision::Single => {
                (f64::from(f32::from_bits(bits as u32)), Literal::Word(bits as u32))
            }
            Precision::Double => (f64::from_bits(bits), Literal::Double(bits)),
        };
        let has_immediates = self.arm.features.fpu.is_some_and(|fpu| fpu.version >= 3);
        if let Some(imm) = float_immediate(bits, precision).filter(|_| has_immediates) {
            wide!(self, 0xeeb0_0a00 | d.size() | d.d() | imm >> 4 << 16 | imm & 15, "vmov"; ".{precision} {d}, #{value:?}");
        } else {
            self.float_literal(d, literal);
        }
    }

    pub(super) fn float_literal(&mut self, d: Field, literal: Literal) {
        let (distance, label) = self.literal(literal, SHORT_REACH);
        let place = u32::from(distance >= 0) << 23 | (distance.unsigned_abs() / 4);
        wide!(self, 0xed1f_0a00 | d.size() | d.d() | place, "vldr"; " {d}, {label}");
    }

    pub(super) fn float_alu(&mut self, op: FloatOp, precision: Precision, regs: [Reg; 3]) {
        let opcode = match op {
            FloatOp::Vadd => 0xee30_0a00,
            FloatOp::Vsub => 0xee30_0a40,
            FloatOp::Vmul => 0xee20_0a00,
            FloatOp::Vnmul => 0xee20_0a40,
            FloatOp::Vdiv => 0xee80_0a00,
        };
        let [d, n, m] = regs.map(|reg| self.v(precision, reg));
        wide!(self, opcode | d.size() | d.d() | n.n() | m.m(), "{op}"; ".{precision} {d}, {n}, {m}");
    }

    pub(super) fn float_accumulate(
        &mut self,
        op: FloatAccumulateOp,
        precision: Precision,
        regs: [Reg; 3],
    ) {
        let opcode = match op {
            FloatAccumulateOp::Vmla => 0xee00_0a00,
            FloatAccumulateOp::Vmls => 0xee00_0a40,
            FloatAccumulateOp::Vfma => 0xeea0_0a00,
            FloatAccumulateOp::Vfms => 0xeea0_0a40,
        };
        let [d, n, m] = regs.map(|reg| self.v(precision, reg));
        wide!(self, opcode | d.size() | d.d() | n.n() | m.m(), "{op}"; ".{precision} {d}, {n}, {m}");
    }

    pub(super) fn float_unary(&mut self, op: FloatUnaryOp, precision: Precision, regs: [Reg; 2]) {
        let opcode = match op {
            FloatUnaryOp::Vabs => 0xeeb0_0ac0,
            FloatUnaryOp::Vneg => 0xeeb1_0a40,
            FloatUnaryOp::Vsqrt => 0xeeb1_0ac0,
            FloatUnaryOp::Vrintz => 0xeeb6_0ac0,
            FloatUnaryOp::Vrintn => 0xfeb9_0a40,
            FloatUnaryOp::Vrintp => 0xfeba_0a40,
            FloatUnaryOp::Vrintm => 0xfebb_0a40,
        };
        let [d, m] = regs.map(|reg| self.v(precision, reg));
        wide!(self, opcode | d.size() | d.d() | m.m(), "{op}"; ".{precision} {d}, {m}");
    }

    pub(super) fn convert(&mut self, op: Conversion, precision: Precision, dst: Reg, src: Reg) {
        let float = |precision| (precision, ["f32", "f64"][precision as usize]);
        let int = |signed| (Precision::Single, if signed { "s32" } else { "u32" });
        let (opcode, to, from) = match op {
            Conversion::ToOtherFloat => (
                0xeeb7_0ac0,
                float([Precision::Double, Precision::Single][precision as usize]),
                float(precision),
            ),
            Conversion::ToInt { signed } => {
                (0xeebc_0ac0 | u32::from(signed) << 16, int(signed), float(precision))
            }
            Conversion::FromInt { signed } => {
                (0xeeb8_0a40 | u32::from(signed) << 7, float(precision), int(signed))
            }
        };
        let (d, m) = (self.v(to.0, dst), self.v(from.0, src));
        wide!(self, opcode | (precision as u32) << 8 | d.d() | m.m(), "vcvt"; ".{}.{} {d}, {m}", to.1, from.1);
    }

    pub(super) fn float_compare(
        &mut self,
        precision: Precision,
        lhs: Reg,
        rhs: Option<Reg>,
        unordered_is_equal: bool,
    ) {
        let d = self.v(precision, lhs);
        match rhs.map(|rhs| self.v(precision, rhs)) {
            Some(m) => {
                wide!(self, 0xeeb4_0a40 | d.size() | d.d() | m.m(), "vcmp"; ".{precision} {d}, {m}")
            }
            None => {
                wide!(self, 0xeeb5_0a40 | d.size() | d.d(), "vcmp"; ".{precision} {d}, #0")
            }
        }
        wide!(self, 0xeef1_fa10, "vmrs"; " APSR_nzcv, fpscr");
        if unordered_is_equal {
            let any = Reg::real(PhysReg::int(0));
            self.if_then(Code::Vs, 1, &[Inst::cmp(any, any.into())]);
        }
    }

    pub(super) fn move_bits(&mut self, dst: Reg, src: Reg) {
        if dst.class() == Class::Int {
            let (t, n) = (r(dst), self.v(Precision::Single, src));
            wide!(self, 0xee10_0a10 | t.at(12) | n.n(), "vmov"; " {t}, {n}");
        } else {
            let (t, n) = (r(src), self.v(Precision::Single, dst));
            wide!(self, 0xee00_0a10 | t.at(12) | n.n(), "vmov"; " {n}, {t}");
        }
    }

    pub(super) fn move_double(&mut self, double: Reg, low: R, high: R, to_core: bool) {
        let m = self.v(Precision::Double, double);
        let bits = 0xec40_0b10 | high.at(16) | low.at(12) | m.m();
        match to_core {
            true => wide!(self, bits | 1 << 20, "vmov"; " {low}, {high}, {m}"),
            false => wide!(self, bits, "vmov"; " {m}, {low}, {high}"),
        }
    }

    pub(super) fn float_access(&mut self, direction: Direction, d: Field, address: Address) {
        let opcode = (direction as u32) << 20 | d.size() | d.d();
        match address {
            Address::Offset { base, offset } => {
                let place =
                    u32::from(offset >= 0) << 23 | r(base).at(16) | (offset.unsigned_abs() / 4);
                wide!(self, 0xed00_0a00 | opcode | place, "v{direction}r"; " {d}, {address}");
            }
            Address::Writeback { base, step, before: false } => {
                wide!(self, 0xeca0_0a00 | opcode | r(base).at(16) | (step as u32 / 4), "v{direction}mia"; " {}!, {{{d}}}", r(base));
            }
            _ => unreachable!("floats have no other addresses"),
        }
    }

    pub(super) fn load_singles(&mut self, regs: RegSet, base: PhysReg, offset: i32) {
        let (lowest, count) = (regs.mask(Class::Float).trailing_zeros(), regs.len());
        if offset != 0 {
            let address = Address::Offset { base: base.into(), offset };
            return self.float_access(
                Direction::Load,
                Field::float(Precision::Double, lowest / 2),
                address,
            );
        }
        let [first, last] =
            [lowest, lowest + count - 1].map(|number| Field::float(Precision::Single, number));
        wide!(self, 0xec90_0a00 | r(base).at(16) | first.d() | count, "vldmia"; " {}, {{{first}-{last}}}", r(base));
    }

    pub(super) fn upper_doubles(&mut self, direction: Direction) {
        let (opcode, name, bytes) =
            [(0xed6d_0b20, "vpush", 128), (0xecfd_0b20, "vpop", -128)][direction as usize];
        wide!(self, opcode, "{name}"; " {{d16-d31}}");
        self.sink.lower_stack(bytes);
    }

    /// Pushes or pops a run of registers.
    pub(super) fn float_stack(&mut self, direction: Direction, regs: RegSet) {
        let precision = self.arm.precision;
        let [first, last] = [(regs.first(), 0), (regs.last(), 1)].map(|(reg, half)| {
            Field::float(precision, neon::double(reg.expect("the run is not empty").into(), half))
        });
        let each = 4 << precision as u32;
        let (opcode, name) = [(0xed2d_0a00, "vpush"), (0xecbd_0a00, "vpop")][direction as usize];
        let bytes = (last.number + 1 - first.number) * each;
        // GNU as refuses a range of one.
        let rest = std::fmt::from_fn(|f| if bytes > each { write!(f, "-{last}") } else { Ok(()) });
        wide!(self, opcode | first.size() | first.d() | (bytes / 4), "{name}"; " {{{first}{rest}}}");
        if direction == Direction::Load {
            return self.sink.lower_stack(-(bytes as i32));
        }
        for number in first.number..=last.number {
            let below = (last.number + 1 - number) * each;
            self.sink.saved(DWARF_FIRST[precision as usize] + number as u16, below);
        }
        self.sink.lower_stack(bytes as i32);
    }
}
