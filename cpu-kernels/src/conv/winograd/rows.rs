//! Convolution in tiles of four outputs along a row, for signals and for images with other filters
//! than 3×3.
//!
//! A filter is cut into segments of three taps in a row, and the segments of a tile count as more
//! input channels. A segment takes 1½ multiplications an output. With a dilation, a tile's outputs
//! are that far apart too.
#![expect(clippy::needless_range_loop, reason = "the indices are also offsets")]

use alloc::vec::Vec;
use core::ops::Range;

use super::guard::Tile;
use super::points::{self, Points, Tiling, WEIGHT_COST, cost, pack_points};
use super::transforms;
use crate::ConvGeometry;
use crate::Window;
use crate::context::Context;
use crate::conv::job::Job;
use crate::epilogue::Finisher;
use crate::epilogue::finish_activation;
use crate::memory::Buffer;
use crate::parallel::Shared;
use crate::simd::{Isa, Level, MAX_LANES, Vector, for_vectors, vectorized};

const TAPS: usize = 3;
const TILE: usize = 4;
const SPAN: usize = TILE + TAPS - 1;

fn segments(window: &Window) -> usize {
    window.kernel[0] * window.kernel[1].div_ceil(TAPS)
}

fn tiles_across(window: &Window, width: usize) -> usize {
    let dilation = window.dilation[1];
    width.div_ceil(dilation).div_ceil(TILE).saturating_mul(dilation)
}

pub(super) fn estimate(
    geometry: &ConvGeometry,
    [height, width]: [usize; 2],
    speedup: f32,
) -> Option<f32> {
    let ConvGeometry { in_channels, out_channels, window, .. } = geometry;
    let tiles = height.saturating_mul(tiles_across(window, width));
    // With few tiles, the gain would not repay the weights' memory.
    let fits = window.stride[1] == 1 && window.kernel[1] >= TAPS && tiles >= 2 * WEIGHT_COST;
    let transforms = 16.0 / *out_channels as f32 + 16.0 / (in_channels * segments(window)) as f32;
    fits.then(|| cost(tiles, SPAN * segments(window), transforms, speedup))
}

pub(in crate::conv) fn pack(
    level: Level,
    bytes: &[u8],
    geometry: &ConvGeometry,
    context: &Context,
) -> (Buffer, f32) {
    let window = geometry.window;
    pack_points(
        level,
        bytes,
        geometry,
        [SPAN, segments(&window) * geometry.in_channels],
        &|taps, out, point_stride| {
            let length = taps.len() / window.taps();
            let segments =
                taps.chunks(window.kernel[1] * length).flat_map(|row| row.chunks(TAPS * length));
            for (index, segment) in segments.enumerate() {
                // SAFETY: this panel of every point's matrix has one tap's length for each segment,
                // and is this call's.
                unsafe {
                    vectorized!(level, |S| transform_filters::<S>(
                        segment,
                        length,
                        out.add(index * length),
                        point_stride
                    ))
                }
            }
        },
        context,
    )
}

/// # Safety
/// `length` is whole vectors, and that many floats are writable at each of `SPAN` multiples of
/// `point_stride`.
#[inline(always)]
unsafe fn transform_filters<S: Isa>(
    segment: &[f32],
    length: usize,
    out: *mut f32,
    point_stride: usize,
) {
    for at in (0..length).step_by(S::LANES) {
        // Zeros fill up the last segment of a row.
        let mut taps = [Vector::<S>::splat(0.0); TAPS];
        for (tap, weights) in taps.iter_mut().zip(segment.chunks(length)) {
            *tap = Vector::read(&weights[at..]);
        }
        let points = transforms::filter::<S, SPAN>(taps);
        for point in 0..SPAN {
            // SAFETY: the caller vouches for `out`.
            unsafe { points[point].store(out.add(point * point_stride + at)) }
        }
    }
}

pub(in crate::conv) fn run(job: &Job, out: &mut [f32], context: &Context) -> Vec<usize> {
    points::run(
        job,
        &Rows {
            job,
            across: tiles_across(&job.geometry.window, job.out_size[1]),
            out: Shared::new(out),
        },
        context,
    )
}

/// A convolution seen as tiles along each row of the output, whose rows are counted through the
/// whole batch.
struct Rows<'a> {
    job: &'a Job<'a>,
    across: usize,
    out: Shared<f32>,
}

