//! A few rows times a matrix that is used where it lies, as keys and values are in a step of decoding.

use core::ops::Range;

use super::left::Left;
use super::matrix::Matrix;
use crate::context::Context;
use crate::memory::LINE;
use crate::parallel::piece;
use crate::simd::{Isa, Level, Vector, for_vectors, prefetch_near, vectorized};

/// The rows or columns that all left rows use before the next ones are read, so that memory
/// delivers them once.
const BAND: usize = 16;
/// Independent sums that hide the latency of an addition.
const CHAINS: usize = 4;
/// The most left rows that share each load from a matrix that is not packed. Their sums fit 16
/// registers.
pub(super) const TILE_HEIGHT: usize = 3;
/// A longer depth is summed in segments of this size, which keeps the error of long sums small. Within
/// one, bands or lanes do the same.
const SEGMENT_DEPTH: usize = 2048;

/// `out = left · matrix`, where the matrix has contiguous rows or columns.
pub(crate) fn multiply_unpacked(
    level: Level,
    left: Left,
    matrix: Matrix,
    out: &mut [f32],
    out_stride: usize,
    context: &Context,
) {
    let segment = |start: usize, out: &mut [f32], out_stride| {
        let run = SEGMENT_DEPTH.min(left.run - start);
        let left = Left { data: &left.data[start..], run, ..left };
        let matrix = Matrix { rows: run, ..matrix.skip(start * matrix.row_stride) };
        multiply_segment(level, left, matrix, out, out_stride);
    };
    segment(0, out, out_stride);
    for start in (SEGMENT_DEPTH..left.run).step_by(SEGMENT_DEPTH) {
        let mut sums = context.scratch(left.shape[2] * matrix.cols);
        segment(start, &mut sums, matrix.cols);
        for (row, sums) in sums.chunks_exact(matrix.cols.max(1)).enumerate() {
            out[row * out_stride..].iter_mut().zip(sums).for_each(|(out, sum)| *out += sum);
        }
    }
}

fn multiply_segment(level: Level, left: Left, matrix: Matrix, out: &mut [f32], out_stride: usize) {
    match matrix.col_stride == 1 || left.run == 0 {
        true => vectorized!(level, |S| combine_rows::<S>(left, matrix, out, out_stride)),
        false => vectorized!(level, |S| dot_columns::<S>(left, matrix, out, out_stride)),
    }
}

/// Some neighbouring rows of the left operand and of the output.
struct Tile<'a> {
    left: &'a [f32],
    left_stride: usize,
    out: &'a mut [f32],
    out_stride: usize,
}

impl<'a> Tile<'a> {
    /// The rows from `top` on.
    #[inline(always)]
    fn new(left: Left<'a>, out: &'a mut [f32], out_stride: usize, top: usize) -> Self {
        let left_stride = left.strides[2];
        Self {
            left: &left.data[top * left_stride..],
            left_stride,
            out: &mut out[top * out_stride..],
            out_stride,
        }
    }

    /// The same columns of each left row.
    #[inline(always)]
    fn left_rows<const ROWS: usize>(&self, first: usize, count: usize) -> [&'a [f32]; ROWS] {
        let mut rows = [self.left; ROWS];
        for (index, row) in rows.iter_mut().enumerate() {
            *row = &self.left[index * self.left_stride + first..][..count];
        }
        rows
    }

    /// Adds the products with one band of contiguous rows, which starts at row `top`.
    #[inline(always)]
    fn add_band<S: Isa, const ROWS: usize>(&mut self, band: Matrix, top: usize) {
        let (weights, wide) = (self.left_rows::<ROWS>(top, band.rows), CHAINS * S::LANES);
        for first in (0..band.cols / wide).map(|index| index * wide) {
            self.add_columns::<S, ROWS, CHAINS>(weights, band, first, wide);
        }
        for first in (band.cols / wide * wide..band.cols).step_by(S::LANES) {
            self.add_columns::<S, ROWS, 1>(weights, band, first, S::LANES.min(band.cols - first));
        }
    }

