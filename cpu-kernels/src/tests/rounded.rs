//! Products and convolutions in rounded integers, against their bounds of error.

use alloc::sync::Arc;

use super::conv::{pads, plain_conv, window};
use super::gemm::matrix;
use super::*;
use crate::conv::Method;
use crate::integer::dot::FORCED_WIDENING;
use crate::{
    Attention, ConvGeometry, ConvInput, ConvMethod, Image, LeftKind, Matrix, PackedConv,
    PackedMatrix, Pads, Rounding, Window, ZeroedRows, attention, conv, matmul_packed,
};

/// Each with the error of a row of results, as a share of that row's norm.
const ROUNDINGS: [(Rounding, f64); 3] =
    [(Rounding::TO_16_BITS, 3e-4), (Rounding::TO_8_BITS, 1.5e-2), (Rounding::TO_4_BITS, 0.1)];

/// What `kernel` writes with each set of instructions that has rounded products. Threads change no bit of it.
fn on_each_cpu(length: usize, kernel: impl Fn(&mut [f32]) + Sync) -> Vec<Vec<f32>> {
    let has_products = |level: &Level| ["avx512", "avx2", "emulated"].contains(&level.name());
    let cpus =
        Level::available().filter(has_products).flat_map(|level| [(level, false), (level, true)]);
    let on_cpu = |(level, lacks_vnni)| {
        let run = || {
            let force = || {
                FORCED_LEVEL.set(Some(level));
                FORCED_WIDENING.set(lacks_vnni);
            };
            force();
            // Attention rounds its keys on the workers.
            #[cfg(feature = "threads")]
            rayon::broadcast(|_| force());
            let mut out = vec![f32::NAN; length];
            kernel(&mut out);
            out
        };
        let [one, more] = [1, 3].map(|threads| on_threads(threads, run));
        assert!(one.iter().zip(more).all(|(a, b)| a.to_bits() == b.to_bits()), "{level:?}");
        one
    };
    cpus.map(on_cpu).collect()
}

#[track_caller]
fn assert_rows_near(
    case: impl Debug,
    results: Vec<Vec<f32>>,
    expected: &[f64],
    width: usize,
    bound: f64,
) {
    for (cpu, found) in results.iter().enumerate() {
        for (row, (found, expected)) in found.chunks(width).zip(expected.chunks(width)).enumerate()
        {
            let error: f64 = widen(found).iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum();
            let size: f64 = expected.iter().map(|it| it * it).sum();
            assert!(
                error <= bound * bound * size,
                "{case:?} on CPU {cpu}: row {row} is off by {}",
                (error / size).sqrt()
            );
        }
    }
}

fn multiply(
    a: Matrix,
    b: &[f32],
    columns: usize,
    rounding: Rounding,
    epilogue: &Epilogue,
) -> Vec<Vec<f32>> {
    let bytes = misaligned(b);
    on_each_cpu(a.rows * columns, |out| {
        let lease = lease();
        let packed = PackedMatrix::rounded(
            &bytes[1..],
            [a.cols, columns],
            [columns, 1],
            rounding,
            LeftKind::Rows,
            &lease.context(),
        );
        assert!(packed.is_rounded());
        matmul_packed(a, &packed, epilogue, out, &lease.context());
    })
}

fn exact_product(a: Matrix, b: &[f32], n: usize) -> Vec<f64> {
    let term =
        |i, j, p| f64::from(a.data[i * a.row_stride + p * a.col_stride]) * f64::from(b[p * n + j]);
    indices([a.rows, n]).map(|[i, j]| (0..a.cols).map(|p| term(i, j, p)).sum()).collect()
}

#[test]
fn products_keep_to_their_bounds() {
    for_seeds(24, |random| {
        let m = random.pick(&[0, 1, 2, 5, 13, 61]);
        let k = random.pick(&[64, 95, 130, 385, 801]) + random.size(0..=2);
        let n = random.size(112..=200);
        let a = random.view(&[m, k], false);
        let b = random.floats(k * n, 1.0);
        let mut epilogue = random.epilogue(n, m * n);
        epilogue.activation = random.pick(&[
            Activation::None,
            Activation::Clip { min: -4.0, max: 9.0 },
            Activation::LeakyRelu { alpha: 0.9 },
        ]);
        let expected = epilogue.apply(exact_product(matrix(&a, m, k), &b, n).into_iter());
        for (rounding, bound) in ROUNDINGS {
            let found = multiply(matrix(&a, m, k), &b, n, rounding, &epilogue.borrow());
            assert_rows_near((m, k, n, rounding), found, &expected, n, 2.0 * bound);
        }
    });
}

