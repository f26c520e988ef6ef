//! The passes over a text. Each assembles all of it, with the distances that the last one found,
//! until nothing moves. Instructions start in their shortest forms and never shrink, so this ends.

use super::directives::{Frames, Unwind};
use super::expression::{self, Sum};
use super::macros::Condition;
use super::source::{self, Line};
use super::symbols::Symbols;
use crate::code::RelocKind;
use crate::code::object::{Content, Definition, Header, Object, Reloc, Scope, Section, SymbolId};
use crate::target::Isa;
use object::elf::{SHF_ALLOC, SHF_EXECINSTR, SHT_NOBITS, SHT_PROGBITS};
use rustc_hash::FxHashMap;

const MOST_PASSES: u32 = 64;
/// The most bytes that the sections of one text may hold.
pub const MOST_BYTES: u64 = 1 << 26;

/// Why a text cannot be assembled.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Problem {
    /// Which of a function's templates it is in.
    pub piece: usize,
    pub line: u32,
    pub message: String,
}

/// What is kept of an instruction from one pass to the next.
#[derive(Clone, Copy, Default)]
pub struct Trace {
    pub address: u32,
    pub least_size: u32,
}

pub struct Assembler<'a> {
    pub outer: &'a Scope,
    pub symbols: Symbols<'a>,
    /// By the statement's number in its pass.
    pub traces: Vec<Trace>,
    pub is_first_pass: bool,
    /// Whether the first section is a function.
    pub is_inline: bool,
    pub pass: Pass,
}

/// What each pass starts afresh.
pub struct Pass {
    pub isa: Isa,
    pub object: Object,
    pub scope: Scope,
    /// The present section and the one before it, and the pairs that `.pushsection` has saved.
    pub section: [usize; 2],
    pub pushed: Vec<[usize; 2]>,
    pub section_numbers: FxHashMap<Header, usize>,
    /// The first section of each name.
    pub first_sections: FxHashMap<String, usize>,
    /// For each section, the values that wait for a literal pool, and their labels.
    pub literals: FxHashMap<usize, Vec<(Sum, SymbolId)>>,
    pub prefixes: super::encode::Prefixes,
    pub is_divided: bool,
    /// `.thumb_func` waits for its label.
    pub marks_function: bool,
    pub conditions: Vec<Condition>,
    pub frames: Frames,
    pub unwind: Unwind,
    pub steps: Vec<super::inline::Step>,
    /// How many macros have been expanded, and what all expansions and files add up to.
    pub expansions: usize,
    pub work: usize,
    pub bytes: u64,
    pub statements: usize,
    pub has_moved: bool,
    /// Whether anything but a symbol depends on where it is.
    pub is_placed: bool,
    pub piece: usize,
    pub line: u32,
    /// The first one. A later pass may not have it.
    pub problem: Option<Problem>,
    /// The pass cannot go on, and no other would help.
    pub is_hopeless: bool,
}

impl Pass {
    fn new(isa: Isa) -> Self {
        let flags = SHF_ALLOC | SHF_EXECINSTR;
        let header =
            Header { name: ".text".into(), kind: SHT_PROGBITS, flags, ..Header::default() };
        let text = Section { header: header.clone(), alignment: 1, ..Section::default() };
        Self {
            isa,
            object: Object { sections: vec![text], ..Object::default() },
            scope: Scope::default(),
            section: [0; 2],
            pushed: Vec::new(),
            section_numbers: [(header, 0)].into_iter().collect(),
            first_sections: FxHashMap::default(),
            literals: FxHashMap::default(),
            prefixes: Default::default(),
            is_divided: false,
            marks_function: false,
            conditions: Vec::new(),
            frames: Frames::default(),
            unwind: Unwind::default(),
            steps: Vec::new(),
            expansions: 0,
            work: 0,
            bytes: 0,
            statements: 0,
            has_moved: false,
            is_placed: false,
            piece: 0,
            line: 1,
            problem: None,
            is_hopeless: false,
        }
    }
}

