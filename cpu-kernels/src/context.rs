//! What a kernel gets from its caller besides operands: threads, memory, and a signal to stop.

use alloc::sync::Arc;

use crate::memory::{Arena, Buffer, Scratch, ScratchStack};
use crate::parallel::Team;

/// Says whether the caller has lost interest. Once it is true, it must stay so.
pub type Cancelled<'a> = dyn Fn() -> bool + Sync + 'a;

/// The threads, the memory and the cancellation of one run, as one thread sees them.
///
/// It is not `Sync`. Each task of a parallel job gets a context of its own, with the scratch space of
/// the thread that it runs on.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// `None` inside a task that other threads run beside, since they are busy already.
    pub(crate) team: Option<&'a Team>,
    pub(crate) scratch: &'a ScratchStack,
    pub(crate) shared: SharedContext<'a>,
}

/// What all threads of a run have in common.
#[derive(Clone, Copy)]
pub(crate) struct SharedContext<'a> {
    /// Where buffers come from. Without one, that is the heap.
    pub buffers: Option<&'a Arc<Arena>>,
    /// Where the scratch space comes from that a thread keeps.
    pub kept_scratch: Option<&'a Arc<Arena>>,
    pub cancelled: Option<&'a Cancelled<'a>>,
}

impl<'a> Context<'a> {
    /// The same, but kernels skip the rest of their work once `cancelled` is true. Their outputs then
    /// hold arbitrary numbers.
    #[must_use]
    pub fn stopping_when(self, cancelled: Option<&'a Cancelled<'a>>) -> Self {
        Self { shared: SharedContext { cancelled, ..self.shared }, ..self }
    }

    /// What [`stopping_when`](Self::stopping_when) was given.
    pub fn cancelled(&self) -> Option<&'a Cancelled<'a>> {
        self.shared.cancelled
    }

    /// Whether kernels have been told to stop.
    pub fn is_cancelled(&self) -> bool {
        self.shared.cancelled.is_some_and(|cancelled| cancelled())
    }

    /// A buffer of `length` floats. The process ends if there is no memory for it.
    pub fn buffer(&self, length: usize) -> Buffer {
        Buffer::new(self.shared.buffers, length)
    }

    /// The same, or `None` if the system or the container has no memory for it.
    pub fn try_buffer(&self, length: usize) -> Option<Buffer> {
        Buffer::try_new(self.shared.buffers, length)
    }

    pub(crate) fn scratch(&self, length: usize) -> Scratch<'a> {
        self.scratch.take(length, self.shared.kept_scratch, self.shared.buffers)
    }
}
