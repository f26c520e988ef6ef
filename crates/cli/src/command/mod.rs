//! `clif-mcu run` of a WebAssembly module by itself, with WASI.
//!
//! A simulator takes no input while it runs. So when the module first reads standard input, or uses
//! up its random bytes, it is run again from the start with them built in. Nothing else differs
//! between runs, so each repeats the output of the one before, which is not printed twice.
//! After a trap it is run once more, with exact traps, for the back trace.

mod host;

use crate::input::{Format, Request, Source, wasm};
use crate::output;
use anyhow::{Context, Result, anyhow, bail, ensure};
use cranelift_mcu::Target;
use cranelift_mcu_harness::{End, Outcome, Program};
use cranelift_mcu_wasm::backtrace::{Backtrace, Record, Symbols};
use cranelift_mcu_wasm::wasmparser::ValType;
use cranelift_mcu_wasm::{Compiled, ExternType, Interface, Options, Trap};
use host::{Call, World, record};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::UNIX_EPOCH;

/// The most bytes of input, and of random ones. They must fit the board's flash.
const MOST_BYTES: usize = 1 << 20;

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "A WebAssembly module by itself")]
#[group(id = "command")]
pub struct Arguments {
    /// Call this export with the ARGUMENTs, and print its results [default: _start]
    #[arg(long, value_name = "NAME")]
    invoke: Option<String>,
    /// An environment variable for the module
    #[arg(long, value_name = "NAME=VALUE")]
    env: Vec<String>,
    /// Say how much of --ram the instance used
    #[arg(long, requires = "ram")]
    report_ram: bool,
    /// The module's arguments
    #[arg(last = true, value_name = "ARGUMENT")]
    words: Vec<String>,
}

impl Arguments {
    /// `simulate` links and runs a program, and gives the linked file too. It is told whether that is
    /// the one to keep.
    pub fn run(
        &self,
        source: &Source,
        request: &Request,
        simulate: impl Fn(Program, bool) -> Result<(Outcome, Vec<u8>)>,
    ) -> Result<ExitCode> {
        let target = request.target.target()?;
        let mut options = request.wasm.options(source, request.emit);
        (options.name, options.wasi) = (host::NAME.into(), true);
        let compile = |options: &Options| {
            cranelift_mcu_wasm::compile(&source.bytes, &target, options)
                .map_err(|error| wasm::locate(source, error))
        };
        let compiled = compile(&options)?;
        let interface = compiled.interface();
        let calls = self.calls(interface).with_context(|| source.path.display().to_string())?;
        let mut world = self.world(source)?;
        let mut printed = 0;
        loop {
            let host = compile_host(request, &target, interface, &calls, &world)?;
            let run = |module: &Compiled, keep| {
                simulate(Program::new(&target).object(&*host).object(module.object()), keep)
            };
            let (outcome, elf) = run(&compiled, true)?;
            let (mut status, mut starts_again) = (0, false);
            for (index, (kind, number, bytes)) in records(&outcome.output).enumerate().skip(printed)
            {
                match kind {
                    record::OUTPUT => output::print(bytes)?,
                    record::ERROR => io::stderr().write_all(bytes)?,
                    record::RESULTS => print_results(&calls[calls.len() - 1], bytes)?,
                    record::EXIT => status = number,
                    record::RAM_USED if self.report_ram => {
                        eprintln!("the instance used {number} bytes of RAM")
                    }
                    record::RAM_USED | record::TRACE => {}
                    record::WANTS_INPUT => world.input = Some(read_input()?),
                    record::WANTS_RANDOM => {
                        let size = 8 * world.random.len() + number as usize;
                        let wanted = world.random.len().saturating_add(number as usize);
                        ensure!(
                            number as usize <= MOST_BYTES && world.random.len() < MOST_BYTES,
                            "the module wants {wanted} random bytes, and `run` gives 1 MiB"
                        );
                        extend_randomly(&mut world.random, size.min(MOST_BYTES));
                    }
                    _ => {
                        let import = &interface.imports[number as usize];
                        bail!(
                            "the module called its import {:?} {:?}, which is not WASI's",
                            import.module,
                            import.name
                        )
                    }
                }
                (printed, starts_again) =
                    (index, matches!(kind, record::WANTS_INPUT | record::WANTS_RANDOM));
            }
            if !starts_again {
                return exit_code(&outcome.end, status, interface).map_err(|error| {
                    let Some(first) = backtrace(&outcome, &elf) else { return error };
                    options.exact_traps = true;
                    let exact = compile(&options).and_then(|it| run(&it, false)).ok();
                    let exact = exact.filter(|(again, _)| {
                        again.end == outcome.end && prints(again).eq(prints(&outcome))
                    });
                    let exact = exact.and_then(|(again, elf)| backtrace(&again, &elf));
                    let text = exact.unwrap_or(first).to_string();
                    anyhow!("{error}\n{}", text.split_once('\n').unwrap_or_default().1.trim_end())
                });
            }
        }
    }

