//! Sandboxed WebAssembly for microcontrollers, with no runtime.

use cranelift_mcu::Target;

/// How a module is compiled.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {}

/// A compiled module.
#[non_exhaustive]
pub struct Compiled {
    /// The ELF object.
    pub object: Vec<u8>,
}

/// Why a module could not be compiled.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The module asks for something that cannot be compiled.
    #[error("{0}")]
    Unsupported(String),
}

/// Compiles a module, given in the binary or the text format.
pub fn compile(_source: &[u8], _target: &Target, _options: &Options) -> Result<Compiled, Error> {
    Err(Error::Unsupported("WebAssembly input is not translated yet".into()))
}
