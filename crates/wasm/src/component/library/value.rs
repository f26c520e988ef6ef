//! The types that cross the boundary, but for a world's own records and variants.

use super::{Error, Layout, Scheduler, Sink, Source, layout};

/// A type of the component model. What is lifted borrows the guest's memory for `'a`.
pub trait Value<'a>: Copy {
    #[doc(hidden)]
    const LAYOUT: Layout;

    #[doc(hidden)]
    fn lift(from: &mut Source<'a, '_>) -> Result<Self, Error>;

    #[doc(hidden)]
    async fn lower(&self, to: &mut Sink<'_, '_, impl Scheduler>) -> Result<(), Error>;
}

/// Implements [`Value`] for a type that is one core value.
macro_rules! scalar {
    ($ty:ty, $layout:expr, |$from:ident| $lift:expr, |$value:ident, $to:ident| $lower:expr) => {
        impl<'a> Value<'a> for $ty {
            const LAYOUT: Layout = $layout;

            fn lift($from: &mut Source<'a, '_>) -> Result<Self, Error> {
                $lift
            }

            async fn lower(&self, $to: &mut Sink<'_, '_, impl Scheduler>) -> Result<(), Error> {
                let $value = *self;
                let bits = $lower;
                $to.scalar(const { $layout.size }, u64::from(bits))
            }
        }
    };
}

/// A list of numbers is a slice, since they are laid out alike on both sides.
macro_rules! numbers {
    ($($ty:ty, $size:literal: $lift:expr, $lower:expr;)*) => {$(
        scalar!($ty, Layout::scalar($size), |from| from.scalar($size).map($lift), |value, to| $lower(value));

        impl<'a> Value<'a> for &'a [$ty] {
            const LAYOUT: Layout = Layout::SPAN;

            fn lift(from: &mut Source<'a, '_>) -> Result<Self, Error> {
                let (address, count) = from.lift()?;
                // SAFETY: any bits are a number.
                match unsafe { from.bytes(address, count, Layout::scalar($size))?.align_to() } {
                    ([], numbers, []) => Ok(numbers),
                    _ => Err(Error::Misaligned),
                }
            }

            async fn lower(&self, to: &mut Sink<'_, '_, impl Scheduler>) -> Result<(), Error> {
                // SAFETY: a number has no padding.
                let bytes = unsafe { core::slice::from_raw_parts(self.as_ptr().cast(), size_of_val(*self)) };
                to.bytes(bytes, Layout::scalar($size)).await
            }
        }
    )*};
}

// A narrow signed integer is extended to 32 bits, and any core value is zero above its own.
numbers! {
    u8, 1: |bits| bits as u8, u32::from;
    u16, 2: |bits| bits as u16, u32::from;
    u32, 4: |bits| bits as u32, u64::from;
    u64, 8: |bits| bits, core::convert::identity;
    i8, 1: |bits| bits as i8, |value| value as u32;
    i16, 2: |bits| bits as i16, |value| value as u32;
    i32, 4: |bits| bits as i32, i32::cast_unsigned;
    i64, 8: |bits| bits as i64, i64::cast_unsigned;
    f32, 4: |bits| f32::from_bits(bits as u32), f32::to_bits;
    f64, 8: f64::from_bits, f64::to_bits;
}

scalar!(bool, Layout::scalar(1), |from| Ok(from.scalar(1)? as u32 != 0), |value, to| value);
scalar!(
    char,
    Layout::scalar(4).checked(),
    |from| char::from_u32(from.lift()?).ok_or(Error::InvalidChar),
    |value, to| value
);

/// Implements [`Value`] for the handles of one of the host's resources.
macro_rules! host_resource {
    ($name:path, $ty:literal) => {
        scalar!(
            $name,
            Layout::scalar(4).checked(),
            |from| from.take($ty).map($name),
            |value, to| { to.handles().give($ty, value.0)? }
        );
        scalar!(
            Borrow<$name>,
            Layout::scalar(4).checked(),
            |from| from.borrow($ty).map($name).map(Borrow),
            |value, to| to.handles().lend($ty, value.0.0)?
        );
    };
}

/// The same for one of the guest's. No import can name it, and no result holds a borrow.
macro_rules! guest_resource {
    ($name:path, $ty:literal) => {
        scalar!(
            $name,
            Layout::scalar(4).checked(),
            |from| from.adopt($ty).map($name),
            |value, to| {
                let rep = to.handles().surrender($ty, value.0)?;
                to.handles().give($ty, rep)?
            }
        );
        scalar!(
            Borrow<$name>,
            Layout::scalar(4).checked(),
            |_from| Err(Error::InvalidHandle),
            |value, to| to.handles().show($ty, value.0.0)?
        );
    };
}

