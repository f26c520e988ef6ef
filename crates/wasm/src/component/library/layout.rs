//! Where the parts of a value are: in the guest's memory, or flattened into core values.

use super::{Error, GuestMemory, Memory, Value};

/// The most core values that are passed as such. Any more go through memory.
pub const MOST_FLAT_PARAMETERS: u32 = 16;
pub const MOST_FLAT_RESULTS: u32 = 1;

#[derive(Clone, Copy)]
pub struct Layout {
    pub size: u32,
    pub align: u32,
    /// The core values that it flattens to.
    pub flat: u32,
    /// Whether some bits are no value of the type, or lifting it has an effect.
    pub is_checked: bool,
    /// Whether it holds a `List` that reads its elements when they are asked for.
    pub is_lazy: bool,
}

pub const fn layout<'a, T: Value<'a>>() -> Layout {
    T::LAYOUT
}

const fn max(a: u32, b: u32) -> u32 {
    if a > b { a } else { b }
}

impl Layout {
    pub const NOTHING: Self =
        Self { size: 0, align: 1, flat: 0, is_checked: false, is_lazy: false };
    /// A pointer and a length.
    pub const SPAN: Self = Self { size: 8, flat: 2, ..Self::scalar(4).checked() };

    pub const fn scalar(size: u32) -> Self {
        Self { size, align: size, flat: 1, ..Self::NOTHING }
    }

    pub const fn checked(self) -> Self {
        Self { is_checked: true, ..self }
    }

    /// The smallest integer that holds so many bits.
    pub const fn bits(count: u32) -> Self {
        Self::scalar(count.div_ceil(8).next_power_of_two())
    }

    pub const fn tag(cases: u32) -> Self {
        Self::bits(cases.next_power_of_two().ilog2()).checked()
    }

    /// What holds both, one over the other.
    const fn or(self, other: Self) -> Self {
        Self {
            size: max(self.size, other.size),
            align: max(self.align, other.align),
            flat: max(self.flat, other.flat),
            is_checked: self.is_checked || other.is_checked,
            is_lazy: self.is_lazy || other.is_lazy,
        }
    }

    pub const fn record(mut fields: &[Self]) -> Self {
        let mut all = Self::NOTHING;
        while let [field, rest @ ..] = fields {
            let size = all.size.next_multiple_of(field.align) + field.size;
            (all, fields) = (Self { size, flat: all.flat + field.flat, ..all.or(*field) }, rest);
        }
        Self { size: all.size.next_multiple_of(all.align), ..all }
    }

    pub const fn variant(cases: u32, mut payloads: &[Self]) -> Self {
        let mut any = Self::NOTHING;
        while let [payload, rest @ ..] = payloads {
            (any, payloads) = (any.or(*payload), rest);
        }
        Self::record(&[Self::tag(cases), any])
    }
}

/// A place in the guest's memory, or among core values.
#[derive(Clone, Copy)]
pub struct Cursor {
    pub at: u32,
    pub is_flat: bool,
}

impl Cursor {
    pub const FLAT: Self = Self { at: 0, is_flat: true };

    pub fn memory(at: u32) -> Self {
        Self { at, is_flat: false }
    }

    pub fn align(&mut self, align: u32) {
        if !self.is_flat {
            self.at = self.at.wrapping_add(align - 1) & !(align - 1);
        }
    }

    /// Gives the start of the next value, and goes past its end.
    pub fn take(&mut self, layout: Layout) -> u32 {
        self.align(layout.align);
        let start = self.at;
        self.at = start.wrapping_add(if self.is_flat { layout.flat } else { layout.size });
        start
    }
}

/// Checks a pointer from the guest to `count` values, and gives their size.
pub fn check_span(memory: &Memory, address: u32, count: u32, layout: Layout) -> Result<u32, Error> {
    if address & (layout.align - 1) != 0 {
        return Err(Error::Misaligned);
    }
    let room = memory.size().checked_sub(address).ok_or(Error::OutOfBounds)?;
    count.checked_mul(layout.size).filter(|&size| size <= room).ok_or(Error::OutOfBounds)
}
