//! What compiled code and its host agree on. Version 1 of the image format freezes all of it.
//!
//! An instance is one block of RAM, aligned to 8 bytes: its imports, its private state, a
//! [`Control`], and its first memory. The address of that memory is the instance's *context*.
//! Every field is 32 bits wide, even where addresses are narrower.

pub use crate::task::Task;
pub use crate::trace::{Trace, TrapRecord};

/// The first bytes of an image.
pub const MAGIC: [u8; 4] = *b"\0mcu";

/// The version of the image format.
pub const VERSION: u32 = 1;

/// The version of an image whose memory has a [`Pager`], which older loaders must refuse.
pub const PAGED_VERSION: u32 = 2;

/// The module that WASI's hooks are imported from. One that the host leaves out gives -1.
pub const WASI_HOOKS: &str = "mcu_wasi";

/// What the addresses of an image and of an instance must be multiples of.
pub const ALIGNMENT: usize = 8;

/// The little-endian words at the start of an image. Places count bytes from that start.
///
/// The header is followed by three words for each import (the places of its module, name and
/// signature) and three for each export (the places of its name, signature and thunk).
/// Text is a 16-bit length and that many bytes of UTF-8.
#[derive(Clone, Copy, Debug)]
pub enum Header {
    /// [`MAGIC`].
    Magic,
    /// [`VERSION`].
    Version,
    /// The CRC-32 of everything after this word.
    Checksum,
    /// The bytes in the image.
    Length,
    /// The [`Cpu`](crate::Cpu) features that the code uses.
    Cpu,
    /// The distance from the start of an instance to its context.
    ContextOffset,
    /// The bytes in the smallest instance.
    InstanceSize,
    /// The place of `status init(instance, instance_size, stack_size)`.
    Init,
    /// The place of `status enter(context, slots, thunk)`.
    Enter,
    /// The number of imports.
    Imports,
    /// The number of exports.
    Exports,
}

impl Header {
    /// The bytes in the header.
    pub const SIZE: usize = Self::Exports.offset() + 4;

    /// The bytes in the entry for an import or an export.
    pub const ENTRY_SIZE: usize = 12;

    /// Where this word is.
    pub const fn offset(self) -> usize {
        4 * self as usize
    }
}

/// Further words about an image, which need no newer loader. They are at the place that the export
/// [`Self::NAME`] gives for its thunk. A word that an image lacks counts as zero, which means "none".
#[derive(Clone, Copy, Debug)]
pub enum Extension {
    /// The number of words, with this one.
    Count,
    /// The distance from the start of an instance to the module's own stack pointer. As zero can be
    /// that, it is [`Self::StackTop`] that says whether there is one.
    StackPointer,
    /// Its value while no call is in progress.
    StackTop,
    /// The place of `status resume(context, task, verdict)`, which runs a [`Task`].
    Resume,
    /// The place of the thunk with which a task makes an instance, after an `init` with no stack.
    /// Its two slots have the instance's size and the real stack size.
    Start,
    /// The size of a task's stack with which every call succeeds that does not recurse.
    LeastTaskStackSize,
    /// The distance from the [`TrapRecord`] up to the context.
    TrapRecord,
    /// The place of the routine that fills in a [`Trace`].
    Recorder,
}

impl Extension {
    /// A name that neither a Rust nor a C string can be, so that no host calls it.
    pub const NAME: &[u8] = b"\xff\0";

    /// The number of words that the compiler writes.
    pub const COUNT: usize = Self::Recorder as usize + 1;
}

/// A memory or a table. Sizes count bytes for the one, and elements for the other.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Region {
    /// Where it starts.
    pub base: u32,
    /// How large it is now.
    pub size: u32,
    /// How large it may grow, with [`Self::PAGED`] added if it has a [`Pager`] and no `base`.
    pub capacity: u32,
}

impl Region {
    /// The bit of `capacity` that marks a paged memory.
    pub const PAGED: u32 = 1 << 31;
}

/// What lies just below the [`Control`] of an instance whose first memory is paged.
///
/// Both functions take addresses that are in bounds.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Pager {
    /// `u64 piece(context, u32 address)`. The low half is where the bytes from that address are,
    /// or zero if they are all zeros. The high half is how many they are, which is at least one.
    pub piece: u32,
    /// `pointer reserve(context, u32 address, u32 length)` puts the bytes in RAM, in one piece, or
    /// gives null. Any other bytes may move.
    pub reserve: u32,
    /// The RAM that an instance needs apart from its pages.
    pub state_size: u32,
    /// The pages that are in RAM. None ever leaves it.
    pub pages: u32,
}

impl Pager {
    /// The bytes in a page.
    pub const PAGE: u32 = 128;

    /// The RAM that a page takes, with the word that says which it is.
    pub const PAGE_COST: u32 = Self::PAGE + 4;
}

/// The part of an instance that lies just below its first memory.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Control {
    /// The first memory.
    pub memory: Region,
    /// Free for the host's use. `init` leaves it alone.
    pub user: u32,
    /// The fuel that is left. `init` leaves it alone, but for what a start function burns.
    pub fuel: u32,
    /// Set by the host, at any time, to interrupt the module. The trap clears it.
    pub interrupt: u32,
    /// What the outermost call works the stack limit out from.
    pub stack_allowance: u32,
    /// The stack pointer at which a check fails.
    pub stack_limit: u32,
    /// The stack pointer that a trap goes back to, or zero while no call is in progress.
    pub exit: u32,
    /// The pages that `memory.grow` asked for when it last failed, or zero.
    pub refused_pages: u32,
}

/// An imported function, called as `status function(context, slots, extra)`.
///
/// Arguments arrive in 64-bit slots, and results replace them. A `v128` takes two slots.
/// A module's `enter`, context and thunk make one of these.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ImportedFunction {
    /// The code.
    pub function: u32,
    /// Its first argument.
    pub context: u32,
    /// Its last argument.
    pub extra: u32,
}

/// The slots that a call with this signature needs.
///
/// A signature is a letter for each parameter, a colon, and a letter for each result: `i` and `I`
/// for `i32` and `i64`, `f` and `F` for `f32` and `f64`, `v` for `v128`, `r` for `funcref` and
/// `e` for `externref`.
pub fn slot_count(signature: &[u8]) -> usize {
    let slots = |types: &[u8]| types.iter().map(|&ty| 1 + usize::from(ty == b'v')).sum();
    signature.split(|&letter| letter == b':').map(slots).max().unwrap_or(0)
}
