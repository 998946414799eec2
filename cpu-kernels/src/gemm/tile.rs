//! The innermost loop of every product and convolution: a few rows times one panel, summed in
//! registers.
//!
//! It wraps its indices and reads through `read`, so that a debug build with optimised dependencies
//! adds no checks.

use super::weight::Weight;
use crate::Epilogue;
use crate::memory::LINE;
use crate::simd::{Isa, Level, Vector, dispatch, prefetch};

/// The rows of a full tile. Six rows of two vectors suit 16 registers, and of four vectors 32.
pub(crate) const TILE_ROWS: usize = 6;
/// Tiles of up to this many rows have registers to spare for a second panel.
pub(super) const PAIRED_ROWS: usize = TILE_ROWS / 2;
/// The steps of the inner loop between two prefetches.
pub(super) const UNROLL: usize = 4;

/// Tiles of one height, one below the other, over one panel.
pub(super) struct Strip<'a> {
    /// Row `i` of the left operand is the `run` floats at `left + rows[i] + tap`, for each of
    /// `taps` in turn.
    pub left: *const f32,
    pub rows: &'a [usize],
    pub taps: &'a [usize],
    pub run: usize,
    /// The distance between the two panels of a pair.
    pub panel_length: usize,
    pub columns: usize,
    pub out: *mut f32,
    pub out_stride: usize,
    /// Whether the sums are added to the values in `out`, rather than to the bias.
    pub resume: bool,
    /// It starts at the same element as `out`.
    pub epilogue: Epilogue<'a>,
    /// The weights that come next. They are prefetched in two streams, half their bytes apart,
    /// which advance by a step at a time: main memory delivers one stream more slowly.
    pub upcoming: *const u8,
    pub upcoming_half: usize,
    pub upcoming_step: usize,
}

