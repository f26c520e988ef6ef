//! A timer interrupt takes samples, and the main loop reports on them. A fault ends the run.

#![no_std]
#![no_main]

use core::cell::RefCell;
use cortex_m::interrupt::{self, Mutex};
use cortex_m::peripheral::syst::SystClkSource;
use cortex_m_rt::{ExceptionFrame, entry, exception};
use cortex_m_semihosting::{debug, hprintln};
use heapless::Vec;
use panic_semihosting as _;

static SAMPLES: Mutex<RefCell<Vec<u16, 8>>> = Mutex::new(RefCell::new(Vec::new()));

#[derive(Debug)]
enum Trend {
    Rising { by: u16 },
    Falling { by: u16 },
}

#[exception]
fn SysTick() {
    static mut NOISE: u32 = 1;
    *NOISE = NOISE.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
    interrupt::free(|cs| _ = SAMPLES.borrow(cs).borrow_mut().push((*NOISE >> 22) as u16));
}

#[exception]
unsafe fn HardFault(frame: &ExceptionFrame) -> ! {
    hprintln!("fault with r0 = {:#x}", frame.r0());
    debug::exit(debug::EXIT_SUCCESS);
    unreachable!()
}

#[entry]
fn main() -> ! {
    let mut timer = cortex_m::Peripherals::take().unwrap().SYST;
    timer.set_clock_source(SystClkSource::Core);
    timer.set_reload(16_000);
    timer.enable_interrupt();
    timer.enable_counter();

    let samples = loop {
        cortex_m::asm::wfi();
        let samples = interrupt::free(|cs| SAMPLES.borrow(cs).borrow().clone());
        if samples.is_full() {
            break samples;
        }
    };
    let (first, last) = (samples[0], samples[samples.len() - 1]);
    let trend = match last.checked_sub(first) {
        Some(by) => Trend::Rising { by },
        None => Trend::Falling { by: first - last },
    };
    let mean = samples.iter().map(|&sample| f32::from(sample)).sum::<f32>() / samples.len() as f32;
    hprintln!("{:?} {:?}, mean {} mV", samples, trend, (mean * 3.3 / 1.024) as u32);
    let (Trend::Rising { by } | Trend::Falling { by }) = trend;
    // SAFETY: the instruction only raises the fault.
    unsafe { core::arch::asm!("udf #0", in("r0") u32::from(by), options(noreturn)) }
}