impl Rows<'_> {
    /// The row of a tile, and the column of its first output.
    #[inline(always)]
    fn start(&self, tile: usize) -> [usize; 2] {
        let (index, dilation) = (tile % self.across, self.job.geometry.window.dilation[1]);
        [tile / self.across, index / dilation * dilation * TILE + index % dilation]
    }
}

impl Tiling for Rows<'_> {
    const POINTS: usize = SPAN;

    fn size(&self) -> [usize; 2] {
        let Job { input, out_size: [height, _], geometry, .. } = self.job;
        [input.batch * height * self.across, segments(&geometry.window) * input.channels]
    }

    fn tile(&self, index: usize) -> Tile {
        let ([row, left], [height, _]) = (self.start(index), self.job.out_size);
        let [down, across] = self.job.geometry.window.kernel;
        let span = [down, across.next_multiple_of(TAPS) + TILE - 1];
        Tile { image: row / height, corner: [row % height, left], size: [1, TILE], span }
    }

    #[inline(always)]
    unsafe fn transform_inputs<S: Isa>(
        &self,
        tiles: Range<usize>,
        layout: Points,
        out: *mut f32,
        context: &Context,
    ) {
        let Job { input, pads: [pad_top, pad_left], out_size: [height, _], .. } = *self.job;
        let Window { kernel, stride, dilation } = self.job.geometry.window;
        let mut padding = context.scratch(input.channels);
        padding.fill(0.0);
        for (index, tile) in tiles.enumerate() {
            let [row, left] = self.start(tile);
            let (image, top, mut out) = (
                row / height,
                row % height * stride[0],
                out.wrapping_add(index * layout.tile_stride),
            );
            for y in (0..kernel[0]).map(|tap| (top + tap * dilation[0]).wrapping_sub(pad_top)) {
                for first_tap in (0..kernel[1]).step_by(TAPS) {
                    let mut pixels = [padding.as_ptr(); SPAN];
                    for i in 0..SPAN {
                        let x = (left + (first_tap + i) * dilation[1]).wrapping_sub(pad_left);
                        if y < input.height && x < input.width {
                            let pixel = (image * input.height + y) * input.width + x;
                            pixels[i] = input.data.as_ptr().wrapping_add(pixel * input.channels);
                        }
                    }
                    // SAFETY: each pixel has all channels, and the layout has room for every
                    // segment.
                    for_vectors!(S, input.channels, |lanes| unsafe {
                        let mut values = [Vector::<S>::splat(0.0); SPAN];
                        for i in 0..SPAN {
                            values[i] = Vector::load_up_to(pixels[i].add(lanes.start), lanes.len());
                        }
                        let points = transforms::input(values);
                        for i in 0..SPAN {
                            points[i].store_up_to(
                                out.add(i * layout.point_stride + lanes.start),
                                lanes.len(),
                            );
                        }
                    });
                    out = out.wrapping_add(input.channels);
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn transform_outputs<S: Isa>(
        &self,
        tiles: Range<usize>,
        channels: Range<usize>,
        layout: Points,
        products: *const f32,
    ) {
        let Job { level, out_size: [_, width], epilogue, geometry, .. } = *self.job;
        let (dilation, finisher) = (geometry.window.dilation[1], Finisher::<S>::new(&epilogue));
        let (out, step) = (self.out.at(0), dilation * geometry.out_channels);
        for (index, tile) in tiles.enumerate() {
            let [row, left] = self.start(tile);
            let count = (0..TILE).filter(|i| left + i * dilation < width).count();
            let origin = (row * width + left) * geometry.out_channels;
            // SAFETY: the layout has whole vectors, and only pixels inside the output are stored.
            unsafe {
                for channel in channels.clone().step_by(S::LANES) {
                    let products =
                        products.add(index * layout.tile_stride + channel - channels.start);
                    let mut points = [Vector::<S>::splat(0.0); SPAN];
                    for i in 0..SPAN {
                        points[i] = Vector::load(products.add(i * layout.point_stride));
                    }
                    let bias = Vector::<S>::read(
                        epilogue.bias.map_or(&[0.0; MAX_LANES], |bias| &bias[channel..]),
                    );
                    let sums = transforms::output::<S, TILE, SPAN>(points);
                    for i in 0..TILE {
                        if i < count {
                            finisher.store(
                                sums[i] + bias,
                                out,
                                origin + i * step + channel,
                                channels.end - channel,
                            );
                        }
                    }
                }
                let corner = out.wrapping_add(origin + channels.start);
                finish_activation(
                    epilogue.activation,
                    level,
                    corner,
                    [count, channels.len()],
                    step,
                );
            }
        }
    }
}
