//! How a module is compiled.

use cranelift_mcu::code::Observer;
use std::sync::Arc;

/// How a module is compiled. No option turns the sandbox off.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The C identifier that every symbol starts with. The default is `module`.
    pub name: String,
    /// How the host and the module call each other.
    pub linking: Linking,
    /// Which runtime routines the object brings with it.
    pub helpers: Helpers,
    /// The stack that is set aside for a routine that [`Self::helpers`] leaves to the firmware.
    /// The default is 256.
    pub helper_stack: u32,
    /// The most bytes that a memory has, even if the module declares more.
    pub memory_limit: Option<u32>,
    /// The most bytes that an instance takes. Its first memory is then paged: it has the size that
    /// the module declares and grows it to, but only what is written takes RAM.
    pub ram: Option<u32>,
    /// Give the module WASI preview 1, on hooks that the host may leave out. Without this, those
    /// imports are the host's to define, as any others are.
    pub wasi: bool,
    /// How many elements a table that the module grows has room to gain. The default is 16.
    pub table_growth: u32,
    /// Whether other instances may grow the memories and tables that this one exports.
    pub growable_exports: bool,
    /// Burn a unit of fuel for each turn of a loop and each function that calls another.
    pub fuel: bool,
    /// Look for the host's interrupt flag at the same places.
    pub interruptible: bool,
    /// Let calls run on stacks that the host gives, where they wait for fuel, after an
    /// interruption and for imports.
    pub suspendable: bool,
    /// The bytes at the bottom of such a stack that are left for what interrupts push there.
    /// The default is 256.
    pub interrupt_stack: u32,
    /// How many handles to resources a component's guest may hold at once, and its host too.
    /// The default is 16.
    pub handles: u16,
    /// Give each place that can trap, and each call, an address of its own, so that a back trace
    /// never has to list candidates or lose a frame to a jump. It costs flash.
    pub exact_traps: bool,
    /// Turn the module's DWARF into line tables for the native code. It implies
    /// [`Self::exact_traps`], and keeps every function apart.
    pub debug: bool,
    /// Accept the multi-memory proposal. Only the first memory can grow.
    pub multi_memory: bool,
    /// Keep the text for [`Compiled::clif`](crate::Compiled::clif) and
    /// [`Compiled::assembly`](crate::Compiled::assembly).
    pub listing: bool,
    /// Told of each pass that runs.
    pub observer: Option<Arc<dyn Observer>>,
}

impl Options {
    pub(crate) fn has_exact_traps(&self) -> bool {
        self.exact_traps || self.debug
    }

    pub(crate) fn after_stage(&self, stage: &'static str) {
        self.observer.iter().for_each(|observer| observer.after_stage(stage));
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            name: "module".into(),
            linking: Linking::default(),
            helpers: Helpers::default(),
            helper_stack: 256,
            memory_limit: None,
            ram: None,
            wasi: false,
            table_growth: 16,
            growable_exports: false,
            fuel: false,
            interruptible: false,
            suspendable: false,
            interrupt_stack: 256,
            handles: 16,
            exact_traps: false,
            debug: false,
            multi_memory: false,
            listing: false,
            observer: None,
        }
    }
}

/// How the host and the module call each other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Linking {
    /// Imports and exports are C functions, which the linker connects.
    #[default]
    Static,
    /// The host fills in imports when it makes an instance, and values are passed in slots.
    /// See [`abi`](crate::abi).
    Dynamic,
}

/// Which runtime routines an object brings with it, as private copies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Helpers {
    /// None: the firmware links a C library, Rust's `compiler_builtins` or this project's runtime.
    None,
    /// Those that would come from the C library, such as `memmove` and `floor`.
    Libc,
    /// Soft float and division too, so that the object needs nothing but its imports, and
    /// neither its results nor its use of the stack depend on the firmware's libraries.
    #[default]
    All,
}
