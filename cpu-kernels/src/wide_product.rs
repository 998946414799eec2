//! Matrix products of `f64` and of wide integers. Few models have them, so the compiler finds the
//! vectors.

use core::num::Wrapping;
use core::ops::{AddAssign, Mul};

use pulp::bytemuck::{Pod, cast_slice, cast_slice_mut};

use crate::context::Context;
use crate::shape::volume;
use crate::simd::{Isa, Level, vectorized};

/// The rows of sums that stay in registers. Their columns fill two vectors of `f64`.
const ROWS: usize = 6;
/// The rows of the left operand that stay in the second-level cache, and their length.
const BLOCK: [usize; 2] = [126, 256];

/// A type that [`matmul_wide`] takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names are the types")]
pub enum Wide {
    F64,
    I64,
    I32,
}

trait Arithmetic: Pod + Send + Sync + AddAssign + Mul<Output = Self> {
    #[inline(always)]
    fn add_product<S: Isa>(&mut self, a: Self, b: Self) {
        *self += a * b;
    }
}

impl Arithmetic for Wrapping<i64> {}

impl Arithmetic for Wrapping<i32> {}

impl Arithmetic for f64 {
    #[inline(always)]
    fn add_product<S: Isa>(&mut self, a: Self, b: Self) {
        *self = S::mul_add_f64(a, b, *self);
    }
}

/// Multiplies `m` rows of `k` numbers by `k` rows of `n`. All three matrices are aligned and
/// without gaps. Integers wrap around.
pub fn matmul_wide(
    number: Wide,
    left: &[u8],
    right: &[u8],
    sizes: [usize; 3],
    out: &mut [u8],
    context: &Context,
) {
    match number {
        Wide::F64 => share::<f64>(left, right, sizes, out, context),
        Wide::I64 => share::<Wrapping<i64>>(left, right, sizes, out, context),
        Wide::I32 => share::<Wrapping<i32>>(left, right, sizes, out, context),
    }
}

fn share<T: Arithmetic>(
    left: &[u8],
    right: &[u8],
    [m, k, n]: [usize; 3],
    out: &mut [u8],
    context: &Context,
) {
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
    context.for_rows(
        cast_slice_mut(out),
        ROWS * n,
        (m * n).saturating_mul(2 * k),
        &|tiles, out, _| {
            let left = &left[tiles.start * ROWS * k..];
            for (out, left) in out.chunks_mut(BLOCK[0] * n).zip(left.chunks(BLOCK[0] * k)) {
                vectorized!(level, |S| match S::LANES {
                    16 => add_product::<S, _, 16>(left, right, [k, n], out),
                    _ => add_product::<S, _, 8>(left, right, [k, n], out),
                });
            }
        },
    );
}

/// Each sum takes its terms in order, inside a tile or outside, so threads change no bit.
#[inline(always)]
fn add_product<S: Isa, T: Arithmetic, const N: usize>(
    left: &[T],
    right: &[T],
    [k, n]: [usize; 2],
    out: &mut [T],
) {
    let tiled = out.len() / n / ROWS * ROWS;
    for (out, left) in out.chunks_exact_mut(n).zip(left.chunks_exact(k)).skip(tiled) {
        for (&factor, right) in left.iter().zip(right.chunks_exact(n)) {
            add_multiple::<S, T>(out, factor, right);
        }
    }
    if tiled == 0 {
        return;
    }
    let mut panel = [[T::zeroed(); N]; BLOCK[1]];
    for start in (0..k).step_by(BLOCK[1]) {
        let panel = &mut panel[..BLOCK[1].min(k - start)];
        for column in (0..n).step_by(N) {
            // The sums of the last panel's spare columns are dropped.
            let width = N.min(n - column);
            for (to, from) in panel.iter_mut().zip(right[start * n + column..].chunks(n)) {
                copy_up_to::<T, N>(width, from, to);
            }
            for row in (0..tiled).step_by(ROWS) {
                add_tile::<S, T, N>(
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
fn add_tile<S: Isa, T: Arithmetic, const N: usize>(
    left: &[T],
    panel: &[[T; N]],
    [k, n, width]: [usize; 3],
    out: &mut [T],
) {
    let (mut edge, mut rows) = ([[T::zeroed(); N]; ROWS], [left; ROWS]);
    for row in 0..ROWS {
        copy_up_to::<T, N>(width, &out[row * n..], &mut edge[row]);
        rows[row] = &left[row * k..][..panel.len()];
    }
    // A copy whose address is never taken can stay in registers.
    let mut sums = edge;
    for (step, right) in panel.iter().enumerate() {
        for row in 0..ROWS {
            add_multiple::<S, T>(&mut sums[row], rows[row][step], right);
        }
    }
    edge = sums;
    for (row, sums) in edge.iter().enumerate() {
        copy_up_to::<T, N>(width, sums, &mut out[row * n..]);
    }
}

/// A whole row of a tile needs no call.
#[inline(always)]
fn copy_up_to<T: Copy, const N: usize>(width: usize, from: &[T], to: &mut [T]) {
    if width == N {
        to[..N].copy_from_slice(&from[..N]);
    } else {
        to[..width].copy_from_slice(&from[..width]);
    }
}

#[inline(always)]
fn add_multiple<S: Isa, T: Arithmetic>(sums: &mut [T], factor: T, terms: &[T]) {
    for (sum, &term) in sums.iter_mut().zip(terms) {
        sum.add_product::<S>(factor, term);
    }
}
