//! The calls of attention in which nothing but masks tells one position from another.

use std::collections::HashSet;

use onnx_model_ops::AttentionRole::{Key, KeyPadding, Mask, Query};
use onnx_model_ops::{self as ops, AttentionRole, DotProduct, HIDING_GAP, MultiHead, ScoreMask};

use crate::{Call, Node, ValueId, Values};

type Operands = Vec<(ValueId, AttentionRole)>;

const ADDED: AttentionRole = Mask { shows: true };

pub struct Attention {
    /// The queries come first, or else one tensor that holds them beside the keys.
    pub operands: Operands,
    /// That of the result's tokens.
    pub axis: usize,
}

impl Attention {
    pub fn of(node: &Node, values: &Values) -> Option<Self> {
        let rank = |id: &ValueId| values[*id].fact.rank();
        let apart = |[q, k, v]: [&ValueId; 3], axes: [usize; 3], ranks: [usize; 3]| {
            ([q, k, v].map(rank) == ranks.map(Some)).then(|| {
                vec![
                    (*q, Query { axis: axes[0] }),
                    (*k, Key { axis: axes[1] }),
                    (*v, Key { axis: axes[2] }),
                ]
            })
        };
        let (tensors, masks) = match &node.call {
            Call::ScaledDotProduct(ops::ScaledDotProduct { q, kt, v, options }) => {
                (apart([q, kt, v], [2, 3, 2], [4; 3])?, dot_product_masks(options, values)?)
            }
            Call::RepeatedScaledDotProduct(ops::RepeatedScaledDotProduct { q, k, v, options }) => {
                (apart([q, &k.x, &v.x], [2, 3, 3], [4, 5, 5])?, dot_product_masks(options, values)?)
            }
            Call::Attention(ops::Attention {
                q,
                k,
                v,
                mask,
                past_key: None,
                past_value: None,
                lengths: None,
                left: None,
                right: None,
                shown: None,
                pads_mask: _,
                heads: _,
                key_heads: _,
                scale: _,
                softcap: _,
            }) => {
                let tensors = apart([q, k, v], [2; 3], [4; 3])
                    .or_else(|| apart([q, k, v], [1; 3], [3; 3]))?;
                (tensors, Vec::from_iter(mask.map(|mask| (mask, ADDED))))
            }
            Call::MultiHeadAttention(ops::MultiHeadAttention {
                operands,
                options,
                past_length: None,
                past_key: None,
                past_value: None,
                bias: _,
            }) => {
                let [q, k, v] = &operands[..] else { return None };
                (apart([q, k, v], [1; 3], [3; 3])?, multi_head_masks(options, values)?)
            }
            Call::PackedAttention(ops::PackedAttention {
                projected,
                options,
                past: None,
                keeps_present: false,
                sizes: _,
            }) if rank(projected) == Some(3) => {
                (vec![(*projected, Key { axis: 1 })], multi_head_masks(options, values)?)
            }
            _ => return None,
        };
        let (Query { axis } | Key { axis }) = tensors[0].1 else { return None };
        let has_small_masks =
            masks.iter().all(|(mask, _)| rank(mask).is_some_and(|rank| rank <= 4));
        let operands = [tensors, masks].concat();
        let are_distinct =
            HashSet::<_>::from_iter(operands.iter().map(|&(id, _)| id)).len() == operands.len();
        let has_one_result = node.writes().count() == 1 && node.outputs[0].is_some();
        (has_small_masks && are_distinct && has_one_result).then_some(Self { operands, axis })
    }

    pub fn masks(&self) -> impl Iterator<Item = (ValueId, AttentionRole)> {
        self.operands
            .iter()
            .copied()
            .filter(|(_, role)| matches!(role, Mask { shows: _ } | KeyPadding))
    }

    pub fn has_own_queries(&self) -> bool {
        matches!(self.operands[0].1, Query { axis: _ })
    }
}

fn hides(addend: f64) -> bool {
    addend < -HIDING_GAP - 1.0
}

fn dot_product_masks(options: &DotProduct<ValueId>, values: &Values) -> Option<Operands> {
    let DotProduct { ref mask, scale: _, zeroes_nan: _ } = *options;
    Some(match *mask {
        ScoreMask::None => vec![],
        ScoreMask::Add { addend } => vec![(addend, ADDED)],
        ScoreMask::AddBoth { first, second } => vec![(first, ADDED), (second, ADDED)],
        ScoreMask::Fill { condition, when, filler } => {
            hides(values.number(filler)?).then(|| vec![(condition, Mask { shows: !when })])?
        }
    })
}

fn multi_head_masks(options: &MultiHead<ValueId>, values: &Values) -> Option<Operands> {
    let MultiHead {
        padding,
        padding_score,
        attention_bias,
        causal: false,
        shown: None,
        heads: _,
        scale: _,
    } = *options
    else {
        return None;
    };
    let is_of_keys =
        |id: ValueId| matches!(values[id].fact.rank(), Some(1 | 2)) && hides(padding_score);
    let masks =
        padding.map(|id| (id, KeyPadding)).into_iter().chain(attention_bias.map(|id| (id, ADDED)));
    padding.is_none_or(is_of_keys).then(|| masks.collect())
}
