//! Lets x86 without VNNI multiply bytes as they are, which takes a quarter less time than widening.
//!
//! That instruction adds two products within 16 bits, and so may saturate if the two weights add up
//! to more than 128. Few pairs of a trained layer do. The second weight of each is taken out of the
//! panels, and multiplied in a step of its own.

use alloc::vec;
use alloc::vec::Vec;
use core::array::from_fn;

use super::dot::{Dot, Multiplier, with_dot};
use super::tile::Strip;
use crate::gemm::TILE_ROWS;
use crate::simd::{Unaligned, vectorized};

/// The bytes that a lane takes at a step.
const WORD: usize = 4;
/// With more than one step in this many repeated, widening is as fast.
const RAREST: usize = 4;

/// The repeated steps of each vector of columns.
pub(crate) struct SaturatingPairs {
    lanes: usize,
    /// Where the steps of each vector start, and those of the last end.
    bounds: Vec<usize>,
    /// The tap of each step, and its word in that tap's run.
    places: Vec<[u32; 2]>,
    /// A word for each lane of each step.
    words: Vec<[i8; WORD]>,
}

#[inline(always)]
fn may_saturate(&[first, second]: &[i8; 2]) -> bool {
    (i16::from(first) + i16::from(second)).abs() > 128
}

impl SaturatingPairs {
    /// Takes it out of `panels` of these widths, whose filters have `steps` words for each of their
    /// `taps`. If there is too much, the panels are left spoilt.
    pub(super) fn take_from(
        mut panels: &mut [i8],
        widths: impl Iterator<Item = usize>,
        [taps, steps]: [usize; 2],
        multiplier: Multiplier,
    ) -> Option<Self> {
        let lanes = with_dot!(multiplier, |D| D::LANES);
        let mut saturating = Self { lanes, bounds: vec![0], places: vec![], words: vec![] };
        let most = panels.len() / (lanes * WORD) / RAREST;
        let [taps, steps] = [u32::try_from(taps).ok()?, u32::try_from(steps).ok()?];
        for width in widths {
            let panel = panels.split_off_mut(..taps as usize * steps as usize * width * WORD)?;
            for column in (0..width).step_by(lanes) {
                let places = (0..taps).flat_map(|tap| (0..steps).map(move |step| [tap, step]));
                let rows = panel.chunks_exact_mut(width * WORD).zip(places);
                vectorized!(multiplier.level, |S| for (row, place) in rows {
                    saturating.take_from_step(&mut row[column * WORD..][..lanes * WORD], place);
                });
                saturating.bounds.push(saturating.places.len());
            }
            if saturating.places.len() > most {
                return None;
            }
        }
        saturating.words.shrink_to_fit();
        Some(saturating)
    }

    #[inline(always)]
    fn take_from_step(&mut self, weights: &mut [i8], place: [u32; 2]) {
        let any_in =
            |half: &[[i8; 2]; 16]| half.iter().fold(false, |any, it| any | may_saturate(it));
        if weights.as_chunks().0.as_chunks().0.iter().any(any_in) {
            let take = |pair: &mut [i8; 2]| {
                if may_saturate(pair) { core::mem::take(&mut pair[1]) } else { 0 }
            };
            let words = weights.as_chunks_mut().0.as_chunks_mut().0.iter_mut();
            self.words.extend(words.map(|[low, high]| [0, take(low), 0, take(high)]));
            self.places.push(place);
        }
    }

    /// What was taken from one column of all panels: the tap, the step and the word.
    pub(super) fn of_column(&self, column: usize) -> impl Iterator<Item = ([u32; 2], [i8; WORD])> {
        let (vector, lane) = (column / self.lanes, column % self.lanes);
        (self.bounds[vector]..self.bounds[vector + 1])
            .map(move |at| (self.places[at], self.words[at * self.lanes + lane]))
    }

    /// Completes the `sums` of a strip whose columns start at `first` among those of all panels.
    ///
    /// # Safety
    /// As for [`Strip::multiply`].
    pub(super) unsafe fn add_to(
        &self,
        strip: &Strip,
        first: usize,
        multiplier: Multiplier,
        sums: &mut [i32],
    ) {
        let bounds = &self.bounds[first / self.lanes..][..=strip.starts.len() / self.lanes];
        // SAFETY: the contract is the same.
        unsafe { with_dot!(multiplier, |D| self.add_vectors::<D>(strip, bounds, sums)) }
    }

    unsafe fn add_vectors<D: Dot>(&self, strip: &Strip, bounds: &[usize], sums: &mut [i32]) {
        let vectors = bounds.windows(2).enumerate().filter(|(_, own)| own[0] < own[1]);
        D::enter(
            #[inline(always)]
            || {
                for (vector, own) in vectors {
                    let sums = sums[vector * D::LANES..].as_mut_ptr();
                    for top in (0..strip.rows.len()).step_by(TILE_ROWS) {
                        // SAFETY: the contract is that of `add_to`.
                        unsafe { self.add_tile::<D>(strip, top, [own[0], own[1]], sums) }
                    }
                }
            },
        );
    }

    #[inline(always)]
    unsafe fn add_tile<D: Dot>(
        &self,
        strip: &Strip,
        top: usize,
        [start, end]: [usize; 2],
        out: *mut i32,
    ) {
        // A short tile computes its last row several times, each from the same start.
        let rows: [_; TILE_ROWS] = from_fn(|row| (top + row).min(strip.rows.len() - 1));
        let left = rows.map(|row| strip.left.as_ptr().wrapping_add(strip.rows[row]));
        let out =
            rows.map(|row| out.wrapping_add(row * strip.starts.len()).cast::<Unaligned<D::Sums>>());
        // SAFETY: each place lies in every window and has a vector of words, and the sums exist.
        unsafe {
            let mut sums = out.map(|out| out.read().0);
            for (at, &[tap, step]) in (start..).zip(&self.places[start..end]) {
                let offset = strip.taps[tap as usize] + step as usize * WORD;
                let weights = D::load(self.words.as_ptr().add(at * D::LANES).cast());
                for row in 0..TILE_ROWS {
                    let word = left[row].add(offset).cast::<Unaligned<i32>>().read().0;
                    sums[row] = D::accumulate(sums[row], word, weights);
                }
            }
            for row in 0..TILE_ROWS {
                out[row].write(Unaligned(sums[row]));
            }
        }
    }
}
