//! Running an image.

use crate::abi::{Control, Header, ImportedFunction, slot_count};
use crate::{Error, Image, Trap};
use core::marker::PhantomData;
use core::ptr::{self, NonNull};
use core::{mem, slice};

/// A function that the host offers. `H` is the host's state.
pub struct Import<H> {
    /// The module that it is imported from.
    pub module: &'static str,
    /// Its name there.
    pub name: &'static str,
    /// Its type, as [`slot_count`] describes: `"ii:i"`.
    pub signature: &'static str,
    /// What runs when the module calls it.
    pub call: HostFunction<H>,
}

/// Takes the host's state, the module's memory, and the slots, where results replace arguments.
pub type HostFunction<H> = fn(&mut H, &mut [u8], &mut [u64]) -> Result<(), Trap>;

/// What an instance may use.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The bytes of native stack for each call. The host's own functions need more on top.
    pub stack: usize,
    /// The fuel to start with, if the module was compiled to burn it.
    pub fuel: u32,
}

/// A running module, which borrows its image and its RAM.
pub struct Instance<'a, H> {
    image: Image<'a>,
    context: NonNull<u8>,
    borrows: PhantomData<(&'a mut [u64], &'a [Import<H>])>,
}

/// Stops an instance from an interrupt handler, if its module was compiled to be interruptible.
#[derive(Clone, Copy)]
pub struct Interrupter<'a>(NonNull<u32>, PhantomData<&'a ()>);

// SAFETY: it only ever makes one volatile store, to a word that nothing holds a reference to.
unsafe impl Send for Interrupter<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Interrupter<'_> {}

impl Interrupter<'_> {
    /// Makes the call in progress, or else the next, end with [`Trap::Interrupted`].
    pub fn interrupt(self) {
        // SAFETY: the instance's RAM is borrowed for as long as `self` lives.
        unsafe { self.0.write_volatile(1) }
    }
}

type Entry = unsafe extern "C" fn(usize, usize, usize) -> usize;

fn address<T>(pointer: *const T) -> usize {
    pointer.expose_provenance()
}

fn control(context: *mut u8) -> *mut Control {
    context.cast::<Control>().wrapping_sub(1)
}

impl<'a> Image<'a> {
    /// Makes an instance in `ram`, and runs its start function.
    ///
    /// # Safety
    ///
    /// The image must be one that the compiler wrote, in memory that this processor can execute.
    /// No `funcref` may be given to the instance but those that it gave out.
    pub unsafe fn instantiate<H>(
        self,
        ram: &'a mut [u64],
        imports: &'a [Import<H>],
        host: &mut H,
        limits: Limits,
    ) -> Result<Instance<'a, H>, Error<'a>> {
        let size = size_of_val(ram);
        if size < self.instance_size() {
            return Err(Trap::TooSmall.into());
        }
        let start = NonNull::from(ram).cast::<u8>();
        // SAFETY: `parse` checked that the imports and the control block lie within the instance.
        let context = unsafe { start.add(self.field(Header::ContextOffset)) };
        for (index, wanted) in self.imports().enumerate() {
            let matches = |import: &&Import<H>| {
                [import.module, import.name, import.signature].map(str::as_bytes)
                    == [wanted.module, wanted.name, wanted.signature]
            };
            let import = imports.iter().find(matches).ok_or(Error::Import(wanted))?;
            let slot = ImportedFunction {
                function: address(call_import::<H> as *const ()) as u32,
                context: address(context.as_ptr()) as u32,
                extra: address(import) as u32,
            };
            // SAFETY: as above.
            unsafe { start.cast().add(index).write(slot) };
        }
        let mut instance = Instance { image: self, context, borrows: PhantomData };
        instance.set_fuel(limits.fuel);
        // SAFETY: the caller vouches for the code, and these are the arguments of `init`.
        unsafe { instance.run(host, Header::Init, [address(start.as_ptr()), size, limits.stack]) }?;
        Ok(instance)
    }
}

impl<'a, H> Instance<'a, H> {
    /// Calls an export. Its arguments are in `slots`, and its results replace them.
    ///
    /// An exported global is read by a call with no arguments, such as `":i"`, and a mutable one is
    /// written by a call with no results, such as `"i:"`.
    pub fn call(
        &mut self,
        host: &mut H,
        name: &str,
        signature: &str,
        slots: &mut [u64],
    ) -> Result<(), Error<'a>> {
        let wanted = [name, signature].map(str::as_bytes);
        let export = (self.image.exports())
            .find(|export| [export.name, export.signature] == wanted)
            .filter(|export| slots.len() >= slot_count(export.signature))
            .ok_or(Error::Export)?;
        let thunk = address(self.image.bytes().as_ptr()) + export.thunk;
        let arguments = [address(self.context.as_ptr()), address(slots.as_mut_ptr()), thunk];
        // SAFETY: these are the arguments of `enter`, with enough slots.
        Ok(unsafe { self.run(host, Header::Enter, arguments) }?)
    }

    /// The module's memory.
    pub fn memory(&mut self) -> &mut [u8] {
        // SAFETY: the instance is initialised, and borrowed for as long as the slice.
        unsafe { memory(self.context.as_ptr()) }
    }

    /// The fuel that is left.
    pub fn fuel(&self) -> u32 {
        // SAFETY: the control block is within the borrowed RAM.
        unsafe { (*self.control()).fuel }
    }

    /// Sets the fuel for the calls to come.
    pub fn set_fuel(&mut self, fuel: u32) {
        // SAFETY: the control block is within the borrowed RAM.
        unsafe { (*self.control()).fuel = fuel }
    }

    /// A handle with which an interrupt handler can stop this instance.
    pub fn interrupter(&self) -> Interrupter<'a> {
        // SAFETY: the control block is within the borrowed RAM, which is not at address zero.
        let flag = unsafe { NonNull::new_unchecked(&raw mut (*self.control()).interrupt) };
        Interrupter(flag, PhantomData)
    }

    fn control(&self) -> *mut Control {
        control(self.context.as_ptr())
    }

    unsafe fn run(
        &mut self,
        host: &mut H,
        entry: Header,
        [a, b, c]: [usize; 3],
    ) -> Result<(), Trap> {
        let code = self.image.bytes().as_ptr().wrapping_add(self.image.field(entry));
        // SAFETY: the caller gives the arguments that the entry point takes.
        Trap::check(unsafe {
            (*self.control()).user = address(ptr::from_mut(host)) as u32;
            mem::transmute::<*const u8, Entry>(code)(a, b, c)
        })
    }
}

unsafe fn memory<'a>(context: *mut u8) -> &'a mut [u8] {
    // SAFETY: the first memory starts at the context, and the control block holds its size.
    unsafe { slice::from_raw_parts_mut(context, (*control(context)).memory.size as usize) }
}

unsafe extern "C" fn call_import<H>(
    context: *mut u8,
    slots: *mut u64,
    import: &Import<H>,
) -> usize {
    // SAFETY: `run` stored the host's state, the module is suspended, and its code gives as many
    // slots as the signature needs, with every one of them written.
    let result = unsafe {
        let host = &mut *ptr::with_exposed_provenance_mut((*control(context)).user as usize);
        let slots = slice::from_raw_parts_mut(slots, slot_count(import.signature.as_bytes()));
        (import.call)(host, memory(context), slots)
    };
    result.err().map_or(0, |trap| trap as usize)
}
