//! Conversions between `f32` and the 16-bit floats.
//!
//! They are integer arithmetic without branches, which the compiler vectorises for every
//! instruction set. Unlike the CPUs' own conversions, they bring a signalling NaN back with the
//! bits that it had.

use crate::parallel::{self, MEMORY_COST};
use crate::simd::{Level, vectorized};

/// A format of 16-bit floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Half {
    /// IEEE 754's binary16.
    F16,
    /// The upper half of an `f32`.
    Bf16,
}

/// Converts little-endian 16-bit floats, at any alignment, to `f32`.
pub fn widen_halves(format: Half, bytes: &[u8], out: &mut [f32]) {
    let (halves, []) = bytes.as_chunks() else { panic!("the input ends inside a number") };
    match format {
        Half::F16 => convert(halves, out, |half| widen_f16(u16::from_le_bytes(half).into())),
        Half::Bf16 => {
            convert(halves, out, |half| f32::from_bits(u32::from(u16::from_le_bytes(half)) << 16))
        }
    }
}

/// Rounds to the bits of the nearest 16-bit floats, with ties to even.
pub fn narrow_to_halves(format: Half, floats: &[f32], out: &mut [u16]) {
    match format {
        Half::F16 => convert(floats, out, narrow_to_f16),
        Half::Bf16 => convert(floats, out, narrow_to_bf16),
    }
}

fn convert<A: Copy + Sync, B: Send>(from: &[A], out: &mut [B], function: impl Fn(A) -> B + Sync) {
    assert_eq!(from.len(), out.len(), "the output has the wrong length");
    let level = Level::current();
    parallel::for_rows(out, 1, from.len().saturating_mul(MEMORY_COST), &|range, out| {
        vectorized!(level, |S| for (out, &number) in out.iter_mut().zip(&from[range]) {
            *out = function(number);
        });
    });
}

/// The bits of the fraction that an `f16` lacks.
const F16_SHIFT: u32 = 13;
/// The difference between the exponents' biases, at the place of an `f32`'s exponent.
const F16_REBIAS: u32 = (127 - 15) << 23;
const F16_INFINITY: u32 = 0x7c00;
const F16_LEAST_NORMAL: u32 = 0x0400;
/// The last bit of this `f32` is worth as much as that of a subnormal `f16`.
const SUBNORMAL_BASE: f32 = 0.5;

#[inline(always)]
pub(crate) fn widen_f16(half: u32) -> f32 {
    let (sign, magnitude) = (half & 0x8000, half & 0x7fff);
    let subnormal =
        (f32::from_bits(SUBNORMAL_BASE.to_bits() + magnitude) - SUBNORMAL_BASE).to_bits();
    let normal = (magnitude << F16_SHIFT)
        + if magnitude < F16_INFINITY { F16_REBIAS } else { 2 * F16_REBIAS };
    f32::from_bits(sign << 16 | if magnitude < F16_LEAST_NORMAL { subnormal } else { normal })
}

#[inline(always)]
pub(crate) fn narrow_to_f16(float: f32) -> u16 {
    let (sign, magnitude) = (float.to_bits() >> 16 & 0x8000, float.abs().to_bits());
    let subnormal = (float.abs() + SUBNORMAL_BASE).to_bits().wrapping_sub(SUBNORMAL_BASE.to_bits());
    let normal = shift_rounding(magnitude.wrapping_sub(F16_REBIAS), F16_SHIFT).min(F16_INFINITY);
    let number =
        if magnitude < F16_REBIAS + (F16_LEAST_NORMAL << F16_SHIFT) { subnormal } else { normal };
    let nan = F16_INFINITY | (magnitude >> F16_SHIFT & 0x03ff).max(1);
    (sign | if float.is_nan() { nan } else { number }) as u16
}

#[inline(always)]
fn narrow_to_bf16(float: f32) -> u16 {
    let upper = float.to_bits() >> 16;
    let nan = upper | (upper & 0x7f).max(1);
    (if float.is_nan() { nan } else { shift_rounding(float.to_bits(), 16) }) as u16
}

/// `bits >> shift`, to the nearest with ties to even. A carry out of a float's fraction rightly
/// raises its exponent.
#[inline(always)]
fn shift_rounding(bits: u32, shift: u32) -> u32 {
    bits.wrapping_add((1 << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift
}
