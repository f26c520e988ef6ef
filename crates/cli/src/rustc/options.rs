//! What is needed from rustc's command line.

use anyhow::{Context, Result};
use std::fs;
use std::path::Path;

pub struct Options {
    words: Vec<String>,
}

impl Options {
    pub fn read(arguments: &[String]) -> Result<Self> {
        let mut words = Vec::new();
        for argument in arguments {
            match argument.strip_prefix('@') {
                Some(file) => words.extend(read(file)?.lines().map(String::from)),
                None if argument == "-O" => words.push("-Copt-level=3".into()),
                None => words.push(argument.clone()),
            }
        }
        Ok(Self { words })
    }

    /// The value of each use of an option that has any of `names`.
    fn values(&self, names: &[&str]) -> Vec<&str> {
        let (mut values, mut words) = (Vec::new(), self.words.iter());
        while let Some(word) = words.next() {
            match names.iter().find_map(|name| Some((name, word.strip_prefix(name)?))) {
                Some((_, "")) => values.extend(words.next().map(String::as_str)),
                Some((name, rest)) if name.starts_with("--") => {
                    values.extend(rest.strip_prefix('='))
                }
                Some((_, rest)) => values.push(rest),
                None => {}
            }
        }
        values
    }

    fn last(&self, name: &str) -> Option<&str> {
        self.values(&[name]).pop()
    }

    /// The items of an option that takes lists.
    fn items(&self, name: &str) -> impl Iterator<Item = &str> {
        self.values(&[name]).into_iter().flat_map(|list| list.split(','))
    }

    /// The last value of `-C NAME`, which is empty if it has none.
    pub fn codegen(&self, name: &str) -> Option<&str> {
        self.values(&["-C", "--codegen"]).into_iter().rev().find_map(|option| {
            let (key, value) = option.split_once('=').unwrap_or((option, ""));
            (key.replace('_', "-") == name).then_some(value)
        })
    }

    /// A key of the target's file, if it has one.
    fn specification(&self, key: &str) -> Result<Option<String>> {
        let Some(file) = self.last("--target").filter(|it| it.ends_with(".json")) else {
            return Ok(None);
        };
        let json: serde_json::Value =
            serde_json::from_str(&read(file)?).with_context(|| format!("cannot read `{file}`"))?;
        Ok(json[key].as_str().map(String::from))
    }

    pub fn triple(&self) -> Result<Option<String>> {
        Ok(self.specification("llvm-target")?.or(self.last("--target").map(String::from)))
    }

    /// The linker that rustc would run.
    pub fn linker(&self, triple: &str) -> Result<String> {
        let usual = match triple {
            _ if triple.starts_with("msp430") => "msp430-elf-gcc",
            _ if triple.contains("-linux-") => "cc",
            _ => "rust-lld",
        };
        let chosen = self.codegen("linker").map(String::from).or(self.specification("linker")?);
        Ok(chosen.unwrap_or(usual.into()))
    }

    pub fn opt_level(&self) -> &str {
        self.codegen("opt-level").unwrap_or("0")
    }

    pub fn has_lto(&self) -> bool {
        matches!(self.codegen("lto"), Some("" | "fat" | "thin" | "y" | "yes" | "on" | "true"))
    }

    pub fn emits(&self, kind: &str) -> bool {
        let mut kinds = self.items("--emit").map(|item| item.split('=').next()).peekable();
        let is_question = self.last("--print").is_some();
        !is_question
            && (kinds.peek().is_none() && kind == "link" || kinds.any(|it| it == Some(kind)))
    }

    /// An output in `--out-dir`, by the parts of its name around the crate's.
    fn output(&self, prefix: &str, suffix: &str) -> Option<String> {
        let input =
            || Path::new(self.words.iter().find(|it| it.ends_with(".rs"))?).file_stem()?.to_str();
        let name = self.last("--crate-name").or_else(input)?.replace('-', "_");
        let extra = self.codegen("extra-filename").unwrap_or_default();
        let folder = Path::new(self.last("--out-dir").unwrap_or_default());
        Some(folder.join(format!("{prefix}{name}{extra}{suffix}")).display().to_string())
    }

    /// The archive that rustc writes for C programs, if any.
    pub fn static_library(&self) -> Option<String> {
        (self.emits("link") && self.items("--crate-type").any(|it| it == "staticlib"))
            .then_some(())?;
        let named = self.items("--emit").find_map(|item| item.strip_prefix("link="));
        named.or(self.last("-o")).map(String::from).or_else(|| self.output("lib", ".a"))
    }

    /// Where rustc lists the inputs for cargo, if it makes machine code.
    pub fn dependency_file(&self) -> Option<String> {
        let is_final = |kind| !matches!(kind, "lib" | "rlib");
        let is_final =
            self.last("--crate-type").is_none() || self.items("--crate-type").any(is_final);
        let is_written =
            self.items("--emit").any(|it| it == "dep-info") && self.last("-o").is_none();
        self.output("", ".d").filter(|_| is_final && is_written && self.emits("link"))
    }
}

fn read(file: &str) -> Result<String> {
    fs::read_to_string(file).with_context(|| format!("cannot read `{file}`"))
}
