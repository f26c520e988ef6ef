//! From text to statements, and the words that they are made of.

use super::instruction::{quoted_length, unquoted};
use crate::target::Isa;

/// A statement without comments, and perhaps with labels before it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Line {
    pub text: String,
    /// Counted from 1.
    pub number: u32,
}

/// The statements of `text`. An error is the line of a comment that is not closed.
pub fn statements(isa: &Isa, text: &str) -> Result<Vec<Line>, u32> {
    let (comment, separator) = if matches!(isa, Isa::Arm(_)) { ('@', ';') } else { (';', '{') };
    let (mut lines, mut current) = (Vec::new(), String::new());
    let mut finish = |current: &mut String, number| {
        if !current.trim().is_empty() {
            lines.push(Line { text: current.trim().to_owned(), number });
        }
        current.clear();
    };
    let (mut rest, mut number, mut is_blank) = (text.trim_start_matches('\u{feff}'), 1, true);
    while let Some(first) = rest.chars().next() {
        let line = || rest.find('\n').unwrap_or(rest.len());
        let length = if let Some(inside) = rest.strip_prefix("/*") {
            let length = inside.find("*/").ok_or(number)?;
            number += inside[..length].matches('\n').count() as u32;
            current.push(' ');
            length + 4
        } else if first == comment && !current.ends_with('\\')
            || rest.starts_with("//")
            || first == '#' && is_blank
        {
            line()
        } else if first == '\n' || first == separator {
            finish(&mut current, number);
            (number, is_blank) = (number + u32::from(first == '\n'), true);
            1
        } else {
            let quoted =
                quoted_length(rest).map(|length| rest[..length].find('\n').unwrap_or(length));
            let length = quoted.unwrap_or(first.len_utf8());
            current.push_str(&rest[..length]);
            is_blank &= first.is_whitespace();
            length
        };
        rest = &rest[length..];
    }
    finish(&mut current, number);
    Ok(lines)
}

pub fn is_in_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_.$".contains(character) || !character.is_ascii()
}

/// The word that `text` starts with, which may be empty, and the rest.
pub fn word(text: &str) -> (&str, &str) {
    text.split_at(text.find(|it| !is_in_word(it)).unwrap_or(text.len()))
}

/// The name, plain or in quotes, that `text` starts with, and the rest without its leading space.
pub fn name(text: &str) -> Result<(String, &str), String> {
    let (name, rest) = match text.starts_with('"') {
        true => string(text).map(|(bytes, rest)| (String::from_utf8_lossy(&bytes).into(), rest))?,
        false => (word(text).0.to_owned(), word(text).1),
    };
    match name.is_empty() || name.contains(['\0', '\u{1}']) {
        true => Err("a name is expected".into()),
        false => Ok((name, rest.trim_start())),
    }
}

/// A name, and nothing else.
pub fn only_name(text: &str) -> Result<String, String> {
    match name(text)? {
        (name, "") => Ok(name),
        _ => Err(format!("`{text}` is not a name")),
    }
}

/// The label that a statement starts with, and the rest.
pub fn label(text: &str) -> Option<(String, &str)> {
    let (name, rest) = name(text).ok()?;
    // `b :lower16:x` has none.
    let is_operator = [":lower", ":upper"].iter().any(|it| rest.starts_with(it));
    Some((name, rest.strip_prefix(':').filter(|_| !is_operator)?.trim_start()))
}

/// A statement's first word after its labels, in lower case, and its operands.
pub fn operation(mut text: &str) -> (String, &str) {
    while let Some((_, rest)) = label(text) {
        text = rest;
    }
    let (first, rest) = word(text);
    (first.to_ascii_lowercase(), rest.trim_start())
}

/// The bytes of the string that `text` starts with, and the rest.
pub fn string(text: &str) -> Result<(Vec<u8>, &str), String> {
    let (mut bytes, mut rest) = (Vec::new(), text.strip_prefix('"').ok_or("a string is expected")?);
    loop {
        if let Some(after) = rest.strip_prefix('"') {
            return Ok((bytes, after.trim_start()));
        }
        rest = character(rest, &mut bytes).ok_or("a string is not closed, or has a bad escape")?;
    }
}

/// Adds the bytes of one character or escape, and gives the rest.
pub fn character<'a>(text: &'a str, bytes: &mut Vec<u8>) -> Option<&'a str> {
    let Some(escape) = text.strip_prefix('\\') else {
        let (first, rest) = text.split_at(text.chars().next()?.len_utf8());
        bytes.extend(first.bytes());
        return Some(rest);
    };
    let (radix, most, digits) = match escape.strip_prefix(['x', 'X']) {
        Some(digits) => (16, usize::MAX, digits),
        None => (8, 3, escape),
    };
    let values = digits.chars().map_while(|it| it.to_digit(radix)).take(most);
    if let length @ 1.. = values.clone().count() {
        bytes.push(values.fold(0, |sum, digit| (sum * radix + digit) & 0xff) as u8);
        return Some(&digits[length..]);
    }
    let index = "bfnrtv\\\"'".find(escape.chars().next()?)?;
    bytes.push(b"\x08\x0c\n\r\t\x0b\\\"'"[index]);
    Some(&escape[1..])
}

/// `text`, with what `new` gives for a word in its place.
pub fn replace_words<'a>(text: &str, new: impl Fn(&str) -> Option<&'a str>) -> String {
    let (mut result, mut done, mut next) = (String::new(), 0, 0);
    for (at, _) in unquoted(text) {
        if at >= next {
            let (old, _) = word(&text[at..]);
            next = at + old.len();
            if let Some(new) = new(old) {
                result.extend([&text[done..at], new]);
                done = next;
            }
        }
    }
    result + &text[done..]
}

/// Whatever in `text` may be the name of a symbol.
pub fn names(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|it| !is_in_word(it)).chain(text.split('"').skip(1).step_by(2));
    words.filter(|word| !word.is_empty())
}
