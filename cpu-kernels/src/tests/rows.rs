//! Softmax, normalisation and reductions.

use super::*;
use crate::{layer_norm, log_softmax, rms_norm, softmax};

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
            softmax(out, length, &lease().context());
        });
        let logarithms = Vec::from_iter(expected.iter().map(|share| share.ln()));
        check(length, &logarithms, [1e-6, 1e-5], |out| {
            out.copy_from_slice(&values);
            log_softmax(out, length, &lease().context());
        });
    });
    softmax(&mut [], 0, &lease().context());
}

#[test]
fn norms() {
    for_seeds(60, |random| {
        let (rows, most) = (random.pick(&[0, 3, 150]), random.pick(&[40, 1100]));
        let length = random.size(1..=most);
        // An offset far above the spread defeats the one-pass formula for the variance.
        let input: Vec<f32> = random.floats(rows * length, 1.0).iter().map(|x| x + 100.0).collect();
        let (scale, bias) =
            (random.floats(length, 1.0), random.flag().then(|| random.floats(length, 1.0)));
        let reference = |centred: bool, bias: Option<&[f32]>| {
            let mut expected = widen(&input);
            for row in expected.chunks_mut(length) {
                let mean = if centred { row.iter().sum::<f64>() / length as f64 } else { 0.0 };
                let deviation =
                    (row.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / length as f64 + 0.01)
                        .sqrt();
                for (i, x) in row.iter_mut().enumerate() {
                    *x = (*x - mean) / deviation * f64::from(scale[i])
                        + bias.map_or(0.0, |bias| bias[i].into());
                }
            }
            expected
        };
        let bias = bias.as_deref();
        check(length, &reference(true, bias), [0.0, 2e-4], |out| {
            layer_norm(&input, &scale, bias, 0.01, out, &lease().context())
        });
        check(length, &reference(false, None), [1e-5, 0.0], |out| {
            rms_norm(&input, &scale, 0.01, out, &lease().context())
        });
    });
}
