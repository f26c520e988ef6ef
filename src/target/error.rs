//! Why a target could not be made.

use cranelift_codegen::settings::SetError;

/// Why a target could not be looked up, configured or finished.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TargetError {
    /// A name is not one of those that are known.
    #[error("unknown {kind} `{name}`; {}", advice(.near, .known))]
    Unknown {
        /// What was to be named: `target`, `CPU`, `feature` or `multiplier`.
        kind: &'static str,
        /// What was given.
        name: String,
        /// The known names that look like it, the closest first.
        near: Vec<&'static str>,
        /// Every name that would do.
        known: Vec<&'static str>,
    },
    /// The triple, the CPU and the features do not go together.
    #[error("{0}")]
    Conflict(String),
    /// One of Cranelift's shared settings has a value that cannot be honoured.
    #[error("the setting `{setting}` is not supported: {reason}")]
    Refused {
        /// The setting and its value, as in `is_pic=1`.
        setting: String,
        /// Why not.
        reason: &'static str,
    },
}

impl TargetError {
    pub(super) fn unknown(
        kind: &'static str,
        name: &str,
        known: impl IntoIterator<Item = &'static str>,
    ) -> Self {
        let known: Vec<_> = known.into_iter().collect();
        let given = name.to_lowercase();
        let distance = |other: &&str| strsim::damerau_levenshtein(&given, other);
        let mut near = known.clone();
        near.retain(|other| {
            distance(other) <= other.len().div_ceil(4)
                || (given.len() > 1 && other.contains(&given))
        });
        near.sort_by_key(distance);
        near.truncate(4);
        Self::Unknown { kind, name: name.to_owned(), near, known }
    }
}

fn advice(near: &[&str], known: &[&str]) -> String {
    match near {
        [] => format!("expected one of {}", known.join(", ")),
        _ => format!("did you mean {}?", near.join(" or ")),
    }
}

impl From<TargetError> for SetError {
    fn from(error: TargetError) -> Self {
        match error {
            TargetError::Unknown { kind: "feature", name, .. } => Self::BadName(name),
            TargetError::Unknown { near, known, .. } => Self::BadValue(format!(
                "one of {}",
                if near.is_empty() { known } else { near }.join(", ")
            )),
            other => Self::BadValue(format!("one that suits the target ({other})")),
        }
    }
}
