//! What the two shapes of tile share: the points, and their products.

use alloc::vec::Vec;
use core::ops::Range;
use core::sync::atomic::{AtomicU32, Ordering};

use super::guard::{self, Tile};
use crate::ConvGeometry;
use crate::Epilogue;
use crate::context::Context;
use crate::conv::job::Job;
use crate::gemm::{Left, Product, Source, TILE_ROWS, Target, packed_length};
use crate::memory::{Buffer, LINE};
use crate::parallel::{MEMORY_COST, Shared, aligned_piece, piece};
use crate::simd::{Isa, Level, MAX_LANES, vectorized};

/// The multiply-adds that one core does in the time that main memory takes to deliver a weight.
pub(super) const WEIGHT_COST: usize = 12;
/// The most tiles to transform at a time.
pub(super) const BLOCK_TILES: usize = 5 * TILE_ROWS;
/// The three transforms together enlarge no number by more than this.
pub(super) const MAX_GAIN: f32 = 1e4;

/// The multiply-adds, or their like in time, for one pair of channels with so many `weights`.
/// `transforms` is their time as a share of the products' in floats, and rounding makes those
/// so many times as fast.
pub(super) fn cost(tiles: usize, weights: usize, transforms: f32, speedup: f32) -> f32 {
    weights as f32 * (tiles.max(WEIGHT_COST) as f32 / speedup + tiles as f32 * transforms)
}

/// Takes one panel's filters tap by tap, the place of that panel in the first point's matrix, and
/// the distance to the same place for the next point.
pub(super) type FilterTransform<'a> = dyn Fn(&[f32], *mut f32, usize) + Sync + 'a;

/// Packs one matrix of `depth` rows for each point, and gives the magnitude of input from which on
/// they might overflow. No other call of `transform` gets the same panel.
pub(super) fn pack_points(
    level: Level,
    bytes: &[u8],
    geometry: &ConvGeometry,
    [points, depth]: [usize; 2],
    transform: &FilterTransform,
    context: &Context,
) -> (Buffer, f32) {
    let (taps, outputs, width) =
        (geometry.window.taps(), geometry.out_channels, level.tile_width());
    let source_depth = taps * geometry.in_channels;
    let source = Source::new(bytes, [source_depth, outputs], [1, source_depth]).with_taps(taps);
    let point_stride = packed_length(level, depth, outputs);
    let mut weights = context.buffer(points * point_stride);
    let (work, shared) = (weights.len().saturating_mul(MEMORY_COST), Shared::new(&mut weights));
    let peak = AtomicU32::new(0);
    context.for_ranges(outputs.div_ceil(width), work, &|panels, context| {
        let mut filters = context.scratch(source_depth * width);
        for left in panels.map(|panel| panel * width) {
            let columns = left..outputs.min(left + width);
            let filters = &mut filters[..packed_length(level, source_depth, columns.len())];
            source.pack_columns(level, columns, filters);
            peak.fetch_max(
                vectorized!(level, |S| guard::peak::<S>(filters)).to_bits(),
                Ordering::Relaxed,
            );
            transform(filters, shared.at(left * depth), point_stride);
        }
    });
    let filter_gain = f32::from_bits(peak.into_inner()) * source_depth as f32;
    (weights, f32::MAX / MAX_GAIN / filter_gain.max(1.0))
}

/// A convolution seen as tiles.
pub(super) trait Tiling: Sync {
    const POINTS: usize;

    /// The number of tiles, and the length of a transformed tile at each point.
    fn size(&self) -> [usize; 2];

    fn tile(&self, index: usize) -> Tile;

    /// # Safety
    /// The tiles exist, and `out` has room for them in `layout`.
    unsafe fn transform_inputs<S: Isa>(
        &self,
        tiles: Range<usize>,
        layout: Points,
        out: *mut f32,
        context: &Context,
    );

    /// # Safety
    /// `products` holds these channels of these tiles in `layout`, and the caller may write them in
    /// the output.
    unsafe fn transform_outputs<S: Isa>(
        &self,
        tiles: Range<usize>,
        channels: Range<usize>,
        layout: Points,
        products: *const f32,
    );
}

/// Gives the pixels of the output that are still to be computed directly.
pub(super) fn run<T: Tiling>(job: &Job, tiling: &T, context: &Context) -> Vec<usize> {
    let ([tiles, depth], outputs, width) =
        (tiling.size(), job.geometry.out_channels, job.level.tile_width());
    let exposed = guard::exposed_outputs(job, tiles, &|index| tiling.tile(index), context);
    let work = job.shareable((T::POINTS * depth * outputs).saturating_mul(tiles + MEMORY_COST));
    let (threads, blocks) = (context.threads_for(work), tiles.div_ceil(BLOCK_TILES));
    // With few tiles the threads split the output channels, and each transforms the input for
    // itself.
    let (down, across) = if tiles >= threads * 3 * TILE_ROWS {
        (blocks.next_multiple_of(threads), 1)
    } else {
        (blocks, threads.div_ceil(blocks).min(outputs.div_ceil(width)))
    };
    context.for_each(down * across, work, &|task, context| {
        let tiles = piece(tiles, down, task / across);
        let columns = match job.rounded.first() {
            Some(rounded) => rounded.columns_in(across, task % across),
            None => aligned_piece(outputs, width, across, task % across),
        };
        let before = Points::new(tiles.len(), depth);
        let after = Points::new(tiles.len(), columns.len());
        let mut scratch = context.scratch(T::POINTS * (before.point_stride + after.point_stride));
        let (transformed, products) = scratch.split_at_mut(T::POINTS * before.point_stride);
        // SAFETY: the scratch holds both layouts, and this task alone has these tiles' channels of
        // the output.
        unsafe {
            vectorized!(job.level, |S| tiling.transform_inputs::<S>(
                tiles.clone(),
                before,
                transformed.as_mut_ptr(),
                context
            ));
            for point in 0..T::POINTS {
                let data = &transformed[point * before.point_stride..];
                let left = Left::matrix(data, [tiles.len(), depth], before.tile_stride);
                let out = Shared::new(&mut products[point * after.point_stride..]);
                let epilogue = Epilogue::default();
                if let Some(rounded) = job.rounded.get(point) {
                    let target = Target { epilogue, out, stride: after.tile_stride };
                    rounded.run_here(left, [across, task % across], target, context);
                    continue;
                }
                let weights = &job.weights[point * (job.weights.len() / T::POINTS)..];
                let product = Product {
                    finiteness: None,
                    level: job.level,
                    left,
                    panels: &weights[columns.start * depth..],
                    columns: columns.len(),
                    epilogue,
                    out,
                    out_stride: after.tile_stride,
                };
                product.run_here(context);
            }
            vectorized!(job.level, |S| tiling.transform_outputs::<S>(
                tiles,
                columns,
                after,
                products.as_ptr()
            ));
        }
    });
    exposed
}

/// The layout of transformed tiles: for each point, a matrix of tiles by channels.
#[derive(Clone, Copy)]
pub(super) struct Points {
    pub(super) tile_stride: usize,
    pub(super) point_stride: usize,
}

impl Points {
    pub(super) fn new(tiles: usize, channels: usize) -> Self {
        let tile_stride = channels.next_multiple_of(MAX_LANES);
        // An odd number of lines keeps the points of a tile in different sets of the cache.
        Self { tile_stride, point_stride: (tiles * tile_stride) | LINE }
    }
}
