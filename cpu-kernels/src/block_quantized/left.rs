//! The left operand as the tiles read it: filled up to whole blocks, perhaps rounded, and summed
//! run by run.

use pulp::bytemuck::cast_slice_mut;

use super::PackedBlockMatrix;
use crate::context::Context;
use crate::gemm::Left;
use crate::memory::Scratch;
use crate::parallel::MEMORY_COST;
use crate::simd::{Isa, Vector, vectorized};

/// Adding 1.5·2²³ rounds a float and leaves the integer in its lowest bits.
const ROUNDER: f32 = 12_582_912.0;

/// How exactly [`matmul_blocks`](crate::matmul_blocks) takes its left operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// As it is.
    Floats,
    /// Rounded block by block to 127 steps on either side of zero, which integer instructions
    /// multiply faster.
    Bytes,
}

/// Each row is `words` words, which hold a float or four signed bytes, and then two floats for each
/// run: the step that its values count in, and their sum.
pub(super) struct Rows<'a> {
    pub data: Scratch<'a>,
    pub blocks: usize,
    pub words: usize,
    pub stride: usize,
}

impl<'a> Rows<'a> {
    /// `left` is a plain matrix that is as deep as `right`.
    pub(super) fn new<const BITS: usize>(
        left: Left,
        right: &PackedBlockMatrix,
        precision: Precision,
        context: &Context<'a>,
    ) -> Self {
        let (rows, depth, run) = (left.shape[2], right.padded_rows(), right.run());
        let words = if precision == Precision::Bytes { depth / 4 } else { depth };
        let stride = words + 2 * depth / run;
        let mut data = context.scratch(rows * stride);
        context.for_rows(
            &mut data,
            stride,
            (rows * depth).saturating_mul(2 * MEMORY_COST),
            &|rows, data, context| {
                let mut values = context.scratch(depth);
                for (row, data) in rows.zip(data.chunks_exact_mut(stride)) {
                    values[..left.run]
                        .copy_from_slice(&left.data[row * left.strides[2]..][..left.run]);
                    values[left.run..].fill(0.0);
                    let (words, runs) = data.split_at_mut(words);
                    let (values, runs) = (&mut *values, runs.as_chunks_mut().0);
                    vectorized!(right.level(), |S| match precision {
                        Precision::Floats => {
                            words.copy_from_slice(values);
                            sum_runs::<S>(values, run, runs);
                        }
                        Precision::Bytes => {
                            round_blocks::<S>(values, right.block_size, run, runs);
                            narrow::<BITS>(values, cast_slice_mut(words));
                        }
                    });
                }
            },
        );
        Self { data, blocks: depth / right.block_size, words, stride }
    }
}

#[inline(always)]
fn sum_runs<S: Isa>(values: &[f32], run: usize, runs: &mut [[f32; 2]]) {
    for (values, run) in values.chunks_exact(run).zip(runs) {
        let mut sum = Vector::<S>::splat(0.0);
        for lanes in values.chunks_exact(S::LANES) {
            sum = sum + Vector::<S>::read(lanes);
        }
        *run = [1.0, sum.sum()];
    }
}

/// Replaces each value by its number of steps plus [`ROUNDER`]. NaN lives on in the sum of its run.
#[inline(always)]
fn round_blocks<S: Isa>(values: &mut [f32], block_size: usize, run: usize, runs: &mut [[f32; 2]]) {
    for (block, runs) in
        values.chunks_exact_mut(block_size).zip(runs.chunks_exact_mut(block_size / run))
    {
        let mut greatest = Vector::<S>::splat(0.0);
        for lanes in block.chunks_exact(S::LANES) {
            greatest = greatest.at_least(Vector::<S>::read(lanes).abs());
        }
        let greatest = greatest.greatest();
        let (step, inverse) = (greatest / 127.0, 127.0 / greatest);
        let inverse = if inverse.is_finite() { inverse } else { 0.0 };
        for (values, run) in block.chunks_exact_mut(run).zip(runs) {
            let mut sum = Vector::<S>::splat(0.0);
            for lanes in values.chunks_exact_mut(S::LANES) {
                let rounded = Vector::<S>::read(lanes) * inverse + ROUNDER;
                sum = sum + (rounded - ROUNDER);
                rounded.write(lanes);
            }
            *run = [step, sum.sum()];
        }
    }
}

/// Keeps the lowest byte of each value, in the order in which the codes of a word come apart: the
/// first of each of its four bytes, then the second of each, and so on.
#[inline(always)]
fn narrow<const BITS: usize>(rounded: &[f32], bytes: &mut [u8]) {
    for (byte, value) in bytes.iter_mut().zip(rounded) {
        *byte = value.to_bits() as u8;
    }
    let (per_word, per_byte) = (32 / BITS, 8 / BITS);
    for chunk in bytes.as_chunks_mut::<16>().0 {
        let ordered = *chunk;
        for (place, byte) in chunk.iter_mut().enumerate() {
            *byte =
                ordered[place / per_word * per_word + place % 4 * per_byte + place % per_word / 4];
        }
    }
}
