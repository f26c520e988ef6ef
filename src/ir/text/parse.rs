//! Reads a function, and refuses one that is not well formed.

use super::Term;
use super::lexer::{Lexer, NEWLINE, numbered};
use super::syntax::{AREAS, Variants};
use super::terms::{is_symbol, read_number};
use crate::ext::InlineAssembly;
use crate::ir::{Block, Callee, Edge, Function, Handler, Op, SymbolId, Type, Value};
use crate::{Result, Target};
use cranelift_codegen::ir::SourceLoc;
use cranelift_entity::EntityRef;
use rustc_hash::{FxHashMap, FxHashSet};

/// Blocks keep their numbers, so a large one makes all those before it.
const BLOCK_LIMIT: u32 = 1_000_000;

pub(super) struct Parser<'a> {
    pub lexer: Lexer<'a>,
    pub func: Function,
    pub labels: FxHashMap<u32, SymbolId>,
    /// The source of the `assembly` that is being read.
    pub assembly: Option<InlineAssembly>,
    target: &'a Target,
    values: FxHashMap<u32, Value>,
    /// Where each instruction starts, and where each edge's block is named.
    insts: FxHashMap<Value, Lexer<'a>>,
    edges: Vec<(Block, Lexer<'a>)>,
}

/// A value's name and type, where it is defined.
struct Definition<'a> {
    at: Lexer<'a>,
    number: u32,
    ty: Type,
    extended: Option<(u32, bool)>,
}

impl Function {
    /// Reads the text of one function. `target` gives the word's width and assembles.
    pub fn parse(text: &str, target: &Target) -> Result<Self> {
        let (func, labels, assembly, values, insts, edges) = Default::default();
        Parser { lexer: Lexer::new(text), func, labels, assembly, target, values, insts, edges }
            .function()
    }
}

impl<'a> Parser<'a> {
    pub fn optional<T: Term + Default>(&mut self, name: &str) -> Result<T> {
        match self.lexer.eat(name) {
            false => Ok(T::default()),
            true if T::IS_FLAG => T::parse(self),
            true => self.parenthesized(T::parse),
        }
    }

