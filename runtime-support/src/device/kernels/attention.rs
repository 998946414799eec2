//! Attention for a step of generation or a short sequence, with a cube for each query of each head.

use super::prelude::*;
use crate::device::transfer::computed_ints;
use crate::work::Attending;

/// More queries share the keys better in Burn's matrix products.
const MAX_QUERIES: usize = 8;
/// Up to so many multiply-adds, the launches of those products should cost more than they save.
const SMALL_WORK: usize = 1 << 24;

pub fn attention([q, kt, v]: [&Value; 3], how: &Attending) -> Option<Value> {
    let ([batch, heads, queries, size], [_, key_heads, _, keys]) =
        (q.dims().ok()?, kt.dims().ok()?);
    let (mask, width) = (how.mask.unwrap_or(q), v.dims::<4>().ok()?[3]);
    let fits = are_floats([q, kt, v, mask])
        && [kt.element(), v.element()] == [q.element(); 2]
        && kt.shape() == [batch, key_heads, size, keys]
        && v.shape() == [batch, key_heads, keys, width]
        && (key_heads == heads || how.groups_heads && heads.is_multiple_of(key_heads))
        && how.mask.is_none_or(|mask| broadcasts_to(mask.shape(), &[batch, heads, queries, keys]));
    let is_small =
        (q.count() / size.max(1)).saturating_mul(keys).saturating_mul(size + width) <= SMALL_WORK;
    (fits && (queries <= MAX_QUERIES || is_small) && width <= UNITS && how.sinks.is_none())
        .then_some(())?;
    let ends = |range: &core::ops::Range<usize>| [range.start as i32, range.end as i32];
    let visible = match how.visible {
        Some(ranges) => computed_ints(ranges.iter().flat_map(ends).collect(), q.device()).ok()?,
        None => computed_ints(alloc::vec![0, i32::MAX], q.device()).ok()?,
    };
    let options = Options {
        has_mask: how.mask.is_some(),
        mask_replaces: how.mask_replaces,
        has_cap: how.softcap > 0.0,
        zeroes_nan: how.zeroes_nan,
        zeroes_masked_rows: how.zeroes_masked_rows,
    };
    let (shape, [scale, cap]) =
        ([batch, heads, queries, width], [how.scale, how.softcap].map(|it| it as f32));
    queued(
        "attention",
        [q, kt, v, mask, &visible],
        (q.element(), &shape),
        move |operands, dtype| {
            // Models go on to join the heads of each row, which this layout makes a view.
            let (rows, strides) =
                (batch * heads * queries, [queries * heads * width, width, heads * width, 1]);
            let out = viewed(blank(&operands[0], &[rows, width], dtype), &shape, &strides);
            let types = [type_of(&out), type_of(&operands[3])];
            let [q, kt, v, mask, visible] = operands.map(|it| with_four_axes(it).into_tensor_arg());
            attend::launch(
                &out.client,
                cubes(rows),
                cube_dim(),
                q,
                kt,
                v,
                mask,
                visible,
                out.clone().into_tensor_arg(),
                scale,
                cap,
                options,
                types,
            );
            out
        },
    )
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Options {
    has_mask: bool,
    mask_replaces: bool,
    has_cap: bool,
    zeroes_nan: bool,
    zeroes_masked_rows: bool,
}

/// The threads score a key each, and then sum a column of the values each, run after run of keys.
/// `visible` has a start and an end for each query of each item, or for all.
#[cube(launch)]
fn attend<F: Float, M: Float>(
    q: &Tensor<F>,
    kt: &Tensor<F>,
    v: &Tensor<F>,
    mask: &Tensor<M>,
    visible: &Tensor<i32>,
    out: &mut Tensor<F>,
    scale: f32,
    cap: f32,
    #[comptime] options: Options,
    #[define(F, M)] _types: [ElemType; 2],
) {
    let unit = UNIT_POS as usize;
    let query = CUBE_POS % q.shape(2);
    let head = CUBE_POS / q.shape(2) % q.shape(1);
    let item = CUBE_POS / q.shape(2) / q.shape(1) % q.shape(0);
    let key_head = head / (q.shape(1) / kt.shape(1));
    let range = 2 * (item * q.shape(2) + query) % visible.shape(3);
    let start = visible[range] as usize;
    let end = min(visible[range + 1] as usize, kt.shape(3));

    let mut weights = Shared::<[f32]>::new_slice(UNITS);
    let mut greatest = f32::min_value();
    let mut total = 0.0f32;
    let mut sum = 0.0f32;
    for first in range_stepped(0usize, kt.shape(3), UNITS) {
        let key = first + unit;
        let is_seen = key >= start && key < end;
        let mut score = greatest;
        if is_seen {
            score = 0.0f32;
            for column in 0..q.shape(3) {
                score +=
                    at(q, item, head, query, column) * scale * at(kt, item, key_head, column, key);
            }
            if options.has_cap {
                score = clamp(score / cap, -10.0f32, 10.0f32).tanh() * cap;
            }
            if options.has_mask {
                let term = at(mask, item, head, query, key);
                score = if options.mask_replaces {
                    select(term == 0.0f32, score, term)
                } else {
                    score + term
                };
            }
        }
        let next_greatest = max(greatest, joined(score, UNITS, false));
        let decay = (greatest - next_greatest).exp();
        greatest = next_greatest;
        let weight = select(is_seen, (score - greatest).exp(), 0.0f32);
        weights[unit] = weight;
        total = total * decay + joined(weight, UNITS, true);
        sum *= decay;
        if unit < v.shape(3) {
            for key in max(first, start)..min(first + UNITS, end) {
                sum += weights[key - first] * at(v, item, key_head, key, unit);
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
    if unit < v.shape(3) {
        let place = item * out.stride(0) + head * out.stride(1) + query * out.stride(2) + unit;
        out[place] = F::cast_from(select(is_zero, 0.0f32, sum / total));
    }
}
