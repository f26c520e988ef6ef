//! What the operations of the word-level form compute. Every proof is against this.

use crate::rust::Val;
use crate::smt::{EXACT, Term};

/// What a value holds, by its type. An `F32` is held as a word.
#[derive(Clone, Copy)]
pub struct Contents {
    pub word: Term,
    pub double: Term,
    pub vector: Term,
}

impl Contents {
    pub fn any(width: u32) -> Self {
        Self::word(Term::any("word", width))
    }

    pub fn word(word: Term) -> Self {
        Self { word, double: Term::any("double", 64), vector: Term::any("vector", 128) }
    }

    pub fn select(self, condition: Term, other: Self) -> Self {
        Self {
            word: condition.select(self.word, other.word),
            double: condition.select(self.double, other.double),
            vector: condition.select(self.vector, other.vector),
        }
    }

    pub fn equals(self, other: Self) -> Term {
        self.word.equals(other.word)
            & self.double.equals(other.double)
            & self.vector.equals(other.vector)
    }
}

pub struct Meaning {
    pub results: Vec<Contents>,
    /// What the operation asks of its operands and fields.
    pub valid: Term,
}

/// The numbers of arguments and results that an operation can have, with wide operands of up to
/// four words.
pub fn shapes(op: &Val, width: u32) -> Vec<(usize, usize)> {
    match &*op.as_record().variant {
        "Compare" => vec![(2, 1), (4, 1), (6, 1), (8, 1)],
        "AddWide" | "SubWide" => vec![(4, 2), (6, 3), (8, 4)],
        // Arm has it for two words only.
        "ShiftWide" if width == 32 => vec![(3, 2)],
        "ShiftWide" => vec![(3, 2), (4, 3), (5, 4)],
        "MulWide" | "Store" => vec![(2, 2)],
        "Symbol" | "Frame" => vec![(0, 1)],
        "Sext8" | "Sext16" | "Clz" | "ReverseBits" | "ReverseBytes" | "Saturate" | "Bitcast" => {
            vec![(1, 1)]
        }
        "Select" => vec![(3, 1)],
        "Vector" => vec![(1, 1), (2, 1), (3, 1)],
        _ => vec![(2, 1)],
    }
}

/// The low `bits` of `word`, extended to its width.
pub fn extend(word: Term, bits: u32, signed: Term) -> Term {
    let [by_sign, by_zero] =
        [true, false].map(|signed| word.resize(bits, signed).resize(word.width(), signed));
    signed.select(by_sign, by_zero)
}

