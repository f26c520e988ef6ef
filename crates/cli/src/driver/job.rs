//! A run of another program.

use super::Session;
use anyhow::{Context, Result, bail};
use std::process::{Command, ExitStatus, Output};
use std::{fmt, fs};

/// Longer arguments go in a response file. Windows takes 32,767 characters.
const LONGEST_COMMAND: usize = 30_000;

/// The failure of a program that has said why.
#[derive(Debug)]
pub struct Reported;

impl fmt::Display for Reported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a command failed")
    }
}

impl std::error::Error for Reported {}

#[derive(Clone)]
pub struct Job {
    pub program: String,
    pub words: Vec<String>,
}

impl Job {
    pub fn new(program: &str, words: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { program: program.into(), words: words.into_iter().map(Into::into).collect() }
    }

    /// Reads a job as the `-###` of clang or GCC prints it, and gives the text after its line.
    pub fn parse(text: &str) -> Option<(Self, &str)> {
        let (words, rest) = line_of_words(text.strip_prefix(' ')?);
        let (program, words) = words.split_first()?;
        Some((Self::new(program, words), rest))
    }

    /// The same job, with the contents of each response file in place of its name.
    pub fn expanded(&self) -> Self {
        let expand = |word: &String| match word.strip_prefix('@').map(fs::read_to_string) {
            Some(Ok(text)) => split_words(&text),
            _ => vec![word.clone()],
        };
        Self::new(&self.program, self.words.iter().flat_map(expand))
    }

    /// The same job with more arguments.
    pub fn with(&self, more: impl IntoIterator<Item: Into<String>>) -> Self {
        let mut job = self.clone();
        job.words.extend(more.into_iter().map(Into::into));
        job
    }

    /// Whether this is clang's own compiler or assembler.
    pub fn is_clang(&self) -> bool {
        self.words.first().is_some_and(|word| word.starts_with("-cc1"))
    }

    pub fn has(&self, option: &str) -> bool {
        self.words.iter().any(|word| word == option)
    }

    /// The word after each use of `option`.
    pub fn values<'a>(&'a self, option: &'a str) -> impl Iterator<Item = &'a str> {
        self.words.windows(2).filter(move |pair| pair[0] == option).map(|pair| &*pair[1])
    }

    /// The value of each use of a linker's long option, which has one dash or two and perhaps an `=`.
    pub fn linker_values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.words.iter().enumerate().filter_map(move |(index, word)| {
            match word.strip_prefix('-')?.trim_start_matches('-').strip_prefix(name)? {
                "" => self.words.get(index + 1).map(String::as_str),
                rest => rest.strip_prefix('='),
            }
        })
    }

    /// What a job of clang's reads.
    pub fn input(&self) -> &str {
        self.words.last().map_or("", |word| word)
    }

    fn command(&self, session: &Session) -> Result<Command> {
        // LLD reads its flavour before any response file.
        let kept = if self.words.first().is_some_and(|word| word == "-flavor") { 2 } else { 0 };
        let (mut command, words) = (Command::new(&self.program), quoted(&self.words[kept..]));
        if words.len() <= LONGEST_COMMAND {
            command.args(&self.words);
        } else {
            let file = session.write("arguments", words)?;
            command.args(&self.words[..kept]).arg(format!("@{file}"));
        }
        Ok(command)
    }

    pub fn cannot_run(&self) -> String {
        format!("cannot run `{}`", self.program)
    }

    /// Runs the job on this process's streams.
    pub fn run(&self, session: &Session) -> Result<()> {
        // CMake learns the linker's search path from this line.
        if session.is_verbose {
            anstream::eprintln!(" \"{}\"{}", self.program, quoted(&self.words));
        }
        self.check(self.command(session)?.status().with_context(|| self.cannot_run())?)
    }

    /// Runs the job and keeps what it prints.
    pub fn output(&self, session: &Session) -> Result<Output> {
        self.command(session)?.output().with_context(|| self.cannot_run())
    }

    pub fn check(&self, status: ExitStatus) -> Result<()> {
        match status.code() {
            Some(0) => Ok(()),
            Some(_) => Err(Reported.into()),
            None => bail!("`{}` ended with {status}", self.program),
        }
    }
}

fn quoted(words: &[String]) -> String {
    let needs_quotes = |character: char| character.is_whitespace() || "\"'\\".contains(character);
    let quoted = |word: &String| match word.is_empty() || word.contains(needs_quotes) {
        true => format!(" \"{}\"", word.replace('\\', "\\\\").replace('"', "\\\"")),
        false => format!(" {word}"),
    };
    words.iter().map(quoted).collect()
}

/// The words of a response file.
fn split_words(mut text: &str) -> Vec<String> {
    let mut words = Vec::new();
    while !text.is_empty() {
        let line;
        (line, text) = line_of_words(text);
        words.extend(line);
    }
    words
}

/// The words of the first line, in which quotes and backslashes protect spaces, and the text after it.
fn line_of_words(text: &str) -> (Vec<String>, &str) {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => word.get_or_insert_default().extend(characters.next()),
            _ if quote == Some(character) => quote = None,
            '"' | '\'' if quote.is_none() => {
                quote = Some(character);
                word.get_or_insert_default();
            }
            '\n' if quote.is_none() => break,
            _ if character.is_whitespace() && quote.is_none() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    (words, characters.as_str())
}
