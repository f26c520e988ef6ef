//! SMT-LIB terms. Equal terms are shared, and operations on constants are folded.

use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::ops;
use std::rc::Rc;

/// The width at which products and quotients of the compiler's numbers do not overflow.
pub const EXACT: u32 = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sort {
    Bool,
    Bits(u32),
    /// Unbounded. It has the arithmetic and the signed comparisons of [`Sort::Bits`].
    Integer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term(pub(super) u32);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Node {
    Constant(u128),
    Variable(Rc<str>),
    Apply(&'static str, Vec<Term>),
    /// The operand's bits from this one up.
    Extract(Term, u32),
    Extend(Term, bool),
}

type Definition = Rc<dyn Fn() -> Term>;

#[derive(Default)]
struct Arena {
    nodes: Vec<(Node, Sort)>,
    ids: FxHashMap<(Node, Sort), Term>,
    definitions: FxHashMap<Term, Definition>,
    truncations: FxHashMap<(Term, u32), Term>,
}

thread_local!(static ARENA: RefCell<Arena> = RefCell::default());

fn ones(width: u32) -> u128 {
    !u128::MAX.unbounded_shl(width)
}

fn signed(bits: u128, width: u32) -> i128 {
    (bits << (128 - width)).cast_signed() >> (128 - width)
}

impl Term {
    fn new(node: Node, sort: Sort) -> Self {
        ARENA.with_borrow_mut(|Arena { nodes, ids, .. }| {
            *ids.entry((node, sort)).or_insert_with_key(|key| {
                nodes.push(key.clone());
                Self(nodes.len() as u32 - 1)
            })
        })
    }

    pub(super) fn node(self) -> Node {
        ARENA.with_borrow(|arena| arena.nodes[self.0 as usize].0.clone())
    }

    pub(super) fn operands(self) -> Vec<Self> {
        match self.node() {
            Node::Apply(_, operands) => operands,
            Node::Extract(operand, _) | Node::Extend(operand, _) => vec![operand],
            Node::Constant(_) | Node::Variable(_) => Vec::new(),
        }
    }

    pub fn sort(self) -> Sort {
        ARENA.with_borrow(|arena| arena.nodes[self.0 as usize].1)
    }

    pub fn width(self) -> u32 {
        let Sort::Bits(width) = self.sort() else { panic!("{:?} has no width", self.node()) };
        width
    }

    /// A new variable.
    pub fn variable(name: &str, sort: Sort) -> Self {
        let number = ARENA.with_borrow(|arena| arena.nodes.len());
        Self::new(Node::Variable(format!("{name}.{number}").into()), sort)
    }

    /// A new bit vector.
    pub fn any(name: &str, width: u32) -> Self {
        Self::variable(name, Sort::Bits(width))
    }

    /// Gives a variable a fact, which is made and assumed only by claims that mention the variable.
    pub fn define(self, fact: impl Fn() -> Self + 'static) {
        assert!(matches!(self.node(), Node::Variable(_)));
        ARENA.with_borrow_mut(|arena| arena.definitions.insert(self, Rc::new(fact)));
    }

    pub(super) fn definition(self) -> Option<Self> {
        let fact = ARENA.with_borrow(|arena| arena.definitions.get(&self).cloned())?();
        self.define(move || fact);
        Some(fact)
    }

    pub fn mentions(self, variable: Self) -> bool {
        super::script::subterms(&[self], false).0.contains(&variable)
    }

    pub fn truth(value: bool) -> Self {
        Self::new(Node::Constant(value.into()), Sort::Bool)
    }

    pub fn bits(value: u128, width: u32) -> Self {
        Self::new(Node::Constant(value & ones(width)), Sort::Bits(width))
    }

    /// A constant of the same sort.
    pub fn like(self, value: u128) -> Self {
        match self.sort() {
            Sort::Bits(width) => Self::bits(value, width),
            sort => Self::new(Node::Constant(value), sort),
        }
    }

    pub fn constant(self) -> Option<u128> {
        ARENA.with_borrow(|arena| match arena.nodes[self.0 as usize].0 {
            Node::Constant(value) => Some(value),
            _ => None,
        })
    }

    pub fn is(self, truth: bool) -> bool {
        self.constant() == Some(truth.into())
    }

    pub fn all(terms: impl IntoIterator<Item = Self>) -> Self {
        terms.into_iter().fold(Self::truth(true), |a, b| a & b)
    }

    pub fn some(terms: impl IntoIterator<Item = Self>) -> Self {
        terms.into_iter().fold(Self::truth(false), |a, b| a | b)
    }

    pub fn implies(self, other: Self) -> Self {
        !self | other
    }

    pub fn select(self, yes: Self, no: Self) -> Self {
        assert_eq!(yes.sort(), no.sort());
        match (self.constant(), yes.sort()) {
            (Some(0), _) => no,
            _ if self.is(true) || yes == no => yes,
            (_, Sort::Bool) if yes.constant().or(no.constant()).is_some() => {
                self & yes | !self & no
            }
            (_, sort) => Self::new(Node::Apply("ite", vec![self, yes, no]), sort),
        }
    }

    fn binary(self, name: &'static str, other: Self, sort: Sort) -> Self {
        assert_eq!(self.sort(), other.sort(), "the operands of {name}");
        if let (Some(a), Some(b), Sort::Bits(width @ ..=128)) =
            (self.constant(), other.constant(), self.sort())
            && let Some(value) = fold(name, a, b, width)
        {
            return if sort == Sort::Bool { Self::truth(value != 0) } else { self.like(value) };
        }
        Self::new(Node::Apply(name, vec![self, other]), sort)
    }

    /// A bit vector operation whose result is like its operands.
    pub fn apply(self, name: &'static str, other: Self) -> Self {
        match (name, self.constant(), other.constant()) {
            ("bvand", None, Some(mask))
                if mask.checked_add(1).is_some_and(u128::is_power_of_two) && mask > 1 =>
            {
                self.extract(0, mask.count_ones()).resize(self.width(), false)
            }
            _ => self.binary(name, other, self.sort()),
        }
    }

    pub fn equals(self, other: Self) -> Self {
        match (self.constant(), other.constant()) {
            _ if self == other => Self::truth(true),
            (Some(_), Some(_)) if self.sort() == other.sort() => Self::truth(false),
            _ => self.min(other).binary("=", self.max(other), Sort::Bool),
        }
    }

    pub fn has_value(self, value: u128) -> Self {
        self.equals(self.like(value))
    }

    pub fn less(self, other: Self, signed: bool) -> Self {
        self.binary(if signed { "bvslt" } else { "bvult" }, other, Sort::Bool)
    }

    pub fn at_most(self, other: Self, signed: bool) -> Self {
        !other.less(self, signed)
    }

    pub fn least(self, other: Self, signed: bool) -> Self {
        other.less(self, signed).select(other, self)
    }

    pub fn greatest(self, other: Self, signed: bool) -> Self {
        other.less(self, signed).select(self, other)
    }

    pub fn is_negative(self) -> Self {
        self.less(self.like(0), true)
    }

    pub fn abs(self) -> Self {
        self.is_negative().select(-self, self)
    }

    pub fn shift_right(self, count: Self, signed: bool) -> Self {
        self.apply(if signed { "bvashr" } else { "bvlshr" }, count)
    }

    /// The quotient, rounded towards zero, or the remainder, at the width [`EXACT`].
    pub fn divide(self, divisor: Self, signed: bool, remainder: bool) -> Self {
        let name = match (signed || self.width() < EXACT, remainder) {
            (true, false) => "bvsdiv",
            (true, true) => "bvsrem",
            (false, false) => "bvudiv",
            (false, true) => "bvurem",
        };
        self.resize(EXACT, signed).apply(name, divisor.resize(EXACT, signed))
    }

    pub fn extract(self, low: u32, width: u32) -> Self {
        assert!(low + width <= self.width());
        match self.node() {
            _ if width == self.width() => self,
            Node::Constant(value) => Self::bits(value.unbounded_shr(low), width),
            Node::Extend(narrow, signed) if low == 0 => narrow.resize(width, signed),
            Node::Extract(whole, base) => whole.extract(base + low, width),
            Node::Apply(op @ ("bvadd" | "bvsub" | "bvand" | "bvnot" | "ite"), operands)
                if low == 0 && width > 1 =>
            {
                self.truncate_operands(op, &operands, width)
            }
            _ => Self::new(Node::Extract(self, low), Sort::Bits(width)),
        }
    }

    /// The low bits of an operation that needs only the low bits of its operands.
    fn truncate_operands(self, op: &'static str, operands: &[Self], width: u32) -> Self {
        if let Some(known) =
            ARENA.with_borrow(|arena| arena.truncations.get(&(self, width)).copied())
        {
            return known;
        }
        let low = |index: usize| operands[index].extract(0, width);
        let result = match op {
            "ite" => operands[0].select(low(1), low(2)),
            "bvnot" => !low(0),
            _ => low(0).apply(op, low(1)),
        };
        ARENA.with_borrow_mut(|arena| arena.truncations.insert((self, width), result));
        result
    }

    pub fn bit(self, index: u32) -> Self {
        self.extract(index, 1).has_value(1)
    }

    /// Extends or truncates.
    pub fn resize(self, width: u32, by_sign: bool) -> Self {
        match self.node() {
            _ if width <= self.width() => self.extract(0, width),
            Node::Constant(value) if !by_sign => Self::bits(value, width),
            Node::Constant(value) if width <= 128 => {
                Self::bits(signed(value, self.width()).cast_unsigned(), width)
            }
            Node::Extend(narrow, first) if by_sign || !first => narrow.resize(width, first),
            _ => Self::new(Node::Extend(self, by_sign), Sort::Bits(width)),
        }
    }

    /// The parts end to end, the lowest first.
    pub fn concat(parts: impl IntoIterator<Item = Self>) -> Self {
        let join = |low: Self, high: Self| {
            let width = low.width() + high.width();
            match (low.constant(), high.constant()) {
                (Some(a), Some(b)) if width <= 128 => Self::bits(a | b << low.width(), width),
                _ => Self::new(Node::Apply("concat", vec![high, low]), Sort::Bits(width)),
            }
        };
        parts.into_iter().reduce(join).expect("there is a part")
    }

    /// The parts of this width, the lowest first.
    pub fn split(self, width: u32) -> Vec<Self> {
        (0..self.width() / width).map(|index| self.extract(index * width, width)).collect()
    }

    /// Reverses the order of the parts of this width.
    pub fn reverse(self, width: u32) -> Self {
        Self::concat(self.split(width).into_iter().rev())
    }

    pub fn as_number(self, width: u32) -> Self {
        self.select(Self::bits(1, width), Self::bits(0, width))
    }

    pub fn trailing_zeros(self) -> Self {
        let width = self.width();
        (0..width).rfold(Self::bits(width.into(), 8), |above, index| {
            self.bit(index).select(above.like(index.into()), above)
        })
    }

    pub fn leading_zeros(self) -> Self {
        let width = self.width();
        (0..width).fold(Self::bits(width.into(), 8), |below, index| {
            self.bit(index).select(below.like((width - 1 - index).into()), below)
        })
    }
}

fn fold(name: &str, a: u128, b: u128, width: u32) -> Option<u128> {
    let (signed_a, signed_b, count) = (signed(a, width), signed(b, width), b.min(128) as u32);
    Some(match name {
        "bvadd" => a.wrapping_add(b),
        "bvsub" => a.wrapping_sub(b),
        "bvmul" => a.wrapping_mul(b),
        "bvudiv" => a.checked_div(b)?,
        "bvsdiv" => signed_a.checked_div(signed_b)?.cast_unsigned(),
        "bvsrem" => signed_a.checked_rem(signed_b)?.cast_unsigned(),
        "bvand" => a & b,
        "bvor" => a | b,
        "bvxor" => a ^ b,
        "bvshl" => a.unbounded_shl(count),
        "bvlshr" => a.unbounded_shr(count),
        "bvashr" => signed_a.unbounded_shr(count).cast_unsigned(),
        "bvult" => (a < b).into(),
        "bvslt" => (signed_a < signed_b).into(),
        _ => return None,
    })
}

macro_rules! arithmetic {
    ($($operator:ident $method:ident $name:literal,)*) => {$(
        impl ops::$operator for Term {
            type Output = Self;
            fn $method(self, other: Self) -> Self {
                self.apply($name, other)
            }
        }
    )*};
}
arithmetic!(Add add "bvadd", Sub sub "bvsub", Mul mul "bvmul", Shl shl "bvshl", BitXor bitxor "bvxor",);

macro_rules! connective {
    ($($operator:ident $method:ident $bits:literal $logic:literal $neutral:literal,)*) => {$(
        impl ops::$operator for Term {
            type Output = Self;
            fn $method(self, other: Self) -> Self {
                match self.sort() {
                    Sort::Bits(_) => self.apply($bits, other),
                    _ if self == other || self.is(!$neutral) || other.is($neutral) => self,
                    _ if self.is($neutral) || other.is(!$neutral) => other,
                    _ if self == !other => Self::truth(!$neutral),
                    _ => self.apply($logic, other),
                }
            }
        }
    )*};
}
connective!(BitAnd bitand "bvand" "and" true, BitOr bitor "bvor" "or" false,);

impl ops::Neg for Term {
    type Output = Self;

    fn neg(self) -> Self {
        self.like(0) - self
    }
}

impl ops::Not for Term {
    type Output = Self;

    fn not(self) -> Self {
        match (self.node(), self.sort()) {
            (Node::Constant(value), Sort::Bool) => Self::truth(value == 0),
            (Node::Constant(value), Sort::Bits(..=128)) => self.like(!value),
            (Node::Apply("not" | "bvnot", operands), _) => operands[0],
            (_, Sort::Bool) => Self::new(Node::Apply("not", vec![self]), Sort::Bool),
            (_, sort) => Self::new(Node::Apply("bvnot", vec![self]), sort),
        }
    }
}
