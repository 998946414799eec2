//! Determinants and inverses.

use super::*;
use crate::{determinants, invert};

/// By expansion along the first row.
fn laplace(matrix: &[f64], size: usize) -> f64 {
    let term = |column: usize| {
        let kept = (size..size * size).filter(|at| at % size != column);
        let minor = laplace(&Vec::from_iter(kept.map(|at| matrix[at])), size - 1);
        matrix[column] * minor * [1.0, -1.0][column % 2]
    };
    if size == 0 { 1.0 } else { (0..size).map(term).sum() }
}

#[test]
fn determinants_and_inverses() {
    for_seeds(30, |random| {
        let (count, size) = (random.pick(&[0, 1, 700]), random.size(1..=5));
        // Whole numbers give zeros as pivots, and singular matrices.
        let matrices = Vec::from_iter(
            widen(&random.floats(count * size * size, 2.0)).iter().map(|it| it.round()),
        );
        let expected = Vec::from_iter(matrices.chunks(size * size).map(|it| laplace(it, size)));
        check(size, &expected, [1e-6, 1e-9], |out| {
            let (mut found, mut inverses) = (vec![f64::NAN; count], matrices.clone());
            determinants(&matrices, size, &mut found, &lease().context());
            out.iter_mut().zip(found).for_each(|(out, found)| *out = found as f32);
            invert(&mut inverses, size, &lease().context());
            for [at, row, column] in
                indices([count, size, size]).filter(|it| expected[it[0]] != 0.0)
            {
                let (a, b) = (&matrices[at * size * size..], &inverses[at * size * size..]);
                let product: f64 =
                    (0..size).map(|k| a[row * size + k] * b[k * size + column]).sum();
                assert!((product - f64::from(row == column)).abs() < 1e-9, "{size}: {product}");
            }
        });
    });
}
