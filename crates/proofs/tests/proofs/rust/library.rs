//! Calls, and the parts of the standard library and of Cranelift that the proved code uses.

use super::{Int, IntType, Machine, Val};
use crate::smt::Term;
use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use std::fmt::Debug;
use std::slice::from_ref;
use syn::BinOp;

impl Machine {
    pub(super) fn call_path(&mut self, ty: &str, name: &str, args: &[Val]) -> Val {
        match (IntType::named(ty), name, args) {
            (_, "Some", [value]) => Val::some(value.clone()),
            (Some(ty), "from", [value]) => Val::Int(self.number(value).cast(ty)),
            // The proved code tells a `Result` from an `Option` only to convert it.
            (Some(ty), "try_from", &[Val::Int(int)]) => {
                Val::some_if(int.fits(ty), Val::Int(int.cast(ty)))
            }
            (Some(ty), _, [receiver, args @ ..]) => {
                let receiver = self.give_type(receiver.as_int(), ty);
                self.integer_method(receiver, name, args)
            }
            (_, "min_by_key" | "max_by_key", [a, b, key]) if ty == "cmp" => {
                let [x, y] = [a, b].map(|value| self.invoke(key, from_ref(value)).as_int());
                let descending = y.term.less(x.term, x.signed);
                let (yes, no) = if name == "min_by_key" { (b, a) } else { (a, b) };
                Val::select(descending, yes.clone(), no.clone())
            }
            _ if ty.is_empty() => self.call(name, args),
            _ => self.call(&format!("{ty}::{name}"), args),
        }
    }

    pub fn method(&mut self, receiver: &Val, name: &str, args: &[Val]) -> Val {
        let with_receiver = || [from_ref(receiver), args].concat();
        match receiver {
            _ if matches!(name, "clone" | "copied" | "ok") => receiver.clone(),
            Val::Never | Val::Choice(_) => {
                self.each(receiver, |this, it| this.method(it, name, args))
            }
            &Val::Int(int) => self.integer_method(int, name, args),
            &Val::Bool(truth) => match (name, args) {
                ("into", []) => Val::Int(Int::untyped(truth.as_number(1), false)),
                ("then_some", [value]) => Val::some_if(truth, value.clone()),
                ("then", [make]) => {
                    Val::some_if(truth, self.when(truth, |it| it.invoke(make, &[])))
                }
                _ => panic!("the proofs do not know `bool::{name}`"),
            },
            Val::List(items) => self.slice_method(items, name, args),
            Val::Iterator(items) => self.iterator_method(items, name, args),
            Val::Record(record) => match &*record.ty {
                "Option" => self.option_method(record.fields.first().map(|it| &it.1), name, args),
                ".." if name == "contains" => Val::Bool(self.range_contains(receiver, &args[0])),
                ".." => self.iterator_method(&counted(receiver), name, args),
                "IntCC" if name == "unsigned" => {
                    condition("IntCC", IntCC::all(), receiver, IntCC::unsigned)
                }
                "IntCC" => condition("IntCC", IntCC::all(), receiver, condition_method(name)),
                "FloatCC" => condition("FloatCC", FloatCC::all(), receiver, condition_method(name)),
                ty => self.call(&format!("{ty}::{name}"), &with_receiver()),
            },
            _ => panic!("the proofs do not know the method `{name}` of {receiver:?}"),
        }
    }

    pub(super) fn range_contains(&mut self, range: &Val, value: &Val) -> Term {
        let mut check = |bound: &str, op| match range.field(bound) {
            Val::Int(bound) => self.operate(op, value.as_int(), bound).term(),
            _ => Term::truth(true),
        };
        let below = match range.field("closed").term().is(true) {
            true => BinOp::Le(Default::default()),
            false => BinOp::Lt(Default::default()),
        };
        check("start", BinOp::Ge(Default::default())) & check("end", below)
    }

    fn option_method(&mut self, held: Option<&Val>, name: &str, args: &[Val]) -> Val {
        let mut apply = |function| held.map(|held| self.invoke(function, from_ref(held)));
        match (name, args) {
            ("is_some", []) => Val::truth(held.is_some()),
            ("is_none", []) => Val::truth(held.is_none()),
            ("unwrap_or", [default]) => match (held, default) {
                (Some(held), _) => held.clone(),
                (None, default) => default.clone(),
            },
            ("map", [function]) => apply(function).map_or(Val::none(), Val::some),
            ("map_or", [default, function]) => apply(function).unwrap_or(default.clone()),
            ("and_then", [function]) => apply(function).unwrap_or(Val::none()),
            ("is_some_and", [test]) => apply(test).unwrap_or(Val::truth(false)),
            ("filter", [test]) => match (apply(test), held) {
                (Some(kept), Some(held)) => Val::some_if(kept.term(), held.clone()),
                _ => Val::none(),
            },
            ("expect", [_]) => {
                self.require(Term::truth(held.is_some()));
                held.cloned().unwrap_or(Val::Never)
            }
            _ => panic!("the proofs do not know `Option::{name}`"),
        }
    }

