//! Expressions and statements.

use super::sources::type_name;
use super::{Closure, Frame, Int, IntType, Machine, Val};
use crate::smt::Term;
use std::rc::Rc;
use syn::parse::ParseStream;
use syn::{BinOp, Expr, Stmt, UnOp};

pub(super) fn member_name(member: &syn::Member) -> String {
    match member {
        syn::Member::Named(name) => name.to_string(),
        syn::Member::Unnamed(index) => index.index.to_string(),
    }
}

/// Whether it is a variant or a constant, and so no variable or function.
pub(super) fn names_an_item(name: &str) -> bool {
    name.starts_with(char::is_uppercase)
}

impl Machine {
    pub(super) fn block(&mut self, block: &'static syn::Block) -> Val {
        self.scope(|this| {
            let mut last = Val::UNIT;
            for statement in &block.stmts {
                last = this.statement(statement);
                if this.frame.live.is(false) {
                    return Val::Never;
                }
            }
            last
        })
    }

    fn scope(&mut self, body: impl FnOnce(&mut Self) -> Val) -> Val {
        let depth = self.frame.variables.len();
        let value = body(self);
        self.frame.variables.truncate(depth);
        value
    }

    fn statement(&mut self, statement: &'static Stmt) -> Val {
        match statement {
            Stmt::Expr(expression, None) => return self.eval(expression),
            Stmt::Expr(expression, Some(_)) => drop(self.eval(expression)),
            Stmt::Local(syn::Local { pat, init: Some(init), .. }) => {
                let value = self.eval(&init.expr);
                let matched = self.destructure(pat, &value);
                if let Some((_, otherwise)) = &init.diverge {
                    self.when(!matched, |this| this.eval(otherwise));
                }
            }
            Stmt::Item(syn::Item::Use(syn::ItemUse { tree: syn::UseTree::Path(path), .. })) => {
                self.frame.imported = path.ident.to_string();
            }
            _ => panic!("the proofs cannot run {statement:?}"),
        }
        Val::UNIT
    }

    fn eval_all(&mut self, expressions: impl IntoIterator<Item = &'static Expr>) -> Vec<Val> {
        expressions.into_iter().map(|expression| self.eval(expression)).collect()
    }

    pub(super) fn eval(&mut self, expression: &'static Expr) -> Val {
        if self.frame.live.is(false) {
            return Val::Never;
        }
        match expression {
            Expr::Lit(literal) => self.literal(&literal.lit),
            Expr::Paren(inner) => self.eval(&inner.expr),
            Expr::Reference(inner) if inner.mutability.is_none() => self.eval(&inner.expr),
            Expr::Block(inner) => self.block(&inner.block),
            Expr::Tuple(tuple) => Val::List(self.eval_all(&tuple.elems)),
            Expr::Array(array) => Val::List(self.eval_all(&array.elems)),
            Expr::Range(range) => self.range(range),
            Expr::Path(path) => self.path(&path.path),
            Expr::Struct(record) => self.record(record),
            Expr::Field(field) => self.eval(&field.base).field(&member_name(&field.member)),
            Expr::Closure(code) => {
                Val::Closure(Rc::new(Closure { frame: self.frame.clone(), code }))
            }
            Expr::Index(index) => {
                let (base, index) = (self.eval(&index.expr), self.eval(&index.index));
                self.method(&base, "index", &[index])
            }
            Expr::Call(call) => {
                let (callee, args) = (self.eval(&call.func), self.eval_all(&call.args));
                self.unless_gone(|this| this.invoke(&callee, &args))
            }
            Expr::MethodCall(call) => {
                let (receiver, args) = (self.eval(&call.receiver), self.eval_all(&call.args));
                self.unless_gone(|this| this.method(&receiver, &call.method.to_string(), &args))
            }
            Expr::Cast(cast) => {
                let ty = IntType::named(&type_name(&cast.ty)).expect("a cast is to an integer");
                self.eval(&cast.expr).map(|value| Val::Int(self.number(value).cast(ty)))
            }
            Expr::Unary(unary) => match (unary.op, self.eval(&unary.expr)) {
                (UnOp::Deref(_), value) | (_, value @ Val::Never) => value,
                (UnOp::Not(_), Val::Bool(term)) => Val::Bool(!term),
                (UnOp::Not(_), Val::Int(int)) => Val::Int(Int { term: !int.term, ..int }),
                (_, value) => self.operate(
                    BinOp::Sub(Default::default()),
                    Val::literal(0).as_int(),
                    value.as_int(),
                ),
            },
            Expr::Binary(binary) => self.binary(binary),
            Expr::Assign(assign) => {
                let value = self.eval(&assign.right);
                self.assign(&assign.left, value)
            }
            Expr::Let(test) => {
                let value = self.eval(&test.expr);
                Val::Bool(self.destructure(&test.pat, &value))
            }
            Expr::If(branch) => {
                let mut condition = Term::truth(false);
                let yes = self.scope(|this| {
                    condition = this.eval(&branch.cond).term();
                    this.when(condition, |this| this.block(&branch.then_branch))
                });
                let no = self.when(!condition, |this| {
                    branch.else_branch.as_ref().map_or(Val::UNIT, |(_, no)| this.eval(no))
                });
                Val::select(condition, yes, no)
            }
            Expr::Match(choice) => self.choose(choice),
            Expr::Macro(call) if call.mac.path.is_ident("matches") => self.matches(&call.mac),
            Expr::Return(exit) => {
                let value = exit.expr.as_ref().map_or(Val::UNIT, |value| self.eval(value));
                self.leave(value)
            }
            Expr::Try(attempt) => {
                let (present, value) = self.eval(&attempt.expr).as_option();
                self.when(!present, |this| this.leave(Val::none()));
                value
            }
            _ => panic!("the proofs cannot run {expression:?}"),
        }
    }

