//! Attention for a step of generation or a short sequence, with a cube for each query of each head.

use super::lengths::latest_span;
use super::prelude::*;
use crate::device::transfer::computed_ints;
use crate::work::{Attending, Latest};

/// More queries share the keys better in Burn's matrix products.
const MAX_QUERIES: usize = 8;
/// Up to so many multiply-adds, the launches of those products should cost more than they save.
const SMALL_WORK: usize = 1 << 24;

pub fn attention([q, kt, v]: [&Value; 3], how: &Attending, run: &Run) -> Offer<Value> {
    let ([batch, heads, queries, size], [_, key_heads, _, rows]) = (q.dims()?, kt.dims()?);
    let [mask, sinks] = [how.mask, how.sinks].map(|it| it.unwrap_or(q));
    let (width, latest) = (v.dims::<4>()?[3], how.latest.as_ref());
    let keys = latest.map_or(rows, |it| it.lengths.total);
    let fits = are_floats([q, kt, v, mask, sinks])
        && [kt.element(), v.element()] == [q.element(); 2]
        && kt.shape() == [batch, key_heads, size, rows]
        && v.shape() == [batch, key_heads, rows, width]
        && (key_heads == heads || how.groups_heads && heads.is_multiple_of(key_heads))
        && how.mask.is_none_or(|mask| broadcasts_to(mask.shape(), &[batch, heads, queries, keys]));
    let is_small =
        (q.count() / size.max(1)).saturating_mul(keys).saturating_mul(size + width) <= SMALL_WORK;
    // The queries, keys, values, bounds and result are always there.
    let tensors = 5 + [latest.is_some(), latest.is_some(), how.mask.is_some(), how.sinks.is_some()]
        .into_iter()
        .filter(|&it| it)
        .count();
    require(fits, MISFIT)?;
    require(queries <= MAX_QUERIES || is_small, "so many queries are faster as matrix products")?;
    require(can_bind(tensors, q), "the device binds too few buffers to a kernel")?;
    let ends = |range: &core::ops::Range<usize>| [range.start as i32, range.end as i32];
    let bounds = match (latest, how.visible) {
        (Some(latest), _) => latest.lengths.last_positions.clone(),
        (_, Some(ranges)) => {
            computed_ints(ranges.iter().flat_map(ends).collect(), q.device(), run)?
        }
        _ => computed_ints(alloc::vec![0, i32::MAX], q.device(), run)?,
    };
    let options = Options {
        mask_replaces: how.mask_replaces,
        has_cap: how.softcap > 0.0,
        is_causal: latest.is_some_and(|it| it.lengths.causal),
        zeroes_nan: how.zeroes_nan,
        zeroes_masked_rows: how.zeroes_masked_rows,
    };
    let (shape, [scale, cap]) =
        ([batch, heads, queries, width], [how.scale, how.softcap].map(|it| it as f32));
    let (has_mask, has_sinks) = (how.mask.is_some(), how.sinks.is_some());
    let window = latest.map(|it| it.lengths.window);
    let [own_k, own_v] = latest.map_or([q; 2], |Latest { k, v, .. }| [k, v]);
    // An operation that joins several chains of pending work ends none of them for Burn's fusion.
    let ([q, v], settled_mask) =
        ([q, v].map(|x| behind_barrier(x, run)), how.mask.map(|x| behind_barrier(x, run)));
    let mask = settled_mask.as_ref().unwrap_or(mask);
    let operands = [&q, kt, &v, own_k, own_v, mask, sinks, &bounds];
    queued("attention", operands, (q.element(), &shape), run, move |operands, dtype| {
        // Models go on to join the heads of each row, which this layout makes a view.
        let (rows, strides) =
            (batch * heads * queries, [queries * heads * width, width, heads * width, 1]);
        let out = viewed(blank(&operands[0], &[rows, width], dtype), &shape, &strides);
        let types = [&out, &operands[5], &operands[6]].map(type_of);
        let [q, kt, v, own_k, own_v, mask, sinks, bounds] =
            operands.map(|it| with_four_axes(it).into_tensor_arg());
        // A device binds few buffers to a kernel, so the absent ones are left out.
        attend::launch(
            &out.client,
            cubes(rows * width.div_ceil(UNITS)),
            cube_dim(),
            q,
            kt,
            v,
            window.map(|_| own_k).into(),
            window.map(|_| own_v).into(),
            has_mask.then_some(mask).into(),
            has_sinks.then_some(sinks).into(),
            bounds,
            out.clone().into_tensor_arg(),
            keys,
            window.unwrap_or(0),
            scale,
            cap,
            options,
            types,
        );
        out
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Options {
    mask_replaces: bool,
    has_cap: bool,
    is_causal: bool,
    zeroes_nan: bool,
    zeroes_masked_rows: bool,
}

/// The threads score a key each, and then sum a column of the values each, run after run of keys.
/// `bounds` has a start and an end for each query of each item, or for all. With the queries' own
/// keys and values, it has the last position of each item.
#[cube(launch)]
fn attend<F: Float, M: Float, S: Float>(
    q: &Tensor<F>,
    kt: &Tensor<F>,
    v: &Tensor<F>,
    own_k: ComptimeOption<&Tensor<F>>,
    own_v: ComptimeOption<&Tensor<F>>,
    mask: ComptimeOption<&Tensor<M>>,
    sinks: ComptimeOption<&Tensor<S>>,
    bounds: &Tensor<i32>,
    out: &mut Tensor<F>,
    keys: usize,
    window: usize,
    scale: f32,
    cap: f32,
    #[comptime] options: Options,
    #[define(F, M, S)] _types: [ElemType; 3],
) {
    let unit = UNIT_POS as usize;
    let query = CUBE_POS % q.shape(2);
    let head = CUBE_POS / q.shape(2) % q.shape(1);
    let item = CUBE_POS / q.shape(2) / q.shape(1) % q.shape(0);
    let own_column = CUBE_POS / q.shape(2) / q.shape(1) / q.shape(0) * UNITS + unit;
    let key_head = head / (q.shape(1) / kt.shape(1));
    let (start, end, first_own) = if own_k.is_some() {
        let (first_own, end) = latest_span(bounds, item, q.shape(2), keys);
        let next = first_own + query + 1;
        (
            max(next, window) - window,
            if options.is_causal { min(next, end) } else { end },
            first_own,
        )
    } else {
        let range = 2 * (item * q.shape(2) + query) % bounds.shape(3);
        (bounds[range] as usize, min(bounds[range + 1] as usize, keys), keys)
    };

    let mut weights = Shared::<[f32]>::new_slice(UNITS);
    let mut greatest = f32::min_value();
    let mut total = 0.0f32;
    let mut sum = 0.0f32;
    #[comptime]
    if let ComptimeOption::Some(sinks) = sinks {
        let sink = at(sinks, 0, 0, 0, head);
        greatest = max(greatest, sink);
        total = (sink - greatest).exp();
    }
    for first in range_stepped(0usize, keys, UNITS) {
        let key = first + unit;
        let is_seen = key >= start && key < end;
        let mut score = greatest;
        if is_seen {
            score = 0.0f32;
            if key < first_own {
                for column in 0..q.shape(3) {
                    let factor = at(q, item, head, query, column) * scale;
                    score += factor * at(kt, item, key_head, column, key);
                }
            } else {
                #[comptime]
                if let ComptimeOption::Some(own_k) = own_k {
                    for column in 0..q.shape(3) {
                        let factor = at(q, item, head, query, column) * scale;
                        score += factor * at(own_k, item, key_head, key - first_own, column);
                    }
                }
            }
            if options.has_cap {
                score = clamp(score / cap, -10.0f32, 10.0f32).tanh() * cap;
            }
            #[comptime]
            if let ComptimeOption::Some(mask) = mask {
                let term = at(mask, item, head, query, key);
                score = if options.mask_replaces {
                    select(term == 0.0f32, score, term)
                } else {
                    score + term
                };
            }
        }
        let next_greatest = max(greatest, across_units(score, UNITS, false));
        let decay = (greatest - next_greatest).exp();
        greatest = next_greatest;
        let weight = select(is_seen, (score - greatest).exp(), 0.0f32);
        weights[unit] = weight;
        total = total * decay + across_units(weight, UNITS, true);
        sum *= decay;
        if own_column < v.shape(3) {
            let (from, to) = (max(first, start), min(first + UNITS, end));
            for key in from..min(to, first_own) {
                sum += weights[key - first] * at(v, item, key_head, key, own_column);
            }
            #[comptime]
            if let ComptimeOption::Some(own_v) = own_v {
                for key in max(from, first_own)..to {
                    let value = at(own_v, item, key_head, key - first_own, own_column);
                    sum += weights[key - first] * value;
                }
            }
        }
    }
    let mut is_zero = start >= end;
    if options.zeroes_nan {
        is_zero = is_zero || total.is_nan();
    }
    if comptime![options.zeroes_nan || options.zeroes_masked_rows] {
        is_zero = is_zero || total == 0.0f32;
    }
    if own_column < v.shape(3) {
        let row = item * out.stride(0) + head * out.stride(1) + query * out.stride(2);
        out[row + own_column] = F::cast_from(select(is_zero, 0.0f32, sum / total));
    }
}
