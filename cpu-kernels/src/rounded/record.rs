//! Rounds one block of a tile's rows into a record.
//!
//! A record is a line with the step and the correction of each row, and then the words of each row. Each loop
//! here takes all the rows, so that their chains of dependent steps overlap.
#![expect(clippy::needless_range_loop, reason = "the index is that of several arrays")]

use core::marker::PhantomData;
use core::mem::MaybeUninit;

use super::method::{Format, Method};
use super::mixing::{DISTANCE, MIXED, is_mixed, mix};
use super::steps::{MOST_SMALL_BYTE, ROUNDER, short_step, steps_in_one, with_field};
use crate::gemm::TILE_ROWS;
use crate::memory::LINE;
use crate::simd::{Isa, MAX_LANES, Vector, for_vectors};

/// The floats that hold the steps, and from the middle on the corrections.
pub(super) const HEAD: usize = LINE;
/// This float of the head is zero if the block lies on skipped taps, and has no words.
pub(super) const HAS_WORDS: usize = HEAD / 2 - 1;
/// Between these, the sum of a block's squares neither overflows nor loses what matters.
const SAFE_MAGNITUDES: [f32; 2] = [1e-15, 1e15];
/// A row of a block, and the vectors that start in its last word.
const ROOM: usize = Format::Shorts.block_length() + 2 * MAX_LANES;

pub(super) struct Record<M>(PhantomData<M>);

impl<M: Method> Record<M> {
    /// The distance between rows is a constant, so that a tile needs only one pointer.
    pub const ROW: usize = M::FORMAT.block_length() / M::FORMAT.fields();
    pub const LENGTH: usize = HEAD + TILE_ROWS * Self::ROW;

    /// Rounds the products of the `factors` with as many floats of each row.
    ///
    /// # Safety
    /// Each of the first `ROWS` rows is readable for so many floats.
    #[inline(always)]
    pub unsafe fn write<const ROWS: usize>(
        rows: &[*const f32; TILE_ROWS],
        factors: &[f32],
        record: &mut [f32],
    ) {
        assert!(factors.len() <= M::FORMAT.block_length() && record.len() == Self::LENGTH);
        let mut scaled = Scaled::<M, ROWS>::new(factors.len());
        // SAFETY: the caller vouches for the rows.
        let ranges = unsafe { scaled.fill(rows, factors) };
        let greatest = M::Isa::fold_each(
            ranges.greatest,
            #[inline(always)]
            |a, b| a.at_least(b),
        );
        let (head, body) = record.split_at_mut(HEAD);
        let (steps, corrections) = head.split_at_mut(HEAD / 2);
        let mut inverses = [0.0; MAX_LANES];
        let mut offsets = [ROUNDER; MAX_LANES];
        if M::FORMAT.has_bytes() {
            let least = M::Isa::fold_each(
                ranges.other,
                #[inline(always)]
                |a, b| a.at_most(b),
            );
            // One code is spare, since both a number and the zero point may be rounded upwards.
            let steps_in_range =
                if M::FORMAT == Format::Bytes { 255.0 } else { MOST_SMALL_BYTE } - 1.0;
            let step = greatest * (1.0 / steps_in_range) - least * (1.0 / steps_in_range);
            // An infinite step becomes NaN.
            step.mul_add(0.0, step).write(steps);
            steps_in_one(step).write(&mut inverses);
            let offset = (-least).mul_add(steps_in_one(step), ROUNDER);
            offset.write(&mut offsets);
            (offset - ROUNDER).write(corrections);
        } else {
            let squares = M::Isa::fold_each(
                ranges.other,
                #[inline(always)]
                |a, b| a + b,
            );
            let step = short_step(greatest, scaled.norms(greatest, squares));
            step.write(steps);
            steps_in_one(step).write(&mut inverses);
        }
        steps[HAS_WORDS] = 1.0;
        let words = factors.len().div_ceil(M::FORMAT.fields());
        // SAFETY: `fill` has been called, and the body has the words of a whole block for each row.
        unsafe {
            scaled.write_words(words, [&inverses, &offsets], body.as_mut_ptr());
            if M::FORMAT == Format::PairedShorts {
                Self::sums_of_pairs::<ROWS>(body.as_ptr(), words / 3)
                    .negated_integers()
                    .write(corrections);
            }
        }
    }

