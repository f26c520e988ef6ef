//! Rust values whose numbers and variants may be unknown.

use super::Closure;
use crate::smt::{EXACT, Term};
use std::fmt;
use std::rc::Rc;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IntType {
    pub bits: u32,
    pub signed: bool,
}

impl IntType {
    pub fn named(name: &str) -> Option<Self> {
        let signed = name.starts_with('i');
        let bits = name.strip_prefix(['i', 'u'])?;
        Some(Self { bits: if bits == "size" { 64 } else { bits.parse().ok()? }, signed })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Int {
    pub term: Term,
    pub signed: bool,
    /// A literal, or what `into` gives, is held exactly until its use decides its type.
    pub typed: bool,
}

impl Int {
    pub fn untyped(term: Term, signed: bool) -> Self {
        Self { term: term.resize(EXACT, signed), signed: true, typed: false }
    }

    pub fn ty(self) -> IntType {
        IntType { bits: self.term.width(), signed: self.signed }
    }

    pub fn cast(self, ty: IntType) -> Self {
        Self { term: self.term.resize(ty.bits, self.signed), signed: ty.signed, typed: true }
    }

    /// Whether a cast to `ty` keeps the number.
    pub fn fits(self, ty: IntType) -> Term {
        let cast = self.cast(ty);
        let negative = |int: Self| Term::truth(int.signed) & int.term.is_negative();
        cast.cast(self.ty()).term.equals(self.term) & negative(cast).equals(negative(self))
    }

    pub fn exact(self) -> Term {
        self.term.resize(EXACT, self.signed)
    }
}

/// A struct, or one variant of an enum.
#[derive(Clone, Debug)]
pub struct Record {
    pub ty: String,
    /// For a struct, its name again.
    pub variant: String,
    pub fields: Vec<(String, Val)>,
}

#[derive(Clone)]
pub enum Val {
    /// What code gives that is not reached, or that leaves by `return`.
    Never,
    Bool(Term),
    Int(Int),
    /// A tuple, an array or a slice.
    List(Vec<Val>),
    Record(Rc<Record>),
    /// A value of the word-level form, by its number.
    Value(usize),
    /// One of several that have different shapes. Exactly one of the conditions holds.
    Choice(Vec<(Term, Val)>),
    /// The items, each with the condition under which it is there.
    Iterator(Vec<(Term, Val)>),
    Closure(Rc<Closure>),
    /// A type and one of its functions.
    Function(String, String),
}

impl Val {
    pub const UNIT: Self = Self::List(Vec::new());

    pub fn unsigned(term: Term) -> Self {
        Self::Int(Int { term, signed: false, typed: true })
    }

    pub fn signed(term: Term) -> Self {
        Self::Int(Int { term, signed: true, typed: true })
    }

    /// A `u32`.
    pub fn word(term: Term) -> Self {
        Self::unsigned(term.resize(32, false))
    }

    pub fn literal(value: u128) -> Self {
        Self::Int(Int::untyped(Term::bits(value, EXACT), true))
    }

    pub fn u32(value: u32) -> Self {
        Self::unsigned(Term::bits(value.into(), 32))
    }

    pub fn usize(value: usize) -> Self {
        Self::unsigned(Term::bits(value as u128, 64))
    }

    pub fn truth(value: bool) -> Self {
        Self::Bool(Term::truth(value))
    }

    /// `path` is `Struct` or `Enum::Variant`.
    pub fn record<'a>(path: &str, fields: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        let (ty, variant) = path.split_once("::").unwrap_or((path, path));
        let fields = fields.into_iter().map(|(name, value)| (name.into(), value)).collect();
        Self::Record(Rc::new(Record { ty: ty.into(), variant: variant.into(), fields }))
    }

    pub fn some(value: Self) -> Self {
        Self::record("Option::Some", [("0", value)])
    }

    pub fn none() -> Self {
        Self::record("Option::None", [])
    }

    pub fn some_if(condition: Term, value: Self) -> Self {
        Self::select(condition, Self::some(value), Self::none())
    }

    /// When an `Option` is `Some`, and what it then holds.
    pub fn as_option(&self) -> (Term, Self) {
        let mut cases = self.cases().into_iter();
        let some = cases.find(|(_, case)| case.as_record().variant == "Some");
        some.map_or((Term::truth(false), Self::Never), |(when, some)| (when, some.field("0")))
    }

    pub fn as_record(&self) -> &Record {
        let Self::Record(record) = self else { panic!("{self:?} is no struct or enum") };
        record
    }

    pub fn as_int(&self) -> Int {
        let &Self::Int(int) = self else { panic!("{self:?} is no integer") };
        int
    }

    pub fn as_list(&self) -> &[Self] {
        let Self::List(items) = self else { panic!("{self:?} is no list") };
        items
    }

    pub fn as_index(&self) -> usize {
        self.term().constant().expect("an index or a length is fixed") as usize
    }

    /// The term of a `bool` or an integer.
    pub fn term(&self) -> Term {
        match self {
            &Self::Bool(term) => term,
            Self::Never => Term::truth(false),
            _ => self.as_int().term,
        }
    }

    pub fn field(&self, name: &str) -> Self {
        self.map(|case| match case {
            Self::List(items) => items[name.parse::<usize>().unwrap()].clone(),
            _ => {
                let field = case.as_record().fields.iter().find(|field| field.0 == name);
                field.unwrap_or_else(|| panic!("{case:?} has no field `{name}`")).1.clone()
            }
        })
    }

    pub fn with_field(&self, name: &str, value: Self) -> Self {
        let mut record = self.as_record().clone();
        record.fields.retain(|field| field.0 != name);
        record.fields.push((name.into(), value));
        Self::Record(Rc::new(record))
    }

    pub fn cases(&self) -> Vec<(Term, &Self)> {
        match self {
            Self::Never => Vec::new(),
            Self::Choice(cases) => cases.iter().map(|(when, case)| (*when, case)).collect(),
            _ => vec![(Term::truth(true), self)],
        }
    }

    /// Applies `function` to each value that this can be.
    pub fn map(&self, mut function: impl FnMut(&Self) -> Self) -> Self {
        Self::first_of(self.cases().into_iter().map(|(when, case)| (when, function(case))))
    }

    /// The first value whose condition holds, or else the last.
    pub fn first_of(cases: impl IntoIterator<Item = (Term, Self)>) -> Self {
        let cases = Vec::from_iter(cases).into_iter();
        cases.rfold(Self::Never, |rest, (when, value)| Self::select(when, value, rest))
    }

    pub fn select(condition: Term, yes: Self, no: Self) -> Self {
        match (&yes, &no) {
            (Self::Never, _) => return no,
            (_, Self::Never) => return yes,
            _ if condition.is(true) => return yes,
            _ if condition.is(false) => return no,
            _ => {}
        }
        let mut cases: Vec<(Term, Self)> =
            yes.cases().into_iter().map(|(when, case)| (condition & when, case.clone())).collect();
        for (when, case) in no.cases() {
            match cases.iter_mut().find(|(_, other)| other.has_shape_of(case)) {
                Some((either, merged)) => {
                    *either = *either | !condition & when;
                    *merged = merged.merge(condition, case);
                }
                None => cases.push((!condition & when, case.clone())),
            }
        }
        if cases.len() == 1 { cases.remove(0).1 } else { Self::Choice(cases) }
    }

    fn has_shape_of(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Bool(_), Self::Bool(_)) | (Self::Int(_), Self::Int(_)) => true,
            (Self::List(a), Self::List(b)) => a.len() == b.len(),
            (Self::Record(a), Self::Record(b)) => a.variant == b.variant,
            (Self::Value(a), Self::Value(b)) => a == b,
            _ => false,
        }
    }

    fn merge(&self, condition: Term, other: &Self) -> Self {
        let select = |a: &Self, b: &Self| Self::select(condition, a.clone(), b.clone());
        match (self, other) {
            (&Self::Bool(a), &Self::Bool(b)) => Self::Bool(condition.select(a, b)),
            (&Self::Int(a), &Self::Int(b)) => {
                assert!(
                    !(a.typed && b.typed) || a.ty() == b.ty(),
                    "{a:?} and {b:?} differ in type"
                );
                let model = if a.typed { a } else { b };
                let [a, b] = [a, b].map(|int| int.cast(model.ty()).term);
                Self::Int(Int { term: condition.select(a, b), ..model })
            }
            (Self::List(a), Self::List(b)) => {
                Self::List(a.iter().zip(b).map(|(a, b)| select(a, b)).collect())
            }
            (Self::Record(a), _) => {
                let merge =
                    |(name, a): &(String, Self)| (name.clone(), select(a, &other.field(name)));
                let fields = a.fields.iter().map(merge).collect();
                Self::Record(Rc::new(Record { fields, ..Record::clone(a) }))
            }
            _ => self.clone(),
        }
    }
}

impl fmt::Debug for Val {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Never => write!(f, "no value"),
            Self::Bool(_) => write!(f, "a `bool`"),
            Self::Int(_) => write!(f, "an integer"),
            Self::List(items) => items.fmt(f),
            Self::Record(record) => write!(f, "`{}`", record.variant),
            Self::Value(number) => write!(f, "v{number}"),
            Self::Choice(cases) => write!(f, "one of {} values", cases.len()),
            Self::Iterator(_) => write!(f, "an iterator"),
            Self::Closure(_) | Self::Function(..) => write!(f, "a function"),
        }
    }
}
