//! Floats that start on a cache line.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::ops::{Deref, DerefMut};

use bytemuck::allocation::try_zeroed_vec;

use super::LINE;
use super::arena::{Arena, Block, release_idle_memory};

/// Smaller buffers are not worth a look at the memory's limit.
const LEAST_CHECKED: usize = 64 << 10;

/// Floats that start on a cache line and hold arbitrary old values. On Linux, all but small ones
/// are in huge pages.
pub struct Buffer(Memory);

enum Memory {
    /// The floats from this index on.
    Heap(Vec<f32>, usize),
    Arena(Block),
}

impl Buffer {
    pub(crate) fn new(arena: Option<&Arc<Arena>>, length: usize) -> Self {
        Self::allocated(arena, length).expect("there is no memory for a buffer")
    }

    pub(crate) fn try_new(arena: Option<&Arc<Arena>>, length: usize) -> Option<Self> {
        let exceeds_limit = |arena: &Arc<Arena>| length >= LEAST_CHECKED && arena.exceeds_limit();
        let buffer = Self::allocated(arena, length)?;
        if arena.is_some_and(exceeds_limit) {
            // Its pages count as fresh again once they have been returned.
            drop(buffer);
            release_idle_memory();
            return None;
        }
        Some(buffer)
    }

    fn allocated(arena: Option<&Arc<Arena>>, length: usize) -> Option<Self> {
        if let Some(block) = arena.and_then(|arena| arena.take(length)) {
            return Some(Self(Memory::Arena(block)));
        }
        // The allocator leaves fresh pages untouched only for an ordinary alignment, so align by
        // hand.
        let mut storage = try_zeroed_vec::<f32>(length.checked_add(LINE)?).ok()?;
        let start = storage.as_ptr().addr().wrapping_neg() / size_of::<f32>() % LINE;
        storage.truncate(start + length);
        Some(Self(Memory::Heap(storage, start)))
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
            // SAFETY: the block owns its floats, and is borrowed for as long as they are.
            Memory::Arena(block) => unsafe { &*block.floats() },
        }
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [f32] {
        match &mut self.0 {
            Memory::Heap(storage, start) => &mut storage[*start..],
            // SAFETY: as above, and the borrow is exclusive.
            Memory::Arena(block) => unsafe { &mut *block.floats() },
        }
    }
}
