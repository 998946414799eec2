//! Attention and MultiHeadAttention, which differ in who projects the inputs and in how the past is
//! laid out.

use crate::ops::prelude::*;

/// The result, and with `keeps_present` the keys and values in one tensor. `sizes` are the widths
/// of the projections.
pub fn packed_attention(call: PackedAttention<Value>, run: &Run) -> Result<Vec<Value>> {
    let PackedAttention { projected, past, sizes, keeps_present, options } = call;
    let [_, _, width] = projected.dims()?;
    let (thirds, heads) = ([width / 3; 3], options.heads);
    let widths = sizes.as_deref().unwrap_or(&thirds);
    let parts = match heads.checked_mul(3) {
        // A GPU would copy each part to give it heads.
        Some(all @ 1..) if widths == thirds && width.is_multiple_of(all) => {
            split_into(split_heads(projected, Some(all), run)?, 1, &[heads; 3], run)?
        }
        _ => split_into(projected, 2, widths, run)?,
    };
    let operands =
        parts.try_into().map_err(|_| error!("expected three hidden sizes, found {sizes:?}"))?;
    let half = |index| past.clone().map(|past| past_half(past, index, run)).transpose();
    let mut outputs = attend(options, operands, half(0)?, half(1)?, run)?;
    let present = outputs.split_off(1);
    if keeps_present {
        let halves = present.into_iter().map(|half| half.with_rank(5, run));
        outputs.push(Value::concat(halves.collect::<Result<_>>()?, 0, run)?);
    }
    Ok(outputs)
}

fn past_half(past: Value, index: usize, run: &Run) -> Result<Value> {
    let [halves, shape @ ..] = past.dims::<5>()?;
    ensure!(halves == 2, "expected past keys and values, found shape {:?}", past.shape());
    past.narrow(0, index, 1, run)?.reshape(&shape, run)
}

/// The result, the present key and value, and the scores if they are `shown`.
pub fn multi_head_attention(call: MultiHeadAttention<Value>, run: &Run) -> Result<Vec<Value>> {
    let MultiHeadAttention { operands, bias, past_key, past_value, past_length, options } = call;
    let operands = biased(apart(operands, run)?, bias, run)?;
    let (Some(length), Some(keys), Some(values)) = (past_length, &past_key, &past_value) else {
        return attend(options, operands, past_key, past_value, run);
    };
    length.expect_one_element()?;
    let length = length.sizes(run)?[0];
    let [filled_keys, filled_values] = [keys, values].map(|past| past.part(2, 0..length, run));
    let mut outputs = attend(options, operands, Some(filled_keys?), Some(filled_values?), run)?;
    for (present, past) in outputs[1..].iter_mut().zip([keys, values]) {
        let (filled, room) = (present.shape()[2], past.shape()[2]);
        ensure!(filled <= room, "a past of {room} tokens has no room for {filled}");
        *present = after_past(Some(present.clone()), past.part(2, filled..room, run)?, run)?;
    }
    Ok(outputs)
}

/// One that packs others has the axes `[batch, rows, heads, operands, columns]`.
fn apart(mut operands: Vec<Value>, run: &Run) -> Result<[Value; 3]> {
    let missing = 3usize.saturating_sub(operands.len());
    if let Some(packed) = operands.pop_if(|_| missing > 0) {
        let [batch, rows, heads, _, size] = packed.dims()?;
        for part in split_into(packed, 3, &vec![1; missing + 1], run)? {
            operands.push(part.reshape(&[batch, rows, heads * size], run)?);
        }
    }
    unpack(operands)
}

