//! Two component plug-ins share the processor by fuel, and wait for Embassy's timer. One panics.

#![no_std]
#![no_main]

#[path = "../../embassy/src/clock.rs"]
mod clock;

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use cortex_m_semihosting::{debug, hprintln};
use embassy_executor::Spawner;
use embassy_time::{Instant, Timer};
use panic_semihosting as _;
use static_cell::ConstStaticCell;

/// The fuel in one turn on the processor.
const SLICE: u32 = 50;

static TURNS: AtomicU32 = AtomicU32::new(0);
static FINISHED: AtomicU32 = AtomicU32::new(0);

/// What one plug-in sees of the board.
struct Board {
    millivolts: u32,
    slept: u64,
}

/// Each component has bindings of its own, so this makes a module with a task for each.
macro_rules! plugin {
    ($name:ident) => {
        mod $name {
            use super::*;
            include!(concat!(env!("PLUGINS"), "/", stringify!($name), ".rs"));
            use {imports::board::Reading, types::Settings};

            impl Host for Board {
                async fn board_log(&mut self, text: &str) -> Result<(), Trap> {
                    Ok(hprintln!("{}: {}", stringify!($name), text))
                }

                async fn board_sleep(&mut self, milliseconds: u32) -> Result<(), Trap> {
                    let start = Instant::now();
                    Timer::after_millis(milliseconds.into()).await;
                    Ok(self.slept += start.elapsed().as_millis())
                }

                async fn board_read(&mut self, name: &str) -> Result<Option<Reading<'_>>, Trap> {
                    self.millivolts = 3000 + (self.millivolts * 7 + 13) % 1000;
                    let sensor = ["battery", "solar"].into_iter().find(|&sensor| sensor == name);
                    Ok(sensor.map(|sensor| Reading { sensor, millivolts: self.millivolts }))
                }
            }

            /// Takes turns, and counts those after which the other plug-in had one.
            struct Turns(u32);

            impl Scheduler for Turns {
                async fn refuel(&mut self) -> Result<u32, Trap> {
                    let next = TURNS.fetch_add(1, Relaxed) + 1;
                    let fuel = TimeSlice(SLICE).refuel().await?;
                    self.0 += u32::from(TURNS.load(Relaxed) != next);
                    Ok(fuel)
                }
            }

            static RAM: ConstStaticCell<[u64; INSTANCE_SIZE / 8]> = ConstStaticCell::new([0; _]);
            static STACK: ConstStaticCell<[u64; 512]> = ConstStaticCell::new([0; _]);
            static TRAPS: ConstStaticCell<[u32; 256]> = ConstStaticCell::new([0; _]);

            #[embassy_executor::task]
            pub async fn task(sensors: [&'static str; 2]) {
                let (name, board) = (stringify!($name), &mut Board { millivolts: 0, slept: 0 });
                let plugin = Instance::new(RAM.take(), STACK.take(), board, Turns(0), SLICE).await;
                let mut plugin = plugin.unwrap();
                plugin.record_traps(TRAPS.take());
                for sensor in sensors {
                    match plugin.call_run(board, Settings { sensor, rounds: 3 }).await {
                        Ok(Ok(report)) => {
                            hprintln!("{}: {} {:?}", name, report.summary, report.values)
                        }
                        Ok(Err(reason)) => hprintln!("{}: failed: {}", name, reason),
                        Err(error) => hprintln!("{}: {} at {}", name, error, plugin.backtrace()),
                    }
                }
                let turns = plugin.scheduler().0;
                hprintln!("{}: slept for {} ms, and gave way {} times", name, board.slept, turns);
                hprintln!("{}: used {:?} bytes of RAM", name, plugin.memory().ram_used());
                if FINISHED.fetch_add(1, Relaxed) == 1 {
                    debug::exit(debug::EXIT_SUCCESS);
                }
            }
        }
    };
}

plugin!(primes);
plugin!(median);

#[embassy_executor::main]
async fn main(spawner: Spawner) {
    clock::start(cortex_m::Peripherals::take().unwrap().SYST);
    spawner.spawn(primes::task(["battery", "wind"]).unwrap());
    spawner.spawn(median::task(["solar", "wind"]).unwrap());
}
