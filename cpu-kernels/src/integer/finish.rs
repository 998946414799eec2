//! What becomes of integer sums while they are still in the cache: plain loops, for the compiler to vectorise.

use alloc::vec::Vec;
use core::ops::Range;

use pulp::bytemuck::{cast_slice, cast_slice_mut};

use super::{CHANNEL_UNIT, Quantization};
use crate::parallel::Shared;
use crate::shape::volume;
use crate::simd::{Level, vectorized};
use crate::{Activation, Epilogue, Unary, unary};

/// Turns sums into the floats `epilogue(sum · scale)`.
#[derive(Clone, Copy, Debug)]
pub struct Rescale<'a> {
    /// One, or one for each channel.
    pub scales: &'a [f32],
    /// What follows the scaling.
    pub epilogue: Epilogue<'a>,
}

/// Where the result of an integer product goes, and in which form.
#[derive(Debug)]
pub enum IntegerOutput<'a> {
    /// The exact sums.
    Sums(&'a mut [i32]),
    /// Floats.
    Floats(Rescale<'a>, &'a mut [f32]),
    /// Those floats, quantised. They are multiplied by the scale's reciprocal rather than divided.
    Bytes(Rescale<'a>, Quantization, &'a mut [u8]),
}

/// The sums of some channels for the output pixels from `top` on. Each row is filled up to whole units.
pub(super) struct Block<'a> {
    pub sums: &'a mut [i32],
    pub top: usize,
    pub channels: Range<usize>,
}

impl Block<'_> {
    fn width(&self) -> usize {
        self.channels.len().next_multiple_of(CHANNEL_UNIT)
    }

    /// Subtracts the product of a row's term and a channel's from each sum.
    pub(super) fn subtract_products(&mut self, level: Level, of_rows: &[i32], of_channels: &[i32]) {
        let (width, of_channels) = (self.width(), units(&of_channels[self.channels.start..]));
        vectorized!(level, |S| {
            for (sums, of_row) in self.sums.chunks_exact_mut(width).zip(of_rows) {
                for (sums, of_channels) in units_mut(sums).iter_mut().zip(of_channels) {
                    let (old, of_channels) = (*sums, *of_channels);
                    *sums = core::array::from_fn(|lane| old[lane].wrapping_sub(of_row.wrapping_mul(of_channels[lane])));
                }
            }
        });
    }
}

pub(super) struct Finisher<'a> {
    level: Level,
    channels: usize,
    /// Absent for bare sums.
    scaling: Option<Scaling<'a>>,
    quantization: Option<Quantization>,
    out: Shared<u8>,
}

/// A [`Rescale`] with a scale and a bias for each channel, and a spare unit of both.
struct Scaling<'a> {
    scales: Vec<f32>,
    bias: Vec<f32>,
    residual: Option<&'a [f32]>,
    activation: Activation,
}

impl<'a> Finisher<'a> {
    /// Checks that the output has this many pixels and channels.
    pub(super) fn new(level: Level, out: IntegerOutput<'a>, [pixels, channels]: [usize; 2]) -> Self {
        let (length, rescale, quantization, out) = match out {
            IntegerOutput::Sums(out) => (out.len(), None, None, cast_slice_mut(out)),
            IntegerOutput::Floats(rescale, out) => (out.len(), Some(rescale), None, cast_slice_mut(out)),
            IntegerOutput::Bytes(rescale, quantization, out) => (out.len(), Some(rescale), Some(quantization), out),
        };
        assert_eq!(length, volume(&[pixels, channels]), "the output has the wrong length");
        let scaling = rescale.map(|Rescale { scales, epilogue }| {
            assert!([1, channels].contains(&scales.len()), "there must be 1 or {channels} scales");
            epilogue.assert_fits(channels, length);
            // Adding minus zero changes no float.
            let (scales, bias) =
                (per_channel(scales, channels), per_channel(epilogue.bias.unwrap_or(&[-0.0]), channels));
            Scaling { scales, bias, residual: epilogue.residual, activation: epilogue.activation }
        });
        Self { level, channels, scaling, quantization, out: Shared::new(out) }
    }

