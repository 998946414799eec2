//! The kernels for other types than `f32`.

use pulp::bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::*;
use crate::Wide::{self, *};
use crate::{Elements, map_runs, matmul_wide};

#[test]
fn runs_of_every_size_and_layout() {
    for_seeds(300, |random| {
        let most = random.pick(&[3, 9, 50]);
        let (shape, size) =
            ([0, 1, 1].map(|least| random.size(least..=most)), random.pick(&[1, 2, 4, 8]));
        let operands = Vec::from_iter((0..random.size(1..=3)).map(|_| {
            let (view, size) = (random.view(&shape, true), random.pick(&[1, 2, 4, 8]));
            (size, random.bytes(1 + view.data.len() * size), view.strides)
        }));
        let views = Vec::from_iter(operands.iter().map(|(size, bytes, strides)| Elements {
            size: *size,
            bytes: &bytes[1..],
            strides,
        }));
        let hash = |element_of: &dyn Fn(usize) -> Vec<u8>| {
            let bytes = (0..views.len()).flat_map(element_of);
            bytes
                .fold(7_u64, |hash, byte| hash.wrapping_mul(257).wrapping_add(byte.into()))
                .to_le_bytes()
        };
        let (out_strides, order) = match random.flag() {
            true => ([shape[1] * shape[2], shape[2], 1], [0, 1, 2]),
            false => ([shape[1] * shape[2], 1, shape[1]], [0, 2, 1]),
        };
        let expected = Vec::from_iter(indices(order.map(|axis| shape[axis])).flat_map(|index| {
            let element_of = |operand: usize| {
                let Elements { size, bytes, strides } = views[operand];
                let offset: usize = (0..3).map(|axis| index[axis] * strides[order[axis]]).sum();
                bytes[offset * size..][..size].to_vec()
            };
            hash(&element_of).into_iter().take(size)
        }));
        let function = |runs: &[&[u8]], out: &mut [u8]| {
            for (at, out) in out.chunks_mut(size).enumerate() {
                let element_of = |operand: usize| {
                    runs[operand].chunks(views[operand].size).nth(at).unwrap().to_vec()
                };
                out.copy_from_slice(&hash(&element_of)[..size]);
            }
        };
        for threads in [1, 5] {
            let mut out = vec![0xff; expected.len()];
            on_threads(threads, || {
                map_runs(
                    &shape,
                    &views,
                    &function,
                    size,
                    &mut out,
                    &out_strides,
                    &lease().context(),
                )
            });
            assert!(out == expected, "{shape:?}, {threads} threads");
        }
    });
}

/// The terms of a sum are taken in order, so even floats must agree exactly.
fn check_product<T: Pod + PartialEq + Send + Sync>(
    number: Wide,
    draw: fn(&mut Random) -> T,
    add_product: fn(Level, T, T, T) -> T,
) {
    for_seeds(40, |random| {
        let sizes @ [m, k, n] = random
            .pick(&[[9, 9, 19], [300, 40, 30], [20, 600, 30]])
            .map(|most| random.size(0..=most));
        let [left, right, dirty] =
            [m * k, k * n, m * n].map(|count| Vec::from_iter((0..count).map(|_| draw(random))));
        for (level, threads) in Level::available().flat_map(|level| [(level, 1), (level, 5)]) {
            let sum = |[i, j]: [usize; 2]| {
                (0..k).fold(T::zeroed(), |sum, p| {
                    add_product(level, sum, left[i * k + p], right[p * n + j])
                })
            };
            let expected = Vec::from_iter(indices([m, n]).map(sum));
            let mut out = dirty.clone();
            on_threads(threads, || {
                FORCED_LEVEL.set(Some(level));
                matmul_wide(
                    number,
                    cast_slice(&left),
                    cast_slice(&right),
                    sizes,
                    cast_slice_mut(&mut out),
                    &lease().context(),
                );
            });
            assert!(out == expected, "{number:?} {sizes:?} on {level:?}, {threads} threads");
        }
    });
}

#[test]
fn wide_products() {
    check_product(
        F64,
        |random| f64::from(random.bits()) / 3e9 - 0.7,
        |level, sum, a, b| {
            if level.name().starts_with("avx") { a.mul_add(b, sum) } else { sum + a * b }
        },
    );
    check_product(
        I64,
        |random| i64::from(random.bits()) * -77_777,
        |_, sum, a, b| sum.wrapping_add(a.wrapping_mul(b)),
    );
    check_product(
        I32,
        |random| random.bits().cast_signed(),
        |_, sum, a, b| sum.wrapping_add(a.wrapping_mul(b)),
    );
}
