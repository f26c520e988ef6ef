//! How a guest shares the processor.

use super::Trap;
use core::task::Poll;

/// What happens when a guest's fuel runs out, or it is interrupted.
pub trait Scheduler {
    /// The fuel ran out: await anything, and then give more or end the call.
    async fn refuel(&mut self) -> Result<u32, Trap> {
        Err(Trap::OutOfFuel)
    }

    /// The interrupt flag was seen: await anything, and then go on or end the call.
    async fn interrupted(&mut self) -> Result<(), Trap> {
        Err(Trap::Interrupted)
    }
}

/// Ends the call.
impl Scheduler for () {}

/// Lets the executor's other tasks run, and then goes on, with this much fuel if it had run out.
#[derive(Clone, Copy, Debug)]
pub struct TimeSlice(pub u32);

impl Scheduler for TimeSlice {
    async fn refuel(&mut self) -> Result<u32, Trap> {
        self.interrupted().await.map(|()| self.0)
    }

    async fn interrupted(&mut self) -> Result<(), Trap> {
        let mut has_yielded = false;
        let once = core::future::poll_fn(|context| {
            if core::mem::replace(&mut has_yielded, true) {
                return Poll::Ready(Ok(()));
            }
            context.waker().wake_by_ref();
            Poll::Pending
        });
        once.await
    }
}