    /// An operand may have returned for certain.
    fn unless_gone(&mut self, body: impl FnOnce(&mut Self) -> Val) -> Val {
        self.when(Term::truth(true), body)
    }

    fn leave(&mut self, value: Val) -> Val {
        let live = std::mem::replace(&mut self.frame.live, Term::truth(false));
        self.frame.returns.push((live, value));
        Val::Never
    }

    pub(super) fn literal(&self, literal: &syn::Lit) -> Val {
        match literal {
            syn::Lit::Bool(truth) => Val::truth(truth.value),
            syn::Lit::Int(int) => {
                let value = Val::literal(int.base10_parse::<i128>().unwrap().cast_unsigned());
                IntType::named(int.suffix())
                    .map_or(value.clone(), |ty| Val::Int(value.as_int().cast(ty)))
            }
            syn::Lit::Str(_) => Val::UNIT,
            _ => panic!("the proofs cannot run {literal:?}"),
        }
    }

    /// What `as` and `from` make of an integer, a `bool` or a variant.
    pub(super) fn number(&self, value: &Val) -> Int {
        match value {
            Val::Bool(term) => Val::unsigned(term.as_number(8)).as_int(),
            Val::Record(record) => {
                let variants = self.sources.variants(&record.ty);
                assert!(variants.iter().all(|variant| variant.discriminant.is_none()));
                Val::usize(variants.iter().position(|it| it.ident == record.variant).unwrap())
                    .as_int()
            }
            _ => value.as_int(),
        }
    }

    pub(super) fn range(&mut self, range: &'static syn::ExprRange) -> Val {
        let [start, end] = [&range.start, &range.end]
            .map(|bound| bound.as_ref().map_or(Val::UNIT, |bound| self.eval(bound)));
        let closed = Val::truth(matches!(range.limits, syn::RangeLimits::Closed(_)));
        Val::record("..", [("start", start), ("end", end), ("closed", closed)])
    }

    /// The last two segments of a path. The first is empty if there is only one.
    fn split(&self, path: &syn::Path) -> (String, String) {
        let mut names = path.segments.iter().rev().map(|segment| match segment.ident.to_string() {
            name if name == "Self" => self.frame.self_type.clone(),
            name => name,
        });
        let last = names.next().unwrap();
        (names.next().unwrap_or_default(), last)
    }

