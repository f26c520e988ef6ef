//! `.ll` input.

use super::{Emit, Request, Source, describe};
use crate::target::TargetArguments;
use anyhow::{Result, ensure};
use cranelift_codegen::ir::SourceLoc;
use cranelift_mcu::{Error, SourcePosition, Target};
use cranelift_mcu_llvm::{DebugInfo, Ir};
use cranelift_module::Module;

/// A file of IR, the target that the user asks for, and the one that comes of the two.
pub struct Parsed<'s> {
    ir: Ir<'s>,
    asked: Target,
    pub target: Target,
}

fn locate(source: &Source, error: cranelift_mcu_llvm::Error) -> anyhow::Error {
    let function = error.function.map(|name| format!("in function `{name}`: ")).unwrap_or_default();
    source.error(error.line as usize, Some(error.column as usize), function + &error.message)
}

pub fn parse<'s>(source: &'s Source, arguments: &TargetArguments) -> Result<Parsed<'s>> {
    let located = |error| locate(source, error);
    ensure!(
        !source.bytes.starts_with(b"BC\xc0\xde"),
        "`{}` is LLVM bitcode: give clang -S, or turn it into text with llvm-dis",
        source.path.display()
    );
    let ir = Ir::parse(source.text()?).map_err(located)?;
    let asked = match arguments.target {
        Some(_) => arguments.target()?,
        None => arguments.with_triple(ir.triple().map_err(located)?).target()?,
    };
    let target = ir.target(&asked).map_err(located)?;
    Ok(Parsed { ir, asked, target })
}

pub fn compile(source: &Source, request: &Request) -> Result<Vec<u8>> {
    let located = |error| locate(source, error);
    let Parsed { ir, asked, target } = parse(source, request.target)?;
    request.after_stage("parse");
    let mut module = request.module(target)?;
    let translation = ir.translate(&asked, &mut module).map_err(located)?;
    translation.warnings.iter().for_each(|warning| source.warn(warning.line, &warning.message));
    if request.emit == Emit::Clif {
        let texts: Vec<_> =
            translation.functions.iter().map(|(_, function)| function.to_string()).collect();
        return Ok(texts.join("\n").into());
    }

    if request.debug || ir.has_debug_info() {
        let info = DebugInfo::read(source.text()?).map_err(located)?;
        let files: Vec<_> =
            info.files.iter().map(|path| module.add_source_file(path.as_ref())).collect();
        // IR without debug locations is its own source.
        let own = files.is_empty().then(|| module.add_source_file(&source.path));
        let position = |location: SourceLoc| match own {
            Some(file) => Some(SourcePosition { file, line: location.bits(), column: 0 }),
            None => (info.location(location)).map(|place| SourcePosition {
                file: files[place.file],
                line: place.line,
                column: place.column,
            }),
        };
        for function in &translation.functions {
            describe(
                &mut module,
                function,
                SourceLoc::new(translation.lines[&function.0]),
                position,
            )?;
        }
    }
    request.define(&mut module, translation.functions, |failure| {
        let line = match failure.error {
            Error::Unsupported { location, .. } if !location.is_default() => location.bits(),
            _ => translation.lines.get(&failure.function).copied().unwrap_or(1),
        };
        source.error(line as usize, None, failure)
    })?;
    for (id, limit) in translation.frame_limits {
        if let Some(size) =
            module.compiled(id).map(|code| code.frame_size).filter(|&size| size > limit)
        {
            let name = module.declarations().get_function_decl(id).linkage_name(id);
            let message =
                format!("the frame of `{name}` has {size} bytes, and its limit is {limit}");
            source.warn(translation.lines[&id], &message);
        }
    }
    request.output(module)
}
