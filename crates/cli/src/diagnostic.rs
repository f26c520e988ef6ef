//! Showing errors.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anstream::ColorChoice;
use cranelift_module::ModuleError;
use std::fmt;
use std::io::{IsTerminal, stderr};

/// An error at a place in a text file.
#[derive(Debug)]
pub struct Diagnostic {
    pub file: String,
    /// Counted from 1.
    pub line: usize,
    /// Counted from 1, in characters.
    pub column: Option<usize>,
    /// The text of the line.
    pub excerpt: String,
    pub message: String,
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:", self.file, self.line)?;
        self.column.iter().try_for_each(|column| write!(f, "{column}:"))?;
        write!(f, " {}", self.message)
    }
}

impl std::error::Error for Diagnostic {}

impl Diagnostic {
    fn with_excerpt(&self) -> String {
        let text = self.excerpt.trim_end();
        let at_column =
            self.column.and_then(|column| text.char_indices().nth(column.saturating_sub(1)));
        let span = match at_column {
            Some((start, character)) => start..start + character.len_utf8(),
            None => text.len() - text.trim_start().len()..text.len(),
        };
        let snippet = Snippet::source(text).line_start(self.line).path(&self.file);
        let title = Level::ERROR.primary_title(&self.message);
        Renderer::styled()
            .render(&[title.element(snippet.annotation(AnnotationKind::Primary.span(span)))])
    }
}

/// Prints an error: with an excerpt for a person, and on one line for a program.
pub fn report(error: &anyhow::Error) {
    let for_a_person =
        stderr().is_terminal() || anstream::AutoStream::choice(&stderr()) != ColorChoice::Never;
    let text = match error.downcast_ref::<Diagnostic>() {
        Some(diagnostic) if for_a_person => diagnostic.with_excerpt(),
        _ => {
            let style = annotate_snippets::renderer::DEFAULT_ERROR_STYLE;
            format!("{style}error{style:#}: {}", causes(error))
        }
    };
    anstream::eprintln!("{text}");
}

pub fn warn(message: impl fmt::Display) {
    let style = annotate_snippets::renderer::DEFAULT_WARNING_STYLE;
    anstream::eprintln!("{style}warning{style:#}: {message}");
}

/// The error and its causes. A `ModuleError` only repeats the cause that it has.
fn causes(error: &anyhow::Error) -> String {
    let own = error.chain().filter(|link| !(link.is::<ModuleError>() && link.source().is_some()));
    own.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
