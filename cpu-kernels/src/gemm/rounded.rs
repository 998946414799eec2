//! What products and convolutions know of a right operand that has been rounded to integers.
//!
//! It is a trait object, so that a program which asks for no rounding links none of those kernels.

use core::ops::Range;

use super::left::Left;
use crate::Epilogue;
use crate::context::Context;
use crate::parallel::Shared;

/// Where a product goes, and what is done to it on the way.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    pub epilogue: Epilogue<'a>,
    pub out: Shared<f32>,
    /// The distance between rows.
    pub stride: usize,
}

impl Target<'_> {
    /// The part from this row and column on.
    pub(crate) fn skip(&self, row: usize, column: usize) -> Self {
        let offset = row * self.stride + column;
        Self { epilogue: self.epilogue.skip(offset, column), out: self.out.skip(offset), ..*self }
    }
}

pub(crate) trait RoundedMatrix: Send + Sync {
    /// The columns of one of so many pieces, which may be none.
    fn columns_in(&self, pieces: usize, index: usize) -> Range<usize>;

    /// Computes `epilogue(left · self)` on as many threads as it is worth.
    ///
    /// # Safety
    /// The left operand lies in its data and is as deep as this matrix, the epilogue covers the output, and
    /// the caller may write the output.
    unsafe fn run(&self, left: Left, target: Target, context: &Context);

    /// Computes [one piece](Self::columns_in) on this thread. The target starts at its first column.
    ///
    /// # Safety
    /// As for [`run`](Self::run).
    unsafe fn run_here(&self, left: Left, piece: [usize; 2], target: Target, context: &Context);
}
