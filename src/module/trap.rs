//! The routine that MSP430's traps call, for programs that define none.

use super::McuModule;
use super::item::{Body, Code, Referent};
use crate::Result;
use crate::assembler::Block;
use crate::code::{CompiledFunction, Listing, ListingPiece};
use crate::ext::InlineAssembly;
use crate::target::Isa;
use cranelift_module::{Linkage, Module};

const NAME: &str = "__cranelift_trap";
/// The errata ask for both of the NOPs.
const BODY: &str = "dint { nop { 1: jmp 1b { nop";

impl McuModule {
    /// Adds a weak definition, if code calls the routine and the front end has not declared it.
    pub(super) fn supply_trap_routine(&mut self) -> Result<()> {
        let is_wanted = |(_, item, _): (_, &super::item::Item, _)| match &item.body {
            Body::Defined(contents, _) => contents
                .references
                .iter()
                .any(|reference| matches!(&reference.to, Referent::Name(name) if **name == *NAME)),
            _ => false,
        };
        let isa = self.target().isa();
        if !matches!(isa, Isa::Msp430(_))
            || self.get_name(NAME).is_some()
            || !self.items.compiled().any(is_wanted)
        {
            return Ok(());
        }
        let block = Block::assemble(isa, &InlineAssembly::new(BODY, ""), &[], &[])?;
        let compiled = CompiledFunction {
            bytes: block.encode(&[]).into_iter().flat_map(u16::to_le_bytes).collect(),
            listing: Some(Listing(
                block.text(&[]).map(|line| ListingPiece::Text(format!("\t{line}\n"))).collect(),
            )),
            ..CompiledFunction::default()
        };
        let id = self.declare_function(NAME, Linkage::Preemptible, &self.make_signature())?;
        self.add_code(id, Code { compiled, handler: false, first_outlined: id })
    }
}
