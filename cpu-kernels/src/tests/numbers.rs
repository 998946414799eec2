//! The kernels for other types than `f32`.

use pulp::bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::*;
use crate::Number::{self, *};
use crate::{Numbers, map_words, matmul_wide};

const NUMBERS: [Number; 10] = [F64, F32, I64, I32, I16, I8, U64, U32, U16, U8];

fn word_of(number: Number, bytes: &[u8]) -> i64 {
    let unsigned = bytes.iter().rev().fold(0, |word, &byte| word << 8 | i64::from(byte));
    let spare = 64 - 8 * bytes.len();
    match number {
        F32 => f64::from(f32::from_bits(unsigned as u32)).to_bits() as i64,
        I32 | I16 | I8 => unsigned << spare >> spare,
        _ => unsigned,
    }
}

fn bytes_of(number: Number, word: i64) -> Vec<u8> {
    let word = if number == F32 { (f64::from_bits(word as u64) as f32).to_bits().into() } else { word };
    word.to_le_bytes()[..number.size()].to_vec()
}

#[test]
fn words_of_every_type_and_layout() {
    for_seeds(300, |random| {
        let most = random.pick(&[3, 9, 50]);
        let (shape, number) = ([0, 1, 1].map(|least| random.size(least..=most)), random.pick(&NUMBERS));
        let operands = Vec::from_iter((0..random.size(1..=3)).map(|_| {
            let (view, number) = (random.view(&shape, true), random.pick(&NUMBERS));
            // Without a byte of all ones in either place that an exponent has, there is no NaN, whose bits may change.
            let bytes = random.bytes(1 + view.data.len() * number.size()).into_iter().map(|byte| byte & 0xdf);
            (number, Vec::from_iter(bytes), view)
        }));
        let mix = |words: &mut dyn Iterator<Item = i64>| words.fold(0, |all, word| all >> 1 ^ word) & !(1 << 61);
        let (out_strides, order) = match random.flag() {
            true => ([shape[1] * shape[2], shape[2], 1], [0, 1, 2]),
            false => ([shape[1] * shape[2], 1, shape[1]], [0, 2, 1]),
        };
        let expected = Vec::from_iter(indices(order.map(|axis| shape[axis])).flat_map(|index| {
            let mut words = operands.iter().map(|(number, bytes, view)| {
                let offset = view.offset(&order.map(|axis| index[axis]));
                word_of(*number, &bytes[1 + offset * number.size()..][..number.size()])
            });
            bytes_of(number, mix(&mut words))
        }));
        let views = Vec::from_iter(operands.iter().map(|(number, bytes, view)| Numbers {
            number: *number,
            bytes: &bytes[1..],
            strides: &view.strides,
        }));
        let function = |blocks: &[&[i64]], out: &mut [i64]| {
            out.iter_mut().enumerate().for_each(|(at, out)| *out = mix(&mut blocks.iter().map(|block| block[at])));
        };
        for threads in [1, 5] {
            let mut out = vec![0xff; expected.len()];
            on_threads(threads, || map_words(&shape, &views, &function, number, &mut out, &out_strides));
            assert!(out == expected, "{shape:?} to {number:?}, {threads} threads");
        }
    });
}

/// The terms of a sum are taken in order, so even floats must agree exactly.
fn check_product<T: Pod + PartialEq + Send + Sync>(
    number: Number,
    draw: fn(&mut Random) -> T,
    add_product: fn(T, T, T) -> T,
) {
    for_seeds(40, |random| {
        let sizes @ [m, k, n] =
            random.pick(&[[9, 9, 19], [300, 40, 30], [20, 600, 30]]).map(|most| random.size(0..=most));
        let [left, right, dirty] = [m * k, k * n, m * n].map(|count| Vec::from_iter((0..count).map(|_| draw(random))));
        let sum =
            |[i, j]: [usize; 2]| (0..k).fold(T::zeroed(), |sum, p| add_product(sum, left[i * k + p], right[p * n + j]));
        let expected = Vec::from_iter(indices([m, n]).map(sum));
        for (level, threads) in Level::available().into_iter().flat_map(|level| [(level, 1), (level, 5)]) {
            let mut out = dirty.clone();
            on_threads(threads, || {
                FORCED_LEVEL.set(Some(level));
                matmul_wide(number, cast_slice(&left), cast_slice(&right), sizes, cast_slice_mut(&mut out));
            });
            assert!(out == expected, "{number:?} {sizes:?} on {level:?}, {threads} threads");
        }
    });
}

#[test]
fn wide_products() {
    check_product(F64, |random| f64::from(random.bits()) / 3e9 - 0.7, |sum, a, b| sum + a * b);
    check_product(I64, |random| i64::from(random.bits()) * -77_777, |sum, a, b| sum.wrapping_add(a.wrapping_mul(b)));
    check_product(I32, |random| random.bits().cast_signed(), |sum, a, b| sum.wrapping_add(a.wrapping_mul(b)));
}
