//! Cells for what is costly to make and large to keep, such as a packed weight.

use once_cell::race::OnceBox;

use super::context::Run;
use crate::prelude::*;

/// Threads that come while another fills the cell wait for it, so that they do not each make a
/// copy. Those for which waiting could deadlock make their own after all, and one result is kept.
pub struct Once<T> {
    cell: OnceBox<T>,
    queue: queue::Queue,
}

impl<T> Once<T> {
    pub const fn new() -> Self {
        Self { cell: OnceBox::new(), queue: queue::Queue::new() }
    }

    pub fn get_or_make(&self, run: &Run, make: impl FnOnce(&Run) -> Result<T>) -> Result<&T> {
        if let Some(made) = self.cell.get() {
            return Ok(made);
        }
        // A run that fills another cell may be the very one that it would wait for.
        let _turn = (!run.is_preparing()).then(|| self.queue.turn());
        self.cell.get_or_try_init(|| make(&run.preparing()).map(Box::new))
    }
}

impl<T> Default for Once<T> {
    fn default() -> Self {
        Self::new()
    }
}

/// A [`Once`] for each of a few keys.
pub type OnceMap<K, T> = Once<Entry<K, T>>;

pub struct Entry<K, T>(K, T, OnceMap<K, T>);

impl<K: Clone + PartialEq, T> OnceMap<K, T> {
    pub fn entry(&self, key: &K, run: &Run, make: impl Fn(&Run) -> Result<T>) -> Result<&T> {
        let mut slot = self;
        loop {
            match slot.get_or_make(run, |run| Ok(Entry(key.clone(), make(run)?, Once::new())))? {
                Entry(known, value, _) if known == key => return Ok(value),
                Entry(_, _, next) => slot = next,
            }
        }
    }
}

impl<K: Clone + PartialEq, T: Clone> OnceMap<K, T> {
    /// For keys that may come from a request, and so be new in every run. Only the first
    /// few get an entry. For any other, `make` runs each time, and is told that its
    /// result will not be kept.
    pub fn bounded_entry(
        &self,
        key: &K,
        run: &Run,
        make: impl Fn(bool, &Run) -> Result<T>,
    ) -> Result<T> {
        const MOST_ENTRIES: usize = 4;
        let mut slot = self;
        for _ in 0..MOST_ENTRIES {
            let Entry(known, value, next) =
                slot.get_or_make(run, |run| Ok(Entry(key.clone(), make(true, run)?, Once::new())))?;
            if known == key {
                return Ok(value.clone());
            }
            slot = next;
        }
        make(false, run)
    }
}

/// Without rayon as a dependency, its workers could not be told from other threads.
#[cfg(feature = "threads")]
mod queue {
    use std::sync::{Mutex, MutexGuard, PoisonError};

    pub struct Queue(Mutex<()>);

    impl Queue {
        pub const fn new() -> Self {
            Self(Mutex::new(()))
        }

        /// Waits, unless this is a worker of rayon. The thread ahead may need one, and a worker can
        /// pick up a whole run in the middle of a job.
        pub fn turn(&self) -> Option<MutexGuard<'_, ()>> {
            let may_wait = rayon::current_thread_index().is_none();
            may_wait.then(|| self.0.lock().unwrap_or_else(PoisonError::into_inner))
        }
    }
}

#[cfg(not(feature = "threads"))]
mod queue {
    pub struct Queue;

    impl Queue {
        pub const fn new() -> Self {
            Self
        }

        pub fn turn(&self) {}
    }
}

#[cfg(all(test, feature = "threads"))]
mod tests {
    use alloc::sync::Arc;
    use std::sync::Barrier;

    use rayon::prelude::*;

    use super::{Once, Run};

    #[test]
    fn racing_callers_end_with_one_form() {
        let (cell, copies, barrier) = (Once::new(), Arc::new(()), Barrier::new(16));
        let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
        // A worker that waits in here picks up other callers' runs, as it does while it packs a
        // weight.
        let make = |_: &Run| {
            (0..64).into_par_iter().for_each(|_| std::thread::yield_now());
            Ok(copies.clone())
        };
        std::thread::scope(|scope| {
            for _ in 0..16 {
                scope.spawn(|| {
                    barrier.wait();
                    pool.install(|| Run::standalone(|run| cell.get_or_make(run, make).unwrap()));
                });
            }
        });
        assert_eq!(Arc::strong_count(&copies), 2);
    }
}
