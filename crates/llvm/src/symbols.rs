//! Declaring the file's functions and variables in the module.

use crate::ast::{self, Constant, Global, GlobalId, Item, Operand, Value};
use crate::error::{Fault, Result, bail, ensure};
use crate::function::Builtin;
use crate::layout::Layouts;
use crate::signature::Prototype;
use cranelift_codegen::entity::SecondaryMap;
use cranelift_codegen::ir::Signature;
use cranelift_mcu::McuModule;
use cranelift_mcu::target::Isa;
use cranelift_module::{DataId, FuncId, FuncOrDataId, Linkage, Module};

/// What a name with an `@` has become.
#[derive(Clone, Copy, Default)]
pub enum Symbol {
    /// Nothing in the object: a declaration that is not used, or one of LLVM's own names.
    #[default]
    None,
    Builtin(Builtin),
    Function(FuncId),
    Data(DataId),
}

/// The parsed file, and all that is known of it before any function is translated.
pub struct Unit<'a> {
    pub ir: &'a ast::Module<'a>,
    pub layouts: Layouts<'a>,
    pub symbols: SecondaryMap<GlobalId, Symbol>,
}

impl<'a> Unit<'a> {
    pub fn declare(ir: &'a ast::Module<'a>, module: &mut McuModule) -> Result<Self> {
        let mut unit =
            Self { ir, layouts: Layouts::new(ir, module.target())?, symbols: SecondaryMap::new() };
        unit.for_each_global(|unit, id, global| {
            unit.declare_global(global, module).map(|new| unit.symbols[id] = new)
        })?;
        unit.for_each_global(|unit, id, global| unit.define_global(id, global, module))?;
        Ok(unit)
    }

