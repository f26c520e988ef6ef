//! One command that clang's driver would run.

use super::Driver;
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

    /// Reads a job as `clang -###` prints it, and gives the text after its line.
    pub fn parse(mut text: &str) -> Option<(Self, &str)> {
        let mut words = Vec::new();
        while let Some(quoted) = text.strip_prefix(" \"") {
            let (mut word, mut characters) = (String::new(), quoted.chars());
            loop {
                match characters.next()? {
                    '"' => break,
                    '\\' => word.push(characters.next()?),
                    character => word.push(character),
                }
            }
            words.push(word);
            text = characters.as_str();
        }
        let (program, words) = words.split_first()?;
        Some((Self::new(program, words), text.split_once('\n')?.1))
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

    /// What a job of clang's reads.
    pub fn input(&self) -> &str {
        self.words.last().map_or("", |word| word)
    }

    fn quoted_words(&self) -> String {
        let quoted = |word: &String| match word.is_empty() || word.contains(needs_quotes) {
            true => format!(" \"{}\"", word.replace('\\', "\\\\").replace('"', "\\\"")),
            false => format!(" {word}"),
        };
        self.words.iter().map(quoted).collect()
    }

    fn command(&self, driver: &Driver) -> Result<Command> {
        let (mut command, words) = (Command::new(&self.program), self.quoted_words());
        if words.len() <= LONGEST_COMMAND {
            command.args(&self.words);
        } else {
            let file = driver.temporary("arguments");
            fs::write(&file, words)?;
            command.arg(format!("@{file}"));
        }
        Ok(command)
    }

    fn cannot_run(&self) -> String {
        format!("cannot run `{}`", self.program)
    }

    /// Runs the job on this process's streams.
    pub fn run(&self, driver: &Driver) -> Result<()> {
        // CMake learns the linker's search path from this line.
        if driver.has("-v") && self.program != driver.clang.program {
            anstream::eprintln!(" \"{}\"{}", self.program, self.quoted_words());
        }
        self.check(self.command(driver)?.status().with_context(|| self.cannot_run())?)
    }

    /// Runs the job and keeps what it prints.
    pub fn output(&self, driver: &Driver) -> Result<Output> {
        self.command(driver)?.output().with_context(|| self.cannot_run())
    }

    pub fn check(&self, status: ExitStatus) -> Result<()> {
        match status.code() {
            Some(0) => Ok(()),
            Some(_) => Err(Reported.into()),
            None => bail!("`{}` ended with {status}", self.program),
        }
    }
}

fn needs_quotes(character: char) -> bool {
    character.is_whitespace() || "\"'\\".contains(character)
}
