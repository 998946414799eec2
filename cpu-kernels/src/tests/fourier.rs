use super::*;
use crate::fourier;

#[test]
fn spectra_of_any_length() {
    for_seeds(60, |random| {
        let any = random.size(0..=130);
        let shape @ [rows, length, parts] =
            [random.size(0..=21), random.pick(&[any, any, 400, 512]), random.size(1..=2)];
        let bins = random.pick(&[length, length.div_ceil(2)]);
        let signals = widen(&random.floats(rows * length * parts, 1.0));
        let sum = |[row, bin, part]: [usize; 3]| -> f64 {
            let term = |[sample, own]: [usize; 2]| {
                let turns = (sample * bin % length) as f64 / length as f64;
                let quarters = (own as f64 - part as f64) / 4.0;
                signals[(row * length + sample) * parts + own]
                    * (core::f64::consts::TAU * (quarters - turns)).cos()
            };
            indices([length, parts]).map(term).sum()
        };
        let expected = Vec::from_iter(indices([rows, bins, 2]).map(sum));
        check(shape, &vec![0.0; expected.len()], [0.0, 1e-12], |errors| {
            let mut out = vec![f64::NAN; expected.len()];
            fourier(&signals, shape, bins, &mut out, &lease().context());
            for (error, (got, want)) in errors.iter_mut().zip(out.iter().zip(&expected)) {
                *error = (got - want) as f32;
            }
        });
    });
}
