//! The commands that read objects, archives and linked images.

mod bound;
mod graph;
mod input;
pub mod size;
pub mod stack;
mod symbols;
pub mod trap;
mod vectors;

use std::path::Path;

/// Prints a report, as JSON or as the text that `table` makes of it.
fn print<T: serde::Serialize>(
    report: &T,
    json: bool,
    table: impl Fn(&T) -> String,
) -> anyhow::Result<()> {
    let text = if json { serde_json::to_string_pretty(report)? + "\n" } else { table(report) };
    crate::output::write(Path::new("-"), text.as_bytes())
}
