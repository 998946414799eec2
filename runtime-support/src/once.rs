//! A cell for what is costly to make and large to keep, such as a packed weight.

use once_cell::race::OnceBox;

use crate::prelude::*;

/// Threads that come while another fills the cell wait for it, so that they do not each make a
/// copy. Those for which waiting could deadlock make their own after all, and one result is kept.
pub struct Once<T> {
    cell: OnceBox<T>,
    #[cfg(feature = "threads")]
    queue: queue::Queue,
}

impl<T> Once<T> {
    pub const fn new() -> Self {
        Self {
            cell: OnceBox::new(),
            #[cfg(feature = "threads")]
            queue: queue::Queue::new(),
        }
    }

    #[cfg(feature = "flex")]
    pub fn get(&self) -> Option<&T> {
        self.cell.get()
    }

    pub fn get_or_make(&self, make: impl FnOnce() -> Result<T>) -> Result<&T> {
        #[cfg(feature = "threads")]
        let _turn = self.cell.get().is_none().then(|| self.queue.turn());
        self.cell.get_or_try_init(|| make().map(Box::new))
    }
}

/// Without rayon as a dependency, its workers could not be told from other threads.
#[cfg(feature = "threads")]
mod queue {
    use core::cell::Cell;
    use std::sync::{Mutex, MutexGuard, PoisonError};

    std::thread_local! {
        static HAS_TURN: Cell<bool> = const { Cell::new(false) };
    }

    pub struct Queue(Mutex<()>);

    pub struct Turn<'a> {
        _lock: MutexGuard<'a, ()>,
    }

    impl Queue {
        pub const fn new() -> Self {
            Self(Mutex::new(()))
        }

        /// Waits, unless the thread ahead might need this one. It may need a worker of rayon, which
        /// can pick up a whole run in the middle of a job. And a thread that has a turn may be the
        /// one ahead.
        pub fn turn(&self) -> Option<Turn<'_>> {
            let may_wait = rayon::current_thread_index().is_none() && !HAS_TURN.replace(true);
            may_wait.then(|| Turn { _lock: self.0.lock().unwrap_or_else(PoisonError::into_inner) })
        }
    }

    impl Drop for Turn<'_> {
        fn drop(&mut self) {
            HAS_TURN.set(false);
        }
    }
}