#[test]
fn outliers_with_small_weights_and_rows_of_any_size_cost_nothing() {
    for_seeds(4, |random| {
        let sizes = [1.0, 1e-30, 1e30, 0.0, 1e-12, 1e12, 1.0];
        let [m, k, n] = [sizes.len(), random.size(250..=500), 130];
        let mut a = random.floats(m * k, 1.0);
        let mut b = random.floats(k * n, 1.0);
        for channel in (0..k).step_by(50) {
            a[channel..].iter_mut().step_by(k).for_each(|it| *it *= 100.0);
            b[channel * n..][..n].iter_mut().for_each(|it| *it /= 100.0);
        }
        a.chunks_mut(k)
            .zip(sizes)
            .for_each(|(row, size)| row.iter_mut().for_each(|it| *it *= size));
        let a = Matrix::new(&a, m, k);
        for (rounding, bound) in &ROUNDINGS[..2] {
            let found = multiply(a, &b, n, *rounding, &Epilogue::default());
            assert_rows_near(rounding, found, &exact_product(a, &b, n), n, *bound);
        }
    });
}

/// A row that is parallel to a column has the greatest sum that there can be.
#[test]
fn no_sum_overflows() {
    for (k, length) in [(384, 384), (384, 9), (700, 1), (200, 130)] {
        let row = Vec::from_iter((0..k).map(|at| if at < length { -1.0 } else { 0.0 }));
        let b = Vec::from_iter(row.iter().flat_map(|&it| [it, -it].repeat(64)));
        let a = Matrix::new(&row, 1, k);
        for (rounding, bound) in ROUNDINGS {
            let found = multiply(a, &b, 128, rounding, &Epilogue::default());
            // Equal numbers all round the same way, so their errors add up.
            assert_rows_near(
                (k, length, rounding),
                found,
                &exact_product(a, &b, 128),
                128,
                2.0 * bound,
            );
        }
    }
}

#[test]
fn a_row_feels_no_other_and_shows_what_is_not_finite() {
    for_seeds(6, |random| {
        let [m, k, n] = [8, random.size(200..=500), 100];
        let mut a = random.floats(m * k, 1.0);
        let b = random.floats(k * n, 1.0);
        a[k + random.below(k)] = f32::NAN;
        a[2 * k + random.below(k)] = random.pick(&[f32::INFINITY, f32::NEG_INFINITY]);
        for (rounding, _) in ROUNDINGS {
            let [alone, together] = [1, m].map(|rows| {
                multiply(Matrix::new(&a, rows, k), &b, n, rounding, &Epilogue::default())
            });
            for (alone, together) in alone.iter().zip(together) {
                assert_eq!(alone[..], together[..n]);
                assert!(together[n..3 * n].iter().all(|it| !it.is_finite()), "{rounding:?}");
                assert!(together[3 * n..].iter().all(|it| it.is_finite()));
            }
        }
    });
}

#[test]
fn small_matrices_and_those_that_are_not_finite_stay_floats() {
    for (rounding, _) in ROUNDINGS {
        on_each_cpu(0, |_| {
            let is_rounded = |[k, n]: [usize; 2], last: f32| {
                let bytes = misaligned(&[vec![0.3; k * n - 1], vec![last]].concat());
                PackedMatrix::rounded(
                    &bytes[1..],
                    [k, n],
                    [n, 1],
                    rounding,
                    LeftKind::Rows,
                    &lease().context(),
                )
                .is_rounded()
            };
            assert!(
                is_rounded([200, 100], 1.0)
                    && !is_rounded([16, 2000], 1.0)
                    && !is_rounded([2000, 10], 1.0)
            );
            assert!(!is_rounded([200, 100], f32::NAN) && !is_rounded([200, 100], f32::INFINITY));
        });
    }
}

