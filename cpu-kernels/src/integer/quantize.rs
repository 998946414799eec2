//! Quantising floats to unsigned bytes over their own range.

use alloc::vec;

use crate::parallel::{self, MEMORY_COST};
use crate::simd::{Isa, Level, Vector, for_vectors, vectorized};

/// The floats whose range is found at one go.
const CHUNK: usize = 4096;

/// A byte q stands for `(q - zero_point) · scale`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantization {
    /// The distance between neighbouring bytes.
    pub scale: f32,
    /// The byte that stands for zero.
    pub zero_point: u8,
}

/// Spreads the range of `input`, widened to include zero, over the bytes, as ONNX's `DynamicQuantizeLinear` does.
///
/// An input of only zeros gets a scale of one. NaN has no part in the range and becomes byte 0.
pub fn dynamic_quantize(input: &[f32], out: &mut [u8]) -> Quantization {
    assert_eq!(input.len(), out.len(), "the input and the output differ in length");
    let (level, work) = (Level::current(), input.len().saturating_mul(MEMORY_COST));
    let mut ranges = vec![[0.0; 2]; input.len().div_ceil(CHUNK)];
    parallel::for_rows(&mut ranges, 1, work / 2, &|chunks, ranges| {
        for (range, chunk) in ranges.iter_mut().zip(input[chunks.start * CHUNK..].chunks(CHUNK)) {
            *range = vectorized!(level, |S| range_with_zero::<S>(chunk));
        }
    });
    let [min, max] = ranges.iter().fold([0.0_f32; 2], |[min, max], range| [min.min(range[0]), max.max(range[1])]);
    let scale = if max == min { 1.0 } else { (max - min) / 255.0 };
    let zero_point = round_to_byte(-min / scale, 0);
    parallel::for_rows(out, CHUNK, work, &|chunks, out| {
        vectorized!(level, |S| quantize(&input[chunks.start * CHUNK..], Quantization { scale, zero_point }, out));
    });
    Quantization { scale, zero_point }
}

#[inline(always)]
fn range_with_zero<S: Isa>(values: &[f32]) -> [f32; 2] {
    let [mut min, mut max] = [Vector::<S>::splat(0.0); 2];
    for_vectors!(S, values.len(), |lanes| {
        let value = Vector::<S>::read(&values[lanes]);
        (min, max) = (min.at_most(value), max.at_least(value));
    });
    [-(-min).greatest(), max.greatest()]
}

#[inline(always)]
fn quantize(values: &[f32], Quantization { scale, zero_point }: Quantization, out: &mut [u8]) {
    for (out, value) in out.iter_mut().zip(values) {
        *out = round_to_byte(value / scale, zero_point);
    }
}

/// Rounds half to even, adds `zero_point` and saturates, in a form that the compiler vectorises.
#[inline(always)]
fn round_to_byte(value: f32, zero_point: u8) -> u8 {
    // Adding 1.5·2²³ rounds a float and leaves the integer in its lowest bits.
    const ROUNDER: f32 = 12_582_912.0;
    let (lowest, highest) = (-f32::from(zero_point), f32::from(u8::MAX - zero_point));
    let value = if value > lowest { value } else { lowest };
    let value = if value < highest { value } else { highest };
    ((value + ROUNDER).to_bits() as u8).wrapping_add(zero_point)
}
