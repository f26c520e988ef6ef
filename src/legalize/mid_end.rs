//! What happens to CLIF before it is legalized: the verifier, and Cranelift's mid-end.

use super::instructions;
use crate::ext::{Extensions, Intrinsic, Unchecked};
use crate::target::model::TargetModel;
use crate::{Error, Result, Target, stand_in};
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{Function, Inst, InstBuilder, InstructionData, Opcode, types};
use cranelift_codegen::settings::{self, Configurable, Flags, OptLevel};
use cranelift_codegen::verifier::VerifierResult;
use cranelift_codegen::{CodegenResult, Context, verify_function};
use rustc_hash::FxHashMap;
use std::borrow::Cow;

impl Target {
    /// As Cranelift's `verify_function`, but it also takes MSP430's 16-bit addresses.
    pub fn verify_function(&self, func: &Function) -> VerifierResult<()> {
        verify(&mut Cow::Borrowed(func), self)
    }

    /// As `Context::optimize`, but it also takes MSP430's 16-bit addresses. Compiling does this by
    /// itself, so it is for a front end that wants to see the result.
    pub fn optimize(&self, context: &mut Context) -> Result<()> {
        verified(&context.func, self)?;
        let mut extensions = Extensions::decode(&context.func)?;
        if !extensions.naked && wants_mid_end(&context.func, &extensions, self.flags()) {
            run_mid_end(context, &mut extensions, self)
                .map_err(|error| Error::Internal(error.to_string()))?;
        }
        Ok(())
    }
}

/// Verifies and optimises a function, as the target's settings ask.
pub fn prepare<'f>(
    func: &'f Function,
    extensions: &mut Extensions,
    target: &Target,
) -> Result<Cow<'f, Function>> {
    let flags = target.flags();
    let func = verified(func, target)?;
    if extensions.naked {
        return super::naked::strip(&func, extensions).map(Cow::Owned);
    }
    if !wants_mid_end(&func, extensions, flags) {
        return Ok(func);
    }
    let mut context = Context::for_function(func.into_owned());
    run_mid_end(&mut context, extensions, target)
        .map_err(|error| Error::Internal(error.to_string()))?;
    Ok(Cow::Owned(context.func))
}

/// Runs the verifier if the settings ask for it, and gives the function in the form that it accepts.
pub fn verified<'f>(func: &'f Function, target: &Target) -> Result<Cow<'f, Function>> {
    let mut func = Cow::Borrowed(func);
    if target.flags().enable_verifier() {
        verify(&mut func, target)?;
    }
    Ok(func)
}

fn verify(func: &mut Cow<Function>, target: &Target) -> VerifierResult<()> {
    use Opcode::*;
    if target.pointer_type() == types::I16 {
        widen_addresses(func);
    }
    let func = &**func;
    // From settings alone, the verifier refuses these.
    let needs_isa = |inst| {
        let opcode = func.dfg.insts[inst].opcode();
        matches!(
            opcode,
            GetPinnedReg
                | SetPinnedReg
                | GetFramePointer
                | GetReturnAddress
                | TryCall
                | TryCallIndirect
        )
    };
    match instructions(func).any(needs_isa) {
        true => stand_in::verify(func),
        false => verify_function(func, target.flags()),
    }
}

fn flags_with(values: [(&str, bool); 2]) -> Flags {
    let mut builder = settings::builder();
    for (name, on) in values {
        builder.set(name, if on { "true" } else { "false" }).expect("Cranelift has the setting");
    }
    Flags::new(builder)
}

fn wants_mid_end(func: &Function, extensions: &Extensions, flags: &Flags) -> bool {
    // The mid-end merges and moves float operations, even across calls.
    let unwanted = extensions.optimized || extensions.strict_float;
    flags.opt_level() != OptLevel::None && !unwanted && suits_mid_end(func)
}

/// The mid-end panics when it folds a vector that is not of 128 bits to a constant.
fn suits_mid_end(func: &Function) -> bool {
    let mut types = func.dfg.values().map(|value| func.dfg.value_type(value));
    func.layout.entry_block().is_some() && types.all(|ty| !ty.is_vector() || ty.bits() == 128)
}

fn run_mid_end(
    context: &mut Context,
    extensions: &mut Extensions,
    target: &Target,
) -> CodegenResult<()> {
    // With the verifier on, each of these passes would run it again.
    let flags =
        &flags_with([("enable_verifier", false), ("enable_licm", target.flags().enable_licm())]);
    context.flowgraph();
    context.eliminate_unreachable_code(flags)?;
    context.remove_constant_phis(flags)?;
    context.func.dfg.resolve_all_aliases();
    hide_constant_divisions(&mut context.func, extensions);
    let hidden = hide_widening_products(&mut context.func, target.model());
    context.egraph_pass(flags, &mut ControlPlane::default())?;
    let func = &mut context.func;
    for call in hidden
        .into_iter()
        .filter(|&call| func.layout.inst_block(call).is_some())
        .collect::<Vec<_>>()
    {
        let (result, product) = (func.dfg.first_result(call), func.dfg.inst_args(call)[0]);
        func.dfg.clear_results(call);
        func.dfg.change_to_alias(result, product);
        func.layout.remove_inst(call);
    }
    Ok(())
}

