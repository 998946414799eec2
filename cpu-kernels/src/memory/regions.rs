//! Cuts blocks from regions of huge pages, and knows when each page was last used.
//!
//! Blocks of any sizes share the same pages. All lengths count floats, and time counts runs.

use alloc::vec;
use alloc::vec::Vec;
use core::ops::Range;

use super::free_list::FreeList;
use super::pages::Pages;
use super::{LINE, PAGE};

/// The pages of a region, unless one block needs more.
const REGION_PAGES: usize = 16;
/// Blocks of up to this many pages stay out of larger regions, whose gaps they would split. A
/// thread's scratch space is such a block, and outlasts the run.
const SMALL_PAGES: usize = 3;

#[derive(Default)]
pub(super) struct Regions {
    regions: Vec<Region>,
    /// Pages that blocks have been the first to cover, since the arena last asked the system for room.
    pub(super) fresh_pages: usize,
}

struct Region {
    pages: Pages,
    /// For each page that takes memory, when a block of it was last taken.
    last_used: Vec<Option<u64>>,
    free: FreeList,
}

impl Regions {
    /// The start of `length` floats, on a cache line. `None` if the system has no more.
    pub(super) fn take(&mut self, length: usize, now: u64) -> Option<*mut f32> {
        let length = length.checked_next_multiple_of(LINE)?;
        let needed = length.div_ceil(PAGE);
        let is_small = needed <= SMALL_PAGES;
        let suits = |region: &&mut Region| !is_small || region.last_used.len() <= REGION_PAGES;
        let take = |region: &mut Region| region.take(length, now, &mut self.fresh_pages);
        if let Some(start) = self.regions.iter_mut().filter(suits).find_map(take) {
            return Some(start);
        }
        let outgrown = if is_small { 0 } else { self.drop_outgrown(now) };
        let roomy = Region::new(needed.max(outgrown).max(REGION_PAGES));
        self.regions.push(roomy.or_else(|| Region::new(needed))?);
        self.regions.last_mut()?.take(length, now, &mut self.fresh_pages)
    }

    /// Gives up what a large block had to pass over: the unused regions, whose pages it counts, and
    /// the gaps that only earlier runs filled.
    fn drop_outgrown(&mut self, now: u64) -> usize {
        let unused = self.regions.extract_if(.., |region| region.free.is_all_free());
        let pages = unused.map(|region| region.last_used.len()).sum();
        self.release(|last_used| last_used == now);
        pages
    }

    /// Takes back what [`take`](Self::take) gave, and says whether that has left a page idle.
    pub(super) fn give_back(&mut self, block: *mut [f32]) -> bool {
        let give_back = |region: &mut Region| {
            let block = region.free.offsets_of(region.pages.start(), block)?;
            let idle = whole_pages(&region.free.give_back(block.clone()));
            Some(touched_pages(&block).any(|page| idle.contains(&page)))
        };
        self.regions.iter_mut().find_map(give_back).expect("a block's region outlives it")
    }

    /// Returns idle pages to the system. `keeps` is asked about each, the likeliest to be used
    /// again first, with the time of its last use.
    pub(super) fn release(&mut self, mut keeps: impl FnMut(u64) -> bool) {
        self.regions.retain_mut(|region| {
            for page in region.free.gaps().iter().flat_map(whole_pages) {
                if region.last_used[page].take_if(|used| !keeps(*used)).is_some() {
                    // SAFETY: the page lies in a gap.
                    unsafe { region.pages.release(page) }
                }
            }
            !region.free.is_all_free() || region.last_used.iter().any(Option::is_some)
        });
    }

    pub(super) fn resident_pages(&self) -> usize {
        self.regions.iter().flat_map(|region| &region.last_used).flatten().count()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.regions.is_empty()
    }
}

fn whole_pages(floats: &Range<usize>) -> Range<usize> {
    floats.start.div_ceil(PAGE)..floats.end / PAGE
}

fn touched_pages(floats: &Range<usize>) -> Range<usize> {
    floats.start / PAGE..floats.end.div_ceil(PAGE)
}

impl Region {
    fn new(count: usize) -> Option<Self> {
        let pages = Pages::new(count)?;
        Some(Self { pages, last_used: vec![None; count], free: FreeList::new(count * PAGE) })
    }

    fn take(&mut self, length: usize, now: u64, fresh_pages: &mut usize) -> Option<*mut f32> {
        let first = self.free.take(length)?;
        for last_used in &mut self.last_used[touched_pages(&(first..first + length))] {
            *fresh_pages += usize::from(last_used.replace(now).is_none());
        }
        Some(self.pages.start().wrapping_add(first))
    }
}
