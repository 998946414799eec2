//! Cutting a product into tasks for the threads, blocks for the cache and strips of tiles.
//!
//! The depth is cut into segments by its size alone. Each is one chain of multiply-adds, and their
//! sums are added in order, so no other cut changes a bit of the output.

use core::ops::Range;

use super::left::{Left, SEGMENT_DEPTH, Segment};
use super::sparse::{Block, Finiteness, MIN_ROWS, is_sparse, sparse_width};
use super::tile::{PAIRED_ROWS, Strip, TILE_ROWS, UNROLL};
use super::weight::Weight;
use crate::Epilogue;
use crate::context::Context;
use crate::epilogue::finish_activation;
use crate::parallel::{MEMORY_COST, Shared, aligned_piece, piece};
use crate::simd::Level;

/// The most rows in a block.
const MAX_BLOCK_ROWS: usize = 40 * TILE_ROWS;
/// The floats of the left operand that stay in the second-level cache while the panels pass by.
const BLOCK_FLOATS: usize = 56 * 1024;
/// The most floats of a panel to use at a time.
const PANEL_FLOATS: usize = 24 * 1024;
/// Weights of up to this many floats stay in the cache themselves, while the rows pass by.
pub(super) const RESIDENT_FLOATS: usize = 48 * 1024;

/// `out = epilogue(left · panels)`.
#[derive(Clone, Copy)]
pub(crate) struct Product<'a, W> {
    pub level: Level,
    pub left: Left<'a>,
    pub panels: &'a [W],
    /// What is known of the panels, if they last. Only then may the left operand's zeros be skipped.
    pub finiteness: Option<&'a Finiteness>,
    pub columns: usize,
    pub epilogue: Epilogue<'a>,
    pub out: Shared<f32>,
    pub out_stride: usize,
}

