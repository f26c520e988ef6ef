//! Clang's `-w` and `-W` options, applied to the back end's warnings.

/// What becomes of a warning.
#[derive(Clone, Copy, PartialEq)]
pub enum Severity {
    Ignored,
    Warning,
    Error,
}

/// The options, in order.
#[derive(Default)]
pub struct Warnings(Vec<String>);

impl Warnings {
    /// Those of a compile.
    pub fn of_compile(words: &[String]) -> Self {
        Self(words.iter().filter(|word| *word == "-w" || word.starts_with("-W")).cloned().collect())
    }

    /// Those of a link, as a compile would have them.
    pub fn of_link(words: &[String]) -> Self {
        let option = |word: &String| match word.trim_start_matches('-') {
            "fatal-warnings" => Some("-Werror".into()),
            "no-fatal-warnings" => Some("-Wno-error".into()),
            "w" | "no-warnings" => Some("-w".into()),
            _ => None,
        };
        Self(words.iter().filter(|word| word.starts_with('-')).filter_map(option).collect())
    }

    pub fn severity(&self, group: &str) -> Severity {
        let (mut is_on, mut all_are_errors, mut is_error) = (true, false, None);
        for option in &self.0 {
            let Some(name) = option.strip_prefix("-W") else { return Severity::Ignored };
            let (name, yes) = name.strip_prefix("no-").map_or((name, true), |name| (name, false));
            let name = name.trim_end_matches('=');
            if name == "error" {
                all_are_errors = yes;
            } else if name.strip_prefix("error=") == Some(group) {
                (is_on, is_error) = (is_on || yes, Some(yes));
            } else if name == group || name == "everything" && !yes {
                is_on = yes;
            }
        }
        match is_error.unwrap_or(all_are_errors) {
            _ if !is_on => Severity::Ignored,
            true => Severity::Error,
            false => Severity::Warning,
        }
    }
}