    fn path(&mut self, path: &syn::Path) -> Val {
        let (ty, name) = self.split(path);
        if ty.is_empty()
            && let Some((_, value)) = self.frame.variables.iter().rfind(|it| it.0 == name)
        {
            return value.clone();
        }
        if !names_an_item(&name) || name == "Some" {
            return Val::Function(ty, name);
        }
        if name.contains(char::is_lowercase) || name.ends_with(char::is_numeric) {
            let imported = if name == "None" { "Option" } else { &self.frame.imported };
            return Val::record(
                &format!("{}::{name}", if ty.is_empty() { imported } else { &ty }),
                [],
            );
        }
        if let Some(ty) = IntType::named(&ty) {
            return ty.constant(&name);
        }
        let (file, declared, value) = self.sources.constant(&ty, &name, self.frame.file);
        self.enter(Frame::new(file, &ty, self.reached()), &syn::ReturnType::Default, |this| {
            let value = this.eval(value);
            this.coerce(value, declared)
        })
    }

    fn record(&mut self, record: &'static syn::ExprStruct) -> Val {
        let (ty, variant) = self.split(&record.path);
        let ty = if ty.is_empty() { variant.clone() } else { ty };
        let mut fields = Vec::new();
        for declared in self.sources.fields(&ty, &variant, self.frame.file) {
            let name = declared.ident.as_ref().unwrap().to_string();
            let value = match record.fields.iter().find(|it| member_name(&it.member) == name) {
                Some(field) => self.eval(&field.expr),
                None => self.eval(record.rest.as_ref().unwrap()).field(&name),
            };
            fields.push((name, self.coerce(value, &declared.ty)));
        }
        Val::record(
            &format!("{ty}::{variant}"),
            fields.iter().map(|(name, v)| (&**name, v.clone())),
        )
    }

    fn binary(&mut self, binary: &'static syn::ExprBinary) -> Val {
        let left = self.eval(&binary.left);
        let mut right_if = |condition| self.when(condition, |this| this.eval(&binary.right)).term();
        match binary.op {
            BinOp::And(_) => return Val::Bool(left.term() & right_if(left.term())),
            BinOp::Or(_) => return Val::Bool(left.term() | right_if(!left.term())),
            _ => {}
        }
        let right = self.eval(&binary.right);
        match (binary.op, &left, &right) {
            (_, Val::Never, _) | (_, _, Val::Never) => Val::Never,
            (BinOp::Eq(_), ..) => Val::Bool(self.equal(&left, &right)),
            (BinOp::Ne(_), ..) => Val::Bool(!self.equal(&left, &right)),
            (BinOp::BitAnd(_), &Val::Bool(a), &Val::Bool(b)) => Val::Bool(a & b),
            (BinOp::BitOr(_), &Val::Bool(a), &Val::Bool(b)) => Val::Bool(a | b),
            _ => self.operate(binary.op, left.as_int(), right.as_int()),
        }
    }

    fn assign(&mut self, place: &Expr, value: Val) -> Val {
        let Expr::Path(path) = place else { panic!("the proofs cannot assign to {place:?}") };
        let Frame { variables, captured, live, .. } = &mut self.frame;
        let found = variables[*captured..].iter_mut().rfind(|it| path.path.is_ident(&it.0));
        let (_, old) = found.expect("a closure changes none of its surroundings");
        *old = Val::select(*live, value, old.clone());
        Val::UNIT
    }

    fn choose(&mut self, choice: &'static syn::ExprMatch) -> Val {
        let value = self.eval(&choice.expr);
        let (mut left, mut results) = (Term::truth(true), Vec::new());
        for arm in &choice.arms {
            let mut taken = Term::truth(false);
            let result = self.when(left, |this| {
                this.scope(|this| {
                    taken = this.destructure(&arm.pat, &value);
                    if let Some((_, guard)) = &arm.guard {
                        taken = taken & this.when(taken, |this| this.eval(guard)).term();
                    }
                    this.when(taken, |this| this.eval(&arm.body))
                })
            });
            results.push((taken, result));
            left = left & !taken;
        }
        Val::first_of(results)
    }

    fn matches(&mut self, call: &syn::Macro) -> Val {
        let parts = |input: ParseStream| {
            let value: Expr = input.parse()?;
            input.parse::<syn::Token![,]>()?;
            Ok((value, syn::Pat::parse_multi(input)?))
        };
        let (value, pattern) = Box::leak(Box::new(call.parse_body_with(parts).unwrap()));
        let value = self.eval(value);
        self.scope(|this| Val::Bool(this.destructure(pattern, &value)))
    }
}
