//! Scaled dot-product attention, a block of query rows at a time.
//!
//! A block's scores are whole rows that stay in the cache, so the softmax is the plain one and no
//! mask needs care.

mod group;
mod operands;
mod right;
mod rounding;

use self::group::{BLOCK_ROWS, Group};
pub use self::operands::{Attention, ZeroedRows};
use crate::context::Context;
use crate::parallel::{MEMORY_COST, Shared};
use crate::shape::{assert_disjoint, assert_in_bounds, volume};
use crate::simd::Level;

/// The work of a softmax for each score.
const SOFTMAX_COST: usize = 32;

/// Writes softmax(scale·Q·Kᵀ + mask)·V to `out`, a view of shape
/// `[batch, heads, queries, value_size]`.
///
/// Keys that are not visible leave no trace, even if they or their values are not finite. Nor do
/// most of those that end a row of the mask at -10³⁰ or less.
pub fn attention(operands: &Attention, out: &mut [f32], out_strides: &[usize], context: &Context) {
    let Attention {
        batch,
        heads,
        key_heads,
        queries,
        keys,
        key_size,
        value_size,
        query,
        key,
        value,
        mask,
        ..
    } = *operands;
    assert!(heads.is_multiple_of(key_heads), "the key's heads must divide the query's");
    assert_in_bounds(
        "the query",
        query.data.len(),
        &[batch, heads, queries, key_size],
        query.strides,
    );
    assert_in_bounds("the key", key.data.len(), &[batch, key_heads, keys, key_size], key.strides);
    assert_in_bounds(
        "the value",
        value.data.len(),
        &[batch, key_heads, keys, value_size],
        value.strides,
    );
    if let Some(mask) = mask {
        assert_in_bounds("the mask", mask.data.len(), &[batch, heads, queries, keys], mask.strides);
    }
    if let Some(visible) = operands.visible {
        assert_eq!(visible.len(), volume(&[batch, queries]), "each query needs a range of keys");
        assert!(
            visible.iter().all(|range| range.start <= range.end && range.end <= keys),
            "a range leaves the keys"
        );
    }
    assert!(operands.sinks.is_none_or(|sinks| sinks.len() == heads), "each head needs a sink");
    let shape = [batch, heads, queries, value_size];
    assert_in_bounds("the output", out.len(), &shape, out_strides);
    assert_disjoint("the output", &shape, out_strides);
    if shape.contains(&0) {
        return;
    }

    let (level, out) = (Level::current(), Shared::new(out));
    let (groups, rows) = (batch * key_heads, heads / key_heads * queries);
    let blocks = rows.div_ceil(BLOCK_ROWS);
    let work = volume(&[groups, rows + MEMORY_COST, keys])
        .saturating_mul(key_size + value_size + SOFTMAX_COST);
    context.for_ranges(groups * blocks, work, &|part, context| {
        for index in part.start / blocks..part.end.div_ceil(blocks) {
            let item = index / key_heads;
            let key_head = index % key_heads;
            let first = index * blocks;
            let group = Group { level, operands, item, key_head, out, out_strides };
            let (rounding, keys) =
                group.rounding().map_or((None, keys), |(rounding, seen)| (Some(rounding), seen));
            let group = Group { operands: &Attention { rounding, keys, ..*operands }, ..group };
            let blocks = part.start.saturating_sub(first)..blocks.min(part.end - first);
            // SAFETY: the output was checked, and no other task has these blocks of this group.
            unsafe { group.attend(blocks, context) }
        }
    });
}
