//! Attention and rotary embeddings against their formulas.

use super::*;
use crate::{Attention, Rotation, ZeroedRows, attention, rotate};

#[test]
fn matches_the_unfused_formula() {
    for_seeds(200, |random| {
        let ([batch, key_heads], group, most) =
            (random.pair(1..=2), random.size(1..=3), random.pick(&[2, 9, 70]));
        let (heads, queries, keys) =
            (key_heads * group, random.size(1..=most), random.size(0..=150));
        let ([key_size, value_size], zeroed) = (
            random.pair(0..=70),
            random.pick(&[ZeroedRows::None, ZeroedRows::Masked, ZeroedRows::All]),
        );
        let query = random.view(&[batch, heads, queries, key_size], false);
        let key = random.view(&[batch, key_heads, keys, key_size], false);
        let mut value = random.view(&[batch, key_heads, keys, value_size], false);
        let target = random.view(&[batch, heads, queries, value_size], false);
        let mut mask = random.flag().then(|| random.view(&[batch, heads, queries, keys], true));
        if let Some(mask) = &mut mask {
            let (hidden, threshold) =
                (random.pick(&[f32::NEG_INFINITY, f32::MIN, -2.0]), random.pick(&[0.0, 0.97]));
            mask.data
                .iter_mut()
                .for_each(|value| *value = if *value < threshold { hidden } else { 0.0 });
        }

        let mask_replaces = random.flag();
        let span = |random: &mut Random| {
            let [a, b] = random.pair(0..=keys);
            a.min(b)..a.max(b)
        };
        let shared = random.flag().then(|| span(random));
        let ranges = (0..batch * queries)
            .map(|_| shared.clone().unwrap_or_else(|| span(random)))
            .collect::<Vec<_>>();
        let visible = random.flag().then_some(&ranges[..]);
        let (softcap, sinks) = (
            random.pick(&[None, None, Some(0.7)]),
            random.flag().then(|| random.floats(heads, 2.0)),
        );

        if mask.is_none() {
            // It may reach only the queries that see its key.
            value.data.iter_mut().step_by(1009).for_each(|value| *value = f32::NAN);
        }

        let mut expected = widen(&target.data);
        for [item, head, row] in indices([batch, heads, queries]) {
            let score = |j| {
                let product =
                    |p| query.at(&[item, head, row, p]) * key.at(&[item, head / group, j, p]);
                let scaled = 0.3 * (0..key_size).map(product).sum::<f64>();
                let capped =
                    softcap.map(f64::from).map_or(scaled, |cap| cap * (scaled / cap).tanh());
                let term = mask.as_ref().map_or(0.0, |mask| mask.at(&[item, head, row, j]));
                if mask_replaces && term != 0.0 { term } else { capped + term }
            };
            let seen = visible.map_or(0..keys, |ranges| ranges[item * queries + row].clone());
            let sink = sinks.as_ref().map(|sinks| sinks[head].into());
            let mut weights =
                plain_softmax(&seen.clone().map(score).chain(sink).collect::<Vec<_>>());
            weights
                .iter_mut()
                .filter(|weight| zeroed != ZeroedRows::None && weight.is_nan())
                .for_each(|weight| *weight = 0.0);
            for column in 0..value_size {
                let sum = seen
                    .clone()
                    .zip(&weights)
                    .map(|(j, weight)| weight * value.at(&[item, head / group, j, column]))
                    .sum();
                expected[target.offset(&[item, head, row, column])] = sum;
            }
        }

        let (query, key, value, mask) =
            (query.strided(), key.strided(), value.strided(), mask.as_ref().map(View::strided));
        let operands = Attention {
            batch,
            heads,
            key_heads,
            queries,
            keys,
            key_size,
            value_size,
            query,
            key,
            value,
            mask,
            mask_replaces,
            visible,
            scale: 0.3,
            softcap,
            sinks: sinks.as_deref(),
            zeroed,
            rounding: None,
        };
        check(
            [batch, heads, queries, keys, key_size, value_size],
            &expected,
            [1e-5, 2e-6],
            |out| {
                out.copy_from_slice(&target.data);
                attention(&operands, out, &target.strides, &lease().context());
            },
        );
    });
}

#[test]
fn skips_only_keys_without_weight() {
    let (queries, keys, random) = (60, 200, &mut Random(7));
    let (query, key) = (random.floats(queries, 3.0), random.floats(keys, 3.0));
    for hidden in [f32::NEG_INFINITY, f32::MIN, -1e4] {
        // The first row hides every key.
        let mask = Vec::from_iter(
            indices([queries, keys]).map(|[i, j]| if j < 3 * i { 0.0 } else { hidden }),
        );
        let row = |i: usize| {
            let scores = Vec::from_iter(
                (0..keys).map(|j| f64::from(query[i] * key[j] + mask[i * keys + j])),
            );
            plain_softmax(&scores)
                .iter()
                .zip(widen(&key))
                .map(|(weight, value)| weight * value)
                .sum()
        };
        let column = |data| Strided { data, strides: &[0, 0, 1, 1] };
        let operands = Attention {
            batch: 1,
            heads: 1,
            key_heads: 1,
            queries,
            keys,
            key_size: 1,
            value_size: 1,
            query: column(&query),
            key: column(&key),
            value: column(&key),
            mask: Some(Strided { data: &mask, strides: &[0, 0, keys, 1] }),
            mask_replaces: false,
            visible: None,
            scale: 1.0,
            softcap: None,
            sinks: None,
            zeroed: ZeroedRows::None,
            rounding: None,
        };
        let expected = Vec::from_iter((0..queries).map(row));
        check(hidden, &expected, [1e-5, 2e-6], |out| {
            attention(&operands, out, &[0, 0, 1, 1], &lease().context())
        });
    }
}

#[test]
fn rotations() {
    for_seeds(100, |random| {
        let ([outer, middle], inner, size) =
            (random.pair(1..=3), random.pick(&[0, 1, 5, 300]), random.size(1..=90));
        let (shape, pairs, interleaved) =
            ([outer, middle, inner, size], random.size(0..=size / 2), random.flag());
        let second = random.pick(&[0, pairs]);
        // Rows that overlap or repeat are as good as any.
        let [input, cos, sin] = [size, second + pairs, second + pairs].map(|length| {
            let View { data, strides } = random.view(&shape[..3], true);
            View {
                data: random.floats(data.len() + length, 1.0),
                strides: [&strides[..], &[1]].concat(),
            }
        });
        let element = |[x, y, z, column]: [usize; 4]| {
            let at = |view: &View, column| view.at(&[x, y, z, column]);
            if column >= 2 * pairs {
                return at(&input, column);
            }
            let (pair, member, gap) = if interleaved {
                (column / 2, column % 2, 1)
            } else {
                (column % pairs, column / pairs, pairs)
            };
            let other =
                if member == 0 { -at(&input, column + gap) } else { at(&input, column - gap) };
            at(&input, column) * at(&cos, member * second + pair)
                + other * at(&sin, member * second + pair)
        };
        let expected = Vec::from_iter(indices(shape).map(element));
        let (input, cos, sin) = (input.strided(), cos.strided(), sin.strided());
        let rotation = Rotation { shape, input, pairs, interleaved, cos, sin, second };
        check((shape, pairs, interleaved), &expected, [1e-6, 1e-6], |out| {
            rotate(&rotation, out, &lease().context())
        });
    });
}