    fn for_each_global(
        &mut self,
        mut visit: impl FnMut(&mut Self, GlobalId, &Global<'a>) -> Result<()>,
    ) -> Result<()> {
        let ir = self.ir;
        ir.order.iter().try_for_each(|&id| {
            visit(self, id, &ir.globals[id]).map_err(|fault| fault.at(ir.globals[id].offset))
        })
    }

    /// The module's name for a global that has an address.
    pub fn item(&self, id: GlobalId) -> Result<FuncOrDataId> {
        match self.symbols[id] {
            Symbol::Function(function) => Ok(FuncOrDataId::Func(function)),
            Symbol::Data(data) => Ok(FuncOrDataId::Data(data)),
            Symbol::None | Symbol::Builtin(_) => {
                bail!("`@{}` has no address", self.ir.globals[id].name)
            }
        }
    }

    /// The builtin that an instruction calls.
    pub fn builtin<'i, 's>(
        &self,
        instruction: &'i ast::Instruction<'s>,
    ) -> Option<(Builtin, &'i ast::Call<'s>)> {
        let ast::Operation::Call(call) = &instruction.operation else { return None };
        let ast::Callee::Pointer(Operand { value: Value::Global(id), .. }) = call.callee else {
            return None;
        };
        let Symbol::Builtin(builtin) = self.symbols[id] else { return None };
        Some((builtin, call))
    }

    /// What the attributes of a call and of its callee say together.
    pub fn call_traits(&self, call: &ast::Call<'_>) -> ast::Traits {
        let own = self.ir.traits(&call.attributes);
        match call.callee {
            ast::Callee::Pointer(callee) if let Some(function) = self.ir.function(callee) => {
                own.union(self.ir.traits(&function.attributes))
            }
            _ => own,
        }
    }

    fn declare_global(&self, global: &Global<'_>, module: &mut McuModule) -> Result<Symbol> {
        if let Some(name) = global.name.strip_prefix("llvm.") {
            return Ok(Builtin::named(name).map_or(Symbol::None, Symbol::Builtin));
        }
        if !global.used && !global.is_defined() {
            return Ok(Symbol::None);
        }
        let thread_local = global.properties.thread_local.is_some();
        ensure!(
            !thread_local || matches!(module.target().isa(), Isa::Arm(_)),
            "MSP430 has no thread-local variables"
        );
        let linkage = match global.properties.linkage {
            ast::Linkage::Appending => bail!("`appending` linkage is not supported"),
            ast::Linkage::WeakImport => Linkage::Preemptible,
            _ if !global.is_defined() => Linkage::Import,
            ast::Linkage::Local => Linkage::Local,
            ast::Linkage::Weak => Linkage::Preemptible,
            _ if global.properties.hidden => Linkage::Hidden,
            _ => Linkage::Export,
        };
        let item = match global.item {
            Item::Alias(original) => &self.ir.globals[self.aliased(original)?.0].item,
            ref item => item,
        };
        let symbol = match item {
            Item::Function(function) => {
                let mut signature = Signature::new(module.target().default_call_conv());
                Prototype::of(function).lower(&self.layouts, module.target(), &mut signature)?;
                module.declare_function(&global.name, linkage, &signature).map(FuncOrDataId::Func)
            }
            _ => {
                let constant = matches!(item, Item::Variable(variable) if variable.constant);
                module
                    .declare_data(&global.name, linkage, !constant, thread_local)
                    .map(FuncOrDataId::Data)
            }
        }
        .map_err(Fault::new)?;
        if global.properties.hidden && linkage == Linkage::Preemptible {
            module.hide_weak(symbol).map_err(Fault::new)?;
        }
        Ok(match symbol {
            FuncOrDataId::Func(function) => Symbol::Function(function),
            FuncOrDataId::Data(data) => Symbol::Data(data),
        })
    }

    /// Defines all but a function's code.
    fn define_global(
        &self,
        id: GlobalId,
        global: &Global<'_>,
        module: &mut McuModule,
    ) -> Result<()> {
        match (&global.item, self.symbols[id]) {
            _ if !global.is_defined() => Ok(()),
            (Item::Variable(variable), Symbol::Data(data)) => {
                self.define_data(data, global, variable, module)
            }
            (Item::Variable(variable), _) => self.special_list(&global.name, variable, module),
            (&Item::Alias(original), _) => {
                let (original, offset) = self.aliased(original)?;
                module
                    .define_alias(self.item(id)?, self.item(original)?, offset)
                    .map_err(Fault::new)
            }
            (Item::Function(function), Symbol::Function(id)) => {
                if let Some(section) = &global.properties.section {
                    module.set_section(id, section).map_err(Fault::new)?;
                }
                if let Some(align) = global.properties.align {
                    module.set_alignment(id, align).map_err(Fault::new)?;
                }
                match self.ir.traits(&function.attributes).vector {
                    Some(vector) => {
                        module.set_interrupt_vector(id, &vector.to_string()).map_err(Fault::new)
                    }
                    None => Ok(()),
                }
            }
            _ => bail!("a name that starts with `llvm.` cannot be defined"),
        }
    }

    /// The function or variable behind an alias, and the offset into it.
    fn aliased(&self, mut original: Operand) -> Result<(GlobalId, u32)> {
        let mut offset = 0u32;
        for _ in 0..crate::limits::NESTING {
            let value = self.evaluate(original)?;
            let Some(id) = value.symbol else { break };
            offset = offset.wrapping_add(value.number as u32);
            match self.ir.globals[id].item {
                Item::Alias(next) => original = next,
                _ if self.ir.globals[id].is_defined() => return Ok((id, offset)),
                _ => break,
            }
        }
        bail!("an alias must lead to a function or variable that this file defines")
    }

    /// Acts on `llvm.used`, `llvm.global_ctors` and their kin.
    fn special_list(&self, name: &str, list: &ast::Variable, module: &mut McuModule) -> Result<()> {
        let members = |operand: Operand| match operand.value {
            Value::Constant(id) if let Constant::Members(members) = &self.ir.constants[id] => {
                &members[..]
            }
            _ => &[],
        };
        let item = |operand| self.evaluate(operand)?.symbol.map(|id| self.item(id)).transpose();
        for &entry in list.initializer.map_or(&[][..], members) {
            match (name, members(entry)) {
                ("llvm.used", _) => match self.evaluate(entry)?.symbol {
                    Some(id) if self.ir.globals[id].is_defined() => module.retain(self.item(id)?),
                    _ => Ok(()),
                },
                ("llvm.compiler.used" | "llvm.global.annotations", _) => Ok(()),
                ("llvm.global_ctors" | "llvm.global_dtors", &[priority, function, ..]) => {
                    let priority = self.evaluate(priority)?.number.try_into().unwrap_or(u16::MAX);
                    match item(function)? {
                        Some(FuncOrDataId::Func(id)) if name.ends_with("ctors") => {
                            module.add_constructor(id, priority)
                        }
                        Some(FuncOrDataId::Func(id)) => module.add_destructor(id, priority),
                        _ => bail!("each entry of `@{name}` must name a function"),
                    }
                }
                _ => bail!("`@{name}` is not supported"),
            }
            .map_err(Fault::new)?;
        }
        Ok(())
    }
}
