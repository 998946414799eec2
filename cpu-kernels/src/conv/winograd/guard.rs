//! Keeps each output from feeling the inputs that its window does not cover.
//!
//! Winograd's transforms mix all the pixels of a tile, and those outside an output's window cancel
//! only up to rounding, or not at all if they are not finite. So an output whose tile holds
//! something far larger than its own window does is computed again, directly.

use alloc::vec;
use alloc::vec::Vec;

use crate::context::Context;
use crate::conv::job::Job;
use crate::gemm::{Left, Product, TILE_ROWS};
use crate::memory::Scratch;
use crate::parallel::{MEMORY_COST, Shared};
use crate::simd::{Isa, Vector, for_vectors, vectorized};
use crate::{Epilogue, Image, Window};

/// A tile may hold magnitudes of this many times the largest in an output's window.
const MAX_RATIO: f32 = 8.0;
/// How far apart the magnitudes of a tile's pixels may be. An output does not read a pixel of its
/// window either, if its weight for it is zero, as in masked and pruned kernels.
const MAX_SPREAD: f32 = 256.0;
/// The most windows to multiply at a time.
const BLOCK_WINDOWS: usize = 8 * TILE_ROWS;
/// The work of looking at one pixel of a tile.
const PIXEL_COST: usize = 32;

/// The outputs that are computed together. They lie as far apart as the window's taps do.
#[derive(Clone, Copy)]
pub(super) struct Tile {
    pub image: usize,
    /// The row and the column of the first.
    pub corner: [usize; 2],
    /// How many there are down and across, 16 at most. Some may lie beyond the output.
    pub size: [usize; 2],
    /// How many pixels the transform reads, down and across.
    pub span: [usize; 2],
}

/// The largest magnitude, or infinity if there is a NaN.
#[inline(always)]
pub(super) fn peak<S: Isa>(floats: &[f32]) -> f32 {
    let (mut peak, mut zero_or_nan) = (Vector::<S>::splat(0.0), Vector::<S>::splat(0.0));
    for_vectors!(S, floats.len(), |lanes| {
        let values = Vector::<S>::read(&floats[lanes]);
        (peak, zero_or_nan) = (peak.at_least(values.abs()), values.mul_add(0.0, zero_or_nan));
    });
    zero_or_nan.eq(0.0).select(peak, f32::INFINITY).greatest()
}

/// The pixels of the output, counted through the whole batch, that `count` tiles would get wrong.
pub(super) fn exposed_outputs(
    job: &Job,
    count: usize,
    tile: &(dyn Fn(usize) -> Tile + Sync),
    context: &Context,
) -> Vec<usize> {
    let (peaks, [down, across]) = (pixel_peaks(job, context), tile(0).span);
    let mut masks = vec![0_u16; count];
    context.for_rows(
        &mut masks,
        1,
        job.shareable(count.saturating_mul(down * across * PIXEL_COST)),
        &|tiles, masks, context| {
            let mut own = context.scratch(down * across);
            for (tile, mask) in tiles.map(tile).zip(masks) {
                tile.copy_peaks(job, &peaks, &mut own);
                *mask = tile.exposed(job, &own);
            }
        },
    );
    let marked = masks.into_iter().enumerate().filter(|&(_, mask)| mask != 0);
    marked.flat_map(|(index, mask)| tile(index).outputs(job, mask)).collect()
}

fn pixel_peaks<'a>(job: &Job, context: &Context<'a>) -> Scratch<'a> {
    let Image { data, batch, height, width, channels } = job.input;
    let mut peaks = context.scratch(batch * height * width);
    context.for_rows(
        &mut peaks,
        1,
        job.shareable(data.len().saturating_mul(MEMORY_COST / 2)),
        &|pixels, peaks, _| {
            vectorized!(job.level, |S| {
                for (pixel, out) in
                    data[pixels.start * channels..].chunks_exact(channels).zip(peaks)
                {
                    *out = peak::<S>(pixel);
                }
            });
        },
    );
    peaks
}

impl Job<'_> {
    /// Where a tap of the output at `position` lies along an axis of the input. In the padding,
    /// that is beyond its end.
    #[inline]
    fn input_position(&self, axis: usize, position: usize, tap: usize) -> usize {
        let Window { stride, dilation, .. } = self.geometry.window;
        (position * stride[axis] + tap * dilation[axis]).wrapping_sub(self.pads[axis])
    }
}

impl Tile {
    /// Writes the peaks of the pixels that the transform reads.
    #[inline]
    fn copy_peaks(&self, job: &Job, peaks: &[f32], out: &mut [f32]) {
        let Image { height, width, .. } = job.input;
        for (tap, out) in out.chunks_exact_mut(self.span[1]).enumerate() {
            let y = job.input_position(0, self.corner[0], tap);
            let row =
                if y < height { &peaks[(self.image * height + y) * width..][..width] } else { &[] };
            for (tap, out) in out.iter_mut().enumerate() {
                *out = row.get(job.input_position(1, self.corner[1], tap)).copied().unwrap_or(0.0);
            }
        }
    }

