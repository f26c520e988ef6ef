//! What decides which statements there are: conditions, repetitions, macros and included files.

use super::instruction::{split_operands, unquoted};
use super::passes::{Assembler, MOST_BYTES};
use super::source::{self, Line};
use crate::code::object::{Macro, Parameter};
use std::sync::Arc;

const MOST_DEPTH: u32 = 100;
/// The most statements that expansions may add to a text.
const MOST_WORK: usize = 250_000;
/// A longer statement counts as several.
const STATEMENT_BYTES: usize = 64;

/// An open `.if`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    Holds,
    /// No arm has held so far.
    Waits,
    /// An earlier arm has held, or the whole is skipped.
    Done,
}

impl Assembler<'_> {
    pub fn is_skipping(&self) -> bool {
        self.pass.conditions.last().is_some_and(|&it| it != Condition::Holds)
    }

    /// Follows `.if` and its kin, and says whether the statement was one of them.
    pub fn conditional(&mut self, name: &str, operands: &str) -> Result<bool, String> {
        let (test, is_open) = match name {
            _ if name.starts_with(".if") => (&name[3..], !self.is_skipping()),
            ".else" | ".elseif" | ".endif" => {
                let last = self.pass.conditions.pop().ok_or("no `.if` is open")?;
                (if name == ".else" { "else" } else { "" }, last == Condition::Waits)
            }
            _ => return Ok(false),
        };
        if name != ".endif" {
            let holds = is_open && self.holds(test, operands).map_err(|it| self.hopeless(it))?;
            self.pass.conditions.push(match (is_open, holds) {
                (_, true) => Condition::Holds,
                (true, _) => Condition::Waits,
                _ => Condition::Done,
            });
        }
        Ok(true)
    }

    fn holds(&mut self, test: &str, operands: &str) -> Result<bool, String> {
        Ok(match test {
            "else" => true,
            "b" | "nb" => operands.is_empty() == (test == "b"),
            "def" | "ndef" | "notdef" => {
                self.symbols.is_defined(&source::only_name(operands)?) == (test == "def")
            }
            "c" | "nc" | "eqs" | "nes" => {
                let comma =
                    unquoted(operands).find(|it| it.1 == ',').ok_or("it takes two texts")?.0;
                (operands[..comma].trim() == operands[comma + 1..].trim()) != test.starts_with('n')
            }
            "" | "ne" => self.known(operands)? != 0,
            "eq" => self.known(operands)? == 0,
            "gt" => self.known(operands)? > 0,
            "ge" => self.known(operands)? >= 0,
            "lt" => self.known(operands)? < 0,
            "le" => self.known(operands)? <= 0,
            _ => return Err("the directive is not supported".into()),
        })
    }

    /// A constant that needs nothing from further on, so that every pass has the same statements.
    fn known(&mut self, text: &str) -> Result<i64, String> {
        let guesses = self.symbols.guesses;
        let value = self.constant(text);
        match self.symbols.guesses == guesses {
            true => value,
            false => Err(self.hopeless("it needs a symbol that is not defined yet".into())),
        }
    }

    fn find_macro(&self, name: &str) -> Option<Arc<Macro>> {
        self.pass.scope.macros.get(name).or(self.outer.macros.get(name)).cloned().flatten()
    }

    /// If the statement defines or expands others: does so, and says whether `.exitm` has been met.
    pub fn expansion(
        &mut self,
        name: &str,
        operands: &str,
        rest: &mut &[Line],
        depth: u32,
    ) -> Result<Option<bool>, String> {
        let exits = match name {
            ".macro" => {
                let body = text_of(body(rest, &[".macro"], &[".endm", ".endmacro"])?);
                let (name, parameters) = source::word(operands);
                let (name, parameters) = (name.to_ascii_lowercase(), arguments(parameters));
                if name.is_empty() || self.find_macro(&name).is_some() {
                    return Err("a macro needs a name of its own".into());
                }
                let parameters = parameters.into_iter().filter(|it| !it.is_empty());
                let parameters = parameters.map(parameter).collect::<Result<_, _>>()?;
                self.pass.scope.macros.insert(name, Some(Arc::new(Macro { parameters, body })));
                false
            }
            ".purgem" => {
                let name = operands.to_ascii_lowercase();
                self.find_macro(&name).ok_or("there is no such macro")?;
                self.pass.scope.macros.insert(name, None);
                false
            }
            ".exitm" if depth > 0 => true,
            ".rept" | ".rep" | ".irp" | ".irpc" => {
                let body = body(rest, &[".rept", ".rep", ".irp", ".irpc"], &[".endr"])?;
                self.repeat(name, operands, body, depth)?
            }
            ".include" => {
                let text = String::from_utf8_lossy(&self.file(operands)?).into_owned();
                self.expand(&text, None, depth)?
            }
            ".endm" | ".endmacro" | ".exitm" | ".endr" => {
                return Err("it has nothing to end".into());
            }
            _ => {
                let Some(found) = self.find_macro(name) else { return Ok(None) };
                let values = bind(&found.parameters, operands)?;
                let text = self.substitute(&found.body, &values)?;
                let open = self.pass.conditions.len();
                self.pass.expansions += 1;
                if self.expand(&text, None, depth)? {
                    self.pass.conditions.truncate(open);
                }
                false
            }
        };
        Ok(Some(exits))
    }

    fn repeat(
        &mut self,
        name: &str,
        operands: &str,
        body: &[Line],
        depth: u32,
    ) -> Result<bool, String> {
        let (text, numbers) = (text_of(body), Some(body));
        if name.starts_with(".rep") {
            let count =
                usize::try_from(self.known(operands)?).map_err(|_| "the count is negative")?;
            self.spend(count.saturating_mul(1 + body.len() + text.len() / STATEMENT_BYTES))?;
            self.check_depth(depth)?;
            return Ok((0..count).any(|_| self.lines(body, depth + 1)));
        }
        let (symbol, list) = source::word(operands);
        let list = list.trim_start().strip_prefix(',').unwrap_or(list).trim();
        let values = match name {
            _ if list.is_empty() => vec![""],
            ".irp" => arguments(list).into_iter().map(without_quotes).collect(),
            _ => without_quotes(list).split_inclusive(|_| true).collect(),
        };
        for value in values {
            let text = self.substitute(&text, &[(symbol, value)])?;
            if self.expand(&text, numbers, depth)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Assembles a text that stands for the present line, or line by line for `origin`.
    fn expand(&mut self, text: &str, origin: Option<&[Line]>, depth: u32) -> Result<bool, String> {
        self.check_depth(depth)?;
        let mut lines =
            source::statements(&self.pass.isa, text).map_err(|_| "a comment is not closed")?;
        self.spend(1 + lines.len() + text.len() / STATEMENT_BYTES)?;
        for line in &mut lines {
            let source = origin.and_then(|it| it.get(line.number as usize - 1));
            line.number = source.map_or(self.pass.line, |it| it.number);
        }
        Ok(self.lines(&lines, depth + 1))
    }

    fn check_depth(&mut self, depth: u32) -> Result<(), String> {
        match depth < MOST_DEPTH {
            true => Ok(()),
            false => Err(self.hopeless(format!("it is nested more than {MOST_DEPTH} deep"))),
        }
    }

    fn spend(&mut self, work: usize) -> Result<(), String> {
        self.pass.work = self.pass.work.saturating_add(work);
        match self.pass.work <= MOST_WORK {
            true => Ok(()),
            false => Err(self.hopeless(format!("it expands to more than {MOST_WORK} statements"))),
        }
    }

    /// Replaces `\name`, the count `\@`, and `\()`, which ends a name.
    fn substitute(&mut self, body: &str, values: &[(&str, &str)]) -> Result<String, String> {
        let (mut text, mut rest, count) = (String::new(), body, self.pass.expansions.to_string());
        while let Some((before, after)) = rest.split_once('\\') {
            let (name, _) = source::word(after);
            let (new, length) = match values.iter().find(|it| it.0 == name && !name.is_empty()) {
                Some(&(_, value)) => (value, name.len()),
                None if after.starts_with('@') => (&*count, 1),
                None if after.starts_with("()") => ("", 2),
                None => ("\\", 0),
            };
            self.spend(new.len() / STATEMENT_BYTES)?;
            text.extend([before, new]);
            rest = &after[length..];
        }
        Ok(text + rest)
    }

    /// The contents of the file that a string names.
    pub fn file(&mut self, quoted: &str) -> Result<Vec<u8>, String> {
        let name = source::only_name(quoted)?;
        let mut paths = self.outer.folders.iter().map(|folder| folder.join(&name));
        let path = paths.find(|path| path.is_file()).ok_or("there is no such file")?;
        if path.metadata().is_ok_and(|it| it.len() > MOST_BYTES) {
            return Err(format!("the file has more than {MOST_BYTES} bytes"));
        }
        let bytes = std::fs::read(path).map_err(|error| error.to_string())?;
        self.spend(STATEMENT_BYTES + bytes.len() / 1024).map(|()| bytes)
    }
}

/// Takes the statements up to the end that matches, and that end.
fn body<'l>(rest: &mut &'l [Line], opens: &[&str], closes: &[&str]) -> Result<&'l [Line], String> {
    let (all, mut depth) = (std::mem::take(rest), 1);
    for (index, line) in all.iter().enumerate() {
        let (name, _) = source::operation(&line.text);
        depth += i32::from(opens.contains(&&*name)) - i32::from(closes.contains(&&*name));
        if depth == 0 {
            if source::label(&line.text).is_some() {
                return Err(format!("a label before `{name}` needs a line of its own"));
            }
            *rest = &all[index + 1..];
            return Ok(&all[..index]);
        }
    }
    Err(format!("`{}` is missing", closes[0]))
}

