//! Linux's transparent huge pages.
//!
//! In ordinary pages, faults are most of the time that packing takes, and a run misses the TLB on
//! every few rows of its weights.

use core::ffi::c_void;
use core::ptr;

use super::PAGE;

const PAGE_BYTES: usize = PAGE * size_of::<f32>();

/// Pages that take memory only once they are used.
pub(super) struct Pages {
    mapping: *mut c_void,
    mapping_size: usize,
}

// SAFETY: it owns its mapping, and never reads or writes it.
unsafe impl Send for Pages {}

impl Pages {
    pub(super) fn new(count: usize) -> Option<Self> {
        // The page for aligning is never touched.
        let mapping_size = count.checked_add(1)?.checked_mul(PAGE_BYTES)?;
        let (access, flags) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new anonymous mapping disturbs no memory.
        let mapping = unsafe { libc::mmap(ptr::null_mut(), mapping_size, access, flags, -1, 0) };
        let pages = (mapping != libc::MAP_FAILED).then(|| Self { mapping, mapping_size })?;
        // SAFETY: the range is in the mapping, and this advice changes no contents. Refusal only
        // costs speed.
        unsafe { libc::madvise(pages.start().cast(), count * PAGE_BYTES, libc::MADV_HUGEPAGE) };
        Some(pages)
    }

    pub(super) fn start(&self) -> *mut f32 {
        self.mapping.map_addr(|address| address.next_multiple_of(PAGE_BYTES)).cast()
    }

    /// Returns a page to the system.
    ///
    /// # Safety
    /// The page exists, and nothing refers to its floats.
    pub(super) unsafe fn release(&self, page: usize) {
        // SAFETY: the caller vouches for the page.
        unsafe {
            libc::madvise(self.start().add(page * PAGE).cast(), PAGE_BYTES, libc::MADV_DONTNEED)
        };
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and an arena drops it only when all its floats have been
        // given back.
        unsafe { libc::munmap(self.mapping, self.mapping_size) };
    }
}
