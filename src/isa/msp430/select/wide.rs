//! Numbers of several words: carry chains and comparisons.

use super::super::inst::{Binary, Cond, Inst, Unary};
use super::super::operand::{Dst, Size, Src};
use super::generated::{Context, constructor_is_operand, constructor_remade, constructor_tested};
use super::{Selector, jump_for, with_next};
use crate::ir::{Op, Shift, Value, Values, Width};
use crate::lower::Regs;
use crate::machine::Reg;
use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use smallvec::SmallVec;

type Sources = SmallVec<[Src; 4]>;

/// How far apart the stores of one wide value may be.
const STORE_SPREAD: usize = 32;

/// A wide operation whose operand is loaded from where its result is stored.
#[derive(Clone, Copy)]
pub struct WideUpdate {
    operation: Value,
    /// Whether that operand is the second.
    swapped: bool,
}

/// One link of a carry chain, in the form that has a generated constant if either does.
fn link(op: Binary, word: usize, src: Src) -> (Binary, Src) {
    let (op, opposite) = match (op, word) {
        (Binary::Add, 0) => (Binary::Add, Binary::Sub),
        (Binary::Add, _) => (Binary::Addc, Binary::Subc),
        (_, 0) => (Binary::Sub, Binary::Add),
        _ => (Binary::Subc, Binary::Addc),
    };
    match (word, src.as_number()) {
        (0, Some(value @ (-2 | -4 | -8))) => (opposite, Src::number(-value)),
        (1.., Some(value @ (-2 | -3 | -5 | -9))) => (opposite, Src::number(!value)),
        _ => (op, src),
    }
}

