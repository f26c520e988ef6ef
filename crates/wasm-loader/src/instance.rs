//! Running an image.

mod asynchronous;

pub use asynchronous::AsyncHost;

use crate::abi::{
    Control, Extension, Header, ImportedFunction, TrapRecord, WASI_HOOKS, slot_count,
};
use crate::{AnyMemory, Backtrace, Error, Image, ImportName, Trap, trace};
use core::marker::PhantomData;
use core::ops::Range;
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

/// A function that the host offers, and that may call back into the module.
pub struct ReentrantImport<H> {
    /// The module that it is imported from.
    pub module: &'static str,
    /// Its name there.
    pub name: &'static str,
    /// Its type, as [`slot_count`] describes: `"ii:i"`.
    pub signature: &'static str,
    /// Takes the host's state, the instance, and the slots, where results replace arguments.
    #[expect(clippy::type_complexity, reason = "it reads best in place")]
    pub call: fn(&mut H, &mut Instance<'_, H>, &mut [u64]) -> Result<(), Trap>,
}

/// An [`Import`] or a [`ReentrantImport`].
pub trait Binding<H>: Sync + sealed::Sealed {
    /// Its module, name and signature.
    fn names(&self) -> [&'static str; 3];

    /// Runs it.
    fn call(
        &self,
        host: &mut H,
        instance: &mut Instance<'_, H>,
        slots: &mut [u64],
    ) -> Result<(), Trap>;
}

/// The number of slots is taken from the signature at each call, so that must never change.
mod sealed {
    pub trait Sealed {
        const TAKES_A_SLICE: bool;
    }
    impl<H> Sealed for super::Import<H> {
        const TAKES_A_SLICE: bool = true;
    }
    impl<H> Sealed for super::ReentrantImport<H> {
        const TAKES_A_SLICE: bool = false;
    }
}

impl<H> Binding<H> for Import<H> {
    fn names(&self) -> [&'static str; 3] {
        [self.module, self.name, self.signature]
    }

    fn call(
        &self,
        host: &mut H,
        instance: &mut Instance<'_, H>,
        slots: &mut [u64],
    ) -> Result<(), Trap> {
        (self.call)(host, instance.memory(), slots)
    }
}

impl<H> Binding<H> for ReentrantImport<H> {
    fn names(&self) -> [&'static str; 3] {
        [self.module, self.name, self.signature]
    }

