//! Squared distances between the rows of two matrices.

use crate::context::Context;
use crate::shape::volume;
use crate::simd::{Isa, Level, Vector, for_vectors, vectorized};

/// The rows of each matrix that meet in registers.
const TILE: [usize; 2] = [2, 4];
/// The floats of the second matrix that stay in the cache while all rows of the first pass.
const BLOCK: usize = 1 << 15;

/// For `[rows, width]` and `[others, width]`, writes `[rows, others]`.
pub fn row_distances(
    a: &[f32],
    b: &[f32],
    [rows, others, width]: [usize; 3],
    out: &mut [f32],
    context: &Context,
) {
    let expected = [[rows, width], [others, width], [rows, others]].map(|shape| volume(&shape));
    assert_eq!([a.len(), b.len(), out.len()], expected, "the matrices have the wrong lengths");
    if expected.contains(&0) {
        return out.fill(0.0);
    }
    let (level, block) = (Level::current(), BLOCK.div_ceil(width).next_multiple_of(TILE[1]));
    let work = out.len().saturating_mul(2 * width + 64);
    context.for_rows(out, TILE[0] * others, work, &|tiles, out, _| {
        let a = &a[tiles.start * TILE[0] * width..][..out.len() / others * width];
        for (first, b) in (0..).step_by(block).zip(b.chunks(block * width)) {
            for (a, out) in a.chunks(TILE[0] * width).zip(out.chunks_mut(TILE[0] * others)) {
                vectorized!(level, |S| for (at, b) in b.chunks(TILE[1] * width).enumerate() {
                    write_tile::<S>(a, b, [width, others], &mut out[first + at * TILE[1]..]);
                });
            }
        }
    });
}

#[inline(always)]
fn write_tile<S: Isa>(a: &[f32], b: &[f32], [width, stride]: [usize; 2], out: &mut [f32]) {
    // The last row of a short tile stands in for those that it lacks.
    let start = |matrix: &[f32], row: usize| (row * width).min(matrix.len() - width);
    let left: [_; TILE[0]] = core::array::from_fn(|row| a[start(a, row)..].as_ptr());
    let right: [_; TILE[1]] = core::array::from_fn(|row| b[start(b, row)..].as_ptr());
    let mut sums = [[Vector::<S>::splat(0.0); TILE[1]]; TILE[0]];
    for_vectors!(S, width, |lanes| {
        for row in 0..TILE[0] {
            for other in 0..TILE[1] {
                // SAFETY: the lanes lie in both rows.
                let difference = unsafe {
                    Vector::<S>::load_up_to(left[row].add(lanes.start), lanes.len())
                        - Vector::<S>::load_up_to(right[other].add(lanes.start), lanes.len())
                };
                sums[row][other] = difference.mul_add(difference, sums[row][other]);
            }
        }
    });
    for (row, sums) in sums.into_iter().enumerate() {
        for (other, sum) in sums.into_iter().enumerate() {
            if row * width < a.len() && other * width < b.len() {
                out[row * stride + other] = sum.sum();
            }
        }
    }
}
