//! Weak symbols that the module does not define, and that may be absent from the program.
//!
//! The address of such a symbol is null, and a linker makes nothing of a plain call to it. Nothing
//! else is promised: on Arm a jump to it falls into the code that follows, and its distance from
//! the pc is anything. So the compiler is told which symbols these are. One that turns out to be
//! weak only after code has taken it for present is an error.

use super::McuModule;
use super::item::{Code, Referent};
use crate::Result;
use crate::code::{RelocKind, Symbol};
use crate::target::Isa;
use cranelift_codegen::ir::{ExternalName, Function};
use cranelift_module::{FuncId, FuncOrDataId, ModuleResult};

impl McuModule {
    /// The symbols that `func` names and that may be absent.
    pub(super) fn weak_symbols(&self, func: &Function) -> Vec<Symbol> {
        let weak = super::names_in(func).filter_map(|name| {
            self.items.named(&func.params, name).filter(|&id| self.items.is_weak_import(id))?;
            Some(match name {
                ExternalName::User(name) => {
                    Symbol::User(func.params.user_named_funcs()[*name].clone())
                }
                ExternalName::TestCase(name) => {
                    Symbol::Named(String::from_utf8_lossy(name.raw()).into())
                }
                _ => return None,
            })
        });
        weak.collect()
    }

    /// Remembers the symbols without which the code of `id` would go astray.
    pub(super) fn note_assumptions(&mut self, id: FuncId, code: &Code) -> Result<()> {
        use RelocKind::*;
        if !matches!(self.target().isa(), Isa::Arm(_)) {
            return Ok(());
        }
        let (calls, relocs) = (code.compiled.compiled_calls(), &code.compiled.relocs);
        let kind_at = |offset| {
            let index = relocs.binary_search_by_key(&offset, |reloc| reloc.offset).ok()?;
            Some(relocs[index].kind)
        };
        let called = calls.filter_map(|call| Some((call.callee.as_ref()?, kind_at(call.offset))));
        let near =
            relocs.iter().filter(|reloc| reloc.kind == Rel32).map(|it| (&it.symbol, Some(Rel32)));
        for (symbol, kind) in called.chain(near) {
            let referent = self.items.referent(id, code, symbol)?;
            let was_known =
                self.items.resolve(&referent).is_some_and(|it| self.items.is_weak_import(it));
            let is_safe = match kind {
                Some(ThumbCall | ArmCall) => true,
                Some(ThumbJump24 | ArmJump24) => false,
                _ => was_known,
            };
            // Without a helper that it needs, no program can be right.
            if !is_safe && !matches!(symbol, Symbol::Helper(_)) {
                self.assumed_present.entry(referent).or_insert(id);
            }
        }
        Ok(())
    }

    pub(super) fn check_assumptions(&self) -> ModuleResult<()> {
        let is_broken = |(referent, &user): (&Referent, &FuncId)| {
            Some((self.items.resolve(referent).filter(|&id| self.items.may_be_absent(id))?, user))
        };
        let Some((id, user)) = self.assumed_present.iter().filter_map(is_broken).min() else {
            return Ok(());
        };
        let user = &self.items[FuncOrDataId::Func(user)].name;
        let problem = format!(
            "it may be absent, but `{user}` has a `return_call` to it, or was compiled before it was declared weak"
        );
        Err(self.about(id, problem))
    }
}
