//! Reads values from the guest, and checks all of them before the host sees any.

use super::{
    AnyMemory, Cursor, Error, GuestMemory, Handle, Handles, Layout, List, Memory, Value, check_span,
};

trait Paging {
    const IS_PAGED: bool;
}

impl Paging for [u8] {
    const IS_PAGED: bool = false;
}

impl Paging for AnyMemory {
    const IS_PAGED: bool = true;
}

/// What a list needs to read its elements.
#[derive(Clone, Copy)]
pub struct Guest<'a> {
    memory: &'a Memory,
    handles: &'a Handles,
}

/// Why the values are being walked. Only the last pass gives lists that are not empty.
enum Pass<'a, 's> {
    /// To put each string and slice in one piece, where memory is paged.
    Gather {
        memory: &'s mut Memory,
        has_moved: &'s mut bool,
    },
    /// To check them, and move their handles.
    Check {
        memory: &'a Memory,
        handles: &'s mut Handles,
    },
    Read(Guest<'a>),
}

pub struct Source<'a, 's> {
    pass: Pass<'a, 's>,
    flat: &'s [u64],
    cursor: Cursor,
    /// Elements may share their bytes, so a small memory can hold a value of any size.
    allowance: u32,
}

/// Lifts values that are passed as `flat`, or through memory if there are more than `most_flat`.
pub fn lift<'a, T: Value<'a>>(
    memory: &'a mut Memory,
    handles: &'a mut Handles,
    (flat, most_flat): (&[u64], u32),
    allowance: u32,
    on_checked: impl FnOnce(&Handles) -> Result<(), Error>,
) -> Result<T, Error> {
    fn walk<'a, 's, T: Value<'a>>(
        pass: Pass<'a, 's>,
        (flat, most_flat): (&'s [u64], u32),
        allowance: u32,
    ) -> Result<T, Error> {
        let mut from = Source { pass, flat, cursor: Cursor::FLAT, allowance };
        if T::LAYOUT.flat > most_flat {
            let address = from.lift()?;
            check_span(from.memory(), address, 1, T::LAYOUT)?;
            from.cursor = Cursor::memory(address);
        }
        from.lift()
    }

    let values = (flat, most_flat);
    // Bringing one span into RAM can split another that is still in flash.
    let mut has_moved = Memory::IS_PAGED && T::LAYOUT.is_checked;
    while core::mem::take(&mut has_moved) {
        let pass = Pass::Gather { memory, has_moved: &mut has_moved };
        // The guest's own faults are left to the next pass, which finds them in order.
        if let Err(Error::Trap(trap)) = walk::<T>(pass, values, allowance) {
            return Err(trap.into());
        }
    }
    let memory = &*memory;
    let value = walk(Pass::Check { memory, handles }, values, allowance)?;
    handles.settle();
    on_checked(handles)?;
    if T::LAYOUT.is_lazy {
        return walk(Pass::Read(Guest { memory, handles }), values, allowance);
    }
    Ok(value)
}

impl<'a> Guest<'a> {
    /// Reads a value that has been checked.
    pub fn read<T: Value<'a>>(self, address: u32) -> Option<T> {
        let (pass, cursor) = (Pass::Read(self), Cursor::memory(address));
        Source { pass, flat: &[], cursor, allowance: u32::MAX }.lift().ok()
    }
}

impl<'a> Source<'a, '_> {
    fn memory(&self) -> &Memory {
        match &self.pass {
            Pass::Gather { memory, .. } => memory,
            Pass::Check { memory, .. } | Pass::Read(Guest { memory, .. }) => memory,
        }
    }

    /// The next value.
    pub fn lift<T: Value<'a>>(&mut self) -> Result<T, Error> {
        let mut end = self.cursor;
        self.cursor.at = end.take(T::LAYOUT);
        let value = T::lift(self);
        self.cursor = end;
        value
    }

    /// The next integer, with anything at all above its low `size` bytes.
    pub fn scalar(&mut self, size: u32) -> Result<u64, Error> {
        let at = self.cursor.take(Layout::scalar(size));
        if self.cursor.is_flat {
            return self.flat.get(at as usize).copied().ok_or(Error::OutOfBounds);
        }
        let mut bytes = [0; 8];
        self.memory().read(at, &mut bytes[..size.min(8) as usize])?;
        Ok(u64::from_le_bytes(bytes))
    }

    /// The tag of a variant, after which its payload is next.
    pub fn tag(&mut self, cases: u32, variant: Layout) -> Result<u32, Error> {
        let tag = self.scalar(Layout::tag(cases).size)? as u32;
        self.cursor.align(variant.align);
        Ok(tag)
    }

    fn check(&mut self, address: u32, count: u32, element: Layout) -> Result<u32, Error> {
        let size = check_span(self.memory(), address, count, element)?;
        self.allowance = self.allowance.checked_sub(size).ok_or(Error::TooLarge)?;
        Ok(size)
    }

    /// The bytes of `count` elements, in one piece.
    pub fn bytes(&mut self, address: u32, count: u32, element: Layout) -> Result<&'a [u8], Error> {
        let size = self.check(address, count, element)?;
        match &mut self.pass {
            _ if size == 0 => {}
            Pass::Gather { memory, has_moved } => **has_moved |= memory.gather(address, size)?,
            Pass::Check { memory, .. } | Pass::Read(Guest { memory, .. }) => {
                let memory: &'a Memory = memory;
                return Ok(memory.slice(address, size)?);
            }
        }
        Ok(&[])
    }

    pub fn list<T: Value<'a>>(&mut self) -> Result<List<'a, T>, Error> {
        let (address, count) = self.lift()?;
        self.check(address, count, T::LAYOUT)?;
        if let Pass::Read(guest) = self.pass {
            return Ok(List::in_guest(guest, address, count as usize));
        }
        if T::LAYOUT.is_checked {
            self.cursor = Cursor::memory(address);
            (0..count).try_for_each(|_| self.lift::<T>().map(drop))?;
        }
        Ok(List::default())
    }

    fn handle<T: Default>(
        &mut self,
        check: impl FnOnce(&mut Handles, u32) -> Result<T, Error>,
        read: impl FnOnce(&Handles, u32) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let index = self.lift()?;
        match &mut self.pass {
            Pass::Gather { .. } => Ok(T::default()),
            Pass::Check { handles, .. } => check(handles, index),
            Pass::Read(guest) => read(guest.handles, index),
        }
    }

    /// An `own` of one of the host's resources.
    pub fn take(&mut self, ty: u16) -> Result<u32, Error> {
        self.handle(|handles, index| handles.take(ty, index), Handles::taken)
    }

    /// A `borrow` of one.
    pub fn borrow(&mut self, ty: u16) -> Result<u32, Error> {
        self.handle(|handles, index| handles.borrow(ty, index), Handles::taken)
    }

    /// An `own` of one of the guest's resources.
    pub fn adopt(&mut self, ty: u16) -> Result<Handle, Error> {
        self.handle(|handles, index| handles.adopt(ty, index), Handles::adopted)
    }
}
