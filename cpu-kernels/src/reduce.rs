//! Sums and means over the middle axis of an `[outer, axis, inner]` array.

use crate::parallel::{self, MEMORY_COST};
use crate::shape::volume;
use crate::simd::{Isa, Level, Vector, for_vectors, vectorized};

/// Each sum gathers this many terms before it joins the total, which keeps long sums accurate.
const BLOCK: usize = 64;
/// Independent sums that hide the latency of an addition.
const CHAINS: usize = 4;

/// Sums a contiguous array of `shape` over its middle axis.
pub fn sum_axis(input: &[f32], shape: [usize; 3], out: &mut [f32]) {
    reduce(input, shape, 1.0, out);
}

/// Averages a contiguous array of `shape` over its middle axis. The mean of nothing is NaN.
pub fn mean_axis(input: &[f32], shape: [usize; 3], out: &mut [f32]) {
    reduce(input, shape, shape[1] as f32, out);
}

fn reduce(input: &[f32], shape @ [outer, axis, inner]: [usize; 3], divisor: f32, out: &mut [f32]) {
    assert_eq!(input.len(), volume(&shape), "the input has the wrong length");
    assert_eq!(out.len(), volume(&[outer, inner]), "the output has the wrong length");
    let (level, unit) = (Level::current(), if inner == 1 { 1 } else { 64 });
    parallel::for_rows(out, unit, input.len().saturating_mul(MEMORY_COST / 2), &|units, out| {
        vectorized!(level, |S| {
            if inner == 1 {
                for (row, out) in units.zip(out) {
                    *out = sum_of::<S, false>(&input[row * axis..][..axis], 0.0) / divisor;
                }
                return;
            }
            let (mut at, mut rest) = (units.start * unit, out);
            while !rest.is_empty() {
                let (slab, column) = (at / inner, at % inner);
                let (out, others) = rest.split_at_mut(rest.len().min(inner - column));
                out.fill(0.0);
                for rows in input[slab * axis * inner..][..axis * inner].chunks(BLOCK * inner) {
                    add_rows::<S>(&rows[column..], inner, out);
                }
                out.iter_mut().for_each(|sum| *sum /= divisor);
                (at, rest) = (at + out.len(), others);
            }
        });
    });
}

/// Adds to `out` the sum of the rows that start at each multiple of `stride`.
#[inline(always)]
fn add_rows<S: Isa>(rows: &[f32], stride: usize, out: &mut [f32]) {
    for_vectors!(S, out.len(), |lanes| {
        let mut sum = Vector::<S>::splat(0.0);
        for row in rows.chunks(stride) {
            sum = sum + Vector::<S>::read(&row[lanes.clone()]);
        }
        (sum + Vector::<S>::read(&out[lanes.clone()])).write(&mut out[lanes]);
    });
}

/// The sum of the values' distances from `centre`, or of the squares of those.
#[inline(always)]
pub(crate) fn sum_of<S: Isa, const SQUARES: bool>(values: &[f32], centre: f32) -> f32 {
    let mut total = 0.0;
    for block in values.chunks(BLOCK * CHAINS * S::LANES) {
        let mut sums = [Vector::<S>::splat(0.0); CHAINS];
        let mut groups = block.chunks_exact(CHAINS * S::LANES);
        for group in &mut groups {
            for (chain, sum) in sums.iter_mut().enumerate() {
                let distance = Vector::<S>::read(&group[chain * S::LANES..]) - centre;
                *sum = if SQUARES { distance.mul_add(distance, *sum) } else { distance + *sum };
            }
        }
        for rest in groups.remainder().chunks(S::LANES) {
            let distance = (Vector::<S>::read(rest) - centre).keep_first(rest.len(), 0.0);
            sums[0] = sums[0] + if SQUARES { distance * distance } else { distance };
        }
        total += f64::from(((sums[0] + sums[1]) + (sums[2] + sums[3])).sum());
    }
    total as f32
}
