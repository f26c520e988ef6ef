//! Lists of anything but numbers.

use super::{Error, Guest, Layout, Scheduler, Sink, Source, Value};
use core::fmt;

/// A `list<T>`. The host makes one from a slice or a function. The guest's has been checked, and
/// is read in place, an element at a time.
#[derive(Clone, Copy)]
pub struct List<'a, T>(Elements<'a, T>);

#[derive(Clone, Copy)]
enum Elements<'a, T> {
    Slice(&'a [T]),
    Function { source: Erased, get: unsafe fn(Erased, usize) -> T, length: usize },
    Guest { guest: Guest<'a>, address: u32, length: usize },
}

/// A `&S` where `S: Sync`. A trait object would make `List` invariant in its lifetime.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Erased(core::ptr::NonNull<()>);

// SAFETY: it stands for a shared reference to something that is `Sync`.
unsafe impl Send for Erased {}
unsafe impl Sync for Erased {}

impl<'a, T> List<'a, T> {
    /// A list of these elements.
    pub const fn new(elements: &'a [T]) -> Self {
        Self(Elements::Slice(elements))
    }

    /// A list whose elements are made when they are needed, so that they may borrow from `source`.
    pub fn from_fn<S: Sync>(source: &'a S, length: usize, get: fn(&'a S, usize) -> T) -> Self {
        // SAFETY: a reference is passed as a `NonNull` is, and `get` is only ever given `source`.
        let get = unsafe {
            core::mem::transmute::<fn(&'a S, usize) -> T, unsafe fn(Erased, usize) -> T>(get)
        };
        let source = Erased(core::ptr::NonNull::from(source).cast());
        Self(Elements::Function { source, get, length })
    }

    pub(super) fn in_guest(guest: Guest<'a>, address: u32, length: usize) -> Self {
        Self(Elements::Guest { guest, address, length })
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        match self.0 {
            Elements::Slice(elements) => elements.len(),
            Elements::Function { length, .. } | Elements::Guest { length, .. } => length,
        }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl<'a, T: Value<'a>> List<'a, T> {
    /// The element at `index`.
    pub fn get(&self, index: usize) -> Option<T> {
        match self.0 {
            _ if index >= self.len() => None,
            Elements::Slice(elements) => elements.get(index).copied(),
            // SAFETY: `from_fn` paired them, and `'a` has not ended.
            Elements::Function { source, get, .. } => Some(unsafe { get(source, index) }),
            Elements::Guest { guest, address, .. } => {
                guest.read(address + index as u32 * T::LAYOUT.size)
            }
        }
    }

    /// The elements, in order.
    pub fn iter(&self) -> ListIter<'a, T> {
        ListIter { list: *self, next: 0 }
    }
}

/// The elements of a [`List`].
#[derive(Clone)]
pub struct ListIter<'a, T> {
    list: List<'a, T>,
    next: usize,
}

impl<'a, T: Value<'a>> Iterator for ListIter<'a, T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        self.list.get(self.next).inspect(|_| self.next += 1)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.list.len() - self.next, Some(self.list.len() - self.next))
    }
}

impl<'a, T: Value<'a>> ExactSizeIterator for ListIter<'a, T> {}

impl<'a, T: Value<'a>> IntoIterator for List<'a, T> {
    type Item = T;
    type IntoIter = ListIter<'a, T>;

    fn into_iter(self) -> ListIter<'a, T> {
        self.iter()
    }
}

impl<T> Default for List<'_, T> {
    fn default() -> Self {
        Self::new(&[])
    }
}

impl<'a, T> From<&'a [T]> for List<'a, T> {
    fn from(elements: &'a [T]) -> Self {
        Self::new(elements)
    }
}

impl<'a, T, const N: usize> From<&'a [T; N]> for List<'a, T> {
    fn from(elements: &'a [T; N]) -> Self {
        Self::new(elements)
    }
}

impl<'a, T: Value<'a> + fmt::Debug> fmt::Debug for List<'a, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(*self).finish()
    }
}

impl<'a, T: Value<'a> + PartialEq> PartialEq for List<'a, T> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(*other)
    }
}

impl<'a, T: Value<'a>> Value<'a> for List<'a, T> {
    const LAYOUT: Layout = Layout { is_lazy: true, ..Layout::SPAN };

    fn lift(from: &mut Source<'a, '_>) -> Result<Self, Error> {
        from.list()
    }

    async fn lower(&self, to: &mut Sink<'_, '_, impl Scheduler>) -> Result<(), Error> {
        to.list(self.iter()).await
    }
}
