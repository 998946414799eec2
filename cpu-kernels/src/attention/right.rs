//! The keys or the values, as the right operand of one of attention's two products.

use alloc::boxed::Box;
use core::ops::Range;

use crate::context::Context;
use crate::gemm::{Left, Product, RoundedMatrix, Target, multiply_unpacked, packed_length};
use crate::memory::Scratch;
use crate::parallel::Shared;
use crate::shape::assert_in_bounds;
use crate::simd::Level;
use crate::{Epilogue, LeftKind, Matrix, Rounding};

/// Up to this many left rows, packing would take longer than using the matrix where it lies.
const FEW_ROWS: usize = 8;

pub(super) struct Right<'a> {
    level: Level,
    matrix: Matrix<'a>,
    form: Form<'a>,
}

enum Form<'a> {
    /// The matrix's rows or its columns are contiguous.
    InPlace,
    Packed(Scratch<'a>),
    /// It is only multiplied as a whole.
    Rounded(Box<dyn RoundedMatrix>),
}

impl<'a> Right<'a> {
    pub(super) fn new(
        level: Level,
        matrix: Matrix<'a>,
        left_rows: usize,
        rounding: Option<Rounding>,
        context: &Context<'a>,
    ) -> Self {
        let round = |rounding: Rounding| {
            matrix.source().with_columns(level, |columns| {
                rounding.pack(level, columns, LeftKind::Sensitive, context)
            })
        };
        let is_contiguous = matrix.row_stride == 1 || matrix.col_stride == 1;
        let form = if let Some(rounded) = rounding.and_then(round) {
            Form::Rounded(rounded)
        } else if left_rows <= FEW_ROWS && matrix.rows > 0 && is_contiguous {
            Form::InPlace
        } else {
            let mut panels = context.scratch(packed_length(level, matrix.rows, matrix.cols));
            matrix.source().pack_columns(level, 0..matrix.cols, &mut panels);
            Form::Packed(panels)
        };
        Self { level, matrix, form }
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
        let Self { level, matrix, .. } = *self;
        let rows = left.shape[2];
        assert!(top + left.run <= matrix.rows && columns.end <= matrix.cols);
        assert_in_bounds("the product", out.len(), &[rows, matrix.cols], &[out_stride, 1]);
        let panels = match &self.form {
            Form::Packed(panels) => panels,
            Form::InPlace => {
                let part = matrix.skip(top * matrix.row_stride + columns.start * matrix.col_stride);
                let part = Matrix { rows: left.run, cols: columns.len(), ..part };
                return multiply_unpacked(
                    level,
                    left,
                    part,
                    &mut out[columns.start..],
                    out_stride,
                    context,
                );
            }
            Form::Rounded(rounded) => {
                assert_eq!(left.run, matrix.rows);
                let target = Target {
                    epilogue: Epilogue::default(),
                    out: Shared::new(out),
                    stride: out_stride,
                };
                // SAFETY: the depth and the output are checked above.
                return unsafe { rounded.run_here(left, [1, 0], target, context) };
            }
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
                finiteness: None,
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
