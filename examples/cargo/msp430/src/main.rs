//! An interrupt handler meters energy, and the main loop reports it. GNU's simulator runs it.

#![no_std]
#![no_main]
#![feature(abi_msp430_interrupt, asm_experimental_arch)]

use core::arch::asm;
use core::cell::Cell;
use core::fmt::{self, Write};
use msp430::critical_section;
use msp430::interrupt::Mutex;
use msp430_rt::{entry, interrupt};

static MILLIJOULES: Mutex<Cell<u32>> = Mutex::new(Cell::new(1000));

#[interrupt]
fn DefaultHandler() {
    critical_section::with(|cs| MILLIJOULES.borrow(cs).update(|energy| energy * 7 / 3 + 11));
}

#[entry]
fn main() -> ! {
    for pulse in 1..=3_u8 {
        // SAFETY: the simulator has no timers, so this enters the handler as the hardware would.
        unsafe { asm!("push #2f", "push r2", "br &0xffe0", "2:") };
        let energy = critical_section::with(|cs| MILLIJOULES.borrow(cs).get());
        writeln!(Console, "pulse {pulse}: {}.{:03} J", energy / 1000, energy % 1000).unwrap();
    }
    exit(0)
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    exit(1)
}

struct Console;

impl Write for Console {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        // SAFETY: the simulator takes a call to this address as `write`.
        unsafe {
            asm!("call #0x185", inout("r12") 1_i16 => _, in("r13") text.as_ptr(), in("r14") text.len());
        }
        Ok(())
    }
}

fn exit(status: i16) -> ! {
    // SAFETY: the simulator takes a call to this address as `exit`.
    unsafe { asm!("call #0x181", in("r12") status, options(noreturn)) }
}
