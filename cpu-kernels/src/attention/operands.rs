//! What attention is asked to do.

use core::ops::Range;

use crate::{Rounding, Strided};

/// The operands of [`attention`](crate::attention()). Every view has the four axes batch, head,
/// row and column, at any strides.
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
    /// With any, both products may be computed in 16 bits.
    pub rounding: Option<Rounding>,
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
