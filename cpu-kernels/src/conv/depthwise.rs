//! Convolution with one filter for each channel. The lanes of a vector are channels.

use alloc::vec::Vec;

use super::{ConvGeometry, Job};
use crate::buffer::{Buffer, Scratch};
use crate::epilogue::Finisher;
use crate::parallel::{self, MEMORY_COST};
use crate::shape::volume;
use crate::simd::{Isa, MAX_LANES, Vector, vectorized};
use crate::{Epilogue, Window};

/// The outputs of a group. Their sums, as many inputs and a weight fit in 16 registers.
const PIXELS: usize = 7;

/// Lays the weights out tap by tap, each tap filled up to whole vectors.
pub(super) fn pack(bytes: &[u8], geometry: &ConvGeometry) -> Buffer {
    let (taps, stride) = (geometry.window.taps(), geometry.groups.next_multiple_of(MAX_LANES));
    let mut weights = Buffer::new(taps * stride);
    for (channel, filter) in bytes.as_chunks().0.chunks_exact(taps).enumerate() {
        for (tap, &weight) in filter.iter().enumerate() {
            weights[tap * stride + channel] = f32::from_le_bytes(weight);
        }
    }
    weights
}

pub(super) fn run(job: &Job, out: &mut [f32]) {
    let (window, channels, [height, width]) = (job.geometry.window, job.input.channels, job.out_size);
    // Padded input rows live in a ring that is one window high, so each is copied once and stays in the cache.
    let (ring_rows, row_length) =
        (window.reach(0, 1), volume(&[window.reach(1, width.next_multiple_of(PIXELS)), channels]));
    let ring_stride = row_length.next_multiple_of(MAX_LANES) + MAX_LANES;
    let work = out.len().saturating_mul(2 * window.taps() + MEMORY_COST);
    parallel::for_rows(out, width * channels, work, &|rows, out| {
        let mut ring = Scratch::new(volume(&[ring_rows, ring_stride]));
        let mut taps = Vec::with_capacity(window.taps());
        let mut copied_until = 0;
        for (row, out) in rows.zip(out.chunks_exact_mut(width * channels)) {
            let (image, top) = (row / height, row % height * window.stride[0]);
            for y in (if top == 0 { 0 } else { top.max(copied_until) })..top + ring_rows {
                let slot = &mut ring[y % ring_rows * ring_stride..][..ring_stride];
                job.input.copy_padded_row(image, y, job.pads, slot);
            }
            copied_until = top + ring_rows;
            taps.clear();
            for y in 0..window.kernel[0] {
                let start = (top + y * window.dilation[0]) % ring_rows * ring_stride;
                taps.extend((0..window.kernel[1]).map(|x| start + x * window.dilation[1] * channels));
            }
            let (epilogue, out) = (job.epilogue.skip(row * width * channels, 0), out.as_mut_ptr());
            let row = Row { job, ring: &ring, taps: &taps, epilogue, out };
            // SAFETY: each row of the ring holds whole groups of windows and a spare vector.
            unsafe {
                vectorized!(job.level, |S| row.compute::<S>());
                epilogue.activation.finish(job.level, out, [width, channels], channels);
            }
        }
    });
}

/// One row of the output.
struct Row<'a> {
    job: &'a Job<'a>,
    ring: &'a [f32],
    /// Where each tap of the first window lies in the ring.
    taps: &'a [usize],
    epilogue: Epilogue<'a>,
    out: *mut f32,
}

impl Row<'_> {
    /// # Safety
    /// A whole vector is readable at every channel of every tap, for whole groups of windows. The row is writable.
    #[inline(always)]
    unsafe fn compute<S: Isa>(&self) {
        let Window { kernel: [_, taps], stride: [_, stride], dilation: [_, dilation] } = self.job.geometry.window;
        // SAFETY: the contract is the same, and the constants are those of the window.
        unsafe {
            match (taps, stride, dilation) {
                (3, 1, 1) => self.sweep::<S, 3, 1>(1),
                (3, 2, 1) => self.sweep::<S, 3, 2>(1),
                (5, 1, 1) => self.sweep::<S, 5, 1>(1),
                (5, 2, 1) => self.sweep::<S, 5, 2>(1),
                (7, 1, 1) => self.sweep::<S, 7, 1>(1),
                _ => self.sweep::<S, 1, 1>(stride),
            }
        }
    }

    /// Takes `TAPS` neighbouring taps at a time, so that each input is loaded once for all windows that hold it.
    /// Windows are `STRIDE * spacing` pixels apart, and `spacing` is one unless `TAPS` is.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "the indices are also offsets")]
    unsafe fn sweep<S: Isa, const TAPS: usize, const STRIDE: usize>(&self, spacing: usize) {
        let (channels, width) = (self.job.input.channels, self.job.out_size[1]);
        let (step, tap_stride) = (spacing * channels, channels.next_multiple_of(MAX_LANES));
        let (ring, taps, out, bias) = (self.ring.as_ptr(), self.taps, self.out, self.epilogue.bias);
        let finisher = Finisher::<S>::new(&self.epilogue);
        for x in (0..width).step_by(PIXELS) {
            for channel in (0..channels).step_by(S::LANES) {
                let mut sums = [Vector::<S>::read(bias.map_or(&[0.0; MAX_LANES], |bias| &bias[channel..])); PIXELS];
                // SAFETY: the ring holds this group, `pack` made every tap whole vectors, and only pixels of the row
                // are stored.
                unsafe {
                    let (input, mut filter) =
                        (ring.add(x * STRIDE * step + channel), self.job.weights.as_ptr().add(channel));
                    for &offset in taps.iter().step_by(TAPS) {
                        // The compiler merges the loads. Taps that share inputs go together to keep few of them live.
                        for phase in 0..STRIDE {
                            for tap in 0..TAPS {
                                if tap % STRIDE != phase {
                                    continue;
                                }
                                let weight = Vector::<S>::load(filter.add(tap * tap_stride));
                                for pixel in 0..PIXELS {
                                    let value = Vector::<S>::load(
                                        input.add(offset).add(step.wrapping_mul(pixel * STRIDE + tap)),
                                    );
                                    sums[pixel] = value.mul_add(weight, sums[pixel]);
                                }
                            }
                        }
                        filter = filter.wrapping_add(TAPS * tap_stride);
                    }
                    for pixel in 0..PIXELS {
                        if x + pixel < width {
                            finisher.store(sums[pixel], out, (x + pixel) * channels + channel, channels - channel);
                        }
                    }
                }
            }
        }
    }
}
