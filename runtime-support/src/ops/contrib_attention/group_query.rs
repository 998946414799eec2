//! GroupQueryAttention, which language models use.

use super::cache::{Coder, Positions, Tokens};
use super::rotary::counted_from;
use crate::ops::prelude::*;

/// The result, the present key and value, and the scores if they are `shown`.
pub fn group_query_attention(call: GroupQueryAttention<Value>) -> Result<Vec<Value>> {
    let GroupQueryAttention { operands, heads, key_heads, past_key, past_value, norms, .. } = call;
    let GroupQueryAttention { last_positions, total, new_tokens, rotary, cache_codes, .. } = call;
    let GroupQueryAttention { attention_bias, sinks, causal, window, slides, .. } = call;
    let GroupQueryAttention { scale, softcap, shown, .. } = call;
    let [mut q, mut k, v] = unpacked(operands, heads, key_heads)?;
    let ([batch, _, queries, _], [_, _, new_keys, _]) = (q.dims()?, k.dims()?);
    // A layer without keys of its own reads another's cache, which has this step's tokens already.
    let appends = new_keys == queries;
    ensure!(
        appends || new_keys == 0 && !slides,
        "expected a new key for each of {queries} queries, found {new_keys}"
    );
    let mut tokens = Tokens::new(&last_positions, &total, new_tokens.as_ref(), [batch, queries])?;
    if let Some(HeadNorms { q: q_scale, k: k_scale, q_epsilon, k_epsilon }) = norms {
        q = rms_norm(RmsNorm { x: q, scale: q_scale, axis: -1, epsilon: q_epsilon })?;
        k = rms_norm(RmsNorm { x: k, scale: k_scale, axis: -1, epsilon: k_epsilon })?;
    }
    if let Some(rotary) = rotary {
        let angles = angles(&tokens, rotary, queries, new_tokens.is_none())?;
        (q, k) = (angles.rotate(q)?, if appends { angles.rotate(k)? } else { k });
    }
    if let Some(window) = window.filter(|_| slides) {
        let room = past_key.as_ref().map_or(Ok([0; 4]), Value::dims)?[2];
        tokens.slide(window as usize, room);
    }
    let [k_coder, v_coder] = Coder::pair(cache_codes);
    let (k, present_key) = tokens.cache(past_key, k, k_coder.as_ref())?;
    let (v, present_value) = tokens.cache(past_value, v, v_coder.as_ref())?;

    let visible = Visible::new([batch, queries, tokens.keys], |item, query| {
        let item = &tokens.items[item];
        let (next, end) =
            ((item.start - item.dropped) as i64 + query + 1, (item.end - item.dropped) as i64);
        window.map_or(0, |window| next - window)..if causal { next.min(end) } else { end }
    })?;
    let shown_keys = shown.and_then(|_| visible.clone());
    let masks =
        Vec::from_iter(attention_bias.map(|bias| tokens.columns_of_keys(bias)).transpose()?);
    let scoring =
        Scoring { scale, softcap, masks, zeroes_masked_rows: true, visible, sinks, shown };
    let (y, mut scores) = scoring.attend(q, k, v)?;
    if let Some(visible) = shown_keys {
        // ONNX Runtime shows the score of a hidden key as zero.
        scores = scores
            .map(|scores| visible.mask(&scores, -1.0)?.less(0.0)?.choose(0.0, scores))
            .transpose()?;
    }
    Ok([join_heads(y)?, present_key, present_value].into_iter().chain(scores).collect())
}

fn unpacked(operands: Vec<Value>, heads: usize, key_heads: usize) -> Result<[Value; 3]> {
    let counts = [heads, key_heads, key_heads];
    let parts = match &operands[..] {
        [packed] => {
            split_into(split_heads(packed.clone(), Some(heads + 2 * key_heads))?, 1, &counts)?
        }
        _ => operands
            .into_iter()
            .zip(counts)
            .map(|(x, heads)| split_heads(x, Some(heads)))
            .collect::<Result<_>>()?,
    };
    parts.try_into().map_err(|_| error!("expected a key and a value, or neither"))
}

/// With `tells_prompts`, a step that brings all tokens counts as a prompt.
fn angles(
    tokens: &Tokens,
    tables: RotaryTables<Value>,
    new: usize,
    tells_prompts: bool,
) -> Result<Angles> {
    let RotaryTables { cos, sin, positions, interleaved } = tables;
    let positions = match positions {
        // Of a prompt's positions, ONNX Runtime reads only the first.
        Some(given) if tells_prompts && tokens.total == new => {
            counted_from(&given.sizes()?[..given.count().min(1)], new, &cos)?
        }
        Some(given) => given,
        None if tells_prompts => {
            counted_from(&Vec::from_iter(tokens.items.iter().map(|item| item.start)), new, &cos)?
        }
        // Padding may reach beyond the tables.
        None => {
            let own = |item: &Positions| {
                (item.start..item.start + new)
                    .map(|at| at.min(item.end.saturating_sub(1)))
                    .collect::<Vec<_>>()
            };
            cos.vector(tokens.items.iter().flat_map(own))?.reshape(&[tokens.items.len(), new])?
        }
    };
    Angles::new(RotaryTables { cos, sin, positions: Some(positions), interleaved })
}
