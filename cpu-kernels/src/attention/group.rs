//! The query heads that share one head of keys and values, which is then packed or read only once.

use core::ops::Range;

use super::right::Right;
use super::{Attention, ZeroedRows};
use crate::context::Context;
use crate::gemm::{Left, TILE_ROWS};
use crate::memory::LINE;
use crate::parallel::{Shared, aligned_piece};
use crate::rows::{add_mask, exponentiate};
use crate::simd::{Functions, Isa, Level, Vector, for_vectors, vectorized};
use crate::{Matrix, Strided};

/// The query rows whose scores exist at one time.
pub(super) const BLOCK_ROWS: usize = 4 * TILE_ROWS;
/// A key whose mask is this low has a weight of zero beside any whose mask is higher, whatever
/// their scores.
pub(super) const HIDDEN: f32 = -1e30;

/// One head of keys of one item of the batch. Its rows go query by query, and within a query head
/// by head.
pub(super) struct Group<'a> {
    pub level: Level,
    pub operands: &'a Attention<'a>,
    pub item: usize,
    pub key_head: usize,
    pub out: Shared<f32>,
    pub out_strides: &'a [usize],
}

/// One query of one head, and the keys that can have any weight.
#[derive(Default)]
struct Row {
    head: usize,
    query: usize,
    keys: Range<usize>,
}

