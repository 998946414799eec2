//! Spreads each number of a block over eight, before the block is rounded to bytes.
//!
//! One large number makes the step of its whole block coarse. Hadamard's transform turns it into eight that are
//! √8 times smaller. It is a rotation, so if both operands take it, their product stays the same.
//! Compare QuaRot, <https://arxiv.org/abs/2404.00456>.

use super::method::Format;
use crate::simd::{Isa, MAX_LANES, Vector};

/// How many numbers are mixed with each other. They lie [`DISTANCE`] apart, and so in different vectors.
pub(super) const MIXED: usize = 8;
pub(super) const DISTANCE: usize = MAX_LANES;

/// Whether a block of this length is mixed. Only whole ones are.
#[inline(always)]
pub(super) fn is_mixed(format: Format, length: usize) -> bool {
    format.has_bytes() && length == MIXED * DISTANCE
}

/// It is not normalised: a product of two mixed operands is [`MIXED`] times too large.
#[inline(always)]
pub(super) fn mix<S: Isa>(vectors: &mut [Vector<S>; MIXED]) {
    for gap in [1, 2, 4] {
        for pair in 0..MIXED / 2 {
            let first = pair / gap * 2 * gap + pair % gap;
            let sum = vectors[first] + vectors[first + gap];
            vectors[first + gap] = vectors[first] - vectors[first + gap];
            vectors[first] = sum;
        }
    }
}
