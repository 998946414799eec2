//! Cuts blocks from large regions, and joins them again when they come back.
//!
//! A block goes to the first gap that holds it. Blocks of any sizes thus share the same pages, and
//! a run that repeats itself touches no others. All lengths count floats, and time counts runs.

use alloc::vec;
use alloc::vec::Vec;
use core::ops::Range;

use super::pages::Pages;
use super::{LINE, PAGE};

/// The pages of a region, unless one block needs more.
const REGION_PAGES: usize = 16;
/// Blocks of up to this many pages stay out of larger regions, whose gaps they would split. A
/// thread's scratch space is such a block, and lasts for a whole run.
const SMALL_PAGES: usize = 3;

pub(super) struct Arena(Vec<Region>);

impl Arena {
    pub(super) const fn new() -> Self {
        Self(Vec::new())
    }

    /// The start of `length` floats, on a cache line. `None` if the system has no more.
    pub(super) fn take(&mut self, length: usize, now: u64) -> Option<*mut f32> {
        let length = length.checked_next_multiple_of(LINE)?;
        let needed = length.div_ceil(PAGE);
        let is_small = needed <= SMALL_PAGES;
        let mut regions =
            self.0.iter_mut().filter(|region| !is_small || region.last_used.len() <= REGION_PAGES);
        if let Some(start) = regions.find_map(|region| region.take(length, now)) {
            return Some(start);
        }
        let outgrown = if is_small { 0 } else { self.drop_outgrown(now) };
        self.0.push(
            Region::new(needed.max(outgrown).max(REGION_PAGES)).or_else(|| Region::new(needed))?,
        );
        self.0.last_mut()?.take(length, now)
    }

    /// Gives up what a large block had to pass over: the unused regions, whose pages it counts, and
    /// the gaps that only earlier runs filled.
    fn drop_outgrown(&mut self, now: u64) -> usize {
        let pages = self
            .0
            .extract_if(.., |region| region.is_unused())
            .map(|region| region.last_used.len())
            .sum();
        self.release(|last_used| last_used == now);
        pages
    }

    /// Takes back what [`take`](Self::take) gave, and says whether that has left a page idle.
    pub(super) fn give_back(&mut self, block: *mut [f32]) -> bool {
        let start = block.cast::<f32>();
        let region = self
            .0
            .iter_mut()
            .find(|region| region.holds(start))
            .expect("a block's region outlives it");
        let first = (start.addr() - region.pages.start().addr()) / size_of::<f32>();
        region.give_back(first..first + block.len().next_multiple_of(LINE))
    }

    /// How many pages have been in a block that was taken at `time` or later.
    pub(super) fn pages_used_since(&self, time: u64) -> usize {
        self.0
            .iter()
            .flat_map(|region| &region.last_used)
            .filter(|&&used| used >= Some(time))
            .count()
    }

    /// Returns idle pages to the system. `keeps` is asked about each, the likeliest to be used
    /// again first, with the time of its last use.
    pub(super) fn release(&mut self, mut keeps: impl FnMut(u64) -> bool) {
        self.0.retain_mut(|region| {
            for page in region.gaps.iter().flat_map(whole_pages) {
                if region.last_used[page].take_if(|used| !keeps(*used)).is_some() {
                    // SAFETY: the page lies in a gap.
                    unsafe { region.pages.release(page) }
                }
            }
            !region.is_unused() || region.last_used.iter().any(Option::is_some)
        });
    }
}

fn whole_pages(floats: &Range<usize>) -> Range<usize> {
    floats.start.div_ceil(PAGE)..floats.end / PAGE
}

fn touched_pages(floats: &Range<usize>) -> Range<usize> {
    floats.start / PAGE..floats.end.div_ceil(PAGE)
}

struct Region {
    pages: Pages,
    /// For each page that takes memory, when a block of it was last taken.
    last_used: Vec<Option<u64>>,
    /// In order, and never touching each other.
    gaps: Vec<Range<usize>>,
}

impl Region {
    fn new(count: usize) -> Option<Self> {
        let pages = Pages::new(count)?;
        Some(Self {
            pages,
            last_used: vec![None; count],
            gaps: Vec::from_iter(core::iter::once(0..count * PAGE)),
        })
    }

    fn length(&self) -> usize {
        self.last_used.len() * PAGE
    }

    fn take(&mut self, length: usize, now: u64) -> Option<*mut f32> {
        let index = self.gaps.iter().position(|gap| gap.len() >= length)?;
        let first = self.gaps[index].start;
        self.gaps[index].start += length;
        if self.gaps[index].is_empty() {
            self.gaps.remove(index);
        }
        self.last_used[touched_pages(&(first..first + length))].fill(Some(now));
        Some(self.pages.start().wrapping_add(first))
    }

    fn give_back(&mut self, block: Range<usize>) -> bool {
        let next = self.gaps.partition_point(|gap| gap.start < block.start);
        let before = next.checked_sub(1).filter(|&before| self.gaps[before].end == block.start);
        let after = self.gaps.get(next).filter(|after| after.start == block.end);
        let gap = before.map_or(block.start, |before| self.gaps[before].start)
            ..after.unwrap_or(&block).end;
        let (idle, joined) =
            (whole_pages(&gap), before.unwrap_or(next)..next + usize::from(after.is_some()));
        self.gaps.splice(joined, [gap]);
        touched_pages(&block).any(|page| idle.contains(&page))
    }

    fn holds(&self, float: *mut f32) -> bool {
        (self.pages.start()..self.pages.start().wrapping_add(self.length())).contains(&float)
    }

    fn is_unused(&self) -> bool {
        self.gaps.first() == Some(&(0..self.length()))
    }
}
