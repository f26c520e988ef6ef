//! `.clif` input.

use super::program::{Input, Translation};
use super::resolve::{Fate, Strength, Symbol};
use super::{Request, Source};
use crate::target::TargetArguments;
use anyhow::{Result, anyhow, ensure};
use cranelift_mcu::{FunctionError, McuModule, SourcePosition, Target};
use cranelift_mcu_filetests::clif::{self, File};
use cranelift_module::{FuncId, Linkage};
use std::collections::{HashMap, HashSet};

pub struct Clif<'s> {
    source: &'s Source,
    file: File,
    renamed: HashMap<String, String>,
    /// The module's name for each of the file's functions.
    ids: Vec<FuncId>,
}

fn locate(source: &Source, error: clif::Error) -> anyhow::Error {
    source.error(error.line, None, error.message)
}

/// The target that the command line and the files' `set` lines ask for.
pub fn target(files: &[Clif], arguments: &TargetArguments) -> Result<Target> {
    let of = |Clif { source, file, .. }: &Clif| {
        arguments.target_with(|settings| {
            settings.apply("enable_verifier").map_err(|error| anyhow!(error))?;
            let applied = file.header.sets.iter().try_for_each(|line| settings.apply_line(line));
            applied.map_err(|error| locate(source, error))
        })
    };
    let Some((first, rest)) = files.split_first() else { return arguments.target() };
    let (target, settings) = (of(first)?, |it: &Target| (*it.isa(), it.flags().to_string()));
    for file in rest {
        let [first, second] = [first, file].map(|it| it.source.path.display());
        ensure!(
            settings(&of(file)?) == settings(&target),
            "the `set` lines of `{first}` and `{second}` differ, and one object has one set of settings"
        );
    }
    Ok(target)
}

impl<'s> Clif<'s> {
    pub fn parse(source: &'s Source) -> Result<Self> {
        let file = File::parse(source.text()?).map_err(|error| locate(source, error))?;
        if file.is_empty() {
            return Err(source.error(1, None, "the file defines nothing"));
        }
        Ok(Self { source, file, renamed: HashMap::new(), ids: Vec::new() })
    }
}

impl Input for Clif<'_> {
    fn symbols(&self) -> Vec<Symbol> {
        let symbol = |it: clif::Symbol| Symbol {
            name: it.name.into(),
            strength: match it.linkage {
                Linkage::Import => Strength::Reference,
                Linkage::Local => Strength::Local,
                Linkage::Preemptible => Strength::Weak,
                Linkage::Hidden | Linkage::Export => Strength::Strong,
            },
            is_function: it.is_function,
            is_thread_local: it.is_thread_local,
            comdat: None,
        };
        self.file.symbols().into_iter().map(symbol).collect()
    }

    fn line_of(&self, symbol: usize) -> usize {
        self.file.symbols()[symbol].line
    }

    fn apply(&mut self, fates: Vec<Fate>) {
        let mut yielded = HashSet::new();
        for (symbol, fate) in self.file.symbols().into_iter().zip(fates) {
            match fate {
                Fate::Keep => {}
                Fate::Rename(new) => _ = self.renamed.insert(symbol.name.into(), new),
                Fate::Yield(_) | Fate::Discard => _ = yielded.insert(symbol.name.to_owned()),
            }
        }
        self.file.retain(|name| !yielded.contains(name));
    }

    fn translate(&mut self, module: &mut McuModule, request: &Request) -> Result<Translation> {
        let all: Vec<_> = self.file.functions.iter().collect();
        let name = |name: &str| self.renamed.get(name).map_or(name, |new| new).to_owned();
        let functions = clif::declare(&self.file, &all, name, module)
            .map_err(|error| locate(self.source, error))?;
        self.ids = functions.iter().map(|&(id, _)| id).collect();
        let file = request.debug.then(|| module.add_source_file(&self.source.path));
        let functions = functions.into_iter().zip(all);
        Ok(Translation {
            functions: functions
                .map(|((id, func), parsed)| (id, func, parsed.line as u32))
                .collect(),
            position: file.map(|file| {
                Box::new(move |line| Some(SourcePosition { file, line, column: 0 })) as _
            }),
        })
    }

    fn clif(&self, _: &Translation) -> Vec<String> {
        self.file.functions.iter().map(|function| function.clif.to_string()).collect()
    }

    fn explain(&self, failure: &FunctionError) -> anyhow::Error {
        let index = self.ids.iter().position(|&id| id == failure.function);
        let function = &self.file.functions[index.expect("the function is this file's")];
        locate(self.source, function.explain(&failure.error))
    }
}
