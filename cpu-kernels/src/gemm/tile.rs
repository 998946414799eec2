//! The innermost loop of every product and convolution: a few rows times one panel, summed in registers.

use crate::Epilogue;
use crate::epilogue::Finisher;
use crate::simd::{Isa, Level, Vector, dispatch, prefetch};

/// The rows of a full tile. Six rows of two vectors suit 16 registers, and of four vectors 32.
pub(crate) const TILE_ROWS: usize = 6;
/// The steps of the inner loop between two prefetches.
pub(super) const UNROLL: usize = 4;

/// Tiles of one height, one below the other, over one panel.
pub(super) struct Strip<'a> {
    /// Row `i` of the left operand is the `run` floats at `left + rows[i] + tap`, for each of `taps` in turn.
    pub left: *const f32,
    pub rows: &'a [usize],
    pub taps: &'a [usize],
    pub run: usize,
    /// `taps.len() * run` rows of a panel.
    pub panel: *const f32,
    pub columns: usize,
    pub out: *mut f32,
    pub out_stride: usize,
    /// Whether the sums go on from the values in `out`, rather than from the bias.
    pub resume: bool,
    /// It starts at the same element as `out`.
    pub epilogue: Epilogue<'a>,
    /// The weights that come next, and the bytes to advance through them at each prefetch.
    pub upcoming: *const u8,
    pub upcoming_step: usize,
}

impl Strip<'_> {
    /// # Safety
    /// The fields describe valid memory, the panel was packed for `level`, and `height` divides the number of rows.
    pub(super) unsafe fn multiply(&self, level: Level, height: usize) {
        // SAFETY: the contract is the same.
        unsafe { dispatch!(level, |S| self.choose_width::<S>(height)) }
    }

    #[inline(always)]
    unsafe fn choose_width<S: Isa>(&self, height: usize) {
        // SAFETY: the width is the panel's. The constant conditions keep unused shapes from being compiled.
        unsafe {
            let vectors = self.columns.div_ceil(S::LANES);
            if const { S::TILE_VECTORS == 4 } {
                match vectors {
                    4 => return self.choose_height::<S, 4>(height),
                    3 => return self.choose_height::<S, 3>(height),
                    _ => {}
                }
            }
            if vectors == 2 { self.choose_height::<S, 2>(height) } else { self.choose_height::<S, 1>(height) }
        }
    }

    #[inline(always)]
    unsafe fn choose_height<S: Isa, const VECTORS: usize>(&self, height: usize) {
        // SAFETY: the contract is that of `multiply`.
        unsafe {
            match height {
                1 => self.tiles::<S, 1, VECTORS>(),
                2 => self.tiles::<S, 2, VECTORS>(),
                3 => self.tiles::<S, 3, VECTORS>(),
                4 => self.tiles::<S, 4, VECTORS>(),
                5 => self.tiles::<S, 5, VECTORS>(),
                _ => self.tiles::<S, TILE_ROWS, VECTORS>(),
            }
        }
    }

    #[inline(always)]
    unsafe fn tiles<S: Isa, const ROWS: usize, const VECTORS: usize>(&self) {
        S::enter(
            #[inline(always)]
            || {
                let mut upcoming = self.upcoming;
                for (index, rows) in self.rows.as_chunks::<ROWS>().0.iter().enumerate() {
                    // SAFETY: the contract is that of `multiply`.
                    unsafe { self.tile::<S, ROWS, VECTORS>(rows, index * ROWS * self.out_stride, &mut upcoming) }
                }
            },
        );
    }

    /// Computes the tile whose first element is at `origin` in the output.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "the indices are also offsets")]
    unsafe fn tile<S: Isa, const ROWS: usize, const VECTORS: usize>(
        &self,
        rows: &[usize; ROWS],
        origin: usize,
        upcoming: &mut *const u8,
    ) {
        let (out, out_stride, columns) = (self.out, self.out_stride, self.columns);
        let offset = |row: usize, vector: usize| origin + row * out_stride + vector * S::LANES;
        let lanes = |vector: usize| if vector + 1 < VECTORS { S::LANES } else { columns - vector * S::LANES };
        let mut sums = [[Vector::<S>::splat(0.0); VECTORS]; ROWS];
        // SAFETY: each access is to a row, a column and a step that the fields describe.
        unsafe {
            if self.resume {
                for row in 0..ROWS {
                    for vector in 0..VECTORS {
                        sums[row][vector] = Vector::load_up_to(out.add(offset(row, vector)), lanes(vector));
                    }
                }
            } else if let Some(bias) = self.epilogue.bias {
                for vector in 0..VECTORS {
                    sums[0][vector] = Vector::load_up_to(bias.as_ptr().add(vector * S::LANES), lanes(vector));
                }
                sums = [sums[0]; ROWS];
            }

            let mut panel = self.panel;
            for &tap in self.taps {
                let mut left = [self.left; ROWS];
                for row in 0..ROWS {
                    left[row] = self.left.add(rows[row] + tap);
                }
                let mut step = 0;
                while step + UNROLL <= self.run {
                    for line in 0..(VECTORS * S::LANES).div_ceil(16) {
                        prefetch(upcoming.wrapping_add(64 * line));
                    }
                    *upcoming = upcoming.wrapping_add(self.upcoming_step);
                    for ahead in 0..UNROLL {
                        accumulate(&mut sums, &left, step + ahead, &mut panel);
                    }
                    step += UNROLL;
                }
                for ahead in 0..self.run % UNROLL {
                    accumulate(&mut sums, &left, step + ahead, &mut panel);
                }
            }

            let finisher = Finisher::<S>::new(&self.epilogue);
            for row in 0..ROWS {
                for vector in 0..VECTORS {
                    finisher.store(sums[row][vector], out, offset(row, vector), lanes(vector));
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
unsafe fn accumulate<S: Isa, const ROWS: usize, const VECTORS: usize>(
    sums: &mut [[Vector<S>; VECTORS]; ROWS],
    left: &[*const f32; ROWS],
    step: usize,
    panel: &mut *const f32,
) {
    let mut weights = [Vector::<S>::splat(0.0); VECTORS];
    // SAFETY: the caller vouches for the elements.
    unsafe {
        for vector in 0..VECTORS {
            weights[vector] = Vector::load(panel.add(vector * S::LANES));
        }
        *panel = panel.add(VECTORS * S::LANES);
        for row in 0..ROWS {
            let value = Vector::<S>::splat(*left[row].add(step));
            for vector in 0..VECTORS {
                sums[row][vector] = value.mul_add(weights[vector], sums[row][vector]);
            }
        }
    }
}
