//! `.clif` input.

use super::{Emit, Request, Source, describe};
use anyhow::{Result, anyhow};
use cranelift_codegen::ir::SourceLoc;
use cranelift_mcu::SourcePosition;
use cranelift_mcu_filetests::clif::{self, File};

pub fn compile(source: &Source, request: &Request) -> Result<Vec<u8>> {
    let located = |error: clif::Error| source.error(error.line, None, error.message);
    let file = File::parse(source.text()?).map_err(located)?;
    request.after_stage("parse");
    if file.is_empty() {
        return Err(source.error(1, None, "the file defines nothing"));
    }
    let target = request.target.target_with(|settings| {
        settings.apply("enable_verifier").map_err(|error| anyhow!(error))?;
        file.header.sets.iter().try_for_each(|line| settings.apply_line(line)).map_err(located)
    })?;
    if request.emit == Emit::Clif {
        let texts: Vec<_> =
            file.functions.iter().map(|function| function.clif.to_string()).collect();
        return Ok(texts.join("\n").into());
    }

    let mut module = request.module(target)?;
    let all: Vec<_> = file.functions.iter().collect();
    let functions = clif::declare(&file, &all, str::to_owned, &mut module).map_err(located)?;
    if request.debug {
        let file = module.add_source_file(&source.path);
        let position =
            |line: SourceLoc| Some(SourcePosition { file, line: line.bits(), column: 0 });
        for (function, parsed) in functions.iter().zip(&all) {
            describe(&mut module, function, SourceLoc::new(parsed.line as u32), position)?;
        }
    }
    request.define(&mut module, functions, |failure| {
        match all.iter().find(|function| function.name == failure.name) {
            Some(function) => located(function.explain(&failure.error)),
            None => failure.into(),
        }
    })?;
    request.output(module)
}
