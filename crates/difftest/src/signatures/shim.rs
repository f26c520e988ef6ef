//! Assembly that stands between a caller and its callee, and watches the registers.
//!
//! `through` leaves the arguments where they are, fills the callee-saved registers from `given`,
//! and calls `callee`. It dumps the registers to `record` before and after, and puts the caller's
//! back. `scramble` spoils every scratch register, and notes the stack pointer in `record`.

use cranelift_mcu::Target;
use cranelift_mcu::target::Isa;

/// The room for a dump: the callee-saved registers, the return address and the stack pointer.
const DUMP: usize = 104;
/// The size of `record`: two dumps, and the stack pointer that `scramble` had.
pub(super) const RECORD: usize = 2 * DUMP + 4;

pub(super) fn assembly(target: &Target) -> String {
    let Isa::Arm(arm) = target.isa() else {
        return format!(".equ DUMP, {DUMP}\n{}", include_str!("msp430.s"));
    };
    let (thumb, fpu) = (u8::from(arm.thumb), u8::from(arm.fpu.is_some()));
    format!(".equ DUMP, {DUMP}\n.equ THUMB, {thumb}\n.equ FPU, {fpu}\n{}", include_str!("arm.s"))
}

/// What `record` shows to be wrong, if anything.
pub(super) fn complaint(target: &Target, record: &[u8], given: &[u8]) -> Option<&'static str> {
    let (saved_bytes, word, alignment) = match target.isa() {
        Isa::Arm(arm) => (if arm.fpu.is_some() { 96 } else { 32 }, 4, 8),
        Isa::Msp430(_) => (14, 2, 2),
    };
    let (before, after) = (&record[..DUMP], &record[DUMP..]);
    let stack_pointer = |dump: &[u8]| dump[saved_bytes + word..][..word].to_vec();
    [
        (after[..saved_bytes] != given[..saved_bytes], "a callee-saved register changed"),
        (stack_pointer(before) != stack_pointer(after), "the stack pointer changed"),
        (!stack_pointer(before)[0].is_multiple_of(alignment), "the caller's stack is misaligned"),
        (!record[2 * DUMP].is_multiple_of(alignment), "the callee's stack is misaligned"),
    ]
    .into_iter()
    .find_map(|(wrong, text)| wrong.then_some(text))
}
