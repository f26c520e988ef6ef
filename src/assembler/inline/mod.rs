//! Inline assembly: from a template and its constraints to one opaque machine instruction.
//!
//! A template is text until its function is laid out. By then each operand has its register, and
//! [`function`] assembles all of the function's templates together, so that they see each other's
//! labels. Until then there is a [`Sketch`], from assembling it alone with made-up registers.

mod constraints;
mod flow;
mod function;
mod pinning;

pub use flow::{Step, Way};
pub use function::{Assembled, Piece, assemble};

use super::registers::{self, Bank, Register};
use super::source::{self, Line};
use crate::code::object::Scope;
use crate::ext::InlineAssembly;
use crate::target::Isa;
use crate::{Error, Result};
use std::sync::Arc;

const MOST_TEMPLATE_BYTES: usize = 1 << 20;
/// The size of a template that cannot be assembled alone. It is more than a short jump reaches.
const UNKNOWN_SIZE: u32 = 2048;
/// Stands before a `$n` that means nothing, which is an error unless it is in a comment.
const MISFIT: char = '\u{3}';

/// What all the templates of a function share.
#[derive(Clone, Debug)]
pub struct Context {
    pub isa: Isa,
    pub scope: Arc<Scope>,
    /// Tells the function from the others of its module.
    pub function: u32,
}

/// Blocks are compared only within one function.
impl PartialEq for Context {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Context {}

impl std::hash::Hash for Context {
    fn hash<H: std::hash::Hasher>(&self, _: &mut H) {}
}

/// What is passed to a template.
#[derive(Clone, Copy, Debug)]
pub struct Input {
    pub bank: Bank,
    pub constant: Option<i32>,
    /// The first input that has the same value.
    pub first: usize,
}

/// A template, with what its constraints mean for the operands that it is given.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Block {
    pub source: InlineAssembly,
    pub context: Context,
    pub operands: Vec<Operand>,
    /// Other registers that it changes. It may always change the flags and memory.
    pub clobbers: Vec<Register>,
    pub sketch: Sketch,
    meanings: Vec<Meaning>,
    /// What `${:uid}` stands for, if the template has it.
    uid: u64,
}

/// What is known of a template before it has its registers and its place.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sketch {
    pub is_blank: bool,
    /// It has labels or directives, so that two copies might not do what one does.
    pub is_unique: bool,
    pub calls: bool,
    /// With its literals and the most padding.
    pub size: u32,
    /// The registers that its text names.
    pub named: Vec<Register>,
    /// Why it cannot be assembled alone.
    pub problem: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    pub role: Role,
    pub bank: Bank,
    pub choice: Choice,
    /// For an input, the output that replaces it in its register, by its index among the operands.
    pub tied_to: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// The argument with this index.
    Input(usize),
    /// The result with this index. An early one shares its register with no input.
    Output { index: usize, early: bool },
}

/// The registers that an operand may be given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Choice {
    Any,
    /// Those whose numbers are the bits of this.
    Among(u32),
    Fixed(u8),
    /// The one after the operand before: this is the next word of a wide value.
    Next,
}

/// What a `$n` stands for. Registers are indexes of the block's operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Meaning {
    Register(usize),
    Memory(usize),
    Constant(i32),
}

const LOW: u32 = 0xff;

impl Block {
    /// The template is the function's `index`th.
    pub fn new(
        context: &Context,
        index: usize,
        source: &InlineAssembly,
        inputs: &[Input],
        outputs: &[Bank],
    ) -> Result<Self> {
        let sum = u64::from(context.function) + index as u64;
        let uid = if source.template.contains("${:uid}") {
            sum * (sum + 1) / 2 + index as u64
        } else {
            0
        };
        let attempt = |prefer_constants| {
            if source.template.len() > MOST_TEMPLATE_BYTES {
                return Err(format!("it is longer than {MOST_TEMPLATE_BYTES} bytes"));
            }
            let mut block = Self {
                source: source.clone(),
                context: context.clone(),
                operands: Vec::new(),
                clobbers: Vec::new(),
                sketch: Sketch::default(),
                meanings: Vec::new(),
                uid,
            };
            block.constrain(inputs, outputs, prefer_constants)?;
            block.make_sketch()?;
            Ok(block)
        };
        let block = attempt(true).map_err(|problem| refusal(&problem))?;
        // An operand that may be a constant or a register goes in one if the constant does not fit.
        let has_constant = block.meanings.iter().any(|it| matches!(it, Meaning::Constant(_)));
        let second = (has_constant && block.sketch.problem.is_some()).then(|| attempt(false).ok());
        Ok(second.flatten().filter(|it| it.sketch.problem.is_none()).unwrap_or(block))
    }

    /// Refuses a template that cannot be assembled without the rest of its function.
    pub fn check(&self) -> Result<()> {
        self.sketch.problem.as_deref().map_or(Ok(()), |problem| Err(refusal(problem)))
    }

