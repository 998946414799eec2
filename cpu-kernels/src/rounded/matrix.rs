//! Rounds the right operand of a product of matrices.

use super::choice::{LeftKind, Rounding};
use crate::PackedMatrix;
use crate::context::Context;
use crate::gemm::Source;
use crate::simd::Level;

impl PackedMatrix {
    /// As [`new`](Self::new), with weights that are rounded, where that gains and all are finite.
    pub fn rounded(
        bytes: &[u8],
        [k, n]: [usize; 2],
        strides: [usize; 2],
        rounding: Rounding,
        left: LeftKind,
        context: &Context,
    ) -> Self {
        let level = Level::current();
        let source = Source::new(bytes, [k, n], strides);
        match source.with_columns(level, |columns| rounding.pack(level, columns, left, context)) {
            Some(rounded) => Self::of_rounded(level, rounded, [k, n]),
            None => Self::new(bytes, k, n, strides[0], strides[1], context),
        }
    }
}
