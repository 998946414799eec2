//! Rounds the rows of the left operand, a tile's worth together.

use core::marker::PhantomData;

use super::method::{Format, Method};
use super::pack::Panels;
use super::steps::{ROUNDER, short_step, steps_in_one, with_field};
use crate::context::Context;
use crate::gemm::{Left, SKIPPED, TILE_ROWS};
use crate::memory::LINE;
use crate::simd::{Isa, MAX_LANES, Vector, for_vectors};

/// The floats that hold the step and the correction of each row of a tile.
pub(super) const HEAD: usize = LINE;
/// Between these, the sum of a block's squares neither overflows nor loses what matters.
const SAFE_MAGNITUDES: core::ops::Range<f32> = 1e-15..1e15;

/// The layout of rounded rows. For each tile of rows and each block there is a record: a line with the
/// step and the correction of each row, and then the words of each row.
pub(super) struct Records<M>(PhantomData<M>);

impl<M: Method> Records<M> {
    /// The distance between rows is a constant, so that a tile needs only one pointer.
    pub const ROW: usize = M::FORMAT.block_length() / M::FORMAT.fields();
    pub const LENGTH: usize = HEAD + TILE_ROWS * Self::ROW;
}

impl<M: Method> Panels<M> {
    /// The floats that so many rounded rows take.
    pub(super) fn left_length(&self, rows: usize) -> usize {
        rows.div_ceil(TILE_ROWS) * self.blocks.count * Records::<M>::LENGTH
    }

    /// Rounds `count` rows from `top` on into `out`.
    pub(super) fn round_rows(
        &self,
        left: &Left,
        top: usize,
        count: usize,
        out: &mut [f32],
        context: &Context,
    ) {
        let depth = self.blocks.depth;
        let mut scratch = context.scratch(if left.taps.len() > 1 { TILE_ROWS * depth } else { 0 });
        let mut offsets = [0; TILE_ROWS];
        for (tile, out) in
            out.chunks_mut(self.left_length(1)).take(count.div_ceil(TILE_ROWS)).enumerate()
        {
            let offsets = &mut offsets[..TILE_ROWS.min(count - tile * TILE_ROWS)];
            left.locate(top + tile * TILE_ROWS, offsets);
            M::enter(
                #[inline(always)]
                || {
                    let mut rows = [&[][..]; TILE_ROWS];
                    if let [tap] = *left.taps {
                        for (row, offset) in rows.iter_mut().zip(&*offsets) {
                            *row = &left.data[offset + tap..][..depth];
                        }
                    } else {
                        let windows = scratch.chunks_exact_mut(depth).zip(&*offsets);
                        for (row, (window, &offset)) in rows.iter_mut().zip(windows) {
                            gather::<M::Isa>(left, offset, window);
                            *row = window;
                        }
                    }
                    for (block, record) in out.chunks_exact_mut(Records::<M>::LENGTH).enumerate() {
                        self.round_block(&rows[..offsets.len()], block, record);
                    }
                },
            );
        }
    }

    /// Each stage takes all the rows, so that their long chains of dependent steps overlap.
    #[inline(always)]
    fn round_block(&self, rows: &[&[f32]], block: usize, record: &mut [f32]) {
        // It has room for the vectors that start in the last word.
        const ROOM: usize = Format::Shorts.block_length() + 2 * MAX_LANES;
        let range = self.blocks.range(block);
        let words = self.blocks.words(block, M::FORMAT);
        let mut scaled = [const { Scaled::<ROOM>::UNSET }; TILE_ROWS];
        let mut measures = [[0.0; MAX_LANES]; 2];
        for row in 0..rows.len() {
            let pair =
                scaled[row].fill::<M>(&rows[row][range.clone()], &self.factors[range.clone()]);
            [measures[0][row], measures[1][row]] = pair;
        }
        let [first, second] = [&measures[0], &measures[1]];
        let mut inverses = [0.0; MAX_LANES];
        let mut zero_points = [0.0; MAX_LANES];
        let (head, body) = record.split_at_mut(HEAD);
        let (steps, corrections) = head.split_at_mut(HEAD / 2);
        let [first, second] = [Vector::<M::Isa>::read(first), Vector::read(second)];
        // One code is spare, since both a number and the zero point may be rounded upwards.
        let step = if M::FORMAT == Format::Bytes {
            first * (1.0 / 254.0) - second * (1.0 / 254.0)
        } else {
            short_step(first, second)
        };
        let inverse = steps_in_one(step);
        step.write(steps);
        inverse.write(&mut inverses);
        corrections.fill(0.0);
        if M::FORMAT == Format::Bytes {
            let zero_point = (-second).mul_add(inverse, ROUNDER) - ROUNDER;
            zero_point.write(&mut zero_points);
            zero_point.write(corrections);
        }
        for (row, out) in body.chunks_exact_mut(Records::<M>::ROW).take(rows.len()).enumerate() {
            // SAFETY: `fill` has set this row's block, which has so many words.
            unsafe {
                scaled[row].write_words::<M>(words, inverses[row], ROUNDER + zero_points[row], out)
            }
        }
        if M::FORMAT == Format::PairedShorts {
            for (row, out) in body.chunks_exact(Records::<M>::ROW).take(rows.len()).enumerate() {
                corrections[row] = pair_correction::<M>(out, words / 3);
            }
        }
    }
}

