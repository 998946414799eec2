//! Cuts a rounded product into tasks for the threads and blocks of rows for the cache.

use core::ops::Range;

use super::method::Method;
use super::pack::Panels;
use super::tile::Strip;
use crate::context::Context;
use crate::epilogue::finish_activation;
use crate::gemm::{Left, RoundedMatrix, TILE_ROWS, Target};
use crate::parallel::{MEMORY_COST, aligned_piece, piece};

/// The rounded rows that stay in the second-level cache while the panels pass by take this many floats.
const BLOCK_FLOATS: usize = 56 * 1024;
const MAX_BLOCK_TILES: usize = 40;
/// Matrices of up to this many weights stay in the cache themselves, while the rows pass by.
const RESIDENT_WEIGHTS: usize = 96 * 1024;

impl<M: Method> Panels<M> {
    fn block_rows(&self) -> usize {
        if self.blocks.depth * self.columns <= RESIDENT_WEIGHTS {
            // Short blocks write the output almost in order, which the hardware prefetches best.
            return 8 * TILE_ROWS;
        }
        (BLOCK_FLOATS / self.left_length(1)).clamp(8, MAX_BLOCK_TILES) * TILE_ROWS
    }

    /// # Safety
    /// `records` are these `rows` of the left operand, and the caller may write them in the `panels`' columns
    /// of the output. `target` starts at row zero, and at the first of those columns.
    unsafe fn multiply(
        &self,
        records: &[f32],
        rows: Range<usize>,
        panels: Range<usize>,
        target: &Target,
    ) {
        let first = self.columns_of(panels.start).start;
        let mut end = first;
        for columns in panels.map(|panel| self.columns_of(panel)) {
            let strip = Strip {
                records: records.as_ptr(),
                rows: rows.len(),
                blocks: self.blocks,
                panel: self.panel(&columns),
                columns: columns.len(),
                target: target.skip(rows.start, columns.start - first),
            };
            // SAFETY: the strip lies in what the caller vouches for.
            unsafe { strip.multiply::<M>() }
            end = columns.end;
        }
        let corner = target.out.at(rows.start * target.stride);
        // SAFETY: as above.
        unsafe {
            finish_activation(
                target.epilogue.activation,
                self.level,
                corner,
                [rows.len(), end - first],
                target.stride,
            )
        }
    }

    /// Rounds each block of rows just before it is used.
    ///
    /// # Safety
    /// As for [`multiply`](Self::multiply), for a left operand that lies in its data.
    unsafe fn run_rows(
        &self,
        left: &Left,
        rows: Range<usize>,
        panels: Range<usize>,
        target: &Target,
        context: &Context,
    ) {
        let count = rows.len().div_ceil(self.block_rows());
        let mut records = context.scratch(self.left_length(rows.len().min(self.block_rows())));
        for block in (0..count).map(|block| aligned_piece(rows.len(), TILE_ROWS, count, block)) {
            let top = rows.start + block.start;
            let end = top + block.len();
            self.round_rows(left, top, block.len(), &mut records, context);
            // SAFETY: the contract is the same.
            unsafe { self.multiply(&records, top..end, panels.clone(), target) }
        }
    }
}

impl<M: Method> RoundedMatrix for Panels<M> {
    fn columns_in(&self, pieces: usize, index: usize) -> Range<usize> {
        let panels = piece(self.count(), pieces, index);
        let start =
            |panel| if panel < self.count() { self.columns_of(panel).start } else { self.columns };
        start(panels.start)..start(panels.end)
    }

    unsafe fn run(&self, left: Left, target: Target, context: &Context) {
        let rows = left.rows();
        let depth = self.blocks.depth;
        let work = (rows + MEMORY_COST / 2)
            .saturating_mul(depth / 2 + MEMORY_COST)
            .saturating_mul(self.columns);
        let tasks = context.tasks_for(work);
        let blocks = rows.div_ceil(self.block_rows());
        // Every cut between rows reads the weights once more, so cut there only as often as the cache does
        // anyway, or when the columns run out.
        if blocks >= tasks || self.count() == 1 {
            let tasks = tasks.min(rows.div_ceil(TILE_ROWS));
            return context.for_each(tasks, work, &|task, context| {
                let rows = aligned_piece(rows, TILE_ROWS, tasks, task);
                // SAFETY: the tasks' rows are disjoint.
                unsafe { self.run_rows(&left, rows, 0..self.count(), &target, context) }
            });
        }
        let mut records = context.scratch(self.left_length(rows));
        let rounding_work = (rows * depth).saturating_mul(MEMORY_COST);
        context.for_rows(
            &mut records,
            self.left_length(1),
            rounding_work,
            &|tiles, out, context| {
                let top = tiles.start * TILE_ROWS;
                self.round_rows(&left, top, rows.min(tiles.end * TILE_ROWS) - top, out, context);
            },
        );
        let across = tasks
            .div_ceil(blocks.max(1))
            .next_multiple_of(context.threads_for(work))
            .min(self.count());
        context.for_each(blocks * across, work, &|task, _| {
            let rows = aligned_piece(rows, TILE_ROWS, blocks, task / across);
            let panels = piece(self.count(), across, task % across);
            let target = target.skip(0, self.columns_of(panels.start).start);
            // SAFETY: the tasks' parts are disjoint.
            unsafe {
                self.multiply(&records[self.left_length(rows.start)..], rows, panels, &target)
            }
        });
    }

    unsafe fn run_here(
        &self,
        left: Left,
        [pieces, index]: [usize; 2],
        target: Target,
        context: &Context,
    ) {
        let panels = piece(self.count(), pieces, index);
        if !panels.is_empty() {
            // SAFETY: the contract is the same.
            unsafe { self.run_rows(&left, 0..left.rows(), panels, &target, context) }
        }
    }
}
