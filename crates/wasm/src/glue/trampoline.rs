//! The routines that CLIF cannot express: a call that a trap can return from, and that return.
//!
//! `catch(context, slots, thunk, exit)` saves every register that its caller relies on, the pinned
//! one too, stores the stack pointer at `exit`, calls `thunk(context, slots)` and returns zero.
//! `throw(status, stack_pointer)` returns `status` from that `catch`. A prefix to `catch` keeps the
//! floating-point registers as well.

use crate::Linking;
use crate::program::{ModuleEnv, Routine};
use cranelift_mcu::Target;
use cranelift_mcu::target::Isa;
use cranelift_mcu::target::arm::Features;

/// An instruction's text, and its halfwords in the order that they have in memory.
type Instruction = (&'static str, &'static [u16]);

struct Trampoline {
    /// Calls the code that follows it.
    keep_floats: &'static [Instruction],
    save: &'static [Instruction],
    call: &'static [Instruction],
    unwind: &'static [Instruction],
    restore: &'static [Instruction],
    /// The stack that `catch` takes, without floating-point registers.
    frame: u32,
    alignment: u64,
}

/// The stack that `keep_floats` takes.
const FLOAT_FRAME: u32 = 72;

const THUMB2: Trampoline = Trampoline {
    keep_floats: &[
        ("push {r4, lr}", &[0xb510]),
        ("vpush {d8-d15}", &[0xed2d, 0x8b10]),
        ("bl #6", &[0xf000, 0xf803]),
        ("vpop {d8-d15}", &[0xecbd, 0x8b10]),
        ("pop {r4, pc}", &[0xbd10]),
    ],
    // r3 keeps the stack aligned.
    save: &[("push.w {r3-r11, lr}", &[0xe92d, 0x4ff8])],
    call: &[
        ("mov r4, sp", &[0x466c]),
        ("str r4, [r3]", &[0x601c]),
        ("blx r2", &[0x4790]),
        ("movs r0, #0", &[0x2000]),
    ],
    unwind: &[("mov sp, r1", &[0x468d])],
    restore: &[("pop.w {r3-r11, pc}", &[0xe8bd, 0x8ff8])],
    frame: 40,
    alignment: 2,
};

const THUMB1: Trampoline = Trampoline {
    save: &[
        ("push {r3-r7, lr}", &[0xb5f8]),
        ("mov r4, r8", &[0x4644]),
        ("mov r5, r9", &[0x464d]),
        ("mov r6, r10", &[0x4656]),
        ("mov r7, r11", &[0x465f]),
        ("push {r4-r7}", &[0xb4f0]),
    ],
    restore: &[
        ("pop {r4-r7}", &[0xbcf0]),
        ("mov r8, r4", &[0x46a0]),
        ("mov r9, r5", &[0x46a9]),
        ("mov r10, r6", &[0x46b2]),
        ("mov r11, r7", &[0x46bb]),
        ("pop {r3-r7, pc}", &[0xbdf8]),
    ],
    ..THUMB2
};

const A32: Trampoline = Trampoline {
    keep_floats: &[
        ("push {r4, lr}", &[0x4010, 0xe92d]),
        ("vpush {d8-d15}", &[0x8b10, 0xed2d]),
        ("bl #4", &[0x0001, 0xeb00]),
        ("vpop {d8-d15}", &[0x8b10, 0xecbd]),
        ("pop {r4, pc}", &[0x8010, 0xe8bd]),
    ],
    save: &[("push {r3-r11, lr}", &[0x4ff8, 0xe92d])],
    call: &[
        ("str sp, [r3]", &[0xd000, 0xe583]),
        ("mov lr, pc", &[0xe00f, 0xe1a0]),
        ("bx r2", &[0xff12, 0xe12f]),
        ("mov r0, #0", &[0x0000, 0xe3a0]),
    ],
    unwind: &[("mov sp, r1", &[0xd001, 0xe1a0])],
    // On Armv4T only `bx` can return to Thumb.
    restore: &[("pop {r3-r11, lr}", &[0x4ff8, 0xe8bd]), ("bx lr", &[0xff1e, 0xe12f])],
    frame: 40,
    alignment: 4,
};

const MSP430: Trampoline = Trampoline {
    keep_floats: &[],
    save: &[
        ("push r10", &[0x120a]),
        ("push r9", &[0x1209]),
        ("push r8", &[0x1208]),
        ("push r7", &[0x1207]),
        ("push r6", &[0x1206]),
        ("push r5", &[0x1205]),
        ("push r4", &[0x1204]),
    ],
    call: &[("mov r1, 0(r15)", &[0x418f, 0]), ("call r14", &[0x128e]), ("clr r12", &[0x430c])],
    unwind: &[("mov r13, r1", &[0x4d01])],
    restore: &[
        ("pop r4", &[0x4134]),
        ("pop r5", &[0x4135]),
        ("pop r6", &[0x4136]),
        ("pop r7", &[0x4137]),
        ("pop r8", &[0x4138]),
        ("pop r9", &[0x4139]),
        ("pop r10", &[0x413a]),
        ("ret", &[0x4130]),
    ],
    frame: 18,
    alignment: 2,
};