impl<'a> Assembler<'a> {
    /// Runs `pass` until it settles. The labels that it makes up start with `prefix`.
    pub fn run(
        isa: Isa,
        outer: &'a Scope,
        prefix: String,
        is_inline: bool,
        mut pass: impl FnMut(&mut Self),
    ) -> Result<Self, Problem> {
        let (symbols, traces) = (Symbols::new(outer, prefix), Vec::new());
        let mut this =
            Self { outer, symbols, traces, is_first_pass: true, is_inline, pass: Pass::new(isa) };
        for _ in 0..MOST_PASSES {
            pass(&mut this);
            this.attempt(Self::close);
            let has_moved = this.pass.has_moved || this.is_first_pass;
            if this.pass.is_hopeless || this.symbols.is_settled(has_moved) {
                return this.pass.problem.take().map_or(Ok(this), Err);
            }
            this.symbols.start_pass();
            (this.pass, this.is_first_pass) = (Pass::new(isa), false);
        }
        let message = format!("its labels still move after {MOST_PASSES} passes");
        Err(Problem { piece: 0, line: 1, message })
    }

    /// Whether it might come out otherwise at another address.
    pub fn is_placed(&self) -> bool {
        self.pass.is_placed || !self.symbols.table.is_empty()
    }

    pub fn into_object(self) -> Object {
        Object { symbols: self.symbols.table, ..self.pass.object }
    }

    /// The outer scope, with what the text has added to it.
    pub fn scope(&self) -> Scope {
        let mut scope = self.outer.clone();
        scope.macros.extend(self.pass.scope.macros.clone());
        scope.registers.extend(self.pass.scope.registers.clone());
        scope.constants.extend(self.symbols.constants());
        scope
    }

    fn close(&mut self) -> Result<(), String> {
        let mut waiting: Vec<_> = self.pass.literals.keys().copied().collect();
        waiting.sort_unstable();
        for section in waiting {
            self.pass.section[0] = section;
            self.literal_pool()?;
        }
        let open = [
            (!self.pass.conditions.is_empty(), "`.endif`"),
            (self.pass.prefixes.is_open(), "an instruction"),
            (self.pass.frames.is_open(), "`.cfi_endproc`"),
            (self.pass.unwind.is_open(), "`.fnend`"),
        ];
        open.iter().find(|it| it.0).map_or(Ok(()), |it| Err(format!("{} is missing", it.1)))
    }

    /// Does something, and notes what goes wrong.
    pub fn attempt(&mut self, action: impl FnOnce(&mut Self) -> Result<(), String>) {
        if let Err(message) = action(self) {
            self.complain(message);
        }
    }

    fn complain(&mut self, message: String) {
        let Pass { piece, line, .. } = self.pass;
        self.pass.problem.get_or_insert(Problem { piece, line, message });
    }

    /// Marks an error as one that ends the pass. What went wrong before may have been a guess.
    pub fn hopeless(&mut self, message: String) -> String {
        if !std::mem::replace(&mut self.pass.is_hopeless, true) && self.symbols.guesses > 0 {
            self.pass.problem = None;
        }
        message
    }

    /// Assembles statements, and says whether `.exitm` has cut them short.
    pub fn lines(&mut self, mut lines: &[Line], depth: u32) -> bool {
        while let [line, rest @ ..] = lines
            && !self.pass.is_hopeless
        {
            lines = rest;
            self.pass.line = line.number;
            self.pass.statements += 1;
            self.symbols.statement = (self.pass.statements, self.label());
            let result = self.statement(&line.text, &mut lines, depth);
            let missing = self.symbols.take_missing().filter(|_| !self.is_first_pass);
            match missing.map_or(result, |it| Err(format!("no label `{it}` follows"))) {
                Ok(true) => return true,
                Ok(false) => {}
                Err(message) => {
                    let text: String = line.text.chars().take(80).collect();
                    self.complain(format!("`{}`: {message}", text.replace('\t', " ")))
                }
            }
        }
        false
    }

    fn statement(&mut self, text: &str, rest: &mut &[Line], depth: u32) -> Result<bool, String> {
        let mut text = text;
        while let Some((name, after)) = source::label(text) {
            if !self.is_skipping() {
                self.define_label(&name)?;
            }
            text = after;
        }
        let (first, operands) = source::word(text);
        let (name, operands) = (first.to_ascii_lowercase(), operands.trim_start());
        if text.is_empty() || self.conditional(&name, operands)? || self.is_skipping() {
            return Ok(false);
        }
        if let Ok((symbol, after)) = source::name(text)
            && let Some(value) = after.strip_prefix('=')
        {
            self.assign(&symbol, value)?;
        } else if let (".req", register) = source::word(operands) {
            let register = self.with_register_names(register.trim());
            self.pass.scope.registers.insert(name, register);
        } else if let Some(exits) = self.expansion(&name, operands, rest, depth)? {
            return Ok(exits);
        } else if name.starts_with('.') && name != ".rpt" {
            self.directive(&name, operands)?;
        } else {
            self.instruction(&name, &self.with_register_names(operands))?;
        }
        Ok(false)
    }

