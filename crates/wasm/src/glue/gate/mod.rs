//! The routines that CLIF cannot express, as assembly text. Each instruction set has these macros:
//!
//! | Macro | Routine |
//! |---|---|
//! | `gate` | `Enter` saves every register that its caller relies on, and sets the pinned one. The outermost call sets the stack limit, and each checks it. It stores the stack pointer as the exit, calls the thunk, and returns zero. |
//! | `handler` | `Trap`: goes on to `Raise` with its number. |
//! | `raise` | `Raise` notes its return address, calls the recorder if the host has given a trace, and returns its status from the `Enter` that made the exit. |
//! | `switch_in`, `switch_out` | Save the same registers, and restore those on the other stack. |
//!
//! The first three make one function, so that their branches are short.

use crate::abi::Task;
use crate::layout::control;
use crate::program::{ModuleEnv, Program, Routine};
use crate::{Error, Result, Trap};
use cranelift_mcu::target::Isa;
use cranelift_module::FuncOrDataId::Func;
use cranelift_module::Module as _;
use std::mem::offset_of;

/// The stack that the host's call itself takes.
pub(crate) fn return_address(env: &ModuleEnv) -> u64 {
    if matches!(env.target.isa(), Isa::Arm(_)) { 0 } else { 2 }
}

/// The stack that `Enter` takes before it checks the limit.
pub(crate) fn frame_before_check(env: &ModuleEnv) -> u64 {
    if matches!(env.target.isa(), Isa::Arm(_)) { 40 } else { 14 }
}

/// What it takes after that, up to where a thunk starts.
pub(crate) fn frame_after_check(env: &ModuleEnv) -> u64 {
    match env.target.isa() {
        Isa::Arm(_) if env.target.model().f32 || env.layout.host_fpu.is_some() => 64,
        Isa::Arm(_) => 0,
        Isa::Msp430(_) => 4,
    }
}

/// The macros and the constants that they use.
fn prelude(env: &ModuleEnv, margin: u32) -> String {
    let (macros, arm, margin) = match env.target.isa() {
        Isa::Msp430(_) => (include_str!("msp430.s").into(), None, margin.min(0xffff)),
        Isa::Arm(arm) => {
            let is_narrow = arm.thumb && !arm.architecture.has_thumb2();
            let gate = if is_narrow { include_str!("thumb1.s") } else { include_str!("arm.s") };
            let margin = margin.checked_next_multiple_of(4).unwrap_or(!3);
            let switch = if env.options.suspendable { include_str!("arm_switch.s") } else { "" };
            ([gate, switch].concat(), Some(arm), margin)
        }
    };
    let layout = &env.layout;
    let offsets = [
        ("EXIT", control::EXIT),
        ("INTERRUPT", control::INTERRUPT),
        ("STACK_SIZE", control::STACK_ALLOWANCE),
        ("STACK_LIMIT", control::STACK_LIMIT),
        ("TRAP_ADDRESS", layout.trap_address()),
        ("TRACE", layout.trace()),
        ("HOST_FPU", layout.host_fpu.unwrap_or(0)),
    ];
    let numbers = [
        ("LOWEST", offsets.iter().map(|it| it.1).fold(0, i32::min).into()),
        ("MARGIN", i64::from(margin)),
        ("STACK_OVERFLOW", Trap::StackOverflow as i64),
        ("INTERRUPTED", Trap::Interrupted as i64),
        ("STACK", offset_of!(Task, stack) as i64),
        ("HAS_STACK_LIMITS", offset_of!(Task, has_stack_limits) as i64),
        ("STACK_POINTER", offset_of!(Task, stack_pointer) as i64),
        ("HOST_STACK_POINTER", offset_of!(Task, host_stack_pointer) as i64),
        ("FLOATS", env.target.model().f32.into()),
        ("THUMB", arm.is_some_and(|it| it.thumb).into()),
        ("THUMB2", arm.is_some_and(|it| it.architecture.has_thumb2()).into()),
        ("M_PROFILE", arm.is_some_and(|it| it.architecture.is_m_profile()).into()),
    ];
    let constants = offsets.into_iter().map(|(name, it)| (name, it.into())).chain(numbers);
    constants.map(|(name, value)| format!(".set {name}, {value}\n")).collect::<String>() + &macros
}

/// The text of `Enter`, then of a handler for each trap, at the label `trap` and its number, and then
/// of `Raise`, at `raise_status`.
fn gate_text(traps: &[Trap]) -> String {
    let handler = |(index, &trap): (usize, &Trap)| {
        format!("trap{0}: handler {0}, {1}\n", trap as u8, u8::from(index + 1 == traps.len()))
    };
    format!("gate\n{}raise\n", traps.iter().enumerate().map(handler).collect::<String>())
}

/// Defines those of the routines that have been asked for. The stack limit keeps `margin` free.
pub(crate) fn define(env: &ModuleEnv, program: &mut Program, margin: u32) -> Result<()> {
    let is_used = |&trap: &Trap| program.declared(Routine::Trap(trap)).is_some();
    let traps: Vec<_> = Trap::ALL.iter().copied().filter(is_used).collect();
    let labels = traps.iter().map(|&trap| (format!("trap{}", trap as u8), Routine::Trap(trap)));
    let labels: Vec<_> = labels.chain([("raise_status".into(), Routine::Raise)]).collect();
    let prelude = prelude(env, margin);
    for (routine, text, labels) in [
        (Routine::Enter, &*gate_text(&traps), &*labels),
        (Routine::SwitchIn, "switch_in", &[]),
        (Routine::SwitchOut, "switch_out", &[]),
    ] {
        let Some(id) = program.declared(routine) else { continue };
        let code = env.target.assemble(&format!("{prelude}{text}\n")).map_err(Error::backend)?;
        program.object.define_function_bytes(id, code.alignment.into(), &code.bytes, &[])?;
        for (label, routine) in labels {
            if let Some(alias) = program.declared(*routine) {
                program.object.define_alias(Func(alias), Func(id), code.labels[label])?;
            }
        }
    }
    Ok(())
}