/// Copies the window that starts at `offset`.
#[inline(always)]
fn gather<S: Isa>(left: &Left, offset: usize, window: &mut [f32]) {
    for (&tap, out) in left.taps.iter().zip(window.chunks_exact_mut(left.run)) {
        if tap == SKIPPED {
            out.fill(0.0);
            continue;
        }
        let from = &left.data[offset + tap..][..left.run];
        for_vectors!(S, out.len(), |lanes| Vector::<S>::read(&from[lanes.clone()])
            .write(&mut out[lanes]));
    }
}

/// The bits of minus the sum of the products of the first `third` of the words with the second.
#[inline(always)]
fn pair_correction<M: Method>(words: &[f32], third: usize) -> f32 {
    let mut sums = Vector::<M::Isa>::splat(0.0);
    for at in (0..third).step_by(M::Isa::LANES) {
        let first =
            Vector::<M::Isa>::read(&words[at..][..M::Isa::LANES]).keep_first(third - at, 0.0);
        sums = M::accumulate(sums, first, Vector::read(&words[third + at..][..M::Isa::LANES]));
    }
    f32::from_bits(sums.sum_of_integers().wrapping_neg())
}

/// One block of a row times its factors, and then zeros.
#[repr(align(64))]
struct Scaled<const ROOM: usize>([core::mem::MaybeUninit<f32>; ROOM]);

impl<const ROOM: usize> Scaled<ROOM> {
    const UNSET: Self = Self([core::mem::MaybeUninit::uninit(); ROOM]);

    /// Gives the greatest and the least number for bytes, with zero counted in, and for shorts the greatest
    /// magnitude and the norm. The second is NaN if any number is not finite.
    #[inline(always)]
    fn fill<M: Method>(&mut self, floats: &[f32], factors: &[f32]) -> [f32; 2] {
        let lanes = M::Isa::LANES;
        assert!(floats.len() + 2 * lanes <= ROOM && factors.len() == floats.len());
        let out = self.0.as_mut_ptr().cast::<f32>();
        let zero = Vector::<M::Isa>::splat(0.0);
        let [mut greatest, mut negated_least, mut sum] = [zero; 3];
        for_vectors!(M::Isa, floats.len(), |range| {
            // SAFETY: the range lies in both slices, and the array has room for a vector at its start.
            let scaled = unsafe {
                let factor =
                    Vector::<M::Isa>::load_up_to(factors.as_ptr().add(range.start), range.len());
                let scaled = factor
                    * Vector::<M::Isa>::load_up_to(floats.as_ptr().add(range.start), range.len());
                scaled.store(out.add(range.start));
                scaled
            };
            if M::FORMAT == Format::Bytes {
                greatest = greatest.at_least(scaled);
                negated_least = negated_least.at_least(-scaled);
                sum = scaled.mul_add(0.0, sum);
            } else {
                greatest = greatest.at_least(scaled.abs());
                sum = scaled.mul_add(scaled, sum);
            }
        });
        let end = floats.len().next_multiple_of(lanes);
        // SAFETY: the array has room for two vectors behind the floats, of which the first may be begun.
        unsafe {
            zero.store(out.add(end));
            zero.store(out.add((end + lanes).min(ROOM - lanes)));
        }
        let greatest = greatest.greatest();
        if M::FORMAT == Format::Bytes {
            return [greatest, sum.sum() - negated_least.greatest()];
        }
        if greatest == 0.0 || SAFE_MAGNITUDES.contains(&greatest) {
            return [greatest, Vector::<M::Isa>::splat(sum.sum()).sqrt().first()];
        }
        [greatest, extreme_norm(floats, factors)]
    }

    /// # Safety
    /// [`fill`](Self::fill) has been called with as many floats as make so many `words`.
    #[inline(always)]
    unsafe fn write_words<M: Method>(
        &self,
        words: usize,
        inverse: f32,
        offset: f32,
        out: &mut [f32],
    ) {
        let fields = M::FORMAT.fields();
        for (at, out) in
            out[..words.next_multiple_of(M::Isa::LANES)].chunks_exact_mut(M::Isa::LANES).enumerate()
        {
            let mut word = Vector::<M::Isa>::splat(0.0);
            for field in 0..fields {
                // SAFETY: the vector starts among the floats or the few zeros that fill their last word, and
                // `fill` has set a vector's more.
                let floats = unsafe {
                    Vector::<M::Isa>::load(
                        self.0.as_ptr().add(field * words + at * M::Isa::LANES).cast(),
                    )
                };
                word = with_field(word, field, 32 / fields, floats.mul_add(inverse, offset));
            }
            word.write(out);
        }
    }
}

/// The norm of numbers whose squares an `f32` cannot hold, or NaN if one is not finite.
#[cold]
fn extreme_norm(floats: &[f32], factors: &[f32]) -> f32 {
    let squares = floats
        .iter()
        .zip(factors)
        .map(|(float, factor)| f64::from(float * factor))
        .map(|it| it * it);
    let norm = libm::sqrt(squares.sum()) as f32;
    if norm.is_finite() { norm } else { f32::NAN }
}
