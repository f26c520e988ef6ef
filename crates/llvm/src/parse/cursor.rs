//! Reading tokens, with one of look-ahead.

use super::lexer::{Kind, Lexer, Token, unescape};
use crate::ast::Position;
use crate::error::{Diag, Result};
use std::borrow::Cow;
use std::str::FromStr;

#[derive(Clone)]
pub struct Cursor<'s> {
    lexer: Lexer<'s>,
    /// The next token to be read.
    pub token: Token<'s>,
}

impl<'s> Cursor<'s> {
    pub fn new(source: &'s str) -> Self {
        let mut lexer = Lexer::new(source);
        Self { token: lexer.token(), lexer }
    }

    pub fn advance(&mut self) {
        self.token = self.lexer.token();
    }

    pub fn place(&self) -> Position {
        Position { offset: self.token.offset, line: self.token.line }
    }

    /// The next token's text if it is a word, and otherwise nothing.
    pub fn word(&self) -> &'s str {
        if self.token.kind == Kind::Word { self.token.text } else { "" }
    }

    pub fn is(&self, punctuation: u8) -> bool {
        self.token.kind == Kind::Punctuation(punctuation)
    }

    pub fn eat(&mut self, punctuation: u8) -> bool {
        self.advance_if(self.is(punctuation))
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        self.advance_if(self.word() == word)
    }

    pub fn advance_if(&mut self, condition: bool) -> bool {
        if condition {
            self.advance();
        }
        condition
    }

    pub fn expect(&mut self, punctuation: u8) -> Result<()> {
        if self.eat(punctuation) {
            Ok(())
        } else {
            Err(self.expected(&format!("`{}`", char::from(punctuation))))
        }
    }

    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected(&format!("`{word}`"))) }
    }

    pub fn take_if(&mut self, kind: Kind) -> Option<Token<'s>> {
        let token = self.token;
        self.advance_if(token.kind == kind).then_some(token)
    }

    pub fn take(&mut self, kind: Kind, what: &str) -> Result<Token<'s>> {
        self.take_if(kind).ok_or_else(|| self.expected(what))
    }

    /// Reads a token whose text is a number: `12`, `#12` or `!12`.
    pub fn number_in<T: FromStr>(&mut self, kind: Kind) -> Result<T> {
        let number = self.token.text.parse().ok().filter(|_| self.token.kind == kind);
        let number = number.ok_or_else(|| self.expected("a number that is in range"))?;
        self.advance();
        Ok(number)
    }

    pub fn number<T: FromStr>(&mut self) -> Result<T> {
        self.number_in(Kind::Number)
    }

    pub fn string(&mut self) -> Result<Cow<'s, str>> {
        text_of(self.take(Kind::String, "a string")?)
    }

    /// Skips a parenthesis or a brace and all that it holds.
    pub fn skip_group(&mut self) -> Result<()> {
        if !self.is(b'(') && !self.is(b'{') {
            return Err(self.expected("`(` or `{`"));
        }
        if !self.lexer.skip_group() {
            return Err(self.error("this bracket is never closed"));
        }
        self.advance();
        Ok(())
    }

    /// Skips a keyword and its arguments, if it has any.
    pub fn skip_keyword(&mut self) -> Result<()> {
        self.advance();
        if self.is(b'(') { self.skip_group() } else { Ok(()) }
    }

    /// An error at the next token.
    pub fn error(&self, message: impl ToString) -> Diag {
        Diag::new(message).at(self.token.offset)
    }

    pub fn unsupported(&self) -> Diag {
        self.error(format_args!("`{}` is not supported", self.token.text))
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Diag {
        let text = self.token.text.escape_debug().take(40).collect::<String>();
        let found = match self.token.kind {
            Kind::Word | Kind::Number => format!("`{text}`"),
            Kind::String => "a string".into(),
            Kind::Label => format!("`{text}:`"),
            Kind::Local => format!("`%{text}`"),
            Kind::Global => format!("`@{text}`"),
            Kind::Comdat => format!("`${text}`"),
            Kind::Metadata => format!("`!{text}`"),
            Kind::Hash => format!("`#{text}`"),
            Kind::Summary => format!("`^{text}`"),
            Kind::Punctuation(byte) => format!("`{}`", char::from(byte)),
            Kind::Invalid => "a stray character or a string with no end".into(),
            Kind::End => "the end of the file".into(),
        };
        self.error(format_args!("expected {what}, found {found}"))
    }
}

/// A token's text, without its escapes.
pub fn text_of(token: Token<'_>) -> Result<Cow<'_, str>> {
    if !token.quoted {
        return Ok(token.text.into());
    }
    match unescape(token.text) {
        Cow::Borrowed(_) => Ok(token.text.into()),
        Cow::Owned(bytes) => String::from_utf8(bytes)
            .map(Cow::Owned)
            .map_err(|_| Diag::new("this is not UTF-8").at(token.offset)),
    }
}
