//! Takes many walkers through a subtree each in turn, so that none waits for its loads.

use core::array::from_fn;
use core::iter::zip;

use super::keys::BLOCK;
use super::nodes::{EXITS, LEVELS, Subtree};
use crate::simd::{Isa, prefetch_near};

/// So many keys fit in registers.
pub(super) const FEW: usize = 64;

/// For the outcomes of all the branches of a subtree, the way out.
const EXIT_FOR: [u8; 1 << EXITS] = {
    let (mut exits, mut passed) = ([0; _], 0);
    while passed < exits.len() {
        let mut at = 1;
        while at < EXITS {
            at = 2 * at + (passed >> at & 1);
        }
        exits[passed] = (at - EXITS) as u8;
        passed += 1;
    }
    exits
};

pub(super) struct Walkers {
    /// By their numbers, the subtree that each is at, and in the end its payload.
    reached: [u32; BLOCK],
    /// Of those that are under way.
    numbers: [u8; BLOCK],
    go_on: [u8; BLOCK],
}

impl Walkers {
    pub fn new() -> Self {
        Self { reached: [0; _], numbers: [0; _], go_on: [0; _] }
    }

    /// The payload of the leaf that each walker reaches. Their keys are `stride` apart.
    ///
    /// # Safety
    /// Each start is a subtree, and each walker has a key for every column that the subtrees name.
    /// With few columns, it has `FEW`.
    #[inline(always)]
    pub unsafe fn walk<S: Isa>(
        &mut self,
        subtrees: &[Subtree],
        starts: &[u32],
        keys: &[i32],
        stride: usize,
        has_few_columns: bool,
    ) -> &[u32] {
        let Self { reached, numbers, go_on } = self;
        reached[..starts.len()].copy_from_slice(starts);
        *numbers = from_fn(|number| number as u8);
        let mut left = starts.len();
        while left > 0 {
            for (&number, goes_on) in zip(&numbers[..left], &mut *go_on) {
                let number = usize::from(number);
                // SAFETY: the caller vouches for the starts, and a walker goes on only to a subtree.
                let subtree = unsafe { &*subtrees.as_ptr().add(reached[number] as usize) };
                // SAFETY: the caller vouches for the keys.
                let exit = unsafe {
                    way_out::<S>(subtree, keys.as_ptr().add(number * stride), has_few_columns)
                        % EXITS
                };
                let (next, is_subtree) = (subtree.exits[exit], subtree.masks[0] as u32 >> exit & 1);
                (reached[number], *goes_on) = (next, is_subtree as u8);
                let next = subtrees.as_ptr().wrapping_add((next * is_subtree) as usize);
                prefetch_near(next);
                prefetch_near(next.wrapping_byte_add(size_of::<Subtree>() / 2));
            }
            let mut kept = 0;
            for (at, &goes_on) in go_on[..left].iter().enumerate() {
                numbers[kept % BLOCK] = numbers[at];
                kept += usize::from(goes_on);
            }
            left = kept;
        }
        &reached[..starts.len()]
    }
}

/// # Safety
/// `keys` is readable at the subtree's columns, and for `FEW` if there are no more.
#[inline(always)]
unsafe fn way_out<S: Isa>(subtree: &Subtree, keys: *const i32, has_few_columns: bool) -> usize {
    let Subtree { columns, masks, bounds, .. } = subtree;
    // SAFETY: the caller vouches for that many keys.
    let few = has_few_columns.then(|| unsafe { &*keys.cast::<[i32; FEW]>() });
    if let Some(few) = few
        && let Some(passed) = S::masked_above(few, [columns, masks, bounds])
    {
        return EXIT_FOR[usize::from(passed)].into();
    }
    let mut at = 1;
    for _ in 0..LEVELS {
        // SAFETY: the caller vouches for the columns.
        let key = unsafe { *keys.add(columns[at] as usize) };
        at = 2 * at + usize::from(key & masks[at] > bounds[at]);
    }
    at - EXITS
}
