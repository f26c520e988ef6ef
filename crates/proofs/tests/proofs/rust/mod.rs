//! Runs the compiler's own Rust source on symbolic values.
//!
//! Both arms of a branch run, each under its condition, and their results are merged. Whatever
//! would panic, an overflow included, is collected for the proof to rule out. Loops must have a
//! fixed length, and only local variables can change. Any other Rust is refused with a panic that
//! names it, so code that outgrows this subset fails its proof.

mod expression;
mod integers;
mod library;
mod pattern;
mod sources;
mod value;

pub use sources::{Sources, type_name};
pub use value::{Int, IntType, Val};

use crate::smt::Term;
use rustc_hash::FxHashMap;
use sources::{File, Function};
use std::rc::Rc;

/// A field that a proof adds to a struct, and that the code does not see.
pub const GHOST: &str = "ghost field";

/// Stands in for a function, and is given its arguments, the receiver first.
type Model = Rc<dyn Fn(&mut Machine, &[Val]) -> Val>;

/// The state of one call.
#[derive(Clone)]
struct Frame {
    file: &'static File,
    self_type: String,
    /// The enum whose variants are in scope.
    imported: String,
    variables: Vec<(String, Val)>,
    /// How many of the variables a closure has only copies of.
    captured: usize,
    /// When the call itself happens.
    entered: Term,
    /// When, given the call, control is at this point.
    live: Term,
    returns: Vec<(Term, Val)>,
}

pub struct Closure {
    frame: Frame,
    code: &'static syn::ExprClosure,
}

pub struct Machine {
    pub sources: Sources,
    models: FxHashMap<String, Model>,
    frame: Frame,
    /// When what has run so far panics.
    pub panics: Term,
    /// The last value that each name was bound to, for a proof to make a step about.
    pub latest: FxHashMap<String, Val>,
}

impl Machine {
    pub fn new(sources: &Sources) -> Self {
        let frame = Frame::new(sources.root(), "", Term::truth(true));
        let (models, latest) = Default::default();
        Self { sources: sources.clone(), models, latest, frame, panics: Term::truth(false) }
    }

    /// Has `model` run in place of `Type::function`.
    pub fn model(&mut self, name: &str, model: impl Fn(&mut Self, &[Val]) -> Val + 'static) {
        self.models.insert(name.into(), Rc::new(model));
    }

    /// Calls `function` or `Type::function`.
    pub fn call(&mut self, name: &str, args: &[Val]) -> Val {
        if let Some(model) = self.models.get(name).cloned() {
            return model(self, args);
        }
        self.call_source(name, args)
    }

    /// As [`Self::call`], even if there is a model.
    pub fn call_source(&mut self, name: &str, args: &[Val]) -> Val {
        let function = self.sources.function(name, self.frame.file);
        self.run(&function, args)
    }

    /// Calls a trait's function, as one of these types or macros implements it.
    pub fn call_trait(&mut self, owners: &[&str], name: &str, args: &[Val]) -> Val {
        let function = self.sources.trait_function(owners, name);
        self.run(&function, args)
    }

    /// When control is here.
    pub fn reached(&self) -> Term {
        self.frame.entered & self.frame.live
    }

    /// Records that the code panics here unless `condition` holds.
    pub fn require(&mut self, condition: Term) {
        self.panics = self.panics | self.reached() & !condition;
    }

    /// Runs `body` as code that is reached only if `condition` holds.
    pub fn when(&mut self, condition: Term, body: impl FnOnce(&mut Self) -> Val) -> Val {
        let before = self.frame.live;
        let entry = before & condition;
        if entry.is(false) {
            return Val::Never;
        }
        self.frame.live = entry;
        let value = body(self);
        let left = self.frame.live;
        self.frame.live = if left == entry { before } else { before & !condition | left };
        value
    }

    /// Runs `body` on each value that `value` can be.
    pub fn each(&mut self, value: &Val, mut body: impl FnMut(&mut Self, &Val) -> Val) -> Val {
        let cases = value.cases().into_iter();
        Val::first_of(cases.map(|(when, case)| (when, self.when(when, |this| body(this, case)))))
    }

