//! The word-level IR as text, which `docs/ir.md` describes.
//!
//! `syntax` has a line for each operation and record, from which both directions are made.

mod lexer;
mod parse;
mod print;
mod syntax;
mod terms;
#[cfg(test)]
mod tests;

use crate::Result;
use parse::Parser;
use print::Printer;

/// Something that is written the same way wherever it stands.
trait Term: Sized {
    /// Whether, as an optional field, it is written as the field's name alone.
    const IS_FLAG: bool = false;

    fn print(&self, printer: &mut Printer) -> String;

    fn parse(parser: &mut Parser) -> Result<Self>;
}