/// The mid-end gives the low half of a product by a second, narrower multiplication. Where each is
/// a call, a product is hidden behind an intrinsic until the mid-end has run.
fn hide_widening_products(func: &mut Function, model: &TargetModel) -> Vec<Inst> {
    let dfg = &func.dfg;
    let opcode = |value| dfg.value_def(value).inst().map(|inst| dfg.insts[inst].opcode());
    let is_extended = |&value: &_| matches!(opcode(value), Some(Opcode::Uextend | Opcode::Sextend));
    let is_dear = |&inst: &Inst| {
        dfg.insts[inst].opcode() == Opcode::Imul
            && dfg.ctrl_typevar(inst).is_int()
            && dfg.ctrl_typevar(inst).bits() > model.word_bits
            && dfg.inst_args(inst).iter().all(is_extended)
    };
    let products: Vec<_> =
        instructions(func).filter(|_| !model.multiply_wide).filter(is_dear).collect();
    let hide = |inst| {
        let (old, ty) = (func.dfg.first_result(inst), func.dfg.ctrl_typevar(inst));
        let (product, opaque) =
            (func.dfg.replace_result(old, ty), Intrinsic::Opaque.import(func, &[ty], &[ty]));
        FuncCursor::new(func).after_inst(inst).ins().with_result(old).call(opaque, &[product])
    };
    products.into_iter().map(hide).collect()
}

/// The verifier knows no 16-bit addresses, so they are extended where they are used, and reduced
/// where they are made. Legalization takes an address's low word, so neither costs anything.
fn widen_addresses(func: &mut Cow<Function>) {
    let dfg = &func.dfg;
    let is_narrow = |&value: &_| dfg.value_is_valid(value) && dfg.value_type(value) == types::I16;
    let site = |inst| {
        let position = address_position(dfg.insts[inst].opcode())?;
        let value = match position {
            Position::Argument(index) => dfg.inst_args(inst).get(index),
            Position::Result => dfg.inst_results(inst).first(),
        };
        value.copied().filter(is_narrow).map(|value| (inst, position, value))
    };
    let sites: Vec<_> = instructions(func).filter_map(site).collect();
    for (inst, position, value) in sites {
        let location = func.srcloc(inst);
        let mut cursor = FuncCursor::new(func.to_mut()).with_srcloc(location);
        match position {
            Position::Argument(index) => {
                cursor.goto_inst(inst);
                let wide = cursor.ins().uextend(types::I32, value);
                cursor.func.dfg.inst_args_mut(inst)[index] = wide;
            }
            Position::Result => {
                let wide = cursor.func.dfg.replace_result(value, types::I32);
                cursor.goto_after_inst(inst);
                cursor.ins().with_result(value).ireduce(types::I16, wide);
            }
        }
    }
}

#[derive(Clone, Copy)]
enum Position {
    Argument(usize),
    Result,
}

fn address_position(opcode: Opcode) -> Option<Position> {
    use Opcode::*;
    match opcode {
        StackAddr
        | FuncAddr
        | SymbolValue
        | GetPinnedReg
        | GetFramePointer
        | GetStackPointer
        | GetReturnAddress
        | GetExceptionHandlerAddress
        | TlsValue => Some(Position::Result),
        Store | Istore8 | Istore16 | Istore32 | AtomicStore => Some(Position::Argument(1)),
        CallIndirect | ReturnCallIndirect | TryCallIndirect | SetPinnedReg => {
            Some(Position::Argument(0))
        }
        _ => opcode.can_load().then_some(Position::Argument(0)),
    }
}

/// The mid-end turns every division by a constant into a multiplication, whatever that costs on
/// the target. As a call to an intrinsic, the division is left for legalization to weigh.
fn hide_constant_divisions(func: &mut Function, extensions: &mut Extensions) {
    let dfg = &func.dfg;
    let site = |inst| {
        let InstructionData::Binary { opcode, args } = dfg.insts[inst] else { return None };
        let (operation, signed) = match opcode {
            Opcode::Udiv => (Unchecked::Udiv, false),
            Opcode::Urem => (Unchecked::Urem, false),
            Opcode::Sdiv => (Unchecked::Sdiv, true),
            Opcode::Srem => (Unchecked::Srem, true),
            _ => return None,
        };
        let InstructionData::UnaryImm { imm, .. } = dfg.insts[dfg.value_def(args[1]).inst()?]
        else {
            return None;
        };
        let ty = dfg.value_type(args[1]);
        let plain = match signed {
            true => (-1..=1).contains(&imm.sign_extend_from_width(ty.bits()).bits()),
            false => imm.bits().count_ones() <= 1,
        };
        (!plain).then_some((inst, operation, ty, args))
    };
    let sites: Vec<_> = instructions(func).filter_map(site).collect();
    let mut imports = FxHashMap::default();
    for (inst, operation, ty, args) in sites {
        let import = || extensions.import(func, Intrinsic::Unchecked(operation), &[ty, ty], &[ty]);
        let callee = *imports.entry((operation, ty)).or_insert_with(import);
        func.replace(inst).call(callee, &args);
    }
}