impl<W: Weight> Product<'_, W> {
    const WIDENS: bool = size_of::<W>() < size_of::<f32>();

    pub(crate) fn work(&self) -> usize {
        // With few rows, the time goes into reading the weights.
        let per_column =
            (self.left.rows() + MEMORY_COST / 2).saturating_mul(self.left.depth() + MEMORY_COST);
        per_column.saturating_mul(self.columns)
    }

    /// The most steps of a slice: the segments that a block takes through all panels before the next.
    /// Short slices make tall blocks, which suits halves, since each block widens them anew.
    fn slice_limit(&self) -> usize {
        if Self::WIDENS { SEGMENT_DEPTH } else { PANEL_FLOATS / self.level.tile_width() }
    }

    fn block_rows(&self) -> usize {
        let depth = self.left.depth().max(1);
        if depth * self.columns <= RESIDENT_FLOATS {
            // Short blocks write the output almost in order, which the hardware prefetches best.
            return 8 * TILE_ROWS;
        }
        let slice = depth.div_ceil(depth.div_ceil(self.slice_limit()));
        (BLOCK_FLOATS / slice).next_multiple_of(TILE_ROWS).min(MAX_BLOCK_ROWS)
    }

    /// Computes the product on as many threads as it is worth.
    ///
    /// # Safety
    /// The left operand lies in its data, the panels were packed for its depth and for `level`, the
    /// epilogue covers the output, and the caller may write the output.
    pub(crate) unsafe fn run(&self, context: &Context) {
        let rows = self.left.rows();
        let work = self.work();
        if rows == 0 || self.columns == 0 {
            return;
        }
        // Every cut between rows reads the weights once more, so cut there only as often as the
        // cache does anyway, or when the columns run out.
        let tasks = context.tasks_for(work);
        let [height, width] = if tasks > 1 && self.may_skip_zeros() {
            [2 * MIN_ROWS, sparse_width(self.level)]
        } else {
            [TILE_ROWS, self.level.tile_width()]
        };
        let blocks = rows.div_ceil(self.block_rows());
        let across = if blocks >= tasks { 1 } else { tasks.min(self.columns.div_ceil(width)) };
        let down = tasks.div_ceil(across).min(rows.div_ceil(height));
        context.for_each(down * across, work, &|task, context| {
            let rows = aligned_piece(rows, TILE_ROWS, down, task / across);
            // SAFETY: the tasks' parts are disjoint.
            unsafe {
                self.run_part(
                    rows,
                    aligned_piece(self.columns, width, across, task % across),
                    context,
                )
            }
        });
    }

    /// Whether its tasks should be large enough to skip zeros in.
    fn may_skip_zeros(&self) -> bool {
        let rows = self.left.rows();
        if Self::WIDENS
            || self.finiteness.is_none()
            || rows < MIN_ROWS
            || self.columns < sparse_width(self.level)
        {
            return false;
        }
        let mut offsets = [0; MIN_ROWS];
        self.left.locate((rows - MIN_ROWS) / 2, &mut offsets);
        is_sparse(self.level, self.left, &offsets)
    }

    /// Computes the product on this thread.
    ///
    /// # Safety
    /// As for [`Self::run`].
    pub(crate) unsafe fn run_here(&self, context: &Context) {
        // SAFETY: the contract is the same.
        unsafe { self.run_part(0..self.left.rows(), 0..self.columns, context) }
    }

    /// # Safety
    /// As for [`Self::run`], for this part of the output. The columns start with a panel.
    unsafe fn run_part(&self, rows: Range<usize>, columns: Range<usize>, context: &Context) {
        let blocks = rows.len().div_ceil(self.block_rows());
        let mut offsets = [0; MAX_BLOCK_ROWS];
        let segments = self.left.segments().count();
        for block in 0..blocks {
            let block = aligned_piece(rows.len(), TILE_ROWS, blocks, block);
            let (top, offsets) = (rows.start + block.start, &mut offsets[..block.len()]);
            self.left.locate(top, offsets);
            // A single tile uses each weight once, and is best served by unbroken streams of them.
            // Halves reach all but paired tiles through the cache, and have to fit there.
            let streaming_rows = if Self::WIDENS { PAIRED_ROWS } else { TILE_ROWS };
            let limit = if block.len() <= streaming_rows { usize::MAX } else { self.slice_limit() };
            // SAFETY: the block lies in the part that the caller vouches for.
            unsafe {
                let dense = self.skip_zeros(top, offsets, columns.clone(), context);
                let slices = segments.div_ceil(limit / SEGMENT_DEPTH);
                let mut rest = self.left.segments().enumerate();
                for slice in 0..slices {
                    let len = piece(segments, slices, slice).len();
                    self.run_block(
                        top,
                        offsets,
                        dense.clone(),
                        rest.clone().take(len),
                        segments,
                        context,
                    );
                    rest.nth(len - 1);
                }
                let corner = self.out.at(top * self.out_stride + columns.start);
                finish_activation(
                    self.epilogue.activation,
                    self.level,
                    corner,
                    [block.len(), columns.len()],
                    self.out_stride,
                );
            }
        }
    }

    /// Gives the columns of the block that are left to the tiles.
    unsafe fn skip_zeros(
        &self,
        top: usize,
        offsets: &[usize],
        columns: Range<usize>,
        context: &Context,
    ) -> Range<usize> {
        let Some(finiteness) = self.finiteness.filter(|_| !Self::WIDENS) else { return columns };
        let Self { level, left, out_stride, .. } = *self;
        let origin = top * out_stride;
        let panels = bytemuck::cast_slice(self.panels);
        let block = Block {
            level,
            left,
            offsets,
            panels,
            epilogue: self.epilogue.skip(origin, 0),
            out: self.out.skip(origin),
            out_stride,
        };
        // SAFETY: the block lies in the part that the caller vouches for.
        unsafe { block.run(columns, finiteness, context) }
    }

    /// Adds one slice of the depth to the block whose rows begin with `top` and lie at `offsets`. The
    /// slice is some of the `segments`, each with its number.
    unsafe fn run_block(
        &self,
        top: usize,
        offsets: &[usize],
        columns: Range<usize>,
        slice: impl Iterator<Item = (usize, Segment)> + Clone,
        segments: usize,
        context: &Context,
    ) {
        let width = self.level.tile_width();
        let mut left = columns.start;
        while left < columns.end {
            // With so few rows only memory counts, and it delivers two panels side by side faster
            // than one.
            let paired = offsets.len() <= PAIRED_ROWS && left + 2 * width <= columns.end;
            let count = if paired { 2 * width } else { width.min(columns.end - left) };
            for (number, segment) in slice.clone() {
                let ends = [number == 0, number + 1 == segments];
                // SAFETY: the columns lie in the block that the caller vouches for.
                unsafe {
                    self.run_segment(top, offsets, left..left + count, &segment, ends, context)
                }
            }
            left += count;
        }
    }

    /// Adds one segment to the block's `columns`, which are those of one panel or of a pair.
    #[inline(always)]
    unsafe fn run_segment(
        &self,
        top: usize,
        offsets: &[usize],
        columns: Range<usize>,
        segment: &Segment,
        [is_first, is_last]: [bool; 2],
        context: &Context,
    ) {
        let depth = self.left.depth();
        let width = self.level.tile_width();
        let start = segment.taps.start * self.left.run + segment.run.start;
        let steps = segment.taps.len() * segment.run.len();
        let epilogue = if is_last {
            self.epilogue
        } else {
            Epilogue { bias: self.epilogue.bias, ..Epilogue::default() }
        };
        // A tile of one or two rows waits on its own sums, so the rows are spread evenly over the
        // tiles.
        let tiles = offsets.len().div_ceil(TILE_ROWS);
        let (height, taller) = (offsets.len() / tiles, offsets.len() % tiles);
        let strips = [(0, taller, height + 1), (taller, tiles - taller, height)];
        // The tiles share out the prefetching of the next panel, which hides the latency of main
        // memory.
        let upcoming_half = steps * width * size_of::<W>() / 2;
        let upcoming_step = (UNROLL * width * size_of::<W>() / 2).div_ceil(tiles.max(2));

        let panel_width = columns.len().min(width).next_multiple_of(self.level.lanes());
        let panels = &self.panels[columns.start * depth + start * panel_width..];
        let upcoming = panels.as_ptr().wrapping_add(panel_width * depth).cast::<u8>();
        let strip = |first_tile: usize, tiles: usize, height: usize| {
            let first_row = first_tile * (height + 1);
            let origin = (top + first_row) * self.out_stride + columns.start;
            Strip {
                left: self.left.data.as_ptr().wrapping_add(segment.run.start),
                rows: &offsets[first_row..][..tiles * height],
                taps: &self.left.taps[segment.taps.clone()],
                run: segment.run.len(),
                panel_length: depth * width,
                columns: columns.len(),
                out: self.out.at(origin),
                out_stride: self.out_stride,
                resume: !is_first,
                epilogue: epilogue.skip(origin, columns.start),
                upcoming: upcoming.wrapping_add(first_tile * (steps / UNROLL) * upcoming_step),
                upcoming_half,
                upcoming_step,
            }
        };
        // SAFETY: the strips lie in the block that the caller vouches for.
        unsafe {
            if columns.len() > width {
                let pair = &panels[..(depth + steps) * width];
                return strip(0, 1, height).multiply_pair(self.level, pair.as_ptr());
            }
            W::with_floats(self.level, &panels[..steps * panel_width], context, |panel| {
                for (first, tiles, height) in strips.into_iter().filter(|it| it.1 > 0) {
                    strip(first, tiles, height).multiply(self.level, height, panel.as_ptr());
                }
            });
        }
    }
}
