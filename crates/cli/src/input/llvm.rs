//! `.ll` input.

use super::{Emit, Request, Source, describe};
use anyhow::{Result, ensure};
use cranelift_codegen::ir::SourceLoc;
use cranelift_mcu::{Error, SourcePosition};
use cranelift_mcu_llvm::DebugInfo;

pub fn compile(source: &Source, request: &Request) -> Result<Vec<u8>> {
    let located = |error: cranelift_mcu_llvm::Error| {
        let function =
            error.function.map(|name| format!("in function `{name}`: ")).unwrap_or_default();
        source.error(error.line as usize, Some(error.column as usize), function + &error.message)
    };
    ensure!(
        !source.bytes.starts_with(b"BC\xc0\xde"),
        "`{}` is LLVM bitcode: give clang -S, or turn it into text with llvm-dis",
        source.path.display()
    );
    let text = source.text()?;
    let mut module = request.module(request.target.target()?)?;
    let translation = cranelift_mcu_llvm::translate(text, &mut module).map_err(located)?;
    if request.emit == Emit::Clif {
        let texts: Vec<_> =
            translation.functions.iter().map(|(_, function)| function.to_string()).collect();
        return Ok(texts.join("\n").into());
    }

    if request.debug {
        let info = DebugInfo::read(text).map_err(located)?;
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
    request.finish(module, translation.functions, |failure| {
        let line = match failure.error {
            Error::Unsupported { location, .. } if !location.is_default() => location.bits(),
            _ => translation.lines.get(&failure.function).copied().unwrap_or(1),
        };
        source.error(line as usize, None, failure)
    })
}
