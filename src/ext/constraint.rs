//! What inline assembly asks of its operands.

use std::fmt;

/// One operand or clobber of [`InlineAssembly`](super::InlineAssembly). It prints as in LLVM IR.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Constraint {
    /// Which way the value goes.
    pub direction: Direction,
    /// The call passes the operand's address: `*`.
    pub indirect: bool,
    /// Where the operand may be.
    pub place: Place,
}

/// What a template does with an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    /// It reads it.
    Input,
    /// It writes it: `=`.
    Output,
    /// It may write it before it has read every input: `=&`.
    EarlyOutput,
    /// It overwrites it, with nothing of use: `~`.
    Clobber,
}

/// Where an operand may be.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// Wherever one of these letters allows: `r`, `im`.
    Classes(String),
    /// In the register with this name, in lower case: `{r0}`. A clobber may name `memory` or `cc`.
    Register(String),
    /// Where the output with this number is: `0`.
    Tied(usize),
}

impl Constraint {
    /// An operand that is passed by value.
    pub fn new(direction: Direction, place: Place) -> Self {
        Self { direction, indirect: false, place }
    }

    /// Whether the template writes the operand.
    pub fn is_output(&self) -> bool {
        matches!(self.direction, Direction::Output | Direction::EarlyOutput)
    }

    /// Whether the operand is a result of the call, rather than an argument.
    pub fn is_result(&self) -> bool {
        self.is_output() && !self.indirect
    }

    /// Whether the operand is a label that the template may jump to: `!i`. It has no argument.
    pub fn is_label(&self) -> bool {
        matches!(&self.place, Place::Classes(codes) if codes == "!i")
    }

    /// Any text can be read. What means nothing on a target is refused when it is compiled.
    pub(super) fn parse_list(text: &str) -> Vec<Self> {
        text.split(',').map(str::trim).filter(|word| !word.is_empty()).map(Self::parse).collect()
    }

    fn parse(text: &str) -> Self {
        let codes = text.trim_start_matches(['=', '&', '*', '%', '~']);
        let has = |modifier| text[..text.len() - codes.len()].contains(modifier);
        let direction = match (has('~'), has('='), has('&')) {
            (true, ..) => Direction::Clobber,
            (_, true, true) => Direction::EarlyOutput,
            (_, true, false) => Direction::Output,
            _ => Direction::Input,
        };
        let first_choice = codes.split('|').next().unwrap_or_default();
        let place = match first_choice.strip_prefix('{').and_then(|it| it.strip_suffix('}')) {
            Some(name) => Place::Register(name.to_ascii_lowercase()),
            None => first_choice.parse().map_or_else(|_| Place::Classes(codes.into()), Place::Tied),
        };
        Self { direction, indirect: has('*'), place }
    }
}

impl Place {
    /// Each of its letters, or two where they follow a `^`.
    pub(crate) fn codes(&self) -> impl Iterator<Item = &str> {
        let mut rest = if let Self::Classes(codes) = self { codes } else { "" };
        std::iter::from_fn(move || {
            let (text, length) = rest.strip_prefix('^').map_or((rest, 1), |text| (text, 2));
            let code;
            (code, rest) = text.split_at_checked(length)?;
            Some(code)
        })
    }

    /// Whether a number or a symbol may stand in the template's text.
    pub fn allows_constant(&self) -> bool {
        self.codes().any(|code| code.len() == 1 && "insIJKLMNOPjgX".contains(code))
    }

    pub(crate) fn allows_memory(&self) -> bool {
        self.codes().any(|code| code.starts_with(['m', 'Q', 'o', 'U', 'g', 'X', 'V']))
    }

    /// The register after that of the operand before, which has the word below.
    pub(crate) fn next_word() -> Self {
        Self::Classes("+".into())
    }

    pub(crate) fn is_next_word(&self) -> bool {
        self.codes().eq(["+"])
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let direction = match self.direction {
            Direction::Input => "",
            Direction::Output => "=",
            Direction::EarlyOutput => "=&",
            Direction::Clobber => "~",
        };
        write!(f, "{direction}{}", if self.indirect { "*" } else { "" })?;
        match &self.place {
            Place::Classes(letters) => f.write_str(letters),
            Place::Register(name) => write!(f, "{{{name}}}"),
            Place::Tied(output) => write!(f, "{output}"),
        }
    }
}
