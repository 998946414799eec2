//! Products of floats.

use super::*;
use crate::{Matrix, PackedMatrix, matmul, matmul_packed};

fn matrix(view: &View, rows: usize, cols: usize) -> Matrix<'_> {
    let &[row_stride, col_stride] = view.strides.last_chunk().unwrap();
    Matrix { data: &view.data, rows, cols, row_stride, col_stride }
}

fn check_packed(random: &mut Random, shape @ [m, k, n]: [usize; 3]) {
    let (a, b, epilogue) =
        (random.view(&[m, k], true), random.view(&[k, n], false), random.epilogue(n, m * n));
    let expected = epilogue
        .apply(indices([m, n]).map(|[i, j]| (0..k).map(|p| a.at(&[i, p]) * b.at(&[p, j])).sum()));
    let bytes = misaligned(&b.data);
    check(shape, &expected, [1e-5, 1e-6 + 2e-7 * k as f64], |out| {
        let packed = PackedMatrix::new(&bytes[1..], k, n, b.strides[0], b.strides[1]);
        matmul_packed(matrix(&a, m, k), &packed, &epilogue.borrow(), out);
        for (j, mut column) in vec![vec![0.0; k]; n].into_iter().enumerate() {
            packed.unpack_column(j, &mut column);
            assert!(widen(&column).into_iter().eq((0..k).map(|p| b.at(&[p, j]))));
        }
    });
}

#[test]
fn packed_products_of_odd_sizes() {
    for_seeds(300, |random| {
        let shape = [random.size(0..=30), random.size(0..=40), random.size(0..=140)];
        check_packed(random, shape);
    });
}

#[test]
fn packed_products_in_blocks() {
    for shape in
        [[1, 700, 1301], [3, 3301, 70], [20, 3301, 83], [301, 260, 203], [1000, 17, 91], [9, 0, 5]]
    {
        for_seeds(2, |random| check_packed(random, shape));
    }
}

#[test]
fn batched_products() {
    for_seeds(100, |random| {
        let most = random.pick(&[9, 9, 40, 110]);
        let (batch, [m, k], n) = (random.pair(1..=3), random.pair(0..=most), random.size(0..=most));
        let (a, b) = (
            random.view(&[batch[0], batch[1], m, k], true),
            random.view(&[batch[0], batch[1], k, n], true),
        );
        let sum = |[x, y, i, j]: [usize; 4]| {
            (0..k).map(|p| a.at(&[x, y, i, p]) * b.at(&[x, y, p, j])).sum()
        };
        let expected: Vec<f64> = indices([batch[0], batch[1], m, n]).map(sum).collect();
        check((batch, m, k, n), &expected, [1e-5, 2e-5], |out| {
            matmul(
                &batch,
                matrix(&a, m, k),
                &a.strides[..2],
                matrix(&b, k, n),
                &b.strides[..2],
                out,
            );
        });
    });
}

#[test]
fn fused_activations_keep_nan() {
    for activation in ACTIVATIONS {
        check(activation, &[f64::NAN], [0.0; 2], |out| {
            let (packed, epilogue) = (
                PackedMatrix::new(&[0; 4], 1, 1, 1, 1),
                Epilogue { activation, ..Epilogue::default() },
            );
            out.fill(0.0);
            matmul_packed(Matrix::new(&[f32::NAN], 1, 1), &packed, &epilogue, out);
        });
    }
}

#[test]
#[should_panic(expected = "too few for shape")]
fn strides_that_would_wrap_are_refused() {
    PackedMatrix::new(&[0; 64], 3, 1, usize::MAX / 2 + 1, 1);
}