    fn call(
        &self,
        host: &mut H,
        instance: &mut Instance<'_, H>,
        slots: &mut [u64],
    ) -> Result<(), Trap> {
        (self.call)(host, instance, slots)
    }
}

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
    /// The addresses that tasks may use.
    stack: Range<usize>,
    /// Null in an image from a compiler that recorded no traps.
    record: *mut TrapRecord,
    /// The address of the buffer for traps, or zero.
    trace: u32,
    borrows: PhantomData<(&'a mut [u64], &'a [Import<H>])>,
}

// SAFETY: it stands for unique borrows of RAM, and shared ones of the image and of imports that are
// `Sync`. It holds no `H`.
unsafe impl<H> Send for Instance<'_, H> {}

/// What the imports of a call in progress need.
struct Caller<'a, H> {
    host: *mut H,
    instance: Instance<'a, H>,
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
        // SAFETY: the conditions are the same.
        unsafe { self.instantiate_with(ram, imports, host, limits) }
    }

    /// As [`Self::instantiate`], for either kind of import.
    ///
    /// # Safety
    ///
    /// As for [`Self::instantiate`].
    pub unsafe fn instantiate_with<H>(
        self,
        ram: &'a mut [u64],
        imports: &'a [impl Binding<H>],
        host: &mut H,
        limits: Limits,
    ) -> Result<Instance<'a, H>, Error<'a>> {
        let size = size_of_val(ram);
        let mut instance = self.bind(ram, imports, limits.fuel)?;
        let arguments = [address(instance.start()), size, limits.stack];
        // SAFETY: the caller vouches for the code, and these are the arguments of `init`.
        unsafe { instance.run(host, self.place(self.field(Header::Init)), arguments) }?;
        Ok(instance)
    }

    fn place(self, place: usize) -> usize {
        address(self.bytes().as_ptr()) + place
    }

    fn bind<H, B: Binding<H>>(
        self,
        ram: &'a mut [u64],
        imports: &'a [B],
        fuel: u32,
    ) -> Result<Instance<'a, H>, Error<'a>> {
        if size_of_val(ram) < self.instance_size() {
            return Err(Trap::TooSmall.into());
        }
        let start = NonNull::from(ram).cast::<u8>();
        // SAFETY: `parse` checked that the imports and the control block lie within the instance.
        let context = unsafe { start.add(self.field(Header::ContextOffset)) };
        for (index, wanted) in self.imports().enumerate() {
            let matches = |import: &&B| {
                import.names().map(str::as_bytes) == [wanted.module, wanted.name, wanted.signature]
            };
            let (function, extra) = match imports.iter().find(matches) {
                Some(_) if B::TAKES_A_SLICE && self.is_paged() => return Err(Error::Paged),
                Some(import) => (call_import::<H, B> as *const (), address(import)),
                None if wanted.module == WASI_HOOKS.as_bytes()
                    && slot_count(wanted.signature) > 0 =>
                {
                    (deny as *const (), 0)
                }
                None => return Err(Error::Import(wanted)),
            };
            let slot = ImportedFunction {
                function: address(function) as u32,
                context: address(context.as_ptr()) as u32,
                extra: extra as u32,
            };
            // SAFETY: as above.
            unsafe { start.cast().add(index).write(slot) };
        }
        let record = self.extension(Extension::TrapRecord);
        let record =
            record.map_or(ptr::null_mut(), |below| context.as_ptr().wrapping_sub(below).cast());
        let mut instance =
            Instance { image: self, context, stack: 0..0, record, trace: 0, borrows: PhantomData };
        instance.set_fuel(fuel);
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
        let thunk = self.thunk(name, signature, slots)?;
        let arguments = [address(self.context.as_ptr()), address(slots.as_mut_ptr()), thunk];
        let enter = self.image.place(self.image.field(Header::Enter));
        // SAFETY: these are the arguments of `enter`, with enough slots.
        Ok(unsafe { self.run(host, enter, arguments) }?)
    }

    /// Calls the function that an import was bound to, as a plain call of the module would.
    pub fn call_import(
        &mut self,
        host: &mut H,
        import: ImportName<'_>,
        slots: &mut [u64],
    ) -> Result<(), Trap> {
        let index = (self.image.imports().position(|other| other == import))
            .filter(|_| slots.len() >= slot_count(import.signature))
            .ok_or(Trap::Host)?;
        // SAFETY: `bind` wrote this entry, and there are enough slots for its function.
        unsafe {
            let bound = self.start().cast::<ImportedFunction>().add(index).read();
            let arguments =
                [bound.context as usize, address(slots.as_mut_ptr()), bound.extra as usize];
            self.run(host, bound.function as usize, arguments)
        }
    }

    /// Puts back the stack pointer that C, Rust or AssemblyScript keeps in the module, which a trap
    /// leaves lowered. All else stays as it is. It is not for an import to call.
    pub fn reset_stack(&mut self) {
        if let Some(top) = self.image.extension(Extension::StackTop) {
            let offset = self.image.extension(Extension::StackPointer).unwrap_or(0);
            // SAFETY: the compiler says that the global is there.
            unsafe { self.start().add(offset).cast::<u32>().write(top as u32) }
        }
    }

    /// Has each trap copy the innermost frames of the native stack to `buffer`, for a back trace.
    pub fn record_traps(&mut self, buffer: &'a mut [u32]) {
        if let Some(recorder) = self.image.extension(Extension::Recorder) {
            self.trace = trace::prepare(buffer, self.image.place(recorder));
        }
    }

    /// Where the last trap happened, unless the image is from a compiler that recorded none.
    pub fn backtrace(&self) -> Option<Backtrace<'_>> {
        // SAFETY: the record is within the borrowed RAM, and the buffer is borrowed too.
        unsafe {
            Some(Backtrace::new(self.record.as_ref()?.address, self.image.place(0), self.trace))
        }
    }

    fn thunk(&self, name: &str, signature: &str, slots: &[u64]) -> Result<usize, Error<'a>> {
        let wanted = [name, signature].map(str::as_bytes);
        let export = (self.image.exports())
            .find(|export| [export.name, export.signature] == wanted)
            .filter(|export| slots.len() >= slot_count(export.signature))
            .ok_or(Error::Export)?;
        Ok(self.image.place(export.thunk))
    }

    /// The module's memory, as one slice.
    ///
    /// # Panics
    ///
    /// If the image [is paged](Image::is_paged). [`Self::any_memory`] serves both kinds.
    pub fn memory(&mut self) -> &mut [u8] {
        assert!(!self.image.is_paged(), "a paged memory is not one slice");
        // SAFETY: the instance is initialised, and borrowed for as long as the slice.
        unsafe { memory(self.context.as_ptr()) }
    }

    /// The module's memory, whether it is flat or paged.
    pub fn any_memory(&mut self) -> &mut AnyMemory {
        // SAFETY: as for `memory`.
        unsafe { AnyMemory::new(&raw mut (*self.control()).memory) }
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

    fn start(&self) -> *mut u8 {
        self.context.as_ptr().wrapping_sub(self.image.field(Header::ContextOffset))
    }

    /// A handle for an import, which may do with it what it likes. This one rests meanwhile.
    fn lend(&mut self) -> Instance<'_, H> {
        Instance { stack: self.stack.clone(), ..*self }
    }

    unsafe fn run(&mut self, host: &mut H, code: usize, arguments: [usize; 3]) -> Result<(), Trap> {
        let (control, record, buffer) = (self.control(), self.record, self.trace);
        let mut caller = Caller { host, instance: self.lend() };
        // SAFETY: the control block is within the borrowed RAM, and the caller vouches for the rest.
        Trap::check(unsafe {
            let outer = mem::replace(&mut (*control).user, address(&raw mut caller) as u32);
            let status = trace::recording(record, buffer, || call_entry(code, arguments));
            (*control).user = outer;
            status
        })
    }
}

