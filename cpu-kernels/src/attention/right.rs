//! The keys or the values, as the right operand of one of attention's two products.

use crate::context::Context;
use core::ops::Range;

use crate::gemm::{Left, Product, multiply_unpacked, packed_length};
use crate::memory::Scratch;
use crate::parallel::Shared;
use crate::shape::assert_in_bounds;
use crate::simd::Level;
use crate::{Epilogue, Matrix};

/// Up to this many left rows, packing would take longer than using the matrix where it lies.
const FEW_ROWS: usize = 8;

pub(super) struct Right<'a> {
    level: Level,
    matrix: Matrix<'a>,
    /// `None` if the matrix is used where it lies, and then its rows or its columns are contiguous.
    panels: Option<Scratch<'a>>,
}

impl<'a> Right<'a> {
    pub(super) fn new(
        level: Level,
        matrix: Matrix<'a>,
        left_rows: usize,
        context: &Context<'a>,
    ) -> Self {
        let in_place = left_rows <= FEW_ROWS
            && matrix.rows > 0
            && (matrix.row_stride == 1 || matrix.col_stride == 1);
        let panels = (!in_place).then(|| {
            let mut panels = context.scratch(packed_length(level, matrix.rows, matrix.cols));
            matrix.source().pack_columns(level, 0..matrix.cols, &mut panels);
            panels
        });
        Self { level, matrix, panels }
    }

    /// Multiplies a plain matrix that lies in its data by the rows from `top` on. It writes at
    /// least `columns` of the product, in their places.
    pub(super) fn multiply(
        &self,
        left: Left,
        top: usize,
        columns: Range<usize>,
        out: &mut [f32],
        out_stride: usize,
        context: &Context,
    ) {
        let (level, matrix, rows) = (self.level, self.matrix, left.shape[2]);
        assert!(top + left.run <= matrix.rows && columns.end <= matrix.cols);
        assert_in_bounds("the product", out.len(), &[rows, matrix.cols], &[out_stride, 1]);
        let Some(panels) = &self.panels else {
            let part = matrix.skip(top * matrix.row_stride + columns.start * matrix.col_stride);
            let (part, out) =
                (Matrix { rows: left.run, cols: columns.len(), ..part }, &mut out[columns.start..]);
            return multiply_unpacked(level, left, part, out, out_stride, context);
        };
        // A product finds each next panel by its own depth, so with less than all rows it can take
        // only one.
        let width = level.tile_width();
        let end = columns.end.next_multiple_of(width).min(matrix.cols);
        let step = if left.run == matrix.rows { end.max(1) } else { width };
        for first in (columns.start / width * width..end).step_by(step) {
            let (columns, out) = (step.min(end - first), Shared::new(out).skip(first));
            let panels =
                &panels[first * matrix.rows + top * columns.next_multiple_of(level.lanes())..];
            let product = Product {
                level,
                left,
                panels,
                columns,
                epilogue: Epilogue::default(),
                out,
                out_stride,
            };
            // SAFETY: the output and the part of the panels are checked above.
            unsafe { product.run_here(context) }
        }
    }
}
