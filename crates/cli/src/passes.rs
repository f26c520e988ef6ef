//! Watching the compiler's passes.

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;
use cranelift_codegen::ir::UserFuncName;
use cranelift_mcu::code::Observer;
use std::fmt::{Display, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Passes")]
#[group(id = "passes")]
pub struct Arguments {
    /// Print each function to standard error after this pass, or after `all`
    #[arg(long, value_name = "PASS", value_parser = PossibleValuesParser::new(dump_points()))]
    dump_after: Vec<String>,
    /// Print the passes, and the time that each took, to standard error
    #[arg(long)]
    time_passes: bool,
}

fn dump_points() -> impl Iterator<Item = &'static str> {
    cranelift_mcu::pass_names().into_iter().chain(["all"])
}

#[derive(Debug)]
pub struct Watcher {
    wanted: Arguments,
    /// The passes in the order in which they first ran.
    times: Mutex<Vec<(&'static str, Duration)>>,
}

impl Arguments {
    /// `None` if nothing was asked for, so that the compiler does not read the clock.
    pub fn watcher(&self) -> Option<Arc<Watcher>> {
        let watching = self.time_passes || !self.dump_after.is_empty();
        watching.then(|| Arc::new(Watcher { wanted: self.clone(), times: Mutex::default() }))
    }
}

impl Observer for Watcher {
    fn after_pass(
        &self,
        function: &UserFuncName,
        pass: &'static str,
        took: Duration,
        state: &dyn Display,
    ) {
        if self.wanted.dump_after.iter().any(|name| name == pass || name == "all") {
            let dump = format!(";; {function} after {pass}\n{state}");
            anstream::eprintln!("{dump}");
        }
        let mut times = self.times.lock().expect("nothing panics under the lock");
        match times.iter_mut().find(|(name, _)| *name == pass) {
            Some((_, total)) => *total += took,
            None => times.push((pass, took)),
        }
    }
}

impl Watcher {
    /// Prints the times, and checks that each pass that was named has run.
    pub fn finish(&self) -> Result<()> {
        let times = self.times.lock().expect("nothing panics under the lock");
        let passes: Vec<_> = times.iter().map(|&(name, _)| name).collect();
        for name in
            self.wanted.dump_after.iter().filter(|name| *name != "all" && !passes.is_empty())
        {
            ensure!(
                passes.contains(&name.as_str()),
                "no pass `{name}` ran; these did: {}",
                passes.join(", ")
            );
        }
        if self.wanted.time_passes {
            let total: Duration = times.iter().map(|&(_, took)| took).sum();
            let mut table = format!("{:<22} {:>10} {:>6}\n", "pass", "ms", "%");
            for &(name, took) in times.iter().chain(&[("total", total)]) {
                let share = 100.0 * took.div_duration_f64(total.max(Duration::from_nanos(1)));
                writeln!(table, "{name:<22} {:>10.3} {share:>6.1}", took.as_secs_f64() * 1e3)?;
            }
            anstream::eprint!("{table}");
        }
        Ok(())
    }
}
