//! Defining and describing symbols.

use super::{Outcome, take};
use crate::assembler::passes::Assembler;
use crate::assembler::source::{self, only_name};
use crate::code::object::{Attributes, Content, Definition};
use object::elf::*;

impl Assembler<'_> {
    pub(super) fn symbol_directive(&mut self, name: &str, operands: &[&str]) -> Outcome {
        let mut each = |change: fn(&mut Attributes)| {
            operands
                .iter()
                .try_for_each(|it| only_name(it).map(|it| self.symbols.describe(&it, change)))
        };
        Some(match name {
            // A weak symbol stays weak.
            ".global" | ".globl" | ".refsym" => {
                each(|it| it.binding = it.binding.max(Some(STB_GLOBAL)))
            }
            ".weak" => each(|it| it.binding = Some(STB_WEAK)),
            ".local" => each(|it| it.binding = it.binding.or(Some(STB_LOCAL))),
            ".hidden" => each(|it| it.visibility = Some(STV_HIDDEN)),
            ".internal" => each(|it| it.visibility = Some(STV_INTERNAL)),
            ".protected" => each(|it| it.visibility = Some(STV_PROTECTED)),
            ".set" | ".equ" | ".equiv" | ".thumb_set" | ".weakref" => take(operands, 2)
                .and_then(|[symbol, value]| self.set(name, &only_name(symbol)?, value)),
            ".type" => self.symbol_type(&operands.join(" ")),
            ".size" => take(operands, 2).and_then(|[symbol, size]| {
                let symbol = only_name(symbol)?;
                if !self.symbols.discarded.contains(&symbol) {
                    let size = self.constant(size)?;
                    self.symbols.describe(&symbol, |it| it.size = Some(size));
                }
                Ok(())
            }),
            ".comm" | ".lcomm" => self.common(name == ".lcomm", operands),
            ".reloc" => take(operands, 3).and_then(|[_, kind, symbol]| {
                if !kind.ends_with("_NONE") {
                    return Err("only a relocation that does nothing can be given by name".into());
                }
                only_name(symbol).map(|it| self.depend_on(&it))
            }),
            // What merging modules puts before the assembly of one whose definitions have lost.
            ".lto_discard" => {
                let names = operands.iter().map(|it| only_name(it)).collect::<Result<_, _>>();
                names.map(|names| self.symbols.discarded = names)
            }
            _ => return None,
        })
    }

    /// Has the linker bring in a symbol if it keeps the present section.
    pub(super) fn depend_on(&mut self, name: &str) {
        let id = self.symbols.id(name);
        self.symbols.table[id].is_used = true;
        let section = self.section();
        section.dependencies.push((section.size, id));
    }

    pub fn assign(&mut self, name: &str, value: &str) -> Result<(), String> {
        if name == "." {
            return self.directive(".org", value);
        }
        let sum = self.evaluate(value)?;
        self.symbols.assign(name, sum).map(drop)
    }

    fn set(&mut self, directive: &str, name: &str, value: &str) -> Result<(), String> {
        match directive {
            ".equiv" if self.symbols.is_defined(name) => {
                return Err(format!("`{name}` is defined already"));
            }
            ".thumb_set" => self.symbols.describe(name, |it| it.kind = Some(STT_FUNC)),
            ".weakref" if !self.symbols.is_defined(value) => self
                .symbols
                .describe(&only_name(value)?, |it| it.binding = it.binding.or(Some(STB_WEAK))),
            _ => {}
        }
        self.assign(name, value)
    }

    fn symbol_type(&mut self, text: &str) -> Result<(), String> {
        let (name, kind) = source::name(text)?;
        let kind = match kind.trim_matches(['%', '@', '#', '"']) {
            "function" | "STT_FUNC" => STT_FUNC,
            "object" | "STT_OBJECT" => STT_OBJECT,
            "tls_object" | "STT_TLS" => STT_TLS,
            "notype" | "STT_NOTYPE" => STT_NOTYPE,
            other => return Err(format!("`{other}` is not a type of symbol")),
        };
        self.symbols.describe(&name, |it| it.kind = Some(kind));
        Ok(())
    }

    fn common(&mut self, is_local: bool, operands: &[&str]) -> Result<(), String> {
        let [name, size, alignment] = take(operands, 2)?;
        let (name, size) = (only_name(name)?, self.constant(size)?);
        let alignment = self.constant_or(alignment, 1u32)?;
        if !alignment.is_power_of_two() || alignment > 1 << 24 {
            return Err("the alignment is not a power of two".into());
        }
        self.symbols.describe(&name, |it| (it.kind, it.size) = (Some(STT_OBJECT), Some(size)));
        let id = self.symbols.id(&name);
        if !is_local && self.symbols.table[id].attributes.binding != Some(STB_LOCAL) {
            self.symbols.describe(&name, |it| it.binding = it.binding.or(Some(STB_GLOBAL)));
            return self
                .symbols
                .define_label(&name, Definition::Common { size, alignment })
                .map(drop);
        }
        self.directive(".pushsection", ".bss")?;
        self.align(alignment, &[], u32::MAX)?;
        self.define_label(&name)?;
        self.put(Content::Data, &[0], size)?;
        self.directive(".popsection", "")
    }
}
