//! Depthwise convolution of bytes, with channels in lanes.

use pulp::bytemuck::cast_slice;

use super::tile::Strip;
use super::{ByteFilters, CHANNEL_UNIT};
use crate::simd::{Level, vectorized};

type Unit<T> = [T; CHANNEL_UNIT];

/// Writes each weight less its zero point, by unit of channels, tap and channel, and adds up each
/// filter.
pub(super) fn pack(filters: ByteFilters, taps: usize, weights: &mut [i16], sums: &mut [i32]) {
    let [filter_stride, _, tap_stride] = filters.strides;
    for (channel, sum) in sums.iter_mut().enumerate() {
        for tap in 0..taps {
            let byte = filters.data[channel * filter_stride + tap * tap_stride];
            let weight = i16::from(filters.byte_type.to_signed(byte))
                - i16::from(filters.zero_point(channel));
            weights
                [(channel / CHANNEL_UNIT * taps + tap) * CHANNEL_UNIT + channel % CHANNEL_UNIT] =
                weight;
            *sum = sum.wrapping_add(weight.into());
        }
    }
}

impl Strip<'_> {
    /// As [`Self::multiply`], where each column has a channel of the windows to itself.
    ///
    /// # Safety
    /// As many bytes as `starts` has are readable at each tap of each window.
    pub(super) unsafe fn multiply_channels(&self, level: Level, sums: &mut [i32]) {
        let (starts, weights) =
            (self.starts.as_chunks().0, cast_slice::<i8, i16>(self.panels).as_chunks().0);
        let sums: &mut [Unit<i32>] = sums.as_chunks_mut().0;
        vectorized!(level, |S| {
            for (&[first, second], sums) in
                self.rows.as_chunks().0.iter().zip(sums.chunks_exact_mut(2 * starts.len()))
            {
                for (unit, (&start, weights)) in
                    starts.iter().zip(weights.chunks_exact(self.taps.len())).enumerate()
                {
                    let (left, mut pair) =
                        (self.left.as_ptr().wrapping_add(unit * CHANNEL_UNIT), [start; 2]);
                    for (&tap, weights) in self.taps.iter().zip(weights) {
                        // SAFETY: the caller vouches for the elements.
                        unsafe {
                            accumulate(
                                &mut pair[0],
                                left.add(first).add(tap).cast::<Unit<u8>>().read(),
                                *weights,
                            );
                            accumulate(
                                &mut pair[1],
                                left.add(second).add(tap).cast::<Unit<u8>>().read(),
                                *weights,
                            );
                        }
                    }
                    [sums[unit], sums[starts.len() + unit]] = pair;
                }
            }
        });
    }
}

#[inline(always)]
fn accumulate(sums: &mut Unit<i32>, values: Unit<u8>, weights: Unit<i16>) {
    for lane in 0..CHANNEL_UNIT {
        sums[lane] =
            sums[lane].wrapping_add(i32::from(values[lane]).wrapping_mul(weights[lane].into()));
    }
}