impl Strip<'_> {
    /// # Safety
    /// The fields describe valid memory, `panel` has `taps.len() * run` rows and was packed for
    /// `level`, and `height` divides the number of rows.
    pub(super) unsafe fn multiply(&self, level: Level, height: usize, panel: *const f32) {
        // SAFETY: the contract is the same.
        unsafe { dispatch!(level, |S| self.choose_width::<S>(height, panel)) }
    }

    /// # Safety
    /// As for [`Self::multiply`], with two panels of full width and at most [`PAIRED_ROWS`] rows.
    pub(super) unsafe fn multiply_pair<W: Weight>(&self, level: Level, panels: *const W) {
        // SAFETY: the contract is the same.
        unsafe {
            dispatch!(level, |S| if const { S::TILE_VECTORS == 4 } {
                self.choose_paired_height::<S, W, 8>(panels)
            } else {
                self.choose_paired_height::<S, W, 4>(panels)
            })
        }
    }

    #[inline(always)]
    unsafe fn choose_width<S: Isa>(&self, height: usize, panel: *const f32) {
        // SAFETY: the width is the panel's. The constant conditions keep unused shapes from being
        // compiled.
        unsafe {
            let vectors = self.columns.div_ceil(S::LANES);
            if const { S::TILE_VECTORS == 4 } {
                match vectors {
                    4 => return self.choose_height::<S, 4>(height, panel),
                    3 => return self.choose_height::<S, 3>(height, panel),
                    _ => {}
                }
            }
            if vectors == 2 {
                self.choose_height::<S, 2>(height, panel)
            } else {
                self.choose_height::<S, 1>(height, panel)
            }
        }
    }

    #[inline(always)]
    unsafe fn choose_height<S: Isa, const VECTORS: usize>(&self, height: usize, panel: *const f32) {
        // SAFETY: the contract is that of `multiply`.
        unsafe {
            match height {
                1 => self.tiles::<S, _, 1, VECTORS>(panel),
                2 => self.tiles::<S, _, 2, VECTORS>(panel),
                3 => self.tiles::<S, _, 3, VECTORS>(panel),
                4 => self.tiles::<S, _, 4, VECTORS>(panel),
                5 => self.tiles::<S, _, 5, VECTORS>(panel),
                _ => self.tiles::<S, _, TILE_ROWS, VECTORS>(panel),
            }
        }
    }

    #[inline(always)]
    unsafe fn choose_paired_height<S: Isa, W: Weight, const VECTORS: usize>(
        &self,
        panel: *const W,
    ) {
        // SAFETY: the contract is that of `multiply_pair`.
        unsafe {
            match self.rows.len() {
                1 => self.tiles::<S, _, 1, VECTORS>(panel),
                2 => self.tiles::<S, _, 2, VECTORS>(panel),
                _ => self.tiles::<S, _, PAIRED_ROWS, VECTORS>(panel),
            }
        }
    }

    #[inline(always)]
    unsafe fn tiles<S: Isa, W: Weight, const ROWS: usize, const VECTORS: usize>(
        &self,
        panel: *const W,
    ) {
        S::enter(
            #[inline(always)]
            || {
                let mut upcoming = self.upcoming;
                for (index, rows) in self.rows.as_chunks::<ROWS>().0.iter().enumerate() {
                    // SAFETY: the contract is that of `multiply`.
                    unsafe {
                        self.tile::<S, W, ROWS, VECTORS>(
                            rows,
                            panel,
                            index * ROWS * self.out_stride,
                            &mut upcoming,
                        )
                    }
                }
            },
        );
    }

    /// Computes the tile whose first element is at `origin` in the output.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "the indices are also offsets")]
    unsafe fn tile<S: Isa, W: Weight, const ROWS: usize, const VECTORS: usize>(
        &self,
        rows: &[usize; ROWS],
        mut panel: *const W,
        origin: usize,
        upcoming: &mut *const u8,
    ) {
        let (out, out_stride, columns) = (self.out, self.out_stride, self.columns);
        let offset = |row: usize, vector: usize| {
            row.wrapping_mul(out_stride).wrapping_add(origin).wrapping_add(vector * S::LANES)
        };
        let lanes = |vector: usize| {
            if vector + 1 < VECTORS { S::LANES } else { columns - vector * S::LANES }
        };
        let mut sums = [[Vector::<S>::splat(0.0); VECTORS]; ROWS];
        // SAFETY: each access is to a row, a column and a step that the fields describe.
        unsafe {
            if let Some(bias) = self.epilogue.bias
                && !self.resume
            {
                for vector in 0..VECTORS {
                    sums[0][vector] =
                        Vector::load_up_to(bias.as_ptr().add(vector * S::LANES), lanes(vector));
                }
                sums = [sums[0]; ROWS];
            }

            // The hardware does not foresee a walk down the columns of the output and the residual.
            for row in 0..ROWS {
                for vector in (0..VECTORS).step_by(LINE / S::LANES) {
                    let later = offset(row + TILE_ROWS, vector).wrapping_add(LINE - 1);
                    prefetch(out.wrapping_add(later));
                    if let Some(residual) = self.epilogue.residual {
                        prefetch(residual.as_ptr().wrapping_add(later));
                    }
                }
            }

            let panel_length = self.panel_length;
            for &tap in self.taps {
                let mut left = [self.left; ROWS];
                for row in 0..ROWS {
                    left[row] = self.left.add(rows[row]).add(tap);
                }
                let mut step = 0_usize;
                for _ in 0..self.run / UNROLL {
                    if VECTORS <= S::TILE_VECTORS {
                        for line in 0..(VECTORS * S::LANES).div_ceil(LINE) {
                            prefetch(upcoming.wrapping_add(64 * line));
                            prefetch(
                                upcoming.wrapping_add(64 * line).wrapping_add(self.upcoming_half),
                            );
                        }
                        *upcoming = upcoming.wrapping_add(self.upcoming_step);
                    }
                    for ahead in 0..UNROLL {
                        accumulate(
                            &mut sums,
                            &left,
                            step.wrapping_add(ahead),
                            &mut panel,
                            panel_length,
                        );
                    }
                    step = step.wrapping_add(UNROLL);
                }
                for ahead in 0..self.run % UNROLL {
                    accumulate(
                        &mut sums,
                        &left,
                        step.wrapping_add(ahead),
                        &mut panel,
                        panel_length,
                    );
                }
            }

            // All loads go first: one that follows a store to the same place in another page would
            // wait for it.
            macro_rules! add_to_sums {
                ($terms:expr) => {
                    for row in 0..ROWS {
                        for vector in 0..VECTORS {
                            let term = $terms.add(offset(row, vector));
                            sums[row][vector] =
                                sums[row][vector] + Vector::<S>::load_up_to(term, lanes(vector));
                        }
                    }
                };
            }
            if self.resume {
                add_to_sums!(out);
            }
            if let Some(residual) = self.epilogue.residual {
                add_to_sums!(residual.as_ptr());
            }
            if let Some([min, max]) = self.epilogue.activation.bounds() {
                for sum in sums.as_flattened_mut() {
                    *sum = sum.at_least(min).at_most(max);
                }
            }
            for row in 0..ROWS {
                for vector in 0..VECTORS {
                    sums[row][vector].store_up_to(out.add(offset(row, vector)), lanes(vector));
                }
            }
        }
    }
}

/// Adds the outer product of element `step` of each left row and the panel's next row.
///
/// # Safety
/// Those elements are readable.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "the indices are also offsets")]
unsafe fn accumulate<S: Isa, W: Weight, const ROWS: usize, const VECTORS: usize>(
    sums: &mut [[Vector<S>; VECTORS]; ROWS],
    left: &[*const f32; ROWS],
    step: usize,
    panel: &mut *const W,
    panel_length: usize,
) {
    let mut weights = [Vector::<S>::splat(0.0); VECTORS];
    // SAFETY: the caller vouches for the elements.
    unsafe {
        for vector in 0..VECTORS {
            weights[vector] = W::load(panel.add(
                vector / S::TILE_VECTORS * panel_length + vector % S::TILE_VECTORS * S::LANES,
            ));
        }
        *panel = panel.add(VECTORS.min(S::TILE_VECTORS) * S::LANES);
        for row in 0..ROWS {
            let value = Vector::<S>::splat(left[row].add(step).read());
            for vector in 0..VECTORS {
                sums[row][vector] = value.mul_add(weights[vector], sums[row][vector]);
            }
        }
    }
}
