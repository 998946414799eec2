//! `arena` without `std`: none can exist, so all buffers are on the heap.

use alloc::sync::Arc;

pub(crate) enum Arena {}

pub(super) enum Block {}

impl Arena {
    pub(super) fn take(self: &Arc<Self>, _length: usize) -> Option<Block> {
        match **self {}
    }

    pub(super) fn exceeds_limit(&self) -> bool {
        match *self {}
    }
}

impl Block {
    pub(super) fn floats(&self) -> *mut [f32] {
        match *self {}
    }
}

/// Nothing is ever idle.
pub(super) fn release_idle_memory() {}
