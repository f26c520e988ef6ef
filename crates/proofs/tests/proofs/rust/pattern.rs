//! Patterns and equality.

use super::expression::{member_name, names_an_item};
use super::{GHOST, Machine, Val};
use crate::smt::Term;
use syn::{BinOp, Pat};

impl Machine {
    /// Binds the pattern's variables, and gives the condition under which it matches.
    pub(super) fn destructure(&mut self, pattern: &'static Pat, value: &Val) -> Term {
        match pattern {
            Pat::Wild(_) => return Term::truth(true),
            Pat::Reference(inner) => return self.destructure(&inner.pat, value),
            Pat::Paren(inner) => return self.destructure(&inner.pat, value),
            Pat::Type(typed) => {
                let value = self.coerce(value.clone(), &typed.ty);
                return self.destructure(&typed.pat, &value);
            }
            Pat::Ident(name) if !names_an_item(&name.ident.to_string()) => {
                self.bind(&name.ident.to_string(), value.clone());
                let inner = name.subpat.as_ref();
                return inner.map_or(Term::truth(true), |inner| self.destructure(&inner.1, value));
            }
            Pat::Or(or) => {
                return self
                    .alternatives(or.cases.iter().map(|case| (Term::truth(true), case, value)));
            }
            _ => {}
        }
        if let Val::Choice(_) | Val::Never = value {
            return self
                .alternatives(value.cases().into_iter().map(|(when, v)| (when, pattern, v)));
        }
        let is = |name: &syn::Ident| {
            let record = value.as_record();
            *name == record.variant || name == "Self"
        };
        let is_path = |path: &syn::Path| is(&path.segments.last().unwrap().ident);
        match pattern {
            Pat::Ident(name) => Term::truth(is(&name.ident)),
            Pat::Path(path) => Term::truth(is_path(&path.path)),
            Pat::Struct(record) if is_path(&record.path) => {
                Term::all(record.fields.iter().map(|field| {
                    self.destructure(&field.pat, &value.field(&member_name(&field.member)))
                }))
            }
            Pat::TupleStruct(record) if is_path(&record.path) => {
                let fields = record.elems.iter().zip(&value.as_record().fields);
                Term::all(fields.map(|(pattern, field)| self.destructure(pattern, &field.1)))
            }
            Pat::Struct(_) | Pat::TupleStruct(_) => Term::truth(false),
            Pat::Tuple(syn::PatTuple { elems, .. }) | Pat::Slice(syn::PatSlice { elems, .. }) => {
                assert!(!elems.iter().any(|it| matches!(it, Pat::Rest(_))), "`..` in a list");
                let items = value.as_list();
                if items.len() != elems.len() {
                    return Term::truth(false);
                }
                Term::all(elems.iter().zip(items).map(|(it, item)| self.destructure(it, item)))
            }
            Pat::Lit(literal) => {
                let literal = self.literal(&literal.lit);
                self.equal(value, &literal)
            }
            Pat::Range(range) => {
                let range = self.range(range);
                self.range_contains(&range, value)
            }
            _ => panic!("the proofs cannot run the pattern {pattern:?}"),
        }
    }

    /// Matches if any of the patterns matches its value under its condition.
    fn alternatives<'a>(
        &mut self,
        cases: impl Iterator<Item = (Term, &'static Pat, &'a Val)>,
    ) -> Term {
        let (depth, mut matched, mut bound) = (self.frame.variables.len(), Vec::new(), Vec::new());
        for (when, pattern, value) in cases {
            let when = when & self.destructure(pattern, value);
            let variables = self.frame.variables.split_off(depth);
            if !when.is(false) {
                matched.push(when);
                bound.push(variables);
            }
        }
        for (name, _) in bound.first().into_iter().flatten() {
            let of =
                |case: &Vec<(String, Val)>| case.iter().find(|it| it.0 == *name).unwrap().1.clone();
            self.bind(name, Val::first_of(matched.iter().copied().zip(bound.iter().map(of))));
        }
        Term::some(matched)
    }

    /// `a == b`, as a derived `PartialEq` has it.
    pub fn equal(&mut self, a: &Val, b: &Val) -> Term {
        match (a, b) {
            (Val::Choice(_) | Val::Never, _) => {
                Term::some(a.cases().into_iter().map(|(when, a)| when & self.equal(a, b)))
            }
            (_, Val::Choice(_) | Val::Never) => self.equal(b, a),
            (&Val::Bool(a), &Val::Bool(b)) => a.equals(b),
            (&Val::Int(a), &Val::Int(b)) => {
                self.operate(BinOp::Eq(Default::default()), a, b).term()
            }
            (Val::Value(_), Val::Value(_)) => {
                self.call("Value::eq", &[a.clone(), b.clone()]).term()
            }
            (Val::List(a), Val::List(b)) if a.len() == b.len() => {
                Term::all(a.iter().zip(b).map(|(a, b)| self.equal(a, b)))
            }
            (Val::Record(a), Val::Record(other)) if a.variant == other.variant => {
                let fields = a.fields.iter().filter(|field| field.0 != GHOST);
                Term::all(fields.map(|(name, a)| self.equal(a, &b.field(name))))
            }
            (Val::List(_), Val::List(_)) | (Val::Record(_), Val::Record(_)) => Term::truth(false),
            _ => panic!("the proofs cannot compare {a:?} with {b:?}"),
        }
    }
}
