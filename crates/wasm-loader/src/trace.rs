// Where a trap happened. Generated bindings hold a copy of this file, so it names nothing outside
// itself.

use core::fmt;

/// Two words of an instance, which `init` clears.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct TrapRecord {
    /// Where the last trap's call to its handler would have returned to.
    pub address: u32,
    /// The address of the host's [`Trace`], or zero.
    pub trace: u32,
}

/// The start of a buffer, to the rest of which a trap copies the native stack, innermost frame first.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Trace {
    /// The module's routine that does so.
    pub recorder: u32,
    /// The bytes in the rest.
    pub capacity: u32,
    /// [`TrapRecord::address`], as it was then.
    pub address: u32,
    /// The trap's number.
    pub status: u32,
    /// The bytes of stack that the call had taken, which may be more than were copied.
    pub depth: u32,
}

/// Where a trap happened. It displays as one word, which `clif-mcu trap` turns into a back trace.
#[derive(Clone, Copy, Debug)]
pub struct Backtrace<'a> {
    address: u32,
    base: u32,
    stack: Option<(&'a Trace, &'a [u8])>,
}

impl Backtrace<'_> {
    /// `trace` must be zero, or have come from [`prepare`] and be borrowed as long as the result.
    pub(super) unsafe fn new(address: u32, base: usize, trace: u32) -> Self {
        let trace = core::ptr::with_exposed_provenance::<Trace>(trace as usize);
        // SAFETY: the buffer starts with a `Trace`, and has `capacity` bytes after that.
        let stack = unsafe { trace.as_ref() }.filter(|it| it.address == address).map(|it| unsafe {
            (
                it,
                core::slice::from_raw_parts(
                    trace.add(1).cast(),
                    it.depth.min(it.capacity) as usize,
                ),
            )
        });
        Self { address, base: base as u32, stack }
    }

    /// The native address, counted from the start of an image if the module is one. By itself it
    /// tells `clif-mcu trap` the innermost frame.
    pub fn address(&self) -> u32 {
        self.address.wrapping_sub(self.base)
    }
}

impl fmt::Display for Backtrace<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:x}", self.address())?;
        let Some((trace, bytes)) = self.stack else { return Ok(()) };
        write!(f, ":{:x}:{:x}:{:x}:", self.base, trace.status, trace.depth)?;
        bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

/// Makes a buffer a [`Trace`] and gives its address, or zero if it is too small.
pub(super) fn prepare(buffer: &mut [u32], recorder: usize) -> u32 {
    let Some((header, rest)) = buffer.split_first_chunk_mut() else { return 0 };
    *header = [recorder as u32, core::mem::size_of_val(rest) as u32, 0, 0, 0];
    buffer.as_mut_ptr().expose_provenance() as u32
}

/// Runs the module's code with a trace in place. No instance keeps the address any longer, as the
/// buffer may be borrowed for less time than the instance.
#[inline(always)]
pub(super) unsafe fn recording<T>(
    record: *mut TrapRecord,
    trace: u32,
    run: impl FnOnce() -> T,
) -> T {
    // SAFETY: the caller gives null, or the record of an instance that it has borrowed.
    let swap =
        |trace| unsafe { record.as_mut() }.map_or(0, |it| core::mem::replace(&mut it.trace, trace));
    let outer = swap(trace);
    let result = run();
    swap(outer);
    result
}
