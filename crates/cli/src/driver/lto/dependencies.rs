//! The linker's `--dependency-file`.

use crate::driver::{Job, Session};
use crate::output;
use anyhow::{Context, Result};
use std::fs;

/// Makes the file that `link` wrote name `originals` in place of temporary files.
pub fn correct<'a>(
    session: &Session,
    link: &Job,
    originals: impl IntoIterator<Item = &'a String>,
) -> Result<()> {
    let Some(path) = link.linker_values("dependency-file").last() else { return Ok(()) };
    let text = fs::read_to_string(path).with_context(|| format!("cannot read `{path}`"))?;
    // Both linkers write the output, then one input a line, and after a gap an empty rule for each.
    let mut lines = text.lines().take_while(|line| !line.is_empty());
    let target = lines.next().unwrap_or_default().trim_end_matches([' ', '\\']);
    let listed = lines.map(|line| line.trim_end_matches([' ', '\\']).trim_start().to_owned());
    let scratch = session.scratch().file_name().unwrap_or_default().to_string_lossy();
    let inputs = listed.chain(originals.into_iter().map(|file| escaped(file)));
    let inputs = Vec::from_iter(inputs.filter(|input| !input.contains(&*scratch)));
    let rule: String = inputs.iter().map(|input| format!(" \\\n {input}")).collect();
    let empty_rules: String = inputs.iter().map(|input| format!("\n{input}:\n")).collect();
    output::write(path.as_ref(), format!("{target}{rule}\n{empty_rules}").as_bytes())
}

fn escaped(file: &str) -> String {
    file.replace(' ', "\\ ").replace('#', "\\#").replace('$', "$$")
}
