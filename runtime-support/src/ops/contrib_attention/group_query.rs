//! GroupQueryAttention and RotaryEmbedding, which language models use.

use crate::ops::prelude::*;

/// The result, the present key and value, and the scores if they are `shown`.
pub fn group_query_attention(call: GroupQueryAttention<Value>) -> Result<Vec<Value>> {
    let GroupQueryAttention { operands, heads, key_heads, past_key, past_value, .. } = call;
    let GroupQueryAttention { last_positions, total, rotary, attention_bias, sinks, .. } = call;
    let GroupQueryAttention { causal, window, scale, softcap, shown, .. } = call;
    let [mut q, mut k, v] = unpacked(operands, heads, key_heads)?;
    let ([batch, _, queries, _], [_, _, new_keys, _]) = (q.dims()?, k.dims()?);
    ensure!(
        queries == new_keys,
        "expected a new key for each of {queries} queries, found {new_keys}"
    );
    let tokens = Tokens::new(&last_positions, &total, batch, queries)?;
    if let Some(rotary) = rotary {
        let angles = tokens.angles(rotary, queries)?;
        (q, k) = (angles.rotate(q)?, angles.rotate(k)?);
    }
    let (k, v) = (tokens.cache(past_key, k)?, tokens.cache(past_value, v)?);

    let visible = Visible::new([batch, queries, tokens.total], |item, query| {
        let (next, end) = (tokens.starts[item] as i64 + query + 1, tokens.ends[item]);
        window.map_or(0, |window| next - window)..if causal { next.min(end) } else { end }
    })?;
    let shown_keys = shown.and_then(|_| visible.clone());
    let masks = Vec::from_iter(attention_bias);
    let scoring =
        Scoring { scale, softcap, masks, zeroes_masked_rows: true, visible, sinks, shown };
    let filled = |cache: &Value| cache.clone().narrow(2, 0, tokens.total);
    let (y, mut scores) = scoring.attend(q, filled(&k)?, filled(&v)?)?;
    if let Some(visible) = shown_keys {
        // ONNX Runtime shows the score of a hidden key as zero.
        scores = scores
            .map(|scores| visible.mask(&scores, -1.0)?.less(0.0)?.choose(0.0, scores))
            .transpose()?;
    }
    Ok([join_heads(y)?, k, v].into_iter().chain(scores).collect())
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

/// Where the new tokens of each item lie in the cache.
struct Tokens {
    starts: Vec<usize>,
    /// In a prompt, padding may follow.
    ends: Vec<i64>,
    total: usize,
}

impl Tokens {
    fn new(last_positions: &Value, total: &Value, batch: usize, new: usize) -> Result<Self> {
        total.expect_one_element()?;
        last_positions.expect_element(Element::I32)?;
        let (total, ends) =
            (total.sizes()?[0], Vec::from_iter(last_positions.ints()?.iter().map(|last| last + 1)));
        let least = if total == new { 0 } else { new as i64 };
        ensure!(
            ends.len() == batch && ends.iter().all(|end| (least..=total as i64).contains(end)),
            "expected {batch} sequences of {least} to {total} tokens, found the lengths {ends:?}"
        );
        Ok(Self {
            starts: ends.iter().map(|&end| (end as usize).saturating_sub(new)).collect(),
            ends,
            total,
        })
    }

    fn angles(&self, tables: RotaryTables<Value>, new: usize) -> Result<Angles> {
        let RotaryTables { cos, sin, positions, interleaved } = tables;
        let positions = match positions {
            // Of a prompt's positions, ONNX Runtime reads only the first.
            Some(given) if self.total == new => {
                counted_from(&given.sizes()?[..given.count().min(1)], new, &cos)?
            }
            Some(given) => given,
            None => counted_from(&self.starts, new, &cos)?,
        };
        Angles::new(RotaryTables { cos, sin, positions: Some(positions), interleaved })
    }

    /// Writes `new` behind each item's past. A cache that is longer than the tokens keeps its
    /// length.
    fn cache(&self, past: Option<Value>, new: Value) -> Result<Value> {
        let ([batch, heads, rows, size], zero) = (new.dims()?, new.scalar(0.0)?);
        let past = past.map_or_else(|| new.empty(&[batch, heads, 0, size]), Ok)?;
        let [items, _, past_rows, _] = past.dims()?;
        ensure!(
            items == batch,
            "expected a past of {batch} sequences, found shape {:?}",
            past.shape()
        );
        let extended = |past: Value, new: Value, start: usize| {
            let filled = after_past(Some(past.narrow(2, 0, start)?), new)?;
            filled.pad_axis(2, 0, self.total.max(past_rows).saturating_sub(start + rows), &zero)
        };
        if self.starts.iter().min() == self.starts.iter().max() {
            return extended(past, new, self.starts.first().copied().unwrap_or(0));
        }
        let item = |(item, &start): (usize, &usize)| {
            extended(past.clone().narrow(0, item, 1)?, new.clone().narrow(0, item, 1)?, start)
        };
        Value::concat(self.starts.iter().enumerate().map(item).collect::<Result<_>>()?, 0)
    }
}

/// A row of `count` positions from each of `starts` on.
fn counted_from(starts: &[usize], count: usize, like: &Value) -> Result<Value> {
    let shape = [starts.len(), count];
    checked_count(&shape)?;
    like.vector(starts.iter().flat_map(|&start| start..start.saturating_add(count)))?
        .reshape(&shape)
}

/// A lone position is that of the first token. Where `heads` or `width` is zero, the tables tell
/// it.
pub fn ms_rotary_embedding(call: MsRotaryEmbedding<Value>) -> Result<Value> {
    let MsRotaryEmbedding { x, positions, cos, sin, heads, width, interleaved } = call;
    let (&[_, rows, hidden] | &[_, _, rows, hidden]) = x.shape() else {
        bail!("expected rank 3 or 4, found shape {:?}", x.shape());
    };
    let heads = if heads == 0 { hidden.checked_div(2 * cos.dims::<2>()?[1]) } else { Some(heads) };
    let is_offset = positions.rank() < 2 && positions.count() == 1;
    let positions =
        if is_offset { counted_from(&positions.sizes()?, rows, &x)? } else { positions };
    let tables = RotaryTables { cos, sin, positions: Some(positions), interleaved };
    rotary_embedding(RotaryEmbedding { x, tables, heads, width })
}
