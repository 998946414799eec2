//! GroupQueryAttention's cache: where the tokens of each item lie in it, and how it holds them.

use crate::ops::prelude::*;

/// In the sequence of one item of the batch.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Positions {
    /// Of the first query.
    pub start: usize,
    /// Behind the last token. Padding may follow.
    pub end: usize,
    /// Of the first row of the past.
    pub dropped: usize,
}

pub struct Tokens {
    pub items: Vec<Positions>,
    /// The most that an item has.
    total: usize,
    /// The rows that the queries are scored against.
    pub keys: usize,
    queries: usize,
    /// Whether each item has its own number of new tokens.
    has_counts: bool,
    window: Option<Sliding>,
}

/// A cache of `room` rows, which drops as many as it can whenever it is full.
#[derive(Clone, Copy)]
struct Sliding {
    window: usize,
    room: usize,
}

impl Sliding {
    fn dropped(self, tokens: usize) -> usize {
        tokens.saturating_sub(self.room).next_multiple_of(self.room - self.window + 1)
    }
}

/// Whether this is a step of several tokens after a past, in a batch. A sequence that is shorter than
/// `total` may then have a short past or padding among its new tokens, and its length does not tell
/// which. Guessing would overwrite its cache. ONNX Runtime refuses all such steps.
pub fn needs_whole_lengths([batch, queries]: [usize; 2], total: usize) -> bool {
    batch > 1 && queries > 1 && total != queries
}

pub const UNEVEN_CHUNK: &str = "a batch can take several tokens after a past only if no sequence has \
    padding, so feed them one at a time, or each sequence by itself";

impl Tokens {
    pub fn new(
        last_positions: &Value,
        total: usize,
        new_tokens: Option<&Value>,
        [batch, queries]: [usize; 2],
        run: &Run,
    ) -> Result<Self> {
        last_positions.expect_element(Element::I32)?;
        let ends = Vec::from_iter(last_positions.ints(run)?.iter().map(|last| last + 1));
        let least = if total == queries || new_tokens.is_some() { 0 } else { queries as i64 };
        ensure!(
            ends.len() == batch && ends.iter().all(|end| (least..=total as i64).contains(end)),
            "expected {batch} sequences of {least} to {total} tokens, found the lengths {ends:?}"
        );
        let is_short = |&end: &i64| end < total as i64;
        ensure!(
            new_tokens.is_some()
                || !needs_whole_lengths([batch, queries], total)
                || !ends.iter().any(is_short),
            "{UNEVEN_CHUNK}; found the lengths {ends:?} of {total}"
        );
        let counts = new_tokens.map_or_else(|| Ok(vec![queries; batch]), |x| x.sizes(run))?;
        ensure!(
            counts.len() == batch && counts.iter().all(|&count| count <= queries),
            "expected {batch} numbers of up to {queries} new tokens, found {counts:?}"
        );
        let item = |(end, count): (i64, usize)| Positions {
            start: (end as usize).saturating_sub(count),
            end: end as usize,
            dropped: 0,
        };
        let (items, has_counts) =
            (ends.into_iter().zip(counts).map(item).collect(), new_tokens.is_some());
        Ok(Self { items, total, keys: total, queries, has_counts, window: None })
    }

    /// The number of queries, if they are all the tokens.
    pub fn prompt(&self) -> Option<usize> {
        (!self.has_counts && self.total == self.queries).then_some(self.queries)
    }

    /// Those of the queries, in the shape `[batch, queries]`. What counts leave as padding may reach
    /// beyond the rotary tables, and so repeats the last position.
    pub fn own_positions(&self, like: &Value, run: &Run) -> Result<Value> {
        let shape = [self.items.len(), self.queries];
        checked_count(&shape)?;
        let own = |&Positions { start, end, .. }: &Positions| {
            let most = if self.has_counts { end.saturating_sub(1) } else { usize::MAX };
            (start..start + self.queries).map(move |at| at.min(most))
        };
        like.vector(self.items.iter().flat_map(own), run)?.reshape(&shape, run)
    }

    /// Makes the cache one of `room` rows for the latest tokens. With less than the `window`, it
    /// grows to that.
    pub fn slide(&mut self, window: usize, room: usize) {
        let sliding = Sliding { window, room: room.max(window) };
        self.items.iter_mut().for_each(|item| item.dropped = sliding.dropped(item.start));
        self.keys = self.items.iter().map(|item| item.end - item.dropped).max().unwrap_or(0);
        self.window = Some(sliding);
    }

