//! Directives. Each file has one family, and gives `None` for the others.

mod data;
mod frames;
mod processor;
mod sections;
mod symbols;
mod unwind;

pub use frames::Frames;
pub use unwind::{Unwind, unwind_adjustment, unwind_words};

use super::instruction::split_operands;
use super::passes::Assembler;
use super::source;
use crate::target::Isa;

/// What a directive of a family comes to.
type Outcome = Option<Result<(), String>>;

/// These change nothing that is loaded or linked.
const NOTES: &str =
    ".addrsig .addrsig_sym .eject .endfunc .extern .file .func .ident .list .loc .nolist .title";

impl Assembler<'_> {
    pub fn directive(&mut self, name: &str, text: &str) -> Result<(), String> {
        let (operands, is_arm) = (split_operands(text), matches!(self.pass.isa, Isa::Arm(_)));
        (self.data_directive(name, &operands))
            .or_else(|| self.section_directive(name, &operands))
            .or_else(|| self.symbol_directive(name, &operands))
            .or_else(|| self.frame_directive(name, &operands))
            .or_else(|| is_arm.then(|| self.processor_directive(name, &operands))?)
            .or_else(|| is_arm.then(|| self.unwind_directive(name, &operands))?)
            .unwrap_or_else(|| match name {
                _ if NOTES.split(' ').any(|it| it == name) => Ok(()),
                ".error" | ".err" => Err("the text asks for an error".into()),
                ".warning" | ".print" => source::string(text).map(|(bytes, _)| {
                    log::warn!("{}", String::from_utf8_lossy(&bytes));
                }),
                _ => Err("the directive is not supported".into()),
            })
    }
}

/// Whether a statement says how to unwind the function that it is in.
pub fn describes_frame(statement: &str) -> bool {
    let (name, _) = source::word(statement);
    name.starts_with(".cfi_") || unwind::IN_ANY.contains(&name)
}

/// The operands, if there are from `least` to `N` of them. Those that are left out are empty.
fn take<'a, const N: usize>(operands: &[&'a str], least: usize) -> Result<[&'a str; N], String> {
    match (least..=N).contains(&operands.len()) {
        true => Ok(std::array::from_fn(|index| operands.get(index).copied().unwrap_or_default())),
        false => Err("it has the wrong number of operands".into()),
    }
}
