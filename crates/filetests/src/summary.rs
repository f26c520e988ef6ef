//! Counting assertions.

use std::fmt;
use std::path::{Path, PathBuf};

/// Some assertions that failed, or were skipped, for one reason.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// The test file.
    pub path: PathBuf,
    /// The line, counted from 1.
    pub line: usize,
    /// How many assertions it covers.
    pub count: usize,
    /// Why.
    pub reason: String,
}

/// What became of a set of assertions. It is shown as `N passed, N failed, N skipped`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// How many held.
    pub passed: usize,
    /// Those that did not.
    pub failures: Vec<Finding>,
    /// Those that cannot be run.
    pub skips: Vec<Finding>,
    /// What `print` commands gave.
    pub printed: Vec<String>,
}

impl Summary {
    /// How many assertions failed.
    pub fn failed(&self) -> usize {
        self.failures.iter().map(|finding| finding.count).sum()
    }

    /// How many assertions were skipped.
    pub fn skipped(&self) -> usize {
        self.skips.iter().map(|finding| finding.count).sum()
    }

    /// Whether something ran, and nothing failed.
    pub fn succeeded(&self) -> bool {
        self.passed > 0 && self.failures.is_empty()
    }

    /// Adds the assertions of `other`.
    pub fn merge(&mut self, other: Self) {
        self.passed += other.passed;
        self.failures.extend(other.failures);
        self.skips.extend(other.skips);
        self.printed.extend(other.printed);
    }

    /// A line for each `print` command, skip and failure.
    pub fn details(&self) -> impl Iterator<Item = String> {
        let skips = self.skips.iter().map(|finding| format!("SKIP {finding}"));
        let failures = self.failures.iter().map(|finding| format!("FAIL {finding}"));
        self.printed.iter().cloned().chain(skips).chain(failures)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.path.display(), self.line, self.reason)?;
        if self.count > 1 { write!(f, " ({} assertions)", self.count) } else { Ok(()) }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} passed, {} failed, {} skipped", self.passed, self.failed(), self.skipped())
    }
}

/// Adds the findings of one file to a summary.
pub(crate) struct Recorder<'a> {
    pub summary: Summary,
    pub path: &'a Path,
    /// Says which target the findings are about.
    pub prefix: String,
}

impl Recorder<'_> {
    fn finding(&self, line: usize, count: usize, reason: impl fmt::Display) -> Finding {
        Finding { path: self.path.into(), line, count, reason: format!("{}{reason}", self.prefix) }
    }

    pub fn check(&mut self, line: usize, result: Result<(), String>) {
        match result {
            Ok(()) => self.summary.passed += 1,
            Err(reason) => self.fail(line, 1, reason),
        }
    }

    pub fn fail(&mut self, line: usize, count: usize, reason: impl fmt::Display) {
        self.summary.failures.push(self.finding(line, count, reason));
    }

    pub fn skip(&mut self, line: usize, count: usize, reason: impl fmt::Display) {
        self.summary.skips.push(self.finding(line, count, reason));
    }
}
