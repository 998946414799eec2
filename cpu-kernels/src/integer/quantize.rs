//! Between floats and bytes.

use core::ops::Range;

use smallvec::SmallVec;

use crate::context::Context;
use crate::parallel::MEMORY_COST;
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
    pub(crate) fn to_unsigned(self, byte: u8) -> u8 {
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
    fn encode<S: Isa>(self, floats: &[f32], out: &mut [u8]) {
        let (rounder, floats) = (Rounder::<S>::new(self), &floats[..out.len()]);
        for_vectors!(S, out.len(), |lanes| {
            // SAFETY: the lanes lie in both slices.
            unsafe {
                let value = Vector::<S>::load_up_to(floats.as_ptr().add(lanes.start), lanes.len());
                rounder.store(value / self.scale, out.as_mut_ptr().add(lanes.start), lanes.len());
            }
        });
    }
}

/// Rounds half to even, adds the zero point and saturates. NaN becomes the lowest number.
#[derive(Clone, Copy)]
pub(super) struct Rounder<S: Isa> {
    lowest: Vector<S>,
    highest: Vector<S>,
    zero_point: Vector<S>,
}

impl<S: Isa> Rounder<S> {
    #[inline(always)]
    pub(super) fn new(to: Quantization) -> Self {
        let below = f32::from(to.byte_type.to_unsigned(to.zero_point));
        let (lowest, highest) = (Vector::splat(-below), Vector::splat(255.0 - below));
        Self { lowest, highest, zero_point: Vector::splat(to.zero_point.into()) }
    }

