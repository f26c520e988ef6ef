//! `clif-mcu stack`: the most stack that each entry point and handler can take.

use super::bound::{Bounds, Gap, Step};
use super::graph::Graph;
use super::input;
use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use std::collections::HashSet;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// A linked image, or objects and the archives that they need
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Start from this function [default: reset, and each one that no known call reaches]
    #[arg(long = "entry", value_name = "NAME")]
    entries: Vec<String>,
    /// Count this function as an interrupt handler too
    #[arg(long = "handler", value_name = "NAME")]
    handlers: Vec<String>,
    /// Take the stack use of a function, with all that it calls, as given
    #[arg(long, value_name = "NAME=BYTES", value_parser = parse_assumption)]
    assume: Vec<(String, u32)>,
    /// Fail unless the total is known and at most this
    #[arg(long, value_name = "BYTES")]
    limit: Option<u64>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    entries: Vec<Entry<'a>>,
    /// The deepest entry point, with every handler on top of it.
    total: Usage,
}

#[derive(Serialize)]
struct Entry<'a> {
    name: &'a str,
    handler: bool,
    #[serde(flatten)]
    usage: Usage,
    interrupt_frame: u32,
    path: Vec<Step<'a>>,
    gaps: Vec<Gap<'a>>,
}

#[derive(Clone, Copy, Serialize)]
struct Usage {
    /// The worst case, if it is known.
    bound: Option<u64>,
    /// What could be counted.
    at_least: u64,
}

fn parse_assumption(text: &str) -> Result<(String, u32)> {
    let (name, bytes) = text.rsplit_once('=').context("expected NAME=BYTES")?;
    Ok((name.to_owned(), bytes.parse()?))
}

impl Arguments {
    pub fn run(&self) -> Result<()> {
        let files = input::read(&self.files)?;
        let mut graph = Graph::new(&input::parse(&files)?)?;
        for name in &self.handlers {
            for index in find(&graph, name)? {
                (graph.functions[index].handler, graph.functions[index].linked) = (true, true);
            }
        }
        let assumed = self.assume.iter().map(|(name, bytes)| (name.as_str(), *bytes)).collect();
        let report = report(&graph, &mut Bounds::new(&graph, &assumed), &self.entries)?;
        super::print(&report, self.json, table)?;
        match (self.limit, report.total.bound) {
            (Some(limit), Some(bound)) if bound > limit => {
                bail!("the stack can reach {bound} bytes, which is over the limit of {limit}")
            }
            (Some(limit), None) => {
                bail!("the stack has no known bound, so it may pass the limit of {limit} bytes")
            }
            _ => Ok(()),
        }
    }
}

/// The functions of this name: several, if they are local to different objects.
fn find(graph: &Graph, name: &str) -> Result<Vec<usize>> {
    let named = |linked| {
        (0..graph.functions.len()).filter(move |&index| {
            (&*graph.functions[index].name, graph.functions[index].linked) == (name, linked)
        })
    };
    let found: Vec<_> =
        if named(true).next().is_some() { named(true) } else { named(false) }.collect();
    ensure!(!found.is_empty(), "no input has a function `{name}`");
    Ok(found)
}

fn report<'a>(
    graph: &'a Graph<'a>,
    bounds: &mut Bounds<'a>,
    chosen: &[String],
) -> Result<Report<'a>> {
    let linked = || (0..graph.functions.len()).filter(|&index| graph.functions[index].linked);
    let called: HashSet<_> = linked().flat_map(|index| graph.callees(index)).collect();
    let mut roots: Vec<_> = linked()
        .filter(|index| {
            let function = &graph.functions[*index];
            function.handler || chosen.is_empty() && (function.reset || !called.contains(index))
        })
        .collect();
    for name in chosen {
        roots.extend(find(graph, name)?);
    }
    roots.sort_unstable();
    roots.dedup();

    let mut entries: Vec<_> = roots.into_iter().map(|root| entry(graph, bounds, root)).collect();
    // What is left is called only from a cycle.
    for index in linked().filter(|_| chosen.is_empty()) {
        if !bounds.has_reached(index) {
            entries.push(entry(graph, bounds, index));
        }
    }
    ensure!(!entries.is_empty(), "no input has an entry point, so name one with `--entry`");
    entries
        .sort_by_key(|entry| (entry.handler, std::cmp::Reverse(entry.usage.at_least), entry.name));

    let bytes = |handler| {
        entries
            .iter()
            .filter(move |entry| entry.handler == handler)
            .map(|entry| entry.usage.at_least)
    };
    let total = Usage::new(
        bytes(false).fold(0, u64::max) + bytes(true).sum::<u64>(),
        entries.iter().all(|entry| entry.gaps.is_empty()),
    );
    Ok(Report { entries, total })
}

fn entry<'a>(graph: &'a Graph<'a>, bounds: &mut Bounds<'a>, root: usize) -> Entry<'a> {
    let function = &graph.functions[root];
    let interrupt_frame = if function.handler { graph.interrupt_frame } else { 0 };
    let (path, gaps) = bounds.measure(root);
    let bytes = u64::from(interrupt_frame) + path.iter().map(|step| step.bytes).sum::<u64>();
    Entry {
        name: &function.name,
        handler: function.handler,
        usage: Usage::new(bytes, gaps.is_empty()),
        interrupt_frame,
        path,
        gaps,
    }
}

impl Usage {
    fn new(at_least: u64, complete: bool) -> Self {
        Self { bound: complete.then_some(at_least), at_least }
    }

    fn text(self) -> String {
        self.bound.map_or_else(|| format!(">= {}", self.at_least), |bound| bound.to_string())
    }
}

fn table(report: &Report) -> String {
    let row = |bytes: &str, kind: &str, rest: &str| format!("{bytes:>9}  {kind:7}  {rest}\n");
    let mut text = row("bytes", "kind", "deepest path");
    for entry in &report.entries {
        let hardware =
            entry.handler.then(|| format!("interrupt frame ({})", entry.interrupt_frame));
        let steps: Vec<_> = hardware
            .into_iter()
            .chain(entry.path.iter().map(|step| format!("{} ({})", step.function, step.bytes)))
            .collect();
        text += &row(
            &entry.usage.text(),
            if entry.handler { "handler" } else { "entry" },
            &steps.join(" > "),
        );
        text.extend(entry.gaps.iter().map(|gap| row("", "", &format!("not bounded: {gap}"))));
    }
    text + &row(&report.total.text(), "total", "the deepest entry, with every handler nested on it")
}