    fn calls<'a>(&self, interface: &'a Interface) -> Result<Vec<Call<'a>>> {
        if let Some(it) =
            interface.imports.iter().find(|it| !matches!(it.ty, ExternType::Function(_)))
        {
            bail!(
                "the module imports {:?} {:?}, so it needs a host to run with",
                it.module,
                it.name
            );
        }
        let Some(name) = &self.invoke else {
            return Ok(vec![Call::new(interface, "_start", &[])?]);
        };
        let initialize =
            Call::new(interface, "_initialize", &[]).ok().filter(|_| name != "_initialize");
        let initialize = initialize.filter(|call| call.ty.results().is_empty());
        Ok(initialize.into_iter().chain([Call::new(interface, name, &self.words)?]).collect())
    }

    fn world<'a>(&'a self, source: &'a Source) -> Result<World<'a>> {
        if let Some(word) = self.env.iter().find(|word| !word.contains('=')) {
            bail!("--env takes NAME=VALUE, which `{word}` is not");
        }
        let name = source.path.file_name().unwrap_or_default().as_encoded_bytes();
        let words = self.words.iter().filter(|_| self.invoke.is_none()).map(String::as_bytes);
        let mut random = Vec::new();
        extend_randomly(&mut random, 256);
        Ok(World {
            arguments: [name].into_iter().chain(words).collect(),
            variables: self.env.iter().map(String::as_bytes).collect(),
            input: None,
            random,
            start_time: UNIX_EPOCH.elapsed()?.as_nanos() as u64,
        })
    }
}

fn compile_host(
    request: &Request,
    target: &Target,
    interface: &Interface,
    calls: &[Call],
    world: &World,
) -> Result<Vec<u8>> {
    let bytes = host::text(target, interface, calls, world).into_bytes();
    let source =
        Source { path: "<host>".into(), bytes, options: Default::default(), format: Format::Ll };
    let (wasm, observer) = (&wasm::Arguments::default(), None);
    Ok(Request { wasm, observer, ..*request }.compile(&[source])?.bytes)
}

/// The kind, number and bytes of each record.
fn records(mut output: &[u8]) -> impl Iterator<Item = (u32, u32, &[u8])> {
    std::iter::from_fn(move || {
        let (kind, rest) = output.split_first_chunk()?;
        let (number, rest) = rest.split_first_chunk()?;
        let [kind, number] = [kind, number].map(|bytes| u32::from_le_bytes(*bytes));
        let length =
            if kind <= record::ERROR || kind == record::TRACE { number as usize } else { 0 };
        let bytes;
        (bytes, output) = rest.split_at(length.min(rest.len()));
        Some((kind, number, bytes))
    })
}

fn prints(outcome: &Outcome) -> impl Iterator<Item = &u8> {
    records(&outcome.output).filter(|it| it.0 <= record::ERROR).flat_map(|it| it.2)
}

fn backtrace(outcome: &Outcome, elf: &[u8]) -> Option<Backtrace> {
    let (.., trace) = records(&outcome.output).find(|it| it.0 == record::TRACE)?;
    Symbols::parse(elf).ok()?.describe(&Record::from_trace(trace)?)
}

fn print_results(call: &Call, slots: &[u8]) -> io::Result<()> {
    call.ty.results().iter().zip(slots.as_chunks().0).try_for_each(|(ty, &slot)| {
        let bits = u64::from_le_bytes(slot);
        output::print(match ty {
            ValType::I64 => format!("{}\n", bits as i64),
            ValType::F32 => format!("{}\n", f32::from_bits(bits as u32)),
            ValType::F64 => format!("{}\n", f64::from_bits(bits)),
            _ => format!("{}\n", bits as i32),
        })
    })
}

fn read_input() -> Result<Vec<u8>> {
    let input = crate::input::read("-".as_ref())?;
    ensure!(input.len() <= MOST_BYTES, "standard input is over the limit of 1 MiB");
    Ok(input)
}

/// The bytes are SipHash's, under a key from the operating system.
fn extend_randomly(bytes: &mut Vec<u8>, size: usize) {
    let key = RandomState::new();
    bytes.extend(
        (0u64..).flat_map(|index| key.hash_one(index).to_le_bytes()).take(size - bytes.len()),
    );
}

/// `status` is what the module gave when it exited.
fn exit_code(end: &End, status: u32, interface: &Interface) -> Result<ExitCode> {
    let &End::Exit(trap) = end else { bail!("the program {end}") };
    let size = interface.instance_size;
    match Trap::check(trap as usize) {
        Ok(()) | Err(Trap::Exit) => Ok(crate::run::exit_code(status as i32)),
        Err(Trap::TooSmall) if interface.is_paged => {
            bail!("the board has no room for an instance of {size} bytes")
        }
        Err(Trap::TooSmall) => bail!(
            "the board has no room for an instance of {size} bytes; with --ram BYTES, only what the module writes takes RAM"
        ),
        Err(trap @ Trap::OutOfRam) => {
            bail!("the module trapped: {trap}; it writes more than --ram holds")
        }
        Err(trap) => bail!("the module trapped: {trap}"),
    }
}
