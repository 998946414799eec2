//! Products that skip the zeros of their left operand, which a ReLU leaves in about half of all places.
//!
//! A row visits its other numbers by a mask of bits, and adds each one's row of weights to its sums. Those weights have to
//! come from the first-level cache, so all rows of a block take one slab of the depth before the next. The sums are the
//! tiles' chains of multiply-adds, less the terms that change nothing, and so have the same bits, but for the
//! sign of a zero.

use core::ops::Range;
use core::sync::atomic::{AtomicU8, Ordering};

use smallvec::SmallVec;

use super::left::{Left, SKIPPED, Segment};
use crate::Epilogue;
use crate::context::Context;
use crate::epilogue::Finisher;
use crate::memory::LINE;
use crate::parallel::Shared;
use crate::simd::{Isa, Level, Vector, dispatch, prefetch, vectorized};

/// The vectors of sums that a row has at a time: enough to hide the latency of a multiply-add.
const VECTORS: usize = 8;
/// With fewer rows, the time goes into fetching the weights.
pub(super) const MIN_ROWS: usize = 24;
/// The shortest run of a row that is worth a mask.
const MIN_RUN: usize = 64;
/// The share of zeros from which on skipping them gains, in percent.
const MIN_ZEROS: usize = 30;

/// The columns that a row takes at a time.
pub(super) fn sparse_width(level: Level) -> usize {
    VECTORS * level.lanes()
}

/// Whether the rows at these offsets should skip their zeros, as judged by a few of them.
pub(super) fn is_sparse(
    level: Level,
    Left { data, taps, run, .. }: Left,
    offsets: &[usize],
) -> bool {
    let suits = offsets.len() >= MIN_ROWS
        && run >= MIN_RUN
        && run.is_multiple_of(LINE)
        && !taps.contains(&SKIPPED);
    if !suits || !dispatch!(level, |S| S::SKIPS_ZEROS) {
        return false;
    }
    let rows = offsets.iter().step_by(offsets.len() / 4);
    let samples = rows.map(|row| &data[row + taps[taps.len() / 2]..][..run.min(256)]);
    let zeros: usize =
        samples.clone().map(|sample| sample.iter().filter(|&&number| number == 0.0).count()).sum();
    100 * zeros >= MIN_ZEROS * samples.map(<[f32]>::len).sum::<usize>()
}

/// Whether some weights are all finite, once that has been asked. Zero times any other number is NaN, and may not be
/// skipped.
#[derive(Default)]
pub(crate) struct Finiteness(AtomicU8);

impl Finiteness {
    fn of(&self, level: Level, weights: &[f32]) -> bool {
        const UNKNOWN: u8 = 0;
        const FINITE: u8 = 2;
        if self.0.load(Ordering::Relaxed) == UNKNOWN {
            let all = vectorized!(level, |S| weights
                .iter()
                .fold(S::SKIPS_ZEROS, |all, weight| all & weight.is_finite()));
            self.0.store(1 + u8::from(all), Ordering::Relaxed);
        }
        self.0.load(Ordering::Relaxed) == FINITE
    }
}

/// Some rows of a product, as `Product` describes it.
pub(super) struct Block<'a> {
    pub level: Level,
    pub left: Left<'a>,
    /// Where each row starts in the left operand.
    pub offsets: &'a [usize],
    pub panels: &'a [f32],
    /// These two start at the block's first row.
    pub epilogue: Epilogue<'a>,
    pub out: Shared<f32>,
    pub out_stride: usize,
}

/// Up to 64 steps of the depth that are contiguous in a row.
struct Slab {
    /// From the start of a row.
    offset: usize,
    steps: Range<usize>,
}

/// One segment of the depth.
struct Pass<'a> {
    slabs: &'a [Slab],
    /// For each slab and each row, a bit for each number that is not zero.
    masks: &'a [u64],
    is_first: bool,
    is_last: bool,
}

