//! Convolution with one filter for each channel. The lanes of a vector are channels.
//!
//! The input is read where it lies, and taps that fall on the padding are skipped.
#![expect(clippy::needless_range_loop, reason = "the indices are also offsets")]

use core::ops::Range;

use super::job::Job;
use crate::ConvGeometry;
use crate::context::Context;
use crate::epilogue::Finisher;
use crate::epilogue::finish_activation;
use crate::memory::Buffer;
use crate::parallel::{MEMORY_COST, Shared};
use crate::simd::{Isa, MAX_LANES, Vector, dispatch};
use crate::{Image, Window};

/// The outputs of a tile. Their sums, a row of up to seven weights and an input fit in 16
/// registers.
const PIXELS: usize = 7;
/// The outputs to compute before their activation, which finds them in the first-level cache.
const STRIP_FLOATS: usize = 2048;

/// Lays the weights out tap by tap, each tap filled up to whole vectors.
pub(super) fn pack(bytes: &[u8], geometry: &ConvGeometry, context: &Context) -> Buffer {
    let (taps, stride) = (geometry.window.taps(), geometry.groups.next_multiple_of(MAX_LANES));
    let mut weights = context.buffer(taps * stride);
    weights.fill(0.0);
    for (channel, filter) in bytes.as_chunks().0.chunks_exact(taps).enumerate() {
        for (tap, &weight) in filter.iter().enumerate() {
            weights[tap * stride + channel] = f32::from_le_bytes(weight);
        }
    }
    weights
}

pub(super) fn run(job: &Job, out: &mut [f32], context: &Context) {
    let (Image { data, batch, channels, .. }, [height, width]) = (job.input, job.out_size);
    // With fewer channels than lanes, a vector reaches beyond its pixel, and so beyond the input at
    // the last one.
    let extended = (channels < job.level.lanes()).then(|| {
        let mut copy = context.scratch(data.len() + MAX_LANES);
        copy[..data.len()].copy_from_slice(data);
        copy
    });
    let (data, tiles) = (extended.as_deref().unwrap_or(data), width.div_ceil(PIXELS));
    let work =
        job.shareable(out.len().saturating_mul(2 * job.geometry.window.taps() + MEMORY_COST));
    let (strip_tiles, out) = (STRIP_FLOATS.div_ceil(PIXELS * channels), Shared::new(out));
    context.for_ranges(batch * height * tiles, work, &|mut rest, _| {
        while !rest.is_empty() {
            let (row, first) = (rest.start / tiles, rest.start % tiles);
            let count = strip_tiles.min(tiles - first).min(rest.len());
            let pixels = first * PIXELS..width.min((first + count) * PIXELS);
            let (corner, size) =
                (out.at((row * width + pixels.start) * channels), [pixels.len(), channels]);
            let strip = Strip { job, data, row, pixels, out };
            // SAFETY: the job was checked, `data` has its spare vector, and no other strip has
            // these pixels.
            unsafe {
                dispatch!(job.level, |S| strip.compute::<S>());
                finish_activation(job.epilogue.activation, job.level, corner, size, channels);
            }
            rest.start += count;
        }
    });
}

/// Some pixels in one row of the output, whose rows are counted through the whole batch.
struct Strip<'a> {
    job: &'a Job<'a>,
    data: &'a [f32],
    row: usize,
    pixels: Range<usize>,
    out: Shared<f32>,
}

