//! Softmax, normalisation and reductions.

use super::*;
use crate::{layer_norm, mean_axis, rms_norm, softmax, sum_axis};

#[test]
fn softmax_rows() {
    for_seeds(80, |random| {
        let most = random.pick(&[40, 200, 20_000]);
        let length = random.size(1..=most);
        let mut values = random.floats(7 * length, 20.0);
        values[..length].fill(f32::NEG_INFINITY);
        values[length..2 * length].fill(f32::MIN);
        for (row, special) in [(2, f32::NEG_INFINITY), (3, f32::NAN), (4, f32::INFINITY)] {
            values[row * length + random.size(0..=length - 1)] = special;
        }
        let expected: Vec<f64> = widen(&values).chunks(length).flat_map(plain_softmax).collect();
        check(length, &expected, [1e-5, 0.0], |out| {
            out.copy_from_slice(&values);
            softmax(out, length);
        });
    });
    softmax(&mut [], 0);
}

#[test]
fn norms() {
    for_seeds(60, |random| {
        let (rows, most) = (random.pick(&[0, 3, 150]), random.pick(&[40, 1100]));
        let length = random.size(1..=most);
        // An offset far above the spread defeats the one-pass formula for the variance.
        let input: Vec<f32> = random.floats(rows * length, 1.0).iter().map(|x| x + 100.0).collect();
        let (scale, bias) = (random.floats(length, 1.0), random.flag().then(|| random.floats(length, 1.0)));
        let reference = |centred: bool, bias: Option<&[f32]>| {
            let mut expected = widen(&input);
            for row in expected.chunks_mut(length) {
                let mean = if centred { row.iter().sum::<f64>() / length as f64 } else { 0.0 };
                let deviation = (row.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / length as f64 + 0.01).sqrt();
                for (i, x) in row.iter_mut().enumerate() {
                    *x = (*x - mean) / deviation * f64::from(scale[i]) + bias.map_or(0.0, |bias| bias[i].into());
                }
            }
            expected
        };
        let bias = bias.as_deref();
        check(length, &reference(true, bias), [0.0, 2e-4], |out| layer_norm(&input, &scale, bias, 0.01, out));
        check(length, &reference(false, None), [1e-5, 0.0], |out| rms_norm(&input, &scale, 0.01, out));
    });
}

#[test]
fn reductions() {
    for_seeds(100, |random| {
        let (most_axis, most_inner) = random.pick(&[(3, 9), (70, 150), (50_000, 1), (900, 150)]);
        let shape @ [outer, axis, inner] =
            [random.size(0..=7), random.size(0..=most_axis), random.size(1..=most_inner)];
        let input = random.floats(outer * axis * inner, 1.0);
        let sum = |[i, k]: [usize; 2]| (0..axis).map(|j| f64::from(input[(i * axis + j) * inner + k])).sum();
        let sums: Vec<f64> = indices([outer, inner]).map(sum).collect();
        let means: Vec<f64> = sums.iter().map(|sum| sum / axis as f64).collect();
        check(shape, &sums, [1e-5, 1e-4], |out| sum_axis(&input, shape, out));
        check(shape, &means, [1e-5, 1e-6], |out| mean_axis(&input, shape, out));
    });
}
