//! Why a module could not be compiled.

use wasmparser::WasmFeatures;

/// The result of compiling.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a module could not be compiled.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The text format is malformed.
    #[error(transparent)]
    Text(TextError),
    /// The module is malformed or invalid.
    #[error("invalid module: {message} (at offset {offset:#x})")]
    Invalid {
        /// What is wrong.
        message: String,
        /// Where, in the binary format.
        offset: u64,
    },
    /// The module uses a proposal that is not supported, or not switched on.
    #[error("the `{name}` proposal is not supported: {message} (at offset {offset:#x})")]
    Proposal {
        /// The proposal.
        name: String,
        /// What needs it.
        message: String,
        /// Where, in the binary format.
        offset: u64,
    },
    /// The module's memories and tables do not fit the target, or the limit that was set.
    #[error("{0}")]
    TooLarge(String),
    /// The options do not suit the module or the target.
    #[error("{0}")]
    Unsupported(String),
    /// The back end could not compile the translation.
    #[error("{0}")]
    Backend(String),
}

/// What is wrong with a module in the text format, and where.
#[derive(Debug, thiserror::Error)]
#[error("line {line}, column {column}: {message}")]
#[non_exhaustive]
pub struct TextError {
    /// Counted from 1.
    pub line: usize,
    /// Counted from 1, in characters.
    pub column: usize,
    /// What is wrong.
    pub message: String,
}

impl Error {
    /// An error at the end of `before`.
    pub(crate) fn text(before: &[u8], message: String) -> Self {
        let before = String::from_utf8_lossy(before);
        let line = before.split('\n').count();
        let column = before.chars().rev().take_while(|&it| it != '\n').count() + 1;
        Self::Text(TextError { line, column, message })
    }

    pub(crate) fn backend(cause: impl std::fmt::Display) -> Self {
        Self::Backend(cause.to_string())
    }
}

impl From<cranelift_module::ModuleError> for Error {
    fn from(error: cranelift_module::ModuleError) -> Self {
        Self::backend(error)
    }
}

impl From<wasmparser::Error> for Error {
    fn from(error: wasmparser::Error) -> Self {
        let (message, offset) = (error.message().to_owned(), error.offset());
        let flag = |features: WasmFeatures| Some(features.iter_names().next()?.0);
        match error.missing_wasm_feature().and_then(flag) {
            Some(flag) => {
                Self::Proposal { name: flag.to_lowercase().replace('_', "-"), message, offset }
            }
            None => Self::Invalid { message, offset },
        }
    }
}
