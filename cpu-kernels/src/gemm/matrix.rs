//! An operand as it lies in memory.

use super::left::Left;
use super::pack::Source;
use crate::context::Context;
use crate::shape::{assert_in_bounds, volume};

/// A view of a matrix. Strides count elements.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a> {
    /// The elements, starting with the first row's first.
    pub data: &'a [f32],
    /// The number of rows.
    pub rows: usize,
    /// The number of columns.
    pub cols: usize,
    /// The distance between rows.
    pub row_stride: usize,
    /// The distance between columns.
    pub col_stride: usize,
}

impl<'a> Matrix<'a> {
    /// A contiguous matrix, stored row by row.
    pub fn new(data: &'a [f32], rows: usize, cols: usize) -> Self {
        Self { data, rows, cols, row_stride: cols, col_stride: 1 }
    }

    /// The same view `offset` elements further on.
    pub(crate) fn skip(self, offset: usize) -> Self {
        Self { data: self.data.get(offset..).unwrap_or_default(), ..self }
    }

    pub(crate) fn source(&self) -> Source<'a> {
        Source::from_floats(self.data, [self.rows, self.cols], [self.row_stride, self.col_stride])
    }

    /// Calls `then` with this matrix as a left operand, copied if its rows are not contiguous.
    pub(crate) fn with_left(&self, then: impl FnOnce(Left), context: &Context) {
        let (shape, strides) = ([self.rows, self.cols], [self.row_stride, self.col_stride]);
        assert_in_bounds("the left matrix", self.data.len(), &shape, &strides);
        if self.col_stride == 1 || self.cols <= 1 {
            return then(Left::matrix(
                self.data,
                shape,
                if self.cols == 0 { 0 } else { self.row_stride },
            ));
        }
        let mut copy = context.scratch(volume(&shape));
        crate::copy::copy_floats(&shape, self.data, &strides, &mut copy, &[self.cols, 1], context);
        then(Left::matrix(&copy, shape, self.cols));
    }
}
