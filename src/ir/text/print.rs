//! Prints a function. Values are numbered as they appear, so equal functions have equal text.

use super::Term;
use super::syntax::{Variants, join};
use crate::ir::{Block, Edge, Function, Op, SymbolId, Type, Value};
use rustc_hash::FxHashMap;
use std::fmt::{self, Display, Formatter};

pub(super) struct Printer<'a> {
    pub func: &'a Function,
    values: FxHashMap<Value, usize>,
    labels: FxHashMap<SymbolId, usize>,
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (values, labels) = Default::default();
        let mut printer = Printer { func: self, values, labels };
        let params = printer.optional("param_regs", &self.param_regs);
        let results = printer.optional("result_regs", &self.result_regs);
        let frame = self.frame.print(&mut printer);
        writeln!(f, "{} {{", join(&["function".into(), params, results, frame]))?;
        self.cfg().order.into_iter().try_for_each(|block| printer.block(block, f))?;
        writeln!(f, "}}")
    }
}

impl Printer<'_> {
    pub fn optional<T: Term + Default>(&mut self, name: &str, field: &T) -> String {
        match field.print(self) {
            text if text == T::default().print(self) => String::new(),
            _ if T::IS_FLAG => name.into(),
            text => format!("{name}({text})"),
        }
    }

    pub fn list<T>(
        &mut self,
        members: impl IntoIterator<Item = T>,
        print: impl Fn(&mut Self, T) -> String,
    ) -> String {
        members.into_iter().map(|member| print(self, member)).collect::<Vec<_>>().join(", ")
    }

    pub fn label_number(&mut self, label: SymbolId) -> usize {
        let next = self.labels.len();
        *self.labels.entry(label).or_insert(next)
    }

    fn block(&mut self, block: Block, f: &mut Formatter<'_>) -> fmt::Result {
        let (func, data) = (self.func, &self.func.blocks[block]);
        let params = parenthesize(self.list(data.params.iter().copied(), Self::definition));
        writeln!(f, "{block}{params}{}:", if data.cold { " cold" } else { "" })?;
        for &inst in &data.insts {
            let results = match (func[inst].ty, self.list(func.results(inst), Self::definition)) {
                (Type::NONE, none) => none,
                (Type::Tuple(_), members) => format!("({members}) ="),
                (_, result) => format!("{result} ="),
            };
            let op = func[inst].op.print(self);
            let args = self.list(func[inst].args.iter().copied(), Self::operand);
            let edges =
                self.list(data.edges.iter().filter(|_| func[inst].op.is_terminator()), Self::edge);
            let comma = if args.is_empty() || edges.is_empty() { "" } else { "," };
            let is_named =
                |base: &Value| func[*base].op.is_constant() || self.values.contains_key(base);
            let base = func.in_bounds.get(&inst).copied().filter(is_named);
            let promise =
                base.map_or(String::new(), |it| format!("in_bounds({})", self.operand(it)));
            let location = Some(func[inst].location).filter(|location| !location.is_default());
            let location = location.map(|it| format!("@{}", it.bits())).unwrap_or_default();
            writeln!(f, "    {}", join(&[results, op, args + comma, edges, promise, location]))?;
        }
        Ok(())
    }

    fn edge(&mut self, edge: &Edge) -> String {
        format!("{}{}", edge.to, parenthesize(self.list(edge.args.iter().copied(), Self::operand)))
    }

    fn definition(&mut self, value: Value) -> String {
        let name = self.operand(value);
        match self.func.extended.get(&value) {
            Some(&(bits, signed)) => format!("{name}: {}{bits}", if signed { 's' } else { 'u' }),
            None => name + suffix(self.func[value].ty),
        }
    }

    fn operand(&mut self, value: Value) -> String {
        let next = self.values.len();
        match self.func[value].op {
            op @ (Op::Const { .. } | Op::Symbol { .. } | Op::Frame { .. }) => op.print_fields(self),
            op if op.is_constant() => op.print(self) + suffix(self.func[value].ty),
            _ => format!("v{}", self.values.entry(value).or_insert(next)),
        }
    }
}

fn parenthesize(list: String) -> String {
    if list.is_empty() { list } else { format!("({list})") }
}

fn suffix(ty: Type) -> &'static str {
    match ty {
        Type::F32 => ": f32",
        Type::F64 => ": f64",
        Type::Vector => ": vector",
        Type::Word | Type::Tuple(_) => "",
    }
}
