//! The keys or the values, as the right operand of one of attention's two products.

use core::ops::Range;

use crate::buffer::{LINE, Scratch};
use crate::gemm::{Left, Product, packed_length};
use crate::parallel::Shared;
use crate::shape::assert_in_bounds;
use crate::simd::{Isa, Level, Vector, for_vectors, prefetch, vectorized};
use crate::{Epilogue, Matrix};

/// Up to this many left rows, packing would take longer than using the matrix where it lies.
const FEW_ROWS: usize = 8;
/// The rows or columns that all left rows use before the next ones are read, so that memory delivers them once.
const BAND: usize = 16;
/// Independent sums that hide the latency of an addition.
const CHAINS: usize = 4;

pub(super) struct Right<'a> {
    level: Level,
    matrix: Matrix<'a>,
    /// `None` if the matrix is used where it lies, and then its rows or its columns are contiguous.
    panels: Option<Scratch>,
}

impl<'a> Right<'a> {
    pub(super) fn new(level: Level, matrix: Matrix<'a>, left_rows: usize) -> Self {
        let in_place = left_rows <= FEW_ROWS && matrix.rows > 0 && (matrix.row_stride == 1 || matrix.col_stride == 1);
        let panels = (!in_place).then(|| {
            let mut panels = Scratch::new(packed_length(level, matrix.rows, matrix.cols));
            matrix.source().pack_columns(level, 0..matrix.cols, &mut panels);
            panels
        });
        Self { level, matrix, panels }
    }

    /// Multiplies a plain matrix that lies in its data by the rows from `top` on. It writes at least `columns` of the
    /// product, in their places.
    pub(super) fn multiply(&self, left: Left, top: usize, columns: Range<usize>, out: &mut [f32], out_stride: usize) {
        let (level, matrix, rows) = (self.level, self.matrix, left.shape[2]);
        assert!(top + left.run <= matrix.rows && columns.end <= matrix.cols);
        assert_in_bounds("the product", out.len(), &[rows, matrix.cols], &[out_stride, 1]);
        let Some(panels) = &self.panels else {
            let part = matrix.skip(top * matrix.row_stride + columns.start * matrix.col_stride);
            let (part, out) = (Matrix { rows: left.run, cols: columns.len(), ..part }, &mut out[columns.start..]);
            return match matrix.col_stride == 1 || left.run == 0 {
                true => vectorized!(level, |S| combine_rows::<S>(left, part, out, out_stride)),
                false => vectorized!(level, |S| dot_columns::<S>(left, part, out, out_stride)),
            };
        };
        // A product finds each next panel by its own depth, so with less than all rows it can take only one.
        let width = level.tile_width();
        let end = columns.end.next_multiple_of(width).min(matrix.cols);
        let step = if left.run == matrix.rows { end.max(1) } else { width };
        for first in (columns.start / width * width..end).step_by(step) {
            let (columns, out) = (step.min(end - first), Shared::new(out).skip(first));
            let panels = &panels[first * matrix.rows + top * columns.next_multiple_of(level.lanes())..];
            let product = Product { level, left, panels, columns, epilogue: Epilogue::default(), out, out_stride };
            // SAFETY: the output and the part of the panels are checked above.
            unsafe { product.run_here() }
        }
    }
}

/// `out = left · matrix`, for contiguous rows.
#[inline(always)]
fn combine_rows<S: Isa>(left: Left, matrix: Matrix, out: &mut [f32], out_stride: usize) {
    let (rows, whole) = (left.shape[2], matrix.cols / (CHAINS * S::LANES) * (CHAINS * S::LANES));
    (0..rows).for_each(|row| out[row * out_stride..][..matrix.cols].fill(0.0));
    for top in (0..matrix.rows).step_by(BAND) {
        let band = matrix.skip(top * matrix.row_stride);
        for row in 0..rows {
            // The left rows share out the prefetching, which keeps memory busy while they compute.
            for ahead in (row..BAND).step_by(rows) {
                prefetch_run(band.data, (BAND + ahead).wrapping_mul(matrix.row_stride), matrix.cols);
            }
            let weights = &left.data[row * left.strides[2] + top..][..BAND.min(matrix.rows - top)];
            let (wide, narrow) = out[row * out_stride..][..matrix.cols].split_at_mut(whole);
            for (index, out) in wide.chunks_exact_mut(CHAINS * S::LANES).enumerate() {
                add_rows::<S, CHAINS>(weights, band.skip(index * CHAINS * S::LANES), out);
            }
            for (index, out) in narrow.chunks_mut(S::LANES).enumerate() {
                add_rows::<S, 1>(weights, band.skip(whole + index * S::LANES), out);
            }
        }
    }
}

/// Adds the first rows of `matrix`, each times its weight, to `out`, which is `VECTORS` vectors long.
#[inline(always)]
fn add_rows<S: Isa, const VECTORS: usize>(weights: &[f32], matrix: Matrix, out: &mut [f32]) {
    let mut sums = [Vector::<S>::splat(0.0); VECTORS];
    for (index, sum) in sums.iter_mut().enumerate() {
        *sum = Vector::read(&out[index * S::LANES..]);
    }
    for (row, &weight) in weights.iter().enumerate() {
        let values = &matrix.data[row * matrix.row_stride..][..out.len()];
        for (index, sum) in sums.iter_mut().enumerate() {
            *sum = Vector::<S>::read(&values[index * S::LANES..]).mul_add(weight, *sum);
        }
    }
    for (index, sum) in sums.iter().enumerate() {
        sum.write(&mut out[index * S::LANES..]);
    }
}

/// `out = left · matrix`, for contiguous columns.
#[inline(always)]
fn dot_columns<S: Isa>(left: Left, matrix: Matrix, out: &mut [f32], out_stride: usize) {
    let whole = matrix.cols / CHAINS * CHAINS;
    for column in (0..whole).step_by(CHAINS) {
        dot::<S, CHAINS>(left, matrix.skip(column * matrix.col_stride), &mut out[column..], out_stride);
    }
    for column in whole..matrix.cols {
        dot::<S, 1>(left, matrix.skip(column * matrix.col_stride), &mut out[column..], out_stride);
    }
}

/// The first `COLUMNS` columns of that product.
#[inline(always)]
fn dot<S: Isa, const COLUMNS: usize>(left: Left, matrix: Matrix, out: &mut [f32], out_stride: usize) {
    let mut columns = [matrix.data; COLUMNS];
    for (index, column) in columns.iter_mut().enumerate() {
        *column = &matrix.data[index * matrix.col_stride..][..left.run];
        prefetch_run(column, BAND.wrapping_mul(matrix.col_stride), left.run);
    }
    for row in 0..left.shape[2] {
        let (vector, mut sums) = (&left.data[row * left.strides[2]..][..left.run], [Vector::<S>::splat(0.0); COLUMNS]);
        for_vectors!(S, left.run, |lanes| {
            let values = Vector::<S>::read(&vector[lanes.clone()]);
            for (sum, column) in sums.iter_mut().zip(columns) {
                *sum = Vector::<S>::read(&column[lanes.clone()]).mul_add(values, *sum);
            }
        });
        for (out, sum) in out[row * out_stride..][..COLUMNS].iter_mut().zip(sums) {
            *out = sum.sum();
        }
    }
}

/// Asks for `length` floats from `offset` on, which need not exist.
#[inline(always)]
fn prefetch_run(data: &[f32], offset: usize, length: usize) {
    for line in 0..length.div_ceil(LINE) {
        prefetch(data.as_ptr().wrapping_add(offset).wrapping_add(line * LINE));
    }
}
