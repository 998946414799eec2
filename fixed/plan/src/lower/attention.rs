//! The Attention operator. Where an exporter has spelled attention out, its nodes are ordinary ones.

use super::indexing::concatenated;
use super::normalization::softmax_over;
use super::prelude::*;
use super::product::product;

/// In the shape `[batch, heads, tokens, size]`.
fn with_heads(
    plan: &mut Lowering,
    x: Id,
    heads: Option<usize>,
    past: Option<Id>,
) -> Result<Tensor> {
    let mut x = plan.get_floats(x)?;
    if let (&[batch, tokens, width], Some(heads @ 1..)) = (&x.shape()[..], heads) {
        x = plan.reshaped(&x, &[batch, tokens, heads, width / heads])?.permuted(&[0, 2, 1, 3])?;
    }
    x.dims::<4>()?;
    match plan.optional(past)? {
        Some(past) => concatenated(plan, &[past, x], 2),
        None => Ok(x),
    }
}

/// The result, and the present key and value.
pub fn attention(plan: &mut Lowering, call: &Attention<Id>) -> Result<Vec<Tensor>> {
    let &Attention {
        q,
        k,
        v,
        mask,
        past_key,
        past_value,
        heads,
        key_heads,
        left,
        right,
        scale,
        softcap,
        ..
    } = call;
    ensure!(
        call.lengths.is_none() && call.shown.is_none(),
        "there is no step for lengths, or for showing the scores"
    );
    let has_joined_heads = plan.get(q)?.rank() == 3;
    let earlier =
        plan.optional(past_key)?.map_or(Ok(0), |past| past.dims::<4>().map(|dims| dims[2]))?;
    let q = with_heads(plan, q, heads, None)?;
    let k = with_heads(plan, k, key_heads, past_key)?;
    let v = with_heads(plan, v, key_heads, past_value)?;
    let [batch, heads, queries, size] = q.dims()?;
    let [_, key_heads, keys, _] = k.dims()?;
    let width = v.shape()[3];

    // The queries that share a head of keys get an axis of their own.
    let grouped = |last: usize| [batch, key_heads, heads / key_heads.max(1), queries, last];
    let grouped_q = plan.reshaped(&q, &grouped(size))?;
    let transposed_k =
        plan.reshaped(&k, &[batch, key_heads, 1, keys, size])?.permuted(&[0, 1, 2, 4, 3])?;
    let mut scores = product(plan, &grouped_q, &transposed_k)?.map(|score| {
        let score = score * scale.unwrap_or((size as f64).sqrt().recip()) as f32;
        if softcap > 0.0 {
            (score / softcap as f32).unary(math::Activation::Tanh) * softcap as f32
        } else {
            score
        }
    });
    if let Some(mask) = plan.optional(mask)? {
        ensure!(
            !call.pads_mask || mask.shape().last().is_none_or(|&own| own == keys),
            "there is no step for a mask that is shorter than the keys"
        );
        let mask = plan.reusable(&mask)?.expanded(&[batch, heads, queries, keys])?;
        let mask = plan.reshaped(&mask, &grouped(keys))?;
        scores = plan.zip([&scores, &mask], |[score, mask]| match mask.element {
            Element::Bool => score + mask.select(0.0, f32::NEG_INFINITY),
            _ => score + mask,
        })?;
    }
    let visible = Tensor::new(&scores.shape(), |at| {
        let ahead = at[4].clone() + at[3].clone() * -1 - earlier;
        [(left, -1), (right, 1)].into_iter().fold(scores.at(at), |score, (reach, side)| match reach
        {
            Some(reach) => Formula::position(ahead.clone() * side)
                .compare(Comparison::LessOrEqual, reach as f32)
                .select(score, f32::NEG_INFINITY),
            None => score,
        })
    })?;
    let weights = softmax_over(plan, &visible, &[4], true)?;
    let grouped_v = plan.reshaped(&v, &[batch, key_heads, 1, keys, width])?;
    let y = product(plan, &weights, &grouped_v)?;
    let y = match has_joined_heads {
        true => plan.reshaped(&y.permuted(&[0, 3, 1, 2, 4])?, &[batch, queries, heads * width])?,
        false => plan.reshaped(&y, &[batch, heads, queries, width])?,
    };
    Ok(vec![y, k, v])
}
