//! WebAssembly's types, as CLIF and the host see them.

use cranelift_codegen::ir::{AbiParam, Signature, Type, types};
use cranelift_codegen::isa::CallConv;
use wasmparser::{FuncType, ValType};

/// The bytes in a slot, where the host passes a value.
pub(crate) const SLOT: i32 = 8;

/// References are 32 bits on every target, and null is zero.
pub(crate) fn clif(ty: ValType) -> Type {
    match ty {
        ValType::I32 | ValType::Ref(_) => types::I32,
        ValType::I64 => types::I64,
        ValType::F32 => types::F32,
        ValType::F64 => types::F64,
        ValType::V128 => types::I8X16,
    }
}

pub(crate) fn signature(
    convention: CallConv,
    params: impl IntoIterator<Item = Type>,
    results: impl IntoIterator<Item = Type>,
) -> Signature {
    Signature {
        params: params.into_iter().map(AbiParam::new).collect(),
        returns: results.into_iter().map(AbiParam::new).collect(),
        call_conv: convention,
    }
}

pub(crate) fn all(types: &[ValType]) -> impl Iterator<Item = Type> {
    types.iter().copied().map(clif)
}

/// Each value's type, and its offset among the slots.
pub(crate) fn slots(types: &[ValType]) -> impl Iterator<Item = (Type, i32)> {
    all(types).scan(0, |next, ty| {
        let offset = *next;
        *next += SLOT.max(ty.bytes() as i32);
        Some((ty, offset))
    })
}

/// A function type as text, in the letters that [`crate::abi::slot_count`] describes.
pub(crate) fn text(ty: &FuncType) -> String {
    let letter = |ty: &ValType| match *ty {
        ValType::I32 => 'i',
        ValType::I64 => 'I',
        ValType::F32 => 'f',
        ValType::F64 => 'F',
        ValType::V128 => 'v',
        ValType::FUNCREF => 'r',
        ValType::Ref(_) => 'e',
    };
    let (params, results) = (ty.params().iter().map(letter), ty.results().iter().map(letter));
    params.chain([':']).chain(results).collect()
}

/// Whether a C function takes a value of this type itself, and not its address.
pub(crate) fn is_scalar(ty: ValType) -> bool {
    ty != ValType::V128
}

/// The result that an imported C function returns, and those that it stores through pointers.
pub(crate) fn import_results(ty: &FuncType) -> (Option<ValType>, &[ValType]) {
    match ty.results() {
        &[only] if is_scalar(only) => (Some(only), &[]),
        all => (None, all),
    }
}