#[test]
fn convolutions_of_every_method_keep_to_their_bounds() {
    const SQUARE: Window = Window { kernel: [3, 3], ..Window::POINT };
    for_seeds(16, |random| {
        let method = random.pick(&[
            Method::Direct,
            Method::Direct,
            Method::Winograd2,
            Method::Winograd4,
            Method::WinogradRows,
        ]);
        let (window, groups) = match method {
            Method::Direct => (window(random), random.size(1..=2)),
            Method::WinogradRows => (Window { stride: [1, 1], ..window(random) }, 1),
            _ => (SQUARE, 1),
        };
        let [channels, out_channels] = random.pair(90..=110).map(|it| it * groups);
        let geometry = ConvGeometry { in_channels: channels, out_channels, groups, window };
        let [height, width] = random.pair(9..=12);
        let pads = pads(random);
        let data = random.floats(2 * height * width * channels, 1.0);
        let image = Image { data: &data, batch: 2, height, width, channels };
        let weights = random.floats(out_channels * geometry.group_inputs() * window.taps(), 1.0);
        let sums = plain_conv(image, &weights, geometry, pads);
        let epilogue = OwnedEpilogue {
            activation: Activation::None,
            ..random.epilogue(out_channels, sums.len())
        };
        let expected = epilogue.apply(sums.into_iter().map(|(sum, _)| sum));
        let bytes = misaligned(&weights);
        for (rounding, bound) in &ROUNDINGS[..2] {
            let found = on_each_cpu(expected.len(), |out| {
                let lease = lease();
                let context = &lease.context();
                let packed = PackedConv::rounded(
                    &bytes[1..],
                    geometry,
                    ConvMethod(method),
                    *rounding,
                    context,
                );
                assert!(packed.is_rounded());
                let direct = || {
                    Arc::new(PackedConv::new(&bytes[1..], geometry, ConvMethod::DIRECT, context))
                };
                conv(
                    ConvInput::Image(image),
                    &packed,
                    &direct,
                    pads,
                    &epilogue.borrow(),
                    out,
                    context,
                );
            });
            // Winograd's method always has 16 bits, whose errors its transforms enlarge.
            let bound = if method == Method::Direct { *bound } else { 1e-3 };
            assert_rows_near((method, geometry, rounding), found, &expected, expected.len(), bound);
        }
    });
}

#[test]
fn attention_keeps_to_its_bound_and_feels_no_hidden_key() {
    for_seeds(6, |random| {
        let [queries, keys] = random.pair(160..=450);
        let shown = keys - random.pick(&[0, 1, 30]);
        let size = random.pick(&[64, 80]);
        let query = random.floats(queries * size, 2.0);
        let key = random.floats(keys * size, 2.0);
        let mut value = random.floats(keys * size, 1.0);
        value[shown * size..].fill(1e30);
        let mut mask = random.floats(keys, 1.0);
        mask[shown..].fill(f32::MIN);
        let strides = [0, 0, size, 1];
        let view = |data| Strided { data, strides: &strides };
        let causal = Vec::from_iter((0..queries).map(|query| 0..shown.min(query + 1)));
        let attend = |visible, rounding| {
            let operands = Attention {
                batch: 1,
                heads: 1,
                key_heads: 1,
                queries,
                keys,
                key_size: size,
                value_size: size,
                query: view(&query),
                key: view(&key),
                value: view(&value),
                mask: Some(Strided { data: &mask, strides: &[0, 0, 0, 1] }),
                mask_replaces: false,
                visible,
                scale: 0.2,
                softcap: None,
                sinks: None,
                zeroed: ZeroedRows::None,
                rounding,
            };
            on_each_cpu(queries * size, |out| {
                attention(&operands, out, &strides, &lease().context())
            })
        };
        let exact = attend(None, None);
        let rounded = attend(None, Some(Rounding::TO_8_BITS));
        assert!(rounded.iter().zip(&exact).all(|(rounded, exact)| rounded != exact));
        assert_rows_near((queries, keys, size), rounded, &widen(&exact[0]), size, 1e-3);
        assert_eq!(attend(Some(&causal), Some(Rounding::TO_8_BITS)), attend(Some(&causal), None));
    });
}

#[test]
fn taps_that_are_skipped_add_nothing() {
    let random = &mut Random(3);
    let window = Window { kernel: [3, 3], stride: [1, 1], dilation: [8, 8] };
    let geometry = ConvGeometry { in_channels: 300, out_channels: 70, groups: 1, window };
    let pads = Pads { begin: [8, 8], end: [8, 8] };
    let data = random.floats(10 * 10 * 300, 1.0);
    let image = Image { data: &data, batch: 1, height: 10, width: 10, channels: 300 };
    let weights = random.floats(70 * 300 * 9, 1.0);
    let expected =
        Vec::from_iter(plain_conv(image, &weights, geometry, pads).into_iter().map(|(sum, _)| sum));
    let bytes = misaligned(&weights);
    for (rounding, bound) in &ROUNDINGS[..2] {
        let found = on_each_cpu(expected.len(), |out| {
            let lease = lease();
            let context = &lease.context();
            let packed =
                PackedConv::rounded(&bytes[1..], geometry, ConvMethod::DIRECT, *rounding, context);
            assert!(packed.is_rounded());
            conv(
                ConvInput::Image(image),
                &packed,
                &|| unreachable!(),
                pads,
                &Epilogue::default(),
                out,
                context,
            );
        });
        assert_rows_near(rounding, found, &expected, 70, *bound);
    }
}
