//! Attention against the unfused formula.

use super::*;
use crate::{Attention, attention};

#[test]
fn matches_the_unfused_formula() {
    for_seeds(200, |random| {
        let ([batch, key_heads], group, most) = (random.pair(1..=2), random.size(1..=3), random.pick(&[2, 9, 70]));
        let (heads, queries, keys) = (key_heads * group, random.size(1..=most), random.size(0..=90));
        let ([key_size, value_size], nan_rows_to_zero) = (random.pair(0..=70), random.flag());
        let query = random.view(&[batch, heads, queries, key_size], false);
        let key = random.view(&[batch, key_heads, keys, key_size], false);
        let value = random.view(&[batch, key_heads, keys, value_size], false);
        let target = random.view(&[batch, heads, queries, value_size], false);
        let mut mask = random.flag().then(|| random.view(&[batch, heads, queries, keys], true));
        if let Some(mask) = &mut mask {
            let (hidden, threshold) = (random.pick(&[f32::NEG_INFINITY, f32::MIN]), random.pick(&[0.0, 0.97]));
            mask.data.iter_mut().for_each(|value| *value = if *value < threshold { hidden } else { 0.0 });
        }

        let mut expected = widen(&target.data);
        for [item, head, row] in indices([batch, heads, queries]) {
            let score = |j| {
                let product = |p| query.at(&[item, head, row, p]) * key.at(&[item, head / group, j, p]);
                0.3 * (0..key_size).map(product).sum::<f64>()
                    + mask.as_ref().map_or(0.0, |mask| mask.at(&[item, head, row, j]))
            };
            let mut weights = plain_softmax(&(0..keys).map(score).collect::<Vec<_>>());
            weights.iter_mut().filter(|weight| nan_rows_to_zero && weight.is_nan()).for_each(|weight| *weight = 0.0);
            for column in 0..value_size {
                let sum = (0..keys).map(|j| weights[j] * value.at(&[item, head / group, j, column])).sum();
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
            scale: 0.3,
            nan_rows_to_zero,
        };
        check([batch, heads, queries, keys, key_size, value_size], &expected, [1e-5, 2e-6], |out| {
            out.copy_from_slice(&target.data);
            attention(&operands, out, &target.strides);
        });
    });
}
