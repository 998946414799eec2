//! 3×3 convolution in tiles of `TILE`×`TILE` outputs from `SPAN`×`SPAN` inputs.
//!
//! Tiles of 2 and 4 take 4 and 2¼ multiplications an output where the direct method takes 9, and
//! 16/9 and 4 times its memory for weights.
#![expect(clippy::needless_range_loop, reason = "the indices are also offsets")]

use alloc::vec::Vec;
use core::ops::Range;

use super::guard::Tile;
use super::points::{self, Points, Tiling, cost, pack_points};
use super::transforms;
use crate::ConvGeometry;
use crate::Window;
use crate::context::Context;
use crate::conv::job::Job;
use crate::epilogue::Finisher;
use crate::epilogue::finish_activation;
use crate::memory::Buffer;
use crate::parallel::Shared;
use crate::simd::{Isa, Level, MAX_LANES, Vector, vectorized};

pub(in crate::conv) const WINDOW: Window = Window { kernel: [3, 3], ..Window::POINT };

pub(super) fn estimate(
    geometry: &ConvGeometry,
    [height, width]: [usize; 2],
    tile: usize,
    speedup: f32,
) -> Option<f32> {
    let fits = geometry.window == WINDOW;
    // The transforms of one side are shared among the channels of the other.
    let transforms = 20.0 / geometry.in_channels as f32 + 20.0 / geometry.out_channels as f32;
    fits.then(|| {
        cost(
            height.div_ceil(tile).saturating_mul(width.div_ceil(tile)),
            (tile + 2).pow(2),
            transforms,
            speedup,
        )
    })
}

pub(in crate::conv) fn pack<const SPAN: usize>(
    level: Level,
    bytes: &[u8],
    geometry: &ConvGeometry,
    context: &Context,
) -> (Buffer, f32) {
    pack_points(
        level,
        bytes,
        geometry,
        [SPAN * SPAN, geometry.in_channels],
        &|taps, out, point_stride| {
            // SAFETY: this panel of every point's matrix is as long as one tap, and is this call's
            // alone.
            unsafe { vectorized!(level, |S| transform_filters::<S, SPAN>(taps, out, point_stride)) }
        },
        context,
    )
}

/// # Safety
/// `taps` is nine panels, and one such panel is writable at each of `SPAN`² multiples of
/// `point_stride` from `out`.
#[inline(always)]
unsafe fn transform_filters<S: Isa, const SPAN: usize>(
    taps: &[f32],
    out: *mut f32,
    point_stride: usize,
) {
    let (length, zero) = (taps.len() / 9, Vector::<S>::splat(0.0));
    // One row of points at a time, since the cache cannot follow writes to all of them.
    for y in 0..SPAN {
        for at in (0..length).step_by(S::LANES) {
            let mut row = [zero; 3];
            // SAFETY: a panel is whole vectors, and the caller vouches for `out`.
            unsafe {
                for x in 0..3 {
                    let tap = |y: usize| taps.as_ptr().add((3 * y + x) * length + at);
                    let column = [Vector::load(tap(0)), Vector::load(tap(1)), Vector::load(tap(2))];
                    row[x] = transforms::filter::<S, SPAN>(column)[y];
                }
                let points = transforms::filter::<S, SPAN>(row);
                for x in 0..SPAN {
                    points[x].store(out.add((y * SPAN + x) * point_stride + at));
                }
            }
        }
    }
}

pub(in crate::conv) fn run<const TILE: usize, const SPAN: usize>(
    job: &Job,
    out: &mut [f32],
    context: &Context,
) -> Vec<usize> {
    let grid = job.out_size.map(|size| size.div_ceil(TILE));
    points::run(job, &Squares::<TILE, SPAN> { job, grid, out: Shared::new(out) }, context)
}

/// A convolution seen as a grid of tiles in each image.
struct Squares<'a, const TILE: usize, const SPAN: usize> {
    job: &'a Job<'a>,
    grid: [usize; 2],
    out: Shared<f32>,
}

impl<const TILE: usize, const SPAN: usize> Squares<'_, TILE, SPAN> {
    /// The image of a tile, and the row and column of its first output.
    #[inline(always)]
    fn corner(&self, tile: usize) -> [usize; 3] {
        let [down, across] = self.grid;
        [tile / across / down, tile / across % down * TILE, tile % across * TILE]
    }
}

