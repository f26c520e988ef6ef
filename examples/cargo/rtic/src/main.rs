//! Tasks of three priorities share a log, whose order shows preemption and the priority ceiling.

#![no_std]
#![no_main]

use panic_semihosting as _;

#[rtic::app(device = lm3s6965, dispatchers = [SSI0, QEI0])]
mod app {
    use cortex_m_semihosting::{debug, hprintln};
    use heapless::Vec;
    use lm3s6965::Interrupt;

    #[derive(Debug)]
    pub enum Event {
        Locked,
        Unlocking,
        Received(u8),
        Checked(u16),
        Resumed,
    }

    #[shared]
    struct Shared {
        log: Vec<Event, 16>,
    }

    #[local]
    struct Local {}

    #[init]
    fn init(_: init::Context) -> (Shared, Local) {
        control::spawn().unwrap();
        (Shared { log: Vec::new() }, Local {})
    }

    #[idle(shared = [log])]
    fn idle(mut cx: idle::Context) -> ! {
        cx.shared.log.lock(|log| hprintln!("{:?}", log));
        loop {
            debug::exit(debug::EXIT_SUCCESS);
        }
    }

    #[task(priority = 1, shared = [log])]
    async fn control(mut cx: control::Context) {
        for _ in 0..2 {
            cx.shared.log.lock(|log| {
                log.push(Event::Locked).unwrap();
                rtic::pend(Interrupt::UART0);
                log.push(Event::Unlocking).unwrap();
            });
            cortex_m::asm::isb();
            cx.shared.log.lock(|log| log.push(Event::Resumed).unwrap());
        }
    }

    #[task(binds = UART0, priority = 3, shared = [log], local = [byte: u8 = 40])]
    fn receive(mut cx: receive::Context) {
        *cx.local.byte += 1;
        check::spawn(*cx.local.byte).unwrap();
        cx.shared.log.lock(|log| log.push(Event::Received(*cx.local.byte)).unwrap());
    }

    #[task(priority = 2, shared = [log], local = [crc: u16 = 0xffff])]
    async fn check(mut cx: check::Context, byte: u8) {
        let step = |crc: u16, _| if crc & 1 == 1 { crc >> 1 ^ 0xa001 } else { crc >> 1 };
        *cx.local.crc = (0..8).fold(*cx.local.crc ^ u16::from(byte), step);
        cx.shared.log.lock(|log| log.push(Event::Checked(*cx.local.crc)).unwrap());
    }
}
