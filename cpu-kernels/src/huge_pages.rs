//! Buffers in Linux's transparent huge pages.
//!
//! In ordinary pages, faults are most of the time that packing takes, and a run misses the TLB on every few rows of
//! its weights. Most buffers are smaller than a huge page, so they are cut from regions that they share.

use alloc::vec::Vec;
use core::ffi::c_void;
use core::ops::Range;
use core::ptr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::buffer::LINE;

// All lengths count floats.
const HUGE_PAGE: usize = (2 << 20) / size_of::<f32>();
/// A model without a buffer of this length is not worth a huge page.
const MIN_LENGTH: usize = HUGE_PAGE / 32;
/// The length of a region, unless one buffer needs more. Its pages take memory only once they are used.
const REGION: usize = 16 * HUGE_PAGE;

/// Floats that start on a cache line and are zero at first.
pub(crate) struct HugePages(*mut [f32]);

// SAFETY: it owns its floats, as a `Box` would.
unsafe impl Send for HugePages {}
// SAFETY: as above.
unsafe impl Sync for HugePages {}

impl HugePages {
    /// `None` if `length` is too small, or cannot be mapped.
    pub(crate) fn new(length: usize) -> Option<Self> {
        let whole_lines = length.checked_next_multiple_of(LINE).filter(|_| length >= MIN_LENGTH)?;
        let mut regions = regions();
        let (start, dirty) = match regions.iter_mut().find_map(|region| region.take(whole_lines)) {
            Some(piece) => piece,
            None => {
                regions.push(Region::new(whole_lines.max(REGION))?);
                regions.last_mut()?.take(whole_lines)?
            }
        };
        drop(regions);
        let mut pages = Self(ptr::slice_from_raw_parts_mut(start, length));
        pages.floats_mut()[..dirty.min(length)].fill(0.0);
        Some(pages)
    }

    pub(crate) fn floats(&self) -> &[f32] {
        // SAFETY: the region stays mapped and gives the floats to nobody else until `self` is dropped.
        unsafe { &*self.0 }
    }

    pub(crate) fn floats_mut(&mut self) -> &mut [f32] {
        // SAFETY: as above.
        unsafe { &mut *self.0 }
    }
}

impl Drop for HugePages {
    fn drop(&mut self) {
        let (mut regions, start) = (regions(), self.0.cast::<f32>());
        let index = regions.iter().position(|region| region.holds(start)).expect("a buffer's region outlives it");
        regions[index].give_back(start, self.0.len().next_multiple_of(LINE));
        // The last region stays, for an operand that is packed anew in every run.
        if regions[index].is_unused() && regions.len() > 1 {
            regions.remove(index);
        }
    }
}

fn regions() -> MutexGuard<'static, Vec<Region>> {
    static REGIONS: Mutex<Vec<Region>> = Mutex::new(Vec::new());
    REGIONS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A mapping, and which parts of it are free.
struct Region {
    mapping: *mut c_void,
    mapping_size: usize,
    start: *mut f32,
    length: usize,
    /// In order, and never touching each other.
    gaps: Vec<Range<usize>>,
    /// From here on, the floats are the zeros that the system gave.
    fresh_from: usize,
}

// SAFETY: it owns its mapping, and never reads or writes it.
unsafe impl Send for Region {}

impl Region {
    fn new(length: usize) -> Option<Self> {
        // The slack for aligning is never touched, so it takes no memory.
        let mapping_size = length.checked_add(HUGE_PAGE)?.checked_mul(size_of::<f32>())?;
        let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new anonymous mapping disturbs no memory.
        let mapping = unsafe { libc::mmap(ptr::null_mut(), mapping_size, access, flags, -1, 0) };
        if mapping == libc::MAP_FAILED {
            return None;
        }
        let start = mapping.map_addr(|address| address.next_multiple_of(HUGE_PAGE * size_of::<f32>()));
        // SAFETY: the range is in the mapping, and this advice changes no contents. Refusal only costs speed.
        unsafe { libc::madvise(start, length * size_of::<f32>(), libc::MADV_HUGEPAGE) };
        let gaps = Vec::from_iter(core::iter::once(0..length));
        Some(Self { mapping, mapping_size, start: start.cast(), length, gaps, fresh_from: 0 })
    }

    /// The start of `length` floats from the first gap that has them, and how many of them may have been written.
    fn take(&mut self, length: usize) -> Option<(*mut f32, usize)> {
        let index = self.gaps.iter().position(|gap| gap.len() >= length)?;
        let first = self.gaps[index].start;
        self.gaps[index].start += length;
        if self.gaps[index].is_empty() {
            self.gaps.remove(index);
        }
        let dirty = length.min(self.fresh_from - first);
        self.fresh_from = self.fresh_from.max(first + length);
        Some((self.start.wrapping_add(first), dirty))
    }

    fn give_back(&mut self, start: *mut f32, length: usize) {
        let first = (start.addr() - self.start.addr()) / size_of::<f32>();
        self.gaps.insert(self.gaps.partition_point(|gap| gap.start < first), first..first + length);
        self.gaps.dedup_by(|next, gap| {
            let touches = gap.end == next.start;
            if touches {
                gap.end = next.end;
            }
            touches
        });
        self.release(&self.gaps[self.gaps.partition_point(|gap| gap.end <= first)]);
    }

    /// Returns the pages of a gap to the system, but for its start, which the next buffer is likely to take.
    fn release(&self, gap: &Range<usize>) {
        let pages = gap.start.next_multiple_of(HUGE_PAGE) + HUGE_PAGE..gap.end / HUGE_PAGE * HUGE_PAGE;
        if !pages.is_empty() {
            let (start, size) = (self.start.wrapping_add(pages.start), pages.len() * size_of::<f32>());
            // SAFETY: the pages are in the mapping, and no buffer has any of their floats.
            unsafe { libc::madvise(start.cast(), size, libc::MADV_DONTNEED) };
        }
    }

    fn holds(&self, float: *mut f32) -> bool {
        (self.start..self.start.wrapping_add(self.length)).contains(&float)
    }

    fn is_unused(&self) -> bool {
        self.gaps.first() == Some(&(0..self.length))
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and a region is dropped only when all its floats have been given back.
        unsafe { libc::munmap(self.mapping, self.mapping_size) };
    }
}
