//! Having LLD resolve the symbols of a link that GNU ld does.
//!
//! LLD reads neither all of GNU ld's options nor all of its scripts, but what it lacks concerns only
//! the layout. So it is given the rest of the options, and a digest of each script.

use super::archive::Member;
use crate::driver::{Job, Session};
use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::Path;

/// The commands of a script that bring in files or symbols, which LLD reads alike.
const INPUT_COMMANDS: [&str; 5] = ["ENTRY", "EXTERN", "GROUP", "INPUT", "SEARCH_DIR"];
/// Options that start as `-TSCRIPT` does.
const ADDRESS_OPTIONS: [&str; 5] = ["-Tbss", "-Tdata", "-Tldata", "-Trodata", "-Ttext"];
/// How deep scripts may include each other, as in GNU ld.
const INCLUDE_DEPTH: usize = 10;

/// The same words, with `-l NAME` as `-lNAME`.
pub fn with_joined_libraries(words: &[String]) -> Vec<String> {
    let (mut result, mut words) = (Vec::new(), words.iter());
    while let Some(word) = words.next() {
        result.push(match word.as_str() {
            "-l" | "--library" => format!("-l{}", words.next().map_or("", |name| name)),
            _ => word.strip_prefix("--library=").map_or(word.clone(), |name| format!("-l{name}")),
        });
    }
    result
}

/// The archive that `-lNAME` looks for.
pub fn library_name(word: &str) -> Option<String> {
    let name = word.strip_prefix("-l")?;
    Some(name.strip_prefix(':').map_or_else(|| format!("lib{name}.a"), String::from))
}

fn search_path(link: &Job) -> Vec<String> {
    let joined = link.words.iter().filter_map(|word| word.strip_prefix("-L"));
    let all = joined.chain(link.values("-L")).chain(link.linker_values("library-path"));
    all.filter(|folder| !folder.is_empty()).map(String::from).collect()
}

fn find(name: &str, folders: &[String]) -> Option<String> {
    let mut paths = folders.iter().map(|folder| Path::new(folder).join(name));
    Some(paths.find(|path| path.is_file())?.display().to_string())
}

/// Whether any input on the command line has bitcode.
pub fn has_bitcode(link: &Job) -> bool {
    let folders = search_path(link);
    with_joined_libraries(&link.words).into_iter().any(|word| {
        let file = library_name(&word).and_then(|name| find(&name, &folders)).unwrap_or(word);
        Path::new(&file).is_file()
            && Member::all(&file).is_ok_and(|members| members.iter().any(Member::is_bitcode))
    })
}

/// The same link without a plugin or its options.
pub fn without_plugin(link: &Job) -> Job {
    let (mut kept, mut words) = (Vec::new(), link.words.iter());
    while let Some(word) = words.next() {
        match word.trim_start_matches('-') {
            "plugin" | "plugin-opt" if word.starts_with('-') => drop(words.next()),
            name if name.trim_start_matches("Wl,-").starts_with("plugin-opt=") => {}
            _ => kept.push(word),
        }
    }
    Job::new(&link.program, kept)
}

/// The linker that `link` runs, if it is a C compiler's driver, and otherwise itself.
pub fn behind_driver(session: &Session, link: &Job) -> Result<Job> {
    let is_gcc = ["gcc", "g++"].iter().any(|name| link.program.ends_with(name));
    if !is_gcc && !link.words.iter().any(|word| word.starts_with("-Wl,")) {
        return Ok(link.clone());
    }
    let output = link.with(["-###"]).output(session)?;
    let text = String::from_utf8_lossy(&output.stderr);
    let last = text.lines().rev().find_map(Job::parse).filter(|_| output.status.success());
    Ok(last.with_context(|| format!("`{}` would not link:\n{text}", link.program))?.0.expanded())
}