/// When a call into the module keeps d8 to d15.
#[derive(PartialEq, Eq)]
pub(super) enum FloatSave {
    Never,
    Always,
    /// The module does not use them, but an import that traps skips its own epilogue.
    IfHostHasFpu,
}

impl FloatSave {
    pub fn of(env: &ModuleEnv) -> Self {
        let imports_can_throw = env.options.linking == Linking::Static
            && env.interface.imported_functions().next().is_some();
        match env.target.isa() {
            _ if env.target.model().f32 => Self::Always,
            Isa::Arm(_) if imports_can_throw => Self::IfHostHasFpu,
            _ => Self::Never,
        }
    }
}

fn trampoline(target: &Target) -> &'static Trampoline {
    match target.isa() {
        Isa::Msp430(_) => &MSP430,
        Isa::Arm(Features { thumb: false, .. }) => &A32,
        Isa::Arm(features) if features.architecture.has_thumb2() => &THUMB2,
        Isa::Arm(_) => &THUMB1,
    }
}

fn instructions(target: &Target, routine: Routine) -> Vec<Instruction> {
    let &Trampoline { keep_floats, save, call, unwind, restore, .. } = trampoline(target);
    match routine {
        Routine::Catch => [save, call, restore].concat(),
        Routine::CatchWithFloats => [keep_floats, save, call, restore].concat(),
        Routine::SwitchIn | Routine::SwitchOut => switch(target, routine),
        _ => [unwind, restore].concat(),
    }
}

const M_IN: Instruction = (
    "mrs r4, control; mrs r5, psp; ldr r3, [r1, #8]; cmp r3, #0; beq 1f; mrs r6, psplim; mrs r7, msplim; movs r3, #0; msr psplim, r3; msr msplim, r3; 1: push {r4-r7}; mov r3, sp; str r3, [r1, #48]; ldr r3, [r1, #44]; msr psp, r3; movs r5, #2; orrs r4, r5; msr control, r4; isb; mov sp, r3; ldr r3, [r1, #8]; cmp r3, #0; beq 3f; ldr r3, [r1]; msr psplim, r3; mrs r4, ipsr; cmp r4, #0; beq 2f; mov r7, r3; 2: msr msplim, r7; 3: cmp r2, #0; beq 4f; bx r2; 4:",
    &[
        0xf3ef, 0x8414, 0xf3ef, 0x8509, 0x688b, 0x2b00, 0xd008, 0xf3ef, 0x860b, 0xf3ef, 0x870a,
        0x2300, 0xf383, 0x880b, 0xf383, 0x880a, 0xb4f0, 0x466b, 0x630b, 0x6acb, 0xf383, 0x8809,
        0x2502, 0x432c, 0xf384, 0x8814, 0xf3bf, 0x8f6f, 0x469d, 0x688b, 0x2b00, 0xd009, 0x680b,
        0xf383, 0x880b, 0xf3ef, 0x8405, 0x2c00, 0xd000, 0x461f, 0xf387, 0x880a, 0x2a00, 0xd000,
        0x4710,
    ],
);
const M_OUT: Instruction = (
    "mov r3, sp; str r3, [r1, #44]; ldr r2, [r1, #48]; ldm r2!, {r4-r7}; ldr r1, [r1, #8]; cmp r1, #0; beq 1f; movs r3, #0; msr psplim, r3; msr msplim, r3; 1: mrs r3, control; eors r4, r3; lsls r4, r4, #30; lsrs r4, r4, #31; lsls r4, r4, #1; eors r3, r4; msr control, r3; isb; mov sp, r2; msr psp, r5; cmp r1, #0; beq 2f; msr psplim, r6; msr msplim, r7; 2:",
    &[
        0x466b, 0x62cb, 0x6b0a, 0xcaf0, 0x6889, 0x2900, 0xd004, 0x2300, 0xf383, 0x880b, 0xf383,
        0x880a, 0xf3ef, 0x8314, 0x405c, 0x07a4, 0x0fe4, 0x0064, 0x4063, 0xf383, 0x8814, 0xf3bf,
        0x8f6f, 0x4695, 0xf385, 0x8809, 0x2900, 0xd003, 0xf386, 0x880b, 0xf387, 0x880a,
    ],
);
const THUMB_IN: Instruction = (
    "mov r3, sp; str r3, [r1, #48]; ldr r3, [r1, #44]; mov sp, r3; cmp r2, #0; beq 1f; bx r2; 1:",
    &[0x466b, 0x630b, 0x6acb, 0x469d, 0x2a00, 0xd000, 0x4710],
);
const THUMB_OUT: Instruction = (
    "mov r3, sp; str r3, [r1, #44]; ldr r3, [r1, #48]; mov sp, r3",
    &[0x466b, 0x62cb, 0x6b0b, 0x469d],
);
const A32_IN: Instruction = (
    "mov r3, sp; str r3, [r1, #48]; ldr r3, [r1, #44]; mov sp, r3; cmp r2, #0; beq 1f; bx r2; 1:",
    &[
        0x300d, 0xe1a0, 0x3030, 0xe581, 0x302c, 0xe591, 0xd003, 0xe1a0, 0x0000, 0xe352, 0x0000,
        0x0a00, 0xff12, 0xe12f,
    ],
);
const A32_OUT: Instruction = (
    "mov r3, sp; str r3, [r1, #44]; ldr r3, [r1, #48]; mov sp, r3",
    &[0x300d, 0xe1a0, 0x302c, 0xe581, 0x3030, 0xe591, 0xd003, 0xe1a0],
);
const MSP430_IN: Instruction = (
    "mov r1, 48(r13); mov 44(r13), r1; tst r14; jeq .La; br r14; .La:",
    &[0x418d, 0x0030, 0x4d11, 0x002c, 0x930e, 0x2401, 0x4e00],
);
const MSP430_OUT: Instruction =
    ("mov r1, 44(r13); mov 48(r13), r1", &[0x418d, 0x002c, 0x4d11, 0x0030]);

