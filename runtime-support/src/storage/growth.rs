//! Room for a cache to grow in place, on any device.
//!
//! The growing axis lies outermost in memory, so each length of the cache is a prefix of one
//! allocation. A step writes only behind the longest prefix, and so every older value, in a clone of
//! the state too, stays as it was.

use core::sync::atomic::{AtomicUsize, Ordering};

/// How much of such an allocation is in use. It counts elements.
pub struct Capacity {
    axis: usize,
    total: usize,
    claimed: AtomicUsize,
}

impl Capacity {
    /// With its first `count` elements claimed. Doubling keeps the elements that are ever moved below
    /// twice the final size.
    pub fn new(axis: usize, count: usize) -> Self {
        Self { axis, total: count.saturating_mul(2), claimed: count.into() }
    }

    pub fn total(&self) -> usize {
        self.total
    }

    /// Takes the elements between two offsets, unless they do not fit or another has taken any.
    pub fn claim(&self, axis: usize, from: usize, to: usize) -> bool {
        let fits = axis == self.axis && from <= to && to <= self.total;
        fits && self
            .claimed
            .compare_exchange(from, to, Ordering::Relaxed, Ordering::Relaxed)
            .is_ok()
    }
}
