// Calls that run on a stack of their own, and can be suspended. Generated bindings hold a copy of
// this file, so it names nothing outside itself.

use core::ops::Range;

/// What a host and a module share about one call that can be suspended.
///
/// The module's `status resume(context, task, verdict)` runs it until it ends or has to wait. A
/// verdict that is not zero ends the call with that trap. The task may move between two runs.
#[derive(Debug, Default)]
#[repr(C)]
pub struct Task {
    /// The lowest address of its stack.
    pub stack: u32,
    /// The address past its stack.
    pub stack_end: u32,
    /// Not zero if the processor has Armv8-M's stack limit registers.
    pub has_stack_limits: u32,
    /// The thunk to call. Starting clears it.
    pub thunk: u32,
    /// The thunk's slots, which must stay where they are.
    pub slots: u32,
    /// Zero, or why it waits, as the number of the trap that a plain call would end with.
    pub reason: u32,
    /// With [`Self::IMPORT`], the import's index, or `u32::MAX` for a call to another instance.
    pub import: u32,
    /// With [`Self::IMPORT`], the call that the host is to make on its own stack, as
    /// `status function(first, slots, last)`. The status is the next verdict.
    pub call: [u32; 4],
    /// Where its frames end.
    pub stack_pointer: u32,
    /// Where the host's frames end, while it runs.
    pub host_stack_pointer: u32,
    /// The stack pointer that a trap goes back to.
    pub exit: u32,
    /// What the module's own stack pointer was at the start.
    pub guest_stack_pointer: u32,
}

impl Task {
    /// The reason when the fuel has run out.
    pub const OUT_OF_FUEL: u32 = 10;
    /// The reason when the interrupt flag was set.
    pub const INTERRUPTED: u32 = 11;
    /// The reason when the module calls out.
    pub const IMPORT: u32 = 12;
    /// The verdict that ends a call and also puts the module's own stack pointer back.
    pub const CANCEL: usize = 255;
}

/// A module's `resume`.
pub(super) type Resume = unsafe extern "C" fn(usize, *mut Task, usize) -> usize;

/// Why a task gave the processor back.
pub(super) enum Event {
    Ended(usize),
    OutOfFuel,
    Interrupted,
    Import { index: usize, slots: usize, free_stack: Range<usize> },
}

/// A task that is cancelled when it is dropped. No frame of the host's is ever on its stack, so
/// forgetting it is sound too.
pub(super) struct Call {
    task: Task,
    resume: Resume,
    context: usize,
}

impl Call {
    /// The instance, the stack and the slots must be the call's alone while it is run or dropped.
    pub(super) unsafe fn new(
        resume: Resume,
        context: usize,
        stack: Range<usize>,
        has_stack_limits: bool,
        [thunk, slots]: [usize; 2],
    ) -> Self {
        let task = Task {
            stack: stack.start as u32,
            stack_end: stack.end as u32,
            has_stack_limits: has_stack_limits.into(),
            thunk: thunk as u32,
            slots: slots as u32,
            ..Task::default()
        };
        Self { task, resume, context }
    }

    pub(super) fn resume(&mut self, verdict: usize) -> Event {
        // SAFETY: `new` was promised all that the module relies on.
        let status = unsafe { (self.resume)(self.context, &raw mut self.task, verdict) };
        let Task { stack, stack_pointer, import, call: [_, _, slots, _], .. } = self.task;
        match self.task.reason {
            0 => Event::Ended(status),
            Task::OUT_OF_FUEL => Event::OutOfFuel,
            Task::INTERRUPTED => Event::Interrupted,
            _ => Event::Import {
                index: import as usize,
                slots: slots as usize,
                free_stack: stack as usize..stack_pointer as usize,
            },
        }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        if self.task.reason != 0 {
            self.resume(Task::CANCEL);
        }
    }
}

/// The addresses of a stack that is lent to tasks.
pub(super) fn addresses(stack: &mut [u64]) -> Range<usize> {
    let start = stack.as_mut_ptr().expose_provenance();
    start..start + core::mem::size_of_val(stack)
}