    /// What the queries read, and the present. A cache that is longer than the tokens keeps its
    /// length.
    pub fn cache(
        &self,
        past: Option<Value>,
        new: Value,
        coder: Option<&Coder>,
        run: &Run,
    ) -> Result<(Value, Value)> {
        let element = new.element();
        let new = coder.map_or(Ok(new.clone()), |coder| coder.encode(new, run))?;
        let [batch, heads, rows, size] = new.dims()?;
        let past = past.map_or_else(|| new.empty(&[batch, heads, 0, size], run), Ok)?;
        let [items, _, room, _] = past.dims()?;
        ensure!(
            items == batch,
            "expected a past of {batch} sequences, found shape {:?}",
            past.shape()
        );
        // As ONNX Runtime does in a prompt.
        let keeps_padding = !self.has_counts && self.window.is_none();
        let joined = |len| {
            self.by_item(
                [&past, &new],
                2,
                len,
                run,
                &|Positions { start, end, dropped }, [past, new]| {
                    let (old, written) = match keeps_padding {
                        _ if rows < self.queries => (end, 0),
                        true => (start, rows),
                        false => (start, end - start),
                    };
                    after_past(
                        Some(past.narrow(2, 0, old - dropped, run)?),
                        new.narrow(2, 0, written, run)?,
                        run,
                    )
                },
            )
        };
        let (filled, present) = if let Some(sliding) = self.window {
            let (filled, len) = (joined(self.keys)?, room.max(sliding.window.min(self.total)));
            let present = self.by_item([&filled], 2, len, run, &|item, [filled]| {
                filled.part(
                    2,
                    sliding.dropped(item.end) - item.dropped..item.end - item.dropped,
                    run,
                )
            })?;
            (filled, present)
        } else {
            let present = joined(room.max(self.total))?;
            (present.part(2, 0..self.keys, run)?, present)
        };
        Ok((coder.map_or(Ok(filled.clone()), |coder| coder.decode(filled, element, run))?, present))
    }

    /// From a bias with a column for each position.
    pub fn columns_of_keys(&self, bias: Value, run: &Run) -> Result<Value> {
        if self.window.is_none() {
            return Ok(bias);
        }
        let shape = resized(&bias.dims::<4>()?, 0, self.items.len());
        self.by_item([&bias.expand(&shape, run)?], 3, self.keys, run, &|item, [bias]| {
            bias.part(3, item.dropped..item.end, run)
        })
    }

    /// Joins what `compute` makes of each item's part of the `operands`, padded to `len` along `axis`.
    fn by_item<const N: usize>(
        &self,
        operands: [&Value; N],
        axis: usize,
        len: usize,
        run: &Run,
        compute: &dyn Fn(Positions, [Value; N]) -> Result<Value>,
    ) -> Result<Value> {
        let padded = |item, operands| {
            let rows = compute(item, operands)?;
            let (missing, zero) = (len.saturating_sub(rows.shape()[axis]), rows.scalar(0.0, run)?);
            rows.pad_axis(axis, 0, missing, &zero, run)
        };
        let first = self.items.first().copied().unwrap_or_default();
        if self.items.iter().all(|&item| item == first) {
            return padded(first, operands.map(Value::clone));
        }
        let own = |(at, &item): (usize, &Positions)| {
            let parts = operands.iter().map(|operand| operand.part(0, at..at + 1, run));
            padded(item, unpack(parts.collect::<Result<_>>()?)?)
        };
        Value::concat(self.items.iter().enumerate().map(own).collect::<Result<_>>()?, 0, run)
    }
}

/// Between floats and the codes of a quantised cache.
pub struct Coder {
    scale: Value,
    has_nibbles: bool,
}

impl Coder {
    /// For the keys, and for the values.
    pub fn pair(codes: Option<CacheCodes<Value>>) -> [Option<Self>; 2] {
        let Some(CacheCodes { k_scale, v_scale, has_nibbles }) = codes else { return [None, None] };
        [k_scale, v_scale].map(|scale| Some(Self { scale, has_nibbles }))
    }

    /// One for all, or one for each column of each head of `x`.
    fn scale_for(&self, x: &Value, run: &Run) -> Result<Value> {
        let [_, heads, _, size] = x.dims()?;
        let shape = if self.scale.count() == 1 { [1; 3] } else { [heads, 1, size] };
        self.scale.clone().reshape(&shape, run)
    }

    fn encode(&self, x: Value, run: &Run) -> Result<Value> {
        let [batch, heads, rows, size] = x.dims()?;
        let steps =
            round(x.clone().cast(Element::F32, run)?.div(self.scale_for(&x, run)?, run)?, run)?;
        if !self.has_nibbles {
            return steps.max(-128.0, run)?.min(127.0, run)?.cast(Element::I8, run);
        }
        let pairs = steps
            .max(-8.0, run)?
            .min(7.0, run)?
            .add(8.0, run)?
            .reshape(&[batch, heads, rows * size / 2, 2], run)?;
        let bytes =
            pairs.part(3, 1..2, run)?.mul(16.0, run)?.add(pairs.part(3, 0..1, run)?, run)?;
        bytes.reshape(&[batch, heads, rows, size / 2], run)?.cast(Element::U8, run)
    }

    fn decode(&self, codes: Value, to: Element, run: &Run) -> Result<Value> {
        let steps = if self.has_nibbles {
            let size = 2 * codes.shape()[3];
            unpacked_codes(BitBlocks { bits: 4, block_size: size }, codes, size, run)?
                .sub(8.0, run)?
        } else {
            codes.cast(Element::F32, run)?
        };
        let scale = self.scale_for(&steps, run)?;
        steps.mul(scale, run)?.cast(to, run)
    }
}