    /// Stores the bytes for the first `count` lanes of `steps`.
    ///
    /// # Safety
    /// `to` is writable for that many bytes, which are no more than the lanes.
    #[inline(always)]
    pub(super) unsafe fn store(self, steps: Vector<S>, to: *mut u8, count: usize) {
        // Adding 1.5·2²³ rounds a float and leaves the integer in its lowest bits.
        let bits =
            self.lowest.at_least(steps).at_most(self.highest) + 12_582_912.0 + self.zero_point;
        // SAFETY: the caller vouches for the bytes.
        unsafe { S::store_low_bytes(bits, to, count) }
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

/// [`Codes`] with their constants in registers.
#[derive(Clone, Copy)]
struct Decoder<S: Isa> {
    bytes: *const u8,
    flip: u8,
    zero_point: Vector<S>,
    scale: Vector<S>,
}

impl<S: Isa> Decoder<S> {
    /// For the bytes in `range`.
    #[inline(always)]
    fn new(codes: Codes, range: Range<usize>) -> Self {
        let Quantization { scale, zero_point, byte_type } = codes.quantization;
        Self {
            bytes: codes.bytes[range].as_ptr(),
            flip: byte_type.to_unsigned(0),
            zero_point: Vector::splat(byte_type.to_unsigned(zero_point).into()),
            scale: Vector::splat(scale),
        }
    }

    /// # Safety
    /// The lanes are at most a vector's, and count within the range.
    #[inline(always)]
    unsafe fn read(self, lanes: Range<usize>) -> Vector<S> {
        // SAFETY: the caller vouches for the bytes.
        let codes = unsafe { S::load_bytes(self.bytes.add(lanes.start), lanes.len(), self.flip) };
        (codes - self.zero_point) * self.scale
    }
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
pub fn quantize(input: &[f32], to: Quantization, out: &mut [u8], context: &Context) {
    let level = Level::current();
    for_chunks(
        input.len(),
        out,
        &|start, out| vectorized!(level, |S| to.encode::<S>(&input[start..], out)),
        context,
    );
}

/// Writes the float that each byte stands for.
pub fn dequantize(input: Codes, out: &mut [f32], context: &Context) {
    let level = Level::current();
    for_chunks(
        input.bytes.len(),
        out,
        &|start, out| {
            vectorized!(level, |S| decode::<S>(input, None, start, out));
        },
        context,
    );
}

/// Dequantises, combines, activates and quantises in one pass, with the very result of the four.
pub fn requantize(
    input: Codes,
    combine: Option<Combine>,
    activation: Activation,
    to: Quantization,
    out: &mut [u8],
    context: &Context,
) {
    if let Some(Combine::Add(other) | Combine::Mul(other)) = combine {
        assert_eq!(other.bytes.len(), out.len(), "the operands differ in length");
    } else if activation != Activation::None && out.len() > CHUNK {
        let (bytes, mut table) = (&core::array::from_fn::<_, 256, _>(|byte| byte as u8), [0; 256]);
        requantize(Codes { bytes, ..input }, None, activation, to, &mut table, context);
        return for_chunks(
            input.bytes.len(),
            out,
            &|start, out| {
                for (out, &byte) in out.iter_mut().zip(&input.bytes[start..]) {
                    *out = table[usize::from(byte)];
                }
            },
            context,
        );
    }
    let level = Level::current();
    for_chunks(
        input.bytes.len(),
        out,
        &|start, out| {
            if activation == Activation::None {
                return vectorized!(level, |S| {
                    let (rounder, scale) = (Rounder::<S>::new(to), Vector::<S>::splat(to.scale));
                    let (range, out) = (start..start + out.len(), out.as_mut_ptr());
                    for_combined::<S>(
                        input,
                        combine,
                        range,
                        #[inline(always)]
                        |lanes, value| {
                            // SAFETY: the lanes lie in `out`.
                            unsafe {
                                rounder.store(value / scale, out.add(lanes.start), lanes.len())
                            }
                        },
                    );
                });
            }
            let mut floats = [0.0; CHUNK];
            for (start, out) in (start..).step_by(CHUNK).zip(out.chunks_mut(CHUNK)) {
                vectorized!(level, |S| decode::<S>(
                    input,
                    combine,
                    start,
                    &mut floats[..out.len()]
                ));
                let first = floats.as_mut_ptr();
                // SAFETY: the floats are this task's own.
                unsafe {
                    unary::apply(level, Unary::Activation(activation), first, first, out.len())
                };
                vectorized!(level, |S| to.encode::<S>(&floats, out));
            }
        },
        context,
    );
}

/// Fills `out` with the combined numbers from `start` on.
#[inline(always)]
fn decode<S: Isa>(input: Codes, combine: Option<Combine>, start: usize, out: &mut [f32]) {
    let (range, out) = (start..start + out.len(), out.as_mut_ptr());
    for_combined::<S>(
        input,
        combine,
        range,
        #[inline(always)]
        |lanes, value| {
            // SAFETY: the lanes lie in `out`.
            unsafe { value.store_up_to(out.add(lanes.start), lanes.len()) }
        },
    );
}

/// Calls `take` with each vector of the combined numbers in `range`, and its lanes within that.
#[inline(always)]
fn for_combined<S: Isa>(
    input: Codes,
    combine: Option<Combine>,
    range: Range<usize>,
    take: impl Fn(Range<usize>, Vector<S>),
) {
    let (x, length) = (Decoder::<S>::new(input, range.clone()), range.len());
    // SAFETY: the lanes count within the range.
    unsafe {
        match combine {
            None => for_vectors!(S, length, |lanes| take(lanes.clone(), x.read(lanes))),
            Some(Combine::Add(y)) => {
                let y = Decoder::<S>::new(y, range);
                for_vectors!(S, length, |it| take(it.clone(), x.read(it.clone()) + y.read(it)));
            }
            Some(Combine::Mul(y)) => {
                let y = Decoder::<S>::new(y, range);
                for_vectors!(S, length, |it| take(it.clone(), x.read(it.clone()) * y.read(it)));
            }
        }
    }
}

/// Spreads the range of `input`, widened to include zero, over unsigned bytes, as ONNX's
/// `DynamicQuantizeLinear` does.
///
/// An input of only zeros gets a scale of one. NaN has no part in the range and becomes byte 0.
pub fn dynamic_quantize(input: &[f32], out: &mut [u8], context: &Context) -> Quantization {
    let level = Level::current();
    let mut ranges = SmallVec::<[_; 1]>::from_elem([0.0; 2], input.len().div_ceil(CHUNK));
    context.for_rows(
        &mut ranges,
        1,
        input.len().saturating_mul(MEMORY_COST / 2),
        &|chunks, ranges, _| {
            for (range, chunk) in ranges.iter_mut().zip(input[chunks.start * CHUNK..].chunks(CHUNK))
            {
                *range = vectorized!(level, |S| range_with_zero::<S>(chunk));
            }
        },
    );
    let [min, max] = ranges
        .iter()
        .fold([0.0_f32; 2], |[min, max], range| [min.min(range[0]), max.max(range[1])]);
    let scale = if max == min { 1.0 } else { (max - min) / 255.0 };
    let (from_zero, mut zero_point) =
        (Quantization { scale, zero_point: 0, byte_type: ByteType::U8 }, [0]);
    quantize(&[-min], from_zero, &mut zero_point, context);
    let quantization = Quantization { zero_point: zero_point[0], ..from_zero };
    quantize(input, quantization, out, context);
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
fn for_chunks<T: Send>(
    length: usize,
    out: &mut [T],
    task: &(dyn Fn(usize, &mut [T]) + Sync),
    context: &Context,
) {
    assert_eq!(length, out.len(), "the input and the output differ in length");
    context.for_rows(out, CHUNK, length.saturating_mul(MEMORY_COST), &|chunks, out, _| {
        task(chunks.start * CHUNK, out)
    });
}
