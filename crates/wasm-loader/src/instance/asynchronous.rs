//! Calls that can be suspended, as futures.

use super::{Binding, Instance, Limits, address, call_entry};
use crate::abi::{Extension, Header, slot_count};
use crate::task::{self, Call, Event, Resume};
use crate::{Cpu, Error, Image, ImportName, Trap, trace};
use core::{mem, ptr, slice};

/// What an `async` call waits for. All of it runs on the host's own stack, as part of the call's
/// future. An error ends the call with that trap.
#[expect(async_fn_in_trait, reason = "a future is `Send` if its host's futures are")]
pub trait AsyncHost<H = Self> {
    /// The module calls an import. Its arguments are in `slots`, and its results replace them.
    /// [`Instance::call_import`] passes one that need not wait to the function that it was bound to.
    async fn import(
        &mut self,
        instance: &mut Instance<'_, H>,
        import: ImportName<'_>,
        slots: &mut [u64],
    ) -> Result<(), Trap>;

    /// The fuel has run out. Gives more, perhaps after other work has had its turn.
    async fn refuel(&mut self) -> Result<u32, Trap> {
        Err(Trap::OutOfFuel)
    }

    /// The module has seen its interrupt flag, and cleared it.
    async fn interrupted(&mut self) -> Result<(), Trap> {
        Err(Trap::Interrupted)
    }
}

impl<'a> Image<'a> {
    /// Makes an instance whose start function, and whose `async` calls, run on `stack`.
    ///
    /// # Safety
    ///
    /// As for [`Self::instantiate`].
    pub async unsafe fn instantiate_async<H: 'a>(
        self,
        ram: &'a mut [u64],
        stack: &'a mut [u64],
        imports: &'a [impl Binding<H>],
        host: &mut impl AsyncHost<H>,
        limits: Limits,
    ) -> Result<Instance<'a, H>, Error<'a>> {
        let start = self.place(self.extension(Extension::Start).ok_or(Error::NotSuspendable)?);
        let size = size_of_val(ram);
        let mut instance = self.bind(ram, imports, limits.fuel)?;
        instance.set_stack(stack);
        // SAFETY: these are the arguments of `init`, which with no stack only clears the instance.
        unsafe {
            call_entry(self.place(self.field(Header::Init)), [address(instance.start()), size, 0])
        };
        instance.run_task(host, start, &mut [size as u64, limits.stack as u64]).await?;
        Ok(instance)
    }
}

impl<'a, H> Instance<'a, H> {
    /// Gives the stack for `async` calls. Without one they trap.
    pub fn set_stack(&mut self, stack: &'a mut [u64]) {
        self.stack = task::addresses(stack);
    }

    /// As [`Self::call`], on the instance's stack. Dropping the future cancels the call.
    pub async fn call_async(
        &mut self,
        host: &mut impl AsyncHost<H>,
        name: &str,
        signature: &str,
        slots: &mut [u64],
    ) -> Result<(), Error<'a>> {
        let thunk = self.thunk(name, signature, slots)?;
        self.run_task(host, thunk, slots).await
    }

    /// The thunk must be the image's, and have as many slots as it needs.
    async fn run_task(
        &mut self,
        host: &mut impl AsyncHost<H>,
        thunk: usize,
        slots: &mut [u64],
    ) -> Result<(), Error<'a>> {
        let image = self.image;
        let resume = image.place(image.extension(Extension::Resume).ok_or(Error::NotSuspendable)?);
        let has_stack_limits = Cpu::V8.without(image.1) == Cpu(0);
        let (context, slots) = (address(self.context.as_ptr()), address(slots.as_mut_ptr()));
        // SAFETY: the image says that `resume` is there. This future borrows the instance, and so
        // its stack, and the slots.
        let mut call = unsafe {
            let resume = mem::transmute::<*const u8, Resume>(ptr::with_exposed_provenance(resume));
            Call::new(resume, context, self.stack.clone(), has_stack_limits, [thunk, slots])
        };
        let mut verdict = 0;
        loop {
            // SAFETY: the record is the instance's own.
            let event =
                unsafe { trace::recording(self.record, self.trace, || call.resume(verdict)) };
            let outcome = match event {
                Event::Ended(status) => return Ok(Trap::check(status)?),
                Event::OutOfFuel => host.refuel().await.map(|fuel| self.set_fuel(fuel)),
                Event::Interrupted => host.interrupted().await,
                Event::Import { index, slots, free_stack } => {
                    let import = image.imports().nth(index).ok_or(Trap::Host)?;
                    let count = slot_count(import.signature);
                    // SAFETY: the module has written that many slots, in a frame that now rests.
                    let slots = unsafe {
                        slice::from_raw_parts_mut(ptr::with_exposed_provenance_mut(slots), count)
                    };
                    let mut instance = self.lend();
                    instance.stack = free_stack;
                    host.import(&mut instance, import, slots).await
                }
            };
            verdict = outcome.err().map_or(0, |trap| trap as usize);
        }
    }
}
