//! Reducing, picking and mixing the slices along an axis.

use super::*;
use crate::{Blend, Reduction, blend, blend_doubles, reduce, take, take_grid};

#[test]
fn reductions() {
    for_seeds(80, |random| {
        let (most_axis, most_inner) =
            random.pick(&[(3, 9), (70, 150), (50_000, 1), (40, 1), (5000, 20), (600, 150)]);
        let shape @ [outer, axis, inner] =
            [random.size(0..=5), random.size(0..=most_axis), random.size(1..=most_inner)];
        // Few distinct numbers make ties.
        let mut coarse =
            |count| Vec::from_iter(random.floats(count, 9.0).into_iter().map(|x| x.round() / 9.0));
        let (mut input, references) = (coarse(outer * axis * inner), coarse(outer * inner));
        input.iter_mut().skip(17).step_by(3 * axis + 1).for_each(|value| *value = f32::NAN);
        let (distances, position) =
            (Reduction::SquaredDistances(&references), Reduction::FirstPosition(&references));
        for reduction in [Reduction::Sum, Reduction::Max, Reduction::Min, distances, position] {
            let result = |[i, k]: [usize; 2]| {
                let mut values = (0..axis).map(|j| f64::from(input[(i * axis + j) * inner + k]));
                let reference = f64::from(references[i * inner + k]);
                match reduction {
                    Reduction::Sum => values.sum(),
                    Reduction::Max => {
                        values.fold(-f64::INFINITY, |a, b| if a < b || b.is_nan() { b } else { a })
                    }
                    Reduction::Min => {
                        values.fold(f64::INFINITY, |a, b| if a > b || b.is_nan() { b } else { a })
                    }
                    Reduction::SquaredDistances(_) => values.map(|x| (x - reference).powi(2)).sum(),
                    Reduction::FirstPosition(_) => values
                        .position(|x| x == reference || x.is_nan())
                        .map_or(f64::INFINITY, |at| at as f64),
                }
            };
            let expected = Vec::from_iter(indices([outer, inner]).map(result));
            check(shape, &expected, [1e-5, 1e-4], |out| {
                reduce(reduction, &input, shape, out, &lease().context())
            });
        }
    });
}

#[test]
fn picks_and_mixes() {
    for_seeds(150, |random| {
        let (most_inner, count, taps) =
            (random.pick(&[1, 2, 9, 70, 700]), random.size(0..=90), random.size(1..=4));
        let shape @ [outer, axis, inner] =
            [random.size(0..=5), random.size(1..=30), random.size(0..=most_inner)];
        let (input, weights) =
            (random.floats(outer * axis * inner, 1.0), random.floats(count * taps, 1.0));
        let picked = Vec::from_iter((0..count * taps).map(|_| random.size(0..=axis - 1)));
        let source = |[i, term, k]: [usize; 3]| (i * axis + picked[term]) * inner + k;

        let term = |at: [usize; 3]| f64::from(input[source(at)]) * f64::from(weights[at[1]]);
        let sum = |[i, j, k]: [usize; 3]| (0..taps).map(|tap| term([i, j * taps + tap, k])).sum();
        let (sums, expected) =
            (Blend { taps, indices: &picked, weights: &weights }, indices([outer, count, inner]));
        let expected = Vec::from_iter(expected.map(sum));
        check(shape, &expected, [0.0, 1e-6], |out| {
            blend(&input, shape, sums, out, &lease().context())
        });
        check(shape, &[], [0.0; 2], |_| {
            let sums = Blend { taps, indices: &picked, weights: &widen(&weights) };
            let mut out = vec![f64::NAN; expected.len()];
            blend_doubles(&widen(&input), shape, sums, &mut out, &lease().context());
            assert!(out == expected, "{shape:?} in f64");
        });

        let bytes = random.bytes(input.len());
        let expected =
            Vec::from_iter(indices([outer, picked.len(), inner]).map(|at| bytes[source(at)]));
        check(shape, &[], [0.0; 2], |_| {
            let mut out = vec![0; expected.len()];
            take(&bytes, shape, &picked, &mut out, &lease().context());
            assert!(out == expected, "{shape:?}");
        });
    });
}

#[test]
fn rows_and_columns_taken_at_once() {
    for_seeds(60, |random| {
        let ([height, width], inner) = (random.pair(1..=40), random.pick(&[1, 2, 3, 4, 8, 64]));
        let shape @ [outer, ..] = [random.size(0..=5), height, width, inner];
        let [rows, columns] = [height, width].map(|size| match random.flag() {
            true => Vec::from_iter((0..2 * size).map(|at| at / 2)),
            false => Vec::from_iter((0..random.size(0..=90)).map(|_| random.size(0..=size - 1))),
        });
        let bytes = random.bytes(shape.iter().product());
        let byte = |[slab, row, column, byte]: [usize; 4]| {
            bytes[((slab * height + rows[row]) * width + columns[column]) * inner + byte]
        };
        let expected = Vec::from_iter(indices([outer, rows.len(), columns.len(), inner]).map(byte));
        check(shape, &[], [0.0; 2], |_| {
            let mut out = vec![0; expected.len()];
            take_grid(&bytes, shape, [&rows, &columns], &mut out, &lease().context());
            assert!(out == expected, "{shape:?}");
        });
    });
}

#[test]
fn each_element_taken_twice() {
    for_seeds(60, |random| {
        let ([outer, start], inner) = (random.pair(1..=3), random.pick(&[1, 2, 4, 8]));
        let count = random.pick(&[1, 2, 7, 40, 20_001, 20_002]);
        let mut picked = Vec::from_iter((0..count).map(|at| start + at / 2));
        if random.flag() {
            picked[count - 1] = 0;
        }
        let axis = start + count;
        let bytes = random.bytes(outer * axis * inner);
        let byte = |[slab, at, byte]: [usize; 3]| bytes[(slab * axis + picked[at]) * inner + byte];
        let expected = Vec::from_iter(indices([outer, count, inner]).map(byte));
        check(count, &[], [0.0; 2], |_| {
            let mut out = vec![0; expected.len()];
            take(&bytes, [outer, axis, inner], &picked, &mut out, &lease().context());
            assert!(out == expected, "{outer}×{count}×{inner}");
        });
    });
}
