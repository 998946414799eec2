//! Floats that start on a cache line.

use alloc::vec;
use alloc::vec::Vec;
use core::ops::{Deref, DerefMut};

use super::LINE;
#[cfg(feature = "std")]
use super::usage::{Block, Purpose};

/// Floats that start on a cache line and hold arbitrary old values. On Linux, all but small ones
/// are in huge pages.
pub struct Buffer(Memory);

enum Memory {
    /// The floats from this index on.
    Heap(Vec<f32>, usize),
    #[cfg(feature = "std")]
    Arena(Block),
}

#[cfg(feature = "std")]
std::thread_local! {
    static PURPOSE: core::cell::Cell<Purpose> = const { core::cell::Cell::new(Purpose::Work) };
}

/// Runs `make`, whose buffers are weights or steps on the way to them. Their memory is not kept for
/// later runs.
pub fn making_weights<T>(make: impl FnOnce() -> T) -> T {
    #[cfg(feature = "std")]
    let _restore = {
        struct Restore(Purpose);
        impl Drop for Restore {
            fn drop(&mut self) {
                PURPOSE.set(self.0);
            }
        }
        Restore(PURPOSE.replace(Purpose::Weights))
    };
    make()
}

impl Buffer {
    /// A buffer of `length` floats.
    pub fn new(length: usize) -> Self {
        #[cfg(feature = "std")]
        {
            // The allocator reuses smaller ones well by itself, and a model of such is not worth a
            // huge page.
            let purpose = PURPOSE.get();
            let least = match purpose {
                Purpose::Weights => 16 << 10,
                Purpose::Work => 4 << 10,
            };
            if length >= least
                && let Some(block) = Block::new(purpose, length)
            {
                return Self(Memory::Arena(block));
            }
        }
        // The allocator leaves fresh pages untouched only for an ordinary alignment, so align by
        // hand.
        let mut storage = vec![0.0; length.checked_add(LINE).expect("the buffer is too large")];
        let start = storage.as_ptr().addr().wrapping_neg() / size_of::<f32>() % LINE;
        storage.truncate(start + length);
        Self(Memory::Heap(storage, start))
    }

    #[cfg(feature = "std")]
    pub(super) fn is_in_arena(&self) -> bool {
        matches!(self.0, Memory::Arena(_))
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
            #[cfg(feature = "std")]
            Memory::Arena(block) => block.floats(),
        }
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [f32] {
        match &mut self.0 {
            Memory::Heap(storage, start) => &mut storage[*start..],
            #[cfg(feature = "std")]
            Memory::Arena(block) => block.floats_mut(),
        }
    }
}
