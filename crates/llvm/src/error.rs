//! Errors, and their places in the text.

/// Why a file could not be translated, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: {message}")]
#[non_exhaustive]
pub struct Error {
    /// What is wrong.
    pub message: String,
    /// The line, counted from 1.
    pub line: u32,
    /// The column in characters, counted from 1.
    pub column: u32,
    /// The offset in bytes from the start of the text.
    pub offset: usize,
    /// The function that the place lies in.
    pub function: Option<String>,
}