    pub fn parenthesized<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.lexer.expect("(")?;
        let inside = read(self)?;
        self.lexer.expect(")").map(|()| inside)
    }

    /// What comes before a closing parenthesis, parted by commas.
    pub fn list<T>(&mut self, mut read: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut members = Vec::new();
        while if members.is_empty() { self.lexer.peek() != ")" } else { self.lexer.eat(",") } {
            members.push(read(self)?);
        }
        Ok(members)
    }

    /// A list in parentheses, which are left out if it is empty.
    fn group<T>(&mut self, read: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        match self.lexer.peek() {
            "(" => self.parenthesized(|parser| parser.list(read)),
            _ => Ok(Vec::new()),
        }
    }

    fn end_line(&mut self) -> Result<()> {
        self.lexer.expect(NEWLINE).map(|()| self.lexer.skip_lines())
    }

    fn function(mut self) -> Result<Function> {
        self.lexer.skip_lines();
        let start = self.lexer;
        self.lexer.expect("function")?;
        self.func.param_regs = self.optional("param_regs")?;
        self.func.result_regs = self.optional("result_regs")?;
        self.func.frame = Term::parse(&mut self)?;
        if self.func.frame.slots.values().any(|slot| !slot.align.is_power_of_two()) {
            return Err(start.error("a slot's `align` must be a power of two"));
        }
        self.lexer.expect("{")?;
        self.end_line()?;
        if self.lexer.peek() != "block0" {
            return Err(self.lexer.expected("`block0`"));
        }
        let mut blocks = Vec::new();
        while !self.lexer.eat("}") {
            blocks.push((self.lexer, self.block()?));
        }
        self.lexer.skip_lines();
        self.lexer.expect("")?;

        for &(block, at) in &self.edges {
            if block == Function::ENTRY || self.func.blocks[block].insts.is_empty() {
                return Err(at.error(format!("{block} is the entry, or is not defined")));
            }
        }
        let reached: FxHashSet<_> = self.func.cfg().order.into_iter().collect();
        if let Some((at, block)) = blocks.iter().find(|(_, block)| !reached.contains(block)) {
            return Err(at.error(format!("{block} cannot be reached")));
        }
        let place = |inst: Option<Value>| inst.map_or(start, |inst| self.insts[&inst]);
        self.func.verify().map_err(|fault| place(fault.inst).error(fault.to_string()))?;
        Ok(self.func)
    }

    fn block_name(&mut self) -> Result<Block> {
        let read = |token| numbered(token, "block").filter(|&number| number < BLOCK_LIMIT);
        let block = Block::from_u32(self.lexer.take("a block numbered below a million", read)?);
        while self.func.blocks.len() <= block.index() {
            self.func.blocks.push(Default::default());
        }
        Ok(block)
    }

    fn block(&mut self) -> Result<Block> {
        let at = self.lexer;
        let block = self.block_name()?;
        if !self.func.blocks[block].insts.is_empty() {
            return Err(at.error(format!("{block} is defined twice")));
        }
        for definition in self.group(Self::definition)? {
            if block == Function::ENTRY {
                return Err(definition.at.error("the entry has no parameters"));
            }
            let param = self.func.add_param(block, definition.ty);
            self.define(definition, param)?;
        }
        self.func.blocks[block].cold = self.lexer.eat("cold");
        self.lexer.expect(":")?;
        self.end_line()?;
        while !self.instruction(block)?.is_terminator() {}
        Ok(block)
    }

    fn definition(&mut self) -> Result<Definition<'a>> {
        let at = self.lexer;
        let number = self.lexer.take("a value", |token| numbered(token, "v"))?;
        let (ty, extended) = self.annotation()?;
        Ok(Definition { at, number, ty, extended })
    }

    /// A type, and for a word that arrives extended, from how many bits and if by the sign.
    fn annotation(&mut self) -> Result<(Type, Option<(u32, bool)>)> {
        if !self.lexer.eat(":") {
            return Ok((Type::Word, None));
        }
        let width = self.target.pointer_type().bits();
        self.lexer.take("a type", |token| match token {
            "f32" => Some((Type::F32, None)),
            "f64" => Some((Type::F64, None)),
            "vector" => Some((Type::Vector, None)),
            _ => (numbered(token, "u").or(numbered(token, "s")))
                .filter(|bits| (1..=width).contains(bits))
                .map(|bits| (Type::Word, Some((bits, token.starts_with('s'))))),
        })
    }

    fn define(
        &mut self,
        Definition { at, number, extended, .. }: Definition,
        value: Value,
    ) -> Result<()> {
        self.func.extended.extend(extended.map(|extended| (value, extended)));
        match self.values.insert(number, value) {
            Some(_) => Err(at.error(format!("v{number} is defined twice"))),
            None => Ok(()),
        }
    }

    fn operand(&mut self) -> Result<Value> {
        let (at, token) = (self.lexer, self.lexer.peek());
        let op = if let Some(number) = numbered(token, "v") {
            self.lexer.advance();
            let undefined = || at.error(format!("{token} is not defined above"));
            return self.values.get(&number).copied().ok_or_else(undefined);
        } else if token.starts_with(|c: char| c.is_ascii_digit() || c == '-') {
            let mask = u32::MAX >> (32 - self.target.pointer_type().bits());
            let read = |token: &str| match token.strip_prefix('-') {
                Some(digits) => read_number(digits)
                    .filter(|&it: &u32| it <= mask / 2 + 1)
                    .map(u32::wrapping_neg),
                None => read_number(token).filter(|&bits| bits <= mask),
            };
            Op::Const { bits: self.lexer.take("a number that fits a word", read)? & mask }
        } else if is_symbol(token) {
            Op::parse_fields("symbol", self)?
        } else if token.starts_with("slot") || AREAS.iter().any(|row| row.0 == token) {
            Op::parse_fields("frame", self)?
        } else {
            let is_constant = |row: &(&str, &str)| row.0 == token && row.1.starts_with("-> ");
            let op = Op::WORDS.iter().any(is_constant).then(|| Op::parse(self)).transpose()?;
            let is_operand = |op: &Op| op.is_constant() && !matches!(op, Op::Const { .. });
            op.filter(is_operand).ok_or_else(|| at.expected("an operand"))?
        };
        let (ty, _) = self.annotation()?;
        match fits(op.signature(), &[], &[ty], false) {
            true => Ok(self.func.constant(op, ty)),
            false => Err(at.error("the constant has the wrong type")),
        }
    }

    fn edge(&mut self) -> Result<Edge> {
        let at = self.lexer;
        let to = self.block_name()?;
        self.edges.push((to, at));
        Ok(Edge { to, args: self.group(Self::operand)?.into() })
    }

    fn instruction(&mut self, block: Block) -> Result<Op> {
        let is_tuple = numbered(self.lexer.peek(), "v").is_none();
        let results =
            if is_tuple { self.group(Self::definition)? } else { vec![self.definition()?] };
        if !results.is_empty() {
            self.lexer.expect("=")?;
        }
        let at = self.lexer;
        let mut op = Op::parse(self)?;
        let (mut args, mut edges) = (Vec::new(), Vec::new());
        let mut more = !self.lexer.at_line_end() && self.lexer.peek() != "@";
        while more {
            match op.is_terminator() && self.lexer.peek().starts_with("block") || !edges.is_empty()
            {
                true => edges.push(self.edge()?),
                false => args.push(self.operand()?),
            }
            more = self.lexer.eat(",");
        }
        let is_promised =
            matches!(op, Op::Load { .. } | Op::Store { .. }) && self.lexer.eat("in_bounds");
        let base = is_promised.then(|| self.parenthesized(Self::operand)).transpose()?;
        let location = self.lexer.eat("@").then(|| u32::parse(self)).transpose()?;
        let location = location.map(SourceLoc::new).unwrap_or_default();
        self.end_line()?;

        let types: Vec<_> = results.iter().map(|result| result.ty).collect();
        let is_first = block == Function::ENTRY && self.func.blocks[block].insts.is_empty();
        if is_first != (op == Op::Entry) {
            return Err(at.error("`entry` is the first instruction of block0, and no other"));
        }
        self.check(op, &args, &types, is_tuple).map_err(|fault| at.error(fault))?;
        if let Some(source) = self.assembly.take() {
            let assembled = self.func.add_assembly(self.target.isa(), None, &source, &args, &types);
            let assembled = assembled.and_then(|op| {
                self.func.assembly[self.func.assembly.len() - 1].check().map(|()| op)
            });
            op = assembled.map_err(|error| at.error(error.to_string()))?;
        }
        let inst = match is_tuple {
            true => self.func.add_tuple(op, &types, &args, location),
            false => self.func.add_value(op, types[0], &args, location),
        };
        for (definition, value) in results.into_iter().zip(self.func.results(inst)) {
            self.define(definition, value)?;
        }
        self.func.in_bounds.extend(base.map(|base| (inst, base)));
        self.insts.insert(inst, at);
        self.func.blocks[block].insts.push(inst);
        self.func.blocks[block].edges.extend(edges);
        if op.is_terminator()
            && self
                .named_edges(block)
                .any(|edge| edge as usize >= self.func.blocks[block].edges.len())
        {
            return Err(at.error("a handler or a table names an edge that the block lacks"));
        }
        Ok(op)
    }

    /// The edges of `block` that its instructions name by number.
    fn named_edges(&self, block: Block) -> impl Iterator<Item = u32> {
        let edge = |handler: &Handler| match *handler {
            Handler::Landing { edge, .. } => Some(edge),
            Handler::Context { .. } => None,
        };
        self.func.blocks[block].insts.iter().flat_map(move |&inst| match self.func[inst].op {
            Op::Call { call } => self.func.calls[call].handlers.iter().filter_map(edge).collect(),
            Op::Switch { table } => self.func.tables[table].clone(),
            _ => Vec::new(),
        })
    }

    /// Says what is wrong with the operands or results of `op`, if anything is.
    fn check(
        &self,
        op: Op,
        args: &[Value],
        results: &[Type],
        is_tuple: bool,
    ) -> Result<(), String> {
        let (word, signature) = match op {
            Op::System { op } => (op.word(), op.signature()),
            _ => (op.word(), op.signature()),
        };
        let types: Vec<_> = args.iter().map(|&arg| self.func[arg].ty).collect();
        if op.is_constant() || signature.is_empty() {
            return Err(format!("`{word}` is not an instruction"));
        } else if !fits(signature, &types, results, is_tuple) || results.len() > u8::MAX.into() {
            return Err(format!("the types do not fit `{word}`, which is `{signature}`"));
        }
        let counts = match op {
            Op::Entry => (0, self.func.param_regs.len()),
            Op::Return { .. } => (self.func.result_regs.len(), 0),
            Op::Call { call } | Op::TailCall { call, .. } => {
                let call = &self.func.calls[call];
                let returned = if op.is_terminator() { 0 } else { call.result_regs.len() };
                (call.arg_regs.len() + usize::from(call.callee == Callee::Indirect), returned)
            }
            Op::Compare { .. } => (args.len().next_multiple_of(2), 1),
            Op::AddWide | Op::SubWide => (2 * results.len(), results.len()),
            Op::ShiftWide { .. } => (results.len() + 1, results.len()),
            _ => return Ok(()),
        };
        let message =
            || format!("here `{word}` needs {} operands and {} results", counts.0, counts.1);
        (counts == (args.len(), results.len())).then_some(()).ok_or_else(message)
    }
}

/// Whether operands and results of these types agree with a signature of `syntax`.
fn fits(signature: &str, args: &[Type], results: &[Type], is_tuple: bool) -> bool {
    let letters = |pattern: &str, types: &[Type]| {
        let pattern = pattern.trim_matches([' ', '(', ')']).as_bytes();
        let (fixed, repeated) = match pattern {
            [fixed @ .., letter, b'*'] => (fixed, Some(letter)),
            _ => (pattern, None),
        };
        let agrees = |(index, ty): (usize, &Type)| {
            matches!(
                (fixed.get(index).or(repeated), ty),
                (Some(b'_'), _)
                    | (Some(b'w'), Type::Word)
                    | (Some(b'f'), Type::F32 | Type::F64)
                    | (Some(b'v'), Type::Vector)
            )
        };
        types.len() >= fixed.len() && types.iter().enumerate().all(agrees)
    };
    signature.split('|').filter_map(|form| form.split_once("->")).any(|(from, to)| {
        let gives_tuple = to.contains('(') || to.trim().is_empty();
        gives_tuple == is_tuple && letters(from, args) && letters(to, results)
    })
}
