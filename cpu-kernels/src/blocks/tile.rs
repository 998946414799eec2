//! The inner loops: a few rows times a panel, run by run.
//!
//! A zero point z comes in at the end of a run, by Σ(code - z)·a = Σ code·a - z·Σa.

use core::ops::Range;

use super::PackedBlockMatrix;
use super::left::Rows;
use super::method::Method;
use super::pack::{PANEL_VECTORS, Panel};
use crate::Epilogue;
use crate::buffer::LINE;
use crate::epilogue::Finisher;
use crate::parallel::Shared;
use crate::simd::{Isa, Vector, prefetch};

/// How many floats ahead the words are asked for. The hardware's own prefetching stops at the end of each page.
const WORDS_AHEAD: usize = 1024;
/// The same for the scales and the zero points, which advance more slowly.
const SCALES_AHEAD: usize = 256;

/// `out = epilogue(left · right)`.
pub(super) struct Product<'a> {
    pub left: &'a Rows,
    pub right: &'a PackedBlockMatrix,
    pub epilogue: &'a Epilogue<'a>,
    pub out: Shared<f32>,
}

impl Product<'_> {
    /// Computes some rows of one panel's columns.
    ///
    /// # Safety
    /// Both operands were prepared for `M` and `BITS`, the epilogue covers the output, and the caller may write this
    /// part of it.
    pub(super) unsafe fn part<M: Method, const BITS: usize>(&self, rows: Range<usize>, panel: usize) {
        let (panel, cols, mut top) = (self.right.panel(panel), self.right.cols, rows.start);
        // SAFETY: the tiles lie in the part.
        unsafe {
            while top < rows.end {
                top += match rows.end - top {
                    1 => self.tiles::<M, BITS, 1, PANEL_VECTORS>(top, &panel),
                    2 | 3 => self.tiles::<M, BITS, 2, PANEL_VECTORS>(top, &panel),
                    _ if const { M::Isa::TILE_VECTORS == 4 } => self.tiles::<M, BITS, 4, 4>(top, &panel),
                    _ => self.tiles::<M, BITS, 4, 2>(top, &panel),
                };
            }
            let corner = self.out.at(rows.start * cols + panel.columns.start);
            self.epilogue.activation.finish(self.right.level(), corner, [rows.len(), panel.columns.len()], cols);
        }
    }

    /// Computes `ROWS` rows across the panel, and returns their number.
    #[inline(always)]
    unsafe fn tiles<M: Method, const BITS: usize, const ROWS: usize, const VECTORS: usize>(
        &self,
        top: usize,
        panel: &Panel,
    ) -> usize {
        M::enter(
            #[inline(always)]
            || {
                for first in (0..panel.columns.len()).step_by(VECTORS * M::Isa::LANES) {
                    // SAFETY: the contract is that of `part`.
                    unsafe {
                        let totals = self.totals::<M, BITS, ROWS, VECTORS>(top, panel, first);
                        self.store(&totals, top, panel.columns.start + first);
                    }
                }
            },
        );
        ROWS
    }

    /// The tile that starts at row `top` and at column `first` of the panel.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "the indices are also offsets")]
    unsafe fn totals<M: Method, const BITS: usize, const ROWS: usize, const VECTORS: usize>(
        &self,
        top: usize,
        panel: &Panel,
        first: usize,
    ) -> [[Vector<M::Isa>; VECTORS]; ROWS] {
        let (lanes, width, stride) = (M::Isa::LANES, PANEL_VECTORS * M::Isa::LANES, self.left.stride);
        let (run, middle) = (self.right.run(), self.right.middle());
        let (run_words, block_runs) = (run * BITS / 32, self.right.block_size / run);
        let centre = if M::CENTRES { middle } else { 0.0 };
        let mut totals = [[Vector::<M::Isa>::splat(0.0); VECTORS]; ROWS];
        // SAFETY: the pointers walk once through the panel and through the rows, which are equally deep.
        unsafe {
            let (mut words, mut left) =
                (panel.words.as_ptr().wrapping_add(first), self.left.data.as_ptr().add(top * stride));
            let mut runs = left.add(self.left.words);
            for block in (0..panel.scales.len() / width).map(|block| block * width + first) {
                let scales = panel.scales.as_ptr().add(block);
                prefetch_row::<M::Isa, VECTORS>(scales.wrapping_add(SCALES_AHEAD));
                if let Some(zero_points) = panel.zero_points {
                    prefetch_row::<M::Isa, VECTORS>(zero_points.as_ptr().wrapping_add(block + SCALES_AHEAD));
                }
                for _ in 0..block_runs {
                    let mut sums: [[M::Sums; VECTORS]; ROWS] = core::mem::zeroed();
                    for _ in 0..run_words {
                        prefetch_row::<M::Isa, VECTORS>(words.wrapping_add(WORDS_AHEAD));
                        accumulate::<M, BITS, ROWS, VECTORS>(&mut sums, words, left, stride);
                        (words, left) = (words.wrapping_add(width), left.add(32 / BITS / M::DEPTH));
                    }
                    for vector in 0..VECTORS {
                        let scale = Vector::<M::Isa>::load(scales.add(vector * lanes));
                        let zero_point = match panel.zero_points {
                            Some(all) => Vector::<M::Isa>::load(all.as_ptr().add(block + vector * lanes)),
                            None => Vector::splat(middle),
                        };
                        let offset = Vector::<M::Isa>::splat(centre) - zero_point;
                        for row in 0..ROWS {
                            let [step, sum] = runs.add(row.wrapping_mul(stride)).cast::<[f32; 2]>().read();
                            let products = offset.mul_add(sum, M::total::<BITS>(sums[row][vector]));
                            totals[row][vector] = products.mul_add(scale * step, totals[row][vector]);
                        }
                    }
                    runs = runs.add(2);
                }
            }
        }
        totals
    }

    /// Finishes and stores the columns of a tile that exist.
    #[inline(always)]
    unsafe fn store<S: Isa, const VECTORS: usize>(&self, totals: &[[Vector<S>; VECTORS]], top: usize, left: usize) {
        let (finisher, cols) = (Finisher::<S>::new(self.epilogue), self.right.cols);
        for (row, totals) in (top..).zip(totals) {
            for (column, &total) in (left..cols).step_by(S::LANES).zip(totals) {
                let total = match self.epilogue.bias {
                    Some(bias) => total + Vector::<S>::read(&bias[column..]),
                    None => total,
                };
                // SAFETY: the contract is that of `part`.
                unsafe { finisher.store(total, self.out.at(0), row * cols + column, cols - column) }
            }
        }
    }
}

