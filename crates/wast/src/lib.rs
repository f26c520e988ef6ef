//! Runs WebAssembly test scripts on simulated boards.
//!
//! A script's modules are compiled and linked on the host. What it does with them becomes a
//! [`Session`]: a list of steps that one simulator run carries out, and whose results are judged
//! afterwards.

mod driver;
mod linking;
mod script;
mod session;
mod values;

pub use script::{Finding, Verdict, run_script, run_script_with_ram};
pub use session::{GUARD, InstanceId, Reply, Session, StepId};
