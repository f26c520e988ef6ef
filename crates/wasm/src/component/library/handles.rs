//! Handles to resources: those that the guest holds, and the host's to the guest's resources.

use super::{Error, GUEST_HANDLES, HOST_HANDLES};

/// A `borrow<R>`: the resource is lent for one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Borrow<R>(pub R);

impl<R> core::ops::Deref for Borrow<R> {
    type Target = R;

    fn deref(&self) -> &R {
        &self.0
    }
}

/// The host's handle to one of the guest's resources. It is checked whenever it is used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Handle {
    instance: usize,
    index: u16,
    generation: u16,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    Free,
    Owned,
    /// Owned, and borrowed by the values that are being passed.
    Lent,
    /// Given away by the values that are being passed.
    Moved,
    Borrowed,
}

#[derive(Clone, Copy)]
struct Slot {
    status: Status,
    ty: u16,
    next_free: u16,
    generation: u16,
    /// It stays when the slot is freed, for a list to read later.
    rep: u32,
}

/// Indices count from 1, and the last that was freed is the first to be used again.
struct Table<const N: usize> {
    slots: [Slot; N],
    first_free: u16,
    used: u16,
}

impl<const N: usize> Table<N> {
    const EMPTY: Self = Self {
        slots: [Slot { status: Status::Free, ty: 0, next_free: 0, generation: 0, rep: 0 }; N],
        first_free: 0,
        used: 0,
    };

    fn position(index: u32) -> usize {
        usize::try_from(index.wrapping_sub(1)).unwrap_or(N)
    }

    fn slot(&self, index: u32) -> Result<&Slot, Error> {
        self.slots.get(Self::position(index)).ok_or(Error::InvalidHandle)
    }

    fn get(&mut self, ty: u16, index: u32) -> Result<&mut Slot, Error> {
        let slot = self.slots.get_mut(Self::position(index));
        slot.filter(|slot| slot.ty == ty && !matches!(slot.status, Status::Free | Status::Moved))
            .ok_or(Error::InvalidHandle)
    }

    fn add(&mut self, status: Status, ty: u16, rep: u32) -> Result<u32, Error> {
        let index =
            if self.first_free == 0 { u32::from(self.used) + 1 } else { self.first_free.into() };
        let slot = self.slots.get_mut(Self::position(index)).ok_or(Error::TooManyHandles)?;
        self.first_free = slot.next_free;
        self.used = self.used.max(index as u16);
        *slot = Slot { status, ty, next_free: 0, generation: slot.generation.wrapping_add(1), rep };
        Ok(index)
    }

    /// Frees a slot that has the status `from`.
    fn remove(&mut self, ty: u16, index: u32, from: Status, to: Status) -> Result<u32, Error> {
        let next_free = self.first_free;
        let slot = self.get(ty, index)?;
        if slot.status != from {
            return Err(Error::InvalidHandle);
        }
        (slot.status, slot.next_free) = (to, next_free);
        let rep = slot.rep;
        self.first_free = index as u16;
        Ok(rep)
    }

    fn lend(&mut self, ty: u16, index: u32) -> Result<u32, Error> {
        let slot = self.get(ty, index)?;
        if slot.status == Status::Owned {
            slot.status = Status::Lent;
        }
        Ok(slot.rep)
    }

    fn settle(&mut self) {
        for slot in self.slots.iter_mut().take(self.used.into()) {
            slot.status = match slot.status {
                Status::Lent => Status::Owned,
                Status::Moved => Status::Free,
                status => status,
            };
        }
    }
}

pub struct Handles {
    guest: Table<GUEST_HANDLES>,
    host: Table<HOST_HANDLES>,
    /// What tells this instance's handles from another's.
    instance: usize,
    borrows: u16,
    is_unsettled: bool,
}

impl Handles {
    pub fn new(instance: usize) -> Self {
        Self { guest: Table::EMPTY, host: Table::EMPTY, instance, borrows: 0, is_unsettled: false }
    }

