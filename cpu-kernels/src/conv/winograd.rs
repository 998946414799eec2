//! 3×3 convolution by Winograd's method, in tiles of `TILE`×`TILE` outputs from `SPAN`×`SPAN` inputs.
//!
//! Each of the `SPAN`² points of a transformed tile is one matrix product over the channels. Tiles of 2 and 4 take
//! 4 and 2¼ multiplications an output where the direct method takes 9, and 16/9 and 4 times its memory for weights.
#![expect(clippy::needless_range_loop, reason = "the indices are also offsets")]

use core::ops::Range;

use super::{ConvGeometry, Job, Method, transforms};
use crate::buffer::{Buffer, LINE, Scratch};
use crate::epilogue::Finisher;
use crate::gemm::{Left, Product, Source, TILE_ROWS, packed_length};
use crate::parallel::{self, MEMORY_COST, Shared, aligned_piece};
use crate::simd::{Isa, Level, MAX_LANES, Vector, vectorized};
use crate::{Epilogue, Window};

/// With fewer channels, the transforms cost about as much as they save.
const MIN_CHANNELS: usize = 16;
/// The multiply-adds that one core does in the time that main memory takes to deliver a weight.
const WEIGHT_COST: usize = 12;
/// The most tiles to transform at a time.
const BLOCK_TILES: usize = 5 * TILE_ROWS;

/// The tile size that should be fastest for this output, if any beats the direct method.
pub(super) fn choose(geometry: &ConvGeometry, [height, width]: [usize; 2]) -> Option<Method> {
    let ConvGeometry { in_channels, out_channels, groups, window } = *geometry;
    let plain = Window { kernel: [3, 3], stride: [1, 1], dilation: [1, 1] };
    if window != plain || groups != 1 || in_channels.min(out_channels) < MIN_CHANNELS {
        return None;
    }
    // Costs are for one pair of channels, and the transforms are shared among the channels of the other side.
    let transforms = 20.0 / in_channels as f32 + 20.0 / out_channels as f32;
    let cost = |tile: usize, points: f32, transforms: f32| {
        let tiles = height.div_ceil(tile).saturating_mul(width.div_ceil(tile));
        points * (tiles.max(WEIGHT_COST) as f32 + tiles as f32 * transforms)
    };
    let options = [
        (None, cost(1, 9.0, 0.0)),
        (Some(Method::Winograd2), cost(2, 16.0, transforms)),
        (Some(Method::Winograd4), cost(4, 36.0, transforms)),
    ];
    options.into_iter().min_by(|a, b| a.1.total_cmp(&b.1))?.0
}

/// Packs one matrix for each point of the transformed filters.
pub(super) fn pack<const TILE: usize, const SPAN: usize>(
    level: Level,
    bytes: &[u8],
    geometry: &ConvGeometry,
) -> Buffer {
    let (inputs, outputs, width) = (geometry.in_channels, geometry.out_channels, level.tile_width());
    let source = Source::new(bytes, [9 * inputs, outputs], [1, 9 * inputs]).with_taps(9);
    let point_stride = packed_length(level, inputs, outputs);
    let mut weights = Buffer::new(SPAN * SPAN * point_stride);
    let (work, shared) = (weights.len().saturating_mul(MEMORY_COST), Shared::new(&mut weights));
    parallel::for_ranges(outputs.div_ceil(width), work, &|panels| {
        let mut taps = Scratch::new(9 * inputs * width);
        for left in panels.map(|panel| panel * width) {
            let columns = left..outputs.min(left + width);
            let taps = &mut taps[..9 * packed_length(level, inputs, columns.len())];
            source.pack_columns(level, columns, taps);
            // SAFETY: this panel of every point's matrix is as long as one tap, and is this task's alone.
            unsafe {
                vectorized!(level, |S| transform_filters::<S, SPAN>(taps, shared.at(left * inputs), point_stride))
            }
        }
    });
    weights
}

