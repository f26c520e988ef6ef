//! `.ll` input.

use super::program::{Input, Translation};
use super::resolve::{Fate, Strength, Symbol};
use super::{Request, Source, Warning};
use anyhow::{Result, ensure};
use cranelift_codegen::ir::SourceLoc;
use cranelift_mcu::{FunctionError, McuModule, SourcePosition, Target};
use cranelift_mcu_llvm::{DebugInfo, Ir, Linkage};
use cranelift_module::Module;

/// A file of IR, the target that the user asks for, and the one that comes of the two.
pub struct Llvm<'s> {
    source: &'s Source,
    ir: Ir<'s>,
    asked: Target,
    pub target: Target,
    /// What is left of the translation once its functions are taken.
    notes: cranelift_mcu_llvm::Translation,
}

fn locate(source: &Source, error: cranelift_mcu_llvm::Error) -> anyhow::Error {
    let function = error.function.map(|name| format!("in function `{name}`: ")).unwrap_or_default();
    source.error(error.line as usize, Some(error.column as usize), function + &error.message)
}

pub fn parse(source: &Source) -> Result<Ir<'_>> {
    ensure!(
        !source.bytes.starts_with(b"BC\xc0\xde"),
        "`{}` is LLVM bitcode: give clang -S, or turn it into text with llvm-dis",
        source.path.display()
    );
    let mut ir = Ir::parse(source.text()?).map_err(|error| locate(source, error))?;
    if source.options.keeps_variables_apart {
        ir.keep_variables_apart();
    }
    Ok(ir)
}

pub fn triple(source: &Source, ir: &Ir) -> Result<Option<String>> {
    ir.triple().map_err(|error| locate(source, error))
}

impl<'s> Llvm<'s> {
    pub fn new(source: &'s Source, ir: Ir<'s>, asked: &Target) -> Result<Self> {
        let target = ir.target(asked).map_err(|error| locate(source, error))?;
        Ok(Self { source, ir, asked: asked.clone(), target, notes: Default::default() })
    }
}

impl Input for Llvm<'_> {
    fn symbols(&self) -> Vec<Symbol> {
        let symbol = |it: cranelift_mcu_llvm::Symbol| Symbol {
            name: it.name.into(),
            strength: match it.linkage {
                Linkage::Imported | Linkage::Appending => Strength::Reference,
                Linkage::WeakImport => Strength::WeakReference,
                Linkage::Local => Strength::Local,
                Linkage::Weak => Strength::Weak,
                Linkage::Common => Strength::Common,
                Linkage::Public => Strength::Strong,
            },
            is_function: it.is_function,
            is_thread_local: it.is_thread_local,
            comdat: it.comdat.map(Into::into),
        };
        self.ir.symbols().map(symbol).collect()
    }

    fn line_of(&self, symbol: usize) -> usize {
        self.source.line_at(self.ir.symbols().nth(symbol).map_or(0, |it| it.offset))
    }

    fn apply(&mut self, fates: Vec<Fate>) {
        let numbers: Vec<_> = self.ir.symbols().map(|symbol| symbol.number).collect();
        for (number, fate) in numbers.into_iter().zip(fates) {
            match fate {
                Fate::Keep => {}
                Fate::Rename(new) => self.ir.rename(number, new),
                Fate::Yield(spare) => self.ir.import(number, Some(spare)),
                Fate::Discard => self.ir.import(number, None),
            }
        }
    }

    fn translate(&mut self, module: &mut McuModule, request: &Request) -> Result<Translation> {
        let (source, located) = (self.source, |error| locate(self.source, error));
        self.notes = self.ir.translate(&self.asked, module).map_err(located)?;
        for cranelift_mcu_llvm::Warning { line, message } in self.notes.warnings.drain(..) {
            (request.warn)(source, Warning { line, group: "attribute-warning", message });
        }
        let functions = std::mem::take(&mut self.notes.functions).into_iter();
        let functions = functions.map(|(id, func)| (id, func, self.notes.lines[&id])).collect();
        if !request.debug || self.ir.has_debug_info() {
            return Ok(Translation { functions, position: None });
        }
        let info = DebugInfo::read(source.text()?).map_err(located)?;
        let files: Vec<_> =
            info.files.iter().map(|path| module.add_source_file(path.as_ref())).collect();
        // IR without debug locations is its own source.
        let own = files.is_empty().then(|| module.add_source_file(&source.path));
        let position = move |line| match own {
            Some(file) => Some(SourcePosition { file, line, column: 0 }),
            None => info.location(SourceLoc::new(line)).map(|place| SourcePosition {
                file: files[place.file],
                line: place.line,
                column: place.column,
            }),
        };
        Ok(Translation { functions, position: Some(Box::new(position)) })
    }

    fn clif(&self, translation: &Translation) -> Vec<String> {
        translation.functions.iter().map(|(_, func, _)| func.to_string()).collect()
    }

    fn explain(&self, failure: &FunctionError) -> anyhow::Error {
        self.source.error(self.notes.lines[&failure.function] as usize, None, failure)
    }

    fn review(&self, module: &McuModule, request: &Request) {
        for &(id, limit) in &self.notes.frame_limits {
            if let Some(size) =
                module.compiled(id).map(|code| code.frame_size).filter(|&size| size > limit)
            {
                let name = module.declarations().get_function_decl(id).linkage_name(id);
                let message =
                    format!("the frame of `{name}` has {size} bytes, and its limit is {limit}");
                let (line, group) = (self.notes.lines[&id], "frame-larger-than");
                (request.warn)(self.source, Warning { line, group, message });
            }
        }
    }
}