    pub fn with_register_names(&self, text: &str) -> String {
        let scopes = [&self.pass.scope.registers, &self.outer.registers];
        if scopes.iter().all(|it| it.is_empty()) {
            return text.to_owned();
        }
        source::replace_words(text, |word| {
            let word = word.to_ascii_lowercase();
            scopes.iter().find_map(|it| it.get(&word)).filter(|&it| *it != word).map(|it| &**it)
        })
    }

    pub fn define_label(&mut self, name: &str) -> Result<(), String> {
        let id = self.symbols.define_label(name, self.label())?;
        if std::mem::take(&mut self.pass.marks_function) {
            self.symbols.describe_id(id, |it| it.kind = Some(object::elf::STT_FUNC));
        }
        Ok(())
    }

    /// The present place.
    pub fn label(&self) -> Definition {
        let (section, offset) = (self.pass.section[0], self.offset());
        Definition::Label { section, offset, thumb: self.is_thumb() }
    }

    pub fn is_thumb(&self) -> bool {
        matches!(self.pass.isa, Isa::Arm(features) if features.thumb)
    }

    pub fn offset(&self) -> u32 {
        self.pass.object.sections[self.pass.section[0]].size
    }

    pub fn section(&mut self) -> &mut Section {
        &mut self.pass.object.sections[self.pass.section[0]]
    }

    pub fn evaluate(&mut self, text: &str) -> Result<Sum, String> {
        expression::evaluate(text, &mut self.symbols)
    }

    /// A constant in the range of `T`. Arm's directives may write `#` before it.
    pub fn constant<T: TryFrom<i64>>(&mut self, text: &str) -> Result<T, String> {
        let value = self.evaluate(text.strip_prefix('#').unwrap_or(text))?.constant()?;
        T::try_from(value).map_err(|_| format!("{value} is out of range"))
    }

    /// Adds `count` copies of `bytes`.
    pub fn put(&mut self, content: Content, bytes: &[u8], count: u32) -> Result<(), String> {
        let length = bytes.len() as u64 * u64::from(count);
        let is_stored = self.section().header.kind != SHT_NOBITS;
        if length == 0 {
            return Ok(());
        }
        self.pass.bytes += if is_stored { length } else { 0 };
        let size = u32::try_from(u64::from(self.offset()) + length).ok();
        let Some(size) = size.filter(|&size| size < 1 << 31 && self.pass.bytes <= MOST_BYTES)
        else {
            return Err(self.hopeless(format!("it makes more than {MOST_BYTES} bytes")));
        };
        let section = self.section();
        if section.contents.last().is_none_or(|last| last.1 != content) {
            section.contents.push((section.size, content));
        }
        section.size = size;
        if is_stored {
            section.bytes.extend(bytes.repeat(count as usize));
        } else if bytes.iter().any(|&byte| byte != 0) {
            return Err(format!("the section `{}` can hold only zeros", section.header.name));
        }
        Ok(())
    }

    /// Has the linker fill in a field that is `ahead` bytes on.
    pub fn relocate(&mut self, ahead: u32, kind: RelocKind, sum: Sum) -> Result<(), String> {
        let (Some(symbol), None) = (sum.plus, sum.minus) else {
            return Err("the linker cannot subtract this address".into());
        };
        let addend = i32::try_from(sum.offset).or(u32::try_from(sum.offset).map(u32::cast_signed));
        let addend = addend.map_err(|_| format!("the offset {} is out of range", sum.offset))?;
        if let Isa::Arm(_) = self.pass.isa {
            kind.store_addend(&mut [0; 4], addend).map_err(|error| error.to_string())?;
        }
        self.symbols.table[symbol].is_used = true;
        let section = self.section();
        if section.header.kind == SHT_NOBITS {
            return Err(format!("the section `{}` can hold only zeros", section.header.name));
        }
        section.relocs.push(Reloc { offset: section.size + ahead, kind, symbol, addend });
        Ok(())
    }
}
