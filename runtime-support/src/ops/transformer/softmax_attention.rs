//! The Attention operator.

use crate::ops::prelude::*;

/// The result, the present key and value, and the scores if they are `shown`.
pub fn attention(call: Attention<Value>, run: &Run) -> Result<Vec<Value>> {
    let Attention { q, k, v, mask, pads_mask, past_key, past_value, lengths, .. } = call;
    let Attention { heads, key_heads, left, right, scale, softcap, shown, .. } = call;
    let (has_joined_heads, q, k) =
        (q.rank() == 3, split_heads(q, heads, run)?, split_heads(k, key_heads, run)?);
    let ([batch, _, queries, _], new_keys) = (q.dims()?, k.shape()[2]);
    let (k, v) = (
        after_past(past_key, k, run)?,
        after_past(past_value, split_heads(v, key_heads, run)?, run)?,
    );
    let keys = k.shape()[2];

    // The position of the first query, and the end of the keys.
    let spans = match lengths {
        Some(lengths) => {
            ensure!(
                lengths.shape() == [batch],
                "expected {batch} lengths, found shape {:?}",
                lengths.shape()
            );
            Vec::from_iter(
                lengths
                    .sizes(run)?
                    .into_iter()
                    .map(|len| (len as i64 - queries as i64, len as i64)),
            )
        }
        None => vec![((keys - new_keys) as i64, keys as i64); batch],
    };
    let visible = Visible::new([batch, queries, keys], |item, query| {
        let (position, end) = (spans[item].0 + query, spans[item].1);
        let start = left.map_or(0, |left| position.saturating_sub(left));
        start..right.map_or(end, |right| end.min((position + 1).saturating_add(right)))
    })?;
    let mask = mask.map(|mask| additive(mask, &q, pads_mask.then_some(keys), run)).transpose()?;

    let masks = Vec::from_iter(mask);
    let scoring =
        Scoring { scale, softcap, masks, zeroes_masked_rows: true, visible, sinks: None, shown };
    let (y, scores) = scoring.attend(q, k.clone(), v.clone(), run)?;
    let y = if has_joined_heads { join_heads(y, run)? } else { y };
    Ok([y, k, v].into_iter().chain(scores).collect())
}

/// The mask as numbers to add to the scores, made `width` long.
fn additive(mask: Value, q: &Value, width: Option<usize>, run: &Run) -> Result<Value> {
    let hidden = q.scalar(f64::NEG_INFINITY, run)?.widened(run)?;
    let mask = match mask.element() {
        Element::Bool => mask.choose(0.0, hidden.clone(), run)?,
        _ => mask.cast(hidden.element(), run)?,
    };
    let Some((width, &own)) = width.zip(mask.shape().last()) else { return Ok(mask) };
    let last = mask.rank() - 1;
    mask.pad_axis(last, 0, width.saturating_sub(own), &hidden, run)
}

pub fn flex_attention(call: FlexAttention<Value, Body>, run: &Run) -> Result<Value> {
    let FlexAttention { q, k, v, scale, precision, score_mod, prob_mod } = call;
    let ([batch, heads, queries, size], [_, _, keys, _]) = (q.dims()?, k.dims()?);
    if score_mod.is_none() && prob_mod.is_none() {
        return Ok(Scoring { scale, ..Scoring::default() }.attend(q, k, v, run)?.0);
    }
    expect_attendable(&q, &k, &v)?;
    let (element, shape) = (q.element(), [batch, heads, queries, keys]);
    let (working, precision) = (element.widened(), precision.unwrap_or(element.widened()));
    let modified = |body: Option<Body>, x: Value| {
        let Some(body) = body else { return Ok(x) };
        let [y] = unpack(body.run(vec![x], run)?)?;
        ensure!(y.shape() == shape, "a modifier made {:?} of the shape {shape:?}", y.shape());
        y.cast(precision, run)
    };
    let q = q.cast(working, run)?.mul(scale.unwrap_or(1.0 / libm::sqrt(size as f64)), run)?;
    let scores = grouped_product(q, k.cast(working, run)?.swap_axes(2, 3, run)?, run)?
        .cast(precision, run)?;
    let weights = modified(prob_mod, softmax_of_rows(modified(score_mod, scores)?, run)?)?;
    grouped_product(weights.cast(working, run)?, v.cast(working, run)?, run)?.cast(element, run)
}
