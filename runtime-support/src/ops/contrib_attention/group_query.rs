//! GroupQueryAttention, which language models use.

use super::cache::{Coder, Tokens};
use super::device_lengths::Step;
use super::rotary::angles;
use crate::ops::prelude::*;

/// The result, the present key and value, and the scores if they are `shown`.
pub fn group_query_attention(call: GroupQueryAttention<Value>, run: &Run) -> Result<Vec<Value>> {
    let GroupQueryAttention { operands, heads, key_heads, past_key, past_value, norms, .. } = call;
    let GroupQueryAttention { last_positions, total, new_tokens, rotary, cache_codes, .. } = call;
    let GroupQueryAttention { attention_bias, sinks, causal, window, slides, .. } = call;
    let GroupQueryAttention { scale, softcap, shown, .. } = call;
    let [mut q, mut k, v] = unpacked(operands, heads, key_heads, run)?;
    let ([batch, _, queries, _], [_, _, new_keys, _]) = (q.dims()?, k.dims()?);
    // A layer without keys of its own reads another's cache, which has this step's tokens already.
    ensure!(
        new_keys == queries || new_keys == 0 && !slides,
        "expected a new key for each of {queries} queries, found {new_keys}"
    );
    if let Some(HeadNorms { q: q_scale, k: k_scale, q_epsilon, k_epsilon }) = norms {
        q = rms_norm(RmsNorm { x: q, scale: q_scale, axis: -1, epsilon: q_epsilon }, run)?;
        k = rms_norm(RmsNorm { x: k, scale: k_scale, axis: -1, epsilon: k_epsilon }, run)?;
    }
    total.expect_one_element()?;
    let total = total.sizes(run)?[0];
    let masks = Vec::from_iter(attention_bias);
    let scoring =
        Scoring { scale, softcap, masks, zeroes_masked_rows: true, visible: None, sinks, shown };
    let step = Step { q, new: [k, v], past: [past_key, past_value], rotary, scoring };
    if new_keys < queries {
        step.mark_past_as_borrowed();
    }
    let widest = window.map_or(total, |window| total.min(window as usize));
    let lengths = Lengths { last_positions, total, window: widest, causal };
    let is_usual = new_tokens.is_none() && !slides && cache_codes.is_none() && shown.is_none();
    if is_usual && step.takes_device_lengths(&lengths) {
        return step.run_by_device_lengths(lengths, run);
    }

    let mut tokens =
        Tokens::new(&lengths.last_positions, total, new_tokens.as_ref(), [batch, queries], run)?;
    if let Some(window) = window.filter(|_| slides) {
        let room = step.past[0].as_ref().map_or(Ok([0; 4]), Value::dims)?[2];
        tokens.slide(window as usize, room);
    }
    run_by_tokens(step, &tokens, Coder::pair(cache_codes), window, causal, run)
}

fn run_by_tokens(
    Step { mut q, new: [mut k, v], past: [past_key, past_value], rotary, mut scoring }: Step,
    tokens: &Tokens,
    [k_coder, v_coder]: [Option<Coder>; 2],
    window: Option<i64>,
    causal: bool,
    run: &Run,
) -> Result<Vec<Value>> {
    let [batch, _, queries, _] = q.dims()?;
    if let Some(tables) = rotary {
        let angles = angles(tables, tokens.prompt(), run, || tokens.own_positions(&q, run))?;
        (q, k) = (
            angles.rotate(q, run)?,
            if k.shape()[2] == queries { angles.rotate(k, run)? } else { k },
        );
    }
    let (k, present_key) = tokens.cache(past_key, k, k_coder.as_ref(), run)?;
    let (v, present_value) = tokens.cache(past_value, v, v_coder.as_ref(), run)?;

    scoring.visible = Visible::new([batch, queries, tokens.keys], |item, query| {
        let item = &tokens.items[item];
        let (next, end) =
            ((item.start - item.dropped) as i64 + query + 1, (item.end - item.dropped) as i64);
        window.map_or(0, |window| next - window)..if causal { next.min(end) } else { end }
    })?;
    let shown_keys = scoring.shown.and_then(|_| scoring.visible.clone());
    for bias in &mut scoring.masks {
        *bias = tokens.columns_of_keys(bias.clone(), run)?;
    }
    let (y, mut scores) = scoring.attend(q, k, v, run)?;
    if let Some(visible) = shown_keys {
        // ONNX Runtime shows the score of a hidden key as zero.
        scores = scores
            .map(|scores| {
                visible.mask(&scores, -1.0, run)?.less(0.0, run)?.choose(0.0, scores, run)
            })
            .transpose()?;
    }
    Ok([join_heads(y, run)?, present_key, present_value].into_iter().chain(scores).collect())
}

fn unpacked(operands: Vec<Value>, heads: usize, key_heads: usize, run: &Run) -> Result<[Value; 3]> {
    let counts = [heads, key_heads, key_heads];
    let parts = match &operands[..] {
        [packed] => split_into(
            split_heads(packed.clone(), Some(heads + 2 * key_heads), run)?,
            1,
            &counts,
            run,
        )?,
        _ => operands
            .into_iter()
            .zip(counts)
            .map(|(x, heads)| split_heads(x, Some(heads), run))
            .collect::<Result<_>>()?,
    };
    parts.try_into().map_err(|_| error!("expected a key and a value, or neither"))
}
