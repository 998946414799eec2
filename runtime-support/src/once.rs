//! Cells for what is costly to make and large to keep, such as a packed weight.

use once_cell::race::OnceBox;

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

    pub fn get_or_make(&self, make: impl FnOnce() -> Result<T>) -> Result<&T> {
        let _turn = self.cell.get().is_none().then(|| self.queue.turn());
        self.cell.get_or_try_init(|| make().map(Box::new))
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
    pub fn entry(&self, key: &K, make: impl Fn() -> Result<T>) -> Result<&T> {
        let mut slot = self;
        loop {
            match slot.get_or_make(|| Ok(Entry(key.clone(), make()?, Once::new())))? {
                Entry(known, value, _) if known == key => return Ok(value),
                Entry(_, _, next) => slot = next,
            }
        }
    }
}

impl<K: Clone + PartialEq, T: Clone> OnceMap<K, T> {
    /// For keys that may come from a request, and so be new in every run. Of those that `are_rivals`,
    /// only the first few get an entry. For any other, `make` runs each time, and is told that its
    /// result will not be kept.
    pub fn bounded_entry(
        &self,
        key: &K,
        are_rivals: impl Fn(&K) -> bool,
        make: impl Fn(bool) -> Result<T>,
    ) -> Result<T> {
        const MOST_RIVALS: usize = 4;
        let (mut slot, mut rivals) = (self, 0);
        while rivals < MOST_RIVALS {
            let Entry(known, value, next) =
                slot.get_or_make(|| Ok(Entry(key.clone(), make(true)?, Once::new())))?;
            if known == key {
                return Ok(value.clone());
            }
            rivals += usize::from(are_rivals(known));
            slot = next;
        }
        make(false)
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

    use super::Once;

    #[test]
    fn racing_callers_end_with_one_form() {
        let (cell, copies, barrier) = (Once::new(), Arc::new(()), Barrier::new(16));
        let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
        // A worker that waits in here picks up other callers' runs, as it does while it packs a
        // weight.
        let make = || {
            (0..64).into_par_iter().for_each(|_| std::thread::yield_now());
            Ok(copies.clone())
        };
        std::thread::scope(|scope| {
            for _ in 0..16 {
                scope.spawn(|| {
                    barrier.wait();
                    pool.install(|| cell.get_or_make(make).unwrap());
                });
            }
        });
        assert_eq!(Arc::strong_count(&copies), 2);
    }
}