impl<'a> Selector<'_, 'a> {
    fn halves(&self, value: Value) -> (&'a [Value], &'a [Value]) {
        let args = &self.lower.func[value].args;
        args.split_at(args.len() / 2)
    }

    /// Finding an address may change the flags, so this comes before a chain starts.
    fn sources(&mut self, words: &[Value]) -> Sources {
        words.iter().map(|&word| self.source(word)).collect()
    }

    fn operand_count(&mut self, words: &[Value]) -> usize {
        words.iter().filter(|&&word| constructor_is_operand(self, &Size::Word, word)).count()
    }

    pub(super) fn emit_carry_chain(&mut self, op: Binary, value: Value) -> Regs {
        let (mut x, mut y) = self.halves(value);
        let words =
            (0..x.len()).rposition(|word| self.lower.result_needed(word)).map_or(0, |top| top + 1);
        if op == Binary::Add && x == y {
            let steps = [Unary::Rla].into_iter().chain(std::iter::repeat(Unary::Rlc));
            return x[..words].iter().zip(steps).fold(Regs::default(), |regs, (&word, step)| {
                let word = self.lower.reg(word);
                regs.then(self.unary(step, word))
            });
        }
        if op == Binary::Add && self.operand_count(x) > self.operand_count(y) {
            (x, y) = (y, x);
        }
        let pairs: SmallVec<[(Value, Value); 4]> = (x.iter().zip(y).take(words))
            .map(|(&x, &y)| {
                let swap = op == Binary::Add && self.operand_count(&[x]) > self.operand_count(&[y]);
                if swap { (y, x) } else { (x, y) }
            })
            .collect();
        let sources: Sources = pairs.iter().map(|&(_, y)| self.source(y)).collect();
        let mut results = Regs::default();
        for (word, (&(x, _), src)) in pairs.iter().zip(sources).enumerate() {
            let ((op, src), x) = (link(op, word, src), self.lower.reg(x));
            results = results.then(match (op, self.lower.result_needed(word)) {
                (Binary::Sub, false) => self.compare_only(x, src),
                _ => self.alu(op, x, src),
            });
        }
        results
    }

    fn compare_only(&mut self, x: Reg, y: Src) -> Reg {
        self.lower.emit(Inst::Binary(Binary::Cmp, Size::Word, y, Dst::Read(x)));
        x
    }

    pub(super) fn emit_wide_comparison(&mut self, cc: IntCC, value: Value) -> Cond {
        let (x, y) = self.halves(value);
        // Some words may be skipped, which a load with an effect must not be.
        self.takes_loads &= !x.iter().chain(y).any(|&word| self.func[word].op.has_effect());
        let number = y
            .iter()
            .rev()
            .try_fold(0u128, |high, &word| Some(high << 16 | u128::from(self.func.as_word(word)?)));
        let next = number.and_then(|number| {
            Some((with_next(cc, number, 16 * y.len() as u32)?, number.wrapping_add(1)))
        });
        let (cc, x, sources) = match (jump_for(cc), next) {
            (Some(cond @ (Cond::Eq | Cond::Ne)), _) => {
                self.test_equality(x, y, number == Some(0));
                return cond;
            }
            (Some(_), _) => (cc, x, self.sources(y)),
            (None, Some((cc, next))) => (
                cc,
                x,
                (0..y.len()).map(|word| Src::number((next >> (16 * word)) as i16)).collect(),
            ),
            (None, None) => (cc.swap_args(), y, self.sources(x)),
        };
        let cond = jump_for(cc).expect("an order or its mirror image has a jump");
        // Subtracting zero from the low words borrows nothing.
        let skipped =
            sources[..x.len() - 1].iter().take_while(|src| src.as_number() == Some(0)).count();
        let (x, sources) = (&x[skipped..], &sources[skipped..]);
        if matches!(cond, Cond::Lo | Cond::Hs) && x.iter().skip(1).any(|&word| self.is_kept(word)) {
            // Unsigned words compare alike, so the highest that differ decide.
            self.compare_until_different(x.iter().copied().zip(sources.iter().copied()).rev());
            return cond;
        }
        let lowest = constructor_tested(self, &Size::Word, x[0]);
        self.lower.emit(Inst::Binary(Binary::Cmp, Size::Word, sources[0], lowest));
        for (word, (&x, &src)) in x.iter().zip(sources).enumerate().skip(1) {
            let ((op, src), x) = (link(Binary::Sub, word, src), self.lower.reg(x));
            self.alu(op, x, src);
        }
        cond
    }

    /// Whether overwriting the word would take a copy or a load first.
    fn is_kept(&mut self, word: Value) -> bool {
        !self.is_last_use(word) || self.can_take_load(Size::Word, word)
    }

    fn test_equality(&mut self, x: &[Value], y: &[Value], with_zero: bool) {
        let spare = x.iter().position(|&word| !self.is_kept(word));
        match spare.filter(|_| with_zero) {
            Some(spare) => {
                let others: Values = x
                    .iter()
                    .enumerate()
                    .filter(|&(word, _)| word != spare)
                    .map(|(_, &word)| word)
                    .collect();
                let (sources, spare) = (self.sources(&others), self.lower.reg(x[spare]));
                let all =
                    sources.into_iter().fold(spare, |all, src| self.alu(Binary::Bis, all, src));
                self.compare_only(all, Src::number(0));
            }
            None => {
                let (x, y) =
                    if self.operand_count(x) > self.operand_count(y) { (y, x) } else { (x, y) };
                let sources = self.sources(y);
                self.compare_until_different(x.iter().copied().zip(sources));
            }
        }
    }

    fn compare_until_different(&mut self, pairs: impl Iterator<Item = (Value, Src)>) {
        let pairs: SmallVec<[(Src, Dst); 4]> =
            pairs.map(|(x, y)| (y, constructor_tested(self, &Size::Word, x))).collect();
        for (step, (src, dst)) in pairs.into_iter().enumerate() {
            self.lower.emit(match step {
                0 => Inst::Binary(Binary::Cmp, Size::Word, src, dst),
                _ => Inst::CompareIfEqual(src, dst),
            });
        }
    }

    /// The last `count` instructions with an effect, up to the one being lowered, if they are stores
    /// with no load among them.
    fn last_stores(&self, count: usize) -> Option<Values> {
        let earlier = self.before_root().iter().rev().take(STORE_SPREAD).copied();
        let impure =
            [self.root()].into_iter().chain(earlier).filter(|&inst| !self.func[inst].op.is_pure());
        let mut stores: Values = impure.take(count).collect();
        stores.reverse();
        let is_plain = |&inst: &Value| matches!(self.func[inst].op, Op::Store { access } if access.width == Width::B16 && !access.volatile);
        (stores.len() == count && stores.iter().all(is_plain)).then_some(stores)
    }

    pub(super) fn find_wide_update(&mut self, last: Value) -> Option<WideUpdate> {
        let func = self.lower.func;
        let operation = func.definition(func[last].args[1]);
        let (op, args) = (func[operation].op, &func[operation].args);
        let orders: &[bool] = match op {
            Op::AddWide => &[false, true],
            Op::SubWide => &[false],
            Op::ShiftWide { .. } if func.as_word(args[args.len() - 1]) == Some(1) => &[false],
            _ => return None,
        };
        let words = func.results(operation).len();
        let stores = self.last_stores(words)?;
        let first = self.place(func[stores[0]].args[0]);
        let is_stored = |(word, (result, &store)): (usize, (Value, &Value))| {
            let place = self.place(func[store].args[0]);
            let follows =
                place.base == first.base && place.offset == first.offset.plus(2 * word as i16);
            follows && func[store].args[1] == result && self.use_count(result) == 1
        };
        if !func.results(operation).zip(&stores).enumerate().all(is_stored) {
            return None;
        }
        let is_old = |(&load, &store): (&Value, &Value)| {
            matches!(func[load].op, Op::Load { access, .. } if access.width == Width::B16)
                && func[load].args[0] == func[store].args[0]
                && self.can_sink(load, &stores)
        };
        let fits = |&&swapped: &&bool| {
            args[if swapped { words } else { 0 }..].iter().zip(&stores).all(is_old)
        };
        orders.iter().find(fits).map(|&swapped| WideUpdate { operation, swapped })
    }

    pub(super) fn emit_wide_update(&mut self, WideUpdate { operation, swapped }: WideUpdate) {
        let func = self.lower.func;
        let words = func.results(operation).len();
        let (mut old, mut other) = func[operation].args.split_at(words);
        if swapped {
            (old, other) = (other, old);
        }
        let sources = self.sources(other);
        self.last_stores(words).into_iter().flatten().for_each(|store| self.lower.fold_load(store));
        let mut places: SmallVec<[Dst; 4]> =
            old.iter().map(|&load| Dst::Mem(self.take_load(load))).collect();
        let op = match func[operation].op {
            Op::ShiftWide { shift } => {
                if shift != Shift::Left {
                    places.reverse();
                }
                for (step, dst) in places.into_iter().enumerate() {
                    let op = self.shift_step(shift, step);
                    self.lower.emit(Inst::Unary(op, Size::Word, dst));
                }
                return;
            }
            Op::AddWide => Binary::Add,
            _ => Binary::Sub,
        };
        for (word, (dst, src)) in places.into_iter().zip(sources).enumerate() {
            let (op, src) = link(op, word, src);
            self.lower.emit(Inst::Binary(op, Size::Word, src, dst));
        }
    }

    pub(super) fn constant_reg(&mut self, value: i16) -> Reg {
        constructor_remade(self, &Size::Word, &Src::number(value))
    }
}
