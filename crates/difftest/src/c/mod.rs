//! C programs through LLVM IR, against the same IR compiled by llc.

pub mod csmith;
pub mod debug;
pub mod torture;

use crate::setup;
use anyhow::{Result, anyhow};
use cranelift_mcu::{Error, FunctionError, Target};
use cranelift_mcu_harness::toolchain::{Compiler, output, tool};
use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

/// Has clang write IR as a front end with no optimiser does, and leave ours free to work on it.
const NAIVE: [&str; 3] = ["-O0", "-Xclang", "-disable-O0-optnone"];

/// Whether the compiler named something that it does not support.
fn is_refusal(error: &anyhow::Error) -> bool {
    let is_unsupported = |error: &FunctionError| matches!(error.error, Error::Unsupported { .. });
    error.is::<cranelift_mcu_llvm::Error>() || error.downcast_ref().is_some_and(is_unsupported)
}

/// A file of IR that clang wrote.
struct Ir {
    path: PathBuf,
    text: String,
}

impl Ir {
    /// Compiles `source`, and puts the IR at `path`.
    fn from_c(target: &Target, source: &Path, options: &[&str], path: PathBuf) -> Result<Self> {
        let mut clang = Compiler::Clang.command(target);
        output(
            clang.args(["-w", "-S", "-emit-llvm"]).args(options).arg(source).arg("-o").arg(&path),
        )?;
        Ok(Self { text: fs::read_to_string(&path)?, path })
    }

    /// As [`Self::from_c`], with no optimisation. At `-O0` clang marks every function `noinline`.
    fn naive(target: &Target, source: &Path, options: &[&str], path: PathBuf) -> Result<Self> {
        let mut ir = Self::from_c(target, source, &[options, &NAIVE].concat(), path)?;
        let unmarked = |line: &str| match line.starts_with("attributes #") {
            true if !line.contains("optnone") => line.replace(" noinline ", " "),
            _ => line.into(),
        };
        ir.text = ir.text.split_inclusive('\n').map(unmarked).collect();
        fs::write(&ir.path, &ir.text)?;
        Ok(ir)
    }

    /// Our object. An error is a fault in the compiler, unless it [`is_refusal`].
    fn compile(&self, target: &Target) -> Result<Vec<u8>> {
        let compile = || {
            let ir = cranelift_mcu_llvm::Ir::parse(&self.text)?;
            let mut module = setup::module(&ir.target(target)?)?;
            let mut translation = ir.translate(target, &mut module)?;
            module.optimize_program(&mut translation.functions)?;
            module.define_functions(translation.functions)?;
            Ok(module.emit()?)
        };
        catch_unwind(AssertUnwindSafe(compile))
            .unwrap_or_else(|_| Err(anyhow!("the compiler panicked")))
    }

    fn compile_with_llc(&self, level: &str) -> Result<Vec<u8>> {
        output(tool("llc-22").args([level, "-filetype=obj", "-o", "-"]).arg(&self.path))
    }
}
