//! Products of floats.

use super::*;
use crate::simd::{Isa, dispatch};
use crate::{Half, Matrix, PackedMatrix, matmul, matmul_packed};

pub(super) fn matrix(view: &View, rows: usize, cols: usize) -> Matrix<'_> {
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
        let packed =
            PackedMatrix::new(&bytes[1..], k, n, b.strides[0], b.strides[1], &lease().context());
        matmul_packed(matrix(&a, m, k), &packed, &epilogue.borrow(), out, &lease().context());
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

/// A row of zeros keeps a bias of -0.0 only if its terms are skipped.
#[test]
fn zeros_are_skipped_without_a_change_unless_a_weight_is_not_finite() {
    for_seeds(24, |random| {
        let [m, k, n] = [random.size(24..=40), 16 * random.size(4..=60), random.size(128..=300)];
        let mut a = random.floats(m * k, 1.0);
        a.iter_mut().for_each(|number| *number = if *number < 0.4 { 0.0 } else { *number });
        a[..k].fill(0.0);
        a[2 * k - 1] = f32::NAN;
        let mut b = random.floats(k * n, 1.0);
        let is_finite = random.below(4) > 0;
        b[0] = if is_finite { 1.0 } else { f32::INFINITY };
        let epilogue = random.epilogue(n, m * n);
        for level in Level::available() {
            on_threads(1, || {
                FORCED_LEVEL.set(Some(level));
                let lease = lease();
                let packed = PackedMatrix::new(&misaligned(&b)[1..], k, n, n, 1, &lease.context());
                let product = |a: &[f32], epilogue: &Epilogue| {
                    let mut out = vec![7.0; a.len() / k * n];
                    matmul_packed(
                        Matrix::new(a, a.len() / k, k),
                        &packed,
                        epilogue,
                        &mut out,
                        &lease.context(),
                    );
                    out
                };
                // One row at a time is too few to skip anything.
                let by_row = |(row, a): (usize, &[f32])| {
                    let all = epilogue.borrow();
                    product(
                        a,
                        &Epilogue { residual: all.residual.map(|it| &it[row * n..][..n]), ..all },
                    )
                };
                let expected = a.chunks(k).enumerate().flat_map(by_row);
                let is_same = |(a, b): (f32, f32)| a == b || a.is_nan() && b.is_nan();
                assert!(
                    product(&a, &epilogue.borrow()).into_iter().zip(expected).all(is_same),
                    "{level:?}"
                );

                let first =
                    product(&a, &Epilogue { bias: Some(&vec![-0.0; n]), ..Epilogue::default() })[0];
                assert_eq!(first.is_nan(), !is_finite);
                if is_finite && k <= 384 {
                    assert_eq!(first.is_sign_negative(), dispatch!(level, |S| S::SKIPS_ZEROS));
                }
            });
        }
    });
}

/// Numbers of `half`, subnormal ones too, of which the one at `odd` has all the bits of a float.
fn halves(random: &mut Random, half: Half, count: usize, odd: Option<usize>) -> Vec<f32> {
    let (mut bits, mut floats) = (vec![0; count], random.floats(count, 1.0));
    floats.iter_mut().step_by(7).for_each(|float| *float *= 1e-5);
    crate::narrow_to_halves(half, &floats, &mut bits, &lease().context());
    crate::widen_halves(half, pulp::bytemuck::cast_slice(&bits), &mut floats, &lease().context());
    odd.into_iter().for_each(|at| floats[at] = 0.3);
    floats
}

#[test]
fn weights_stay_in_16_bits_if_all_fit_and_give_the_same_bits() {
    for_seeds(40, |random| {
        let [m, k, n] =
            [random.pick(&[1, 2, 3, 4, 7, 50]), random.size(330..=1700), random.size(150..=270)];
        let (half, odd) = (random.pick(&[Half::F16, Half::Bf16]), random.below(4 * k * n));
        let (a, b) =
            (random.floats(m * k, 1.0), halves(random, half, k * n, (odd < k * n).then_some(odd)));
        let [row_stride, col_stride] = random.pick(&[[n, 1], [1, k]]);
        let (a, right) =
            (Matrix::new(&a, m, k), Matrix { data: &b, rows: k, cols: n, row_stride, col_stride });
        for level in Level::available() {
            on_threads(random.size(1..=3), || {
                FORCED_LEVEL.set(Some(level));
                let packed = PackedMatrix::new(
                    &misaligned(&b)[1..],
                    k,
                    n,
                    row_stride,
                    col_stride,
                    &lease().context(),
                );
                let narrows =
                    odd >= k * n && (half == Half::Bf16 || dispatch!(level, |S| S::CONVERTS_F16));
                assert_eq!(packed.half(), narrows.then_some(half));

                let [mut found, mut expected] = [vec![0.0; m * n], vec![1.0; m * n]];
                matmul_packed(a, &packed, &Epilogue::default(), &mut found, &lease().context());
                matmul(&[], a, &[], right, &[], &mut expected, &lease().context());
                assert_eq!(found, expected, "{m}×{k}×{n} of {half:?} on {level:?}");
                for (j, mut column) in vec![vec![0.0; k]; n].into_iter().enumerate() {
                    packed.unpack_column(j, &mut column);
                    assert!(
                        column.into_iter().eq((0..k).map(|p| b[p * row_stride + j * col_stride]))
                    );
                }
            });
        }
    });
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
                &lease().context(),
            );
        });
    });
}

#[test]
fn fused_activations_keep_nan() {
    for activation in ACTIVATIONS {
        check(activation, &[f64::NAN], [0.0; 2], |out| {
            let (packed, epilogue) = (
                PackedMatrix::new(&[0; 4], 1, 1, 1, 1, &lease().context()),
                Epilogue { activation, ..Epilogue::default() },
            );
            out.fill(0.0);
            matmul_packed(
                Matrix::new(&[f32::NAN], 1, 1),
                &packed,
                &epilogue,
                out,
                &lease().context(),
            );
        });
    }
}

#[test]
#[should_panic(expected = "too few for shape")]
fn strides_that_would_wrap_are_refused() {
    PackedMatrix::new(&[0; 64], 3, 1, usize::MAX / 2 + 1, 1, &lease().context());
}
