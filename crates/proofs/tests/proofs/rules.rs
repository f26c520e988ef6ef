//! Each rule of `isle/simplify` gives a value equal to the one that it matched.
//!
//! A rule is read as `cranelift-isle` parses it, and its helpers are the Rust that the compiler
//! runs. It is proved on its own, as if no other rule came before it.

use crate::ir::Graph;
use crate::rust::{Machine, Sources, Val};
use crate::smt::{Claim, Failure, Outcome, Term};
use crate::{WIDTHS, check};
use cranelift_isle::files::Files;
use cranelift_isle::sema::{self, Expr, Pattern, Rule, RuleId, TermEnv, TermId, TermKind, TypeEnv};
use cranelift_isle::{lexer::Lexer, parser};
use rustc_hash::{FxHashMap, FxHashSet};

const FOLDER: &str = "isle/simplify/";

pub struct Rules {
    sources: Sources,
    files: Files,
    types: TypeEnv,
    terms: TermEnv,
}

impl Rules {
    pub fn parse(sources: &Sources) -> Self {
        let files = sources.files().iter();
        let files =
            files.filter(|it| it.path == "isle/prelude.isle" || it.path.starts_with(FOLDER));
        let files =
            Files::from_names_and_contents(files.map(|it| (it.path.clone(), it.text.clone())));
        let texts = files.file_texts.iter().enumerate();
        let parse = |(index, text): (usize, &String)| parser::parse(Lexer::new(index, text)?);
        let definitions = Vec::from_iter(texts.flat_map(|file| parse(file).unwrap()));
        let mut types = TypeEnv::from_ast(&definitions).unwrap();
        let terms = TermEnv::from_ast(&mut types, &definitions, true).unwrap();
        Self { sources: sources.clone(), files, types, terms }
    }

    fn name(&self, term: TermId) -> &str {
        &self.types.syms[self.terms.terms[term.index()].name.index()]
    }

    fn place(&self, rule: &Rule) -> String {
        format!("{}:{}", self.files.file_names[rule.pos.file], self.line(rule).0)
    }

    fn line(&self, rule: &Rule) -> (usize, &str) {
        let (before, after) = self.files.file_texts[rule.pos.file].split_at(rule.pos.offset);
        (before.matches('\n').count() + 1, after.split("\n(").next().unwrap())
    }

    fn of(&self, term: TermId) -> impl Iterator<Item = &Rule> {
        self.terms.rules.iter().filter(move |rule| rule.root_term == term)
    }

    /// Each rule that the builder calls. One that only hands over to a partial term is listed with
    /// each rule of that term.
    fn entries(&self) -> Vec<(&Rule, &Rule)> {
        let is_entry =
            |rule: &&Rule| matches!(self.name(rule.root_term), "simplify" | "simplify_vector");
        let has_cases = |term: &sema::Term| term.is_partial() && term.has_internal_constructor();
        let entries = self.terms.rules.iter().filter(is_entry);
        let pairs = entries.flat_map(|entry| match entry.rhs {
            Expr::Term(_, term, _) if has_cases(&self.terms.terms[term.index()]) => {
                self.of(term).map(|rule| (entry, rule)).collect()
            }
            _ => vec![(entry, entry)],
        });
        pairs.collect()
    }

    /// Proves the rules whose text has `text`. Gives every rule that was seen to apply.
    pub fn prove(&self, text: &str) -> (Vec<Outcome>, FxHashSet<RuleId>) {
        let mut applied = FxHashSet::default();
        let entries =
            self.entries().into_iter().filter(|(_, rule)| self.line(rule).1.contains(text));
        let cases = entries.flat_map(|pair| WIDTHS.map(|width| (pair, width)));
        let outcomes =
            cases.map(|((entry, rule), width)| self.prove_at(entry, rule, width, &mut applied));
        (outcomes.collect(), applied)
    }

