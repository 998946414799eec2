//! Conversions of 16-bit floats.

use super::*;
use crate::{Half, narrow_to_halves, round_to_halves, widen_halves};

const FORMATS: [(Half, i32); 2] = [(Half::F16, 10), (Half::Bf16, 7)];

/// The number that a code stands for, were the last exponent like any other.
fn finite_value(code: u16, fraction_bits: i32) -> f64 {
    let (exponent, fraction) =
        (i32::from(code & 0x7fff) >> fraction_bits, i32::from(code) % (1 << fraction_bits));
    let (bias, leading) =
        ((1 << (14 - fraction_bits)) - 1, i32::from(exponent > 0) << fraction_bits);
    let magnitude =
        f64::from(leading + fraction) * 2f64.powi(exponent.max(1) - bias - fraction_bits);
    if code < 0x8000 { magnitude } else { -magnitude }
}

fn infinity(fraction_bits: i32) -> u16 {
    0x7fff >> fraction_bits << fraction_bits
}

fn value(code: u16, fraction_bits: i32) -> f64 {
    match (code & 0x7fff).cmp(&infinity(fraction_bits)) {
        core::cmp::Ordering::Less => finite_value(code, fraction_bits),
        core::cmp::Ordering::Equal => finite_value(code, fraction_bits) * f64::INFINITY,
        core::cmp::Ordering::Greater => f64::NAN,
    }
}

fn narrowed(format: Half, floats: &[f32], out: &mut [f32]) {
    let mut codes = vec![0xdead; floats.len()];
    narrow_to_halves(format, floats, &mut codes, &lease().context());
    out.iter_mut().zip(codes).for_each(|(out, code)| *out = code.into());
}

#[test]
fn every_code_widens_and_comes_back() {
    // Twice over, which is enough work for several threads.
    let codes = Vec::from_iter((0..=u16::MAX).cycle().take((2 << 16) + 3));
    let bytes =
        Vec::from_iter(core::iter::once(0).chain(codes.iter().flat_map(|code| code.to_le_bytes())));
    for (format, fraction_bits) in FORMATS {
        let value = |&code: &u16| value(code, fraction_bits);
        let widen = |out: &mut [f32]| widen_halves(format, &bytes[1..], out, &lease().context());
        check(format, &Vec::from_iter(codes.iter().map(value)), [0.0; 2], widen);
        check(format, &Vec::from_iter(codes.iter().map(|&code| code.into())), [0.0; 2], |out| {
            widen(out);
            narrowed(format, &Vec::from(&*out), out);
        });
    }
}

#[test]
fn floats_round_to_the_nearest_with_ties_to_even() {
    for (format, fraction_bits) in FORMATS {
        let infinity = infinity(fraction_bits);
        let nan_with_low_payload = f32::from_bits(f32::INFINITY.to_bits() + 1);
        let mut cases = vec![
            (f32::MAX, infinity),
            (f32::from_bits(1), 0),
            (nan_with_low_payload, infinity + 1),
        ];
        for code in (0..infinity).flat_map(|code| [code, code | 0x8000]) {
            let tie = finite_value(code, fraction_bits)
                .midpoint(finite_value(code + 1, fraction_bits)) as f32;
            let [below, above] = [tie.to_bits() - 1, tie.to_bits() + 1].map(f32::from_bits);
            cases.extend([(below, code), (tie, code.next_multiple_of(2)), (above, code + 1)]);
        }
        let (floats, codes): (Vec<_>, Vec<_>) =
            cases.into_iter().map(|(float, code)| (float, f64::from(code))).unzip();
        check(format, &codes, [0.0; 2], |out| narrowed(format, &floats, out));

        let numbers = Vec::from_iter(codes.iter().map(|&code| value(code as u16, fraction_bits)));
        check(format, &numbers, [0.0; 2], |out| {
            round_to_halves(format, &floats, out, &lease().context())
        });
    }
}
