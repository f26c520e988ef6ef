//! Expressions, with GNU's operators and their ranks.

use super::source;
use super::symbols::Symbols;
use crate::code::RelocKind;
use crate::code::object::SymbolId;
use smallvec::SmallVec;

const MOST_DEPTH: u32 = 64;

/// Each operator and its rank. One that starts another comes after it.
#[rustfmt::skip]
const OPERATORS: [(&str, u8); 20] = [
    ("||", 1), ("&&", 2),
    ("<<", 6), (">>", 6), ("*", 6), ("/", 6), ("%", 6),
    ("==", 3), ("!=", 3), ("<>", 3), ("<=", 3), (">=", 3), ("<", 3), (">", 3),
    ("+", 4), ("-", 4),
    ("|", 5), ("&", 5), ("^", 5), ("!", 5),
];

/// What may follow a symbol in brackets, to choose its relocation.
const SPECIFIERS: [(&str, Option<RelocKind>); 8] = [
    ("got_prel", Some(RelocKind::GotEntry)),
    ("gottpoff", Some(RelocKind::TlsInitialExec)),
    ("plt", None),
    ("prel31", Some(RelocKind::Rel31)),
    ("target1", Some(RelocKind::Abs32)),
    ("target2", Some(RelocKind::ExceptionType)),
    ("tlsgd", Some(RelocKind::TlsGeneralDynamic)),
    ("tpoff", Some(RelocKind::TlsLocalExec)),
];

/// `plus - minus + offset`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sum {
    pub plus: Option<SymbolId>,
    pub minus: Option<SymbolId>,
    pub offset: i64,
    pub kind: Option<RelocKind>,
}

impl Sum {
    pub fn number(offset: i64) -> Self {
        Self { offset, ..Self::default() }
    }

    pub fn address(symbol: SymbolId, offset: i64) -> Self {
        Self { plus: Some(symbol), offset, ..Self::default() }
    }

    pub fn constant(self) -> Result<i64, String> {
        match self.plus.or(self.minus) {
            None => Ok(self.offset),
            Some(_) => Err("a constant is needed, and this depends on an address".into()),
        }
    }

    fn negated(self) -> Self {
        Self { plus: self.minus, minus: self.plus, offset: self.offset.wrapping_neg(), ..self }
    }
}

struct Parser<'a, 's> {
    rest: &'a str,
    symbols: &'a mut Symbols<'s>,
    depth: u32,
}

pub fn evaluate(text: &str, symbols: &mut Symbols<'_>) -> Result<Sum, String> {
    let mut parser = Parser { rest: text.trim(), symbols, depth: 0 };
    let sum = parser.operations(0)?;
    if parser.rest.is_empty() { Ok(sum) } else { Err(format!("`{}` is unexpected", parser.rest)) }
}

impl Parser<'_, '_> {
    fn eat(&mut self, sign: &str) -> bool {
        self.rest.strip_prefix(sign).map(|rest| self.rest = rest.trim_start()).is_some()
    }

    /// Reads as far as the operators rank above `floor`.
    fn operations(&mut self, floor: u8) -> Result<Sum, String> {
        let mut left = self.term()?;
        while let Some(&(sign, rank)) = OPERATORS.iter().find(|it| self.rest.starts_with(it.0))
            && rank > floor
        {
            self.eat(sign);
            let right = self.operations(rank)?;
            left = match sign {
                "+" => self.add(left, right)?,
                "-" => self.add(left, right.negated())?,
                _ => Sum::number(apply(sign, left.constant()?, right.constant()?)?),
            };
        }
        Ok(left)
    }

    /// Two labels in one section cancel.
    fn add(&mut self, left: Sum, right: Sum) -> Result<Sum, String> {
        let mut offset = left.offset.wrapping_add(right.offset);
        let kind = left.kind.or(right.kind);
        let mut plus: SmallVec<[_; 2]> = left.plus.into_iter().chain(right.plus).collect();
        let mut minus: SmallVec<[_; 2]> = left.minus.into_iter().chain(right.minus).collect();
        let special = [left, right].into_iter().find(|it| it.kind.is_some()).and_then(|it| it.plus);
        plus.retain(|&mut to| {
            let mut distances = minus.iter().map(|&from| self.symbols.difference(to, from));
            let found = (0..minus.len()).find_map(|index| Some((index, distances.next()??)));
            let Some((index, distance)) = found.filter(|_| Some(to) != special) else {
                return true;
            };
            minus.remove(index);
            offset = offset.wrapping_add(distance);
            false
        });
        match plus.len().max(minus.len()) {
            ..2 => Ok(Sum { plus: plus.pop(), minus: minus.pop(), offset, kind }),
            _ => Err("two addresses cannot be added".into()),
        }
    }

