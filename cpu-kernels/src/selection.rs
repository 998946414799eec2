//! The greatest or the least floats of each row.

use alloc::vec;

use crate::context::Context;
use crate::parallel::MEMORY_COST;
use crate::simd::{Level, vectorized};

/// So many elements are passed over at once if none is good enough.
const GROUP: usize = 16;

/// Writes the indices of the `k` greatest or least of each row of `length`, best first. NaN is the
/// greatest, the zeros are equal, and the lower index wins a tie.
pub fn top_k(
    rows: &[f32],
    [length, k]: [usize; 2],
    largest: bool,
    out: &mut [i64],
    context: &Context,
) {
    assert!(k <= length && u32::try_from(length).is_ok(), "the rows are too short or too long");
    assert!(rows.len().is_multiple_of(length), "the input is not whole rows");
    assert_eq!(out.len(), rows.len() / length.max(1) * k, "the output has the wrong length");
    let (level, flip) = (Level::current(), if largest { u32::MAX } else { 0 });
    let work = (rows.len() + 16 * out.len()).saturating_mul(2 * MEMORY_COST);
    context.for_rows(out, k, work, &|numbers, out, _| {
        let mut candidates = vec![0; length.min(3 * k) + GROUP];
        vectorized!(level, |S| for (row, out) in numbers.zip(out.chunks_exact_mut(k)) {
            let best = select(&rows[row * length..][..length], k, flip, &mut candidates);
            out.iter_mut().zip(best).for_each(|(out, &entry)| *out = (entry as u32).into());
        });
    });
}

/// An integer in the order of the floats.
#[inline(always)]
fn key(float: f32) -> u32 {
    let bits = (float + 0.0).to_bits();
    let ordered = bits ^ ((bits.cast_signed() >> 31).cast_unsigned() | 1 << 31);
    if float.is_nan() { u32::MAX } else { ordered }
}

/// The least of the flipped keys, sorted, each above its index.
#[inline(always)]
fn select<'a>(row: &[f32], k: usize, flip: u32, candidates: &'a mut [u64]) -> &'a [u64] {
    let (mut count, mut bar) = (0, u32::MAX);
    for (first, group) in (0u64..).step_by(GROUP).zip(row.chunks(GROUP)) {
        let mut keys = [u32::MAX; GROUP];
        match <&[f32; GROUP]>::try_from(group) {
            Ok(whole) => keys.iter_mut().zip(whole).for_each(|(own, &it)| *own = key(it) ^ flip),
            Err(_) => keys.iter_mut().zip(group).for_each(|(own, &it)| *own = key(it) ^ flip),
        }
        if keys.iter().fold(true, |all, &key| all & (key > bar)) {
            continue;
        }
        for (index, &key) in (first..).zip(&keys[..group.len()]) {
            candidates[count] = u64::from(key) << 32 | index;
            count += usize::from(key <= bar);
        }
        if count > 3 * k {
            bar = (*candidates[..count].select_nth_unstable(k - 1).1 >> 32) as u32;
            count = k;
        }
    }
    candidates[..count].select_nth_unstable(k - 1);
    candidates[..k].sort_unstable();
    &candidates[..k]
}
