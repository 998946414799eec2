//! The fused norms and products of the domain `com.microsoft`. The rest of that family lowers to
//! standard calls.

use crate::ops::prelude::*;

/// The result, the mean, the reciprocal of the deviation and `sum` itself. A norm that is not
/// `centred` has a mean of zero. Without `has_statistics`, those two are absent.
pub fn skip_layer_norm(call: SkipLayerNorm<Value>, run: &Run) -> Result<Vec<Value>> {
    let SkipLayerNorm { sum, scale, bias, epsilon, centred, has_statistics } = call;
    let (x, absent, stash, axis) = (sum.clone(), Value::absent(sum.device()), Element::F32, -1);
    let mut outputs = if centred {
        let norm = LayerNorm { x, scale, bias, axis, epsilon };
        match has_statistics {
            true => layer_norm_with_statistics(LayerNormWithStatistics { norm, stash }, run)?,
            false => vec![layer_norm(norm, run)?, absent.clone(), absent],
        }
    } else if has_statistics {
        let norm = RmsNorm { x, scale, axis, epsilon };
        let [y, inverse] =
            unpack(rms_norm_with_statistics(RmsNormWithStatistics { norm, stash }, run)?)?;
        vec![y, inverse.full(inverse.shape(), 0.0, run)?, inverse]
    } else {
        vec![rms_norm(RmsNorm { x, scale, axis, epsilon }, run)?, absent.clone(), absent]
    };
    outputs.push(sum);
    Ok(outputs)
}

/// The result, the number of ones in each row of `mask`, and the sum of the embeddings.
pub fn embed_layer_norm(call: EmbedLayerNorm<Value>, run: &Run) -> Result<Vec<Value>> {
    let EmbedLayerNorm { words, word_ids, positions, position_ids, segments, segment_ids, .. } =
        call;
    let EmbedLayerNorm { scale, bias, mask, epsilon, .. } = call;
    let (element, [batch, length]) = (words.element(), word_ids.dims()?);
    let lengths = match mask {
        Some(mask) => {
            let ones =
                mask.expand(&[batch, length], run)?.equal(1.0, run)?.cast(Element::I32, run)?;
            ones.fold(Fold::Sum, &[1], run)?.reshape(&[batch], run)?
        }
        None => word_ids.full(&[batch], 0.0, run)?,
    };
    let position_ids = position_ids.map_or_else(|| words.vector(0..length, run), Ok)?;
    let mut sum = gather(Gather { x: words, indices: word_ids, axis: 0 }, run)?.widened(run)?;
    for (table, ids) in [(positions, position_ids)].into_iter().chain(segments.zip(segment_ids)) {
        let rows = gather(Gather { x: table, indices: ids, axis: 0 }, run)?.widened(run)?;
        rows.expect_broadcasts_to(sum.shape())?;
        sum = sum.add(rows, run)?;
    }
    let (scale, bias) = (scale.widened(run)?, Some(bias.widened(run)?));
    let y = layer_norm(LayerNorm { x: sum.clone(), scale, bias, axis: -1, epsilon }, run)?;
    Ok(vec![y.cast(element, run)?, lengths, sum.cast(element, run)?])
}

/// An operand of FusedMatMul. With `rows_lead`, the matrices' rows are its first axis. A vector
/// stays as it is.
pub fn fused_mat_mul_operand(call: FusedMatMulOperand<Value>, run: &Run) -> Result<Value> {
    let FusedMatMulOperand { x, transposes, rows_lead } = call;
    let mut order = Vec::from_iter(0..x.rank());
    if let Some(rows) = x.rank().checked_sub(2) {
        order[..=rows].rotate_left(rows_lead.into());
        order[rows..].rotate_left(transposes.into());
    }
    x.permute(&order, run)
}