    fn slice_method(&mut self, items: &[Val], name: &str, args: &[Val]) -> Val {
        let option = |item: Option<&Val>| item.cloned().map_or(Val::none(), Val::some);
        let list = |items: &[Val]| Val::List(items.to_vec());
        match (name, args) {
            ("len", []) => Val::usize(items.len()),
            ("first", []) => option(items.first()),
            ("last", []) => option(items.last()),
            ("get", [index]) => option(items.get(index.as_index())),
            ("iter" | "into_iter", []) => Val::Iterator(present(items.iter().cloned())),
            ("map", [function]) => {
                Val::List(items.iter().map(|item| self.invoke(function, from_ref(item))).collect())
            }
            ("contains", [value]) => {
                Val::Bool(Term::some(items.iter().map(|it| self.equal(it, value))))
            }
            ("split_at", [index]) => {
                let (front, back) = items.split_at(index.as_index());
                Val::List(vec![list(front), list(back)])
            }
            ("split_last", []) => option(
                items
                    .split_last()
                    .map(|(last, rest)| Val::List(vec![last.clone(), list(rest)]))
                    .as_ref(),
            ),
            ("index", [range @ Val::Record(_)]) => {
                assert!(range.field("closed").term().is(false));
                let bound = |name, default| match range.field(name) {
                    bound @ Val::Int(_) => bound.as_index(),
                    _ => default,
                };
                list(&items[bound("start", 0)..bound("end", items.len())])
            }
            ("index", [index]) => {
                self.require(Term::truth(index.as_index() < items.len()));
                items.get(index.as_index()).cloned().unwrap_or(Val::Never)
            }
            _ => panic!("the proofs do not know the slice method `{name}`"),
        }
    }

    /// Adapters run at once, so they may find a panic that a lazy one would never reach.
    fn iterator_method(&mut self, items: &[(Term, Val)], name: &str, args: &[Val]) -> Val {
        let mut apply = |function: &Val| {
            let call = |(when, item): &(Term, Val)| {
                (*when, self.when(*when, |this| this.invoke(function, from_ref(item))))
            };
            items.iter().map(call).collect::<Vec<_>>()
        };
        let mut passing = |test: &Val| {
            let results = apply(test).into_iter().zip(items);
            Vec::from_iter(results.map(|((when, kept), item)| (when & kept.term(), item.1.clone())))
        };
        let fixed = || {
            assert!(items.iter().all(|item| item.0.is(true)), "`{name}` after a filter");
            items.iter().map(|item| item.1.clone())
        };
        match (name, args) {
            ("filter", [test]) => Val::Iterator(passing(test)),
            ("any", [test]) => Val::Bool(Term::some(passing(test).iter().map(|item| item.0))),
            ("find", [test]) => {
                let found = passing(test).into_iter().map(|(when, item)| (when, Val::some(item)));
                Val::first_of(found.chain([(Term::truth(true), Val::none())]))
            }
            ("map", [function]) => Val::Iterator(apply(function)),
            ("skip", [count]) => Val::Iterator(present(fixed().skip(count.as_index()))),
            ("nth", [index]) => fixed().nth(index.as_index()).map_or(Val::none(), Val::some),
            ("zip", [other]) => {
                let pairs =
                    fixed().zip(other.as_list()).map(|(a, b)| Val::List(vec![a, b.clone()]));
                Val::Iterator(present(pairs))
            }
            ("fold", [first, step]) => {
                fixed().fold(first.clone(), |a, b| self.invoke(step, &[a, b]))
            }
            ("rfold", [first, step]) => {
                fixed().rfold(first.clone(), |a, b| self.invoke(step, &[a, b]))
            }
            ("try_fold", [first, step]) => {
                fixed().fold(Val::some(first.clone()), |so_far, item| {
                    let (going, so_far) = so_far.as_option();
                    let next = self.when(going, |this| this.invoke(step, &[so_far, item]));
                    Val::select(going, next, Val::none())
                })
            }
            _ => panic!("the proofs do not know `Iterator::{name}`"),
        }
    }
}

fn present(items: impl Iterator<Item = Val>) -> Vec<(Term, Val)> {
    items.map(|item| (Term::truth(true), item)).collect()
}

/// The items of a range whose bounds are fixed.
fn counted(range: &Val) -> Vec<(Term, Val)> {
    let (start, end) = (range.field("start"), range.field("end"));
    let model = if start.as_int().typed { start.as_int() } else { end.as_int() };
    let end = end.as_index() + usize::from(range.field("closed").term().is(true));
    let item = |index: usize| Val::Int(Int { term: model.term.like(index as u128), ..model });
    present((start.as_index()..end).map(item))
}

fn condition_method<C: CondCode>(name: &str) -> fn(C) -> C {
    match name {
        "complement" => C::complement,
        "swap_args" => C::swap_args,
        _ => panic!("the proofs do not know `CondCode::{name}`"),
    }
}

/// Has Cranelift's own function change a condition code.
fn condition<C: Copy + Debug>(ty: &str, all: &[C], code: &Val, change: fn(C) -> C) -> Val {
    let code = all.iter().find(|it| format!("{it:?}") == code.as_record().variant).unwrap();
    Val::record(&format!("{ty}::{:?}", change(*code)), [])
}
