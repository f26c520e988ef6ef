//! Calls the function in `gcd.clif`, and tells the debugger or simulator whether it was right.

#![no_std]
#![no_main]

unsafe extern "C" {
    safe fn gcd(a: u32, b: u32) -> u32;
}

#[unsafe(link_section = ".vectors")]
#[used]
static VECTOR: extern "C" fn() -> ! = reset;

#[unsafe(no_mangle)]
extern "C" fn reset() -> ! {
    assert!(gcd(1071, 462) == 21);
    exit(0x20026)
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    exit(0x20023)
}

/// Semihosting's `SYS_EXIT`.
fn exit(reason: u32) -> ! {
    // SAFETY: the call reads only these registers, and does not return.
    unsafe { core::arch::asm!("bkpt 0xab", in("r0") 0x18, in("r1") reason, options(noreturn)) }
}