impl Group<'_> {
    /// # Safety
    /// The caller may write the output of these blocks of rows.
    pub(super) unsafe fn attend(&self, blocks: Range<usize>, context: &Context) {
        let Attention {
            heads,
            key_heads,
            queries,
            keys,
            key_size,
            value_size,
            key,
            value,
            rounding,
            ..
        } = *self.operands;
        let level = self.level;
        let all_rows = heads / key_heads * queries;
        let right = |matrix| Right::new(level, matrix, all_rows, rounding, context);
        let key = right(self.matrix(key, [key_size, keys], [3, 2]));
        let value = right(self.matrix(value, [keys, value_size], [2, 3]));
        // An odd number of lines keeps the rows of scores in different sets of the cache.
        let (stride, height) = (keys.next_multiple_of(LINE) | LINE, all_rows.min(BLOCK_ROWS));
        let mut scratch = context.scratch(height * (stride + key_size.max(value_size)) + keys);
        let (scores, rest) = scratch.split_at_mut(height * stride);
        // `vectors` holds a block's queries, and later its results.
        let (vectors, mask_row) = rest.split_at_mut(height * key_size.max(value_size));

        let mut rows: [Row; BLOCK_ROWS] = Default::default();
        for block in blocks
            .map(|block| aligned_piece(all_rows, TILE_ROWS, all_rows.div_ceil(BLOCK_ROWS), block))
        {
            let rows = &mut rows[..block.len()];
            vectorized!(level, |S| {
                for (place, index) in block.enumerate() {
                    rows[place] = self.row(index);
                    self.load_query::<S>(
                        &rows[place],
                        &mut vectors[place * key_size..][..key_size],
                    );
                }
            });
            let start = rows.iter().fold(keys, |start, row| start.min(row.keys.start));
            let seen = start..rows.iter().fold(start, |end, row| end.max(row.keys.end));

            key.multiply(
                Left::matrix(vectors, [rows.len(), key_size], key_size),
                0,
                seen.clone(),
                scores,
                stride,
                context,
            );
            let mut factors = [0.0; BLOCK_ROWS];
            vectorized!(level, |S| {
                for ((row, scores), factor) in
                    rows.iter().zip(scores.chunks_mut(stride)).zip(&mut factors)
                {
                    if row.keys != seen {
                        scores[seen.start..row.keys.start].fill(0.0);
                        scores[row.keys.end..seen.end].fill(0.0);
                    }
                    *factor = self.weigh::<S>(row, &mut scores[row.keys.clone()], mask_row);
                }
            });
            let weights = Left::matrix(&scores[seen.start..], [rows.len(), seen.len()], stride);
            value.multiply(weights, seen.start, 0..value_size, vectors, value_size, context);
            for ((row, scores), sums) in
                rows.iter().zip(scores.chunks(stride)).zip(vectors.chunks_mut(value_size))
            {
                // A weight of zero hides no value that is not finite, so such a row is summed again
                // over its own keys.
                if row.keys != seen
                    && sums.iter().fold(false, |has_nan, sum| has_nan | sum.is_nan())
                {
                    let weights =
                        Left::matrix(&scores[row.keys.start..], [1, row.keys.len()], stride);
                    value.multiply(
                        weights,
                        row.keys.start,
                        0..value_size,
                        sums,
                        value_size,
                        context,
                    );
                }
            }
            vectorized!(level, |S| {
                for ((row, sums), factor) in
                    rows.iter().zip(vectors.chunks_exact(value_size)).zip(factors)
                {
                    // SAFETY: the caller vouches for the row.
                    unsafe { self.store::<S>(row, sums, factor) }
                }
            });
        }
    }

    /// This group's keys or values, with two of their `axes` as the rows and the columns.
    fn matrix<'a>(
        &self,
        view: Strided<'a>,
        [rows, cols]: [usize; 2],
        axes: [usize; 2],
    ) -> Matrix<'a> {
        let [row_stride, col_stride] = axes.map(|axis| view.strides[axis]);
        let first = Matrix { data: view.data, rows, cols, row_stride, col_stride };
        first.skip(self.item * view.strides[0] + self.key_head * view.strides[1])
    }

    #[inline(always)]
    fn offset(&self, row: &Row, strides: &[usize]) -> usize {
        self.item * strides[0] + row.head * strides[1] + row.query * strides[2]
    }

    #[inline(always)]
    fn row(&self, index: usize) -> Row {
        let Attention { heads, key_heads, queries, keys, visible, mask, .. } = *self.operands;
        let members = heads / key_heads;
        let (head, query) = (self.key_head * members + index % members, index / members);
        let range = visible.map_or(0..keys, |ranges| ranges[self.item * queries + query].clone());
        let keys = range.start..range.end.min(keys);
        let mut row = Row { head, query, keys };
        if let Some(mask) = mask
            && mask.strides[3] == 1
            && !row.keys.is_empty()
        {
            row.keys.end -=
                hidden_tail(&mask.data[self.offset(&row, mask.strides)..][row.keys.clone()]);
        }
        row
    }

    /// Copies a query, times the scale.
    #[inline(always)]
    fn load_query<S: Isa>(&self, row: &Row, out: &mut [f32]) {
        let Attention { query, scale, .. } = *self.operands;
        let values = query.data.get(self.offset(row, query.strides)..).unwrap_or_default();
        match query.strides[3] {
            1 => for_vectors!(S, out.len(), |lanes| {
                (Vector::<S>::read(&values[lanes.clone()]) * scale).write(&mut out[lanes]);
            }),
            step => out
                .iter_mut()
                .enumerate()
                .for_each(|(column, out)| *out = values[column * step] * scale),
        }
    }

    /// Turns a row's scores into weights, and returns the factor that would make them sum to one.
    #[inline(always)]
    fn weigh<S: Isa>(&self, row: &Row, scores: &mut [f32], spare: &mut [f32]) -> f32 {
        let Attention { mask, mask_replaces, softcap, sinks, zeroed, .. } = *self.operands;
        if scores.is_empty() {
            return 0.0;
        }
        if let Some(cap) = softcap {
            for_vectors!(S, scores.len(), |lanes| {
                ((Vector::<S>::read(&scores[lanes.clone()]) / cap).tanh() * cap)
                    .write(&mut scores[lanes]);
            });
        }
        let mask = mask.map(|mask| {
            match (&mask.data[self.offset(row, mask.strides)..], mask.strides[3]) {
                (values, 1) => &values[row.keys.clone()],
                (values, step) => {
                    row.keys.clone().for_each(|key| spare[key] = values[key * step]);
                    &spare[row.keys.clone()]
                }
            }
        });
        if let Some(mask) = mask.filter(|_| mask_replaces) {
            scores
                .iter_mut()
                .zip(mask)
                .for_each(|(score, &mask)| *score = if mask == 0.0 { *score } else { 0.0 });
        }
        let greatest = add_mask::<S>(scores, mask);
        let total = match sinks {
            Some(sinks) => {
                let (sink, greatest) = (&mut [sinks[row.head]], greatest.max(sinks[row.head]));
                exponentiate::<S>(scores, greatest) + exponentiate::<S>(sink, greatest)
            }
            None => exponentiate::<S>(scores, greatest),
        };
        let is_masked =
            || mask.is_some_and(|mask| mask.iter().all(|&value| value == f32::NEG_INFINITY));
        if total.is_nan()
            && (zeroed == ZeroedRows::All || zeroed == ZeroedRows::Masked && is_masked())
        {
            scores.fill(0.0);
            return 1.0;
        }
        1.0 / total
    }

    /// # Safety
    /// The caller may write this row of the output.
    #[inline(always)]
    unsafe fn store<S: Isa>(&self, row: &Row, sums: &[f32], factor: f32) {
        let out = self.out.at(self.offset(row, self.out_strides));
        // SAFETY: the caller vouches for the row.
        unsafe {
            match self.out_strides[3] {
                1 => for_vectors!(S, sums.len(), |lanes| {
                    (Vector::<S>::read(&sums[lanes.clone()]) * factor)
                        .store_up_to(out.add(lanes.start), lanes.len());
                }),
                step => sums
                    .iter()
                    .enumerate()
                    .for_each(|(column, sum)| *out.add(column * step) = sum * factor),
            }
        }
    }
}

/// How many keys at the end of a row its mask hides, in whole lines. It is none if the mask hides
/// all alike.
#[inline(always)]
fn hidden_tail(mask: &[f32]) -> usize {
    let hides = |keys: &[f32]| keys.iter().fold(true, |all, &value| all & (value <= HIDDEN));
    let (first, lines) = mask.as_rchunks::<LINE>();
    match lines.iter().rev().position(|line| !hides(line)) {
        Some(hidden) => hidden * LINE,
        None if hides(first) => 0,
        None => lines.len() * LINE,
    }
}
