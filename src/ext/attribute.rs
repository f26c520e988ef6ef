//! Options for one function.

use super::Convention;
use cranelift_codegen::ir::{Function, Signature, TrapCode};
use strum::{Display, EnumString};

/// An option for one function, set by declaring its reserved name: `fn0 = %mcu_interrupt()`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Display, EnumString)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Attribute {
    /// An interrupt handler. It has no parameters or results, and only the hardware calls it.
    Interrupt,
    /// As [`Self::Interrupt`], for one kind of Arm exception: `mcu_interrupt_data_abort`.
    #[strum(to_string = "interrupt_{0}")]
    Handler(Exception),
    /// Runs with interrupts masked, and restores the mask when it returns.
    Critical,
    /// The function and its calls follow clang where clang departs from the target's ABI.
    ClangAbi,
    /// The function is a runtime helper, so it takes its arguments as the compiler's calls to
    /// that helper give them: AEABI floats in core registers, MSP430's 64-bit pairs from R8.
    HelperAbi,
    /// The front end has optimised the function already, so Cranelift's mid-end is skipped.
    Optimized,
    /// The function calls something that returns twice, such as `setjmp`.
    CallsSetjmp,
    /// No call becomes a jump unless it is a `return_call`, so endless recursion uses up the stack.
    KeepCalls,
    /// No float operation is folded, dropped, or moved past a call. A function that itself touches
    /// the floating-point environment is strict without this.
    StrictFloat,
    /// The thread-local variables that the function uses are those of the program or of libraries
    /// that it starts with, so that finding them needs no call: the initial-exec model.
    StaticTls,
    /// How the function's own parameters were declared: `mcu_params_named1`.
    #[strum(to_string = "params{0}")]
    Params(Convention),
    /// A trap goes to the function whose symbol is this text and then the trap's code in decimal,
    /// in place of a trapping instruction: `mcu_traps_to_on_trap`. That function must not return.
    #[strum(to_string = "traps_to_{0}")]
    TrapsTo(String),
}

/// What a handler is entered for on Arm's A and R profiles, which decides how it returns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Display, EnumString)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Exception {
    /// An interrupt, which is what [`Attribute::Interrupt`] means.
    #[default]
    Irq,
    /// A fast interrupt, whose mode has its own r8 to r12.
    Fiq,
    /// A supervisor call.
    Svc,
    /// An undefined instruction, which is passed over.
    Undefined,
    /// A fault in fetching an instruction, which is then fetched again.
    PrefetchAbort,
    /// A fault in an access, whose instruction then runs again.
    DataAbort,
}

impl Attribute {
    /// Sets this attribute on `func`.
    pub fn apply(&self, func: &mut Function) {
        super::declare(func, self, Signature::new(func.signature.call_conv));
    }

    /// The attributes that are set on `func`.
    pub fn of(func: &Function) -> impl Iterator<Item = Self> {
        func.dfg.ext_funcs.values().filter_map(|data| Self::parse(super::reserved(&data.name)?))
    }

    /// Where [`Self::TrapsTo`] sends a trap.
    pub fn trap_symbol(prefix: &str, code: TrapCode) -> String {
        format!("{prefix}{}", code.as_raw())
    }

    pub(crate) fn parse(name: &str) -> Option<Self> {
        if let Some(kind) = name.strip_prefix("interrupt_") {
            return kind.parse().ok().map(Self::Handler);
        }
        if let Some(prefix) = name.strip_prefix("traps_to_") {
            return Some(Self::TrapsTo(prefix.into()));
        }
        match name.strip_prefix("params") {
            Some(words) => Convention::parse(words).map(Self::Params),
            None => name.parse().ok(),
        }
    }
}