    /// A bit for each output, row by row, that is set if the output has to be computed directly.
    #[inline]
    fn exposed(&self, job: &Job, peaks: &[f32]) -> u16 {
        // Floats without a sign are in the order of their bits, which compare faster.
        let greatest =
            f32::from_bits(peaks.iter().fold(0, |greatest, peak| peak.to_bits().max(greatest)));
        let below_least =
            peaks.iter().fold(u32::MAX, |least, peak| peak.to_bits().wrapping_sub(1).min(least));
        let least_but_zero = f32::from_bits(below_least.wrapping_add(1));
        if greatest >= job.input_limit || greatest > least_but_zero * MAX_SPREAD {
            return u16::MAX;
        }
        let ([height, width], mut mask) = (job.geometry.window.kernel, 0);
        for y in 0..self.size[0] {
            for x in 0..self.size[1] {
                let row = |tap: usize| &peaks[(y + tap) * self.span[1] + x..][..width];
                let is_large = |&peak: &f32| peak * MAX_RATIO >= greatest;
                let is_safe = is_large(&row(height / 2)[width / 2])
                    || (0..height).flat_map(row).any(is_large);
                mask |= u16::from(!is_safe) << (y * self.size[1] + x);
            }
        }
        mask
    }

    /// Those of the outputs in `mask` that exist.
    fn outputs(self, job: &Job, mask: u16) -> impl Iterator<Item = usize> {
        let ([height, width], [down, across]) = (job.out_size, job.geometry.window.dilation);
        (0..self.size[0] * self.size[1]).filter(move |bit| mask >> bit & 1 == 1).filter_map(
            move |bit| {
                let (y, x) = (
                    self.corner[0] + bit / self.size[1] * down,
                    self.corner[1] + bit % self.size[1] * across,
                );
                (y < height && x < width).then_some((self.image * height + y) * width + x)
            },
        )
    }
}

/// Overwrites some pixels of the output, which differ from each other. `panels` are the direct
/// method's weights.
pub(in crate::conv) fn compute_directly(
    job: &Job,
    panels: &[f32],
    pixels: &[usize],
    out: &mut [f32],
    context: &Context,
) {
    let (depth, columns) =
        (job.geometry.window.taps() * job.input.channels, job.geometry.out_channels);
    assert!(
        pixels.iter().all(|pixel| (pixel + 1) * columns <= out.len()),
        "a pixel is not in the output"
    );
    let (work, out) = (job.shareable(panels.len().saturating_mul(pixels.len())), Shared::new(out));
    context.for_each(pixels.len().div_ceil(BLOCK_WINDOWS), work, &|block, context| {
        let pixels = &pixels[block * BLOCK_WINDOWS..pixels.len().min((block + 1) * BLOCK_WINDOWS)];
        let mut scratch = context.scratch(pixels.len() * (depth + 2 * columns));
        let (windows, rest) = scratch.split_at_mut(pixels.len() * depth);
        let (residuals, results) = rest.split_at_mut(pixels.len() * columns);
        for (row, &pixel) in pixels.iter().enumerate() {
            copy_window(job, pixel, &mut windows[row * depth..][..depth]);
            if let Some(residual) = job.epilogue.residual {
                residuals[row * columns..][..columns]
                    .copy_from_slice(&residual[pixel * columns..][..columns]);
            }
        }
        let product = Product {
            finiteness: None,
            level: job.level,
            left: Left::matrix(windows, [pixels.len(), depth], depth),
            panels,
            columns,
            epilogue: Epilogue {
                residual: job.epilogue.residual.and(Some(residuals)),
                ..job.epilogue
            },
            out: Shared::new(results),
            out_stride: columns,
        };
        // SAFETY: the scratch holds the operands and the results, and no other task has these
        // pixels of the output.
        unsafe {
            product.run_here(context);
            for (pixel, result) in pixels.iter().zip(results.chunks_exact(columns)) {
                out.at(pixel * columns).copy_from_nonoverlapping(result.as_ptr(), columns);
            }
        }
    });
}

/// Writes what the window of one pixel of the output covers, tap by tap.
fn copy_window(job: &Job, pixel: usize, out: &mut [f32]) {
    let (Image { data, height, width, channels, .. }, [out_height, out_width]) =
        (job.input, job.out_size);
    let (row, across) = (pixel / out_width, job.geometry.window.kernel[1]);
    for (tap, out) in out.chunks_exact_mut(channels).enumerate() {
        let y = job.input_position(0, row % out_height, tap / across);
        let x = job.input_position(1, pixel % out_width, tap % across);
        if y < height && x < width {
            out.copy_from_slice(
                &data[((row / out_height * height + y) * width + x) * channels..][..channels],
            );
        } else {
            out.fill(0.0);
        }
    }
}
