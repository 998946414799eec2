//! Large buffers in Linux's transparent huge pages. Page faults are most of the time that packing takes otherwise.

use core::ffi::c_void;
use core::ptr;

/// The bytes of a huge page.
const HUGE_PAGE: usize = 2 << 20;

/// Floats that are zero at first, in a mapping of their own.
pub(crate) struct HugePages {
    mapping: *mut c_void,
    mapping_size: usize,
    floats: *mut [f32],
}

// SAFETY: it owns its floats, as a `Box` would.
unsafe impl Send for HugePages {}
// SAFETY: as above.
unsafe impl Sync for HugePages {}

impl HugePages {
    /// `None` if `length` floats do not fill a huge page, or cannot be mapped.
    pub(crate) fn new(length: usize) -> Option<Self> {
        let size = core::alloc::Layout::array::<f32>(length).ok()?.size();
        if size < HUGE_PAGE {
            return None;
        }
        // The slack for aligning is never touched, so it takes no memory.
        let mapping_size = size + HUGE_PAGE;
        let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new anonymous mapping disturbs no memory.
        let mapping = unsafe { libc::mmap(ptr::null_mut(), mapping_size, access, flags, -1, 0) };
        if mapping == libc::MAP_FAILED {
            return None;
        }
        let start = mapping.map_addr(|address| address.next_multiple_of(HUGE_PAGE));
        // SAFETY: the range is in the mapping, and this advice changes no contents. Refusal only costs speed.
        unsafe { libc::madvise(start, size / HUGE_PAGE * HUGE_PAGE, libc::MADV_HUGEPAGE) };
        Some(Self { mapping, mapping_size, floats: ptr::slice_from_raw_parts_mut(start.cast(), length) })
    }

    pub(crate) fn floats(&self) -> &[f32] {
        // SAFETY: the floats are mapped for as long as `self` lives, and are borrowed with it.
        unsafe { &*self.floats }
    }

    pub(crate) fn floats_mut(&mut self) -> &mut [f32] {
        // SAFETY: as above.
        unsafe { &mut *self.floats }
    }
}

impl Drop for HugePages {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and nothing borrows from it any more.
        unsafe { libc::munmap(self.mapping, self.mapping_size) };
    }
}
