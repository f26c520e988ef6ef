//! `clif-mcu targets`.

use crate::output;
use anyhow::Result;
use cranelift_codegen::settings;
use cranelift_mcu::{TargetBuilder, lookup_by_name, target};
use std::fmt::Write;

#[derive(clap::Args)]
pub struct Arguments {
    /// Show this target's CPUs, features and settings
    triple: Option<String>,
}

impl Arguments {
    pub fn run(&self) -> Result<()> {
        let mut text = String::new();
        if let Some(triple) = &self.triple {
            let builder = lookup_by_name(triple)?;
            writeln!(
                text,
                "CPUs (--cpu), the default first:\n  {}\n\nFeatures (--features):",
                cpus(&builder)
            )?;
            for (name, description) in builder.features() {
                writeln!(text, "  {name:<24} {description}")?;
            }
            writeln!(text, "\nCranelift's settings (--set):")?;
            for setting in settings::builder().iter() {
                writeln!(text, "  {:<44} {}", setting.name, setting.description)?;
            }
        } else {
            writeln!(text, "{:<36} CPUs, the default first", "Triple")?;
            for triple in target::triples() {
                writeln!(text, "{triple:<36} {}", cpus(&lookup_by_name(triple)?))?;
            }
        }
        Ok(output::print(text)?)
    }
}

fn cpus(builder: &TargetBuilder) -> String {
    let mut cpus: Vec<_> = builder.cpus().collect();
    cpus.sort_by_key(|&cpu| cpu != builder.default_cpu());
    cpus.join(", ")
}
