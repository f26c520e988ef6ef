//! Paged memory, against a flat one.

use super::*;
use cranelift_mcu_wasm::{Options, compile, compile_image};
use cranelift_mcu_wast::{Verdict, run_script_with_ram};
use fastrand::Rng;

const MODULE: &str = include_str!("paged.wat");

/// Where the module's window starts.
const ORIGIN: u32 = 0x7f00;

/// What `paged.wat` does. `None` is a trap.
struct Model(Vec<u8>);

impl Model {
    fn new() -> Self {
        let mut model = Self(vec![0; 2 << 16]);
        let data = [
            (0x8003, "constants"),
            (0x807b, "across two pages"),
            (0x8005, "over"),
            (0x1fffa, "at end"),
            (0x7e, "low"),
        ];
        data.into_iter().for_each(|(at, text)| _ = model.write(at, text.as_bytes()));
        model
    }

    fn bytes(&mut self, at: u32, length: u32) -> Option<&mut [u8]> {
        self.0.get_mut(at as usize..at as usize + length as usize)
    }

    fn write(&mut self, at: u32, bytes: &[u8]) -> Option<u64> {
        self.bytes(at, bytes.len() as u32)?.copy_from_slice(bytes);
        Some(0)
    }

    fn load(&mut self, at: u32, offset: u32, length: u32) -> Option<u64> {
        let bytes = self.bytes(at.checked_add(offset)?, length)?;
        Some(bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    fn call(&mut self, name: &str, [mut a, b, c]: [u32; 3]) -> Option<u64> {
        let mix = |hash: u64, byte| hash.wrapping_mul(31).wrapping_add(byte);
        match name {
            "load" => self.load(a, 0, 8),
            "far" => self.load(a, 0x8000, 2),
            "store" => self.write(a, &b.to_le_bytes()),
            "mix" => {
                let mut places = [(a, 0), (b, 0), (c, 0), (a, 8), (b, 8)].into_iter();
                let sum = places.try_fold(0, |sum, (at, offset)| {
                    Some(self.load(at, offset, 8)?.wrapping_add(sum))
                })?;
                self.write(a, &sum.to_le_bytes())?;
                self.load(b, 0, 8)
            }
            "fill" => self.bytes(a, c).map(|bytes| bytes.fill(b as u8)).map(|()| 0),
            "copy" => {
                self.bytes(b, c).map(|bytes| bytes.to_vec()).and_then(|it| self.write(a, &it))
            }
            "init" => self.write(a, b"passive bytes"),
            "grow" if self.0.len() == 4 << 16 => Some(u64::MAX),
            "grow" => {
                self.0.resize(self.0.len() + (1 << 16), 0);
                Some((self.0.len() as u64 >> 16) - 1)
            }
            "scatter" => (0..c).try_fold(0, |hash, turn| {
                let byte = self.load(b.wrapping_add(turn), 0, 1)?;
                self.write(a, &(c - turn).to_le_bytes())?;
                a += byte as u32 & 1;
                Some(mix(hash, byte))
            }),
            _ => (0..c)
                .try_fold(0, |hash, turn| Some(mix(hash, self.load(a.wrapping_add(turn), 0, 1)?))),
        }
    }
}

/// Calls near the edges of pages, of the window, of the data and of the memory.
fn script(seed: u64, calls: usize) -> String {
    const EDGES: [u32; 10] =
        [0, 0x80, 0x3000, ORIGIN, 0x8000, 0x8080, 0x8300, 0x8900, 0xf000, 2 << 16];
    const NAMES: [&str; 10] =
        ["load", "far", "store", "mix", "fill", "copy", "init", "scatter", "hash", "store"];
    let (mut rng, mut model, mut script) = (Rng::with_seed(seed), Model::new(), MODULE.to_owned());
    let mut call = |name: &str, arguments: [u32; 3]| {
        let invocation = arguments.map(|it| format!("(i32.const {it})")).join(" ");
        script += &match model.call(name, arguments) {
            Some(value) => {
                format!("(assert_return (invoke \"{name}\" {invocation}) (i64.const {value}))\n")
            }
            None => {
                format!("(assert_trap (invoke \"{name}\" {invocation}) \"out of bounds memory\")\n")
            }
        };
    };
    // A store across the start of the window, in a loop that has found its loads inside.
    call("store", [0x3000, 7, 0]);
    call("scatter", [ORIGIN - 3, 0x8003, 9]);
    for turn in 0..calls {
        let [a, mut b, mut c] = [(); 3].map(|()| {
            let reach = if rng.bool() { 12 } else { 150 };
            rng.choice(EDGES).unwrap().wrapping_add_signed(rng.i32(-reach..reach))
        });
        let name = if turn % 50 == 49 { "grow" } else { rng.choice(NAMES).unwrap() };
        if name != "mix" {
            let least = u32::from(matches!(name, "scatter" | "hash"));
            c = if rng.bool() { rng.u32(least..4) } else { rng.u32(1..200) };
            b = if rng.u32(..3) == 0 { a.wrapping_add_signed(rng.i32(-99..99)) } else { b };
        }
        call(name, [a, b, c]);
    }
    call("fill", [0, 0, 1 << 31]);
    call("copy", [1, 0, u32::MAX]);
    EDGES.into_iter().for_each(|edge| call("hash", [edge.saturating_sub(400), 0, 900]));
    script
}

fn agrees_with_the_model(seeds: std::ops::Range<u64>) {
    let builds = [
        (M4F, SPEED),
        (M4F, SIZE),
        (M0, SPEED),
        (V4T, "none"),
        (A8, SPEED),
        (MSP430, SIZE),
        (MSP430, SPEED),
    ];
    for (seed, (triple, level)) in seeds.zip(builds.into_iter().cycle()) {
        let findings =
            run_script_with_ram(&script(seed, 150), &target(triple, level), Some(14_000)).unwrap();
        let wrong: Vec<_> = findings.iter().filter(|it| it.verdict != Verdict::Passed).collect();
        assert!(
            findings.len() > 150 && wrong.is_empty(),
            "seed {seed}, {triple} {level}: {wrong:?}"
        );
    }
}

#[test]
fn random_calls_agree_with_a_flat_memory() {
    agrees_with_the_model(0..7);
}

#[test]
#[ignore = "it takes minutes"]
fn many_random_calls_agree_with_a_flat_memory() {
    agrees_with_the_model(7..7 * 40);
}

pub fn options(ram: Option<u32>) -> Options {
    let mut options = embedding::options();
    options.ram = ram;
    options
}

/// `paged.c` returns the line of the check that failed.
#[test]
fn one_host_serves_both_kinds_of_memory() {
    for (triple, level, ram) in [
        (M4F, SIZE, None),
        (M4F, SIZE, Some(4000)),
        (M4F, SPEED, Some(4000)),
        (MSP430, SIZE, Some(4000)),
    ] {
        let (target, options) = (target(triple, level), options(ram));
        let compiled = compile(MODULE.as_bytes(), &target, &options).unwrap();
        let header = compiled.interface().c_header().unwrap();
        let image = if triple == MSP430 {
            Vec::new()
        } else {
            compile_image(MODULE.as_bytes(), &target, &options).unwrap()
        };
        let source = format!("#define RAM {}\n{}", ram.unwrap_or(0), include_str!("paged.c"));
        let files = [("app.h", header.as_bytes()), ("app.img", &image)];
        run_firmware(&target, &source, &files, &[compiled.object()]);
    }
}

#[test]
fn too_little_ram_is_refused_with_the_least_that_will_do() {
    let target = target(M3, SIZE);
    let compile = |ram| compile(MODULE.as_bytes(), &target, &options(Some(ram)));
    let message = compile(100).err().unwrap().to_string();
    let least: u32 = message.split(' ').find_map(|word| word.parse().ok()).unwrap();
    assert!(compile(least - 1).is_err(), "{message}");
    for ram in [least, least + 131, least + 132] {
        assert!(compile(ram).unwrap().interface().instance_size <= ram);
    }
}
