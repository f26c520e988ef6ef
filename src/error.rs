//! Why a function could not be compiled.

use cranelift_codegen::ir::SourceLoc;
use cranelift_codegen::verifier::VerifierErrors;

/// The result of compiling.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a function could not be compiled.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The CLIF is malformed.
    #[error("{0}")]
    Verifier(#[from] VerifierErrors),
    /// The function asks for something that the target cannot do.
    #[error("{message}")]
    Unsupported {
        /// What was asked, and why it cannot be done.
        message: String,
        /// The source location of the instruction, or the default one for the whole function.
        location: SourceLoc,
    },
    /// Assembly outside a function, or the text of the word-level IR, is malformed.
    #[error("{line}:{column}: {message}")]
    Syntax {
        /// The line, counted from 1.
        line: usize,
        /// The character within it, counted from 1.
        column: usize,
        /// What is wrong.
        message: String,
    },
    /// The compiler failed one of its own checks.
    #[error("internal compiler error: {0}")]
    Internal(String),
}

impl Error {
    pub(crate) fn unsupported(message: impl Into<String>) -> Self {
        Self::Unsupported { message: message.into(), location: SourceLoc::default() }
    }

    /// Names the instruction at fault, unless one is named already.
    pub(crate) fn at(mut self, place: SourceLoc) -> Self {
        if let Self::Unsupported { location, .. } = &mut self
            && location.is_default()
        {
            *location = place;
        }
        self
    }
}
