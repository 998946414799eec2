//! Matrix products of `f64` and of wide integers. Few models have them, so the compiler finds the
//! vectors.

use core::num::Wrapping;
use core::ops::{AddAssign, Mul};

use pulp::bytemuck::{Pod, cast_slice, cast_slice_mut};

use crate::parallel;
use crate::shape::volume;
use crate::simd::{Level, vectorized};

/// The rows and columns of sums that stay in registers.
const TILE: [usize; 2] = [4, 8];
/// The rows of the left operand that stay in the second-level cache, and their length.
const BLOCK: [usize; 2] = [128, 256];

/// A type that [`matmul_wide`] takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names are the types")]
pub enum Wide {
    F64,
    I64,
    I32,
}

trait Arithmetic: Pod + Send + Sync + AddAssign + Mul<Output = Self> {}

impl<T: Pod + Send + Sync + AddAssign + Mul<Output = T>> Arithmetic for T {}

/// Multiplies `m` rows of `k` numbers by `k` rows of `n`. All three matrices are aligned and
/// without gaps. Integers wrap around.
pub fn matmul_wide(number: Wide, left: &[u8], right: &[u8], sizes: [usize; 3], out: &mut [u8]) {
    match number {
        Wide::F64 => share::<f64>(left, right, sizes, out),
        Wide::I64 => share::<Wrapping<i64>>(left, right, sizes, out),
        Wide::I32 => share::<Wrapping<i32>>(left, right, sizes, out),
    }
}

fn share<T: Arithmetic>(left: &[u8], right: &[u8], [m, k, n]: [usize; 3], out: &mut [u8]) {
    let expected =
        [[m, k], [k, n], [m, n]].map(|[rows, columns]| volume(&[rows, columns, size_of::<T>()]));
    assert_eq!(
        [left.len(), right.len(), out.len()],
        expected,
        "the matrices have the wrong lengths"
    );
    out.fill(0);
    if expected.contains(&0) {
        return;
    }
    let (left, right, level) =
        (cast_slice::<_, T>(left), cast_slice::<_, T>(right), Level::current());
    parallel::for_rows(
        cast_slice_mut(out),
        TILE[0] * n,
        (m * n).saturating_mul(2 * k),
        &|tiles, out| {
            let left = &left[tiles.start * TILE[0] * k..];
            for (out, left) in out.chunks_mut(BLOCK[0] * n).zip(left.chunks(BLOCK[0] * k)) {
                vectorized!(level, |S| add_product(left, right, [k, n], out));
            }
        },
    );
}

/// Each sum takes its terms in order, inside a tile or outside, so threads change no bit.
#[inline(always)]
fn add_product<T: Arithmetic>(left: &[T], right: &[T], [k, n]: [usize; 2], out: &mut [T]) {
    let tiled = out.len() / n / TILE[0] * TILE[0];
    for (out, left) in out.chunks_exact_mut(n).zip(left.chunks_exact(k)).skip(tiled) {
        for (&factor, right) in left.iter().zip(right.chunks_exact(n)) {
            add_multiple(out, factor, right);
        }
    }
    if tiled == 0 {
        return;
    }
    let mut panel = [[T::zeroed(); TILE[1]]; BLOCK[1]];
    for start in (0..k).step_by(BLOCK[1]) {
        let panel = &mut panel[..BLOCK[1].min(k - start)];
        for column in (0..n).step_by(TILE[1]) {
            // The sums of the last panel's spare columns are dropped.
            let width = TILE[1].min(n - column);
            for (to, from) in panel.iter_mut().zip(right[start * n + column..].chunks(n)) {
                copy_up_to(width, from, to);
            }
            for row in (0..tiled).step_by(TILE[0]) {
                add_tile(
                    &left[row * k + start..],
                    panel,
                    [k, n, width],
                    &mut out[row * n + column..],
                );
            }
        }
    }
}

#[inline(always)]
fn add_tile<T: Arithmetic>(
    left: &[T],
    panel: &[[T; TILE[1]]],
    [k, n, width]: [usize; 3],
    out: &mut [T],
) {
    let (mut edge, mut rows) = ([[T::zeroed(); TILE[1]]; TILE[0]], [left; TILE[0]]);
    for row in 0..TILE[0] {
        copy_up_to(width, &out[row * n..], &mut edge[row]);
        rows[row] = &left[row * k..][..panel.len()];
    }
    // A copy whose address is never taken can stay in registers.
    let mut sums = edge;
    for (step, right) in panel.iter().enumerate() {
        for row in 0..TILE[0] {
            add_multiple(&mut sums[row], rows[row][step], right);
        }
    }
    edge = sums;
    for (row, sums) in edge.iter().enumerate() {
        copy_up_to(width, sums, &mut out[row * n..]);
    }
}

/// A whole row of a tile needs no call.
#[inline(always)]
fn copy_up_to<T: Copy>(width: usize, from: &[T], to: &mut [T]) {
    if width == TILE[1] {
        to[..TILE[1]].copy_from_slice(&from[..TILE[1]]);
    } else {
        to[..width].copy_from_slice(&from[..width]);
    }
}

#[inline(always)]
fn add_multiple<T: Arithmetic>(sums: &mut [T], factor: T, terms: &[T]) {
    for (sum, &term) in sums.iter_mut().zip(terms) {
        *sum += factor * term;
    }
}