impl<const TILE: usize, const SPAN: usize> Tiling for Squares<'_, TILE, SPAN> {
    const POINTS: usize = SPAN * SPAN;

    fn size(&self) -> [usize; 2] {
        [self.job.input.batch * self.grid[0] * self.grid[1], self.job.input.channels]
    }

    fn tile(&self, index: usize) -> Tile {
        let [image, top, left] = self.corner(index);
        Tile { image, corner: [top, left], size: [TILE; 2], span: [SPAN; 2] }
    }

    #[inline(always)]
    unsafe fn transform_inputs<S: Isa>(
        &self,
        tiles: Range<usize>,
        layout: Points,
        out: *mut f32,
        context: &Context,
    ) {
        let (input, [pad_top, pad_left], zero) =
            (self.job.input, self.job.pads, Vector::<S>::splat(0.0));
        let mut padding = context.scratch(input.channels);
        padding.fill(0.0);
        for (index, tile) in tiles.enumerate() {
            let [image, top, left] = self.corner(tile);
            let mut pixels = [[padding.as_ptr(); SPAN]; SPAN];
            for x in 0..SPAN {
                for y in 0..SPAN {
                    let (row, column) =
                        ((top + y).wrapping_sub(pad_top), (left + x).wrapping_sub(pad_left));
                    if row < input.height && column < input.width {
                        let pixel = (image * input.height + row) * input.width + column;
                        pixels[x][y] = input.data.as_ptr().wrapping_add(pixel * input.channels);
                    }
                }
            }
            for channel in (0..input.channels).step_by(S::LANES) {
                let mut rows = [[zero; SPAN]; SPAN];
                // SAFETY: each pixel has all channels, and the layout has room for whole vectors.
                unsafe {
                    for x in 0..SPAN {
                        let mut column = [zero; SPAN];
                        for y in 0..SPAN {
                            column[y] = Vector::load_up_to(
                                pixels[x][y].add(channel),
                                input.channels - channel,
                            );
                        }
                        column = transforms::input(column);
                        for y in 0..SPAN {
                            rows[y][x] = column[y];
                        }
                    }
                    let out = out.add(index * layout.tile_stride + channel);
                    for y in 0..SPAN {
                        let points = transforms::input(rows[y]);
                        for x in 0..SPAN {
                            points[x].store(out.add((y * SPAN + x) * layout.point_stride));
                        }
                    }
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
        let Job { level, out_size: [height, width], epilogue, .. } = *self.job;
        let (pixel, zero, finisher) = (
            self.job.geometry.out_channels,
            Vector::<S>::splat(0.0),
            Finisher::<S>::new(&epilogue),
        );
        let out = self.out.at(0);
        for (index, tile) in tiles.enumerate() {
            let [image, top, left] = self.corner(tile);
            let (down, across) = (TILE.min(height - top), TILE.min(width - left));
            let offset =
                |y: usize, x: usize| ((image * height + top + y) * width + left + x) * pixel;
            // SAFETY: the layout has whole vectors, and only pixels inside the output are stored.
            unsafe {
                for channel in channels.clone().step_by(S::LANES) {
                    let products =
                        products.add(index * layout.tile_stride + channel - channels.start);
                    let mut rows = [[zero; SPAN]; TILE];
                    for x in 0..SPAN {
                        let mut column = [zero; SPAN];
                        for y in 0..SPAN {
                            column[y] =
                                Vector::load(products.add((y * SPAN + x) * layout.point_stride));
                        }
                        let column = transforms::output::<S, TILE, SPAN>(column);
                        for y in 0..TILE {
                            rows[y][x] = column[y];
                        }
                    }
                    let bias = Vector::<S>::read(
                        epilogue.bias.map_or(&[0.0; MAX_LANES], |bias| &bias[channel..]),
                    );
                    for y in 0..down {
                        let sums = transforms::output::<S, TILE, SPAN>(rows[y]);
                        for x in 0..across {
                            finisher.store(
                                sums[x] + bias,
                                out,
                                offset(y, x) + channel,
                                channels.end - channel,
                            );
                        }
                    }
                }
                for y in 0..down {
                    finish_activation(
                        epilogue.activation,
                        level,
                        out.add(offset(y, 0) + channels.start),
                        [across, channels.len()],
                        pixel,
                    );
                }
            }
        }
    }
}
