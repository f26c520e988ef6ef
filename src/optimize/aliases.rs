//! Values that are to be replaced by others.

use crate::ir::{Block, Function, Value, Values};
use cranelift_entity::{SecondaryMap, packed_option::PackedOption};

#[derive(Default)]
pub(super) struct Aliases(SecondaryMap<Value, PackedOption<Value>>);

impl Aliases {
    pub fn set(&mut self, old: Value, new: Value) {
        let new = self.resolve(new);
        if old != new {
            self.0[old] = new.into();
        }
    }

    pub fn set_all(&mut self, old: impl IntoIterator<Item = Value>, new: Values) {
        old.into_iter().zip(new).for_each(|(old, new)| self.set(old, new));
    }

    pub fn resolve(&self, mut value: Value) -> Value {
        while let Some(next) = self.0[value].expand() {
            value = next;
        }
        value
    }

    /// Makes the replacements in `blocks`.
    pub fn apply(&self, func: &mut Function, blocks: &[Block]) {
        if !self.0.is_empty() {
            blocks.iter().for_each(|&block| func.map_operands(block, |value| self.resolve(value)));
            func.rename(|value| self.resolve(value));
        }
    }
}
