//! Inline assembly, and how it is spelled in a reserved name.

use super::Constraint;
use crate::target::Isa;
use std::fmt::{self, Write};

/// A template and its constraints, in the syntax of LLVM IR: `mrs $0, primask` and `=r`.
///
/// The results of the call are the `=` operands. Its arguments are the others, with an address for
/// each `*` operand. The instructions stay together and in order with every memory access, and may
/// change the flags.
///
/// In a reserved name the template comes first, then `W`, then the constraints. Lower-case letters
/// and digits stand for themselves, `_` is a space, `X2e` is the byte 0x2e, and these are short for
/// the commonest signs: `mcu_asm_mrs_S0C_primaskWEr`.
///
/// | `S` | `C` | `N` | `H` | `D` | `U` | `E` | `A` | `T` | `P` | `L` `R` | `O` `K` |
/// |---|---|---|---|---|---|---|---|---|---|---|---|
/// | `$` | `,` | new line | `#` | `.` | `_` | `=` | `&` | `~` | `*` | `[` `]` | `{` `}` |
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct InlineAssembly {
    pub(crate) template: String,
    pub(crate) constraints: Vec<Constraint>,
}

const LETTERS: &[u8] = b"_SCNHDUEATPLROK";
const SIGNS: &[u8] = b" $,\n#._=&~*[]{}";

impl InlineAssembly {
    /// Pairs a template with its constraints. Both are checked when the function is compiled.
    pub fn new(template: impl Into<String>, constraints: impl Into<String>) -> Self {
        Self::with_constraints(template, Constraint::parse_list(&constraints.into()))
    }

    /// As [`Self::new`], from constraints that need no parsing.
    pub fn with_constraints(template: impl Into<String>, constraints: Vec<Constraint>) -> Self {
        Self { template: template.into(), constraints }
    }

    /// The operands in order, and the clobbers.
    pub fn constraints(&self) -> &[Constraint] {
        &self.constraints
    }

    /// Whether the template has nothing but comments, so that only its constraints matter.
    pub fn is_blank(&self, isa: &Isa) -> bool {
        Self::code(&self.template, isa).is_some_and(|code| code.trim().is_empty())
    }

    /// A template with a line for each statement and no comments, unless one is not closed.
    pub(crate) fn code(template: &str, isa: &Isa) -> Option<String> {
        // `$(` is how clang writes a brace.
        let (comment, separators): (_, &[_]) =
            if matches!(isa, Isa::Arm(_)) { ("@", &[";"]) } else { (";", &["$(", "{"]) };
        let (mut code, mut rest) = (String::new(), template);
        while let Some(first) = rest.chars().next() {
            if let Some(inside) = rest.strip_prefix("/*") {
                rest = inside.split_once("*/")?.1;
                code.push(' ');
            } else if rest.starts_with(comment) || rest.starts_with("//") {
                rest = &rest[rest.find('\n').unwrap_or(rest.len())..];
            } else if let Some(after) = separators.iter().find_map(|it| rest.strip_prefix(it))
                && !code.ends_with('$')
            {
                rest = after;
                code.push('\n');
            } else {
                rest = &rest[first.len_utf8()..];
                code.push(first);
            }
        }
        Some(code)
    }

    pub(super) fn parse(name: &str) -> Option<Self> {
        let (template, constraints) = name.split_once('W').unwrap_or((name, ""));
        Some(Self::new(unescape(template)?, unescape(constraints)?))
    }
}

fn translate(byte: u8, from: &[u8], to: &[u8]) -> Option<u8> {
    let plain = byte.is_ascii_lowercase() || byte.is_ascii_digit();
    if plain {
        Some(byte)
    } else {
        from.iter().position(|&known| known == byte).map(|index| to[index])
    }
}

fn unescape(mut text: &str) -> Option<String> {
    let mut bytes = Vec::new();
    while let Some(&first) = text.as_bytes().first() {
        let (byte, length) = match first {
            b'X' => (u8::from_str_radix(text.get(1..3)?, 16).ok()?, 3),
            _ => (translate(first, LETTERS, SIGNS)?, 1),
        };
        bytes.push(byte);
        text = &text[length..];
    }
    String::from_utf8(bytes).ok()
}

impl fmt::Display for InlineAssembly {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let escape = |text: &str, f: &mut fmt::Formatter| {
            text.bytes().try_for_each(|byte| match translate(byte, SIGNS, LETTERS) {
                Some(letter) => f.write_char(letter.into()),
                None => write!(f, "X{byte:02x}"),
            })
        };
        escape(&self.template, f)?;
        f.write_char('W')?;
        let constraints: Vec<_> = self.constraints.iter().map(Constraint::to_string).collect();
        escape(&constraints.join(","), f)
    }
}