fn biased([q, k, v]: [Value; 3], bias: Option<Value>, run: &Run) -> Result<[Value; 3]> {
    let [_, _, width] = q.dims()?;
    let Some(bias) = bias else { return Ok([q, k, v]) };
    let [all] = bias.dims()?;
    let biases = split_into(bias, 0, &[width, width, all.saturating_sub(2 * width)], run)?;
    // Keys and values with their heads apart come from a cache, and have their bias already.
    let biased =
        |x: Value, part: usize| if x.rank() == 3 { x.add(&biases[part], run) } else { Ok(x) };
    Ok([biased(q, 0)?, biased(k, 1)?, biased(v, 2)?])
}

fn attend(
    options: MultiHead<Value>,
    operands: [Value; 3],
    past_key: Option<Value>,
    past_value: Option<Value>,
    run: &Run,
) -> Result<Vec<Value>> {
    let [q, k, v] = operands.map(|operand| split_heads(operand, Some(options.heads), run));
    let (q, k) = (q?, k?);
    let (queries, new_keys) = (q.shape()[2], k.shape()[2]);
    let (k, v) = (after_past(past_key, k, run)?, after_past(past_value, v?, run)?);
    let keys = k.shape()[2];

    let (mut mask, mut visible) = (padding_mask(&options, &q, keys, run)?, None);
    if options.causal {
        // The last query sees every key, however many more there are.
        let end =
            |query: usize| if query + 1 < queries { keys - new_keys + query + 1 } else { keys };
        if mask.is_none() && options.attention_bias.is_none() && options.shown.is_none() {
            visible = Visible::new([q.shape()[0], queries, keys], |_, query| {
                0..end(query as usize) as i64
            })?;
        } else {
            // Later keys only get the lowest score, which those that a mask hides may share.
            let is_later = q
                .vector((0..queries).map(end), run)?
                .along(0, 2, run)?
                .less_or_equal(q.vector(0..keys, run)?, run)?;
            let earlier = mask.map_or_else(|| q.scalar(0.0, run)?.widened(run), Ok)?;
            mask = Some(is_later.choose(f64::from(f32::MIN), earlier, run)?);
        }
    }
    let masks = Vec::from_iter(mask.into_iter().chain(options.attention_bias));
    let scoring = Scoring {
        scale: options.scale,
        masks,
        visible,
        shown: options.shown,
        ..Scoring::default()
    };
    let (y, scores) = scoring.attend(q, k.clone(), v.clone(), run)?;
    Ok([join_heads(y, run)?, k, v].into_iter().chain(scores).collect())
}

fn padding_mask(
    options: &MultiHead<Value>,
    q: &Value,
    keys: usize,
    run: &Run,
) -> Result<Option<Value>> {
    let (Some(padding), batch) = (options.padding.clone(), q.shape()[0]) else { return Ok(None) };
    let shape = match *padding.shape() {
        [count] if count == batch && !padding.is_cheap_to_read() => {
            let bounds = [padding.scalar(0.0, run)?, padding.reshape(&[batch, 1, 1, 1], run)?];
            return mask_outside(bounds, keys, q, options.padding_score, run).map(Some);
        }
        [count] if [batch, 2 * batch, 3 * batch + 2].contains(&count) => {
            let mut bounds = padding.ints(run)?;
            // The longest form has the ends, and then offsets that only a GPU reads.
            bounds.truncate(if count == 2 * batch { count } else { batch });
            let visible =
                |item: usize, _| bounds.get(batch + item).copied().unwrap_or(0)..bounds[item];
            let visible = Visible::new([batch, 1, keys], visible)?;
            return visible.map(|visible| visible.mask(q, options.padding_score, run)).transpose();
        }
        [items, keys] => [items, 1, 1, keys],
        [items, queries, keys] => [items, 1, queries, keys],
        ref other => bail!(
            "expected a mask of rank 2 or 3, or {batch} or {} indices, found {other:?}",
            2 * batch
        ),
    };
    let hidden = q.new_tensor(q.element().widened(), &[], vec![options.padding_score], run)?;
    padding.greater(0.0, run)?.choose(0.0, hidden, run)?.reshape(&shape, run).map(Some)
}
