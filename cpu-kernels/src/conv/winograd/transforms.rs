//! Winograd's transforms along one axis, for `TILE` outputs of a three-tap filter from
//! `SPAN = TILE + 2` inputs.
//!
//! F(2, 3) interpolates at 0, ±1 and ∞. F(4, 3) uses 0, ±A, ±B and ∞: a pair of nearly reciprocal
//! points rounds less than the customary 1 and 2, and costs the same with fused multiply-adds.

use crate::simd::{Isa, Vector};

const A: f32 = 0.625;
const B: f32 = 1.5;
const A2: f32 = A * A;
const B2: f32 = B * B;

#[inline(always)]
pub(super) fn input<S: Isa, const SPAN: usize>(d: [Vector<S>; SPAN]) -> [Vector<S>; SPAN] {
    match *d.as_slice() {
        [d0, d1, d2, d3] => array(&[d0 - d2, d2 + d1, d2 - d1, d3 - d1]),
        [d0, d1, d2, d3, d4, d5] => {
            let (even_a, odd_a) = (d2.mul_add(-B2, d4), d1.mul_add(-B2, d3));
            let (even_b, odd_b) = (d2.mul_add(-A2, d4), d1.mul_add(-A2, d3));
            array(&[
                d0.mul_add(A2 * B2, d2.mul_add(-A2 - B2, d4)),
                odd_a.mul_add(A, even_a),
                odd_a.mul_add(-A, even_a),
                odd_b.mul_add(B, even_b),
                odd_b.mul_add(-B, even_b),
                d1.mul_add(A2 * B2, d3.mul_add(-A2 - B2, d5)),
            ])
        }
        _ => unreachable!(),
    }
}

#[inline(always)]
pub(super) fn filter<S: Isa, const SPAN: usize>([g0, g1, g2]: [Vector<S>; 3]) -> [Vector<S>; SPAN] {
    if SPAN == 4 {
        return array(&[g0, (g0 + g2 + g1) * 0.5, (g0 + g2 - g1) * 0.5, g2]);
    }
    let (even_a, scale_a) = (g2.mul_add(A2, g0), 0.5 / (A2 * (A2 - B2)));
    let (even_b, scale_b) = (g2.mul_add(B2, g0), 0.5 / (B2 * (B2 - A2)));
    array(&[
        g0 * (1.0 / (A2 * B2)),
        g1.mul_add(A, even_a) * scale_a,
        g1.mul_add(-A, even_a) * scale_a,
        g1.mul_add(B, even_b) * scale_b,
        g1.mul_add(-B, even_b) * scale_b,
        g2,
    ])
}

#[inline(always)]
pub(super) fn output<S: Isa, const TILE: usize, const SPAN: usize>(
    m: [Vector<S>; SPAN],
) -> [Vector<S>; TILE] {
    match *m.as_slice() {
        [m0, m1, m2, m3] => array(&[m0 + m1 + m2, m1 - m2 + m3]),
        [m0, m1, m2, m3, m4, m5] => {
            let (even_a, odd_a, even_b, odd_b) = (m1 + m2, m1 - m2, m3 + m4, m3 - m4);
            array(&[
                m0 + even_a + even_b,
                odd_a.mul_add(A, odd_b * B),
                even_a.mul_add(A2, even_b * B2),
                odd_a.mul_add(A2 * A, odd_b.mul_add(B2 * B, m5)),
            ])
        }
        _ => unreachable!(),
    }
}

/// Gives `values` the generic length that they are known to have.
#[inline(always)]
fn array<T: Copy, const N: usize>(values: &[T]) -> [T; N] {
    *values.first_chunk().expect("the lengths match")
}
