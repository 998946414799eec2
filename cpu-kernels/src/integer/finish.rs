//! What becomes of integer sums while they are still in the cache.

use alloc::vec::Vec;
use core::ops::Range;

use pulp::bytemuck::cast_slice_mut;

use super::quantize::Rounder;
use super::{CHANNEL_UNIT, Quantization};
use crate::parallel::Shared;
use crate::shape::volume;
use crate::simd::{Isa, Level, Vector, for_vectors, vectorized};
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

/// The sums of some channels for the output pixels from `top` on. Each row is filled up to whole
/// units.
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
        let (width, of_channels) = (self.width(), &of_channels[self.channels.start..]);
        vectorized!(level, |S| {
            for (sums, of_row) in self.sums.chunks_exact_mut(width).zip(of_rows) {
                for (sum, &of_channel) in sums.iter_mut().zip(of_channels) {
                    *sum = sum.wrapping_sub(of_row.wrapping_mul(of_channel));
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
    pub(super) fn new(
        level: Level,
        out: IntegerOutput<'a>,
        [pixels, channels]: [usize; 2],
    ) -> Self {
        let (length, rescale, quantization, out) = match out {
            IntegerOutput::Sums(out) => (out.len(), None, None, cast_slice_mut(out)),
            IntegerOutput::Floats(rescale, out) => {
                (out.len(), Some(rescale), None, cast_slice_mut(out))
            }
            IntegerOutput::Bytes(rescale, quantization, out) => {
                (out.len(), Some(rescale), Some(quantization), out)
            }
        };
        assert_eq!(length, volume(&[pixels, channels]), "the output has the wrong length");
        let scaling = rescale.map(|Rescale { scales, epilogue }| {
            assert!([1, channels].contains(&scales.len()), "there must be 1 or {channels} scales");
            epilogue.assert_fits(channels, length);
            // Adding minus zero changes no float.
            let (scales, bias) = (
                per_channel(scales, channels),
                per_channel(epilogue.bias.unwrap_or(&[-0.0]), channels),
            );
            Scaling { scales, bias, residual: epilogue.residual, activation: epilogue.activation }
        });
        Self { level, channels, scaling, quantization, out: Shared::new(out) }
    }

    /// # Safety
    /// The block lies in the output, and no other thread writes that part.
    pub(super) unsafe fn finish(&self, block: Block) {
        let (first, count, width) = (block.channels.start, block.channels.len(), block.width());
        let (length, origin) = (block.sums.len(), block.top * self.channels + first);
        let rows = Rows {
            data: block.sums.as_mut_ptr().cast(),
            length,
            width,
            count,
            first,
            origin,
            stride: self.channels,
        };
        // SAFETY: the caller vouches for the block, and the scaling was checked against the output.
        unsafe {
            match &self.scaling {
                Some(scaling)
                    if scaling.activation != Activation::None
                        && scaling.activation.bounds().is_none() =>
                {
                    // Whole rows, so that the activation meets no integer that looks like a slow
                    // subnormal float.
                    vectorized!(self.level, |S| rows.each::<S>(
                        Some(scaling),
                        width,
                        #[inline(always)]
                        |value, _, place, _| value.store(place)
                    ));
                    unary::apply(
                        self.level,
                        Unary::Activation(scaling.activation),
                        rows.data,
                        rows.data,
                        length,
                    );
                    vectorized!(self.level, |S| self.write::<S>(rows, None));
                }
                scaling => vectorized!(self.level, |S| self.write::<S>(rows, scaling.as_ref())),
            }
        }
    }

    #[inline(always)]
    unsafe fn write<S: Isa>(&self, rows: Rows, scaling: Option<&Scaling>) {
        let out = self.out.at(0);
        // SAFETY: the contract is that of `finish`. Only a quantised output has elements of one
        // byte.
        unsafe {
            if let Some(to) = self.quantization {
                let (rounder, reciprocal) =
                    (Rounder::<S>::new(to), Vector::<S>::splat(to.scale.recip()));
                rows.each::<S>(
                    scaling,
                    rows.count,
                    #[inline(always)]
                    |value, offset, _, count| {
                        rounder.store(value * reciprocal, out.add(offset), count)
                    },
                );
            } else {
                rows.each::<S>(
                    scaling,
                    rows.count,
                    #[inline(always)]
                    |value, offset, _, count| {
                        value.store_up_to(out.cast::<f32>().add(offset), count)
                    },
                );
            }
        }
    }
}

/// A [`Block`] of integers or of floats, and where it lies in the output.
#[derive(Clone, Copy)]
struct Rows {
    data: *mut f32,
    length: usize,
    /// The elements of a row, and how many of them are channels.
    width: usize,
    count: usize,
    /// The first channel, its offset in the output, and the distance between pixels there.
    first: usize,
    origin: usize,
    stride: usize,
}

impl Rows {
    /// Calls `take` with each vector of the first `columns`, scaled and clamped, its offset in the
    /// output, its place in the block and its number of lanes.
    #[inline(always)]
    unsafe fn each<S: Isa>(
        self,
        scaling: Option<&Scaling>,
        columns: usize,
        take: impl Fn(Vector<S>, usize, *mut f32, usize),
    ) {
        let [scales, bias] = scaling.map_or([core::ptr::null(); 2], |all| {
            [&all.scales, &all.bias].map(|of| of[self.first..].as_ptr())
        });
        let (residual, bounds) =
            (scaling.and_then(|all| all.residual), scaling.and_then(|all| all.activation.bounds()));
        let (mut row, mut start) = (self.data, self.origin);
        // SAFETY: rows, scales and bias are filled up to whole vectors, and the residual is read
        // for channels alone.
        unsafe {
            while row < self.data.add(self.length) {
                for_vectors!(S, columns, |lanes| {
                    let (place, offset) = (row.add(lanes.start), start.wrapping_add(lanes.start));
                    let mut value = Vector::<S>::load(place);
                    if scaling.is_some() {
                        let (scale, bias) = (
                            Vector::load(scales.add(lanes.start)),
                            Vector::load(bias.add(lanes.start)),
                        );
                        value = S::from_integers(value).mul_add(scale, bias);
                    }
                    if let Some(residual) = residual.filter(|_| lanes.start < self.count) {
                        value = value
                            + Vector::<S>::load_up_to(
                                residual.as_ptr().add(offset),
                                self.count - lanes.start,
                            );
                    }
                    if let Some([min, max]) = bounds {
                        value = value.at_least(min).at_most(max);
                    }
                    take(value, offset, place, lanes.len());
                });
                (row, start) = (row.add(self.width), start.wrapping_add(self.stride));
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