    fn run(&mut self, function: &Function, args: &[Val]) -> Val {
        let frame = Frame::new(function.file, &function.self_type, self.reached());
        assert_eq!(args.len(), function.signature.inputs.len(), "{}", function.signature.ident);
        self.enter(frame, &function.signature.output, |this| {
            for (input, arg) in function.signature.inputs.iter().zip(args) {
                match input {
                    syn::FnArg::Receiver(_) => this.bind("self", arg.clone()),
                    syn::FnArg::Typed(input) => {
                        let arg = this.coerce(arg.clone(), &input.ty);
                        this.destructure(&input.pat, &arg);
                    }
                }
            }
            this.block(function.body)
        })
    }

    /// Calls a closure, or a function that was named as a value.
    fn invoke(&mut self, callee: &Val, args: &[Val]) -> Val {
        let closure = match callee {
            Val::Closure(closure) => closure,
            Val::Function(ty, name) => return self.call_path(ty, name, args),
            _ => panic!("{callee:?} cannot be called"),
        };
        let frame = Frame {
            captured: closure.frame.variables.len(),
            entered: self.reached(),
            live: Term::truth(true),
            returns: Vec::new(),
            ..closure.frame.clone()
        };
        self.enter(frame, &closure.code.output, |this| {
            for (pattern, arg) in closure.code.inputs.iter().zip(args) {
                this.destructure(pattern, arg);
            }
            this.eval(&closure.code.body)
        })
    }

    fn enter(
        &mut self,
        frame: Frame,
        output: &'static syn::ReturnType,
        body: impl FnOnce(&mut Self) -> Val,
    ) -> Val {
        let caller = std::mem::replace(&mut self.frame, frame);
        let last = body(self);
        let mut returns = std::mem::take(&mut self.frame.returns);
        returns.push((Term::truth(true), last));
        let mut value = Val::first_of(returns);
        self.frame.live = Term::truth(true);
        if let syn::ReturnType::Type(_, ty) = output {
            value = self.coerce(value, ty);
        }
        self.frame = caller;
        value
    }

    fn bind(&mut self, name: &str, value: Val) {
        self.latest.insert(name.into(), value.clone());
        self.frame.variables.push((name.into(), value));
    }

    /// Gives the integers that have no type yet the one that `ty` says.
    fn coerce(&mut self, value: Val, ty: &'static syn::Type) -> Val {
        use syn::Type;
        match (ty, &value) {
            (_, Val::Choice(_)) => self.each(&value, |this, case| this.coerce(case.clone(), ty)),
            (Type::Reference(ty), _) => self.coerce(value, &ty.elem),
            (Type::Tuple(types), Val::List(items)) => Val::List(
                items.iter().zip(&types.elems).map(|(v, ty)| self.coerce(v.clone(), ty)).collect(),
            ),
            (Type::Path(path), _) => {
                let last = path.path.segments.last().unwrap();
                let name = last.ident.to_string();
                match (&last.arguments, &value) {
                    (_, &Val::Int(int)) if let Some(ty) = IntType::named(&name) => {
                        Val::Int(self.give_type(int, ty))
                    }
                    (syn::PathArguments::AngleBracketed(inner), Val::Record(some))
                        if some.variant == "Some"
                            && let syn::GenericArgument::Type(ty) = &inner.args[0] =>
                    {
                        Val::some(self.coerce(some.fields[0].1.clone(), ty))
                    }
                    _ if let Some(ty) = self.frame.file.alias(&name) => self.coerce(value, ty),
                    _ => value,
                }
            }
            _ => value,
        }
    }
}

impl Frame {
    fn new(file: &'static File, self_type: &str, entered: Term) -> Self {
        Self {
            file,
            self_type: self_type.into(),
            imported: String::new(),
            variables: Vec::new(),
            captured: 0,
            entered,
            live: Term::truth(true),
            returns: Vec::new(),
        }
    }
}