    fn make_sketch(&mut self) -> Result<(), String> {
        const HIGH_FIRST: [u8; 14] = [8, 9, 10, 11, 12, 14, 0, 1, 2, 3, 4, 5, 6, 7];
        let isa = self.context.isa;
        self.sketch.is_blank = self.source.is_blank(&isa);
        if self.sketch.is_blank {
            return Ok(());
        }
        let words = source::names(&self.source.template);
        self.sketch.named = words.filter_map(|word| registers::named(&isa, word)).collect();
        let is_free = |it: &Operand| it.bank == Bank::Core && it.choice == Choice::Any;
        // On Thumb-2, some instructions have no form for the high registers.
        let has_choice = matches!(isa, Isa::Arm(it) if it.thumb && it.architecture.has_thumb2())
            && self.operands.iter().any(is_free);
        self.try_registers(if has_choice { &HIGH_FIRST } else { pinning::order(&isa) })?;
        if has_choice && self.sketch.problem.is_some() {
            let mut low = self.clone();
            let free = low.operands.iter_mut().filter(|it| is_free(it));
            free.for_each(|it| it.choice = Choice::Among(LOW));
            if low.try_registers(pinning::order(&isa)).is_ok() && low.sketch.problem.is_none() {
                *self = low;
            }
        }
        if self.sketch.calls && matches!(isa, Isa::Arm(_)) {
            self.clobbers.push((Bank::Core, 14));
        }
        Ok(())
    }

    fn try_registers(&mut self, order: &[u8]) -> Result<(), String> {
        let lines = self.lines(&self.choose_registers(order)?)?;
        let sketch = &mut self.sketch;
        sketch.is_unique =
            lines.iter().any(|it| it.text.starts_with('.') || it.text.contains([':', '=']));
        match function::sketch(&self.context, &lines) {
            Ok(found) => {
                (sketch.size, sketch.calls, sketch.problem) = (found.size, found.calls, None);
                sketch.is_unique |= found.is_unique;
            }
            Err(problem) => {
                (sketch.size, sketch.is_unique) = (UNKNOWN_SIZE, true);
                let is_call = |it: &Line| matches!(&*source::operation(&it.text).0, "bl" | "blx");
                (sketch.calls, sketch.problem) = (lines.iter().any(is_call), Some(problem.message));
            }
        }
        Ok(())
    }

    /// The statements, given the number of each operand's register.
    pub fn lines(&self, numbers: &[u8]) -> Result<Vec<Line>, String> {
        let text = self.source.expand(|text, operand, modifier| {
            let new = self.operand_text(operand, modifier, numbers, text.ends_with('#'));
            new.unwrap_or_else(|| format!("{MISFIT}{operand}{MISFIT}{modifier}{MISFIT}"))
        });
        let lines =
            source::statements(&self.context.isa, &text).map_err(|_| "a comment is not closed")?;
        for line in &lines {
            match line.text.split(MISFIT).collect::<Vec<_>>()[..] {
                [_, operand, "", ..] => return Err(format!("`${operand}` is not an operand")),
                [_, _, modifier, ..] => {
                    return Err(format!(
                        "the modifier `{modifier}` is not supported for its operand"
                    ));
                }
                _ if line.text.contains(['\u{1}', '\u{2}']) => {
                    return Err("it has a control character".into());
                }
                _ => {}
            }
        }
        Ok(lines)
    }

    fn operand_text(
        &self,
        operand: &str,
        modifier: &str,
        numbers: &[u8],
        has_hash: bool,
    ) -> Option<String> {
        let is_arm = matches!(self.context.isa, Isa::Arm(_));
        if operand.is_empty() {
            return Some(match modifier {
                "uid" => self.uid.to_string(),
                "private" => ".L".into(),
                "comment" => if is_arm { "@" } else { ";" }.into(),
                _ => return None,
            });
        }
        let name = |index: usize| registers::name((self.operands[index].bank, numbers[index]));
        Some(match (*self.meanings.get(operand.parse::<usize>().ok()?)?, modifier) {
            (Meaning::Register(index), "" | "P" | "q") | (Meaning::Memory(index), "m") => {
                name(index)
            }
            (Meaning::Register(index), "y") if self.operands[index].bank == Bank::Single => {
                format!("d{}[{}]", numbers[index] / 2, numbers[index] % 2)
            }
            (Meaning::Register(index), "a") | (Meaning::Memory(index), "" | "A") if is_arm => {
                format!("[{}]", name(index))
            }
            (Meaning::Register(index), "a") | (Meaning::Memory(index), "") => {
                format!("0({})", name(index))
            }
            (Meaning::Constant(value), "") if !has_hash => format!("#{value}"),
            (Meaning::Constant(value), "" | "c" | "a") => value.to_string(),
            (Meaning::Constant(value), "n") => value.wrapping_neg().to_string(),
            (Meaning::Constant(value), "B") if is_arm => (!value).to_string(),
            (Meaning::Constant(value), "L") if is_arm => (value & 0xffff).to_string(),
            _ => return None,
        })
    }
}

impl InlineAssembly {
    /// Whether the template has nothing but comments, so that only its constraints matter.
    pub fn is_blank(&self, isa: &Isa) -> bool {
        let operand = |_: &str, _: &str, modifier: &str| match modifier {
            "comment" => "//".into(),
            _ => "0".into(),
        };
        self.template.is_empty()
            || source::statements(isa, &self.expand(operand)).is_ok_and(|it| it.is_empty())
    }
}

pub fn refusal(problem: &str) -> Error {
    Error::unsupported(format!("inline assembly: {problem}"))
}
