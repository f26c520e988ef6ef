//! Strings, for a guest that uses UTF-8.

use super::{Error, Layout, Scheduler, Sink, Source, Value};

impl<'a> Value<'a> for &'a str {
    const LAYOUT: Layout = Layout::SPAN;

    fn lift(from: &mut Source<'a, '_>) -> Result<Self, Error> {
        let (address, length) = from.lift()?;
        str::from_utf8(from.bytes(address, length, Layout::scalar(1))?)
            .map_err(|_| Error::InvalidString)
    }

    async fn lower(&self, to: &mut Sink<'_, '_, impl Scheduler>) -> Result<(), Error> {
        to.bytes(self.as_bytes(), Layout::scalar(1)).await
    }
}
