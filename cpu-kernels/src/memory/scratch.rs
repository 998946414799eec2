//! Space that a kernel needs for the length of one call.

use core::ops::{Deref, DerefMut};

use super::Buffer;

/// A thread keeps space of up to this many floats for its next call, which finds it in the cache
/// and takes no lock.
const MAX_KEPT: usize = if cfg!(feature = "std") { 1 << 20 } else { 0 };

#[cfg(feature = "std")]
std::thread_local! {
    /// A stack, so that each depth of nesting gets its own buffer back.
    static KEPT: core::cell::RefCell<alloc::vec::Vec<Buffer>> = const { core::cell::RefCell::new(alloc::vec::Vec::new()) };
}

/// Floats with arbitrary old values that start on a cache line.
pub(crate) struct Scratch {
    buffer: Buffer,
    length: usize,
}

impl Scratch {
    pub(crate) fn new(length: usize) -> Self {
        if length > MAX_KEPT {
            return Self { buffer: Buffer::new(length), length };
        }
        #[cfg(feature = "std")]
        let kept = KEPT.try_with(|kept| kept.borrow_mut().pop()).ok().flatten();
        #[cfg(not(feature = "std"))]
        let kept = None::<Buffer>;
        // The headroom spares a cache that grows by one row a step from reallocating at every step.
        let fresh = || Buffer::new(length + length / 4);
        Self { buffer: kept.filter(|buffer| buffer.len() >= length).unwrap_or_else(fresh), length }
    }

    /// Gives back all but the smallest of what this thread keeps, since its part in a run is over.
    #[cfg(feature = "std")]
    pub(crate) fn drop_blocks() {
        let _ = KEPT.try_with(|kept| kept.borrow_mut().retain(|buffer| !buffer.is_in_arena()));
    }
}

#[cfg(feature = "std")]
impl Drop for Scratch {
    fn drop(&mut self) {
        if self.length <= MAX_KEPT {
            // This fails only while the thread ends, and then the buffer is simply freed.
            let _ = KEPT.try_with(|kept| kept.borrow_mut().push(core::mem::take(&mut self.buffer)));
        }
    }
}

impl Deref for Scratch {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.buffer[..self.length]
    }
}

impl DerefMut for Scratch {
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.buffer[..self.length]
    }
}
