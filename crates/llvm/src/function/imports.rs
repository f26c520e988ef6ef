//! The symbols, signatures and intrinsics that a function refers to, each imported once.

use super::{Builder, Values};
use crate::ast::{GlobalId, ThreadLocal};
use crate::error::{Diag, Result, bail};
use cranelift_codegen::ir::{
    AbiParam, ExtFuncData, ExternalName, FuncRef, GlobalValue, Inst, InstBuilder, SigRef,
    Signature, Type, UserExternalName, Value,
};
use cranelift_mcu::Target;
use cranelift_mcu::ext::Intrinsic;
use cranelift_module::{DataId, FuncId, FuncOrDataId, Linkage, Module};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub struct Imports {
    /// Where each call's signature is put together, to save allocating one.
    pub draft: Signature,
    signatures: FxHashMap<Signature, SigRef>,
    functions: FxHashMap<(FuncId, SigRef), FuncRef>,
    data: FxHashMap<DataId, GlobalValue>,
    /// The least that is known of the thread-local variables in use.
    pub thread_locals: Option<ThreadLocal>,
    calls: FxHashMap<(Intrinsic, Signature), FuncRef>,
    /// By the types of the parameters and the result.
    intrinsics: FxHashMap<(Intrinsic, SmallVec<[Type; 4]>), FuncRef>,
}

impl Imports {
    pub fn new(target: &Target) -> Self {
        Self {
            draft: Signature::new(target.default_call_conv()),
            signatures: FxHashMap::default(),
            functions: FxHashMap::default(),
            data: FxHashMap::default(),
            thread_locals: None,
            calls: FxHashMap::default(),
            intrinsics: FxHashMap::default(),
        }
    }
}

impl Builder<'_> {
    /// Imports the signature in [`Imports::draft`].
    pub(super) fn import_draft(&mut self) -> SigRef {
        let Imports { draft, signatures, .. } = &mut self.imports;
        signatures.get(draft).copied().unwrap_or_else(|| {
            let signature = self.cursor.func.import_signature(draft.clone());
            signatures.insert(draft.clone(), signature);
            signature
        })
    }

    /// A call may give a function another signature than its declaration does.
    pub(super) fn import_function(&mut self, id: FuncId, signature: SigRef) -> FuncRef {
        *self.imports.functions.entry((id, signature)).or_insert_with(|| {
            let func = &mut *self.cursor.func;
            let name = ExternalName::user(
                func.declare_imported_user_function(UserExternalName::new(0, id.as_u32())),
            );
            let colocated = self.module.declarations().get_function_decl(id).linkage.is_final();
            func.import_function(ExtFuncData { name, signature, colocated, patchable: false })
        })
    }

    /// The intrinsic for calls that a signature alone cannot describe.
    pub(super) fn import_call(&mut self, call: Intrinsic, signature: Signature) -> FuncRef {
        *self.imports.calls.entry((call, signature)).or_insert_with_key(|(call, signature)| {
            call.import_with(self.cursor.func, signature.clone())
        })
    }

    pub(super) fn global_address(&mut self, global: GlobalId) -> Result<Value> {
        Ok(match self.unit.item(global)? {
            FuncOrDataId::Func(id) => {
                self.imports
                    .draft
                    .clone_from(&self.module.declarations().get_function_decl(id).signature);
                let signature = self.import_draft();
                let function = self.import_function(id, signature);
                self.cursor.ins().func_addr(self.word, function)
            }
            FuncOrDataId::Data(id) => {
                let symbol = self.imports.data.entry(id);
                let symbol = *symbol
                    .or_insert_with(|| self.module.declare_data_in_func(id, self.cursor.func));
                match self.unit.ir.globals[global].properties.thread_local {
                    None => self.cursor.ins().symbol_value(self.word, symbol),
                    Some(place) => {
                        self.imports.thread_locals = self.imports.thread_locals.max(Some(place));
                        self.cursor.ins().tls_value(self.word, symbol)
                    }
                }
            }
        })
    }

    pub(super) fn intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        arguments: &[Value],
        result: Option<Type>,
    ) -> Inst {
        let types =
            arguments.iter().map(|&argument| self.type_of(argument)).chain(result).collect();
        let function = *self.imports.intrinsics.entry((intrinsic, types)).or_insert_with_key(
            |(intrinsic, types)| {
                let (params, results) = types.split_at(arguments.len());
                intrinsic.import(self.cursor.func, params, results)
            },
        );
        self.cursor.ins().call(function, arguments)
    }

    pub(super) fn intrinsic_value(
        &mut self,
        intrinsic: Intrinsic,
        arguments: &[Value],
        result: Type,
    ) -> Value {
        let call = self.intrinsic(intrinsic, arguments, Some(result));
        self.cursor.func.dfg.first_result(call)
    }

    /// Calls a function of the C library or of the compiler's runtime.
    pub(super) fn library_call(
        &mut self,
        name: &str,
        arguments: &[Value],
        result: Option<Type>,
    ) -> Result<Values> {
        let (draft, dfg) = (&mut self.imports.draft, &self.cursor.func.dfg);
        draft.clear(self.target.default_call_conv());
        draft
            .params
            .extend(arguments.iter().map(|&argument| AbiParam::new(dfg.value_type(argument))));
        draft.returns.extend(result.map(AbiParam::new));
        let id = match self.module.get_name(name) {
            Some(FuncOrDataId::Func(id)) => id,
            Some(FuncOrDataId::Data(_)) => {
                bail!("this needs the function `{name}`, but that is the name of a variable")
            }
            None => {
                self.module.declare_function(name, Linkage::Import, draft).map_err(Diag::new)?
            }
        };
        if self.module.original(FuncOrDataId::Func(id)) == FuncOrDataId::Func(self.source.id) {
            bail!("it needs the helper `{name}`, and so would call itself without end");
        }
        let signature = self.import_draft();
        let function = self.import_function(id, signature);
        let call = self.cursor.ins().call(function, arguments);
        Ok(self.cursor.func.dfg.inst_results(call).into())
    }
}