/// Implements a set of flags, for a struct that wraps a `u32`. Unknown bits are dropped.
macro_rules! flags {
    ($name:path, $count:literal) => {
        impl $name {
            /// No flag.
            pub const fn empty() -> Self {
                Self(0)
            }

            /// Every flag.
            pub const fn all() -> Self {
                Self(u32::MAX >> (32 - $count))
            }

            /// The flags with these bits, of which the first is bit 0.
            pub const fn from_bits_truncate(bits: u32) -> Self {
                Self(bits & Self::all().0)
            }

            /// A bit for each flag.
            pub const fn bits(self) -> u32 {
                self.0
            }

            /// Whether all of `other` are set.
            pub const fn contains(self, other: Self) -> bool {
                self.0 & other.0 == other.0
            }
        }

        flags!($name, BitOr bitor BitOrAssign bitor_assign |, BitAnd bitand BitAndAssign bitand_assign &);

        impl core::ops::Not for $name {
            type Output = Self;

            fn not(self) -> Self {
                Self::from_bits_truncate(!self.0)
            }
        }

        scalar!(
            $name,
            Layout::bits($count),
            |from| Ok(Self::from_bits_truncate(from.scalar(Layout::bits($count).size)? as u32)),
            |value, to| value.0
        );
    };
    ($name:path, $($binary:ident $apply:ident $assigning:ident $assign:ident $operator:tt),*) => {$(
        impl core::ops::$binary for $name {
            type Output = Self;

            fn $apply(self, other: Self) -> Self {
                Self(self.0 $operator other.0)
            }
        }

        impl core::ops::$assigning for $name {
            fn $assign(&mut self, other: Self) {
                *self = *self $operator other;
            }
        }
    )*};
}

/// Implements [`Value`] for a record or a tuple. The braces hold its generic parameters.
macro_rules! record {
    ({$($generic:ident)*} $ty:ty { $($field:tt: $field_type:ty,)* } |$from:ident| $lift:expr) => {
        impl<'a, $($generic: Value<'a>),*> Value<'a> for $ty {
            const LAYOUT: Layout = Layout::record(&[$(layout::<$field_type>()),*]);

            fn lift($from: &mut Source<'a, '_>) -> Result<Self, Error> {
                Ok($lift)
            }

            async fn lower(&self, _to: &mut Sink<'_, '_, impl Scheduler>) -> Result<(), Error> {
                $(_to.lower(&self.$field).await?;)*
                Ok(())
            }
        }
    };
    ({$($generic:ident)*} $ty:ty { $($field:tt: $field_type:ty,)* }) => {
        record!({$($generic)*} $ty { $($field: $field_type,)* } |from| Self { $($field: from.lift()?),* });
    };
}

macro_rules! tuple {
    ($($field:tt: $ty:ident),*) => {
        record!({$($ty)*} ($($ty,)*) { $($field: $ty,)* } |_from| ($(_from.lift::<$ty>()?,)*));
    };
}

/// Implements [`Value`] for a variant, an enum, an option or a result.
macro_rules! variant {
    ({$($generic:ident)*} $ty:ty, $cases:literal { $($tag:literal $case:ident $(($value:ident: $payload:ty))?,)* }) => {
        impl<'a, $($generic: Value<'a>),*> Value<'a> for $ty {
            const LAYOUT: Layout = Layout::variant($cases, &[$($(layout::<$payload>(),)?)*]);

            fn lift(from: &mut Source<'a, '_>) -> Result<Self, Error> {
                match from.tag($cases, layout::<Self>())? {
                    $($tag => Ok(Self::$case $((from.lift::<$payload>()?))?),)*
                    _ => Err(Error::InvalidTag),
                }
            }

            async fn lower(&self, to: &mut Sink<'_, '_, impl Scheduler>) -> Result<(), Error> {
                let tag = match self { $(Self::$case { .. } => $tag,)* };
                to.tag(tag, $cases, layout::<Self>())?;
                match self {
                    $($(Self::$case($value) => to.lower($value).await,)?)*
                    _ => Ok(()),
                }
            }
        }
    };
}

tuple!();
tuple!(0: A, 1: B);
variant!({T} Option<T>, 2 { 0 None, 1 Some(value: T), });
variant!({T E} Result<T, E>, 2 { 0 Ok(value: T), 1 Err(value: E), });
