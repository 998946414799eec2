//! Pages from the global allocator, on other systems than Linux. They return to it only all
//! together.

use alloc::alloc::{Layout, alloc_zeroed, dealloc};
use core::ptr::NonNull;

use super::{LINE, PAGE};

pub(super) struct Pages(NonNull<u8>, Layout);

// SAFETY: it owns its allocation, and never reads or writes it.
unsafe impl Send for Pages {}

impl Pages {
    pub(super) fn new(count: usize) -> Option<Self> {
        // The allocator leaves fresh pages untouched only for an ordinary alignment, so `start`
        // aligns by hand.
        let layout = Layout::array::<f32>(count.checked_mul(PAGE)?.checked_add(LINE)?).ok()?;
        // SAFETY: the layout is not empty.
        NonNull::new(unsafe { alloc_zeroed(layout) }).map(|start| Self(start, layout))
    }

    pub(super) fn start(&self) -> *mut f32 {
        self.0.as_ptr().map_addr(|address| address.next_multiple_of(LINE * size_of::<f32>())).cast()
    }

    /// # Safety
    /// As on Linux.
    pub(super) unsafe fn release(&self, _page: usize) {}
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the allocation is ours, and an arena drops it only when all its floats have been
        // given back.
        unsafe { dealloc(self.0.as_ptr(), self.1) }
    }
}
