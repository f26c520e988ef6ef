//! Why a call into a module did not return.

use core::fmt;

macro_rules! traps {
    ($($name:ident = $code:literal, $text:literal;)*) => {
        /// Why a call into a module did not return. The numbers never change, and zero is success.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum Trap {
            $(#[doc = concat!("\"", $text, "\"")] $name = $code,)*
        }

        impl Trap {
            /// Every kind, in order.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// What happened, in the specification's words where it has some.
            pub const fn message(self) -> &'static str {
                match self {
                    $(Self::$name => $text,)*
                }
            }
        }
    };
}

traps! {
    Unreachable = 1, "unreachable";
    MemoryOutOfBounds = 2, "out of bounds memory access";
    TableOutOfBounds = 3, "out of bounds table access";
    NullFunction = 4, "uninitialized element";
    SignatureMismatch = 5, "indirect call type mismatch";
    DivisionByZero = 6, "integer divide by zero";
    IntegerOverflow = 7, "integer overflow";
    InvalidConversion = 8, "invalid conversion to integer";
    StackOverflow = 9, "call stack exhausted";
    OutOfFuel = 10, "out of fuel";
    Interrupted = 11, "interrupted";
    Host = 12, "stopped by the host";
    TooSmall = 13, "the instance or an import is too small";
    OutOfRam = 14, "out of RAM";
    Exit = 15, "the module exited";
}

impl Trap {
    /// What a status from compiled code means. A number that names no kind came from the host.
    pub fn check(status: usize) -> Result<(), Self> {
        match status.checked_sub(1) {
            None => Ok(()),
            Some(index) => Err(Self::ALL.get(index).copied().unwrap_or(Self::Host)),
        }
    }
}

impl fmt::Display for Trap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl core::error::Error for Trap {}
