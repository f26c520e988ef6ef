//! Strings, for a guest that uses UTF-16, or Latin-1 where that is enough.

use super::{Error, GuestMemory, HAS_LATIN1, Layout, Scheduler, Sink, Source, Value};
use core::fmt::{self, Write};

/// Set in the length of a string that could have been in Latin-1, and is not.
const UTF16_TAG: u32 = 1 << 31;
const UNIT: Layout = Layout::scalar(2);
/// Latin-1 is aligned as UTF-16 is.
const BYTE: Layout = Layout { size: 1, ..UNIT };

/// A string. The host makes one from a `&str`. The guest's has been checked, and is read in place.
#[derive(Clone, Copy)]
pub struct Str<'a>(Text<'a>);

#[derive(Clone, Copy)]
enum Text<'a> {
    Utf8(&'a str),
    Utf16(&'a [u8]),
    Latin1(&'a [u8]),
}

fn decode(bytes: &[u8]) -> impl Iterator<Item = Option<char>> + '_ {
    let units = bytes.chunks_exact(2).map(|unit| u16::from_le_bytes([unit[0], unit[1]]));
    char::decode_utf16(units).map(Result::ok)
}

impl<'a> Str<'a> {
    /// A string with this text.
    pub const fn new(text: &'a str) -> Self {
        Self(Text::Utf8(text))
    }

    /// Its characters.
    pub fn chars(self) -> impl Iterator<Item = char> + 'a {
        let (utf8, utf16, latin1): (&str, &[u8], &[u8]) = match self.0 {
            Text::Utf8(text) => (text, &[], &[]),
            Text::Utf16(bytes) => ("", bytes, &[]),
            Text::Latin1(bytes) => ("", &[], bytes),
        };
        utf8.chars().chain(decode(utf16).flatten()).chain(latin1.iter().copied().map(char::from))
    }
}

impl<'a> From<&'a str> for Str<'a> {
    fn from(text: &'a str) -> Self {
        Self::new(text)
    }
}

impl PartialEq for Str<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.chars().eq(other.chars())
    }
}

impl fmt::Display for Str<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.chars().try_for_each(|it| f.write_char(it))
    }
}

impl fmt::Debug for Str<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        self.chars().flat_map(char::escape_debug).try_for_each(|it| f.write_char(it))?;
        f.write_char('"')
    }
}

impl<'a> Value<'a> for Str<'a> {
    const LAYOUT: Layout = Layout::SPAN;

    fn lift(from: &mut Source<'a, '_>) -> Result<Self, Error> {
        let (address, length): (u32, u32) = from.lift()?;
        if HAS_LATIN1 && length & UTF16_TAG == 0 {
            return Ok(Self(Text::Latin1(from.bytes(address, length, BYTE)?)));
        }
        let units = if HAS_LATIN1 { length - UTF16_TAG } else { length };
        let bytes = from.bytes(address, units, UNIT)?;
        let is_valid = decode(bytes).all(|it| it.is_some());
        is_valid.then_some(Self(Text::Utf16(bytes))).ok_or(Error::InvalidString)
    }

    /// The guest sees the calls of `realloc` that the ABI lays down for a source in UTF-8.
    async fn lower(&self, to: &mut Sink<'_, '_, impl Scheduler>) -> Result<(), Error> {
        let most: usize = self.chars().map(char::len_utf8).sum();
        let (mut address, mut room, mut count) = (0, 0, 0);
        if HAS_LATIN1 {
            (address, room) = (to.allocate(most, BYTE).await?, most as u32);
            for byte in self.chars().map_while(|it| u8::try_from(it).ok()) {
                to.memory().write(address + count, &[byte])?;
                count += 1;
            }
        }
        let is_latin1 = HAS_LATIN1 && count as usize == self.chars().count();
        if !is_latin1 {
            address = to.reallocate((address, room), most, UNIT).await?;
            room = 2 * most as u32;
            for index in (0..count).rev() {
                let mut unit = [0; 2];
                to.memory().read(address + index, &mut unit[..1])?;
                to.memory().write(address + 2 * index, &unit)?;
            }
            for character in self.chars().skip(count as usize) {
                for unit in character.encode_utf16(&mut [0; 2]) {
                    to.memory().write(address + 2 * count, &unit.to_le_bytes())?;
                    count += 1;
                }
            }
        }
        if (count as usize) < most {
            let element = if is_latin1 { BYTE } else { UNIT };
            address = to.reallocate((address, room), count as usize, element).await?;
        }
        to.span(address, if HAS_LATIN1 && !is_latin1 { count | UTF16_TAG } else { count })
    }
}
