//! A stretch of ordinary pages for small blocks. It spares them the global allocator, and a small model
//! the 2 MiB of a huge page.

use alloc::vec;
use alloc::vec::Vec;

use super::LINE;
use super::free_list::FreeList;

const LENGTH: usize = 128 << 10;

/// It takes no memory before its first block.
#[derive(Default)]
pub(super) struct SmallRegion {
    /// Only ever reached through `as_mut_ptr`, which leaves the pointers of earlier blocks valid.
    floats: Vec<f32>,
    free: FreeList,
}

impl SmallRegion {
    pub(super) fn take(&mut self, length: usize) -> Option<*mut f32> {
        if length > LENGTH {
            return None;
        }
        if self.floats.is_empty() {
            *self = Self { floats: vec![0.0; LENGTH + LINE], free: FreeList::new(LENGTH) };
        }
        let first = self.free.take(length.next_multiple_of(LINE))?;
        Some(self.start().wrapping_add(first))
    }

    /// `false` if the block is not from here.
    pub(super) fn give_back(&mut self, block: *mut [f32]) -> bool {
        let start = self.start();
        self.free.offsets_of(start, block).map(|block| self.free.give_back(block)).is_some()
    }

    /// Frees the memory, unless a block is in use.
    pub(super) fn release(&mut self) {
        if self.free.is_all_free() {
            *self = Self::default();
        }
    }

    pub(super) fn resident(&self) -> usize {
        self.floats.len()
    }

    fn start(&mut self) -> *mut f32 {
        self.floats.as_mut_ptr().map_addr(|at| at.next_multiple_of(LINE * size_of::<f32>()))
    }
}
