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
                // SAFETY: the contract is that of `block`, and `Sums` are arrays of `i32`.
                unsafe {
                    let sums = self.sums::<D, ROWS, VECTORS>(top, left);
                    for (row, sums) in sums.iter().enumerate() {
                        self.store(
                            core::slice::from_raw_parts(sums.as_ptr().cast(), VECTORS * D::LANES),
                            top + row,
                            left,
                        );
                    }
                }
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
        let (steps, vector_bytes) = (self.steps, D::LANES * D::DEPTH);
        // SAFETY: the rows and the panel exist, and zero bits are valid sums and weights.
        unsafe {
            let mut sums: [[D::Sums; VECTORS]; ROWS] = core::mem::zeroed();
            let words = self.words.as_ptr().add(top * (steps + 1));
            let mut panel = self.right.panels().as_ptr().add(left * steps * D::DEPTH);
            for step in 0..steps {
                prefetch(panel.wrapping_add(steps * VECTORS * vector_bytes));
                let mut weights: [D::Weights; VECTORS] = core::mem::zeroed();
                for vector in 0..VECTORS {
                    weights[vector] = D::load(panel.add(vector * vector_bytes));
                }
                panel = panel.add(VECTORS * vector_bytes);
                for row in 0..ROWS {
                    let word = *words.add(row * (steps + 1) + step);
                    for vector in 0..VECTORS {
                        sums[row][vector] = D::accumulate(sums[row][vector], word, weights[vector]);
                    }
                }
            }
            sums
        }
    }

    /// Corrects one row of a tile for the zero points, and stores the columns that exist.
    #[inline(always)]
    unsafe fn store(&self, sums: &[i32], row: usize, left: usize) {
        let (right, row_sum) = (self.right, self.words[row * (self.steps + 1) + self.steps]);
        let mut results = [0; 64];
        let columns = right.column_sums[left..][..sums.len()].iter().zip(&right.zero_points[left..][..sums.len()]);
        for ((result, sum), (column_sum, zero_point)) in results.iter_mut().zip(sums).zip(columns) {
            *result = sum
                .wrapping_sub(column_sum.wrapping_mul(self.zero_point))
                .wrapping_sub(zero_point.wrapping_mul(row_sum));
        }
        let out = self.out.at(row * right.cols + left);
        // SAFETY: the caller vouches for the tile. The first arm has a constant length, so it is not a call.
        unsafe {
            match right.cols - left {
                count if count >= sums.len() => out.copy_from_nonoverlapping(results.as_ptr(), sums.len()),
                count => out.copy_from_nonoverlapping(results.as_ptr(), count),
            }
        }
    }
}
