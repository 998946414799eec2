//! Between floats and bytes: plain loops, for the compiler to vectorise.

use alloc::vec;

use crate::parallel::{self, MEMORY_COST};
use crate::simd::{Isa, Level, Vector, for_vectors, vectorized};
use crate::{Activation, Unary, unary};

/// The elements that are taken at one go, and stay in the first-level cache.
const CHUNK: usize = 2048;

/// What a byte means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteType {
    /// -128 to 127.
    I8,
    /// 0 to 255.
    U8,
}

impl ByteType {
    /// Adds 128 to a signed byte. Doing so to its zero point too leaves their difference as it was.
    #[inline(always)]
    pub(super) fn to_unsigned(self, byte: u8) -> u8 {
        byte ^ if self == Self::I8 { 0x80 } else { 0 }
    }

    /// Takes 128 from an unsigned byte.
    #[inline(always)]
    pub(super) fn to_signed(self, byte: u8) -> i8 {
        (self.to_unsigned(byte) ^ 0x80).cast_signed()
    }
}

/// A byte q stands for `(q - zero_point) · scale`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantization {
    /// The distance between neighbouring bytes.
    pub scale: f32,
    /// The byte that stands for zero.
    pub zero_point: u8,
    /// What the bytes and the zero point mean.
    pub byte_type: ByteType,
}

impl Quantization {
    #[inline(always)]
    pub(super) fn rounder(self) -> Rounder {
        let below = self.byte_type.to_unsigned(self.zero_point);
        Rounder { lowest: -f32::from(below), highest: f32::from(u8::MAX - below), zero_point: self.zero_point }
    }

    #[inline(always)]
    fn encode(self, floats: &[f32], out: &mut [u8]) {
        let rounder = self.rounder();
        out.iter_mut().zip(floats).for_each(|(out, float)| *out = rounder.round(float / self.scale));
    }

    /// Calls `apply` with each float of `out` and the number that the byte at its position stands for.
    #[inline(always)]
    fn decode(self, bytes: &[u8], out: &mut [f32], apply: impl Fn(&mut f32, f32)) {
        let value = |byte| i32::from(self.byte_type.to_unsigned(byte));
        let zero = value(self.zero_point);
        out.iter_mut().zip(bytes).for_each(|(out, &byte)| apply(out, (value(byte) - zero) as f32 * self.scale));
    }
}

/// Rounds half to even, adds the zero point and saturates. NaN becomes the lowest number.
#[derive(Clone, Copy)]
pub(super) struct Rounder {
    lowest: f32,
    highest: f32,
    zero_point: u8,
}

impl Rounder {
    #[inline(always)]
    pub(super) fn round(self, steps: f32) -> u8 {
        // Adding 1.5·2²³ rounds a float and leaves the integer in its lowest bits.
        const ROUNDER: f32 = 12_582_912.0;
        let steps = if steps > self.lowest { steps } else { self.lowest };
        let steps = if steps < self.highest { steps } else { self.highest };
        ((steps + ROUNDER).to_bits() as u8).wrapping_add(self.zero_point)
    }
}

/// Bytes, and the numbers that they stand for.
#[derive(Clone, Copy, Debug)]
pub struct Codes<'a> {
    /// The elements.
    pub bytes: &'a [u8],
    /// Their meaning.
    pub quantization: Quantization,
}

/// What [`requantize`] does with a second operand of the same length.
#[derive(Clone, Copy, Debug)]
pub enum Combine<'a> {
    /// Adds it.
    Add(Codes<'a>),
    /// Multiplies by it.
    Mul(Codes<'a>),
}

/// Writes the byte that is nearest to each float.
pub fn quantize(input: &[f32], to: Quantization, out: &mut [u8]) {
    let level = Level::current();
    for_chunks(input.len(), out, &|start, out| vectorized!(level, |S| to.encode(&input[start..], out)));
}

/// Writes the float that each byte stands for.
pub fn dequantize(input: Codes, out: &mut [f32]) {
    let level = Level::current();
    for_chunks(input.bytes.len(), out, &|start, out| {
        vectorized!(level, |S| input.quantization.decode(&input.bytes[start..], out, |out, value| *out = value));
    });
}

/// Dequantises, combines, activates and quantises in one pass, with the very result of the four.
pub fn requantize(input: Codes, combine: Option<Combine>, activation: Activation, to: Quantization, out: &mut [u8]) {
    if let Some(Combine::Add(other) | Combine::Mul(other)) = combine {
        assert_eq!(other.bytes.len(), out.len(), "the operands differ in length");
    }
    let level = Level::current();
    for_chunks(input.bytes.len(), out, &|start, out| {
        let mut floats = [0.0; CHUNK];
        for (start, out) in (start..).step_by(CHUNK).zip(out.chunks_mut(CHUNK)) {
            let floats = &mut floats[..out.len()];
            vectorized!(level, |S| {
                input.quantization.decode(&input.bytes[start..], floats, |out, value| *out = value);
                match combine {
                    Some(Combine::Add(b)) => b.quantization.decode(&b.bytes[start..], floats, |a, b| *a += b),
                    Some(Combine::Mul(b)) => b.quantization.decode(&b.bytes[start..], floats, |a, b| *a *= b),
                    None => {}
                }
            });
            if activation != Activation::None {
                let first = floats.as_mut_ptr();
                // SAFETY: the floats are this task's own.
                unsafe { unary::apply(level, Unary::Activation(activation), first, first, floats.len()) };
            }
            vectorized!(level, |S| to.encode(floats, out));
        }
    });
}

/// Spreads the range of `input`, widened to include zero, over unsigned bytes, as ONNX's `DynamicQuantizeLinear` does.
///
/// An input of only zeros gets a scale of one. NaN has no part in the range and becomes byte 0.
pub fn dynamic_quantize(input: &[f32], out: &mut [u8]) -> Quantization {
    let level = Level::current();
    let mut ranges = vec![[0.0; 2]; input.len().div_ceil(CHUNK)];
    parallel::for_rows(&mut ranges, 1, input.len().saturating_mul(MEMORY_COST / 2), &|chunks, ranges| {
        for (range, chunk) in ranges.iter_mut().zip(input[chunks.start * CHUNK..].chunks(CHUNK)) {
            *range = vectorized!(level, |S| range_with_zero::<S>(chunk));
        }
    });
    let [min, max] = ranges.iter().fold([0.0_f32; 2], |[min, max], range| [min.min(range[0]), max.max(range[1])]);
    let scale = if max == min { 1.0 } else { (max - min) / 255.0 };
    let from_zero = Quantization { scale, zero_point: 0, byte_type: ByteType::U8 };
    let quantization = Quantization { zero_point: from_zero.rounder().round(-min / scale), ..from_zero };
    quantize(input, quantization, out);
    quantization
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

/// Calls `task` with parts of `out`, which must have this length, and with where they start.
fn for_chunks<T: Send>(length: usize, out: &mut [T], task: &(dyn Fn(usize, &mut [T]) + Sync)) {
    assert_eq!(length, out.len(), "the input and the output differ in length");
    parallel::for_rows(out, CHUNK, length.saturating_mul(MEMORY_COST), &|chunks, out| task(chunks.start * CHUNK, out));
}
