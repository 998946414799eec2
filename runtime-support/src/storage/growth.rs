//! Room for a cache to grow in place, on any device.
//!
//! The growing axis lies outermost in memory, so each length of the cache is a prefix of one
//! allocation. A step writes only behind the longest prefix, and so every older value, in a clone of
//! the state too, stays as it was.

use alloc::sync::Arc;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicUsize, Ordering};

use super::buffer::Buffer;
use crate::prelude::*;
use crate::run::Run;

/// How much of such an allocation is in use. A GPU counts elements, and the CPU bytes.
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

/// The first bytes of such an allocation on the CPU. They never change.
#[derive(Clone)]
pub struct Prefix {
    allocation: Arc<Allocation>,
    len: usize,
}

struct Allocation {
    /// Owns the bytes, which are reached through `start` alone.
    _buffer: Buffer,
    start: NonNull<u8>,
    capacity: Capacity,
}

// SAFETY: a byte is written only by the one call that has claimed it, and before any prefix lets it
// be read.
unsafe impl Send for Allocation {}
// SAFETY: as above.
unsafe impl Sync for Allocation {}

impl Prefix {
    /// The start of a new allocation. `fill` writes its `len` bytes.
    pub fn new(axis: usize, len: usize, run: &Run, fill: impl FnOnce(&mut [u8])) -> Result<Self> {
        let capacity = Capacity::new(axis, len);
        let mut buffer = Buffer::new(capacity.total(), run)?;
        fill(&mut buffer.as_mut()[..len]);
        let start = NonNull::from(buffer.as_mut::<u8>()).cast();
        Ok(Self { allocation: Arc::new(Allocation { _buffer: buffer, start, capacity }), len })
    }

    /// A prefix of `len` bytes, of which `fill` writes those behind this one's. `None` if they do
    /// not fit, or another prefix has them.
    pub fn extended(&self, axis: usize, len: usize, fill: impl FnOnce(&mut [u8])) -> Option<Self> {
        self.allocation.capacity.claim(axis, self.len, len).then(|| {
            // SAFETY: the claim lies in the buffer and is granted once, and no prefix covers it yet.
            fill(unsafe {
                let first = self.allocation.start.as_ptr().add(self.len);
                core::slice::from_raw_parts_mut(first, len - self.len)
            });
            Self { allocation: self.allocation.clone(), len }
        })
    }

    pub fn axis(&self) -> usize {
        self.allocation.capacity.axis
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: these bytes were written before this prefix was made, and never are again.
        unsafe { core::slice::from_raw_parts(self.allocation.start.as_ptr(), self.len) }
    }
}
