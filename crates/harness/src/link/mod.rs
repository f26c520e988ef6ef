//! A static linker that is just enough for the simulated boards.

mod debug;
mod executable;
mod inputs;
mod layout;
mod relocate;

use crate::Board;
use anyhow::{Context, Result};
use inputs::Inputs;
use layout::Layout;
use std::fmt;

/// The error when a symbol is used and not defined.
#[derive(Debug)]
pub(crate) struct Undefined(pub Vec<String>);

impl fmt::Display for Undefined {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "undefined symbols: {}", self.0.join(", "))
    }
}

impl std::error::Error for Undefined {}

/// Links objects and archives into an ELF executable. The first is the start-up code.
pub(crate) fn link(board: &Board, files: &[&[u8]]) -> Result<Vec<u8>> {
    let inputs = Inputs::read(files)?;
    let live = inputs.live_sections()?;
    let mut layout = Layout::new(board, &inputs, &live)?;
    for &section in &live {
        relocate::section(&inputs, &mut layout, section)
            .with_context(|| format!("relocating `{}`", inputs.section_name(section)))?;
    }
    executable::write(&inputs, &layout)
}
