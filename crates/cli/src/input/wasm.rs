//! `.wasm` and `.wat` input.

use super::{Emit, Product, Request, Source};
use anyhow::{Context, Result, ensure};

#[derive(clap::Args, Default)]
#[command(next_help_heading = "WebAssembly")]
#[group(id = "wasm")]
pub struct Arguments {}

pub fn compile(source: &Source, request: &Request) -> Result<Product> {
    ensure!(request.emit == Emit::Obj, "WebAssembly is compiled only to objects");
    let Arguments {} = request.wasm;
    let options = cranelift_mcu_wasm::Options::default();
    let compiled = cranelift_mcu_wasm::compile(&source.bytes, &request.target.target()?, &options)
        .with_context(|| source.path.display().to_string())?;
    Ok(Product { bytes: compiled.object, extras: Vec::new() })
}
