//! The facts about a C signature that a CLIF signature leaves out.

use std::fmt;
use std::ops::Range;

/// How a signature's parameters were declared in C, where that changes how they are passed.
///
/// Parameters are counted from zero. In a reserved name each fact is one `_`-separated word:
/// `named2`, `group1to4`, `align3`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Convention {
    /// For a variadic function, how many parameters come before the `...`.
    pub named: Option<usize>,
    /// Runs of parameters that are the members of one aggregate, such as a struct of floats.
    pub groups: Vec<Range<usize>>,
    /// The `sarg` parameters, and the first of each group of floats, whose type is aligned to 8 bytes.
    pub aligned: Vec<usize>,
}

impl Convention {
    pub(super) fn parse(words: &str) -> Option<Self> {
        let mut convention = Self::default();
        for word in words.split('_').filter(|word| !word.is_empty()) {
            let (kind, value) = word.split_at(word.find(|c: char| c.is_ascii_digit())?);
            match kind {
                "named" => convention.named = Some(value.parse().ok()?),
                "align" => convention.aligned.push(value.parse().ok()?),
                "group" => {
                    let (start, end) = value.split_once("to")?;
                    convention.groups.push(start.parse().ok()?..end.parse().ok()?);
                }
                _ => return None,
            }
        }
        Some(convention)
    }
}

impl fmt::Display for Convention {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.named.iter().try_for_each(|count| write!(f, "_named{count}"))?;
        self.groups.iter().try_for_each(|run| write!(f, "_group{}to{}", run.start, run.end))?;
        self.aligned.iter().try_for_each(|index| write!(f, "_align{index}"))
    }
}
