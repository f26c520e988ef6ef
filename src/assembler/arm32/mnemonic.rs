//! Taking a mnemonic apart.

use super::form::{Form, SetsFlags};
use super::operand::{ALWAYS, CONDITIONS};
use super::table::{forms_called, unalias};

pub struct Mnemonic {
    pub forms: &'static [Form],
    pub sets_flags: bool,
    pub condition: u32,
    /// What `.n` or `.w` asks for.
    pub size: Option<u8>,
    /// Data types, or the pattern of an IT block.
    pub suffix: String,
}

pub fn condition(name: &str) -> Option<u32> {
    let name = match name {
        "cs" => "hs",
        "cc" => "lo",
        _ => name,
    };
    CONDITIONS.iter().position(|&it| it == name).map(|index| index as u32)
}

impl Mnemonic {
    pub fn parse(text: &str, thumb: bool) -> Option<Self> {
        let mut parts = text.split('.');
        let head = parts.next().filter(|head| head.is_ascii())?;
        let mut found = Self::parse_head(head, thumb)?;
        for part in parts {
            match part {
                "n" if found.size.is_none() => found.size = Some(2),
                "w" if found.size.is_none() => found.size = Some(4),
                "f" => found.suffix += ".f32",
                "d" => found.suffix += ".f64",
                _ => found.suffix.extend([".", part]),
            }
        }
        Some(found)
    }

    fn parse_head(head: &str, thumb: bool) -> Option<Self> {
        let named = |name: &str, sets_flags: bool, condition: u32| {
            let name = unalias(name);
            let (name, suffix) = name.split_at(name.find('.').unwrap_or(name.len()));
            let forms = forms_called(name, thumb);
            let fits = forms.iter().any(|form| !sets_flags || form.shape.flags != SetsFlags::Never);
            fits.then(|| Self { forms, sets_flags, condition, size: None, suffix: suffix.into() })
        };
        if let Some(pattern) = head.strip_prefix("it") {
            let forms = forms_called("it", true);
            return Some(Self { forms, suffix: pattern.into(), ..named("nop", false, ALWAYS)? });
        }
        let with_flags = |name: &str, condition: u32| {
            named(name, false, condition)
                .or_else(|| named(name.strip_suffix('s')?, true, condition))
        };
        let condition_at = |at: usize| {
            let condition = condition(head.get(at..at + 2)?)?;
            with_flags(&[&head[..at], &head[at + 2..]].concat(), condition)
        };
        // Before the unified syntax, a condition went before `s`, a size or an order.
        named(head, false, ALWAYS)
            .or_else(|| condition_at(head.len().checked_sub(2)?))
            .or_else(|| with_flags(head, ALWAYS))
            .or_else(|| condition_at(head.strip_suffix('s')?.len().checked_sub(2)?))
            .or_else(|| {
                condition_at(3)
                    .filter(|_| matches!(&head[..3], "ldr" | "str" | "ldm" | "stm" | "swp"))
            })
    }
}
