//! Products with a matrix of codes.

use super::*;
use crate::integer::dot::FORCED_WIDENING;
use crate::{BlockMatrix, Matrix, PackedBlockMatrix, Precision, matmul_blocks};

/// `value` as it is rounded in `block`.
fn rounded(value: f32, block: &[f32]) -> f32 {
    let greatest = block.iter().fold(0.0_f32, |greatest, value| greatest.max(value.abs()));
    (value * (127.0 / greatest)).round_ties_even() * (greatest / 127.0)
}

/// With `widens`, the matrix does without the optional instructions for bytes.
fn pack(matrix: BlockMatrix, widens: bool) -> PackedBlockMatrix {
    FORCED_WIDENING.set(widens);
    PackedBlockMatrix::new(matrix, &lease().context())
}

fn check_product(random: &mut Random, shape @ [m, k, n]: [usize; 3]) {
    let (bits, block_size) = (random.pick(&[2, 4, 4, 8]), random.pick(&[16, 32, 32, 64, 256]));
    let (blocks, middle) = (k.div_ceil(block_size), (1 << (bits - 1)) as f32);
    let (codes, scales) =
        (random.bytes(n * blocks * block_size * bits / 8), random.floats(n * blocks, 1.0 / middle));
    let zero_points = random
        .flag()
        .then(|| Vec::from_iter(random.floats(n * blocks, middle).iter().map(|x| x + middle)));
    let (a, epilogue) = (random.view(&[m, k], true), random.epilogue(n, m * n));
    let (precision, widens) = (random.pick(&[Precision::Floats, Precision::Bytes]), random.flag());

    let element = |[j, p]: [usize; 2]| {
        let (bit, block) = ((j * blocks * block_size + p) * bits, j * blocks + p / block_size);
        let code = (usize::from(codes[bit / 8]) >> (bit % 8)) % (1 << bits);
        (code as f64 - f64::from(zero_points.as_ref().map_or(middle, |all| all[block])))
            * f64::from(scales[block])
    };
    let row = |i: usize| {
        let values = Vec::from_iter((0..k).map(|p| a.at(&[i, p]) as f32));
        let rounded = values
            .chunks(block_size)
            .flat_map(|block| block.iter().map(|&value| rounded(value, block)));
        widen(&if precision == Precision::Bytes { rounded.collect() } else { values.clone() })
    };
    let (left, right) =
        (Vec::from_iter((0..m).map(row)), Vec::from_iter(indices([n, k]).map(element)));
    let expected = epilogue
        .apply(indices([m, n]).map(|[i, j]| (0..k).map(|p| left[i][p] * right[j * k + p]).sum()));

    let (scales, zero_points) = (&misaligned(&scales)[1..], zero_points.as_deref());
    let matrix =
        BlockMatrix { rows: k, cols: n, bits, block_size, codes: &codes, scales, zero_points };
    let a = Matrix {
        data: &a.data,
        rows: m,
        cols: k,
        row_stride: a.strides[0],
        col_stride: a.strides[1],
    };
    check((shape, bits, block_size, precision), &expected, [1e-5, 1e-6 + 2e-7 * k as f64], |out| {
        let (packed, mut unpacked) =
            (pack(matrix, widens), (vec![0; codes.len()], vec![0; scales.len()]));
        matmul_blocks(a, &packed, precision, &epilogue.borrow(), out, &lease().context());
        for j in 0..n {
            packed.unpack_codes(j, &mut unpacked.0[j * codes.len() / n..][..codes.len() / n]);
            packed.unpack_scales(j, &mut unpacked.1[j * scales.len() / n..][..scales.len() / n]);
        }
        assert!(unpacked.0 == codes && unpacked.1 == scales);
    });
}

#[test]
fn products_of_odd_sizes() {
    for_seeds(300, |random| {
        let shape = [random.size(0..=25), random.size(0..=150), random.size(0..=140)];
        check_product(random, shape);
    });
}

#[test]
fn products_that_threads_share() {
    for shape in [[1, 1100, 701], [7, 520, 333], [150, 300, 131]] {
        for_seeds(4, |random| check_product(random, shape));
    }
}

#[test]
fn extremes_neither_saturate_nor_hide_nan() {
    let mut a = [[127.0; 64], [-127.0; 64], [0.0; 64], [1.0; 64]];
    a[3][40] = f32::NAN;
    for (bits, precision) in
        [2, 4, 8].into_iter().flat_map(|bits| [(bits, Precision::Floats), (bits, Precision::Bytes)])
    {
        let (codes, scales) = (&vec![u8::MAX; 8 * bits], &1_f32.to_le_bytes());
        let matrix = BlockMatrix {
            rows: 64,
            cols: 1,
            bits,
            block_size: 64,
            codes,
            scales,
            zero_points: Some(&[0.0]),
        };
        let most = f64::from(64 * 127 * ((1 << bits) - 1));
        check((bits, precision), &[most, -most, 0.0, f64::NAN], [0.0; 2], |out| {
            let (a, b) = (Matrix::new(a.as_flattened(), 4, 64), pack(matrix, true));
            matmul_blocks(a, &b, precision, &Epilogue::default(), out, &lease().context());
        });
    }
}
