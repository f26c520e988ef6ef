//! A `no_std` crate that formats sensor readings with `core::fmt`. `emit-ir` turns it into LLVM IR.

#![no_std]

use core::ffi::c_int;
use core::fmt::{self, Write};
use core::hint::black_box;

unsafe extern "C" {
    safe fn putchar(byte: c_int) -> c_int;
    safe fn abort() -> !;
}

struct Console;

impl Write for Console {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.bytes().for_each(|byte| _ = putchar(byte.into()));
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Reading {
    Millivolts(u16),
    Position { x: i8, y: i32 },
    Missing,
}

fn report(out: &mut dyn Write) -> fmt::Result {
    use Reading::{Millivolts, Missing, Position};
    let mut readings = black_box([Missing, Position { x: -3, y: 70_000 }, Millivolts(3300)]);
    readings.sort_unstable();
    for (index, reading) in readings.iter().enumerate() {
        writeln!(out, "{index:02}: {reading:?}")?;
    }
    let uptime = black_box(86_400_123_456_u64);
    writeln!(out, "{:>8} s, {uptime:#x} us", uptime / 1_000_000)?;
    writeln!(out, "{:?} {:?}", black_box("-1234").parse::<i16>(), black_box(200u8).checked_mul(2))
}

#[unsafe(no_mangle)]
extern "C" fn main() -> c_int {
    report(&mut Console).is_err().into()
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    _ = writeln!(Console, "{info}");
    abort()
}