    fn prove_at(
        &self,
        entry: &Rule,
        rule: &Rule,
        width: u32,
        applied: &mut FxHashSet<RuleId>,
    ) -> Outcome {
        let is_vector = self.name(entry.root_term) == "simplify_vector";
        // No 16-bit target has vectors.
        if is_vector && width == 16 {
            return Ok(());
        }
        let (graph, mut machine) = Graph::new(&self.sources, width);
        let root = graph.value();
        let mut run = Run {
            rules: self,
            only: rule,
            builder: graph.builder(),
            graph: &graph,
            applied: Vec::new(),
            undefined: Vec::new(),
            cases: Vec::new(),
        };
        let (matched, simpler) = run.rule(&mut machine, entry, std::slice::from_ref(&root));
        let mut claim = Claim::new(format!("{} at {width} bits", self.place(rule)));
        if matched.is(false) {
            return claim.never(machine.panics);
        }
        let [before, after] = [&root, &simpler].map(|value| graph.contents(value));
        let (before, after) =
            if is_vector { (before.vector, after.vector) } else { (before.word, after.word) };
        if self.name(rule.root_term) == "simplify_compare" {
            // The builder keeps wide comparisons from the rules.
            let count = machine.method(&graph.data(&root).field("args"), "len", &[]);
            claim = claim.given(count.term().has_value(2));
        }
        // A rule may choose what an undefined value holds: here, the top of its result.
        for contents in run.undefined.iter().map(|value| graph.contents(value)) {
            let chosen = if is_vector { contents.double } else { contents.word };
            assert!(!after.mentions(chosen), "{} uses an undefined value", self.place(rule));
            claim = claim.given(
                chosen.equals(after.extract(after.width() - chosen.width(), chosen.width())),
            );
        }
        if is_vector {
            claim = claim.by_lemmas([]);
        }
        claim.never(machine.panics)?;
        for (id, when) in run.applied {
            if !applied.contains(&id) && claim.allows(when, before.equals(after))? {
                applied.insert(id);
            }
        }
        run.cases
            .into_iter()
            .fold(claim.given(matched), Claim::by_cases)
            .never(!before.equals(after))
    }
}

type Variables = FxHashMap<sema::VarId, Val>;

/// Applies one rule to an unknown value.
struct Run<'a> {
    rules: &'a Rules,
    /// The other rules of this one's term are left out.
    only: &'a Rule,
    graph: &'a Graph,
    builder: Val,
    /// When each rule on the way applies.
    applied: Vec<(RuleId, Term)>,
    /// The values that a pattern takes for `Op::Undefined`.
    undefined: Vec<Val>,
    /// Ways to split the claim into cases that are easier for the solver.
    cases: Vec<Vec<Term>>,
}

impl<'a> Run<'a> {
    /// When the rule applies, and what it gives.
    fn rule(&mut self, machine: &mut Machine, rule: &Rule, args: &[Val]) -> (Term, Val) {
        let (mut variables, mut matched) = (Variables::default(), Term::truth(true));
        for (pattern, arg) in rule.args.iter().zip(args) {
            self.pattern(machine, pattern, arg, &mut matched, &mut variables);
        }
        for test in &rule.iflets {
            let value = self.expression(machine, &test.rhs, &mut matched, &mut variables);
            self.pattern(machine, &test.lhs, &value, &mut matched, &mut variables);
        }
        let value = self.expression(machine, &rule.rhs, &mut matched, &mut variables);
        self.applied.push((rule.id, machine.reached() & matched));
        (matched, value)
    }

