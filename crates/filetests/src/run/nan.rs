//! Expectations that hold only because of what another instruction set does with NaNs.
//!
//! CLIF leaves open the sign and the payload of the NaN that `fmin` or `fmax` gives. A file for
//! other processors alone may pin down what those do, which says nothing about this compiler.

use crate::clif::{Function, Header};
use cranelift_codegen::data_value::DataValue;
use cranelift_codegen::ir::{Opcode, Type, types};
use target_lexicon::{Architecture, Triple};

pub(super) const REASON: &str = "expects another processor's NaN from `fmin` or `fmax`, whose sign and payload CLIF leaves open";

/// Whether a file names its targets, and none has Arm's NaNs or is MSP430.
pub(super) fn is_for_others(header: &Header) -> bool {
    use Architecture::{Aarch64, Arm, Msp430};
    let is_other = |name: &str| {
        name.parse::<Triple>()
            .is_ok_and(|triple| !matches!(triple.architecture, Arm(_) | Aarch64(_) | Msp430))
    };
    !header.targets.is_empty() && header.targets.iter().all(|line| is_other(&line.words[0]))
}

/// Whether the function returns an `fmin` or `fmax`, and the two results differ only in lanes that
/// are quiet NaNs in both.
pub(super) fn differ_in_open_bits(function: &Function, a: &[DataValue], b: &[DataValue]) -> bool {
    let (Some(ty), [a], [b]) = (returned_extreme(function), a, b) else { return false };
    let quiet_nan: u128 = match ty.lane_type() {
        types::F32 => 0x7fc0_0000,
        types::F64 => 0x7ff8 << 48,
        _ => return false,
    };
    let [a, b] = [a, b].map(|value| {
        let mut bytes = [0; 16];
        value.write_to_slice_le(&mut bytes);
        u128::from_le_bytes(bytes)
    });
    (0..ty.lane_count()).all(|index| {
        let [a, b] = [a, b].map(|x| x >> (index * ty.lane_bits()) & ((1 << ty.lane_bits()) - 1));
        a == b || a & b & quiet_nan == quiet_nan
    })
}

/// The type of the `fmin` or `fmax` that a function of one block returns.
fn returned_extreme(function: &Function) -> Option<Type> {
    let (dfg, layout) = (&function.clif.dfg, &function.clif.layout);
    let last = layout.last_inst(layout.entry_block()?)?;
    let (Opcode::Return, &[value]) = (dfg.insts[last].opcode(), dfg.inst_args(last)) else {
        return None;
    };
    let opcode = dfg.insts[dfg.value_def(value).inst()?].opcode();
    matches!(opcode, Opcode::Fmin | Opcode::Fmax).then(|| dfg.value_type(value))
}
