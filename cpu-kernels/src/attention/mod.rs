//! Scaled dot-product attention, a block of query rows at a time.
//!
//! A block's scores are whole rows that stay in the cache, so the softmax is the plain one and no
//! mask needs care.

mod group;
mod right;
mod unpacked;

use core::ops::Range;

use self::group::Group;
use crate::Strided;
use crate::gemm::TILE_ROWS;
use crate::parallel::{self, MEMORY_COST, Shared};
use crate::shape::{assert_disjoint, assert_in_bounds, volume};
use crate::simd::Level;

/// The query rows whose scores exist at one time.
const BLOCK_ROWS: usize = 4 * TILE_ROWS;
/// The work of a softmax for each score.
const SOFTMAX_COST: usize = 32;

/// The operands of [`attention`]. Every view has the four axes batch, head, row and column, at any
/// strides.
#[derive(Clone, Copy, Debug)]
pub struct Attention<'a> {
    /// The size of the batch.
    pub batch: usize,
    /// The heads of the query, the mask and the output.
    pub heads: usize,
    /// The heads of the key and the value. Each serves `heads / key_heads` neighbouring query
    /// heads.
    pub key_heads: usize,
    /// The rows of the query.
    pub queries: usize,
    /// The rows of the key and the value.
    pub keys: usize,
    /// The columns of the query and the key.
    pub key_size: usize,
    /// The columns of the value.
    pub value_size: usize,
    /// `[batch, heads, queries, key_size]`.
    pub query: Strided<'a>,
    /// `[batch, key_heads, keys, key_size]`.
    pub key: Strided<'a>,
    /// `[batch, key_heads, keys, value_size]`.
    pub value: Strided<'a>,
    /// `[batch, heads, queries, keys]`, added to the scaled scores.
    pub mask: Option<Strided<'a>>,
    /// Whether the mask instead takes the place of the scores, wherever it is not zero.
    pub mask_replaces: bool,
    /// For each query of each item, the keys that it sees. A query that sees none gives zeros.
    pub visible: Option<&'a [Range<usize>]>,
    /// The factor of the scores.
    pub scale: f32,
    /// A magnitude to which tanh squashes the scaled scores, before the mask is added.
    pub softcap: Option<f32>,
    /// One more score for each head, which takes its share of the softmax and has no value.
    pub sinks: Option<&'a [f32]>,
    /// The rows that give zeros although their softmax is NaN.
    pub zeroed: ZeroedRows,
}

/// Rows of attention whose softmax is NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ZeroedRows {
    /// None of them.
    None,
    /// Those whose mask is -∞ for every visible key.
    Masked,
    /// All of them.
    All,
}

/// Writes softmax(scale·Q·Kᵀ + mask)·V to `out`, a view of shape
/// `[batch, heads, queries, value_size]`.
///
/// Keys that are not visible leave no trace, even if they or their values are not finite. Nor do
/// most of those that end a row of the mask at -10³⁰ or less.
pub fn attention(operands: &Attention, out: &mut [f32], out_strides: &[usize]) {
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
    parallel::for_ranges(groups * blocks, work, &|part| {
        for index in part.start / blocks..part.end.div_ceil(blocks) {
            let (item, key_head, first) = (index / key_heads, index % key_heads, index * blocks);
            let group = Group { level, operands, item, key_head, out, out_strides };
            // SAFETY: the output was checked, and no other task has these blocks of this group.
            unsafe { group.attend(part.start.saturating_sub(first)..blocks.min(part.end - first)) }
        }
    });
}
