//! Rounds a matrix to blocks of 32 codes, for the kernel that multiplies quantised models' weights.
//!
//! With so few codes it pays to search for each block's step: a finer one that clips the largest weight
//! often has the smaller error.

use alloc::boxed::Box;
use alloc::vec;
use alloc::vec::Vec;
use core::ops::Range;
use core::sync::atomic::{AtomicBool, Ordering};

use pulp::bytemuck::cast_slice;

use super::steps::{ROUNDER, steps_in_one, with_field};
use crate::context::Context;
use crate::gemm::{Columns, Left, RoundedMatrix, Source, Target};
use crate::parallel::{MEMORY_COST, Shared};
use crate::simd::{Isa, Level, MAX_LANES, Vector, vectorized};
use crate::{BlockMatrix, Matrix, PackedBlockMatrix, Precision, matmul_blocks};

/// The weights that share a step.
pub const BLOCK_OF_4_BITS: usize = 32;
const BLOCK: usize = BLOCK_OF_4_BITS;
/// What is tried: so many steps more or fewer between zero and the weight of the greatest magnitude than
/// there are negative codes.
const STRETCHES: [f32; 7] = [0.0, -0.9, -0.6, -0.3, 0.3, 0.6, 0.9];

/// For codes of 4 or 8 `bits`. `None` if a weight is not finite.
pub(super) fn pack(
    level: Level,
    source: &Columns,
    bits: usize,
    context: &Context,
) -> Option<Box<dyn RoundedMatrix>> {
    let [rows, cols] = source.shape;
    let blocks = rows.div_ceil(BLOCK);
    let mut codes = context.buffer(cols * blocks * BLOCK * bits / 32);
    let mut steps = context.buffer(cols * blocks);
    round_columns(level, source, bits, [&mut codes, &mut steps], context).then_some(())?;
    let matrix = BlockMatrix {
        rows,
        cols,
        bits,
        block_size: BLOCK,
        codes: cast_slice(&codes),
        scales: cast_slice(&steps),
        zero_points: None,
    };
    Some(Box::new(InSmallBlocks(PackedBlockMatrix::new(matrix, context), cols)))
}

/// Rounds each block of neighbouring `floats` to `(code - 8) · step`. A byte has the earlier of its two codes in its
/// lower bits. `None` if a float is not finite.
pub fn round_to_4_bits(floats: &[f32], context: &Context) -> Option<(Vec<u8>, Vec<f32>)> {
    assert!(floats.len().is_multiple_of(BLOCK), "the floats are no whole blocks");
    let level = Level::current();
    let mut codes = vec![0.0; floats.len() / 8];
    let mut steps = vec![0.0; floats.len() / BLOCK];
    let source = Source::from_floats(floats, [BLOCK, steps.len()], [1, BLOCK]);
    let is_finite = source.with_columns(level, |columns| {
        round_columns(level, columns, 4, [&mut codes, &mut steps], context)
    });
    is_finite.then(|| (cast_slice(&codes).to_vec(), steps))
}

/// Writes the words of codes and the steps, column by column, and says whether all weights are finite.
fn round_columns(
    level: Level,
    source: &Columns,
    bits: usize,
    [codes, steps]: [&mut [f32]; 2],
    context: &Context,
) -> bool {
    let [rows, cols] = source.shape;
    let blocks = rows.div_ceil(BLOCK);
    let block_words = BLOCK * bits / 32;
    assert!(steps.len() == cols * blocks && codes.len() == steps.len() * block_words);
    let [all_codes, all_steps] = [codes, steps].map(Shared::new);
    let is_finite = AtomicBool::new(true);
    let width = level.lanes();
    let work = (rows * cols).saturating_mul(STRETCHES.len() * MEMORY_COST);
    context.for_ranges(cols.div_ceil(width), work, &|vectors, context| {
        let mut floats = context.scratch(blocks * BLOCK * width);
        floats[rows * width..].fill(0.0);
        for columns in vectors.map(|vector| vector * width..cols.min((vector + 1) * width)) {
            (source.read)(columns.clone(), &mut floats[..rows * width]);
            for (block, floats) in floats.chunks_exact(BLOCK * width).enumerate() {
                let mut words = [[0.0; MAX_LANES]; BLOCK / 4];
                let mut own_steps = [0.0; MAX_LANES];
                vectorized!(level, |S| round_block::<S>(floats, bits, &mut words)
                    .write(&mut own_steps));
                for (lane, column) in columns.clone().enumerate() {
                    if !own_steps[lane].is_finite() {
                        return is_finite.store(false, Ordering::Relaxed);
                    }
                    let place = column * blocks + block;
                    // SAFETY: the buffers have this block of this column, and no other task has the column.
                    unsafe {
                        all_steps.at(place).write(own_steps[lane]);
                        (0..block_words).for_each(|word| {
                            all_codes.at(place * block_words + word).write(words[word][lane])
                        });
                    }
                }
            }
        }
    });
    is_finite.into_inner()
}

