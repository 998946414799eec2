//! The fused norms and products of the domain `com.microsoft`. The rest of that family lowers to
//! standard calls.

use super::{gather, layer_norm, layer_norm_with_statistics, rms_norm, rms_norm_with_statistics};
use crate::prelude::*;
use crate::value::Fold;

/// The result, the mean, the reciprocal of the deviation and `sum` itself. A norm that is not
/// `centred` has a mean of zero. Without `has_statistics`, those two are absent.
pub fn skip_layer_norm(
    sum: Value,
    scale: Value,
    bias: Option<Value>,
    epsilon: f64,
    centred: bool,
    has_statistics: bool,
) -> Result<Vec<Value>> {
    let (x, absent) = (sum.clone(), Value::absent(sum.device()));
    let mut outputs = match (centred, has_statistics) {
        (true, false) => vec![layer_norm(x, scale, bias, -1, epsilon)?, absent.clone(), absent],
        (false, false) => vec![rms_norm(x, scale, -1, epsilon)?, absent.clone(), absent],
        (true, true) => layer_norm_with_statistics(x, scale, bias, -1, epsilon, Element::F32)?,
        (false, true) => {
            let mut outputs = rms_norm_with_statistics(x, scale, -1, epsilon, Element::F32)?;
            outputs.insert(1, outputs[1].full(outputs[1].shape(), 0.0)?);
            outputs
        }
    };
    outputs.push(sum);
    Ok(outputs)
}

/// BERT's three tables, and the indices into each.
pub struct Embeddings {
    pub words: Value,
    pub word_ids: Value,
    pub positions: Value,
    pub position_ids: Option<Value>,
    pub segments: Option<Value>,
    pub segment_ids: Option<Value>,
}

/// The result, the number of ones in each row of `mask`, and the sum of the embeddings.
pub fn embed_layer_norm(
    embeddings: Embeddings,
    scale: Value,
    bias: Value,
    mask: Option<Value>,
    epsilon: f64,
) -> Result<Vec<Value>> {
    let Embeddings { words, word_ids, positions, position_ids, segments, segment_ids } = embeddings;
    let (element, [batch, length]) = (words.element(), word_ids.dims()?);
    let lengths = match mask {
        Some(mask) => {
            let ones = mask.expand(&[batch, length])?.equal(1.0)?.cast(Element::I32)?;
            ones.fold(Fold::Sum, &[1])?.reshape(&[batch])?
        }
        None => word_ids.full(&[batch], 0.0)?,
    };
    let position_ids = position_ids.map_or_else(|| words.vector(0..length), Ok)?;
    let mut sum = gather(words, word_ids, 0)?.widened()?;
    for (table, ids) in [(positions, position_ids)].into_iter().chain(segments.zip(segment_ids)) {
        let rows = gather(table, ids, 0)?.widened()?;
        rows.expect_stretches_to(sum.shape())?;
        sum = sum.add(rows)?;
    }
    let y = layer_norm(sum.clone(), scale.widened()?, Some(bias.widened()?), -1, epsilon)?;
    Ok(vec![y.cast(element)?, lengths, sum.cast(element)?])
}

/// An operand of FusedMatMul. With `rows_lead`, the matrices' rows are its first axis. A vector
/// stays as it is.
pub fn fused_mat_mul_operand(x: Value, transposes: bool, rows_lead: bool) -> Result<Value> {
    let mut order = Vec::from_iter(0..x.rank());
    if let Some(rows) = x.rank().checked_sub(2) {
        order[..=rows].rotate_left(rows_lead.into());
        order[rows..].rotate_left(transposes.into());
    }
    x.permute(&order)
}
