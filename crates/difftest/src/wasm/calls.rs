//! Modules that take much stack, in every way that a module can.
//!
//! Each function's first parameter is a depth. At zero a function calls only later ones, so there
//! is no recursion and no trap. Otherwise it may also call any function, with one less.

use fastrand::Rng;

/// Each type, and the operators that make an `i64` of it and it of an `i64`.
const TYPES: [(&str, &str, &str); 5] = [
    ("i32", "i64.extend_i32_s", "i32.wrap_i64"),
    ("i64", "", ""),
    ("f32", "i64.trunc_sat_f32_s", "f32.convert_i64_s"),
    ("f64", "i64.trunc_sat_f64_u", "f64.convert_i64_u"),
    ("v128", "i64x2.extract_lane 1", "i64x2.splat"),
];

/// Operators from an `i64` to an `i64` that need a helper on some target.
const WORK: [&str; 8] = [
    "local.get $sum i64.const 5 i64.shr_u i64.const 1 i64.or i64.div_u",
    "local.get $sum i64.const 9 i64.shr_u i64.const 1 i64.or i64.rem_s",
    "local.get $sum i64.mul",
    "f64.convert_i64_u f64.sqrt f64.const 0.3 f64.add i64.reinterpret_f64",
    "f64.convert_i64_s f64.const 1.7 f64.div f64.floor i64.reinterpret_f64",
    "f32.convert_i64_s f32.const 1.7 f32.mul f32.sqrt i32.reinterpret_f32 i64.extend_i32_u",
    "(memory.copy (i32.const 3) (i32.const 0) (i32.and (i32.wrap_i64 (local.get $sum)) (i32.const 31)))",
    "(memory.fill (i32.const 1) (local.get 0) (i32.and (i32.wrap_i64 (local.get $sum)) (i32.const 31)))",
];

/// Indices into [`TYPES`]. The depth is not among the parameters.
#[derive(Clone)]
struct Signature {
    params: Vec<usize>,
    results: Vec<usize>,
}

impl Signature {
    fn text(&self) -> String {
        let names = |types: &[usize]| types.iter().map(|&ty| TYPES[ty].0).collect::<Vec<_>>();
        let [params, results] = [&self.params, &self.results].map(|types| names(types).join(" "));
        format!("(param i32 {params}) (result {results})")
    }
}

struct Generator<'a> {
    rng: &'a mut Rng,
    /// The functions' signatures, imports first.
    signatures: Vec<Signature>,
    imports: usize,
    /// The tables that hold every function: a private one and an exported one.
    tables: Vec<&'static str>,
    /// Whether all functions have one signature, and each calls the next.
    chained: bool,
    recursive: bool,
    tail_calls: bool,
}

/// A module's text. Its imports may do nothing, and leave their results unwritten.
pub(super) fn module(rng: &mut Rng) -> String {
    let (imports, functions) = (rng.usize(..3), rng.usize(1..8));
    let (kinds, widest) = (if rng.u32(..6) == 0 { 5 } else { 4 }, [3, 8, 24][rng.usize(..3)]);
    let (mut signatures, chained) = (Vec::<Signature>::new(), rng.u32(..4) == 0);
    for _ in 0..imports + functions {
        let mut types = |most| (0..rng.usize(..=most)).map(|_| rng.usize(..kinds)).collect();
        let fresh = Signature { params: types(widest), results: types(widest / 2) };
        signatures.push(
            match (signatures.last().cloned(), if chained { 0 } else { rng.u32(..3) }) {
                (Some(last), 0) => last,
                (Some(last), 1) => Signature { results: last.results, ..fresh },
                _ => fresh,
            },
        );
    }
    let tables = ["$private", "$exported"].into_iter().filter(|_| rng.u32(..3) == 0).collect();
    let (recursive, tail_calls) = (rng.bool(), rng.u32(..3) == 0);
    Generator { rng, signatures, imports, tables, chained, recursive, tail_calls }.module()
}