    /// Narrows `matched` to where the pattern matches. Gives what the value is there.
    fn pattern(
        &mut self,
        machine: &mut Machine,
        pattern: &Pattern,
        value: &Val,
        matched: &mut Term,
        variables: &mut Variables,
    ) -> Val {
        if matched.is(false) {
            return Val::Never;
        }
        let expected = match pattern {
            Pattern::Wildcard(_) => return value.clone(),
            Pattern::BindPattern(_, variable, inner) => {
                variables.insert(*variable, value.clone());
                let value = self.pattern(machine, inner, value, matched, variables);
                variables.insert(*variable, value.clone());
                return value;
            }
            Pattern::And(_, patterns) => {
                let narrow =
                    |value: Val, inner| self.pattern(machine, inner, &value, matched, variables);
                return patterns.iter().fold(value.clone(), narrow);
            }
            Pattern::Term(_, term, patterns) if let Some((path, fields)) = self.variant(*term) => {
                let is_it = |case: &(Term, &Val)| {
                    path.ends_with(&format!("::{}", case.1.as_record().variant))
                };
                let (when, case) = value
                    .cases()
                    .into_iter()
                    .find(is_it)
                    .unwrap_or((Term::truth(false), &Val::Never));
                *matched = *matched & when;
                let fields = fields.iter().zip(patterns).map(|(&name, pattern)| {
                    (name, self.pattern(machine, pattern, &case.field(name), matched, variables))
                });
                return Val::record(&path, fields);
            }
            Pattern::Term(_, term, patterns) => {
                let parts = self.extract(machine, *term, value, matched);
                let parts = if patterns.len() == 1 {
                    std::slice::from_ref(&parts)
                } else {
                    parts.as_list()
                };
                for (pattern, part) in patterns.iter().zip(parts) {
                    let part = self.pattern(machine, pattern, part, matched, variables);
                    if matches!(part, Val::Record(op) if op.variant == "Undefined") {
                        self.undefined.push(value.clone());
                    }
                }
                return value.clone();
            }
            Pattern::Var(_, variable) => variables[variable].clone(),
            &Pattern::ConstBool(_, truth) => Val::truth(truth),
            &Pattern::ConstInt(ty, number) => self.integer(ty, number),
            Pattern::ConstPrim(..) => panic!("the proofs do not know {pattern:?}"),
        };
        *matched = *matched & machine.equal(value, &expected);
        value.clone()
    }

    /// Runs an external extractor.
    fn extract(
        &mut self,
        machine: &mut Machine,
        term: TermId,
        value: &Val,
        matched: &mut Term,
    ) -> Val {
        let signature =
            self.rules.terms.terms[term.index()].extractor_sig(&self.rules.types).unwrap();
        if let "def" | "any_def" = &*signature.func_name {
            let args = (0..3).map(|index| self.graph.arg(value, index));
            return Val::List(
                [self.graph.data(value).field("op")].into_iter().chain(args).collect(),
            );
        }
        let result = self.external(machine, &signature, std::slice::from_ref(value), matched);
        if signature.func_name == "power_of_two" {
            let word = self.graph.contents(value).word;
            self.cases.push((0..word.width()).map(|power| word.has_value(1 << power)).collect());
        }
        result
    }

    fn external(
        &mut self,
        machine: &mut Machine,
        signature: &sema::ExternalSig,
        args: &[Val],
        matched: &mut Term,
    ) -> Val {
        let args = [std::slice::from_ref(&self.builder), args].concat();
        let name = &*signature.func_name;
        let call = |machine: &mut Machine, args: &[Val]| {
            machine.call_trait(&["Builder", "word_extractors"], name, args)
        };
        let result = machine.when(*matched, |machine| match args.get(1) {
            // A helper may loop over a vector's lanes, so it runs once for each width.
            Some(width) if signature.param_tys.iter().any(|&ty| self.type_name(ty) == "Width") => {
                machine.each(width, |machine, width| {
                    call(machine, &[&args[..1], std::slice::from_ref(width), &args[2..]].concat())
                })
            }
            _ => call(machine, &args),
        });
        if signature.ret_kind == sema::ReturnKind::Plain {
            return result;
        }
        let (present, result) = result.as_option();
        *matched = *matched & present;
        result
    }

