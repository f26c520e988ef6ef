//! Splitting the text into tokens, without copying it.

use std::borrow::Cow;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A keyword or a type.
    Word,
    Number,
    String,
    /// A word, a number or a string, and then a colon.
    Label,
    /// `%name`
    Local,
    /// `@name`
    Global,
    /// `$name`
    Comdat,
    /// `!name`, where the name may be empty.
    Metadata,
    /// `#name`
    Hash,
    /// `^name`
    Summary,
    Punctuation(u8),
    /// A string with no end, or a character that the IR does not use.
    Invalid,
    End,
}

#[derive(Clone, Copy)]
pub struct Token<'s> {
    pub kind: Kind,
    pub quoted: bool,
    pub offset: u32,
    pub line: u32,
    /// Without its sigil, quotes or colon.
    pub text: &'s str,
}

#[derive(Clone)]
pub struct Lexer<'s> {
    source: &'s str,
    position: usize,
    line: u32,
}

const fn byte_set(members: &[u8]) -> [bool; 256] {
    let mut set = [false; 256];
    let mut index = 0;
    while index < members.len() {
        set[members[index] as usize] = true;
        index += 1;
    }
    set
}

static IN_NAME: [bool; 256] =
    byte_set(b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789$._-+");
static AFFECTS_NESTING: [bool; 256] = byte_set(b"(){}\";\n");

impl<'s> Lexer<'s> {
    pub fn new(source: &'s str) -> Self {
        let position = source.len() - source.trim_start_matches('\u{feff}').len();
        Self { source, position, line: 1 }
    }

    pub fn token(&mut self) -> Token<'s> {
        let first = self.skip_blanks();
        let (offset, line) = (self.position as u32, self.line);
        let mut token = Token { kind: Kind::End, quoted: false, offset, line, text: "" };
        let Some(first) = first else { return token };
        token.kind = match first {
            b'%' => Kind::Local,
            b'@' => Kind::Global,
            b'$' => Kind::Comdat,
            b'!' => Kind::Metadata,
            b'#' => Kind::Hash,
            b'^' => Kind::Summary,
            b'"' => Kind::String,
            b'0'..=b'9' | b'-' | b'+' => Kind::Number,
            b'a'..=b'z' | b'A'..=b'Z' | b'.' | b'_' => Kind::Word,
            b',' | b'=' | b'(' | b')' | b'[' | b']' | b'{' | b'}' | b'<' | b'>' | b'*' | b'|' => {
                self.position += 1;
                token.kind = Kind::Punctuation(first);
                return token;
            }
            _ => return self.invalid(token),
        };
        let has_sigil = !matches!(token.kind, Kind::String | Kind::Number | Kind::Word);
        self.position += usize::from(has_sigil);
        if self.peek() == Some(b'"') {
            let Some(text) = self.string() else { return self.invalid(token) };
            (token.text, token.quoted) = (text, true);
        } else {
            let start = self.position;
            self.skip_until(|byte| !IN_NAME[usize::from(byte)]);
            token.text = &self.source[start..self.position];
        }
        if !has_sigil && self.peek() == Some(b':') {
            self.position += 1;
            token.kind = Kind::Label;
        }
        token
    }

    /// Skips past the end of the parenthesis or brace that was just read. False if it has none.
    pub fn skip_group(&mut self) -> bool {
        let mut depth = 1usize;
        while depth > 0 {
            self.skip_until(|byte| AFFECTS_NESTING[usize::from(byte)]);
            match self.skip_blanks() {
                Some(b'(' | b'{') => depth += 1,
                Some(b')' | b'}') => depth -= 1,
                Some(b'"') if self.string().is_some() => continue,
                Some(b'"') | None => return false,
                Some(_) => {}
            }
            self.position += 1;
        }
        true
    }

    fn invalid(&mut self, token: Token<'s>) -> Token<'s> {
        self.position = self.source.len();
        Token { kind: Kind::Invalid, ..token }
    }

    fn peek(&self) -> Option<u8> {
        self.source.as_bytes().get(self.position).copied()
    }

    fn skip_until(&mut self, stop: impl Fn(u8) -> bool) {
        let rest = &self.source.as_bytes()[self.position..];
        self.position += rest.iter().position(|&byte| stop(byte)).unwrap_or(rest.len());
    }

    /// Skips white space and comments, and returns the byte after them.
    #[inline(always)]
    fn skip_blanks(&mut self) -> Option<u8> {
        loop {
            match self.peek()? {
                b' ' | b'\t' | b'\r' => self.position += 1,
                b'\n' => (self.position, self.line) = (self.position + 1, self.line + 1),
                b';' => self.skip_until(|byte| matches!(byte, b'\n' | b'\r')),
                byte => return Some(byte),
            }
        }
    }

    fn string(&mut self) -> Option<&'s str> {
        let (text, _) = self.source[self.position + 1..].split_once('"')?;
        self.position += text.len() + 2;
        self.line += text.bytes().filter(|&byte| byte == b'\n').count() as u32;
        Some(text)
    }
}

/// The bytes that a string stands for: `\5C` and `\\` are both a backslash.
pub fn unescape(text: &str) -> Cow<'_, [u8]> {
    let mut rest = text.as_bytes();
    if !rest.contains(&b'\\') {
        return rest.into();
    }
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let mut bytes = Vec::with_capacity(rest.len());
    loop {
        let (byte, length) = match *rest {
            [] => return bytes.into(),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] if let (Some(high), Some(low)) = (digit(high), digit(low)) => {
                ((high << 4 | low) as u8, 3)
            }
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}
