//! GroupQueryAttention by lengths that stay on a GPU. Reading them would mean waiting for it.

use super::cache::{UNEVEN_CHUNK, needs_whole_lengths};
use super::rotary::angles;
use crate::ops::prelude::*;
use crate::primitives::faults;

/// Marks one layer's cache that another reads within the same step.
#[derive(Default)]
struct Borrowed;

/// What GroupQueryAttention has once its heads are apart.
pub struct Step {
    pub q: Value,
    /// The keys and the values of the queries' tokens, and of the earlier ones.
    pub new: [Value; 2],
    pub past: [Option<Value>; 2],
    pub rotary: Option<RotaryTables<Value>>,
    pub scoring: Scoring,
}

impl Step {
    /// A cache that another layer reads cannot wait for its rows until the next step, and so would
    /// be copied. This tells its own layer to read the lengths then, as the borrower does anyway.
    pub fn mark_past_as_borrowed(&self) {
        self.past.iter().flatten().for_each(|past| _ = past.attachments().get::<Borrowed>());
    }

    /// Whether kernels take this, and nothing but the numbers of the `lengths` can be at fault.
    pub fn takes_device_lengths(&self, Lengths { last_positions, total, .. }: &Lengths) -> bool {
        let (&[batch, _, queries, size], [k, v]) = (self.q.shape(), &self.new) else {
            return false;
        };
        let holds_earlier_tokens = |past: &Option<Value>| {
            let Some(past) = past else { return *total == queries };
            let room = past.shape().get(2).copied().unwrap_or(0);
            *past.shape() == *resized(k.shape(), 2, room)
                && past.element() == k.element()
                && past.attachments().find::<Borrowed>().is_none()
                && (queries..=room + queries).contains(total)
        };
        fused::attends_by_device_lengths([&self.q, k, v], last_positions)
            && (last_positions.element(), last_positions.count()) == (Element::I32, batch)
            && [k.element(), v.element()] == [self.q.element(); 2]
            && [k.shape(), v.shape()] == [[batch, k.shape()[1], queries, size]; 2]
            && self.past.iter().all(holds_earlier_tokens)
            && self.past[0].as_ref().map(Value::shape) == self.past[1].as_ref().map(Value::shape)
    }

    /// The result, and the present key and value.
    pub fn run_by_device_lengths(self, mut lengths: Lengths, run: &Run) -> Result<Vec<Value>> {
        let Self { mut q, new: [mut k, v], past: [past_key, past_value], rotary, mut scoring } =
            self;
        let ([batch, _, queries, _], total) = (q.dims()?, lengths.total);
        let least = if total == queries { 0 } else { queries };
        faults::fail_if_outside(
            &lengths.last_positions,
            least as i64 - 1..total as i64,
            error!("expected {batch} sequences of {least} to {total} tokens, found other lengths"),
            run,
        )?;
        if needs_whole_lengths([batch, queries], total) {
            let whole = total as i64 - 1..total as i64;
            faults::fail_if_outside(&lengths.last_positions, whole, error!("{UNEVEN_CHUNK}"), run)?;
        }
        lengths.last_positions = lengths.last_positions.reshape(&[batch], run)?;
        if let Some(tables) = rotary {
            [q, k] = rotated([q, k], tables, &lengths, run)?;
        }
        let present = |past: &Option<Value>, new: &Value| match past {
            Some(past) if past.count() > 0 => offer!(fused::place_rows(past, new, &lengths), run)
                .ok_or_else(|| error!("the cache is too large for the device")),
            _ => Ok(new.clone()),
        };
        let (present_key, present_value) = (present(&past_key, &k)?, present(&past_value, &v)?);

        let (earlier, filled) = match past_key.zip(past_value).filter(|_| total > queries) {
            Some((keys, values)) => {
                ([keys.loaded(run)?, values.loaded(run)?], [&present_key, &present_value])
            }
            None => ([k.clone(), v.clone()], [&k, &v]),
        };
        let latest = Latest { k: k.clone(), v: v.clone(), lengths: &lengths };
        let y = match scoring.by_kernel([&q, &earlier[0], &earlier[1]], Some(latest), run)? {
            Some(y) => y,
            None => {
                let [k, v] = filled.map(|cache| cache.loaded(run)?.narrow(2, 0, total, run));
                scoring.masks.push(hidden_keys(&lengths, &q, run)?);
                scoring.attend(q, k?, v?, run)?.0
            }
        };
        Ok(vec![join_heads(y, run)?, present_key, present_value])
    }
}

fn rotated(
    [q, k]: [Value; 2],
    tables: RotaryTables<Value>,
    lengths: &Lengths,
    run: &Run,
) -> Result<[Value; 2]> {
    let RotaryTables { cos, sin, positions, interleaved } = &tables;
    let by_kernel = |x| offer!(fused::rotate_latest(x, cos, sin, *interleaved, lengths), run);
    if positions.is_none()
        && let Some(q) = by_kernel(&q)
        && let Some(k) = by_kernel(&k)
    {
        return Ok([q, k]);
    }
    let queries = q.shape()[2];
    let prompt = (lengths.total == queries).then_some(queries);
    let angles = angles(tables, prompt, run, || own_positions(lengths, queries, run))?;
    Ok([angles.rotate(q, run)?, angles.rotate(k, run)?])
}

/// Of the shape `[batch, queries]`.
fn own_positions(
    Lengths { last_positions, .. }: &Lengths,
    queries: usize,
    run: &Run,
) -> Result<Value> {
    let starts =
        last_positions.clone().along(0, 2, run)?.sub(queries as f64 - 1.0, run)?.max(0.0, run)?;
    starts.add(last_positions.vector(0..queries, run)?.cast(Element::I32, run)?, run)
}

/// Zero for the keys that a query sees, and `-∞` for the others.
fn hidden_keys(lengths: &Lengths, q: &Value, run: &Run) -> Result<Value> {
    let [batch, _, queries, _] = q.dims()?;
    let next = own_positions(lengths, queries, run)?
        .reshape(&[batch, 1, queries, 1], run)?
        .add(1.0, run)?;
    let end = lengths.last_positions.clone().along(0, 4, run)?.add(1.0, run)?;
    let start = next.clone().sub(lengths.window as f64, run)?;
    let end = if lengths.causal { end.min(next, run)? } else { end };
    mask_outside([start, end], lengths.total, q, f64::NEG_INFINITY, run)
}