impl Generator<'_> {
    fn module(&mut self) -> String {
        let count = self.signatures.len();
        let mut text = String::new();
        for (index, signature) in self.signatures[..self.imports].iter().enumerate() {
            text += &format!("(import \"env\" \"f{index}\" (func {}))\n", signature.text());
        }
        text.extend((self.imports..count).map(|index| self.function(index)));
        let all: String = (0..count).map(|index| format!(" {index}")).collect();
        for &table in &self.tables {
            let export = if table == "$exported" { "(export \"table\")" } else { "" };
            text += &format!("(table {table} {export} funcref (elem{all}))\n");
        }
        if self.rng.u32(..4) == 0 {
            let call = self.call(&[], self.imports, "i32.const 0");
            text += &format!("(func $start (local $sum i64) {call}) (start $start)\n");
        }
        format!(
            "(module\n{text}(memory 64 64 (pagesize 1)) (data (i32.const 1) \"abcdefghijklm\"))"
        )
    }

    fn function(&mut self, index: usize) -> String {
        let (signature, count) = (self.signatures[index].clone(), self.signatures.len());
        let mut body = String::from("i64.const 0x123456789abcdef local.set $sum\n");
        let fold_params: String = (signature.params.iter().zip(1..))
            .map(|(&ty, local)| format!("local.get {local} {}", add_to_sum(ty)))
            .collect();
        body += &fold_params;
        let callees: Vec<_> = (0..self.imports).chain(index + 1..count).collect();
        for _ in 0..self.rng.usize(..4) {
            body += &match self.rng.choice(&callees).filter(|_| self.rng.bool()) {
                Some(&callee) => self.call(&signature.params, callee, "i32.const 0"),
                None => format!("local.get $sum {} {}", WORK[self.rng.usize(..8)], add_to_sum(1)),
            };
        }
        if index + 1 < count && self.chained {
            body += &self.call(&signature.params, index + 1, "i32.const 0");
        }
        if self.recursive {
            let (callee, less) =
                (self.rng.usize(self.imports..count), "local.get 0 i32.const 1 i32.sub");
            let call = match self.can_jump(index, callee) && self.rng.bool() {
                true => self.transfer(&signature.params, callee, less, "return_call"),
                false => self.call(&signature.params, callee, less),
            };
            body += &format!("local.get 0 if {call} end\n");
        }
        if self.rng.u32(..4) == 0 {
            body += "local.get 0 i32.const 1 i32.eq if unreachable end\n";
        }
        if self.rng.bool() {
            body += &fold_params;
        }
        body += &match callees.into_iter().find(|&callee| self.can_jump(index, callee)) {
            Some(callee) => self.transfer(&signature.params, callee, "i32.const 0", "return_call"),
            None => signature.results.iter().map(|&ty| from_sum(ty)).collect(),
        };
        let exported = index == self.imports || self.rng.bool();
        let export = if exported { format!("(export \"f{index}\")") } else { String::new() };
        format!("(func {export} {} (local $sum i64)\n{body})\n", signature.text())
    }

    fn can_jump(&self, from: usize, to: usize) -> bool {
        self.tail_calls && self.signatures[from].results == self.signatures[to].results
    }

    fn call(&mut self, locals: &[usize], callee: usize, depth: &str) -> String {
        let call = self.transfer(locals, callee, depth, "call");
        let results = self.signatures[callee].results.iter().rev();
        results.fold(call, |text, &ty| text + &add_to_sum(ty))
    }

    /// A `call` or a `return_call`, perhaps through a table, with its arguments.
    fn transfer(&mut self, locals: &[usize], callee: usize, depth: &str, operator: &str) -> String {
        let signature = &self.signatures[callee];
        let argument = |(&ty, local): (&usize, usize)| match locals.get(local) {
            Some(&own) if own == ty => format!("local.get {} ", local + 1),
            _ => from_sum(ty),
        };
        let arguments: String = signature.params.iter().zip(0..).map(argument).collect();
        let call = match self.rng.choice(&self.tables).filter(|_| self.chained || self.rng.bool()) {
            Some(table) => {
                format!("i32.const {callee} {operator}_indirect {table} {}", signature.text())
            }
            None => format!("{operator} {callee}"),
        };
        format!("{depth} {arguments}{call}\n")
    }
}

fn add_to_sum(ty: usize) -> String {
    format!("{} local.get $sum i64.add local.set $sum\n", TYPES[ty].1)
}

fn from_sum(ty: usize) -> String {
    format!("local.get $sum {} ", TYPES[ty].2)
}
