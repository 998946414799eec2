//! The process's two arenas, and how much idle memory they keep: what one recent run needed, while
//! a model lives.

use alloc::vec::Vec;
use core::ptr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::arena::Arena;
use super::pages::trim_heap;

/// An idle page stays for this many runs.
const RECENT_RUNS: u64 = 8;
/// This many stay regardless, so that small models never fault, however they take turns.
const LEAST_PAGES: usize = 16;

#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Weights,
    Work,
}

pub(super) struct Usage {
    /// Apart, so that results leave no holes between the weights.
    weights: Arena,
    pub(super) work: Arena,
    pub(super) leases: usize,
    /// The number of runs that have ended.
    pub(super) now: u64,
    /// When each run under way began.
    pub(super) runs: Vec<u64>,
    /// The most runs that have been under way at once, since there was none.
    pub(super) most_runs: usize,
    /// The most idle pages to keep while no run is under way.
    pub(super) pages_of_one_run: usize,
}

pub(super) fn usage() -> MutexGuard<'static, Usage> {
    static USAGE: Mutex<Usage> = Mutex::new(Usage {
        weights: Arena::new(),
        work: Arena::new(),
        leases: 0,
        now: 0,
        runs: Vec::new(),
        most_runs: 0,
        pages_of_one_run: 0,
    });
    USAGE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Usage {
    fn arena(&mut self, purpose: Purpose) -> &mut Arena {
        match purpose {
            Purpose::Weights => &mut self.weights,
            Purpose::Work => &mut self.work,
        }
    }

    fn take(&mut self, purpose: Purpose, length: usize) -> Option<*mut f32> {
        let now = self.now;
        self.arena(purpose).take(length, now)
    }

    /// The time from which on a use counts as recent.
    pub(super) fn horizon(&self) -> u64 {
        self.runs
            .iter()
            .fold(self.now.saturating_sub(RECENT_RUNS), |horizon, &start| horizon.min(start))
    }

    fn release_all(&mut self) {
        self.weights.release(|_| false);
        self.work.release(|_| false);
    }

    pub(super) fn release_surplus(&mut self) {
        if self.leases == 0 {
            return self.release_all();
        }
        let most = if self.runs.is_empty() { self.pages_of_one_run } else { usize::MAX };
        let (horizon, mut kept) = (self.horizon(), 0);
        self.weights.release(|_| false);
        self.work.release(|last_used| {
            let keeps = kept < LEAST_PAGES || kept < most && last_used >= horizon;
            kept += usize::from(keeps);
            keeps
        });
    }
}

/// Returns their idle pages to the system.
pub(super) fn release_arenas() {
    usage().release_all();
    trim_heap();
}

/// Floats in an arena.
pub(super) struct Block(*mut [f32], Purpose);

// SAFETY: it owns its floats, as a `Box` would.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

impl Block {
    /// `None` if the system has no room, even without the idle memory.
    pub(super) fn new(purpose: Purpose, length: usize) -> Option<Self> {
        let take = || usage().take(purpose, length);
        let start = take().or_else(|| {
            release_arenas();
            take()
        })?;
        Some(Self(ptr::slice_from_raw_parts_mut(start, length), purpose))
    }

    pub(super) fn floats(&self) -> &[f32] {
        // SAFETY: the arena keeps the floats, which are initialised, and gives them to nobody else
        // until this is dropped.
        unsafe { &*self.0 }
    }

    pub(super) fn floats_mut(&mut self) -> &mut [f32] {
        // SAFETY: as above.
        unsafe { &mut *self.0 }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let mut usage = usage();
        // A run under way is likely to use the space again, and tidies up at its end.
        if usage.arena(self.1).give_back(self.0) && usage.runs.is_empty() {
            usage.release_surplus();
        }
    }
}