    fn term(&mut self) -> Result<Sum, String> {
        self.depth += 1;
        if self.depth > MOST_DEPTH {
            return Err(format!("an expression is nested more than {MOST_DEPTH} deep"));
        }
        let sum = if self.eat("(") {
            let sum = self.operations(0)?;
            self.eat(")").then_some(sum).ok_or("a `)` is missing")?
        } else if self.eat("+") {
            self.term()?
        } else if self.eat("-") {
            self.term()?.negated()
        } else if self.eat("~") {
            Sum::number(!self.term()?.constant()?)
        } else if self.eat("!") {
            Sum::number((self.term()?.constant()? == 0).into())
        } else {
            self.atom()?
        };
        self.depth -= 1;
        Ok(sum)
    }

    fn atom(&mut self) -> Result<Sum, String> {
        if let Some(text) = self.rest.strip_prefix('\'') {
            let mut bytes = Vec::new();
            self.rest = source::character(text, &mut bytes).ok_or("a character is expected")?;
            self.eat("'");
            self.rest = self.rest.trim_start();
            return Ok(Sum::number(bytes[0].into()));
        }
        let is_plain = !self.rest.starts_with('"');
        let (name, rest) = source::name(self.rest).map_err(|_| "an expression is expected")?;
        self.rest = rest;
        if is_plain && name.starts_with(|it: char| it.is_ascii_digit()) {
            return match name.strip_suffix(['b', 'f']).and_then(|it| it.parse().ok()) {
                Some(number) => self.symbols.numbered(number, name.ends_with('f')),
                None => number(&name).map(Sum::number).ok_or(format!("`{name}` is not a number")),
            };
        }
        if is_plain && matches!(&*name, "." | "$") {
            return Ok(Sum::address(self.symbols.here(), 0));
        }
        let mut sum = self.symbols.value(&name);
        if let Some((inside, rest)) = rest.strip_prefix('(').and_then(|it| it.split_once(')'))
            && let Some(&(_, kind)) = SPECIFIERS.iter().find(|it| inside.eq_ignore_ascii_case(it.0))
        {
            (sum.kind, self.rest) = (kind, rest.trim_start());
        }
        Ok(sum)
    }
}

fn apply(sign: &str, a: i64, b: i64) -> Result<i64, String> {
    let shift = u32::try_from(b).unwrap_or(u32::MAX);
    // A comparison that holds is all ones.
    let test = |holds: bool| -i64::from(holds);
    Ok(match sign {
        "/" | "%" if b == 0 => return Err("it divides by zero".into()),
        "*" => a.wrapping_mul(b),
        "/" => a.wrapping_div(b),
        "%" => a.wrapping_rem(b),
        "<<" => a.unbounded_shl(shift),
        ">>" => (a as u64).unbounded_shr(shift) as i64,
        "|" => a | b,
        "&" => a & b,
        "^" => a ^ b,
        "!" => a | !b,
        "==" => test(a == b),
        "<" => test(a < b),
        ">" => test(a > b),
        "<=" => test(a <= b),
        ">=" => test(a >= b),
        "&&" => (a != 0 && b != 0).into(),
        "||" => (a != 0 || b != 0).into(),
        _ => test(a != b),
    })
}

/// C's suffixes are allowed, since its headers give assembly their constants.
fn number(word: &str) -> Option<i64> {
    let word = word.to_ascii_lowercase();
    let (radix, digits) = match word.trim_end_matches(['u', 'l']) {
        text if let Some(digits) = text.strip_prefix("0x") => (16, digits),
        text if let Some(digits) = text.strip_suffix('h') => (16, digits),
        text if let Some(digits) = text.strip_prefix("0b") => (2, digits),
        text => (if text.starts_with('0') { 8 } else { 10 }, text),
    };
    u64::from_str_radix(digits, radix).ok().map(u64::cast_signed)
}
