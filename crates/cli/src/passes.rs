//! Watching the compiler's passes.

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;
use cranelift_codegen::ir::UserFuncName;
use cranelift_mcu::code::Observer;
use std::fmt::{Display, Write};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Passes")]
#[group(id = "passes")]
pub struct Arguments {
    /// Print each function to standard error after this pass, or after `all`
    #[arg(long, value_name = "PASS", value_parser = PossibleValuesParser::new(dump_points()))]
    dump_after: Vec<String>,
    /// Print the time that each pass and stage took, on one thread, to standard error
    #[arg(long)]
    time_passes: bool,
}

fn dump_points() -> impl Iterator<Item = &'static str> {
    cranelift_mcu::pass_names().into_iter().chain(["all"])
}

#[derive(Debug)]
pub struct PassObserver {
    wanted: Arguments,
    start: Instant,
    times: Mutex<Times>,
}

/// The passes and stages, in the order in which they first ended.
#[derive(Debug, Default)]
struct Times(Vec<(&'static str, Duration)>);

impl Times {
    fn add(&mut self, name: &'static str, took: Duration) {
        match self.0.iter_mut().find(|(known, _)| *known == name) {
            Some((_, total)) => *total += took,
            None => self.0.push((name, took)),
        }
    }
}

impl Arguments {
    /// `None` if nothing was asked for, so that the compiler does not read the clock.
    pub fn observer(&self) -> Result<Option<Arc<PassObserver>>> {
        if self.time_passes {
            // Times on several threads would not add up to the whole.
            rayon::ThreadPoolBuilder::new().num_threads(1).build_global()?;
        }
        let observer = || PassObserver {
            wanted: self.clone(),
            start: Instant::now(),
            times: Mutex::default(),
        };
        Ok((self.time_passes || !self.dump_after.is_empty()).then(|| Arc::new(observer())))
    }
}

impl Observer for PassObserver {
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
        self.times().add(pass, took);
    }

    fn after_stage(&self, stage: &'static str) {
        let mut times = self.times();
        let counted = times.0.iter().map(|&(_, took)| took).sum();
        times.add(stage, self.start.elapsed().saturating_sub(counted));
    }
}

impl PassObserver {
    fn times(&self) -> MutexGuard<'_, Times> {
        self.times.lock().expect("nothing panics under the lock")
    }

    /// Checks that each pass that was named has run.
    pub fn check(&self) -> Result<()> {
        let mut passes = cranelift_mcu::pass_names();
        passes.retain(|pass| self.times().0.iter().any(|(name, _)| name == pass));
        for name in
            self.wanted.dump_after.iter().filter(|name| *name != "all" && !passes.is_empty())
        {
            ensure!(
                passes.contains(&name.as_str()),
                "no pass `{name}` ran; these did: {}",
                passes.join(", ")
            );
        }
        Ok(())
    }

    /// Prints the times, if they were asked for.
    pub fn report(&self) -> Result<()> {
        if self.wanted.time_passes {
            let (total, Times(times)) = (self.start.elapsed(), &*self.times());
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
