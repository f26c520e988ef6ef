//! How a host reads and writes a module's memory, whether it is flat or was compiled with `--ram`.
//!
//! Generated bindings hold a copy of this text, so it needs nothing but `core` and `Trap`.

use super::Trap;
use core::marker::PhantomData;
use core::{mem, ptr, slice};

/// A module's memory. Bytes that lie outside it give [`Trap::MemoryOutOfBounds`].
///
/// A borrowed slice has the alignment of its address in the module, up to 8 bytes.
pub trait GuestMemory {
    /// The bytes that the module sees.
    fn size(&self) -> u32;

    /// Copies bytes out, which takes none of the instance's RAM.
    fn read(&self, address: u32, to: &mut [u8]) -> Result<(), Trap>;

    /// Borrows bytes from RAM or flash. If they are not in one piece, which [`Self::gather`] sees
    /// to, the error is [`Trap::OutOfRam`].
    fn slice(&self, address: u32, length: u32) -> Result<&[u8], Trap>;

    /// Borrows bytes to write them. They take RAM from then on.
    fn slice_mut(&mut self, address: u32, length: u32) -> Result<&mut [u8], Trap>;

    /// Copies bytes in: all of them, or none.
    fn write(&mut self, address: u32, from: &[u8]) -> Result<(), Trap> {
        let length = u32::try_from(from.len()).map_err(|_| Trap::MemoryOutOfBounds)?;
        self.slice_mut(address, length).map(|to| to.copy_from_slice(from))
    }

    /// Puts bytes in one piece, and tells whether it had to bring them into RAM for that.
    ///
    /// That can split another range that was in flash, but none that was brought in. So to borrow
    /// several, gather them all until none gives `true`.
    fn gather(&mut self, address: u32, length: u32) -> Result<bool, Trap> {
        match self.slice(address, length) {
            Ok(_) => Ok(false),
            Err(_) => self.slice_mut(address, length).map(|_| true),
        }
    }
}

fn bounds(size: u32, address: u32, length: u32) -> Result<core::ops::Range<usize>, Trap> {
    let end = address.checked_add(length).filter(|&end| end <= size);
    end.map(|end| address as usize..end as usize).ok_or(Trap::MemoryOutOfBounds)
}

impl GuestMemory for [u8] {
    fn size(&self) -> u32 {
        u32::try_from(self.len()).unwrap_or(u32::MAX)
    }

    fn read(&self, address: u32, to: &mut [u8]) -> Result<(), Trap> {
        let length = u32::try_from(to.len()).map_err(|_| Trap::MemoryOutOfBounds)?;
        self.slice(address, length).map(|from| to.copy_from_slice(from))
    }

    fn slice(&self, address: u32, length: u32) -> Result<&[u8], Trap> {
        Ok(&self[bounds(self.size(), address, length)?])
    }

    fn slice_mut(&mut self, address: u32, length: u32) -> Result<&mut [u8], Trap> {
        let range = bounds(self.size(), address, length)?;
        Ok(&mut self[range])
    }
}

/// A memory of either kind. It stands for the memory's region, and is only ever borrowed.
#[repr(transparent)]
pub struct AnyMemory(PhantomData<*mut u8>, [()]);

// SAFETY: it is no more than the instance's RAM. It is not `Sync`, as reading updates a cache.
unsafe impl Send for AnyMemory {}

impl AnyMemory {
    // Words, counted from the region: `abi::Pager`, `abi::Region` and the context.
    const PIECE: isize = -4;
    const RESERVE: isize = -3;
    const STATE_SIZE: isize = -2;
    const PAGES: isize = -1;
    const BASE: isize = 0;
    const SIZE: isize = 1;
    const CAPACITY: isize = 2;
    const CONTEXT: isize = 10;

    /// The memory that a region describes.
    ///
    /// # Safety
    ///
    /// The region is an instance's. Nothing else may use that memory for as long as `'a` lasts.
    pub unsafe fn new<'a, R>(region: *mut R) -> &'a mut Self {
        let address = ptr::with_exposed_provenance_mut::<()>(region.expose_provenance());
        // SAFETY: the type has no size.
        unsafe { &mut *(ptr::slice_from_raw_parts_mut(address, 0) as *mut Self) }
    }