    /// The same for `count` columns, which take `VECTORS` vectors.
    #[inline(always)]
    fn add_columns<S: Isa, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        weights: [&[f32]; ROWS],
        band: Matrix,
        first: usize,
        count: usize,
    ) {
        let mut sums = [[Vector::<S>::splat(0.0); VECTORS]; ROWS];
        for step in 0..band.rows {
            let values =
                read_vectors::<S, VECTORS>(&band.data[step * band.row_stride + first..][..count]);
            for (sums, weights) in sums.iter_mut().zip(weights) {
                for (sum, value) in sums.iter_mut().zip(values) {
                    *sum = value.mul_add(weights[step], *sum);
                }
            }
        }
        for (row, sums) in sums.iter().enumerate() {
            let out = &mut self.out[row * self.out_stride + first..][..count];
            let so_far = read_vectors::<S, VECTORS>(out);
            for (index, &sum) in sums.iter().enumerate() {
                (so_far[index] + sum).write(&mut out[index * S::LANES..]);
            }
        }
    }

    /// Writes the products with contiguous `columns`, which start at column `first`.
    #[inline(always)]
    fn dot<S: Isa, const ROWS: usize, const COLUMNS: usize>(
        &mut self,
        columns: [&[f32]; COLUMNS],
        first: usize,
    ) {
        let depth = columns[0].len();
        let (rows, mut sums) =
            (self.left_rows::<ROWS>(0, depth), [[Vector::<S>::splat(0.0); COLUMNS]; ROWS]);
        for_vectors!(S, depth, |lanes| {
            for (index, column) in columns.iter().enumerate() {
                let values = Vector::<S>::read(&column[lanes.clone()]);
                for (sums, row) in sums.iter_mut().zip(rows) {
                    sums[index] =
                        values.mul_add(Vector::<S>::read(&row[lanes.clone()]), sums[index]);
                }
            }
        });
        for (row, sums) in sums.iter().enumerate() {
            for (out, sum) in
                self.out[row * self.out_stride + first..][..COLUMNS].iter_mut().zip(sums)
            {
                *out = sum.sum();
            }
        }
    }
}

/// `out = left · matrix`, for contiguous rows.
#[inline(always)]
fn combine_rows<S: Isa>(left: Left, matrix: Matrix, out: &mut [f32], out_stride: usize) {
    let (rows, tiles) = (left.shape[2], left.shape[2].div_ceil(TILE_HEIGHT));
    (0..rows).for_each(|row| out[row * out_stride..][..matrix.cols].fill(0.0));
    for top in (0..matrix.rows).step_by(BAND) {
        let band =
            Matrix { rows: BAND.min(matrix.rows - top), ..matrix.skip(top * matrix.row_stride) };
        for (index, rows) in (0..tiles).map(|index| (index, piece(rows, tiles, index))) {
            // The tiles share out the prefetching, which keeps memory busy while they compute.
            for ahead in (index..BAND).step_by(tiles) {
                prefetch_run(
                    band.data,
                    (BAND + ahead).wrapping_mul(matrix.row_stride),
                    matrix.cols,
                );
            }
            let mut tile = Tile::new(left, out, out_stride, rows.start);
            match rows.len() {
                1 => tile.add_band::<S, 1>(band, top),
                2 => tile.add_band::<S, 2>(band, top),
                _ => tile.add_band::<S, TILE_HEIGHT>(band, top),
            }
        }
    }
}

/// `out = left · matrix`, for contiguous columns.
#[inline(always)]
fn dot_columns<S: Isa>(left: Left, matrix: Matrix, out: &mut [f32], out_stride: usize) {
    let whole = matrix.cols / CHAINS * CHAINS;
    dot_groups::<S, CHAINS>(left, matrix, 0..whole, out, out_stride);
    dot_groups::<S, 1>(left, matrix, whole..matrix.cols, out, out_stride);
}

/// Some columns of that product, `COLUMNS` at a time.
#[inline(always)]
fn dot_groups<S: Isa, const COLUMNS: usize>(
    left: Left,
    matrix: Matrix,
    range: Range<usize>,
    out: &mut [f32],
    out_stride: usize,
) {
    let (rows, tiles) = (left.shape[2], left.shape[2].div_ceil(TILE_HEIGHT));
    for first in range.step_by(COLUMNS) {
        let mut columns = [matrix.data; COLUMNS];
        for (index, column) in columns.iter_mut().enumerate() {
            *column = &matrix.data[(first + index) * matrix.col_stride..][..left.run];
            prefetch_run(column, BAND.wrapping_mul(matrix.col_stride), left.run);
        }
        for rows in (0..tiles).map(|index| piece(rows, tiles, index)) {
            let mut tile = Tile::new(left, out, out_stride, rows.start);
            match rows.len() {
                1 => tile.dot::<S, 1, COLUMNS>(columns, first),
                2 => tile.dot::<S, 2, COLUMNS>(columns, first),
                _ => tile.dot::<S, TILE_HEIGHT, COLUMNS>(columns, first),
            }
        }
    }
}

#[inline(always)]
fn read_vectors<S: Isa, const VECTORS: usize>(floats: &[f32]) -> [Vector<S>; VECTORS] {
    let mut vectors = [Vector::splat(0.0); VECTORS];
    for (index, vector) in vectors.iter_mut().enumerate() {
        *vector = Vector::read(&floats[index * S::LANES..]);
    }
    vectors
}

/// Asks for `length` floats from `offset` on, which need not exist.
#[inline(always)]
fn prefetch_run(data: &[f32], offset: usize, length: usize) {
    for line in 0..length.div_ceil(LINE) {
        prefetch_near(data.as_ptr().wrapping_add(offset).wrapping_add(line * LINE));
    }
}
