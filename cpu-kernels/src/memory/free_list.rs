//! Which parts of a stretch of floats are free. A block goes to the first gap that holds it, so a run
//! that repeats itself touches the same memory again.

use alloc::vec::Vec;
use core::ops::Range;

#[derive(Default)]
pub(super) struct FreeList {
    /// In order, and never touching each other.
    gaps: Vec<Range<usize>>,
    length: usize,
}

impl FreeList {
    pub(super) fn new(length: usize) -> Self {
        Self { gaps: Vec::from_iter(core::iter::once(0..length)), length }
    }

    /// Gives the offset of the block.
    pub(super) fn take(&mut self, length: usize) -> Option<usize> {
        let index = self.gaps.iter().position(|gap| gap.len() >= length)?;
        let first = self.gaps[index].start;
        self.gaps[index].start += length;
        if self.gaps[index].is_empty() {
            self.gaps.remove(index);
        }
        Some(first)
    }

    /// Gives the gap that the block is now a part of.
    pub(super) fn give_back(&mut self, block: Range<usize>) -> Range<usize> {
        let mut index = self.gaps.partition_point(|gap| gap.start < block.start);
        let mut gap = block;
        if self.gaps.get(index).is_some_and(|after| after.start == gap.end) {
            gap.end = self.gaps.remove(index).end;
        }
        if index > 0 && self.gaps[index - 1].end == gap.start {
            index -= 1;
            gap.start = self.gaps.remove(index).start;
        }
        self.gaps.insert(index, gap.clone());
        gap
    }

    pub(super) fn gaps(&self) -> &[Range<usize>] {
        &self.gaps
    }

    pub(super) fn is_all_free(&self) -> bool {
        self.gaps.first() == Some(&(0..self.length))
    }

    /// The offsets of `block`, if it lies in the stretch that begins at `start`.
    pub(super) fn offsets_of(&self, start: *mut f32, block: *mut [f32]) -> Option<Range<usize>> {
        let first = block.addr().checked_sub(start.addr())? / size_of::<f32>();
        (first < self.length).then(|| first..first + block.len().next_multiple_of(super::LINE))
    }
}
