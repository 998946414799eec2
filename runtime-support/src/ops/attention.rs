//! The core that every attention operator shares. Its operands have the axes
//! `[batch, heads, rows, columns]`.

use core::ops::Range;

use crate::ops::prelude::*;

/// How the products of queries and keys become weights.
#[derive(Default)]
pub(crate) struct Scoring {
    /// The default is `1 / √head_size`.
    pub scale: Option<f64>,
    /// If positive, the scores are squashed to this magnitude.
    pub softcap: f64,
    /// Added to the scores.
    pub masks: Vec<Value>,
    /// Whether a query whose keys they put all at `-∞` gives zeros rather than NaN. One that sees
    /// no key always does.
    pub zeroes_masked_rows: bool,
    pub visible: Option<Visible>,
    /// One more score for each head, which takes its share of the softmax and has no value.
    pub sinks: Option<Value>,
    /// The stage at which the scores are an output too.
    pub shown: Option<ScoreStage>,
}

impl Scoring {
    /// The result and the scores that are `shown`, in the type of `q`. Each head of `k` and `v`
    /// serves a group of neighbouring heads of `q`.
    pub fn attend(
        mut self,
        q: Value,
        k: Value,
        v: Value,
        run: &Run,
    ) -> Result<(Value, Option<Value>)> {
        if let Some(y) = self.by_kernel([&q, &k, &v], None, run)? {
            return Ok((y, None));
        }
        let ([batch, heads, queries, _], [_, _, keys, _]) = (q.dims()?, k.dims()?);
        let (element, working, scale) = (q.element(), q.element().widened(), self.scale_for(&q));
        let (q, kt, v) = (
            q.cast(working, run)?,
            k.swap_axes(2, 3, run)?.cast(working, run)?,
            v.cast(working, run)?,
        );
        let hidden = self
            .visible
            .as_ref()
            .map(|visible| visible.mask(&q, f64::NEG_INFINITY, run))
            .transpose()?;
        self.masks.extend(hidden.clone());
        let mask = self.take_mask(&[batch, heads, queries, keys], working, run)?;
        let blind = if self.zeroes_masked_rows { mask.clone() } else { hidden }
            .map(|x| blind_rows(x, run))
            .transpose()?
            .flatten();
        let fill_blind = |x: Value, filler: f64| match &blind {
            Some(blind) => blind.clone().choose(filler, x, run),
            None => Ok(x),
        };
        let mask = mask.map(|mask| fill_blind(mask, 0.0)).transpose()?;
        let scaled = grouped_product(q.mul(scale, run)?, kt, run)?;
        let capped = self.capped(scaled.clone(), run)?;
        let masked = mask.into_iter().try_fold(capped.clone(), |a, b| a.add(b, run))?;
        let weights = fill_blind(self.weights(masked.clone(), run)?, 0.0)?;
        let shown = self.shown.map(|stage| match stage {
            ScoreStage::Scaled => scaled.cast(element, run),
            ScoreStage::Capped => capped.cast(element, run),
            ScoreStage::Masked => fill_blind(masked, f64::NEG_INFINITY)?.cast(element, run),
            ScoreStage::Weights => weights.clone().cast(element, run),
        });
        Ok((grouped_product(weights, v, run)?.cast(element, run)?, shown.transpose()?))
    }

