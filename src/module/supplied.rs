//! The small routines that MSP430 code needs, for programs that have no library with them.

use super::McuModule;
use super::item::{Body, Code, Referent};
use crate::Result;
use crate::isa::msp430::Routine;
use crate::target::Isa;
use cranelift_module::{Linkage, Module};
use std::collections::BTreeMap;

impl McuModule {
    /// Adds a weak definition of each that code refers to and the front end has not declared.
    pub(super) fn supply_routines(&mut self) -> Result<()> {
        if !matches!(self.target().isa(), Isa::Msp430(_)) {
            return Ok(());
        }
        let references = self.items.compiled().flat_map(|(_, item, _)| match &item.body {
            Body::Defined(contents, _) => &contents.references[..],
            _ => &[],
        });
        let wanted: BTreeMap<&str, Routine> = references
            .filter_map(|reference| match &reference.to {
                Referent::Name(name) if self.get_name(name).is_none() => Routine::named(name),
                _ => None,
            })
            .map(|routine| (routine.name(), routine))
            .collect();
        for (name, routine) in wanted {
            let compiled = routine.compile()?;
            let id = self.declare_function(name, Linkage::Preemptible, &self.make_signature())?;
            self.add_code(id, Code { compiled, handler: false, first_outlined: id })?;
        }
        Ok(())
    }
}
