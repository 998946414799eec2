//! Determinants and inverses, by elimination with partial pivoting.

use alloc::vec;

use crate::context::Context;
use crate::parallel::MEMORY_COST;
use crate::shape::volume;

fn work(count: usize, size: usize) -> usize {
    count.saturating_mul(size + 8).saturating_mul(MEMORY_COST)
}

/// Writes the determinant of each row-major matrix of `size` by `size`.
pub fn determinants(matrices: &[f64], size: usize, out: &mut [f64], context: &Context) {
    assert_eq!(matrices.len(), volume(&[out.len(), size, size]), "the input has the wrong length");
    context.for_rows(out, 1, work(matrices.len(), size), &|numbers, out, _| {
        let mut rows = vec![0.0; size * size];
        for (number, out) in numbers.zip(out) {
            rows.copy_from_slice(&matrices[number * size * size..][..size * size]);
            *out = 1.0;
            for done in 0..size {
                let is_swapped = raise_pivot(&mut rows, size, done) != done;
                let (lead, below) = rows[done * size..].split_at_mut(size);
                *out *= if is_swapped { -lead[done] } else { lead[done] };
                // Below a pivot of zero there are only zeros.
                let pivot = if lead[done] == 0.0 { 1.0 } else { lead[done] };
                for row in below.chunks_exact_mut(size) {
                    let multiple = row[done] / pivot;
                    subtract(&mut row[done + 1..], multiple, &lead[done + 1..]);
                }
            }
        }
    });
}

/// Replaces each such matrix by its inverse. That of a singular one is not finite.
pub fn invert(matrices: &mut [f64], size: usize, context: &Context) {
    let length = volume(&[size, size]);
    assert!(matrices.len().is_multiple_of(length), "the input is not whole matrices");
    context.for_rows(matrices, length, work(matrices.len(), size), &|_, matrices, _| {
        let mut pivots = vec![0; size];
        for rows in matrices.chunks_exact_mut(length) {
            // Each column, once cleared, holds the identity's column that has just changed.
            for (done, pivot) in pivots.iter_mut().enumerate() {
                *pivot = raise_pivot(rows, size, done);
                let (above, rest) = rows.split_at_mut(done * size);
                let (lead, below) = rest.split_at_mut(size);
                let factor = core::mem::replace(&mut lead[done], 1.0).recip();
                lead.iter_mut().for_each(|number| *number *= factor);
                for row in above.chunks_exact_mut(size).chain(below.chunks_exact_mut(size)) {
                    let multiple = core::mem::take(&mut row[done]);
                    subtract(row, multiple, lead);
                }
            }
            for (column, &pivot) in pivots.iter().enumerate().rev().filter(|(at, it)| at != *it) {
                rows.chunks_exact_mut(size).for_each(|row| row.swap(column, pivot));
            }
        }
    });
}

/// Swaps row `done` with the one from there on that has the greatest magnitude, or NaN, in that
/// column. Returns which that was.
#[inline(always)]
fn raise_pivot(rows: &mut [f64], size: usize, done: usize) -> usize {
    let magnitude = |row: &usize| rows[row * size + done].abs().to_bits();
    let best = (done..size).rev().max_by_key(magnitude).unwrap_or(done);
    (0..size).for_each(|column| rows.swap(done * size + column, best * size + column));
    best
}

#[inline(always)]
fn subtract(row: &mut [f64], multiple: f64, lead: &[f64]) {
    row.iter_mut().zip(lead).for_each(|(number, lead)| *number -= multiple * lead);
}