    /// The result, if a kernel takes the operands. Either way they are checked, and the masks and
    /// the sinks are left in the form that it would take.
    pub fn by_kernel(
        &mut self,
        [q, k, v]: [&Value; 3],
        latest: Option<Latest>,
        run: &Run,
    ) -> Result<Option<Value>> {
        expect_attendable(q, k, v)?;
        let ([batch, heads, queries, _], working) = (q.dims()?, q.element().widened());
        let keys = latest.as_ref().map_or(k.shape()[2], |latest| latest.lengths.total);
        self.masks =
            Vec::from_iter(self.take_mask(&[batch, heads, queries, keys], working, run)?);
        let for_each_head =
            |sinks: Value| sinks.cast(working, run)?.along(0, 1, run)?.expand(&[heads], run);
        self.sinks = self.sinks.take().map(for_each_head).transpose()?;
        if self.shown.is_some() {
            return Ok(None);
        }
        // A cache of halves is not widened for a kernel that reads them.
        let held = q.product_element();
        let [queries, kt, v] =
            [q.clone(), k.clone().swap_axes(2, 3, run)?, v.clone()].map(|it| it.cast(held, run));
        let how = Attending {
            scale: self.scale_for(q),
            groups_heads: true,
            mask: self.masks.first(),
            visible: self.visible.as_ref().map(|visible| &visible.ranges[..]),
            latest,
            softcap: self.softcap,
            sinks: self.sinks.as_ref(),
            zeroes_masked_rows: self.zeroes_masked_rows,
            ..Attending::default()
        };
        offer!(fused::attention([&queries?, &kt?, &v?], &how), run)
            .map(|y| y.cast(q.element(), run))
            .transpose()
    }

    fn scale_for(&self, q: &Value) -> f64 {
        self.scale.unwrap_or(1.0 / libm::sqrt(q.shape()[3] as f64))
    }

    /// The sum of the masks, for scores of `shape`.
    fn take_mask(&mut self, shape: &[usize], element: Element, run: &Run) -> Result<Option<Value>> {
        self.masks.drain(..).try_fold(None, |sum: Option<Value>, mask| {
            mask.expect_broadcasts_to(shape)?;
            sum.into_iter()
                .try_fold(mask.cast(element, run)?.with_rank(4, run)?, |a, b| a.add(b, run))
                .map(Some)
        })
    }

    fn capped(&self, scores: Value, run: &Run) -> Result<Value> {
        if self.softcap > 0.0 {
            return activated(scores.div(self.softcap, run)?, Activation::Tanh, run)?
                .mul(self.softcap, run);
        }
        Ok(scores)
    }

    fn weights(&self, scores: Value, run: &Run) -> Result<Value> {
        let Some(sinks) = self.sinks.clone() else { return softmax_of_rows(scores, run) };
        let keys = scores.shape()[3];
        let sinks = sinks.along(1, 4, run)?.expand(&resized(scores.shape(), 3, 1), run)?;
        softmax_of_rows(Value::concat(vec![scores, sinks], 3, run)?, run)?.narrow(3, 0, keys, run)
    }
}

pub(crate) fn expect_attendable(q: &Value, k: &Value, v: &Value) -> Result<()> {
    q.expect_float()?;
    let ([batch, heads, queries, size], [_, key_heads, keys, _]) = (q.dims()?, k.dims()?);
    let fits = k.shape() == [batch, key_heads, keys, size]
        && v.dims::<4>()?[..3] == [batch, key_heads, keys];
    ensure!(
        fits && key_heads > 0 && heads.is_multiple_of(key_heads),
        "queries of shape {:?} do not fit keys of shape {:?} and values of shape {:?}",
        q.shape(),
        k.shape(),
        v.shape()
    );
    checked_count(&[batch, heads, queries, v.shape()[3]]).map(drop)
}

/// The rows that hide every key, if there may be any. They are opened before the softmax, which
/// would be NaN: zeroing every NaN afterwards would hide one that came with the operands.
fn blind_rows(mask: Value, run: &Run) -> Result<Option<Value>> {
    let blind = mask.detach(run)?.fold(Fold::Max, &[3], run)?.equal(f64::NEG_INFINITY, run)?;
    let has_none = blind.is_cheap_to_read() && !blind.ints(run)?.contains(&1);
    Ok((!has_none).then_some(blind))
}