    /// The most RAM that the instance has used: a number for `--ram`. A flat memory gives `None`.
    pub fn ram_used(&self) -> Option<u32> {
        self.is_paged().then(|| self.word(Self::STATE_SIZE) + 132 * self.word(Self::PAGES))
    }

    fn place(&self, index: isize) -> *mut u32 {
        ptr::with_exposed_provenance_mut::<u32>(self.1.as_ptr().addr()).wrapping_offset(index)
    }

    fn word(&self, index: isize) -> u32 {
        // SAFETY: only a paged memory is asked for the words of its pager.
        unsafe { self.place(index).read() }
    }

    fn pointer(&self, index: isize) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.word(index) as usize)
    }

    fn is_paged(&self) -> bool {
        self.word(Self::CAPACITY) >> 31 != 0
    }

    /// Where the bytes from an address in bounds are, or null for zeros, and how many lie there.
    fn piece(&self, address: u32) -> (*const u8, usize) {
        type Piece = unsafe extern "C" fn(*mut u32, u32) -> u64;
        if !self.is_paged() {
            let start = self.pointer(Self::BASE).wrapping_add(address as usize);
            return (start, (self.size() - address) as usize);
        }
        // SAFETY: that is the function's signature.
        let piece = unsafe {
            let piece = mem::transmute::<*mut u8, Piece>(self.pointer(Self::PIECE));
            piece(self.place(Self::CONTEXT), address)
        };
        (ptr::with_exposed_provenance(piece as u32 as usize), (piece >> 32) as usize)
    }
}

impl GuestMemory for AnyMemory {
    fn size(&self) -> u32 {
        self.word(Self::SIZE)
    }

    fn read(&self, mut address: u32, mut to: &mut [u8]) -> Result<(), Trap> {
        bounds(self.size(), address, u32::try_from(to.len()).unwrap_or(u32::MAX))?;
        while !to.is_empty() {
            let (from, length) = self.piece(address);
            let (part, rest) = to.split_at_mut(length.min(to.len()));
            if from.is_null() {
                part.fill(0);
            } else {
                // SAFETY: the piece is at least as long.
                part.copy_from_slice(unsafe { slice::from_raw_parts(from, part.len()) });
            }
            (address, to) = (address + part.len() as u32, rest);
        }
        Ok(())
    }

    fn slice(&self, address: u32, length: u32) -> Result<&[u8], Trap> {
        bounds(self.size(), address, length)?;
        if length == 0 {
            // SAFETY: it is empty.
            return Ok(unsafe { slice::from_raw_parts(self.place(Self::CONTEXT).cast(), 0) });
        }
        let (start, mut found) = self.piece(address);
        while !start.is_null() && (found as u32) < length {
            match self.piece(address + found as u32) {
                (next, more) if next == start.wrapping_add(found) => found += more,
                _ => return Err(Trap::OutOfRam),
            }
        }
        // SAFETY: the pieces follow each other, and only a unique borrow moves or changes them.
        let borrow = || unsafe { slice::from_raw_parts(start, length as usize) };
        (!start.is_null()).then(borrow).ok_or(Trap::OutOfRam)
    }

    fn slice_mut(&mut self, address: u32, length: u32) -> Result<&mut [u8], Trap> {
        type Reserve = unsafe extern "C" fn(*mut u32, u32, u32) -> *mut u8;
        bounds(self.size(), address, length)?;
        let start = if self.is_paged() {
            // SAFETY: that is the function's signature, and the bytes are in bounds.
            unsafe {
                let reserve = mem::transmute::<*mut u8, Reserve>(self.pointer(Self::RESERVE));
                reserve(self.place(Self::CONTEXT), address, length)
            }
        } else if length == 0 {
            self.place(Self::CONTEXT).cast()
        } else {
            self.piece(address).0.cast_mut()
        };
        // SAFETY: the bytes are in the instance's RAM, which is borrowed with `self`.
        let borrow = || unsafe { slice::from_raw_parts_mut(start, length as usize) };
        (!start.is_null()).then(borrow).ok_or(Trap::OutOfRam)
    }
}
