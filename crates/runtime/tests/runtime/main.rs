//! The runtime library against the host's arithmetic.

mod interpreted;
mod linked;
mod operands;
mod reference;
mod simulated;

use cranelift_codegen::settings::{self, Configurable, Flags};
use cranelift_mcu::Target;

const MULTIPLIERS: [&str; 3] = ["+hwmult16", "+hwmult32", "+hwmultf5"];

fn target(triple: &str, features: &str) -> Target {
    let mut builder = cranelift_mcu::lookup_by_name(triple).unwrap();
    builder.set_features(features).unwrap();
    let mut flags = settings::builder();
    flags.set("opt_level", "speed_and_size").unwrap();
    builder.finish(Flags::new(flags)).unwrap()
}

/// How many cases each routine gets: `usual`, or `RUNTIME_CASES` for a long run.
fn cases(usual: usize) -> usize {
    std::env::var("RUNTIME_CASES").map_or(usual, |count| count.parse().unwrap())
}
