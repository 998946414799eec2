//! Hands out blocks of floats, and decides how long their pages stay once they are free.
//!
//! Its lock is there because a result may be dropped on any thread at any time. A workspace's arena
//! serves one run at a time, so nothing waits for it.

use alloc::sync::{Arc, Weak};
use alloc::vec::Vec;
use core::ptr;
use std::sync::PoisonError;

use super::PAGE;
use super::limit::{allocator_would_give, available_memory};
use super::regions::Regions;
use super::small_region::SmallRegion;
use crate::sync::{Mutex, MutexGuard};

/// An idle page stays for this many runs.
pub(crate) const RECENT_RUNS: u64 = 8;
/// This many floats stay regardless, so that a small model never faults, however its inputs vary.
pub(crate) const LEAST_KEPT: usize = 16 * PAGE;
/// The system is asked about its memory each time an arena has taken this many fresh pages.
const UNCHECKED_PAGES: usize = 16;
/// Shorter results stay out of the huge pages. A caller may keep many, and each would hold a page and
/// split its gaps.
const LEAST_RESULT: usize = 4 << 10;
/// Shorter weights go to the heap.
const LEAST_WEIGHT: usize = 16 << 10;

/// All arenas of the process. It is locked only when one is made, and when memory has run out.
static ARENAS: std::sync::Mutex<Vec<Weak<Arena>>> = std::sync::Mutex::new(Vec::new());

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// Free pages stay only until the runs that are under way have ended.
    Weights,
    /// Free pages stay while recent runs have needed them.
    Work,
}

pub(crate) struct Arena {
    purpose: Purpose,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    small: SmallRegion,
    regions: Regions,
    runs_under_way: usize,
    /// The arena's clock.
    runs_ended: u64,
    /// Whether no run will come any more.
    is_closed: bool,
}

/// Returns the idle memory of all models to the system. Call it when an allocation has failed.
pub(super) fn release_idle_memory() {
    let arenas = ARENAS.lock().unwrap_or_else(PoisonError::into_inner).clone();
    for arena in arenas.iter().filter_map(Weak::upgrade) {
        arena.state().regions.release(|_| false);
    }
}

impl Arena {
    pub(crate) fn new(purpose: Purpose) -> Arc<Self> {
        let arena = Arc::new(Self { purpose, state: Mutex::new(State::default()) });
        let mut arenas = ARENAS.lock().unwrap_or_else(PoisonError::into_inner);
        if arenas.len() == arenas.capacity() {
            arenas.retain(|arena| arena.strong_count() > 0);
        }
        arenas.push(Arc::downgrade(&arena));
        arena
    }

    pub(crate) fn begin_run(&self) {
        self.state().runs_under_way += 1;
    }

    /// Gives the number of floats that stay resident.
    pub(crate) fn end_run(&self) -> usize {
        let mut state = self.state();
        state.runs_under_way -= 1;
        state.runs_ended += 1;
        state.release_surplus(self.purpose);
        state.small.resident() + state.regions.resident_pages() * PAGE
    }

    /// From now on, no free page stays. The arena itself lives until its last block is dropped.
    pub(crate) fn close(&self) {
        let mut state = self.state();
        state.is_closed = true;
        state.release_surplus(self.purpose);
    }

    /// `None` if the block belongs on the heap, or the system has no room even without idle memory.
    pub(super) fn take(self: &Arc<Self>, length: usize) -> Option<Block> {
        if length == 0 || self.purpose == Purpose::Weights && length < LEAST_WEIGHT {
            return None;
        }
        let first_try = self.state().take(length);
        let start = first_try.or_else(|| {
            (length >= LEAST_RESULT).then(release_idle_memory)?;
            self.state().take(length)
        })?;
        Some(Block { floats: ptr::slice_from_raw_parts_mut(start, length), arena: self.clone() })
    }

    /// Whether touching the pages that have lately been taken would exhaust the memory. Once it has said
    /// so, it asks the system at each call until there is room again.
    pub(super) fn exceeds_limit(&self) -> bool {
        const PAGE_BYTES: usize = PAGE * size_of::<f32>();
        let fresh = self.state().regions.fresh_pages;
        if fresh < UNCHECKED_PAGES {
            return false;
        }
        // The pages that are taken before the next check need room too.
        let needed = (fresh + UNCHECKED_PAGES) as u64 * PAGE_BYTES as u64;
        // Pages come straight from the system, but a program's limit on its allocator holds for them too.
        let fits = || {
            let resident = self.state().regions.resident_pages();
            needed <= available_memory()
                && allocator_would_give(resident.saturating_mul(PAGE_BYTES))
        };
        let has_room = fits() || {
            release_idle_memory();
            fits()
        };
        self.state().regions.fresh_pages = if has_room { 0 } else { UNCHECKED_PAGES };
        !has_room
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn take(&mut self, length: usize) -> Option<*mut f32> {
        if length < LEAST_RESULT {
            return self.small.take(length);
        }
        // A model that fits the small region is not worth a huge page.
        let in_small = self.regions.is_empty().then(|| self.small.take(length)).flatten();
        in_small.or_else(|| self.regions.take(length, self.runs_ended))
    }

    /// A run under way is likely to use free space again, and tidies up at its end.
    fn release_surplus(&mut self, purpose: Purpose) {
        if self.runs_under_way > 0 {
            return;
        }
        let expects_runs = purpose == Purpose::Work && !self.is_closed;
        let horizon = self.runs_ended.saturating_sub(RECENT_RUNS);
        let mut kept = 0;
        self.regions.release(|last_used| {
            let keeps = expects_runs && (kept < LEAST_KEPT || last_used >= horizon);
            kept += usize::from(keeps) * PAGE;
            keeps
        });
        if !expects_runs {
            self.small.release();
        }
    }
}

/// Floats in an arena, which start on a cache line.
pub(super) struct Block {
    floats: *mut [f32],
    arena: Arc<Arena>,
}

// SAFETY: it owns its floats, as a `Box` would.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

impl Block {
    /// They are initialised, and the arena gives them to nobody else until this is dropped.
    pub(super) fn floats(&self) -> *mut [f32] {
        self.floats
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let mut state = self.arena.state();
        if !state.small.give_back(self.floats) && state.regions.give_back(self.floats) {
            state.release_surplus(self.arena.purpose);
        }
    }
}
