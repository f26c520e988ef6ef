//! Inline assembly, and how it is spelled in a reserved name.

use super::Constraint;
use cranelift_codegen::ir::Function;
use std::fmt::{self, Write};

/// A template and its constraints, in the syntax of LLVM IR: `mrs $0, primask` and `=r`.
///
/// The results of the call are the `=` operands. Its arguments are the others, with an address for
/// each `*` operand. With labels (`!i`) there is one more result, a word: 0 if control runs off the
/// end, and else the number of the label that it has jumped to, from 1. The instructions stay together and in order with every memory access, and may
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

    /// The same, with the text that `new` gives for an operand's number and modifier in its place.
    /// That text is part of a template too.
    pub fn substitute(&self, new: impl Fn(usize, &str) -> Option<String>) -> Self {
        let template = self.rewrite(|_, whole, operand| {
            let new = operand.and_then(|(number, modifier)| new(number.parse().ok()?, modifier));
            new.unwrap_or_else(|| whole.into())
        });
        Self { template, constraints: self.constraints.clone() }
    }

    /// The text for an assembler. `operand` is given the text so far, a number and a modifier.
    pub(crate) fn expand(&self, operand: impl Fn(&str, &str, &str) -> String) -> String {
        self.rewrite(|before, whole, found| match (found, whole) {
            (Some((number, modifier)), _) => operand(before, number, modifier),
            // These are how clang writes braces and a bar.
            (None, "$(") => "{".into(),
            (None, "$)") => "}".into(),
            (None, "$|") => "|".into(),
            (None, _) => "$".into(),
        })
    }

    /// Replaces all that starts with `$`. `new` is given the text so far, that, and any operand's parts.
    fn rewrite(&self, new: impl Fn(&str, &str, Option<(&str, &str)>) -> String) -> String {
        let (mut text, mut rest) = (String::new(), &*self.template);
        while let Some(start) = rest.find('$') {
            text += &rest[..start];
            let after = &rest[start + 1..];
            let digits = after.find(|it: char| !it.is_ascii_digit()).unwrap_or(after.len());
            let braced = after
                .strip_prefix('{')
                .and_then(|it| Some(&it[..it.bytes().take(32).position(|it| it == b'}')?]));
            let (length, operand) = match braced {
                Some(inside) => {
                    (inside.len() + 2, Some(inside.split_once(':').unwrap_or((inside, ""))))
                }
                None if digits > 0 => (digits, Some((&after[..digits], ""))),
                None => (after.starts_with(['$', '(', ')', '|']).into(), None),
            };
            text += &new(&text, &rest[start..][..1 + length], operand);
            rest = &after[length..];
        }
        text + rest
    }

    /// Every template that a function has declared.
    pub(crate) fn all_in(func: &Function) -> impl Iterator<Item = Self> {
        let names = func.dfg.ext_funcs.values().filter_map(|data| super::reserved(&data.name));
        names.filter_map(|name| Self::parse(name.strip_prefix("asm_")?))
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
