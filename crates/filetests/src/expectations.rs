//! Comparing text with what a function's comments expect.

use crate::clif::{Comment, Error};
use crate::summary::Recorder;
use cranelift_mcu::Target;
use filecheck::{CheckerBuilder, NO_VARIABLES};
use std::collections::BTreeSet;

/// A function in either language, as far as its expectations go.
pub(crate) struct Case<'a> {
    pub name: &'a str,
    pub line: usize,
    /// The line of its last instruction, or a later one up to its closing brace.
    pub last_line: usize,
    pub comments: &'a [Comment],
}

/// Gives the text to check, for the case with this index.
pub(crate) type Show<'a> = &'a dyn Fn(usize, &Target) -> Result<String, Error>;

/// Matches what `show` gives for each case against its filecheck lines and the preamble's.
pub(crate) fn loose(
    preamble: &[Comment],
    cases: &[Case],
    target: &Target,
    show: Show,
    recorder: &mut Recorder,
) {
    for (index, case) in cases.iter().enumerate() {
        match show(index, target) {
            Ok(text) => {
                recorder.check(case.line, filecheck(preamble.iter().chain(case.comments), &text))
            }
            Err(error) => recorder.fail(error.line, 1, error.message),
        }
    }
}

/// Matches `text` against the filecheck lines among `comments`.
pub(crate) fn filecheck<'a>(
    comments: impl Iterator<Item = &'a Comment>,
    text: &str,
) -> Result<(), String> {
    let mut builder = CheckerBuilder::new();
    for comment in comments {
        builder
            .directive(&comment.text)
            .map_err(|error| format!("line {}: {error}", comment.line))?;
    }
    match builder.finish().explain(text, NO_VARIABLES).map_err(|error| error.to_string())? {
        (true, _) => Ok(()),
        (false, explanation) => Err(format!("filecheck failed:\n{explanation}")),
    }
}

/// Compares what `show` gives for each function with the comments after it, or rewrites them.
pub(crate) fn precise(
    source: &str,
    cases: &[Case],
    targets: &[Target],
    show: Show,
    bless: bool,
    recorder: &mut Recorder,
) {
    let mut lines: Vec<String> = source.split_inclusive('\n').map(String::from).collect();
    for (index, function) in cases.iter().enumerate() {
        let actual = match as_comments(index, targets, show) {
            Ok(actual) => actual,
            Err(error) => {
                recorder.fail(error.line, 1, error.message);
                continue;
            }
        };
        let brace = (function.last_line..=lines.len())
            .find(|&line| lines[line - 1].split(';').next().is_some_and(|code| code.contains('}')))
            .unwrap_or(lines.len());
        let expected: Vec<_> = function
            .comments
            .iter()
            .filter(|comment| comment.line > brace && is_expectation(comment))
            .collect();
        let words = |line: &str| Vec::from_iter(line.split_whitespace().map(String::from));
        if expected.iter().map(|comment| words(&comment.text)).eq(actual.lines().map(words)) {
            recorder.check(function.line, Ok(()));
        } else if bless {
            let stale = BTreeSet::from_iter(expected.iter().map(|comment| comment.line));
            stale.iter().for_each(|line| lines[line - 1].clear());
            match stale.first() {
                Some(first) => lines[first - 1] = actual,
                None => lines[brace - 1] = format!("{}\n\n{actual}", lines[brace - 1].trim_end()),
            }
            recorder.check(function.line, Ok(()));
        } else {
            let expected: String =
                expected.iter().map(|comment| format!("{}\n", comment.text)).collect();
            let reason = format!(
                "`{}` changed (--bless accepts it)\nexpected:\n{expected}got:\n{actual}",
                function.name
            );
            recorder.fail(function.line, 1, reason);
        }
    }
    let blessed = lines.concat();
    if blessed != source
        && let Err(error) = std::fs::write(recorder.path, blessed)
    {
        recorder.fail(1, 1, format!("cannot rewrite the file: {error}"));
    }
}

/// Comments that start with `;;` are for the reader, and run commands have their own use.
fn is_expectation(comment: &Comment) -> bool {
    let is_command = ["run", "print", "trap", "mcu", "data"]
        .iter()
        .any(|name| comment.directive(name).is_some());
    !comment.text.starts_with(";;") && !is_command
}

/// The text for each target, under its CPU's name if there are several.
fn as_comments(index: usize, targets: &[Target], show: Show) -> Result<String, Error> {
    let mut comments = String::new();
    for target in targets {
        if targets.len() > 1 {
            comments += &format!("; == {}\n", target.cpu());
        }
        for line in show(index, target)?.lines() {
            let line = format!("; {}", line.replacen('\t', "  ", 1).replace('\t', " "));
            comments.extend([line.trim_end(), "\n"]);
        }
    }
    Ok(comments)
}