impl Strip<'_> {
    /// # Safety
    /// The pixels are writable. `data` is the input, with a whole vector readable at the start of
    /// every pixel.
    unsafe fn compute<S: Isa>(&self) {
        let (channels, mut paired) = (self.job.input.channels, 0);
        // SAFETY: the contract is the same, and pairs are taken only where there are that many
        // channels.
        unsafe {
            // With 32 registers, two vectors of channels share the work of finding their pixels.
            if const { S::TILE_VECTORS == 4 } && channels >= 2 * S::LANES {
                paired = channels.min(channels.div_ceil(S::LANES) / 2 * 2 * S::LANES);
                self.choose_taps::<S, 2>(0..paired);
            }
            if paired < channels {
                self.choose_taps::<S, 1>(paired..channels);
            }
        }
    }

    #[inline(always)]
    unsafe fn choose_taps<S: Isa, const VECTORS: usize>(&self, own: Range<usize>) {
        let Window { kernel: [_, taps], stride: [_, stride], dilation: [_, dilation] } =
            self.job.geometry.window;
        S::enter(
            #[inline(always)]
            // SAFETY: the contract is that of `compute`, and the constants are those of the window.
            || unsafe {
                match (taps, stride, dilation) {
                    (3, 1, 1) => self.sweep::<S, 3, 1, VECTORS>(own, 3, 1),
                    (3, 2, 1) => self.sweep::<S, 3, 2, VECTORS>(own, 3, 1),
                    (5, 1, 1) => self.sweep::<S, 5, 1, VECTORS>(own, 5, 1),
                    (5, 2, 1) => self.sweep::<S, 5, 2, VECTORS>(own, 5, 1),
                    (7.., 1, 1) => self.sweep::<S, 7, 1, VECTORS>(own, taps, 1),
                    _ => self.sweep::<S, 1, 1, VECTORS>(own, taps, stride),
                }
            },
        );
    }

    /// Computes the channels in `own`.
    ///
    /// Takes the `row_taps` of a row of the filter `TAPS` at a time, and loads each input once for
    /// all windows that hold it. Windows are `STRIDE * spacing` pixels apart, and `spacing` is one
    /// unless `TAPS` is.
    #[inline(always)]
    unsafe fn sweep<S: Isa, const TAPS: usize, const STRIDE: usize, const VECTORS: usize>(
        &self,
        own: Range<usize>,
        row_taps: usize,
        spacing: usize,
    ) {
        let Job {
            input,
            pads: [pad_top, pad_left],
            out_size: [height, width],
            epilogue,
            weights,
            ..
        } = *self.job;
        let (window, channels, finisher) =
            (self.job.geometry.window, input.channels, Finisher::<S>::new(&epilogue));
        let (image, y, tap_stride) =
            (self.row / height, self.row % height, channels.next_multiple_of(MAX_LANES));
        let (data, out) = (self.data.as_ptr(), self.out.at(0));
        let rows_inside = window.taps_on(0, y, pad_top..pad_top + input.height);
        let top = (image * input.height + y * window.stride[0]).wrapping_sub(pad_top);
        // The last vectors step back to be whole, and compute some channels again.
        let last = channels.saturating_sub(VECTORS * S::LANES);
        for x in self.pixels.clone().step_by(PIXELS) {
            let (left, origin) =
                ((x * STRIDE * spacing).wrapping_sub(pad_left), (self.row * width + x) * channels);
            for channel in own.clone().step_by(VECTORS * S::LANES) {
                let (channel, mut bias) = (channel.min(last), [Vector::<S>::splat(0.0); VECTORS]);
                if let Some(all) = epilogue.bias {
                    for vector in 0..VECTORS {
                        bias[vector] = Vector::read(&all[channel + vector * S::LANES..]);
                    }
                }
                let mut sums = [bias; PIXELS];
                // SAFETY: only pixels inside the input are read and only those inside the output
                // are stored. `pack` made every tap whole vectors.
                unsafe {
                    let mut filter = weights
                        .as_ptr()
                        .wrapping_add(rows_inside.start * row_taps * tap_stride + channel);
                    for tap_row in rows_inside.clone() {
                        let row = top
                            .wrapping_add(tap_row * window.dilation[0])
                            .wrapping_mul(input.width);
                        let row =
                            data.wrapping_add(row.wrapping_mul(channels).wrapping_add(channel));
                        let columns = |tap: usize| {
                            let first = left.wrapping_add(tap.wrapping_mul(window.dilation[1]));
                            Columns {
                                row,
                                channels,
                                width: input.width,
                                first,
                                spacing,
                                tap_stride,
                            }
                        };
                        for part in 0..row_taps / TAPS {
                            columns(part * TAPS)
                                .accumulate::<S, TAPS, STRIDE, VECTORS>(&mut filter, &mut sums);
                        }
                        for tap in row_taps / TAPS * TAPS..row_taps {
                            columns(tap)
                                .accumulate::<S, 1, STRIDE, VECTORS>(&mut filter, &mut sums);
                        }
                    }
                    let (corner, lanes) = (origin + channel, channels.min(S::LANES));
                    if x + PIXELS <= width && lanes == S::LANES {
                        store(&finisher, &sums, out, corner, channels, [PIXELS, S::LANES]);
                    } else {
                        store(&finisher, &sums, out, corner, channels, [width - x, lanes]);
                    }
                }
            }
        }
    }
}