impl Block<'_> {
    /// Computes as many of the `columns` as gain by it, less an activation without bounds, and gives the rest.
    ///
    /// # Safety
    /// As for `Product::run`, for these rows and columns. The columns start with a panel.
    pub(super) unsafe fn run(
        &self,
        columns: Range<usize>,
        finiteness: &Finiteness,
        context: &Context,
    ) -> Range<usize> {
        let width = sparse_width(self.level);
        let own = columns.start..columns.end - columns.len() % width;
        if own.is_empty()
            || !is_sparse(self.level, self.left, self.offsets)
            || !finiteness.of(self.level, self.panels)
        {
            return columns;
        }
        let rows = self.offsets.len();
        let mut sums = context.scratch(rows * width);
        let segments = self.left.segments().count();
        for (number, segment) in self.left.segments().enumerate() {
            let slabs = self.slabs(&segment);
            let mut masks = context.scratch(2 * slabs.len() * rows);
            let masks = bytemuck::cast_slice_mut(&mut masks);
            // SAFETY: the contract is the same, and the sums have room for each row.
            unsafe {
                vectorized!(self.level, |S| if S::SKIPS_ZEROS {
                    self.note_zeros::<S>(&slabs, masks);
                    let pass = Pass {
                        slabs: &slabs,
                        masks,
                        is_first: number == 0,
                        is_last: number + 1 == segments,
                    };
                    for left in own.clone().step_by(width) {
                        self.add_segment::<S>(&pass, left, sums.as_mut_ptr());
                    }
                });
            }
        }
        own.end..columns.end
    }

    fn slabs(&self, segment: &Segment) -> SmallVec<[Slab; 16]> {
        // A third of the cache is left to the sums and the rows that pass through it.
        let room = 2 * dispatch!(self.level, |S| S::first_level_cache()) / 3;
        let most = if 64 * sparse_width(self.level) * size_of::<f32>() <= room { 64 } else { 32 };
        let of_tap = |tap: usize| {
            let first = tap * self.left.run;
            segment.run.clone().step_by(most).map(move |start| Slab {
                offset: self.left.taps[tap] + start,
                steps: first + start..first + segment.run.end.min(start + most),
            })
        };
        segment.taps.clone().flat_map(of_tap).collect()
    }

    #[inline(always)]
    unsafe fn note_zeros<S: Isa>(&self, slabs: &[Slab], masks: &mut [u64]) {
        for (row, &offset) in self.offsets.iter().enumerate() {
            for (number, slab) in slabs.iter().enumerate() {
                let mut mask = 0;
                for step in (0..slab.steps.len()).step_by(S::LANES) {
                    // SAFETY: the slab lies in the row, and is whole vectors long.
                    let numbers = unsafe {
                        Vector::<S>::load(self.left.data.as_ptr().add(offset + slab.offset + step))
                    };
                    mask |= u64::from(S::nonzero_lanes(numbers)) << step;
                }
                masks[number * self.offsets.len() + row] = mask;
            }
        }
    }

    /// For the columns from `left` on. `kept` holds each row's sums from one slab to the next.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "the indices are also offsets")]
    unsafe fn add_segment<S: Isa>(&self, pass: &Pass, left: usize, kept: *mut f32) {
        let width = VECTORS * S::LANES;
        let panel_width = S::TILE_VECTORS * S::LANES;
        let depth = self.left.depth();
        let rows = self.offsets.len();
        let weights_of = |left: usize, slab: &Slab| {
            self.panels.as_ptr().wrapping_add(left * depth + slab.steps.start * panel_width)
        };
        let in_panels = |vector: usize| {
            vector / S::TILE_VECTORS * depth * panel_width + vector % S::TILE_VECTORS * S::LANES
        };
        let bias = self.epilogue.bias.filter(|_| pass.is_first);
        let epilogue = if pass.is_last { self.epilogue } else { Epilogue::default() };
        let finisher = Finisher::<S>::new(&epilogue);
        for (number, slab) in pass.slabs.iter().enumerate() {
            let weights = weights_of(left, slab);
            let next = pass.slabs.get(number + 1);
            // The rows share out the prefetching of the next slab.
            let mut upcoming = next
                .map_or(weights_of(left + width, &pass.slabs[0]), |next| weights_of(left, next));
            let lines = (slab.steps.len() * panel_width / LINE).div_ceil(rows);
            for (row, &(mut mask)) in pass.masks[number * rows..][..rows].iter().enumerate() {
                let origin = row * self.out_stride + left;
                for _ in 0..lines {
                    (0..VECTORS)
                        .step_by(S::TILE_VECTORS)
                        .for_each(|vector| prefetch(upcoming.wrapping_add(in_panels(vector))));
                    upcoming = upcoming.wrapping_add(LINE);
                }
                prefetch(
                    self.left
                        .data
                        .as_ptr()
                        .wrapping_add(self.offsets[(row + 2).min(rows - 1)] + slab.offset),
                );
                if next.is_none() {
                    for later in
                        (0..width).step_by(LINE).map(|column| origin + 3 * self.out_stride + column)
                    {
                        prefetch(self.out.at(later));
                        epilogue
                            .residual
                            .inspect(|residual| prefetch(residual.as_ptr().wrapping_add(later)));
                    }
                }
                // SAFETY: each access is to a row, a column and a step of the block.
                unsafe {
                    let kept = kept.add(row * width);
                    let start = if number > 0 {
                        Some(kept.cast_const())
                    } else {
                        bias.map(|bias| bias.as_ptr().add(left))
                    };
                    let mut sums = [Vector::<S>::splat(0.0); VECTORS];
                    if let Some(start) = start {
                        for vector in 0..VECTORS {
                            sums[vector] = Vector::load(start.add(vector * S::LANES));
                        }
                    }
                    let numbers = self.left.data.as_ptr().add(self.offsets[row] + slab.offset);
                    while mask != 0 {
                        let step = mask.trailing_zeros() as usize;
                        mask &= mask - 1;
                        let number = Vector::<S>::splat(numbers.add(step).read());
                        for vector in 0..VECTORS {
                            let weight = Vector::<S>::load(
                                weights.add(step * panel_width + in_panels(vector)),
                            );
                            sums[vector] = number.mul_add(weight, sums[vector]);
                        }
                    }
                    for vector in 0..VECTORS {
                        let at = vector * S::LANES;
                        if next.is_some() {
                            sums[vector].store(kept.add(at));
                            continue;
                        }
                        if !pass.is_first {
                            sums[vector] =
                                sums[vector] + Vector::<S>::load(self.out.at(origin + at));
                        }
                        finisher.store(sums[vector], self.out.at(0), origin + at, S::LANES);
                    }
                }
            }
        }
    }
}
