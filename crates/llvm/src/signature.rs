//! CLIF signatures for LLVM's function types.

use crate::ast::{CallingConvention, Function, Param, TypeId};
use crate::error::{Result, bail, ensure};
use crate::layout::{Layouts, Scalar};
use cranelift_codegen::ir::{self, AbiParam, ArgumentExtension, ArgumentPurpose, Signature};
use cranelift_codegen::isa::CallConv;
use cranelift_mcu::Target;
use cranelift_mcu::ext::Convention;
use cranelift_mcu::target::Isa;
use cranelift_mcu::target::model::TargetModel;
use smallvec::{SmallVec, smallvec};

/// A function's type, as its definition or one call gives it.
#[derive(Clone, Copy)]
pub struct Prototype<'a> {
    pub convention: CallingConvention,
    pub result: Param,
    pub params: &'a [Param],
    /// For a variadic function, how many of `params` come before the `...`.
    pub named: Option<usize>,
}

/// The CLIF vector that passes a value, where the ABI has a register for it.
///
/// Without Advanced SIMD, LLVM passes a vector lane by lane.
pub fn whole_vector(layouts: &Layouts<'_>, target: &Target, ty: TypeId) -> Option<ir::Type> {
    layouts.vector(ty).filter(|vector| target.model().vectors && matches!(vector.bits(), 64 | 128))
}

/// Changes a signature to CLIF's `tail` convention, which is C's while nothing is on the stack.
pub fn allow_tail_calls(
    signature: &mut Signature,
    convention: &Convention,
    target: &Target,
) -> Result<()> {
    const ARGUMENT_REGISTERS: u32 = 4;
    const FLOAT_REGISTERS: u32 = 16;
    let (model, word) = (target.model(), target.model().word_bytes());
    let words = |param: &AbiParam| param.value_type.bytes().div_ceil(word);
    let has_result_pointer = signature.returns.iter().map(words).sum::<u32>() > ARGUMENT_REGISTERS;
    let (mut core, mut float) = (u32::from(has_result_pointer), 0);
    for param in &signature.params {
        let is_float = model.hard_float && !param.value_type.is_int();
        let used = if is_float { &mut float } else { &mut core };
        *used = used.next_multiple_of(if model.stack_align > word { words(param) } else { 1 })
            + words(param);
    }
    let is_struct = |it: &AbiParam| matches!(it.purpose, ArgumentPurpose::StructArgument(_));
    ensure!(
        core <= ARGUMENT_REGISTERS
            && float <= FLOAT_REGISTERS
            && !signature.params.iter().any(is_struct)
            && *convention == Convention::default(),
        "`musttail` is only supported for fixed, scalar arguments that all go in registers"
    );
    signature.call_conv = CallConv::Tail;
    Ok(())
}

/// The values that pass an argument or a result.
fn passed(layouts: &Layouts<'_>, target: &Target, ty: TypeId) -> Result<SmallVec<[Scalar; 2]>> {
    Ok(match whole_vector(layouts, target, ty) {
        Some(vector) => smallvec![Scalar::of(vector)],
        None if target.model().vectors && layouts.of(ty).is_ok_and(|layout| layout.has_vector) => {
            bail!(
                "with Advanced SIMD, only a lone vector of 64 or 128 bits can be an argument or a result"
            )
        }
        None => layouts.parts(ty)?.iter().map(|part| part.scalar).collect(),
    })
}

impl<'a> Prototype<'a> {
    pub fn of(function: &'a Function<'_>) -> Self {
        let &Function { convention, result, ref params, variadic, .. } = function;
        Self { convention, result, params, named: variadic.then_some(params.len()) }
    }

    /// A signature with one entry for each scalar, and what that cannot say.
    pub fn lower(self, layouts: &Layouts, target: &Target) -> Result<(Signature, Convention)> {
        let &TargetModel { hard_float, stack_align, .. } = target.model();
        let is_fast = self.convention == CallingConvention::Fast && self.named.is_none();
        let mut signature =
            Signature::new(if is_fast { CallConv::Fast } else { target.default_call_conv() });

        let abi_param = |scalar: Scalar, param: Param| {
            let ty = match self.convention {
                CallingConvention::ArmBase if hard_float => scalar.ty.as_int(),
                _ => scalar.ty,
            };
            let is_narrow = scalar.ty.is_int() && ty.bits() < target.pointer_type().bits();
            let extension = param.attributes.extension.filter(|_| is_narrow);
            AbiParam {
                extension: extension.unwrap_or(ArgumentExtension::None),
                ..AbiParam::new(ty)
            }
        };
        let abi_params = |param: Param| -> Result<_> {
            Ok(passed(layouts, target, param.ty)?.into_iter().map(move |it| abi_param(it, param)))
        };
        signature.returns.extend(abi_params(self.result)?);

        let mut convention = Convention::default();
        let mut floats_before = 0;
        let is_float = |param: &&AbiParam| param.value_type.is_float();
        for (index, &param) in self.params.iter().enumerate() {
            let first = signature.params.len();
            if self.named == Some(index) {
                convention.named = Some(first);
            }
            let pointer = target.pointer_type();
            if let Some(ty) = param.attributes.by_value {
                ensure!(param.ty == TypeId::POINTER, "only a pointer can be `byval`");
                let size = layouts.object_size(ty, 1)?;
                let align = param.attributes.stack_align.or(param.attributes.align);
                if stack_align.min(align.unwrap_or(layouts.of(ty)?.align)) >= 8 {
                    convention.aligned.push(first);
                }
                let purpose = ArgumentPurpose::StructArgument(size);
                signature.params.push(AbiParam::special(pointer, purpose));
                continue;
            }
            signature.params.extend(abi_params(param)?);
            if param.attributes.stack_align.is_some_and(|bytes| bytes > pointer.bytes()) {
                let is_int = |member: &AbiParam| member.value_type.is_int();
                ensure!(
                    hard_float
                        && self.named.is_none()
                        && !signature.params[first..].iter().any(is_int),
                    "`alignstack` is only supported on floats that are passed in registers"
                );
                convention.aligned.extend((first < signature.params.len()).then_some(first));
            }
            match &mut signature.params[first..] {
                [only]
                    if param.attributes.struct_return
                        && first == 0
                        && signature.returns.is_empty() =>
                {
                    only.purpose = ArgumentPurpose::StructReturn;
                }
                // Integers are passed alike whether grouped or not, until floats spill to the stack.
                members @ [_, _, ..]
                    if hard_float && (members[0].value_type.is_float() || floats_before > 8) =>
                {
                    let is_uniform =
                        members.iter().all(|member| member.value_type == members[0].value_type);
                    convention.groups.extend(is_uniform.then_some(first..first + members.len()));
                }
                _ => {}
            }
            floats_before += signature.params[first..].iter().filter(is_float).count();
        }
        if self.named == Some(self.params.len()) {
            convention.named = Some(signature.params.len());
        }
        if self.named.is_some() {
            convention.groups.clear();
        }

        let has_floats = floats_before > 0 || signature.returns.iter().any(|it| is_float(&it));
        match self.convention {
            CallingConvention::ArmVfp if has_floats && !hard_float => {
                bail!("`arm_aapcs_vfpcc` passes floats in registers, and needs a hard-float target")
            }
            CallingConvention::Msp430Interrupt if !matches!(target.isa(), Isa::Msp430(_)) => {
                bail!("`msp430_intrcc` needs an MSP430 target")
            }
            _ => Ok((signature, convention)),
        }
    }
}
