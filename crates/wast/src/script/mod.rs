//! Running one script: read it, carry its commands out on a board, and judge the replies.

mod execute;
mod read;

use crate::values::Pattern;
use anyhow::Result;
use cranelift_mcu::Target;
use cranelift_mcu_wasm::{Compiled, Export};
use std::sync::Arc;

/// What became of an assertion, or of another command that went wrong.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// The command's line, counted from 1.
    pub line: usize,
    /// What became of it.
    pub verdict: Verdict,
}

/// What became of a command.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The assertion holds.
    Passed,
    /// It does not, for this reason.
    Failed(String),
    /// It needs more memory than the board has, as the text explains.
    Skipped(String),
}

/// A module that the script instantiates. It is known by its index.
struct Instance {
    module: Arc<Compiled>,
    imports: Vec<(usize, Export)>,
}

enum Action {
    Instantiate,
    Call(Export, Vec<u8>),
    Get(Export, u32),
}

enum Expectation {
    /// The command is no assertion, and must merely not fail.
    Success,
    Results(Vec<Pattern>),
    /// With the script's text for it.
    Trap(String),
}

/// Something that has to be done on the board.
struct Command {
    line: usize,
    instance: usize,
    action: Action,
    expectation: Expectation,
}

#[derive(Default)]
struct Script {
    instances: Vec<Instance>,
    commands: Vec<Command>,
    /// What was settled on the host.
    findings: Vec<Finding>,
}

/// Runs a `.wast` script. It is an error if the script cannot be parsed or the simulator started.
pub fn run_script(text: &str, target: &Target) -> Result<Vec<Finding>> {
    run_script_with_ram(text, target, None)
}

/// The same, with this for [`Options::ram`](cranelift_mcu_wasm::Options::ram). What fails for lack
/// of RAM is skipped.
pub fn run_script_with_ram(text: &str, target: &Target, ram: Option<u32>) -> Result<Vec<Finding>> {
    let script = read::script(text.strip_prefix('\u{feff}').unwrap_or(text), target, ram)?;
    let mut findings = execute::script(&script, target)?;
    findings.extend(script.findings);
    findings.sort_by_key(|finding| finding.line);
    Ok(findings)
}