impl Meaning {
    /// Nothing if the operation is not defined here. Then no claim may rest on its result.
    pub fn of(op: &Val, args: &[Contents], width: u32) -> Option<Self> {
        let name = &*op.as_record().variant;
        shapes(op, width).iter().find(|shape| shape.0 == args.len())?;
        let words = Vec::from_iter(args.iter().map(|arg| arg.word));
        let arg = |index: usize| words[index];
        let half =
            |index: usize| Term::concat(words.chunks(words.len() / 2).nth(index).unwrap().to_vec());
        let field = |name| op.field(name).term();
        let by_variant = |name, term: &dyn Fn(&str) -> Term| {
            op.field(name).map(|case| Val::unsigned(term(&case.as_record().variant))).term()
        };
        let mut valid = Term::truth(true);
        let result = match name {
            "Symbol" => field("symbol") + field("offset").resize(width, true),
            "Frame" => field("area") + field("offset").resize(width, true),
            "Add" => arg(0) + arg(1),
            "Sub" => arg(0) - arg(1),
            "Mul" => arg(0) * arg(1),
            "Udiv" | "Sdiv" => {
                valid = !arg(1).has_value(0);
                arg(0).divide(arg(1), name == "Sdiv", false).resize(width, false)
            }
            "And" => arg(0) & arg(1),
            "Or" => arg(0) | arg(1),
            "Xor" => arg(0) ^ arg(1),
            "Shl" | "Lshr" | "Ashr" => {
                valid = arg(1).at_most(arg(1).like(255), false);
                if name == "Shl" {
                    arg(0) << arg(1)
                } else {
                    arg(0).shift_right(arg(1), name == "Ashr")
                }
            }
            "Rotr" => {
                let count = (arg(1) & arg(1).like((width - 1).into())).resize(2 * width, false);
                Term::concat([arg(0); 2]).shift_right(count, false).resize(width, false)
            }
            "Sext8" => extend(arg(0), 8, Term::truth(true)),
            "Sext16" => extend(arg(0), 16, Term::truth(true)),
            "Clz" => arg(0).leading_zeros().resize(width, false),
            "ReverseBits" => arg(0).reverse(1),
            "ReverseBytes" => arg(0).reverse(8),
            "Saturate" => {
                let magnitude = (field("bits") - field("signed").as_number(8)).resize(width, false);
                valid = magnitude.less(magnitude.like(width.into()), false);
                let high = !(magnitude.like(u128::MAX) << magnitude);
                arg(0).least(high, true).greatest(field("signed").select(!high, high.like(0)), true)
            }
            "Compare" => by_variant("cc", &|cc| compare(cc, half(0), half(1)).as_number(width)),
            "FloatCompare" => {
                by_variant("cc", &|cc| compare_floats(cc, arg(0), arg(1)).as_number(width))
            }
            "Select" => {
                return Some(Self {
                    results: vec![args[2].select(arg(0).has_value(0), args[1])],
                    valid,
                });
            }
            "AddWide" => half(0) + half(1),
            "SubWide" => half(0) - half(1),
            "ShiftWide" => {
                let wide = Term::concat(words[..words.len() - 1].to_vec());
                let count = words[words.len() - 1].resize(wide.width(), false);
                valid = count.less(count.like(wide.width().into()), false);
                by_variant("shift", &|shift| match shift {
                    "Left" => wide << count,
                    _ => wide.shift_right(count, shift == "Arithmetic"),
                })
            }
            "MulWide" => {
                let product = |signed| arg(0).resize(EXACT, signed) * arg(1).resize(EXACT, signed);
                field("signed").select(product(true), product(false)).resize(2 * width, false)
            }
            "Bitcast" => arg(0),
            // Its effect stands for its results: the address, and the bits that it writes.
            "Store" => {
                let written = op.field("access").field("width").map(|size| {
                    Val::unsigned(extend(
                        arg(1),
                        super::vector::bits(size).min(width),
                        Term::truth(false),
                    ))
                });
                Term::concat([arg(0), written.term()])
            }
            "Vector" => return super::vector::meaning(op, args, width),
            _ => return None,
        };
        Some(Self { results: result.split(width).into_iter().map(Contents::word).collect(), valid })
    }

    /// Whether `contents` are its one result.
    pub fn gives(&self, contents: Contents) -> Term {
        match self.results[..] {
            [result] => result.equals(contents),
            _ => Term::truth(true),
        }
    }
}

/// An `IntCC`, by its name.
pub fn compare(cc: &str, a: Term, b: Term) -> Term {
    let signed = cc.starts_with("Signed");
    match cc.trim_start_matches("Signed").trim_start_matches("Unsigned") {
        "Equal" => a.equals(b),
        "NotEqual" => !a.equals(b),
        "LessThan" => a.less(b, signed),
        "LessThanOrEqual" => a.at_most(b, signed),
        "GreaterThan" => b.less(a, signed),
        "GreaterThanOrEqual" => b.at_most(a, signed),
        _ => unreachable!("{cc}"),
    }
}

/// A `FloatCC`, by its name. It sees only how floats are ordered, so here a float is its place in
/// that order, and odd if it is a NaN.
fn compare_floats(cc: &str, a: Term, b: Term) -> Term {
    let unordered = a.bit(0) | b.bit(0);
    match cc {
        "Ordered" => !unordered,
        "Unordered" => unordered,
        "NotEqual" => unordered | !a.equals(b),
        _ if let Some(cc) = cc.strip_prefix("UnorderedOr") => unordered | compare(cc, a, b),
        _ => !unordered & compare(cc.trim_start_matches("Ordered"), a, b),
    }
}