unsafe fn call_entry(code: usize, [a, b, c]: [usize; 3]) -> usize {
    // SAFETY: the caller gives the arguments that the entry point takes.
    unsafe { mem::transmute::<*const u8, Entry>(ptr::with_exposed_provenance(code))(a, b, c) }
}

unsafe fn memory<'a>(context: *mut u8) -> &'a mut [u8] {
    // SAFETY: the first memory starts at the context, and the control block holds its size.
    unsafe { slice::from_raw_parts_mut(context, (*control(context)).memory.size as usize) }
}

unsafe extern "C" fn call_import<H, B: Binding<H>>(
    context: *mut u8,
    slots: *mut u64,
    import: &B,
) -> usize {
    // SAFETY: `run` stored the host's state, the module is suspended, and its code gives as many
    // slots as the signature needs, with every one of them written.
    let result = unsafe {
        let caller: &mut Caller<'_, H> =
            &mut *ptr::with_exposed_provenance_mut((*control(context)).user as usize);
        let slots = slice::from_raw_parts_mut(slots, slot_count(import.names()[2].as_bytes()));
        import.call(&mut *caller.host, &mut caller.instance.lend(), slots)
    };
    result.err().map_or(0, |trap| trap as usize)
}

/// Stands for a hook of WASI's that the host has left out.
unsafe extern "C" fn deny(_context: *mut u8, slots: *mut u64, _extra: usize) -> usize {
    // SAFETY: `bind` checked that there is a slot.
    unsafe { slots.write(u64::MAX) };
    0
}
