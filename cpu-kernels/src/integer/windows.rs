//! The left operand of an integer product: the window of each output pixel, as words for
//! [`super::dot::Dot`].

use pulp::bytemuck::{Pod, cast_slice, cast_slice_mut};
use smallvec::SmallVec;

use super::{ByteImage, ByteType, CHANNEL_UNIT, PackedByteConv};
use crate::context::Context;
use crate::memory::Scratch;
use crate::parallel::MEMORY_COST;
use crate::shape::volume;
use crate::simd::{Level, vectorized};

const WORD: usize = size_of::<i32>();

/// Unsigned elements that hold every window whole. All offsets and strides are in bytes.
pub(super) struct Windows<'a> {
    elements: Elements<'a>,
    /// The bytes of an element: one, or two where the multiplier wants them widened.
    field: usize,
    /// As an unsigned byte.
    pub zero_point: u8,
    /// The windows form an array of this height and width for each image, and start at these
    /// strides.
    out_size: [usize; 2],
    strides: [usize; 3],
    /// A window consists of `run` elements at each of these offsets. The last word of a run may
    /// reach past it, into elements whose weights are zero.
    pub taps: SmallVec<[usize; 9]>,
    run: usize,
    /// The words of a run.
    pub steps: usize,
}

enum Elements<'a> {
    InPlace(&'a [u8]),
    Copied(Scratch<'a>),
}

impl<'a> Windows<'a> {
    /// For an output that is not empty. `pads` are those at the top and the left.
    pub(super) fn new(
        input: ByteImage<'a>,
        weights: &PackedByteConv,
        pads: [usize; 2],
        out_size: [usize; 2],
        context: &Context<'a>,
    ) -> Self {
        let (geometry, [_, height, width, channels]) = (weights.geometry, input.shape);
        let (window, joined) = (geometry.window, geometry.joined_taps());
        let field = if geometry.is_depthwise() { 1 } else { WORD / weights.multiplier.depth() };
        let (run, reach) = (
            joined * geometry.group_inputs(),
            [0, 1].map(|axis| window.reach(axis, out_size[axis])),
        );
        let is_unpadded = pads == [0, 0] && reach[0] <= height && reach[1] <= width;
        let (elements, [height, width]) = match field {
            1 if is_unpadded && input.byte_type == ByteType::U8 && run.is_multiple_of(WORD) => {
                (Elements::InPlace(input.data), [height, width])
            }
            1 => (
                Elements::Copied(input.padded::<u8>(
                    weights.multiplier.level,
                    pads,
                    reach,
                    context,
                )),
                reach,
            ),
            _ => (
                Elements::Copied(input.padded::<u16>(
                    weights.multiplier.level,
                    pads,
                    reach,
                    context,
                )),
                reach,
            ),
        };
        let (pixel, row) = (channels * field, width * channels * field);
        let [down, across] = window.dilation;
        let mut taps = SmallVec::new();
        for y in 0..window.kernel[0] {
            for x in 0..window.kernel[1] / joined {
                taps.push(y * down * row + x * across * pixel);
            }
        }
        Self {
            elements,
            field,
            zero_point: input.byte_type.to_unsigned(input.zero_point),
            out_size,
            // A stride that is large enough to wrap is never taken.
            strides: [
                height * row,
                window.stride[0].wrapping_mul(row),
                window.stride[1].wrapping_mul(pixel),
            ],
            taps,
            run,
            steps: (run * field).div_ceil(WORD),
        }
    }

    /// The elements, from a channel of the first pixel on.
    pub(super) fn elements_from(&self, channel: usize) -> &[u8] {
        let all = match &self.elements {
            Elements::InPlace(bytes) => bytes,
            Elements::Copied(scratch) => cast_slice(scratch),
        };
        &all[channel * self.field..]
    }

    /// Writes where the windows from `first` on start.
    pub(super) fn locate(&self, first: usize, offsets: &mut [usize]) {
        crate::window::locate(self.out_size, self.strides, first, offsets);
    }

    /// Writes Σ(a - a₀) of the windows at `offsets` in `elements`.
    pub(super) fn add_up(
        &self,
        level: Level,
        elements: &[u8],
        offsets: &[usize],
        sums: &mut [i32],
    ) {
        let zeros = ((self.taps.len() * self.run) as i32).wrapping_mul(self.zero_point.into());
        vectorized!(level, |S| {
            for (sum, offset) in sums.iter_mut().zip(offsets) {
                *sum = zeros.wrapping_neg();
                for tap in &self.taps {
                    // The upper byte of a widened element is zero.
                    let bytes = &elements[offset + tap..][..self.run * self.field];
                    *sum = bytes.iter().fold(*sum, |sum, &byte| sum.wrapping_add(byte.into()));
                }
            }
        });
    }
}

impl ByteImage<'_> {
    /// Unsigned images of this size, padding included, and spare words for the loops that read
    /// whole units.
    pub(super) fn padded<'c, T: Pod + Send + From<u8>>(
        &self,
        level: Level,
        pads: [usize; 2],
        [height, width]: [usize; 2],
        context: &Context<'c>,
    ) -> Scratch<'c> {
        let [batch, .., channels] = self.shape;
        let length = volume(&[batch, height, width, channels]);
        let mut scratch =
            context.scratch(volume(&[length, size_of::<T>()]).div_ceil(WORD) + CHANNEL_UNIT);
        let (elements, row_length) =
            (&mut cast_slice_mut::<f32, T>(&mut scratch)[..length], width * channels);
        context.for_rows(
            elements,
            row_length,
            length.saturating_mul(MEMORY_COST / 4),
            &|rows, elements, _| {
                vectorized!(level, |S| {
                    for (row, elements) in rows.zip(elements.chunks_exact_mut(row_length)) {
                        self.copy_padded_row(row / height, row % height, pads, elements);
                    }
                });
            },
        );
        scratch
    }

    #[inline(always)]
    fn copy_padded_row<T: Copy + From<u8>>(
        &self,
        image: usize,
        y: usize,
        [top, left]: [usize; 2],
        out: &mut [T],
    ) {
        let ([_, height, width, channels], byte_type) = (self.shape, self.byte_type);
        let zero = byte_type.to_unsigned(self.zero_point).into();
        let Some(y) = y.checked_sub(top).filter(|&y| y < height) else { return out.fill(zero) };
        let (before, rest) = out.split_at_mut(out.len().min(left.saturating_mul(channels)));
        let (inside, after) = rest.split_at_mut(rest.len().min(width * channels));
        before.fill(zero);
        for (out, &byte) in
            inside.iter_mut().zip(&self.data[(image * height + y) * width * channels..])
        {
            *out = byte_type.to_unsigned(byte).into();
        }
        after.fill(zero);
    }
}