    /// For each row, the sum of the products of its first so many words with the next.
    #[inline(always)]
    unsafe fn sums_of_pairs<const ROWS: usize>(words: *const f32, pairs: usize) -> Vector<M::Isa> {
        let mut sums = [Vector::<M::Isa>::splat(0.0); TILE_ROWS];
        for_vectors!(M::Isa, pairs, |lanes| for row in 0..ROWS {
            // SAFETY: the caller vouches for the words.
            unsafe {
                let first = words.add(row * Self::ROW + lanes.start);
                let second = Vector::load_up_to(first.add(pairs), lanes.len());
                sums[row] =
                    M::accumulate(sums[row], Vector::load_up_to(first, lanes.len()), second);
            }
        });
        M::Isa::fold_each(
            sums,
            #[inline(always)]
            |a, b| a.add_integers(b),
        )
    }
}

/// What the step of each row follows from, lane by lane.
struct Ranges<M: Method> {
    /// For shorts, of the magnitudes. For bytes it is infinite if any number is not finite.
    greatest: [Vector<M::Isa>; TILE_ROWS],
    /// The sum of the squares for shorts, and the least number for bytes. Zero counts as one of the numbers.
    other: [Vector<M::Isa>; TILE_ROWS],
}

impl<M: Method> Ranges<M> {
    #[inline(always)]
    fn add(&mut self, row: usize, floats: Vector<M::Isa>) {
        if M::FORMAT.has_bytes() {
            self.greatest[row] = self.greatest[row].at_least(floats);
            self.other[row] = self.other[row].at_most(floats);
        } else {
            self.greatest[row] = self.greatest[row].at_least(floats.abs());
            self.other[row] = floats.mul_add(floats, self.other[row]);
        }
    }

    /// The greatest and the least pass over NaN.
    #[inline(always)]
    fn look_for_nan(&mut self, row: usize, floats: Vector<M::Isa>) {
        if M::FORMAT.has_bytes() {
            self.greatest[row] = floats.eq(floats).select(self.greatest[row], f32::INFINITY);
        }
    }
}

/// One block of each row times its factors, and then zeros.
#[repr(C, align(64))]
struct Scaled<M, const ROWS: usize> {
    floats: MaybeUninit<[[f32; ROOM]; ROWS]>,
    length: usize,
    method: PhantomData<M>,
}

impl<M: Method, const ROWS: usize> Scaled<M, ROWS> {
    #[inline(always)]
    fn new(length: usize) -> Self {
        Self { floats: MaybeUninit::uninit(), length, method: PhantomData }
    }

    #[inline(always)]
    fn at(&mut self, row: usize, index: usize) -> *mut f32 {
        self.floats.as_mut_ptr().cast::<f32>().wrapping_add(row * ROOM + index)
    }

