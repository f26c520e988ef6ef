//! Assembly text by itself.

use crate::assembler;
use crate::code::object::{Definition, Scope};
use crate::{Error, Result, Target};
use std::collections::BTreeMap;

/// Machine code that runs from any address.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Assembled {
    /// Instructions and data.
    pub bytes: Vec<u8>,
    /// What their address must be a multiple of.
    pub alignment: u32,
    /// The offset of each label, with no Thumb bit.
    pub labels: BTreeMap<String, u32>,
}

impl Target {
    /// Assembles a text in GNU syntax, which must keep to one section and need no relocation.
    ///
    /// Unlike [`McuModule::add_assembly`](crate::McuModule::add_assembly), its directives and names
    /// reach nothing else.
    pub fn assemble(&self, text: &str) -> Result<Assembled> {
        let (mut object, _) =
            assembler::assemble(*self.isa(), &Scope::default(), 0, text).map_err(|it| {
                Error::Syntax { line: it.line as usize, column: 1, message: it.message }
            })?;
        let code = object.sections.remove(0);
        if !code.relocs.is_empty() || object.sections.iter().any(|section| section.size > 0) {
            return Err(Error::unsupported("the text needs a relocation or a second section"));
        }
        let labels =
            object.symbols.into_iter().filter_map(|(_, symbol)| match symbol.definition? {
                Definition::Label { offset, .. } => Some((symbol.name, offset)),
                _ => None,
            });
        Ok(Assembled { bytes: code.bytes, alignment: code.alignment, labels: labels.collect() })
    }
}