    /// Gives the guest a handle that it owns.
    pub fn give(&mut self, ty: u16, rep: u32) -> Result<u32, Error> {
        self.guest.add(Status::Owned, ty, rep)
    }

    /// Gives the guest a handle that it must drop before it returns.
    pub fn lend(&mut self, ty: u16, rep: u32) -> Result<u32, Error> {
        let index = self.guest.add(Status::Borrowed, ty, rep)?;
        self.borrows += 1;
        Ok(index)
    }

    pub fn take(&mut self, ty: u16, index: u32) -> Result<u32, Error> {
        self.is_unsettled = true;
        self.guest.remove(ty, index, Status::Owned, Status::Moved)
    }

    pub fn borrow(&mut self, ty: u16, index: u32) -> Result<u32, Error> {
        self.is_unsettled = true;
        self.guest.lend(ty, index)
    }

    /// Moves one of the guest's own resources to the host's table.
    pub fn adopt(&mut self, ty: u16, index: u32) -> Result<Handle, Error> {
        let rep = self.guest.remove(ty, index, Status::Owned, Status::Free)?;
        let adopted = self.host.add(Status::Owned, ty, rep)?;
        self.guest.slots[index as usize - 1].rep = adopted;
        self.adopted(index)
    }

    /// What `take` or `borrow` gave, while nothing has been added since.
    pub fn taken(&self, index: u32) -> Result<u32, Error> {
        Ok(self.guest.slot(index)?.rep)
    }

    /// The same for `adopt`.
    pub fn adopted(&self, index: u32) -> Result<Handle, Error> {
        let index = self.taken(index)?;
        let generation = self.host.slot(index)?.generation;
        Ok(Handle { instance: self.instance, index: index as u16, generation })
    }

    fn host_index(&self, handle: Handle) -> Result<u32, Error> {
        let index = handle.index.into();
        let is_current = self.host.slot(index)?.generation == handle.generation;
        (is_current && handle.instance == self.instance)
            .then_some(index)
            .ok_or(Error::InvalidHandle)
    }

    /// Takes one of the guest's resources from the host, and gives its representation.
    pub fn surrender(&mut self, ty: u16, handle: Handle) -> Result<u32, Error> {
        self.host.remove(ty, self.host_index(handle)?, Status::Owned, Status::Free)
    }

    /// The representation of one that the host keeps.
    pub fn show(&mut self, ty: u16, handle: Handle) -> Result<u32, Error> {
        self.is_unsettled = true;
        self.host.lend(ty, self.host_index(handle)?)
    }

    /// Ends the passing of one list of values. Nothing can be dropped until that call is over.
    pub fn settle(&mut self) {
        if core::mem::take(&mut self.is_unsettled) {
            self.guest.settle();
            self.host.settle();
        }
    }

    /// `resource.rep`.
    pub fn rep(&mut self, ty: u16, index: u32) -> Result<u32, Error> {
        Ok(self.guest.get(ty, index)?.rep)
    }

    /// `resource.drop`. It gives the representation if that is to be destroyed.
    pub fn drop(&mut self, ty: u16, index: u32) -> Result<Option<u32>, Error> {
        let status = self.guest.get(ty, index)?.status;
        let rep = self.guest.remove(ty, index, status, Status::Free)?;
        self.borrows -= u16::from(status == Status::Borrowed);
        Ok((status != Status::Borrowed).then_some(rep))
    }

    pub fn has_borrows(&self) -> bool {
        self.borrows != 0
    }

    /// The type and representation of all that the guest owns, or failed to pass on.
    pub fn owned(&self) -> impl Iterator<Item = (u16, u32)> + '_ {
        let slots = self.guest.slots.iter();
        let owned = slots.filter(|slot| !matches!(slot.status, Status::Free | Status::Borrowed));
        owned.map(|slot| (slot.ty, slot.rep))
    }
}