/// `a · b`, where each head of `b` serves a group of heads of `a`. Stacking the group's rows saves
/// copies of `b`.
pub(crate) fn grouped_product(a: Value, b: Value, run: &Run) -> Result<Value> {
    let ([batch, heads, rows, depth], [_, groups, _, columns]) = (a.dims()?, b.dims()?);
    let stacked = a.reshape(&[batch, groups, heads / groups * rows, depth], run)?;
    product(stacked, b, run)?.reshape(&[batch, heads, rows, columns], run)
}

/// From `[batch, rows, heads × columns]`. An operand that has its heads apart already is only
/// checked.
pub(crate) fn split_heads(x: Value, heads: Option<usize>, run: &Run) -> Result<Value> {
    match (x.shape(), heads) {
        (&[batch, rows, hidden], Some(heads @ 1..)) if hidden.is_multiple_of(heads) => {
            x.reshape(&[batch, rows, heads, hidden / heads], run)?.swap_axes(1, 2, run)
        }
        (&[_, found, _, _], _) if heads.is_none_or(|heads| heads == found) => Ok(x),
        (shape, Some(heads)) => bail!("cannot split the shape {shape:?} into {heads} heads"),
        (shape, None) => bail!("expected rank 4 or a number of heads, found shape {shape:?}"),
    }
}

/// To `[batch, rows, heads × columns]`.
pub(crate) fn join_heads(x: Value, run: &Run) -> Result<Value> {
    let [batch, heads, rows, columns] = x.dims()?;
    x.swap_axes(1, 2, run)?.reshape(&[batch, rows, heads * columns], run)
}

/// The rows of `past`, then those of `new`.
pub(crate) fn after_past(past: Option<Value>, new: Value, run: &Run) -> Result<Value> {
    Value::concat(past.into_iter().chain([new]).collect(), 2, run)
}

/// The keys that each query of each item sees.
#[derive(Clone)]
pub(crate) struct Visible {
    shape: [usize; 4],
    pub ranges: Vec<Range<usize>>,
}

impl Visible {
    /// From `range(item, query)`. It is `None` if it would hide nothing, as in most steps of
    /// decoding.
    pub fn new(
        [batch, queries, keys]: [usize; 3],
        range: impl Fn(usize, i64) -> Range<i64>,
    ) -> Result<Option<Self>> {
        let shape = [batch, 1, queries, keys];
        let clamped = |row: usize| {
            let range = range(row / queries, (row % queries) as i64);
            let [start, end] =
                [range.start, range.end].map(|key| key.clamp(0, keys as i64) as usize);
            start.min(end)..end
        };
        let ranges = || (0..batch * queries).map(clamped);
        // A kernel needs only the two bounds of each query, however many scores a mask would have.
        checked_count(&[batch, queries, 2])?;
        let hides_some = ranges().any(|range| range.len() < keys);
        Ok(hides_some.then(|| Self { shape, ranges: ranges().collect() }))
    }

    /// Zero for the visible keys and `hidden` for the others, in the shape
    /// `[batch, 1, queries, keys]`.
    pub fn mask(&self, like: &Value, hidden: f64, run: &Run) -> Result<Value> {
        let [batch, _, queries, keys] = self.shape;
        let bounds = |bound: fn(&Range<usize>) -> usize| {
            like.vector(self.ranges.iter().map(bound), run)?.reshape(&[batch, 1, queries, 1], run)
        };
        mask_outside(
            [bounds(|range| range.start)?, bounds(|range| range.end)?],
            keys,
            like,
            hidden,
            run,
        )
    }
}

/// Zero for the keys from `start` up to `end`, and `hidden` for the others.
pub(crate) fn mask_outside(
    [start, end]: [Value; 2],
    keys: usize,
    like: &Value,
    hidden: f64,
    run: &Run,
) -> Result<Value> {
    let (keys, zero) = (
        like.vector(0..keys, run)?.cast(end.element(), run)?,
        like.scalar(0.0, run)?.widened(run)?,
    );
    keys.clone().less(start, run)?.or(end.less_or_equal(keys, run)?, run)?.choose(hidden, zero, run)
}
