//! The inner loops of an integer product.
//!
//! The tiles multiply the bytes as they are. The zero points a₀ and b₀ come in at the end, by
//! Σ(a - a₀)(b - b₀) = Σab - a₀·Σb - b₀·Σ(a - a₀).

use core::ops::Range;

use super::PackedI8Matrix;
use super::dot::Dot;
use crate::gemm::TILE_ROWS;
use crate::parallel::Shared;
use crate::simd::prefetch;

/// The steps of the inner loop that are unrolled. Both operands are filled up to a multiple of it.
pub(super) const UNROLL: usize = 4;

/// A product whose left operand has been made into words for [`Dot::accumulate`].
pub(super) struct Product<'a> {
    /// Each row is `steps` words, and then its Σ(a - a₀).
    pub words: &'a [i32],
    pub steps: usize,
    pub zero_point: i32,
    pub right: &'a PackedI8Matrix,
    pub out: Shared<i32>,
}

impl Product<'_> {
    /// # Safety
    /// Both operands were prepared for `D`, the columns start with a panel, and the caller may write this block.
    pub(super) unsafe fn block<D: Dot, const VECTORS: usize>(&self, rows: Range<usize>, columns: Range<usize>) {
        for left in columns.step_by(VECTORS * D::LANES) {
            for top in rows.clone().step_by(TILE_ROWS) {
                // SAFETY: the tile lies in the block.
                unsafe {
                    match rows.end - top {
                        1 => self.tile::<D, 1, VECTORS>(top, left),
                        2 => self.tile::<D, 2, VECTORS>(top, left),
                        3 => self.tile::<D, 3, VECTORS>(top, left),
                        4 => self.tile::<D, 4, VECTORS>(top, left),
                        5 => self.tile::<D, 5, VECTORS>(top, left),
                        _ => self.tile::<D, TILE_ROWS, VECTORS>(top, left),
                    }
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn tile<D: Dot, const ROWS: usize, const VECTORS: usize>(&self, top: usize, left: usize) {
        D::enter(
            #[inline(always)]
            || {
                // SAFETY: the contract is that of `block`.
                unsafe { self.store::<D, ROWS, VECTORS>(self.sums::<D, ROWS, VECTORS>(top, left), top, left) }
            },
        );
    }

    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "the indices are also offsets")]
    unsafe fn sums<D: Dot, const ROWS: usize, const VECTORS: usize>(
        &self,
        top: usize,
        left: usize,
    ) -> [[D::Sums; VECTORS]; ROWS] {
        let (steps, row_length, vector_bytes) = (self.steps, self.steps + 1, D::LANES * D::DEPTH);
        // SAFETY: the rows and the panel exist, and zero bits are valid sums and weights.
        unsafe {
            let mut sums: [[D::Sums; VECTORS]; ROWS] = core::mem::zeroed();
            let words = self.words.as_ptr().add(top * row_length);
            let mut panel = self.right.panels().as_ptr().add(left * steps * D::DEPTH);
            for first in (0..steps / UNROLL).map(|group| group * UNROLL) {
                for line in 0..UNROLL * VECTORS * vector_bytes / 64 {
                    prefetch(panel.wrapping_add(steps * VECTORS * vector_bytes + 64 * line));
                }
                for ahead in 0..UNROLL {
                    let mut weights: [D::Weights; VECTORS] = core::mem::zeroed();
                    for vector in 0..VECTORS {
                        weights[vector] = D::load(panel.add(vector * vector_bytes));
                    }
                    panel = panel.add(VECTORS * vector_bytes);
                    for row in 0..ROWS {
                        let word = words.add(row.wrapping_mul(row_length)).add(first).add(ahead).read();
                        for vector in 0..VECTORS {
                            sums[row][vector] = D::accumulate(sums[row][vector], word, weights[vector]);
                        }
                    }
                }
            }
            sums
        }
    }

    /// Corrects a tile for the zero points, and stores the columns that exist.
    #[inline(always)]
    unsafe fn store<D: Dot, const ROWS: usize, const VECTORS: usize>(
        &self,
        sums: [[D::Sums; VECTORS]; ROWS],
        top: usize,
        left: usize,
    ) {
        let Self { words, steps, zero_point, right, out } = *self;
        let (width, count) = (VECTORS * D::LANES, right.cols - left);
        let (column_sums, zero_points) = (&right.column_sums[left..][..width], &right.zero_points[left..][..width]);
        for (row, mut sums) in (top..).zip(sums) {
            // SAFETY: `Sums` are arrays of `i32`.
            let sums = unsafe { core::slice::from_raw_parts_mut(sums.as_mut_ptr().cast::<i32>(), width) };
            let (row_sum, out) = (words[row * (steps + 1) + steps], out.at(row * right.cols + left));
            for (column, sum) in sums.iter_mut().enumerate() {
                let excess = column_sums[column]
                    .wrapping_mul(zero_point)
                    .wrapping_add(zero_points[column].wrapping_mul(row_sum));
                *sum = sum.wrapping_sub(excess);
            }
            // SAFETY: the caller vouches for the tile.
            unsafe {
                if count >= width {
                    out.cast::<[D::Sums; VECTORS]>().write_unaligned(sums.as_ptr().cast::<[D::Sums; VECTORS]>().read());
                } else {
                    out.copy_from_nonoverlapping(sums.as_ptr(), count);
                }
            }
        }
    }
}
