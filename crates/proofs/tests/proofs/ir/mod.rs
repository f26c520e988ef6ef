//! A function of the word-level form about which nothing is known, for the compiler's code to read.

mod meaning;
mod vector;

pub use meaning::{Contents, Meaning, compare, extend, shapes};
pub use vector::bits;

use crate::rust::{IntType, Machine, Sources, Val, type_name};
use crate::smt::{Sort, Term};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::rc::Rc;

/// The most arguments that an unknown instruction has: those of a comparison of four words.
const MOST_ARGS: usize = 8;

#[derive(Clone)]
struct Node {
    contents: Contents,
    /// Its `ValueData`, once that has been asked for.
    data: Option<Val>,
    /// All the arguments that it may have.
    args: Vec<Val>,
    known: Option<Val>,
}

/// The values that a proof has met. Each could be any operation on further unknown values.
///
/// What an operation means is tied to the condition that the value is that operation, so a claim
/// assumes it only if some code looked for that operation.
#[derive(Clone)]
pub struct Graph {
    pub width: u32,
    sources: Sources,
    nodes: Rc<RefCell<Vec<Node>>>,
    same: Rc<RefCell<FxHashMap<[usize; 2], Term>>>,
}

impl Graph {
    /// A machine in which [`Self::function`] is the new graph.
    pub fn new(sources: &Sources, width: u32) -> (Self, Machine) {
        let graph =
            Self { width, sources: sources.clone(), nodes: Rc::default(), same: Rc::default() };
        let mut machine = Machine::new(sources);
        let mut model = |name, model: fn(&Self, &mut Machine, &[Val]) -> Val| {
            let graph = graph.clone();
            machine.model(name, move |machine, args| model(&graph, machine, args));
        };
        model("Function::index", |graph, _, args| args[1].map(|value| graph.data(value)));
        model("Value::eq", |graph, _, args| Val::Bool(graph.same(&args[0], &args[1])));
        model("Function::as_vector", |graph, _, args| {
            args[1].map(|value| {
                Val::some_if(
                    graph.is(value, "VectorConst"),
                    Val::unsigned(graph.contents(value).vector),
                )
            })
        });
        model("Function::vector_constant", |graph, _, args| {
            graph.add(Contents { vector: args[1].term(), ..Contents::any(graph.width) })
        });
        model("Builder::word", |graph, machine, args| {
            let bits = machine.give_type(args[1].as_int(), IntType { bits: 32, signed: false });
            graph.add(Contents::word(bits.term.resize(graph.width, false)))
        });
        model("Builder::value", |graph, machine, args| {
            machine.each(&args[3], |machine, operands| {
                graph.build(machine, &args[1], operands.as_list())
            })
        });
        // The proofs of known bits show that whatever this gives is right.
        model("KnownBitsAnalysis::get", |graph, _, args| args[2].map(|value| graph.known(value)));
        (graph, machine)
    }

    pub fn function() -> Val {
        Val::record("Function", [])
    }

    /// A target with this word, which may or may not have each feature.
    pub fn target(&self) -> Val {
        let feature = |name| (name, Val::Bool(Term::variable(name, Sort::Bool)));
        let word = ("word_bits", Val::u32(self.width));
        Val::record("TargetModel", [word, feature("barrel_shifter"), feature("saturate")])
    }

    pub fn analysis(&self) -> Val {
        let mask = Val::word(Term::bits(u128::MAX, self.width));
        Val::record("KnownBitsAnalysis", [("width", Val::u32(self.width)), ("mask", mask)])
    }

    pub fn builder(&self) -> Val {
        let (func, target) = (Self::function(), self.target());
        Val::record("Builder", [("func", func), ("target", target), ("known", self.analysis())])
    }

    fn add(&self, contents: Contents) -> Val {
        let mut nodes = self.nodes.borrow_mut();
        nodes.push(Node { contents, data: None, args: Vec::new(), known: None });
        Val::Value(nodes.len() - 1)
    }

    pub fn value(&self) -> Val {
        self.add(Contents::any(self.width))
    }

    fn node<T>(&self, value: &Val, access: impl FnOnce(&mut Node) -> T) -> T {
        access(&mut self.nodes.borrow_mut()[number(value)])
    }