    /// # Safety
    /// The block lies in the output, and no other thread writes that part.
    pub(super) unsafe fn finish(&self, block: Block) {
        let (width, count) = (block.width(), block.channels.len());
        let origin = block.top * self.channels + block.channels.start;
        let starts = (origin..).step_by(self.channels);
        if let Some(scaling) = &self.scaling {
            let floats = cast_slice_mut::<i32, f32>(block.sums);
            vectorized!(self.level, |S| {
                scaling.scale(floats, width, block.channels.start);
                if let Some(residual) = scaling.residual {
                    for (floats, start) in floats.chunks_exact_mut(width).zip(starts.clone()) {
                        floats.iter_mut().zip(&residual[start..][..count]).for_each(|(float, term)| *float += term);
                    }
                }
            });
            if scaling.activation != Activation::None {
                let (function, start) = (Unary::Activation(scaling.activation), floats.as_mut_ptr());
                // SAFETY: the floats are the block's.
                unsafe { unary::apply(self.level, function, start, start, floats.len()) };
            }
        }
        let rows = block.sums.chunks_exact(width).zip(starts);
        vectorized!(self.level, |S| {
            if let Some(quantization) = self.quantization {
                let (rounder, reciprocal) = (quantization.rounder(), quantization.scale.recip());
                for (floats, start) in rows {
                    // SAFETY: the caller vouches for this row.
                    let out = unsafe { core::slice::from_raw_parts_mut(self.out.at(start), count) };
                    write_units(cast_slice(floats), out, |float: f32| rounder.round(float * reciprocal));
                }
            } else {
                for (words, start) in rows {
                    // SAFETY: as above, and the output has four-byte elements.
                    let out =
                        unsafe { core::slice::from_raw_parts_mut(self.out.at(0).cast::<i32>().add(start), count) };
                    write_units(words, out, |word| word);
                }
            }
        });
    }
}

impl Scaling<'_> {
    /// Replaces rows of integers, which start at channel `first`, with floats.
    #[inline(always)]
    fn scale(&self, rows: &mut [f32], width: usize, first: usize) {
        let terms = units(&self.scales[first..][..width]).iter().zip(units(&self.bias[first..]));
        for (unit, (&scales, &bias)) in terms.enumerate() {
            for row in units_mut(rows).chunks_exact_mut(width / CHANNEL_UNIT) {
                for (lane, value) in row[unit].iter_mut().enumerate() {
                    *value = value.to_bits().cast_signed() as f32 * scales[lane] + bias[lane];
                }
            }
        }
    }
}

/// One value or one for each channel, as one for each channel and a spare unit.
pub(super) fn per_channel<T: Copy + Default>(values: &[T], channels: usize) -> Vec<T> {
    let mut all = Vec::with_capacity(channels + CHANNEL_UNIT);
    all.extend(values);
    all.resize(channels + CHANNEL_UNIT, values.first().copied().unwrap_or_default());
    all
}

/// Fills `out` from a row that has been filled up to whole units.
#[inline(always)]
fn write_units<T: Copy, U: Copy + Default>(row: &[T], out: &mut [U], convert: impl Fn(T) -> U) {
    for (unit, out) in units(row).iter().zip(out.chunks_mut(CHANNEL_UNIT)) {
        let mut converted = [U::default(); CHANNEL_UNIT];
        for lane in 0..CHANNEL_UNIT {
            converted[lane] = convert(unit[lane]);
        }
        match out.first_chunk_mut() {
            Some(whole) => *whole = converted,
            None => out.copy_from_slice(&converted[..out.len()]),
        }
    }
}

#[inline(always)]
fn units<T>(values: &[T]) -> &[[T; CHANNEL_UNIT]] {
    values.as_chunks().0
}

#[inline(always)]
fn units_mut<T>(values: &mut [T]) -> &mut [[T; CHANNEL_UNIT]] {
    values.as_chunks_mut().0
}