fn text_of(lines: &[Line]) -> String {
    lines.iter().flat_map(|line| [&line.text, "\n"]).collect()
}

fn without_quotes(text: &str) -> &str {
    text.strip_prefix('"').and_then(|it| it.strip_suffix('"')).unwrap_or(text)
}

/// Arguments are parted by commas, or by spaces that have no operator beside them.
fn arguments(text: &str) -> Vec<&str> {
    let mut all = Vec::new();
    for part in split_operands(text) {
        let (mut start, mut depth) = (0, 0);
        for (at, character) in unquoted(part) {
            depth += i32::from("([{".contains(character)) - i32::from(")]}".contains(character));
            let is_operator = |it| "+-*/%&|^<>=!~:".contains(it);
            if character.is_whitespace()
                && depth == 0
                && !part[start..at].ends_with(char::is_whitespace)
                && !part[start..at].ends_with(is_operator)
                && !part[at..].trim_start().starts_with(is_operator)
            {
                all.push(part[start..at].trim());
                start = at;
            }
        }
        all.push(part[start..].trim());
    }
    all
}

/// `name`, `name:req`, `name:vararg` or `name=default`.
fn parameter(text: &str) -> Result<Parameter, String> {
    let (head, default) = text.split_once('=').unwrap_or((text, ""));
    let (name, kind) = head.split_once(':').unwrap_or((head, ""));
    match kind.trim() {
        kind @ ("" | "req" | "vararg") => Ok(Parameter {
            name: source::only_name(name.trim())?,
            default: without_quotes(default.trim()).to_owned(),
            is_required: kind == "req",
            is_variadic: kind == "vararg",
        }),
        other => Err(format!("`{other}` is neither `req` nor `vararg`")),
    }
}

/// Each parameter's name and value.
fn bind<'a>(parameters: &'a [Parameter], text: &'a str) -> Result<Vec<(&'a str, &'a str)>, String> {
    let mut values: Vec<_> = parameters.iter().map(|it| (&*it.name, &*it.default)).collect();
    for (position, argument) in arguments(text).into_iter().enumerate() {
        let named = argument.split_once('=').filter(|it| !it.1.starts_with('=')).and_then(
            |(name, value)| {
                Some((parameters.iter().position(|it| it.name == name.trim())?, value.trim()))
            },
        );
        let (index, value) = named.unwrap_or((position, argument));
        if parameters.get(index).ok_or("the macro has too many arguments")?.is_variadic {
            values[index].1 = &text[value.as_ptr().addr() - text.as_ptr().addr()..];
            break;
        }
        if !value.is_empty() {
            values[index].1 = without_quotes(value);
        }
    }
    match parameters.iter().zip(&values).find(|(it, value)| it.is_required && value.1.is_empty()) {
        Some((missing, _)) => Err(format!("the macro needs its argument `{}`", missing.name)),
        None => Ok(values),
    }
}