    pub fn contents(&self, value: &Val) -> Contents {
        let cases = value.cases().into_iter().rev();
        let cases = cases.map(|(when, value)| (when, self.node(value, |node| node.contents)));
        cases.reduce(|rest, (when, it)| (when, it.select(when, rest.1))).expect("a value").1
    }

    /// An instruction whose operation is given, on unknown values.
    pub fn instruction(&self, op: &Val, arg_count: usize) -> (Val, Vec<Val>) {
        let (inst, args) = (self.value(), Vec::from_iter((0..arg_count).map(|_| self.value())));
        let data = value_data(op.clone(), Val::List(args.clone()));
        self.node(&inst, |node| node.data = Some(data));
        (inst, args)
    }

    pub fn meaning(&self, op: &Val, args: &[Val]) -> Option<Meaning> {
        Meaning::of(op, &Vec::from_iter(args.iter().map(|arg| self.contents(arg))), self.width)
    }

    /// What the builder makes. It may simplify that, so the new value's own operation is unknown.
    fn build(&self, machine: &mut Machine, op: &Val, args: &[Val]) -> Val {
        machine.each(op, |machine, op| {
            let meaning = self.meaning(op, args);
            machine.require(meaning.as_ref().map_or(Term::truth(false), |it| it.valid));
            meaning.map_or(Val::Never, |meaning| self.add(meaning.results[0]))
        })
    }

    /// When the value's operation is this variant of `Op`.
    pub fn is(&self, value: &Val, variant: &str) -> Term {
        let op = self.data(value).field("op");
        Term::some(
            op.cases().iter().filter(|it| it.1.as_record().variant == variant).map(|it| it.0),
        )
    }

    /// The argument at an index, if the value has so many, and otherwise any value.
    pub fn arg(&self, value: &Val, index: usize) -> Val {
        self.data(value);
        self.node(value, |node| node.args[index].clone())
    }

    pub fn data(&self, value: &Val) -> Val {
        if let Some(data) = self.node(value, |node| node.data.clone()) {
            return data;
        }
        let args = Vec::from_iter((0..MOST_ARGS).map(|_| self.value()));
        let (contents, count) = (self.contents(value), Term::any("arg_count", 4));
        let lists = (0..=MOST_ARGS).map(|length| Val::List(args[..length].to_vec()));
        let lists = Val::Choice(numbered(count, MOST_ARGS + 1).zip(lists).collect());
        let operands = Rc::<[_]>::from_iter(args.iter().map(|arg| self.contents(arg)));
        let width = self.width;
        // The condition `when` says that the value is `op`, provided that `outer` holds.
        let define = move |when: Term, tag: Term, outer: Term, op: Option<Val>| {
            let operands = operands.clone();
            when.define(move || {
                let meanings = op.iter().flat_map(|op| {
                    shapes(op, width).into_iter().filter_map(|(length, _)| {
                        Some((length, Meaning::of(op, operands.get(..length)?, width)?))
                    })
                });
                let holds = meanings.map(|(length, meaning)| {
                    count.has_value(length as u128) & meaning.valid & meaning.gives(contents)
                });
                let holds = holds.reduce(|a, b| a | b).unwrap_or(Term::truth(true));
                when.equals(tag) & (outer & when).implies(holds)
            });
        };
        let ops = self.ops();
        let tags = numbered(Term::any("op", 8), ops.len());
        let ops = ops.into_iter().zip(tags).map(|(op, tag)| {
            let variant = op.as_record().variant.clone();
            let when = Term::variable(&format!("v{}_is_{variant}", number(value)), Sort::Bool);
            let op = match &*variant {
                "Const" => op.with_field("bits", Val::word(contents.word)),
                "Vector" => {
                    let kinds = op.field("op");
                    let kinds = kinds.cases().into_iter().map(|(tag, kind)| {
                        let is_kind = Term::variable(&kind.as_record().variant, Sort::Bool);
                        define(is_kind, tag, when, Some(op.with_field("op", kind.clone())));
                        (is_kind, kind.clone())
                    });
                    op.with_field("op", Val::Choice(kinds.collect()))
                }
                _ => op,
            };
            define(when, tag, Term::truth(true), (variant != "Vector").then(|| op.clone()));
            (when, op)
        });
        let data = value_data(Val::Choice(ops.collect()), lists);
        self.node(value, |node| (node.data, node.args) = (Some(data.clone()), args));
        data
    }