/// Adds the products of one row of words with the values of each left row that go with them.
///
/// # Safety
/// Those are readable.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "the indices are also offsets")]
unsafe fn accumulate<M: Method, const BITS: usize, const ROWS: usize, const VECTORS: usize>(
    sums: &mut [[M::Sums; VECTORS]; ROWS],
    words: *const f32,
    left: *const f32,
    stride: usize,
) {
    for index in 0..32 / BITS / M::DEPTH {
        let mut fields = [Vector::<M::Isa>::splat(0.0); VECTORS];
        // SAFETY: the caller vouches for the memory.
        unsafe {
            for vector in 0..VECTORS {
                fields[vector] = M::field::<BITS>(Vector::load(words.add(vector * M::Isa::LANES)), index);
            }
            for row in 0..ROWS {
                let value = Vector::splat(left.add(row.wrapping_mul(stride)).add(index).read());
                for vector in 0..VECTORS {
                    sums[row][vector] = M::accumulate::<BITS>(sums[row][vector], fields[vector], value);
                }
            }
        }
    }
}

#[inline(always)]
fn prefetch_row<S: Isa, const VECTORS: usize>(row: *const f32) {
    for line in 0..(VECTORS * S::LANES).div_ceil(LINE) {
        prefetch(row.wrapping_add(line * LINE));
    }
}
