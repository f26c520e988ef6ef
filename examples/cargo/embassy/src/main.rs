//! One task sends readings through a channel, and another filters them and logs with defmt.

#![no_std]
#![no_main]

mod clock;

use cortex_m_semihosting::debug;
use defmt::{Format, error, info, unwrap, warn};
use defmt_semihosting as _;
use embassy_executor::Spawner;
use embassy_sync::blocking_mutex::raw::CriticalSectionRawMutex;
use embassy_sync::channel::Channel;
use embassy_time::{Duration, Instant, Ticker, with_timeout};

#[derive(Format)]
struct Reading {
    number: u8,
    celsius: f32,
}

static READINGS: Channel<CriticalSectionRawMutex, Reading, 2> = Channel::new();

#[embassy_executor::task]
async fn sensor(count: u8) {
    let mut ticker = Ticker::every(Duration::from_millis(2));
    for number in 0..count {
        ticker.next().await;
        READINGS.send(Reading { number, celsius: 20.0 + f32::from(number) * 1.5 }).await;
    }
}

#[embassy_executor::main]
async fn main(spawner: Spawner) {
    clock::start(unwrap!(cortex_m::Peripherals::take()).SYST);
    spawner.spawn(unwrap!(sensor(3)));
    let mut filtered = 20.0;
    while let Ok(reading) = with_timeout(Duration::from_millis(50), READINGS.receive()).await {
        filtered += (reading.celsius - filtered) / 4.0;
        info!("{} gives {=f32}", reading, filtered);
    }
    warn!("the sensor is silent; 50 ms have passed: {=bool}", Instant::now().as_millis() >= 50);
    debug::exit(debug::EXIT_SUCCESS);
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    error!("panicked");
    loop {
        debug::exit(debug::EXIT_FAILURE);
    }
}