/// A run of `lld` that resolves symbols as `link` does.
pub fn resolver(session: &Session, lld: &Job, link: &Job) -> Result<Job> {
    let mut digest = Digest { folders: search_path(link), text: String::new() };
    digest.folders.insert(0, String::new());
    let (mut kept, link) = (Vec::new(), without_plugin(link));
    let mut words = link.words.iter();
    while let Some(word) = words.next() {
        let script = match word.as_str() {
            // LLD takes the machine from the inputs.
            "-m" => {
                words.next();
                continue;
            }
            "-T" | "--script" | "-dT" | "--default-script" => words.next().map(String::as_str),
            _ if ADDRESS_OPTIONS.iter().any(|option| is_use_of(word, option)) => None,
            _ => {
                ["-T", "--script=", "--default-script="].iter().find_map(|it| word.strip_prefix(it))
            }
        };
        match script {
            Some(script) => {
                digest.add(script, 0)?;
                kept.extend([
                    "-T".into(),
                    session.write(script, std::mem::take(&mut digest.text))?,
                ]);
            }
            None => kept.push(word.clone()),
        }
    }
    let probe = lld.with(&kept).with(["--error-limit=0", "--version"]).output(session)?;
    let complaints = String::from_utf8_lossy(&probe.stderr);
    kept.retain(|word| !complaints.contains(&format!("unknown argument '{word}'")));
    Ok(lld.with(kept).with(["--no-fatal-warnings", "--no-warnings"]))
}

fn is_use_of(word: &str, option: &str) -> bool {
    let rest = word.strip_prefix(option).map(|rest| rest.trim_start_matches("-segment"));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('='))
}

/// A script that has the inputs of another, defines what it assigns, and uses every other name in it.
struct Digest {
    folders: Vec<String>,
    text: String,
}

impl Digest {
    fn add(&mut self, script: &str, depth: usize) -> Result<()> {
        ensure!(depth < INCLUDE_DEPTH, "the linker script `{script}` is included too deeply");
        let cannot = || format!("cannot read the linker script `{script}`");
        let bytes =
            fs::read(find(script, &self.folders).with_context(cannot)?).with_context(cannot)?;
        let text = String::from_utf8_lossy(&bytes);
        let mut rest = &*text;
        while let Some(word) = next_name(&mut rest) {
            let after = rest.trim_start();
            if word == "INCLUDE" {
                let (name, end) = match after.strip_prefix('"') {
                    Some(quoted) => quoted.split_once('"'),
                    None => after.split_once(|c: char| c.is_whitespace() || c == ';'),
                }
                .unwrap_or((after, ""));
                self.add(name, depth + 1)?;
                rest = end;
            } else if INPUT_COMMANDS.contains(&word) || word == "STARTUP" {
                let list;
                (list, rest) = after.split_at(parenthesised(after));
                if word == "SEARCH_DIR" {
                    self.folders.push(list.trim_matches(['(', ')', '"', ' ']).into());
                }
                self.text += &format!("{}{list}\n", if word == "STARTUP" { "INPUT" } else { word });
            } else if word.starts_with("PROVIDE") {
                // It defines its symbol only if nothing else does.
                next_name(&mut rest);
            } else if word != "." && is_assignment(after) {
                self.text += &format!("\"{word}\" = 0;\n");
            } else if !word.contains('\n') {
                self.text += &format!("EXTERN(\"{word}\")\n");
            }
        }
        Ok(())
    }
}

/// Takes the next name, which may be quoted, passing over comments and punctuation.
fn next_name<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let is_in_name = |c: char| c.is_alphanumeric() || "_.$".contains(c);
    loop {
        let (first, name);
        first = rest.chars().next()?;
        if let Some(comment) = rest.strip_prefix("/*") {
            *rest = comment.split_once("*/")?.1;
        } else if first == '"' {
            (name, *rest) = rest[1..].split_once('"')?;
            return Some(name);
        } else if is_in_name(first) {
            (name, *rest) = rest.split_at(rest.find(|c| !is_in_name(c)).unwrap_or(rest.len()));
            // In a pattern such as `lib/*.o`, no comment starts.
            *rest = rest
                .strip_prefix("/*")
                .filter(|it| it.starts_with(['.', '(', ')']))
                .unwrap_or(rest);
            return Some(name);
        } else {
            *rest = &rest[first.len_utf8()..];
        }
    }
}

/// Whether `text` is the rest of `name = value;`. A region's `LENGTH = value` has no semicolon.
fn is_assignment(text: &str) -> bool {
    let value = text.strip_prefix('=').filter(|value| !value.starts_with('='));
    value.is_some_and(|it| it.find([';', '{', '}']).is_some_and(|end| it[end..].starts_with(';')))
}

/// The length of the list in parentheses that `text` starts with.
fn parenthesised(text: &str) -> usize {
    let mut depth = 0;
    let end = text.find(|c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth == 0
    });
    end.map_or(text.len(), |at| at + 1)
}
