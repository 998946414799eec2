//! Memory with room to grow, of which several values may each show a prefix.

use core::ptr::NonNull;
use core::sync::atomic::{AtomicUsize, Ordering};

use super::Buffer;

pub struct Region {
    /// Owns the bytes, which are reached through `start` alone.
    _buffer: Buffer,
    pub start: NonNull<u8>,
    capacity: usize,
    claimed: AtomicUsize,
}

// SAFETY: a byte is written only by the one call that has claimed it, and before any prefix lets it
// be read.
unsafe impl Send for Region {}
// SAFETY: as above.
unsafe impl Sync for Region {}

impl Region {
    /// With its first `len` bytes claimed. Doubling keeps the bytes that are ever moved below twice
    /// the final size.
    pub fn new(len: usize) -> Self {
        let capacity = len.saturating_mul(2);
        let mut buffer = Buffer::new(capacity);
        Self {
            start: NonNull::from(buffer.as_mut::<u8>()).cast(),
            _buffer: buffer,
            capacity,
            claimed: len.into(),
        }
    }

    /// Takes the bytes between the two offsets, unless they do not fit or another has taken any.
    pub fn claim(&self, from: usize, to: usize) -> bool {
        to <= self.capacity
            && self.claimed.compare_exchange(from, to, Ordering::Relaxed, Ordering::Relaxed).is_ok()
    }
}