/// Writes the codes of one block of a vector of columns, and gives its steps. A step may be negative, so that
/// the weight of the greatest magnitude gets the side that has one more code.
#[inline(always)]
fn round_block<S: Isa>(floats: &[f32], bits: usize, words: &mut [[f32; MAX_LANES]]) -> Vector<S> {
    let middle = (1 << (bits - 1)) as f32;
    let zero = Vector::<S>::splat(0.0);
    let [mut extreme, mut poison] = [zero; 2];
    for lanes in floats.chunks_exact(S::LANES) {
        let weight = Vector::<S>::read(lanes);
        extreme = extreme.abs().lt(weight.abs()).select(weight, extreme);
        poison = weight.mul_add(0.0, poison);
    }
    let to_unit = extreme.lt(0.0).select(1.0, -1.0) * steps_in_one(extreme.abs());
    let [mut best_gain, mut best_inverse, mut best_step] = [zero; 3];
    for stretch in STRETCHES {
        let [mut correlation, mut energy] = [zero; 2];
        for lanes in floats.chunks_exact(S::LANES) {
            let weight = Vector::<S>::read(lanes) * to_unit;
            let code = code_of(weight * (middle + stretch), middle) - ROUNDER;
            correlation = weight.mul_add(code, correlation);
            energy = code.mul_add(code, energy);
        }
        // The step of least squares for these codes lowers the squared error by this gain.
        let step = correlation / energy.at_least(1.0);
        let is_better = best_gain.lt(step * correlation);
        best_gain = is_better.select(step * correlation, best_gain);
        best_inverse = is_better.select(middle + stretch, best_inverse);
        best_step = is_better.select(step, best_step);
    }
    for (floats, out) in floats.chunks_exact(32 / bits * S::LANES).zip(words) {
        let mut word = zero;
        for (field, lanes) in floats.chunks_exact(S::LANES).enumerate() {
            let code = code_of(Vector::<S>::read(lanes) * to_unit * best_inverse, middle);
            word = with_field(word, field, bits, code + middle);
        }
        word.write(out);
    }
    best_step.mul_add(-extreme, poison)
}

/// The nearest signed code, with [`ROUNDER`] added.
#[inline(always)]
fn code_of<S: Isa>(steps: Vector<S>, middle: f32) -> Vector<S> {
    steps.at_least(-middle).at_most(middle - 1.0) + ROUNDER
}

/// With the number of its columns. It takes only the rows of a matrix, and the whole of an output.
struct InSmallBlocks(PackedBlockMatrix, usize);

impl RoundedMatrix for InSmallBlocks {
    fn columns_in(&self, _: usize, index: usize) -> Range<usize> {
        0..if index == 0 { self.1 } else { 0 }
    }

    unsafe fn run(&self, left: Left, target: Target, context: &Context) {
        assert!(left.taps == [0] && left.rows() == left.shape[2] && target.stride == self.1);
        let rows =
            Matrix { row_stride: left.strides[2], ..Matrix::new(left.data, left.rows(), left.run) };
        // SAFETY: the caller may write the output, whose rows have no gaps.
        let out =
            unsafe { core::slice::from_raw_parts_mut(target.out.at(0), left.rows() * self.1) };
        matmul_blocks(rows, &self.0, Precision::Bytes, &target.epilogue, out, context);
    }

    unsafe fn run_here(
        &self,
        left: Left,
        [_, index]: [usize; 2],
        target: Target,
        context: &Context,
    ) {
        if index == 0 {
            // SAFETY: the contract is the same.
            unsafe { self.run(left, target, context) }
        }
    }
}
