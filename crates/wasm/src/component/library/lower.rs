//! Writes values for the guest, in memory that its `realloc` gives.

use super::{
    Confined, CoreInstance, Cursor, Error, GuestMemory, Handles, Layout, MOST_FLAT_PARAMETERS,
    MOST_FLAT_RESULTS, Memory, Scheduler, Trap, Value, check_span,
};

pub struct Sink<'s, 'ram, S> {
    instance: &'s mut CoreInstance<'ram>,
    host: Confined<'s, S>,
    /// Which of the guest's functions is `realloc`.
    allocator: usize,
    flat: &'s mut [u64],
    cursor: Cursor,
}

impl<'s, 'ram, S: Scheduler> Sink<'s, 'ram, S> {
    pub fn new(
        instance: &'s mut CoreInstance<'ram>,
        host: Confined<'s, S>,
        allocator: usize,
        flat: &'s mut [u64],
    ) -> Self {
        Self { instance, host, allocator, flat, cursor: Cursor::FLAT }
    }

    /// Lowers the arguments of an export.
    pub async fn arguments<'a, T: Value<'a>>(&mut self, values: &T) -> Result<(), Error> {
        if T::LAYOUT.flat > MOST_FLAT_PARAMETERS {
            let address = self.allocate(1, T::LAYOUT).await?;
            self.scalar(4, address.into())?;
            self.cursor = Cursor::memory(address);
        }
        self.lower(values).await?;
        self.handles().settle();
        Ok(())
    }

    /// Lowers the result of an import, to `address` if it is not flat.
    pub async fn result<'a, T: Value<'a>>(&mut self, value: &T, address: u32) -> Result<(), Trap> {
        let mut outcome = Ok(());
        if T::LAYOUT.flat > MOST_FLAT_RESULTS {
            outcome = check_span(self.memory(), address, 1, T::LAYOUT).map(drop);
            self.cursor = Cursor::memory(address);
        }
        if outcome.is_ok() {
            outcome = self.lower(value).await;
        }
        self.host.state.raise(outcome)
    }

    pub fn handles(&mut self) -> &mut Handles {
        &mut self.host.state.handles
    }

    /// Writes the next value.
    pub async fn lower<'a, T: Value<'a>>(&mut self, value: &T) -> Result<(), Error> {
        let mut end = self.cursor;
        self.cursor.at = end.take(T::LAYOUT);
        value.lower(self).await?;
        self.cursor = end;
        Ok(())
    }

    /// Writes the next integer. Among core values, it keeps all its bits.
    pub fn scalar(&mut self, size: u32, bits: u64) -> Result<(), Error> {
        let at = self.cursor.take(Layout::scalar(size));
        if self.cursor.is_flat {
            *self.flat.get_mut(at as usize).ok_or(Error::OutOfBounds)? = bits;
            return Ok(());
        }
        Ok(self.memory().write(at, &bits.to_le_bytes()[..size.min(8) as usize])?)
    }

    /// Writes the tag of a variant, after which its payload is next.
    pub fn tag(&mut self, tag: u32, cases: u32, variant: Layout) -> Result<(), Error> {
        self.scalar(Layout::tag(cases).size, tag.into())?;
        self.cursor.align(variant.align);
        Ok(())
    }

    /// Writes the pointer and length of a string or a list.
    pub fn span(&mut self, address: u32, count: u32) -> Result<(), Error> {
        self.scalar(4, address.into())?;
        self.scalar(4, count.into())
    }

    pub fn memory(&mut self) -> &mut Memory {
        self.instance.memory()
    }

    pub async fn allocate(&mut self, count: usize, element: Layout) -> Result<u32, Error> {
        self.reallocate((0, 0), count, element).await
    }

    /// Resizes the block with the address and size `old`, to hold `count` elements.
    pub async fn reallocate(
        &mut self,
        old: (u32, u32),
        count: usize,
        element: Layout,
    ) -> Result<u32, Error> {
        let size = u32::try_from(count).ok().and_then(|count| count.checked_mul(element.size));
        let size = size.ok_or(Error::OutOfBounds)?;
        let arguments = [old.0, old.1, element.align, size];
        let outcome = self.host.realloc(self.instance, self.allocator, arguments).await;
        let address = self.host.state.catch(outcome)? as u32;
        check_span(self.memory(), address, count as u32, element)?;
        Ok(address)
    }

    /// Copies a string, or a list of numbers.
    pub async fn bytes(&mut self, bytes: &[u8], element: Layout) -> Result<(), Error> {
        let count = bytes.len() >> element.size.trailing_zeros();
        let address = self.allocate(count, element).await?;
        self.memory().write(address, bytes)?;
        self.span(address, count as u32)
    }

    pub async fn list<'a, T: Value<'a>>(
        &mut self,
        elements: impl ExactSizeIterator<Item = T>,
    ) -> Result<(), Error> {
        let count = elements.len();
        let address = self.allocate(count, T::LAYOUT).await?;
        let outer = core::mem::replace(&mut self.cursor, Cursor::memory(address));
        for element in elements {
            self.lower(&element).await?;
        }
        self.cursor = outer;
        self.span(address, count as u32)
    }
}
