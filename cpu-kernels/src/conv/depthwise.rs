//! Convolution with one filter for each channel. The lanes of a vector are channels.

use alloc::vec::Vec;

use super::{ConvGeometry, Job};
use crate::Epilogue;
use crate::buffer::{Buffer, Scratch};
use crate::epilogue::Finisher;
use crate::parallel::{self, MEMORY_COST};
use crate::shape::volume;
use crate::simd::{Isa, MAX_LANES, Vector, vectorized};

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
    let (ring_rows, row_length) = (window.reach(0, 1), volume(&[window.reach(1, width), channels]));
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
            // SAFETY: each row of the ring holds all windows of an output row and a spare vector.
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
    /// A whole vector is readable at every channel of every tap of every window, and the row is writable.
    #[inline(always)]
    unsafe fn compute<S: Isa>(&self) {
        // SAFETY: the contract is the same.
        unsafe {
            match self.job.out_size[1] {
                width @ 7.. if width.next_multiple_of(7) < width.next_multiple_of(8) => self.sweep::<S, 7>(),
                8.. => self.sweep::<S, 8>(),
                4.. => self.sweep::<S, 4>(),
                _ => self.sweep::<S, 1>(),
            }
        }
    }

    /// Computes the row, which has at least `PIXELS` pixels, that many at a time.
    #[inline(always)]
    unsafe fn sweep<S: Isa, const PIXELS: usize>(&self) {
        let (channels, width) = (self.job.input.channels, self.job.out_size[1]);
        let step = self.job.geometry.window.stride[1].wrapping_mul(channels);
        let (tap_stride, finisher) = (channels.next_multiple_of(MAX_LANES), Finisher::<S>::new(&self.epilogue));
        let (ring, taps, out, bias) = (self.ring.as_ptr(), self.taps, self.out, self.epilogue.bias);
        for x in (0..width).step_by(PIXELS) {
            // The last group steps back to be whole, and computes some pixels again.
            let x = x.min(width - PIXELS);
            for channel in (0..channels).step_by(S::LANES) {
                let mut sums = [Vector::<S>::read(bias.map_or(&[0.0; MAX_LANES], |bias| &bias[channel..])); PIXELS];
                // SAFETY: the pixels are in the row, and `pack` made every tap whole vectors.
                unsafe {
                    let (input, weights) = (ring.add(x * step + channel), self.job.weights.as_ptr().add(channel));
                    for (tap, &offset) in taps.iter().enumerate() {
                        let weight = Vector::<S>::load(weights.add(tap * tap_stride));
                        for (pixel, sum) in sums.iter_mut().enumerate() {
                            *sum = Vector::<S>::load(input.add(offset + pixel * step)).mul_add(weight, *sum);
                        }
                    }
                    for (pixel, &sum) in sums.iter().enumerate() {
                        finisher.store(sum, out, (x + pixel) * channels + channel, channels - channel);
                    }
                }
            }
        }
    }
}
