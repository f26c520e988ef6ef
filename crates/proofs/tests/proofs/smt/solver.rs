//! Puts claims to a `z3` process, in SMT-LIB.

use super::script::{Theory, subterms};
use super::{Lemma, Term};
use std::cell::RefCell;
use std::fmt;
use std::io::{BufRead, BufReader, Write as _};
use std::process::{Child, ChildStdout, Command, Stdio};

/// In case the limit on work does not stop the solver. No question needs a hundredth of it.
const PATIENCE: &str = "-t:600000";

pub type Outcome = Result<(), Failure>;

pub enum Failure {
    /// The claim's name, and a counterexample.
    Refuted(String, String),
    /// Its premises contradict each other.
    Vacuous(String),
    /// The solver gave up.
    Undecided(String),
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Refuted(name, model) => write!(f, "{name} is false for\n{model}"),
            Self::Vacuous(name) => write!(f, "{name} never applies"),
            Self::Undecided(name) => write!(f, "Z3 gave up on {name}"),
        }
    }
}

/// What is to be proved: that the premises can hold, and that the goal holds whenever they do.
#[derive(Clone)]
pub struct Claim {
    name: String,
    premises: Vec<Term>,
    cases: Vec<Term>,
    lemmas: Option<Vec<Lemma>>,
    tries_integers: bool,
}

impl Claim {
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            premises: Vec::new(),
            cases: vec![Term::truth(true)],
            lemmas: None,
            tries_integers: false,
        }
    }

    pub fn given(mut self, premise: Term) -> Self {
        self.premises.push(premise);
        self
    }

    /// Splits each case so far into these, and what they leave.
    pub fn by_cases(mut self, cases: impl IntoIterator<Item = Term>) -> Self {
        let mut cases = Vec::from_iter(cases);
        cases.push(!Term::some(cases.iter().copied()));
        let both = self.cases.iter().flat_map(|&outer| cases.iter().map(move |&case| outer & case));
        self.cases = both.filter(|case| !case.is(false)).collect();
        self
    }

    /// Tries integer arithmetic first, in which chains of sums are easy.
    pub fn by_integers(self) -> Self {
        Self { tries_integers: true, ..self }
    }

    /// Takes products and quotients of variables for unknown functions, of which only the lemmas
    /// are known. As circuits they are beyond a solver.
    pub fn by_lemmas(mut self, lemmas: impl IntoIterator<Item = Lemma>) -> Self {
        self.lemmas.get_or_insert_default().extend(lemmas);
        self
    }

    /// Whether the premises can hold together with `condition`, and with what `goal` assumes.
    pub fn allows(&self, condition: Term, goal: Term) -> Result<bool, Failure> {
        Ok(self.model(Theory::Bits, &[condition], goal)?.is_some())
    }

    /// Fails unless the premises can hold.
    pub fn is_about_something(&self, goal: Term) -> Outcome {
        let possible = self.allows(Term::truth(true), goal)?;
        if possible { Ok(()) } else { Err(Failure::Vacuous(self.name.clone())) }
    }

    pub fn prove(&self, goal: Term) -> Outcome {
        self.is_about_something(goal)?;
        self.never(!goal)
    }

    /// As [`Self::prove`], for a caller that checks itself that the premises can hold.
    pub fn never(&self, fault: Term) -> Outcome {
        for &case in self.cases.iter().filter(|&&case| !(case & fault).is(false)) {
            let conditions = [case, fault];
            if self.tries_integers
                && matches!(self.model(Theory::Integers, &conditions, fault), Ok(None))
            {
                continue;
            }
            if let Some(model) = self.model(Theory::Bits, &conditions, fault)? {
                return Err(Failure::Refuted(self.name.clone(), model));
            }
        }
        Ok(())
    }

    /// Proves a statement about [`Sort::Integer`](super::Sort).
    pub(super) fn prove_of_integers(&self, goal: Term) -> Outcome {
        let model = self.model(Theory::Integers, &[!goal], goal)?;
        model.map_or(Ok(()), |model| Err(Failure::Refuted(self.name.clone(), model)))
    }

    /// Values that satisfy the premises, `conditions`, and the definitions that `topic` rests on.
    fn model(
        &self,
        theory: Theory,
        conditions: &[Term],
        topic: Term,
    ) -> Result<Option<String>, Failure> {
        let mut asserted = [&self.premises, conditions].concat();
        asserted.extend(self.lemmas.iter().flatten().map(|lemma| lemma.instance()));
        let (_, definitions) = subterms(&[&asserted[..], &[topic]].concat(), true);
        asserted.extend(definitions);
        let script = theory.script(&asserted, self.lemmas.is_some());
        let answer = SOLVER.with_borrow_mut(|solver| solver.ask(&script));
        answer.ok_or_else(|| Failure::Undecided(self.name.clone()))
    }
}

struct Solver {
    process: Child,
    answers: BufReader<ChildStdout>,
}

thread_local!(static SOLVER: RefCell<Solver> = RefCell::new(Solver::start()));

impl Solver {
    fn start() -> Self {
        let mut process = Command::new("z3")
            .args(["-in", PATIENCE])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("z3 is installed; scripts/setup does that");
        let answers = BufReader::new(process.stdout.take().unwrap());
        Self { process, answers }
    }

    /// A model if there is one, or nothing if the solver gives up.
    fn ask(&mut self, script: &str) -> Option<Option<String>> {
        match self.run(script).trim() {
            "unsat" => Some(None),
            "sat" => Some(Some(readable(&self.run("(get-model)")))),
            text if text.ends_with("unknown") || text.contains("resource limit") => None,
            text => panic!("z3 says {text}\nto {script}"),
        }
    }

    fn run(&mut self, commands: &str) -> String {
        writeln!(self.process.stdin.as_mut().unwrap(), "{commands}\n(echo \"end\")").unwrap();
        let lines = (&mut self.answers).lines().map(Result::unwrap);
        lines.take_while(|line| line != "end").map(|line| line + "\n").collect()
    }
}

impl Drop for Solver {
    fn drop(&mut self) {
        self.process.wait().unwrap();
    }
}

/// `name = value` for each variable of a model that is not zero.
fn readable(model: &str) -> String {
    let mut lines = Vec::from_iter(model.split("(define-fun").skip(1).filter_map(|entry| {
        let mut words = entry.split([' ', '\n', '(', ')']).filter(|word| !word.is_empty());
        let (name, value) = (words.next().filter(|name| name.contains('.'))?, words.next_back()?);
        (!value.trim_start_matches(['#', 'x', 'b', '0']).is_empty())
            .then(|| format!("  {name} = {value}\n"))
    }));
    lines.sort();
    lines.concat()
}