    /// # Safety
    /// The rows and the factors have this length, which is at most a block's.
    #[inline(always)]
    unsafe fn fill(&mut self, rows: &[*const f32; TILE_ROWS], factors: &[f32]) -> Ranges<M> {
        let lanes = M::Isa::LANES;
        let zero = Vector::<M::Isa>::splat(0.0);
        let mut ranges = Ranges { greatest: [zero; TILE_ROWS], other: [zero; TILE_ROWS] };
        // SAFETY: all reads are within the length, and there is room for two vectors beyond it.
        unsafe {
            if is_mixed(M::FORMAT, self.length) {
                for row in 0..ROWS {
                    for start in (0..DISTANCE / lanes).map(|vector| vector * lanes) {
                        let mut vectors = [zero; MIXED];
                        for at in 0..MIXED {
                            let index = start + at * DISTANCE;
                            vectors[at] = Vector::load(rows[row].add(index))
                                * Vector::load(factors.as_ptr().add(index));
                        }
                        mix(&mut vectors);
                        for at in 0..MIXED {
                            vectors[at].store(self.at(row, start + at * DISTANCE));
                            ranges.add(row, vectors[at]);
                        }
                        // Each result holds all that were mixed.
                        ranges.look_for_nan(row, vectors[0]);
                    }
                }
                return ranges;
            }
            for_vectors!(M::Isa, self.length, |range| {
                let factor =
                    Vector::<M::Isa>::load_up_to(factors.as_ptr().add(range.start), range.len());
                for row in 0..ROWS {
                    let floats =
                        factor * Vector::load_up_to(rows[row].add(range.start), range.len());
                    floats.store(self.at(row, range.start));
                    ranges.add(row, floats);
                    ranges.look_for_nan(row, floats);
                }
            });
            for row in 0..ROWS {
                zero.store(self.at(row, self.length.next_multiple_of(lanes)));
                zero.store(self.at(row, self.length.next_multiple_of(lanes) + lanes));
            }
        }
        ranges
    }

    /// The Euclidean norm of each row, or NaN if a number is not finite. It follows [`fill`](Self::fill).
    #[inline(always)]
    fn norms(&mut self, greatest: Vector<M::Isa>, squares: Vector<M::Isa>) -> Vector<M::Isa> {
        let [least, most] = SAFE_MAGNITUDES;
        let tiny = greatest.lt(least).select(greatest, 0.0);
        if greatest.lt(most).select(tiny, 1.0).greatest() == 0.0 {
            return squares.sqrt();
        }
        let mut norms = [0.0; MAX_LANES];
        for row in 0..ROWS {
            // SAFETY: `fill` has set these floats.
            norms[row] =
                extreme_norm(unsafe { core::slice::from_raw_parts(self.at(row, 0), self.length) });
        }
        // The other rows keep their bits.
        let is_usual = greatest.lt(most).select(tiny, 1.0).eq(0.0);
        is_usual.select(squares.sqrt(), Vector::read(&norms))
    }

    /// # Safety
    /// It follows [`fill`](Self::fill), the length makes so many `words`, and `out` is the body of a record.
    #[inline(always)]
    unsafe fn write_words(
        &mut self,
        words: usize,
        [inverses, offsets]: [&[f32; MAX_LANES]; 2],
        out: *mut f32,
    ) {
        let fields = M::FORMAT.fields();
        for start in (0..words.div_ceil(M::Isa::LANES)).map(|vector| vector * M::Isa::LANES) {
            for row in 0..ROWS {
                let mut word = Vector::<M::Isa>::splat(0.0);
                for field in 0..fields {
                    // SAFETY: the vector starts among the floats or the few zeros that fill their last word, and
                    // `fill` has set a vector's more. A mixed block is whole vectors.
                    let floats =
                        unsafe { Vector::<M::Isa>::load(self.at(row, field * words + start)) };
                    word = with_field(
                        word,
                        field,
                        32 / fields,
                        floats.mul_add(inverses[row], offsets[row]),
                    );
                }
                // SAFETY: a row of a record is whole vectors.
                unsafe { word.store(out.add(row * Record::<M>::ROW + start)) }
            }
        }
    }
}

/// The norm of numbers whose squares an `f32` cannot hold, or NaN if one is not finite.
#[cold]
fn extreme_norm(floats: &[f32]) -> f32 {
    let norm =
        libm::sqrt(floats.iter().map(|&float| f64::from(float) * f64::from(float)).sum()) as f32;
    if norm.is_finite() { norm } else { f32::NAN }
}
