//! Exact products of quantised matrices.

mod dot;
mod pack;
mod quantize;
mod tile;

use core::ops::Range;

pub use pack::{ByteType, PackedI8Matrix};
use pulp::bytemuck::cast_slice_mut;
pub use quantize::{Quantization, dynamic_quantize};

use crate::Epilogue;
use crate::buffer::Scratch;
use crate::epilogue::Finisher;
use crate::gemm::TILE_ROWS;
use crate::parallel::{self, MEMORY_COST, Shared, aligned_piece};
use crate::shape::{assert_in_bounds, volume};
use crate::simd::{Isa, Vector, for_vectors, vectorized};

/// The rows that stay in the cache while the panels pass by.
const BLOCK_ROWS: usize = 8 * TILE_ROWS;

/// A view of a matrix of unsigned bytes whose rows are contiguous.
#[derive(Clone, Copy, Debug)]
pub struct QuantizedMatrix<'a> {
    /// The elements, starting with the first row's first.
    pub data: &'a [u8],
    /// The number of rows.
    pub rows: usize,
    /// The number of columns.
    pub cols: usize,
    /// The distance between rows.
    pub row_stride: usize,
    /// The byte that stands for zero.
    pub zero_point: u8,
}

/// Writes the product of the two matrices, each less its zero points, to `out`. Sums beyond `i32` wrap around.
pub fn matmul_i8(a: QuantizedMatrix, b: &PackedI8Matrix, out: &mut [i32]) {
    multiply(a, b, out, &|_, _, _| {});
}

/// Writes `epilogue(product · scales)`, with the product of [`matmul_i8`] and one scale or one for each column.
pub fn matmul_i8_scaled(a: QuantizedMatrix, b: &PackedI8Matrix, scales: &[f32], epilogue: &Epilogue, out: &mut [f32]) {
    assert!([1, b.cols].contains(&scales.len()), "there must be 1 or {} scales", b.cols);
    epilogue.assert_fits(b.cols, out.len());
    multiply(a, b, cast_slice_mut(out), &|out, rows, columns| {
        let (out, origin) = (out.at(0).cast::<f32>(), rows.start * b.cols + columns.start);
        let size = [rows.len(), columns.len()];
        // SAFETY: the block is this task's own, and the epilogue fits the output.
        unsafe {
            vectorized!(b.level, |S| {
                for row in rows {
                    rescale::<S>(out, row * b.cols, columns.clone(), scales, epilogue);
                }
            });
            epilogue.activation.finish(b.level, out.add(origin), size, b.cols);
        }
    });
}

/// Turns these columns of the row that starts at `start` from integer sums into floats, in place.
///
/// # Safety
/// The caller may read and write them, and the epilogue covers them.
#[inline(always)]
unsafe fn rescale<S: Isa>(out: *mut f32, start: usize, columns: Range<usize>, scales: &[f32], epilogue: &Epilogue) {
    let finisher = Finisher::<S>::new(epilogue);
    // SAFETY: the caller vouches for the columns.
    unsafe {
        for sum in core::slice::from_raw_parts_mut(out.add(start + columns.start), columns.len()) {
            *sum = sum.to_bits().cast_signed() as f32;
        }
        for_vectors!(S, columns.len(), |lanes| {
            let (column, count) = (columns.start + lanes.start, lanes.len());
            let scale = if let [scale] = *scales { Vector::splat(scale) } else { Vector::<S>::read(&scales[column..]) };
            let mut value = Vector::<S>::load_up_to(out.add(start + column), count) * scale;
            if let Some(bias) = epilogue.bias {
                value = value + Vector::<S>::read(&bias[column..]);
            }
            finisher.store(value, out, start + column, count);
        });
    }
}

/// Is given the output, and the rows and columns of a block of it that the calling task has just finished.
type AfterBlock<'a> = dyn Fn(Shared<i32>, Range<usize>, Range<usize>) + Sync + 'a;

fn multiply(a: QuantizedMatrix, b: &PackedI8Matrix, out: &mut [i32], after: &AfterBlock) {
    assert_eq!(a.cols, b.rows, "the matrices differ in depth");
    assert_in_bounds("the left matrix", a.data.len(), &[a.rows, a.cols], &[a.row_stride, 1]);
    assert_eq!(out.len(), volume(&[a.rows, b.cols]), "the output has the wrong length");
    if out.is_empty() {
        return;
    }
    let [depth, width] = dot::tile_shape(b.level);
    let steps = b.steps;
    let mut scratch = Scratch::new(volume(&[a.rows, steps + 1]));
    let words: &mut [i32] = cast_slice_mut(&mut scratch);
    parallel::for_rows(words, steps + 1, (a.rows * steps).saturating_mul(MEMORY_COST), &|rows, words| {
        vectorized!(b.level, |S| {
            for (row, words) in rows.zip(words.chunks_exact_mut(steps + 1)) {
                a.make_words(row, depth, words);
            }
        });
    });

    let work = (out.len() + MEMORY_COST * b.cols).saturating_mul(steps + MEMORY_COST);
    let (tasks, down) = (parallel::tasks_for(work), a.rows.div_ceil(BLOCK_ROWS));
    let across = if down >= tasks { 1 } else { tasks.min(b.cols.div_ceil(width)) };
    let product = tile::Product { words, steps, zero_point: a.zero_point.into(), right: b, out: Shared::new(out) };
    parallel::for_each(down * across, work, &|task| {
        let rows = aligned_piece(a.rows, TILE_ROWS, down, task / across);
        let columns = aligned_piece(b.cols, width, across, task % across);
        // SAFETY: both operands were prepared for this level, and the tasks' blocks are disjoint.
        unsafe { dot::with_dot!(b.level, |D, VECTORS| product.block::<D, VECTORS>(rows.clone(), columns.clone())) }
        after(product.out, rows, columns);
    });
}

impl QuantizedMatrix<'_> {
    /// Writes a row as words of `depth` values, followed by its sum less the zero points.
    #[inline(always)]
    fn make_words(&self, row: usize, depth: usize, words: &mut [i32]) {
        let bytes = if self.cols == 0 { &[] } else { &self.data[row * self.row_stride..][..self.cols] };
        // The weights that fill up the depth are zero, so the spare fields may hold anything.
        if depth == 4 {
            cast_slice_mut(words)[..bytes.len()].copy_from_slice(bytes);
        } else {
            cast_slice_mut::<i32, u16>(words).iter_mut().zip(bytes).for_each(|(field, &byte)| *field = byte.into());
        }
        let distances = bytes.iter().map(|&byte| i32::from(byte) - i32::from(self.zero_point));
        words[words.len() - 1] = distances.fold(0, i32::wrapping_add);
    }
}
