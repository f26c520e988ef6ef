#![no_std]
#![no_main]

use core::hint::black_box;

#[derive(Clone, Copy)]
pub enum Reading {
    Missing,
    Millivolts(u16),
    Position { x: i8, y: i32 },
}

pub struct Sensor {
    id: u8,
    last: Option<&'static u32>,
    name: &'static str,
}

static LIMIT: u32 = 3300;

mod filter {
    pub static mut DROPPED: Option<u8> = Some(3);

    #[inline(always)]
    pub fn clamp(level: u32, most: u32) -> u32 {
        super::look(level.min(most)); // in clamp
        level ^ most
    }
}

#[inline(never)]
fn look(level: u32) {
    black_box((level, &raw mut filter::DROPPED));
}

#[inline(never)]
fn weigh(sensor: &Sensor, reading: &Reading, bias: Option<u32>) -> u32 {
    let level = match *reading {
        Reading::Missing => 0,
        Reading::Millivolts(level) => level.into(),
        Reading::Position { x, y } => (i32::from(x) + y) as u32,
    };
    look(level); // in weigh
    let clamped = filter::clamp(level, *sensor.last.unwrap_or(&0));
    black_box((sensor.id, sensor.name, reading));
    clamped + bias.unwrap_or(9)
}

#[unsafe(no_mangle)]
extern "C" fn main() -> i32 {
    let sensor = Sensor { id: 2, last: Some(&LIMIT), name: "tilt" };
    let readings = [Reading::Position { x: -3, y: 70000 }, Reading::Millivolts(12), Reading::Missing];
    for reading in black_box(&readings) {
        black_box(weigh(black_box(&sensor), reading, black_box(Some(4))));
    }
    0
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
