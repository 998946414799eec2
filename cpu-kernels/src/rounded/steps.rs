//! What both operands share: the blocks of the depth, the size of a step, and the making of words.

use core::ops::Range;

use super::method::Format;
use crate::simd::{Isa, MAX_LANES, Vector};

/// Adding 1.5·2²³ rounds a float, and leaves the integer in its lowest bits.
pub(super) const ROUNDER: f32 = 12_582_912.0;
/// The most steps in the Euclidean norm of a block of shorts. By the Cauchy–Schwarz inequality the sum of
/// a row's and a column's products is then below 2³¹, with the rounding of each included.
const MOST_NORM: f32 = 46_000.0;
/// The most steps of one short, so that two can be added.
const MOST_SHORT: f32 = 16_383.0;
/// The greatest code of a row of [`Format::SmallBytes`].
pub(super) const MOST_SMALL_BYTE: f32 = 180.0;
/// The most steps that the weights of one sign have together, among the four whose products share a short.
/// Rounding adds up to two, and 182 times the greatest code still fits.
pub(super) const MOST_IN_SHORT: f32 = 180.0;

/// How the depth is cut into blocks.
#[derive(Clone, Copy)]
pub(super) struct Blocks {
    pub depth: usize,
    /// Of all but the last.
    pub length: usize,
    pub count: usize,
}

impl Blocks {
    pub fn new(depth: usize, format: Format) -> Self {
        let even = depth.div_ceil(depth.div_ceil(format.block_length()));
        // Only whole blocks are mixed.
        let unit =
            if format.has_bytes() { format.block_length() } else { MAX_LANES * format.fields() };
        let length = even.next_multiple_of(unit);
        Self { depth, length, count: depth.div_ceil(length) }
    }

    #[inline(always)]
    pub fn range(&self, block: usize) -> Range<usize> {
        block * self.length..self.depth.min((block + 1) * self.length)
    }

    /// Field `f` of word `i` of a block of so many words is its number `f * words + i`. So neighbouring
    /// words are made of whole vectors, and no lane changes its place.
    #[inline(always)]
    pub fn words(&self, block: usize, format: Format) -> usize {
        self.range(block).len().div_ceil(format.fields())
    }
}

/// The step for shorts, from their greatest magnitude and their Euclidean norm.
#[inline(always)]
pub(super) fn short_step<S: Isa>(greatest: Vector<S>, norm: Vector<S>) -> Vector<S> {
    // A norm of NaN must win.
    (norm * (1.0 / MOST_NORM)).at_least(greatest * (1.0 / MOST_SHORT))
}

/// The steps in one, or zero if they are too many to count. Numbers so small are taken as zeros.
#[inline(always)]
pub(super) fn steps_in_one<S: Isa>(step: Vector<S>) -> Vector<S> {
    step.lt(f32::MIN_POSITIVE).select(0.0, Vector::<S>::splat(1.0) / step)
}

/// Puts the lowest `bits` of numbers that have [`ROUNDER`] added into a field of `words`.
#[inline(always)]
pub(super) fn with_field<S: Isa>(
    words: Vector<S>,
    field: usize,
    bits: usize,
    rounded: Vector<S>,
) -> Vector<S> {
    let is_top = (field + 1) * bits == 32;
    let code = if is_top { rounded } else { rounded.and_bits((1 << bits) - 1) };
    if field == 0 { code } else { words.or_bits(code.shift_bits_left((field * bits) as u32)) }
}
