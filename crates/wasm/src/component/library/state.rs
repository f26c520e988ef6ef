//! What the canonical ABI keeps for an instance, between calls and during one.

use super::{
    CoreInstance, Error, GuestMemory, Handles, MOST_FLAT_PARAMETERS, MOST_FLAT_RESULTS, Memory,
    Trap, Value, lift,
};

/// By default, the values of one call may be this much larger than the guest's memory.
const SHARED_BYTES: u32 = 1 << 20;

pub struct State {
    pub handles: Handles,
    pub value_limit: Option<u32>,
    /// Which `post-return` is due, and the core result that it takes.
    pub post_return: Option<(usize, u64)>,
    /// Whether the core module's start function is over.
    pub is_linked: bool,
    /// It is set when a call begins, and only a return clears it.
    is_poisoned: bool,
    /// Why an import is ending the guest's call.
    error: Option<Error>,
}

/// The host while the guest may not leave: in `realloc` and in `post-return`.
pub struct Confined<'s, S> {
    pub state: &'s mut State,
    pub scheduler: &'s mut S,
}

impl State {
    pub fn new(ram: &[u64]) -> Self {
        Self {
            handles: Handles::new(ram.as_ptr().addr()),
            value_limit: None,
            post_return: None,
            is_linked: false,
            is_poisoned: false,
            error: None,
        }
    }

    pub fn enter(&mut self) -> Result<(), Error> {
        if core::mem::replace(&mut self.is_poisoned, true) { Err(Error::Poisoned) } else { Ok(()) }
    }

    pub fn leave(&mut self) {
        self.is_poisoned = false;
    }

    /// Turns an import's error into the trap that carries it out of the guest.
    pub fn raise<T>(&mut self, outcome: Result<T, Error>) -> Result<T, Trap> {
        outcome.map_err(|error| Self::carry(&mut self.error, error))
    }

    fn carry(kept: &mut Option<Error>, error: Error) -> Trap {
        *kept = Some(error);
        if let Error::Trap(trap) = error { trap } else { Trap::Host }
    }

    /// Turns it back.
    pub fn catch<T>(&mut self, outcome: Result<T, Trap>) -> Result<T, Error> {
        outcome.map_err(|trap| self.error.take().unwrap_or(Error::Trap(trap)))
    }

    /// Traps as the shim would, were it called before its table is filled in.
    pub fn require_linked(&self) -> Result<(), Trap> {
        if self.is_linked { Ok(()) } else { Err(Trap::NullFunction) }
    }

    fn allowance(&self, memory: &Memory) -> u32 {
        self.value_limit.unwrap_or(memory.size().saturating_add(SHARED_BYTES))
    }

    /// Lifts the arguments of an import.
    pub fn arguments<'a, T: Value<'a>>(
        &'a mut self,
        instance: &'a mut CoreInstance<'_>,
        flat: &[u64],
    ) -> Result<T, Trap> {
        let memory = instance.memory();
        let allowance = self.allowance(memory);
        lift(memory, &mut self.handles, (flat, MOST_FLAT_PARAMETERS), allowance, |_| Ok(()))
            .map_err(|error| Self::carry(&mut self.error, error))
    }

    /// Lifts the result of an export, which ends the call but for its `post-return`.
    pub fn result<'a, T: Value<'a>>(
        &'a mut self,
        instance: &'a mut CoreInstance<'_>,
        bits: u64,
        post_return: Option<usize>,
    ) -> Result<T, Error> {
        let memory = instance.memory();
        let allowance = self.allowance(memory);
        let exit = |handles: &Handles| {
            if handles.has_borrows() { Err(Error::BorrowNotDropped) } else { Ok(()) }
        };
        let value = lift(memory, &mut self.handles, (&[bits], MOST_FLAT_RESULTS), allowance, exit)?;
        (self.post_return, self.is_poisoned) = (post_return.map(|which| (which, bits)), false);
        Ok(value)
    }
}