/// # Safety
/// `taps` is nine panels, and one such panel is writable at each of `SPAN`² multiples of `point_stride` from `out`.
#[inline(always)]
unsafe fn transform_filters<S: Isa, const SPAN: usize>(taps: &[f32], out: *mut f32, point_stride: usize) {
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

pub(super) fn run<const TILE: usize, const SPAN: usize>(job: &Job, out: &mut [f32]) {
    let (inputs, outputs, width) = (job.geometry.in_channels, job.geometry.out_channels, job.level.tile_width());
    let tiling =
        Tiling::<TILE, SPAN> { job, grid: job.out_size.map(|size| size.div_ceil(TILE)), out: Shared::new(out) };
    let tiles = job.input.batch * tiling.grid[0] * tiling.grid[1];
    let work = job.weights.len().saturating_mul(tiles + MEMORY_COST);
    let (threads, blocks) = (parallel::threads_for(work), tiles.div_ceil(BLOCK_TILES));
    // With few tiles the threads split the output channels, and each transforms the input for itself.
    let (down, across) = if tiles >= threads * 3 * TILE_ROWS {
        (blocks.next_multiple_of(threads), 1)
    } else {
        (blocks, threads.div_ceil(blocks).min(outputs.div_ceil(width)))
    };
    parallel::for_each(down * across, work, &|task| {
        let (tiles, columns) =
            (parallel::piece(tiles, down, task / across), aligned_piece(outputs, width, across, task % across));
        let before = Points::new(tiles.len(), inputs);
        let after = Points::new(tiles.len(), columns.len());
        let mut scratch = Scratch::new(SPAN * SPAN * (before.point_stride + after.point_stride));
        let (transformed, products) = scratch.split_at_mut(SPAN * SPAN * before.point_stride);
        // SAFETY: the scratch holds both layouts, and this task alone has these tiles' channels of the output.
        unsafe {
            vectorized!(job.level, |S| tiling.transform_inputs::<S>(tiles.clone(), before, transformed.as_mut_ptr()));
            for (point, weights) in job.weights.chunks_exact(job.weights.len() / (SPAN * SPAN)).enumerate() {
                let product = Product {
                    level: job.level,
                    left: Left::matrix(
                        &transformed[point * before.point_stride..],
                        [tiles.len(), inputs],
                        before.tile_stride,
                    ),
                    panels: &weights[columns.start * inputs..],
                    columns: columns.len(),
                    epilogue: Epilogue::default(),
                    out: Shared::new(&mut products[point * after.point_stride..]),
                    out_stride: after.tile_stride,
                };
                product.run_here();
            }
            vectorized!(job.level, |S| tiling.transform_outputs::<S>(tiles, columns, after, products.as_ptr()));
        }
    });
}

/// The layout of transformed tiles: for each point, a matrix of tiles by channels.
#[derive(Clone, Copy)]
struct Points {
    tile_stride: usize,
    point_stride: usize,
}

impl Points {
    fn new(tiles: usize, channels: usize) -> Self {
        let tile_stride = channels.next_multiple_of(MAX_LANES);
        // An odd number of lines keeps the points of a tile in different sets of the cache.
        Self { tile_stride, point_stride: (tiles * tile_stride) | LINE }
    }
}

/// A convolution seen as a grid of tiles in each image.
struct Tiling<'a, const TILE: usize, const SPAN: usize> {
    job: &'a Job<'a>,
    grid: [usize; 2],
    out: Shared<f32>,
}

impl<const TILE: usize, const SPAN: usize> Tiling<'_, TILE, SPAN> {
    /// The image of a tile, and the row and column of its first output.
    #[inline(always)]
    fn corner(&self, tile: usize) -> [usize; 3] {
        let [down, across] = self.grid;
        [tile / across / down, tile / across % down * TILE, tile % across * TILE]
    }

    /// # Safety
    /// The tiles exist, and `out` has room for them in `layout`.
    #[inline(always)]
    unsafe fn transform_inputs<S: Isa>(&self, tiles: Range<usize>, layout: Points, out: *mut f32) {
        let (input, [pad_top, pad_left], zero) = (self.job.input, self.job.pads, Vector::<S>::splat(0.0));
        let mut padding = Scratch::new(input.channels);
        padding.fill(0.0);
        for (index, tile) in tiles.enumerate() {
            let [image, top, left] = self.corner(tile);
            let mut pixels = [[padding.as_ptr(); SPAN]; SPAN];
            for x in 0..SPAN {
                for y in 0..SPAN {
                    let (row, column) = ((top + y).wrapping_sub(pad_top), (left + x).wrapping_sub(pad_left));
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
                            column[y] = Vector::load_up_to(pixels[x][y].add(channel), input.channels - channel);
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

    /// # Safety
    /// `products` holds these channels of these tiles in `layout`, and the caller may write them in the output.
    #[inline(always)]
    unsafe fn transform_outputs<S: Isa>(
        &self,
        tiles: Range<usize>,
        channels: Range<usize>,
        layout: Points,
        products: *const f32,
    ) {
        let Job { level, out_size: [height, width], epilogue, .. } = *self.job;
        let (pixel, zero, finisher) =
            (self.job.geometry.out_channels, Vector::<S>::splat(0.0), Finisher::<S>::new(&epilogue));
        let out = self.out.at(0);
        for (index, tile) in tiles.enumerate() {
            let [image, top, left] = self.corner(tile);
            let (down, across) = (TILE.min(height - top), TILE.min(width - left));
            let offset = |y: usize, x: usize| ((image * height + top + y) * width + left + x) * pixel;
            // SAFETY: the layout has whole vectors, and only pixels inside the output are stored.
            unsafe {
                for channel in channels.clone().step_by(S::LANES) {
                    let products = products.add(index * layout.tile_stride + channel - channels.start);
                    let mut rows = [[zero; SPAN]; TILE];
                    for x in 0..SPAN {
                        let mut column = [zero; SPAN];
                        for y in 0..SPAN {
                            column[y] = Vector::load(products.add((y * SPAN + x) * layout.point_stride));
                        }
                        let column = transforms::output::<S, TILE, SPAN>(column);
                        for y in 0..TILE {
                            rows[y][x] = column[y];
                        }
                    }
                    let bias = Vector::<S>::read(epilogue.bias.map_or(&[0.0; MAX_LANES], |bias| &bias[channel..]));
                    for y in 0..down {
                        let sums = transforms::output::<S, TILE, SPAN>(rows[y]);
                        for x in 0..across {
                            finisher.store(sums[x] + bias, out, offset(y, x) + channel, channels.end - channel);
                        }
                    }
                }
                for y in 0..down {
                    epilogue.activation.finish(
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
