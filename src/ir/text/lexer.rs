//! Cuts text into tokens. The end of a line is one, and a comment runs from `;` to there.

use crate::{Error, Result};

/// The end of a line.
pub(super) const NEWLINE: &str = "\n";

#[derive(Clone, Copy)]
pub(super) struct Lexer<'a> {
    text: &'a str,
    /// The next token, which is empty at the end, and where it starts.
    next: &'a str,
    start: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut lexer = Self { text: text.trim_start_matches('\u{feff}'), next: "", start: 0 };
        lexer.advance();
        lexer
    }

    pub fn peek(&self) -> &'a str {
        self.next
    }

    pub fn at_line_end(&self) -> bool {
        matches!(self.next, NEWLINE | "")
    }

    pub fn advance(&mut self) {
        let rest = &self.text[self.start + self.next.len()..];
        let mut rest = rest.trim_start_matches(|c: char| c.is_whitespace() && c != '\n');
        if rest.starts_with(';') {
            rest = rest.trim_start_matches(|c| c != '\n');
        }
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let mut chars = rest.chars();
        let after = match chars.next() {
            Some('%') => chars.as_str().trim_start_matches(is_symbol_char),
            Some('.') => rest.trim_start_matches('.'),
            Some('"') => {
                while let Some(c) = chars.next().filter(|c| !matches!(c, '"' | '\n')) {
                    _ = (c == '\\').then(|| chars.next());
                }
                chars.as_str()
            }
            Some(c) if is_word(c) || c == '+' || c == '-' => {
                chars.as_str().trim_start_matches(is_word)
            }
            _ => chars.as_str(),
        };
        self.start = self.text.len() - rest.len();
        self.next = &rest[..rest.len() - after.len()];
    }

    /// Passes the next token if it is `token`.
    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.next == token;
        if found {
            self.advance();
        }
        found
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        self.eat(token).then_some(()).ok_or_else(|| self.expected(&describe(token)))
    }

    /// What `read` makes of the next token, which must be `what`.
    pub fn take<T>(&mut self, what: &str, read: impl FnOnce(&'a str) -> Option<T>) -> Result<T> {
        let value = read(self.next).ok_or_else(|| self.expected(what))?;
        self.advance();
        Ok(value)
    }

    /// Passes empty lines.
    pub fn skip_lines(&mut self) {
        while self.eat(NEWLINE) {}
    }

    pub fn expected(&self, what: &str) -> Error {
        self.error(format!("expected {what}, but found {}", describe(self.next)))
    }

    /// An error at the next token.
    pub fn error(&self, message: impl Into<String>) -> Error {
        let lines = self.text[..self.start].split('\n');
        let (line, before) = lines.enumerate().last().unwrap_or_default();
        Error::Syntax {
            line: line + 1,
            column: before.chars().count() + 1,
            message: message.into(),
        }
    }
}

fn describe(token: &str) -> String {
    match token {
        "" => "the end of the text".into(),
        NEWLINE => "the end of the line".into(),
        _ => format!("`{}`", token.chars().take(40).collect::<String>()),
    }
}

/// Whether a symbol's name can have it without quotes.
pub(super) fn is_symbol_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '$')
}

/// The number in a token such as `block7`.
pub(super) fn numbered(token: &str, prefix: &str) -> Option<u32> {
    token.strip_prefix(prefix)?.parse().ok().filter(|&number| number != u32::MAX)
}

/// The text of a token in quotes, with the escapes of [`str::escape_default`].
pub(super) fn unquote(token: &str) -> Option<String> {
    let mut chars = token.strip_prefix('"')?.strip_suffix('"')?.chars();
    let mut text = String::new();
    while let Some(c) = chars.next() {
        text.push(match (c == '\\').then(|| chars.next()) {
            None => c,
            Some(Some('n')) => '\n',
            Some(Some('r')) => '\r',
            Some(Some('t')) => '\t',
            Some(Some('u')) => {
                let (digits, rest) = chars.as_str().strip_prefix('{')?.split_once('}')?;
                chars = rest.chars();
                char::from_u32(u32::from_str_radix(digits, 16).ok()?)?
            }
            Some(other) => other.filter(|c| matches!(c, '"' | '\'' | '\\'))?,
        });
    }
    Some(text)
}
