//! The part of every host that does not depend on its world. It prints what `reference.py` does.
//! It is written to be `async`, and those words are taken out for plain bindings.
#![no_std]
#![allow(unused)]

use core::fmt::Write;
use core::task::{Context, Poll, Waker};

mod bindings {
    include!("bindings.rs");
}
use bindings::exports::guest::{self, G};
use bindings::imports::shapes::{self, A, B};
use bindings::{Borrow, Error, List, Trap, Value, tuples};

unsafe extern "C" {
    fn harness_write(bytes: *const u8, length: usize);
    safe fn harness_exit(status: u32) -> !;
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    harness_exit(101)
}

/// The start of a line, and a hash of all of it.
struct Line {
    start: [u8; 120],
    length: usize,
    hash: u32,
}

impl Write for Line {
    fn write_str(&mut self, text: &str) -> core::fmt::Result {
        for byte in text.bytes() {
            self.start.get_mut(self.length).map(|place| *place = byte);
            (self.length, self.hash) = (self.length + 1, self.hash.wrapping_mul(31).wrapping_add(byte.into()));
        }
        Ok(())
    }
}

struct Console;

impl Write for Console {
    fn write_str(&mut self, text: &str) -> core::fmt::Result {
        Ok(unsafe { harness_write(text.as_ptr(), text.len()) })
    }
}

struct Host {
    line: Line,
    /// The call that is being made.
    call: usize,
    /// The guest's resources, as they came.
    held: [Option<G>; 128],
    count: usize,
}

impl Host {
    fn begin(&mut self, title: &str, value: &dyn Show) {
        (self.line.length, self.line.hash) = (0, 0);
        write!(self.line, "{title} ");
        value.show(self);
    }

    fn end(&mut self) {
        let Line { start, length, hash } = &self.line;
        Console.write_str(str::from_utf8(start.get(..*length).unwrap_or(start)).unwrap());
        if *length > start.len() { writeln!(Console, " ... {hash}") } else { writeln!(Console) };
    }

    fn print(&mut self, title: &str, value: &dyn Show) {
        self.begin(title, value);
        self.end();
    }

    fn all(&mut self, values: &[&dyn Show]) {
        self.each(values.iter().copied());
    }

    fn each(&mut self, values: impl Iterator<Item: Show>) {
        self.line.write_str("[");
        values.for_each(|value| drop((value.show(self), self.line.write_str(" "))));
        self.line.write_str("]");
    }

    fn case(&mut self, tag: u32, payload: &dyn Show) {
        write!(self.line, "#{tag}");
        payload.show(self);
    }

    fn g(&self, age: usize) -> G {
        self.held[self.count - 1 - age % self.count].unwrap()
    }
}

trait Show {
    fn show(&self, host: &mut Host);
}

macro_rules! show {
    ($({$($generics:tt)*} $ty:ty, |$value:ident, $host:ident| $body:expr;)*) => {$(
        impl<'a, $($generics)*> Show for $ty {
            fn show(&self, $host: &mut Host) {
                let $value = self;
                $body;
            }
        }
    )*};
    ($($ty:ty)*) => { show! { $({} $ty, |value, host| write!(host.line, "{value}");)* } };
}

show!(u8 u16 u32 u64 i8 i16 i32 i64);
show! {
    {} (), |value, host| ();
    {} bool, |value, host| u8::from(*value).show(host);
    {} char, |value, host| u32::from(*value).show(host);
    {} f32, |value, host| if value.is_nan() { 1 } else { value.to_bits() }.show(host);
    {} f64, |value, host| if value.is_nan() { 1 } else { value.to_bits() }.show(host);
    {} str, |value, host| host.each(value.chars());
    {} A, |value, host| write!(host.line, "a{}", value.0);
    {} B, |value, host| write!(host.line, "b{}", value.0);
    {} G, |value, host| (host.held[host.count], host.count, _) = (Some(*value), host.count + 1, host.line.write_str("g"));
    {T: Show + ?Sized} &'a T, |value, host| T::show(value, host);
    {T: Show} Borrow<T>, |value, host| value.0.show(host);
    {T: Show} [T], |value, host| host.each(value.iter());
    {T: Show + Value<'a>} List<'a, T>, |value, host| host.each(value.iter());
    {T: Show} Option<T>, |value, host| match value { None => host.case(0, &()), Some(it) => host.case(1, &[it].as_slice()) };
    {T: Show, E: Show} Result<T, E>, |value, host| match value {
        Ok(it) => host.case(0, &[it].as_slice()),
        Err(it) => host.case(1, &[it].as_slice()),
    };
}

fn class(error: Error) -> &'static str {
    match error {
        Error::OutOfBounds | Error::Misaligned => "pointer",
        Error::InvalidString => "string",
        Error::InvalidChar => "char",
        Error::InvalidTag => "tag",
        Error::InvalidHandle => "handle",
        Error::BorrowNotDropped => "borrow",
        Error::CannotLeave => "leave",
        Error::Poisoned => "poisoned",
        Error::Trap(Trap::OutOfRam) => "ram",
        Error::Trap(Trap::Unreachable | Trap::MemoryOutOfBounds) => "trap",
        other => {
            writeln!(Console, "{other:?}");
            "other"
        }
    }
}

type Step = (usize, (u32, u32, u32, u64, u64, u64));

async fn steps(instance: &mut Instance<'_>, host: &mut Host, steps: &[Step]) -> Result<(), Error> {
    for &(index, (what, place, how, value, a, b)) in steps {
        instance.call_plan(host, what, place, how, value, a, b).await?;
        host.call = index;
        call(instance, host).await?;
        instance.post_return().await?;
        host.end();
    }
    Ok(())
}

async fn run(ram: &mut [u64], stack: &mut [u64]) {
    for (index, scenario) in SCENARIOS.iter().enumerate() {
        writeln!(Console, "scenario {index}");
        let line = Line { start: [0; 120], length: 0, hash: 0 };
        let host = &mut Host { line, call: 0, held: [None; 128], count: 0 };
        let mut instance = new(ram, stack, host).await.ok().unwrap();
        if let Err(error) = steps(&mut instance, host, scenario).await {
            writeln!(Console, "error {}", class(error));
        }
        match instance.call_digest(host).await {
            Ok(digest) => writeln!(Console, "digest {digest}"),
            Err(error) => writeln!(Console, "error {}", class(error)),
        };
    }
}

static mut RAM: [u64; bindings::INSTANCE_SIZE.div_ceil(8)] = [0; _];
static mut STACK: [u64; 1024] = [0; _];

#[unsafe(no_mangle)]
extern "C" fn main() -> i32 {
    let mut all = core::pin::pin!(async { unsafe { run(&mut *&raw mut RAM, &mut *&raw mut STACK) }.await });
    while all.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {}
    0
}
