//! The inner loops: a few rows times a panel, run by run.
//!
//! A zero point z comes in at the end of a run, by Σ(code - z)·a = Σ code·a - z·Σa.

use core::ops::Range;

use super::PackedBlockMatrix;
use super::left::Rows;
use super::method::Method;
use super::pack::{PANEL_VECTORS, Panel};
use crate::Epilogue;
use crate::epilogue::Finisher;
use crate::epilogue::finish_activation;
use crate::memory::LINE;
use crate::parallel::Shared;
use crate::simd::{Isa, Vector, prefetch};

/// How many floats ahead a panel is asked for. The hardware's own prefetching stops at the end of
/// each page.
const AHEAD: usize = 1024;

/// `out = epilogue(left · right)`.
pub(super) struct Product<'a> {
    pub left: &'a Rows<'a>,
    pub right: &'a PackedBlockMatrix,
    pub epilogue: &'a Epilogue<'a>,
    pub out: Shared<f32>,
}

impl Product<'_> {
    /// Computes some rows of one panel's columns.
    ///
    /// # Safety
    /// Both operands were prepared for `M` and `BITS`, the epilogue covers the output, and the
    /// caller may write this part of it.
    pub(super) unsafe fn part<M: Method, const BITS: usize>(
        &self,
        rows: Range<usize>,
        panel: usize,
    ) {
        let (panel, cols, mut top) = (self.right.panel(panel), self.right.cols, rows.start);
        // SAFETY: the tiles lie in the part.
        unsafe {
            while top < rows.end {
                top += match rows.end - top {
                    1 => self.tiles::<M, BITS, 1, PANEL_VECTORS>(top, &panel),
                    2 | 3 => self.tiles::<M, BITS, 2, PANEL_VECTORS>(top, &panel),
                    _ if const { M::Isa::TILE_VECTORS == 4 } => {
                        self.tiles::<M, BITS, 4, 4>(top, &panel)
                    }
                    _ => self.tiles::<M, BITS, 4, 2>(top, &panel),
                };
            }
            let corner = self.out.at(rows.start * cols + panel.columns.start);
            finish_activation(
                self.epilogue.activation,
                self.right.level(),
                corner,
                [rows.len(), panel.columns.len()],
                cols,
            );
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
                        self.store(
                            totals.as_flattened(),
                            VECTORS,
                            [top, panel.columns.start + first],
                        );
                    }
                }
            },
        );
        ROWS
    }

    /// The tile that starts at row `top` and at column `first` of the panel.
    #[inline(always)]
    unsafe fn totals<M: Method, const BITS: usize, const ROWS: usize, const VECTORS: usize>(
        &self,
        top: usize,
        panel: &Panel,
        first: usize,
    ) -> [[Vector<M::Isa>; VECTORS]; ROWS] {
        let (lanes, stride, has_zero_points) =
            (M::Isa::LANES, self.left.stride, self.right.has_zero_points);
        let (run, middle) = (self.right.run(), self.right.middle());
        let (run_words, block_runs) = (run * BITS / 32, self.right.block_size / run);
        let centre = if M::CENTRES { middle } else { 0.0 };
        let mut totals = [[Vector::<M::Isa>::splat(0.0); VECTORS]; ROWS];
        // SAFETY: the pointers walk once through the panel and through the rows, which are equally
        // deep.
        unsafe {
            let (mut next, mut left) = (
                panel.blocks.as_ptr().wrapping_add(first),
                self.left.data.as_ptr().add(top * stride),
            );
            let mut runs = left.add(self.left.words);
            for _ in 0..self.left.blocks {
                let scales = take_row::<M::Isa, VECTORS>(&mut next);
                let zero_points = if has_zero_points {
                    Some(take_row::<M::Isa, VECTORS>(&mut next))
                } else {
                    None
                };
                for _ in 0..block_runs {
                    let mut sums: [[M::Sums; VECTORS]; ROWS] = core::mem::zeroed();
                    for _ in 0..run_words {
                        accumulate::<M, BITS, ROWS, VECTORS>(
                            &mut sums,
                            take_row::<M::Isa, VECTORS>(&mut next),
                            left,
                            stride,
                        );
                        left = left.add(32 / BITS / M::DEPTH);
                    }
                    for vector in 0..VECTORS {
                        let scale = Vector::<M::Isa>::load(scales.add(vector * lanes));
                        let zero_point = match zero_points {
                            Some(row) => Vector::<M::Isa>::load(row.add(vector * lanes)),
                            None => Vector::splat(middle),
                        };
                        let offset = Vector::<M::Isa>::splat(centre) - zero_point;
                        for row in 0..ROWS {
                            let [step, sum] =
                                runs.add(row.wrapping_mul(stride)).cast::<[f32; 2]>().read();
                            let products = offset.mul_add(sum, M::total::<BITS>(sums[row][vector]));
                            totals[row][vector] =
                                products.mul_add(scale * step, totals[row][vector]);
                        }
                    }
                    runs = runs.add(2);
                }
            }
        }
        totals
    }

    /// Finishes and stores the columns of a tile that exist. All tiles share this code, which is
    /// larger than their loops.
    #[inline(never)]
    unsafe fn store<S: Isa>(&self, totals: &[Vector<S>], vectors: usize, [top, left]: [usize; 2]) {
        S::enter(
            #[inline(always)]
            || {
                let (finisher, cols) = (Finisher::<S>::new(self.epilogue), self.right.cols);
                for (row, totals) in (top..).zip(totals.chunks(vectors)) {
                    for (column, &total) in (left..cols).step_by(S::LANES).zip(totals) {
                        let total = match self.epilogue.bias {
                            Some(bias) => total + Vector::<S>::read(&bias[column..]),
                            None => total,
                        };
                        // SAFETY: the contract is that of `part`.
                        unsafe {
                            finisher.store(
                                total,
                                self.out.at(0),
                                row * cols + column,
                                cols - column,
                            )
                        }
                    }
                }
            },
        );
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
                fields[vector] =
                    M::field::<BITS>(Vector::load(words.add(vector * M::Isa::LANES)), index);
            }
            for row in 0..ROWS {
                let value = Vector::splat(left.add(row.wrapping_mul(stride)).add(index).read());
                for vector in 0..VECTORS {
                    sums[row][vector] =
                        M::accumulate::<BITS>(sums[row][vector], fields[vector], value);
                }
            }
        }
    }
}

/// Returns a tile's part of the next row of a panel, and steps on.
#[inline(always)]
fn take_row<S: Isa, const VECTORS: usize>(next: &mut *const f32) -> *const f32 {
    for line in 0..(VECTORS * S::LANES).div_ceil(LINE) {
        prefetch(next.wrapping_add(AHEAD + line * LINE));
    }
    core::mem::replace(next, next.wrapping_add(PANEL_VECTORS * S::LANES))
}
