//! Integer products and quantisation.

use super::*;
use crate::{ByteType, PackedI8Matrix, Quantization, QuantizedMatrix, dynamic_quantize, matmul_i8, matmul_i8_scaled};

#[test]
fn products_are_exact() {
    for_seeds(150, |random| {
        let most = random.pick(&[3, 20, 70, 200]);
        let ([m, k], n, byte_type) =
            (random.pair(0..=most), random.size(0..=2 * most), random.pick(&[ByteType::I8, ByteType::U8]));
        let (row_stride, layout, zero_count) =
            (k + random.size(0..=3), random.view(&[k, n], false), random.pick(&[0, 1, n]));
        let (mut data, mut weights, zero_points) =
            (random.bytes(m * row_stride), random.bytes(layout.data.len()), random.bytes(zero_count));
        if random.size(0..=4) == 0 {
            // The extremes, at which a sum of two products overflows 16 bits.
            data.fill(255);
            weights.fill(random.pick(&[0, 127, 128, 255]));
        }
        let a = QuantizedMatrix { data: &data, rows: m, cols: k, row_stride, zero_point: random.bits() as u8 };
        let value = |byte: u8| if byte_type == ByteType::I8 { i32::from(byte.cast_signed()) } else { byte.into() };
        let left = |i, p: usize| i32::from(data[i * row_stride + p]) - i32::from(a.zero_point);
        let right = |p, j| {
            value(weights[layout.offset(&[p, j])])
                - if zero_count == 0 { 0 } else { value(zero_points[j % zero_count]) }
        };
        let sums: Vec<i32> = indices([m, n]).map(|[i, j]| (0..k).map(|p| left(i, p) * right(p, j)).sum()).collect();

        let scale_count = random.pick(&[1, n]);
        let (scales, epilogue) = (random.floats(scale_count, 1e-5), random.epilogue(n, m * n));
        let scaled = sums.iter().zip(scales.iter().cycle()).map(|(&sum, &scale)| f64::from(sum) * f64::from(scale));
        check([m, k, n], &epilogue.apply(scaled), [1e-5, 1e-6], |out| {
            let b = PackedI8Matrix::new(&weights, byte_type, k, n, layout.strides[0], layout.strides[1], &zero_points);
            let mut exact = vec![-1; m * n];
            matmul_i8(a, &b, &mut exact);
            assert!(exact == sums, "{m}×{k}×{n}");
            matmul_i8_scaled(a, &b, &scales, &epilogue.borrow(), out);
        });
    });
}

#[test]
fn quantisation_follows_the_formula() {
    for_seeds(60, |random| {
        let most = random.pick(&[2, 70, 400_000]);
        let (length, offset) = (random.size(0..=most), random.pick(&[0.0, 0.3, 2.0, -2.0]));
        let mut input: Vec<f32> = random.floats(length, 1.0).iter().map(|x| x + offset).collect();
        if random.flag() {
            // With a scale of one, these are ties.
            input = (0..length).map(|index| (index % 511) as f32 / 2.0 - 101.0).collect();
        }
        let (min, max) = input.iter().fold((0.0_f32, 0.0_f32), |(min, max), &x| (min.min(x), max.max(x)));
        let scale = if min == max { 1.0 } else { (max - min) / 255.0 };
        let zero_point = (-min / scale).round_ties_even() as u8;
        let expected: Vec<u8> =
            input.iter().map(|x| ((x / scale).round_ties_even() + f32::from(zero_point)) as u8).collect();
        check(length, &[], [0.0; 2], |_| {
            let mut out = vec![7; length];
            assert_eq!(dynamic_quantize(&input, &mut out), Quantization { scale, zero_point });
            assert!(out == expected, "{length} floats");
        });
    });
}
