//! Reading `.ir` files: a header as in `.clif` files, and functions in the word-level IR.

use crate::clif::{Comment, Error, Header};
use crate::expectations::Case;
use cranelift_codegen::ir::entities::AnyEntity;
use cranelift_mcu::Target;
use cranelift_mcu::code::Options;

pub(crate) struct File {
    pub header: Header,
    pub functions: Vec<Function>,
}

/// The lines from one `function` to the next. The first also has those before it.
#[derive(Default)]
pub(crate) struct Function {
    text: String,
    /// How many lines of the file come before the text.
    lines_before: usize,
    /// The lines of the word `function` and of the closing brace.
    line: usize,
    last_line: usize,
    comments: Vec<Comment>,
}

impl File {
    pub fn split(text: &str) -> Self {
        let (header, body) = Header::split(text.trim_start_matches('\u{feff}'));
        let mut functions = vec![Function::default()];
        for (text, line) in body.lines().zip(1..) {
            let code = text.trim();
            if code.starts_with("function") && functions.last().is_some_and(|last| last.line > 0) {
                functions.push(Function { lines_before: line - 1, ..Function::default() });
            }
            let function = functions.last_mut().expect("there is one from the start");
            function.text.extend([text, "\n"]);
            if code.starts_with("function") {
                function.line = line;
            } else if code.starts_with('}') {
                function.last_line = line;
            } else if code.starts_with(';') {
                let entity = AnyEntity::Function;
                function.comments.push(Comment { line, entity, text: code.into() });
            }
        }
        Self { header, functions }
    }
}

impl Function {
    pub fn case(&self) -> Case<'_> {
        let Self { line, last_line, ref comments, .. } = *self;
        Case { name: "function", line: line.max(1), last_line, comments }
    }

    /// Runs `passes` on it, and then generates code.
    pub fn compile(
        &self,
        target: &Target,
        passes: &[&str],
        options: &Options,
    ) -> Result<(), Error> {
        target.compile_ir(&self.text, passes, options).map(drop).map_err(|error| match error {
            cranelift_mcu::Error::Syntax { line, column, message } => {
                Error::new(self.lines_before + line, format!("column {column}: {message}"))
            }
            error => Error::new(self.line, error),
        })
    }
}
