//! Paged memory: with [`Options::ram`], only the pages that a module writes take RAM.
//!
//! Those pages lie at the context, *in order* and without gaps, and a tag for each says which it is.
//! So bytes that are neighbours in the module are neighbours in RAM, and any range can be written
//! through one pointer; but admitting a page moves those above it. What is not in RAM is read from
//! the data in flash, or is zero.
//!
//! ```text
//! module   ....stack|constants|data|........|heap..........footer|
//! RAM      stack|data|heap|footer|(free)
//! ```
//!
//! For speed there is also a [`Window`], which code reaches with one comparison.

pub(crate) mod flash;
pub(crate) mod window;

use crate::abi::{ALIGNMENT, Pager};
use crate::layout::{Allocator, Space, control};
use crate::parse::{Module, Origin};
use crate::{Error, Result};
use cranelift_codegen::settings::OptLevel;
pub(crate) use flash::Flash;
use std::mem::offset_of;
pub(crate) use window::Window;

pub(crate) const PAGE: u32 = Pager::PAGE;

/// The most bytes that one translation of an address covers. They lie in at most two pages.
pub(crate) const SPAN: u32 = PAGE - ALIGNMENT as u32;

/// A read of bytes that are not in one piece gets a copy. Two buffers take turns to hold it.
pub(crate) const BUFFERS: u32 = 2;

/// A copy has the alignment of its address.
pub(crate) const BUFFER_SIZE: u32 = SPAN + ALIGNMENT as u32;

/// A cache of where pages are, in RAM or in flash. It is three rows of words, and a page has one
/// column, by the low bits of its number.
pub(crate) mod cache {
    pub const COLUMNS: u32 = 32;
    pub const ROW: i32 = 4 * COLUMNS as i32;
    /// One more than the address up to which the bytes from the page's start follow each other,
    /// within that page and the next. Zero if the column is empty.
    pub const READ_END: i32 = 0;
    /// The same, or zero if they are in flash.
    pub const WRITE_END: i32 = ROW;
    /// What to add to an address there to get a pointer.
    pub const DELTA: i32 = 2 * ROW;
    pub const SIZE: u32 = 3 * ROW as u32;

    /// For size, a module with less code than this does without: the cache would add over 3% to it.
    pub const LEAST_CODE: usize = 4 << 10;
}

/// Offsets from the context to the fields of the [`Pager`], and to the words below it.
pub(crate) mod pager {
    use super::{Pager, control, offset_of};

    const START: i32 = control::START - size_of::<Pager>() as i32;
    pub const PIECE: i32 = START + offset_of!(Pager, piece) as i32;
    pub const RESERVE: i32 = START + offset_of!(Pager, reserve) as i32;
    pub const STATE_SIZE: i32 = START + offset_of!(Pager, state_size) as i32;
    pub const PAGES: i32 = START + offset_of!(Pager, pages) as i32;
    /// Which buffer was used last, as its offset.
    pub const TURN: i32 = START - 4;
    /// An access of up to a page is in the window if it starts less than this far into it.
    pub const LIMIT: i32 = START - 8;
    /// The argument and result of a routine that preserves every register: a place in the window.
    pub const PLACE: i32 = START - 12;
    /// That routine's other argument.
    pub const LENGTH: i32 = START - 16;
    /// The bytes in the window.
    pub const EXTENT: i32 = START - 20;
    /// How many more pages that nothing has written the window may take in.
    pub const SPARE: i32 = START - 24;
    /// The address that the order of pages starts at: the window's, until that is dissolved.
    pub const ORIGIN: i32 = START - 28;
    /// Where in the pool the address that was last looked for is, or would be.
    pub const FOUND: i32 = START - 32;
    /// The bytes of all of these.
    pub const SIZE: u64 = (control::START - FOUND) as u64;
}

/// Where an instance keeps what it needs to reach memories that may be paged.
pub(crate) struct Paging {
    /// The offset of the buffers.
    pub buffers: i32,
    /// The first memory, unless it is imported.
    pub pool: Option<Pool>,
}

/// The RAM for a memory's pages.
pub(crate) struct Pool {
    /// How many pages it holds.
    pub capacity: u32,
    /// The offset of the [`cache`].
    pub cache: Option<i32>,
    /// The offset of the tags. Each is the address of its page's last byte, and zeros follow them.
    pub tags: i32,
    /// See [`Pager::state_size`].
    pub state_size: u32,
    /// Whether the memory always ends with a whole page, so that a page in RAM is all in bounds.
    pub has_whole_pages: bool,
    pub flash: Flash,
}

impl Paging {
    /// Gives the first memory what is left of `ram`, after `space` and `import_size` more bytes.
    pub fn new(
        module: &Module,
        memory: Space,
        space: &mut Allocator,
        import_size: u64,
        ram: u32,
        goal: OptLevel,
    ) -> Result<Self> {
        let alignment = ALIGNMENT as u64;
        let buffers = space.take((BUFFERS * BUFFER_SIZE).into(), alignment);
        if memory.contents.is_none() {
            return Ok(Self { buffers, pool: None });
        }
        let bodies = module.functions.iter().filter_map(|function| match &function.origin {
            Origin::Defined(body) => Some(body.as_bytes().len()),
            Origin::Import(_) => None,
        });
        let has_cache =
            goal != OptLevel::SpeedAndSize || bodies.sum::<usize>() >= cache::LEAST_CODE;
        let cache = has_cache.then(|| space.take(cache::SIZE.into(), alignment));
        // The last eight bytes are for the zero after the tags, and for padding.
        let state_size = space.used() + import_size.next_multiple_of(alignment) + 8;
        let room = u64::from(ram).checked_sub(state_size);
        let room =
            room.map(|room| (room / u64::from(Pager::PAGE_COST)) as u32).filter(|&it| it > 0);
        let least = state_size + u64::from(Pager::PAGE_COST);
        let capacity = room.ok_or_else(|| too_little(least, ram))?.min(memory.max.div_ceil(PAGE));
        let tags = space.take(4 * u64::from(capacity + 1), alignment);
        let page_size = module.memories[0].ty.page_size();
        let has_whole_pages = memory.min.is_multiple_of(PAGE)
            && (memory.fixed_size().is_some() || page_size.is_multiple_of(PAGE));
        let (state_size, flash) = (state_size as u32, Flash::of(module, memory));
        let pool = Pool { capacity, cache, tags, state_size, has_whole_pages, flash };
        Ok(Self { buffers, pool: Some(pool) })
    }
}

pub(crate) fn too_little(least: u64, ram: u32) -> Error {
    Error::TooLarge(format!("an instance needs at least {least} bytes, and --ram gives it {ram}"))
}
