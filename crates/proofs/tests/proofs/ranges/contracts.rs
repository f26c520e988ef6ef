//! What each function of `Range` promises. Each is proved against the promises of those it calls.
//!
//! A range comes with a *member*: the number that the proof follows through the code. The
//! operations on members are CLIF's.

use crate::ir::compare;
use crate::rust::{GHOST, Val};
use crate::smt::Term;

pub fn width(range: &Val) -> u32 {
    range.field("bits").as_index() as u32
}

pub fn member(range: &Val) -> Term {
    range.field(GHOST).term()
}

pub fn field(range: &Val, name: &str) -> Term {
    range.field(name).term().resize(width(range), false)
}

pub fn is_aligned(x: Term, zeros: Term) -> Term {
    (x & !(Term::bits(u128::MAX, 32) << zeros).resize(x.width(), false)).has_value(0)
}

/// The two conditions for `x` to be in the range.
pub fn membership(range: &Val, x: Term) -> [Term; 2] {
    let distance = x - field(range, "low");
    [
        distance.at_most(field(range, "span"), false),
        is_aligned(distance, range.field("zeros").term()),
    ]
}

pub fn holds_its_member(range: &Val) -> Term {
    Term::all(membership(range, member(range)))
}

/// What every function keeps true of the fields.
pub fn is_well_formed(range: &Val) -> Term {
    let fits = |name| field(range, name).resize(32, false).equals(range.field(name).term());
    let (zeros, bits) = (range.field("zeros").term(), range.field("bits").term());
    fits("low")
        & fits("span")
        & zeros.at_most(bits, false)
        & is_aligned(field(range, "span"), zeros)
}

/// A range about which nothing is known, not even that it holds `member`.
pub fn any_range(name: &str, member: Term) -> Val {
    let width = member.width();
    let field = |field, width| (field, Val::word(Term::any(&format!("{name}_{field}"), width)));
    let fixed = [("bits", Val::u32(width)), (GHOST, Val::unsigned(member))];
    Val::record(
        "Range",
        [field("low", width), field("span", width), field("zeros", 6)].into_iter().chain(fixed),
    )
}

/// Any well-formed range that holds `member` if `condition` does.
pub fn promised_range(name: &str, member: Term, condition: Term) -> Val {
    let range = any_range(name, member);
    let fact = is_well_formed(&range) & condition.implies(holds_its_member(&range));
    for (name, width) in [("low", member.width()), ("span", member.width()), ("zeros", 6)] {
        range.field(name).term().resize(width, false).define(move || fact);
    }
    range
}

/// If the operands hold their members and the conditions hold, the result holds `member`.
pub struct Promise {
    pub conditions: Vec<Term>,
    pub member: Term,
}

/// The promise of a function that gives a range. One that makes a range out of numbers is asked
/// about `wanted`, which has 64 bits.
pub fn promise(name: &str, args: &[Val], wanted: Term) -> Option<Promise> {
    let (conditions, member) = match args {
        [bits @ Val::Int(_), numbers @ ..] => {
            let x = wanted.resize(bits.as_index() as u32, false);
            let number = |index: usize, width| {
                let int = numbers[index].as_int();
                int.term.resize(width, int.signed)
            };
            match name {
                "full" => (vec![], x),
                "exactly" => (vec![], number(0, x.width())),
                "aligned" => (vec![is_aligned(x, number(0, 32))], x),
                "between" => (
                    vec![number(0, 64).at_most(wanted, true), wanted.at_most(number(1, 64), true)],
                    x,
                ),
                "new" => {
                    let distance = x - number(0, x.width());
                    let is_near = distance.resize(64, false).at_most(number(1, 64), false);
                    (vec![is_near, is_aligned(distance, number(2, 32))], x)
                }
                _ => return None,
            }
        }
        [a, rest @ ..] => operation(name, member(a), rest, wanted)?,
        [] => return None,
    };
    Some(Promise { conditions, member })
}

fn operation(name: &str, x: Term, rest: &[Val], wanted: Term) -> Option<(Vec<Term>, Term)> {
    let width = x.width();
    let y = || member(&rest[0]);
    let number = || rest[0].term().resize(width, false);
    let signed = || rest[1].term().is(true);
    let count = || y() & x.like((width - 1).into());
    let result = match name {
        "offset" => x + number(),
        "add" => x + y(),
        "negate" => -x,
        "scale" => x * number(),
        "multiply" => x * y(),
        "shift_left" => x << count(),
        "shift_right" => x.shift_right(count(), signed()),
        "and" => x & y(),
        "xor" => x ^ y(),
        "resize" => x.resize(rest[0].as_index() as u32, signed()),
        "or" | "join" => {
            let (wanted, either) = (
                wanted.resize(width, false),
                if name == "or" { [x | y(), x ^ y()] } else { [x, y()] },
            );
            return Some((vec![Term::some(either.map(|it| it.equals(wanted)))], wanted));
        }
        "divide" | "remainder" => {
            let result = x.divide(y(), signed(), name == "remainder").resize(width, false);
            return Some((vec![!y().has_value(0)], result));
        }
        "meet" => return Some((vec![x.equals(y())], x)),
        "compared" => {
            return Some((vec![compare(&rest[0].as_record().variant, x, member(&rest[1]))], x));
        }
        _ => return None,
    };
    Some((vec![], result))
}

/// What `signed` and `unsigned` promise of the pair that they give.
pub fn are_bounds(bounds: &Val, range: &Val, signed: bool) -> Term {
    let [least, most] = ["0", "1"].map(|index| bounds.field(index).term());
    let floor = Term::bits(u128::from(signed) << (width(range) - 1), width(range));
    let within = |x: Term| least.at_most(x, true) & x.at_most(most, true);
    floor.resize(64, signed).at_most(least, true)
        & least.at_most(most, true)
        & most.at_most((!floor).resize(64, signed), true)
        & holds_its_member(range).implies(within(member(range).resize(64, signed)))
}

/// What `trailing_zeros` promises.
pub fn are_trailing_zeros(zeros: &Val, range: &Val) -> Term {
    zeros.term().at_most(range.field("bits").term(), false)
        & holds_its_member(range).implies(is_aligned(member(range), zeros.term()))
}
