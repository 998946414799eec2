//! Memory that starts on a cache line: lasting buffers for packed weights and results, and scratch space that is reused.

use alloc::vec;
use alloc::vec::Vec;
use core::ops::{Deref, DerefMut};

/// The floats in a cache line.
pub(crate) const LINE: usize = 16;

/// Floats that start on a cache line and are zero at first. On Linux, all but small ones are in huge pages.
pub struct Buffer(Memory);

enum Memory {
    /// The floats from this index on.
    Heap(Vec<f32>, usize),
    #[cfg(all(feature = "std", target_os = "linux"))]
    HugePages(crate::huge_pages::HugePages),
}

impl Buffer {
    /// A buffer of `length` floats.
    pub fn new(length: usize) -> Self {
        #[cfg(all(feature = "std", target_os = "linux"))]
        if let Some(pages) = crate::huge_pages::HugePages::new(length) {
            return Self(Memory::HugePages(pages));
        }
        // The allocator leaves fresh pages untouched only for an ordinary alignment, so align by hand. The threads
        // that fill the buffer then share the page faults.
        let mut storage = vec![0.0; length.checked_add(LINE).expect("the buffer is too large")];
        let start = storage.as_ptr().addr().wrapping_neg() / size_of::<f32>() % LINE;
        storage.truncate(start + length);
        Self(Memory::Heap(storage, start))
    }
}

impl Default for Buffer {
    fn default() -> Self {
        Self(Memory::Heap(Vec::new(), 0))
    }
}

impl Deref for Buffer {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        match &self.0 {
            Memory::Heap(storage, start) => &storage[*start..],
            #[cfg(all(feature = "std", target_os = "linux"))]
            Memory::HugePages(pages) => pages.floats(),
        }
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [f32] {
        match &mut self.0 {
            Memory::Heap(storage, start) => &mut storage[*start..],
            #[cfg(all(feature = "std", target_os = "linux"))]
            Memory::HugePages(pages) => pages.floats_mut(),
        }
    }
}

#[cfg(feature = "std")]
std::thread_local! {
    /// A stack, so that each depth of nesting gets its own buffer back.
    static SPARE: core::cell::RefCell<Vec<Buffer>> = const { core::cell::RefCell::new(Vec::new()) };
}

/// Floats with arbitrary old values that start on a cache line. Dropping them keeps them for the thread's next call.
pub(crate) struct Scratch {
    buffer: Buffer,
    length: usize,
}

impl Scratch {
    pub(crate) fn new(length: usize) -> Self {
        #[cfg(feature = "std")]
        let spare = SPARE.try_with(|spare| spare.borrow_mut().pop()).ok().flatten();
        #[cfg(not(feature = "std"))]
        let spare = None::<Buffer>;
        // The headroom spares a cache that grows by one row a step from reallocating at every step.
        let headroom = if cfg!(feature = "std") { length / 4 } else { 0 };
        let fresh = || Buffer::new(length.saturating_add(headroom));
        Self { buffer: spare.filter(|buffer| buffer.len() >= length).unwrap_or_else(fresh), length }
    }
}

#[cfg(feature = "std")]
impl Drop for Scratch {
    fn drop(&mut self) {
        // This fails only while the thread ends, and then the buffer is simply freed.
        let _ = SPARE.try_with(|spare| spare.borrow_mut().push(core::mem::take(&mut self.buffer)));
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