/// `switch_in(argument, task, code)` and `switch_out(status, task)`.
fn switch(target: &Target, routine: Routine) -> Vec<Instruction> {
    let &Trampoline { keep_floats, save, restore, .. } = trampoline(target);
    let (inwards, outwards) = match target.isa() {
        Isa::Msp430(_) => (MSP430_IN, MSP430_OUT),
        Isa::Arm(Features { thumb: false, .. }) => (A32_IN, A32_OUT),
        Isa::Arm(features) if features.architecture.is_m_profile() => (M_IN, M_OUT),
        Isa::Arm(_) => (THUMB_IN, THUMB_OUT),
    };
    let floats = if target.model().f32 { keep_floats } else { &[] };
    [floats, save, &[if routine == Routine::SwitchIn { inwards } else { outwards }], restore]
        .concat()
}

pub(crate) struct Code {
    pub bytes: Vec<u8>,
    pub alignment: u64,
}

/// The machine code of `Catch`, `CatchWithFloats` or `Throw`.
pub(crate) fn code(target: &Target, routine: Routine) -> Code {
    let halfwords = instructions(target, routine).into_iter().flat_map(|(_, halfwords)| halfwords);
    let bytes = halfwords.flat_map(|halfword| halfword.to_le_bytes()).collect();
    Code { bytes, alignment: trampoline(target).alignment }
}

/// The most stack that lies between `Enter` and a thunk.
pub(crate) fn frame_size(env: &ModuleEnv) -> u32 {
    trampoline(&env.target).frame
        + if FloatSave::of(env) == FloatSave::Never { 0 } else { FLOAT_FRAME }
}

#[cfg(test)]
mod tests {
    use super::*;
    use cranelift_codegen::settings::{self, Flags};
    use object::{Object, ObjectSection};
    use std::process::Command;

    #[test]
    fn the_bytes_are_what_llvm_makes_of_the_text() {
        for (triple, attributes) in [
            ("thumbv7em-none-eabihf", "+vfp4d16sp"),
            ("thumbv6m-none-eabi", "+armv7e-m,+vfp4d16sp"),
            ("armv7r-none-eabihf", "+vfp3d16"),
            ("msp430-none-elf", ""),
        ] {
            let builder = cranelift_mcu::lookup_by_name(triple).unwrap();
            let target = builder.finish(Flags::new(settings::builder())).unwrap();
            for routine in [Routine::Catch, Routine::CatchWithFloats, Routine::Throw] {
                let lines: Vec<_> = instructions(&target, routine).iter().map(|it| it.0).collect();
                let source = tempfile::NamedTempFile::new().unwrap();
                std::fs::write(&source, lines.join("\n")).unwrap();
                let output = Command::new("llvm-mc-22")
                    .args(["-filetype=obj", "-triple", triple, &format!("-mattr={attributes}")])
                    .arg(source.path())
                    .output()
                    .expect("llvm-mc-22 is installed");
                assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
                let object = object::File::parse(&*output.stdout).unwrap();
                let text = object.section_by_name(".text").unwrap().data().unwrap();
                assert_eq!(code(&target, routine).bytes, text, "{triple} {routine:?}");
            }
        }
    }
}