/// The pixels of one input row that a tile reads.
struct Columns {
    row: *const f32,
    channels: usize,
    width: usize,
    /// The first column, which has wrapped around if it is left of the row, and the distance to the
    /// next.
    first: usize,
    spacing: usize,
    /// The distance between the weights of two taps.
    tap_stride: usize,
}

impl Columns {
    /// Applies the next `TAPS` taps of `filter`.
    ///
    /// # Safety
    /// The vectors are readable at each of those, and at each of the row's `width` pixels.
    #[inline(always)]
    unsafe fn accumulate<S: Isa, const TAPS: usize, const STRIDE: usize, const VECTORS: usize>(
        &self,
        filter: &mut *const f32,
        sums: &mut [[Vector<S>; VECTORS]; PIXELS],
    ) {
        let mut taps = [sums[0]; TAPS];
        for tap in &mut taps {
            // SAFETY: the caller vouches for the taps.
            *tap = unsafe { load(*filter) };
            *filter = filter.wrapping_add(self.tap_stride);
        }
        let (start, step) = (
            self.row.wrapping_add(self.first.wrapping_mul(self.channels)),
            self.spacing.wrapping_mul(self.channels),
        );
        // Spelled out, because the sums stay in registers only if every index is a constant.
        macro_rules! each {
            ($is_inside:literal: $($index:literal)*) => {$(
                if const { $index < (PIXELS - 1) * STRIDE + TAPS } {
                    let column = self.first.wrapping_add(self.spacing.wrapping_mul($index));
                    if $is_inside || column < self.width {
                        // SAFETY: this is where the column lies, and it is one of the row's.
                        let values = unsafe { load::<S, VECTORS>(start.wrapping_add(step.wrapping_mul($index))) };
                        for pixel in 0..PIXELS {
                            let tap = usize::wrapping_sub($index, pixel * STRIDE);
                            if tap < TAPS {
                                for vector in 0..VECTORS {
                                    sums[pixel][vector] = values[vector].mul_add(taps[tap][vector], sums[pixel][vector]);
                                }
                            }
                        }
                    }
                }
            )*};
        }
        const { assert!((PIXELS - 1) * STRIDE + TAPS <= 17) };
        let reach = self.spacing.saturating_mul((PIXELS - 1) * STRIDE + TAPS - 1);
        if self.first.saturating_add(reach) < self.width {
            each!(true: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16);
        } else {
            each!(false: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16);
        }
    }
}

/// # Safety
/// That many vectors are readable.
#[inline(always)]
unsafe fn load<S: Isa, const VECTORS: usize>(from: *const f32) -> [Vector<S>; VECTORS] {
    let mut vectors = [Vector::splat(0.0); VECTORS];
    for vector in 0..VECTORS {
        // SAFETY: the caller vouches for the memory.
        vectors[vector] = unsafe { Vector::load(from.add(vector * S::LANES)) };
    }
    vectors
}

/// Stores `lanes` of each vector of the first `pixels`. Constants for those spare a whole tile all
/// checks.
///
/// # Safety
/// As for [`Finisher::store`], at those places from `corner` on.
#[inline(always)]
unsafe fn store<S: Isa, const VECTORS: usize>(
    finisher: &Finisher<S>,
    sums: &[[Vector<S>; VECTORS]; PIXELS],
    out: *mut f32,
    corner: usize,
    channels: usize,
    [pixels, lanes]: [usize; 2],
) {
    for pixel in 0..PIXELS {
        if pixel < pixels {
            for vector in 0..VECTORS {
                // SAFETY: the contract is the same.
                unsafe {
                    finisher.store(
                        sums[pixel][vector],
                        out,
                        corner + pixel * channels + vector * S::LANES,
                        lanes,
                    )
                }
            }
        }
    }
}
