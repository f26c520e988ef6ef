//! Describes what each unit lists: global variables, enumerations, kept types and imports.

use super::{Entries, Operand, evaluate, fragment};
use crate::symbols::Unit;
use cranelift_mcu::McuModule;
use cranelift_mcu::debug::{Term, Variable};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

impl Entries<'_> {
    pub fn describe_units(&mut self, file: &Unit<'_>, module: &mut McuModule) {
        let (metadata, pointer_bits) = (self.metadata, module.target().pointer_type().bits());
        let mut addresses = FxHashMap::default();
        for &id in file.ir.order.iter().filter(|&&id| file.ir.globals[id].is_defined()) {
            let nodes = metadata.globals.get(&file.ir.globals[id].offset).into_iter().flatten();
            addresses.extend(nodes.filter_map(|&node| Some((node, file.item(id).ok()?))));
        }
        for &number in &metadata.units {
            let node = metadata.get(number);
            for member in ["enums", "retainedTypes", "imports"]
                .iter()
                .flat_map(|it| metadata.list(node, it))
                .flatten()
            {
                let unit = self.unit(module, number);
                self.entry(module, unit, member);
            }
            // An optimiser may have split a variable into several globals and constants.
            let mut variables = BTreeMap::<_, Vec<_>>::new();
            for pair in metadata.list(node, "globals").flatten() {
                let variable = metadata.get(pair).reference("var");
                variable.into_iter().for_each(|it| variables.entry(it).or_default().push(pair));
            }
            for (variable, pairs) in variables {
                // A string literal has no name.
                let (declared, unit) = (metadata.get(variable), self.unit(module, number));
                let named = declared.text("name").and_then(|_| self.entry(module, unit, variable));
                let Some(entry) = named else { continue };
                let size =
                    metadata.size_of(declared.reference("type")).unwrap_or(Variable::UNSIZED);
                let piece = |pair| {
                    let expression = metadata.resolve(metadata.get(pair).field("expr"));
                    let address = addresses
                        .get(&pair)
                        .map(|&it| Some(Operand::new(Term::Symbol(it), pointer_bits)));
                    let computed = evaluate(expression, address.as_slice(), true, pointer_bits)?;
                    let bits = fragment(expression, size);
                    Some((
                        bits.start..bits.end.min(bits.start.saturating_add(computed.bits)),
                        computed.contents,
                    ))
                };
                module.describe_global(entry, size, pairs.into_iter().filter_map(piece).collect());
            }
        }
    }
}
