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

pub(crate) type Result<T> = std::result::Result<T, Diag>;

/// An error on its way up, which gains its place from the first caller that knows it.
#[derive(Debug)]
pub(crate) struct Diag(Box<Details>);

#[derive(Debug)]
struct Details {
    message: String,
    offset: Option<u32>,
    function: Option<String>,
}

impl Diag {
    #[cold]
    pub fn new(message: impl ToString) -> Self {
        Self(Box::new(Details { message: message.to_string(), offset: None, function: None }))
    }

    pub fn at(mut self, offset: u32) -> Self {
        self.0.offset.get_or_insert(offset);
        self
    }

    pub fn in_function(mut self, name: &str) -> Self {
        self.0.function = Some(name.to_owned());
        self
    }

    pub fn locate(self, source: &str) -> Error {
        let Details { message, offset, function } = *self.0;
        let offset = offset.unwrap_or(0) as usize;
        let before = source[..offset].trim_start_matches('\u{feff}');
        let line = before.matches('\n').count() as u32 + 1;
        let column = before.chars().rev().take_while(|&c| c != '\n').count() as u32 + 1;
        Error { message, line, column, offset, function }
    }
}

impl From<cranelift_module::ModuleError> for Diag {
    fn from(error: cranelift_module::ModuleError) -> Self {
        Self::new(error)
    }
}

/// Returns a [`Diag`] with a formatted message.
macro_rules! bail {
    ($($format:tt)*) => {
        return Err($crate::error::Diag::new(format_args!($($format)*)))
    };
}

/// Returns a [`Diag`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($format:tt)*) => {
        if !$condition {
            $crate::error::bail!($($format)*);
        }
    };
}

pub(crate) use {bail, ensure};