    fn expression(
        &mut self,
        machine: &mut Machine,
        expression: &Expr,
        matched: &mut Term,
        variables: &mut Variables,
    ) -> Val {
        let (term, args) = match expression {
            _ if matched.is(false) => return Val::Never,
            Expr::Var(_, variable) => return variables[variable].clone(),
            &Expr::ConstBool(_, truth) => return Val::truth(truth),
            &Expr::ConstInt(ty, number) => return self.integer(ty, number),
            Expr::ConstPrim(..) => panic!("the proofs do not know {expression:?}"),
            Expr::Let { bindings, body, .. } => {
                for (variable, _, value) in bindings {
                    let value = self.expression(machine, value, matched, variables);
                    variables.insert(*variable, value);
                }
                return self.expression(machine, body, matched, variables);
            }
            Expr::Term(_, term, args) => (&self.rules.terms.terms[term.index()], args),
        };
        let args = Vec::from_iter(
            args.iter().map(|arg| self.expression(machine, arg, matched, variables)),
        );
        if let Some((path, fields)) = self.variant(term.id) {
            if let ("Op::Vector", [kind, width, signed, _]) = (&*path, &args[..])
                && kind.as_record().variant == "Distance"
            {
                self.cases
                    .extend([width.cases().iter().map(|it| it.0).collect(), vec![signed.term()]]);
            }
            return Val::record(&path, fields.into_iter().zip(args));
        }
        if term.has_external_constructor() {
            let signature = term.constructor_sig(&self.rules.types).unwrap();
            return self.external(machine, &signature, &args, matched);
        }
        let (rules, only) = (self.rules, self.only);
        let rules =
            rules.of(term.id).filter(|rule| term.id != only.root_term || rule.id == only.id);
        let mut rules = Vec::from_iter(rules);
        rules.sort_by_key(|rule| -rule.prio);
        let (mut left, mut results) = (Term::truth(true), Vec::new());
        for rule in rules {
            let mut applies = Term::truth(false);
            let result = machine.when(*matched & left, |machine| {
                let result;
                (applies, result) = self.rule(machine, rule, &args);
                result
            });
            if self.rules.name(term.id) == "same_pair" && !applies.is(true) {
                self.cases.push(vec![applies]);
            }
            results.push((applies, result));
            left = left & !applies;
        }
        match term.is_partial() {
            true => *matched = *matched & !left,
            false => machine.require(!(*matched & left)),
        }
        Val::first_of(results)
    }

    fn type_name(&self, ty: sema::TypeId) -> &str {
        self.rules.types.types[ty.index()].name(&self.rules.types)
    }

    fn integer(&self, ty: sema::TypeId, number: i128) -> Val {
        let ty = crate::rust::IntType::named(self.type_name(ty)).unwrap();
        Val::Int(Val::literal(number.cast_unsigned()).as_int().cast(ty))
    }

    /// The Rust path and the fields of a term that is an enum's variant.
    fn variant(&self, id: TermId) -> Option<(String, Vec<&'a str>)> {
        let Rules { terms, types, .. } = self.rules;
        let term = &terms.terms[id.index()];
        let (TermKind::EnumVariant { variant }, sema::Type::Enum { variants, .. }) =
            (&term.kind, &types.types[term.ret_ty.index()])
        else {
            return None;
        };
        let fields = match &variants[variant.index()].fields {
            sema::Fields::Struct(it) => {
                it.fields.iter().map(|it| &*types.syms[it.name.index()]).collect()
            }
            _ => Vec::new(),
        };
        Some((self.rules.name(id).replace('.', "::"), fields))
    }
}

#[test]
fn every_rule_keeps_the_value() {
    let rules = Rules::parse(&Sources::read());
    let (outcomes, applied) = rules.prove("");
    let unused = rules.terms.rules.iter().filter(|rule| !applied.contains(&rule.id));
    let unused = unused.map(|rule| rules.place(rule)).filter(|place| place.starts_with(FOLDER));
    check(outcomes.into_iter().chain(unused.map(|place| Err(Failure::Vacuous(place)))));
}