    /// Every variant of `Op`, with unknown fields.
    pub fn ops(&self) -> Vec<Val> {
        self.variants("Op")
    }

    fn variants(&self, ty: &str) -> Vec<Val> {
        let variant = |variant: &syn::Variant| {
            let name = |(index, field): (usize, &syn::Field)| {
                field.ident.as_ref().map_or(index.to_string(), ToString::to_string)
            };
            let names = Vec::from_iter(variant.fields.iter().enumerate().map(name));
            let fields = names.iter().zip(&variant.fields);
            let fields = fields.map(|(name, it)| (&**name, self.unknown(name, &type_name(&it.ty))));
            Val::record(&format!("{ty}::{}", variant.ident), fields)
        };
        self.sources.variants(ty).into_iter().map(variant).collect()
    }

    /// Any value of a type that an operation holds.
    pub fn unknown(&self, name: &str, ty: &str) -> Val {
        let named = |variant: String| Val::record(&format!("{ty}::{variant}"), []);
        let variants = match ty {
            "bool" => return Val::Bool(Term::variable(name, Sort::Bool)),
            "Access" => return Val::record(ty, [("width", self.unknown("width", "Width"))]),
            "IntCC" => IntCC::all().iter().map(|cc| named(format!("{cc:?}"))).collect(),
            "FloatCC" => FloatCC::all().iter().map(|cc| named(format!("{cc:?}"))).collect(),
            "Width" | "Shift" | "VectorOp" => self.variants(ty),
            _ => {
                // A name, such as a symbol's, is known by its address.
                let ty = IntType::named(ty).unwrap_or(IntType { bits: self.width, signed: false });
                let term = Term::any(name, ty.bits);
                return if ty.signed { Val::signed(term) } else { Val::unsigned(term) };
            }
        };
        Val::Choice(numbered(Term::any(name, 8), variants.len()).zip(variants).collect())
    }

    /// When two values are one. All that follows is that they hold the same.
    fn same(&self, a: &Val, b: &Val) -> Term {
        let pair = [number(a).min(number(b)), number(a).max(number(b))];
        if pair[0] == pair[1] {
            return Term::truth(true);
        }
        let equal = self.contents(a).equals(self.contents(b));
        *self.same.borrow_mut().entry(pair).or_insert_with(|| {
            let same = Term::variable(&format!("v{}_is_v{}", pair[0], pair[1]), Sort::Bool);
            same.define(move || same.implies(equal));
            same
        })
    }

    /// Any `KnownBits` that are true of the value.
    pub fn known(&self, value: &Val) -> Val {
        self.node(value, |node| {
            let word = node.contents.word;
            let make = || {
                let (zeros, signs) = (Term::any("zeros", self.width), Term::any("signs", 6));
                zeros.define(move || (zeros & word).has_value(0));
                signs.define(move || has_sign_bits(word, signs.resize(32, false)));
                Val::record("KnownBits", [("zeros", Val::word(zeros)), ("signs", Val::word(signs))])
            };
            node.known.get_or_insert_with(make).clone()
        })
    }
}

/// Whether the top `count` bits of `word` are equal, and there are from one to all of them.
pub fn has_sign_bits(word: Term, count: Term) -> Term {
    let width = word.width();
    let top = word.shift_right(word.like(width.into()) - count.resize(width, false), true);
    (count - count.like(1)).less(count.like(width.into()), false)
        & (top.has_value(0) | top.has_value(u128::MAX))
}

fn number(value: &Val) -> usize {
    let &Val::Value(number) = value else { panic!("{value:?} is no `Value`") };
    number
}

fn value_data(op: Val, args: Val) -> Val {
    Val::record("ValueData", [("op", op), ("ty", Val::UNIT), ("args", args)])
}

/// Conditions on `tag`, of which exactly one holds.
fn numbered(tag: Term, count: usize) -> impl Iterator<Item = Term> {
    let last = tag.like(count as u128 - 1).at_most(tag, false);
    (0..count - 1).map(move |index| tag.has_value(index as u128)).chain([last])
}
