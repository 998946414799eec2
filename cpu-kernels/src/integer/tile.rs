//! The inner loops of an integer product.
//!
//! They are not unrolled, because the compiler would then regroup the additions and run out of
//! registers.

use super::dot::{Dot, Multiplier, with_dot};
use crate::gemm::TILE_ROWS;
use crate::simd::{Unaligned, prefetch};

/// Windows, an even number of them, times the panels of one stripe.
pub(super) struct Strip<'a> {
    /// Window `i` is the `steps` words at `rows[i] + tap` in `left`, for each of `taps` in turn.
    pub left: &'a [u8],
    pub rows: &'a [usize],
    pub taps: &'a [usize],
    pub steps: usize,
    pub panels: &'a [i8],
    /// What the sums of each column of the panels start from.
    pub starts: &'a [i32],
}

/// As [`Strip::multiply`], for words and panels of `i16`.
pub(super) type ShortProduct = unsafe fn(&Strip, *mut i32);

/// The one for a multiplier that widens bytes, if its instructions take any `i16`.
pub(super) fn short_product(multiplier: Multiplier) -> Option<ShortProduct> {
    match multiplier.level {
        _ if multiplier.takes_bytes => None,
        #[cfg(target_arch = "x86_64")]
        crate::simd::Level::Avx512 => Some(Strip::product_by::<super::dot::x86::Avx512Shorts>()),
        #[cfg(target_arch = "x86_64")]
        crate::simd::Level::Avx2 => Some(Strip::product_by::<super::dot::x86::Avx2Shorts>()),
        #[cfg(test)]
        crate::simd::Level::Emulated => Some(Strip::product_by::<super::dot::Shorts>()),
        _ => None,
    }
}

impl Strip<'_> {
    /// Writes a row of as many sums as `starts` has for each window.
    ///
    /// # Safety
    /// The windows lie in `left`, the panels were packed for them and for `multiplier`, and `sums`
    /// is long enough.
    pub(super) unsafe fn multiply(&self, multiplier: Multiplier, sums: &mut [i32]) {
        // SAFETY: the contract is the same.
        unsafe { with_dot!(multiplier, |D| self.each_panel::<D>(sums.as_mut_ptr())) }
    }

    #[cfg(any(target_arch = "x86_64", test))]
    fn product_by<D: Dot>() -> ShortProduct {
        // SAFETY: the contract is the same.
        |strip, sums| unsafe { strip.each_panel::<D>(sums) }
    }

    unsafe fn each_panel<D: Dot>(&self, sums: *mut i32) {
        for column in (0..self.starts.len()).step_by(D::PANEL) {
            // SAFETY: the width is the panel's. Only the widest vectors leave a last panel that is
            // narrower.
            unsafe {
                match (self.starts.len() - column).min(D::PANEL) / D::LANES {
                    _ if const { D::PANEL == 2 * D::LANES } => self.tiles::<D, 2>(column, sums),
                    _ if const { D::PANEL <= super::CHANNEL_UNIT } => {
                        self.tiles::<D, 4>(column, sums)
                    }
                    1 => self.tiles::<D, 1>(column, sums),
                    2 => self.tiles::<D, 2>(column, sums),
                    3 => self.tiles::<D, 3>(column, sums),
                    _ => self.tiles::<D, 4>(column, sums),
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn tiles<D: Dot, const VECTORS: usize>(&self, column: usize, sums: *mut i32) {
        let (depth, step_bytes) = (self.taps.len() * self.steps, VECTORS * D::LANES * D::DEPTH);
        let panel = self.panels.as_ptr().wrapping_add(column * depth * D::DEPTH);
        // The tiles share out the prefetching of the next panel, which hides the latency of main
        // memory.
        let step = step_bytes.div_ceil(self.rows.len().div_ceil(TILE_ROWS)).min(64);
        let mut upcoming = Upcoming { next: panel.wrapping_add(depth * step_bytes), step };
        D::enter(
            #[inline(always)]
            || {
                for (index, rows) in self.rows.chunks(TILE_ROWS).enumerate() {
                    // SAFETY: the contract is that of `multiply`.
                    unsafe {
                        let out = sums.add(index * TILE_ROWS * self.starts.len() + column);
                        match rows.len() {
                            2 => {
                                self.tile::<D, 2, VECTORS>(rows, column, panel, &mut upcoming, out)
                            }
                            4 => {
                                self.tile::<D, 4, VECTORS>(rows, column, panel, &mut upcoming, out)
                            }
                            _ => self.tile::<D, TILE_ROWS, VECTORS>(
                                rows,
                                column,
                                panel,
                                &mut upcoming,
                                out,
                            ),
                        }
                    }
                }
            },
        );
    }

    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "the indices are also offsets")]
    unsafe fn tile<D: Dot, const ROWS: usize, const VECTORS: usize>(
        &self,
        rows: &[usize],
        column: usize,
        mut panel: *const i8,
        upcoming: &mut Upcoming,
        out: *mut i32,
    ) {
        // SAFETY: each access is to a window, a column and a step that the fields describe. `Sums`
        // are arrays of `i32`, and zero bits are valid weights.
        unsafe {
            let mut sums =
                [read::<[D::Sums; VECTORS]>(self.starts.as_ptr().add(column).cast()); ROWS];
            for &tap in self.taps {
                let mut left = [self.left.as_ptr().cast::<i32>(); ROWS];
                for row in 0..ROWS {
                    left[row] = left[row].byte_add(rows[row]).byte_add(tap);
                }
                for step in 0..self.steps {
                    prefetch(upcoming.next);
                    upcoming.next = upcoming.next.wrapping_add(upcoming.step);
                    let mut weights: [D::Weights; VECTORS] = core::mem::zeroed();
                    for vector in 0..VECTORS {
                        weights[vector] = D::load(panel);
                        panel = panel.add(D::LANES * D::DEPTH);
                    }
                    for row in 0..ROWS {
                        let word = read(left[row].add(step));
                        for vector in 0..VECTORS {
                            sums[row][vector] =
                                D::accumulate(sums[row][vector], word, weights[vector]);
                        }
                    }
                }
            }
            for row in 0..ROWS {
                for vector in 0..VECTORS {
                    let place = out.add(row.wrapping_mul(self.starts.len())).add(vector * D::LANES);
                    place.cast::<Unaligned<D::Sums>>().write(Unaligned(sums[row][vector]));
                }
            }
        }
    }
}

/// The weights to prefetch.
struct Upcoming {
    next: *const i8,
    step: usize,
}

/// # Safety
/// `from` is readable. It need not be aligned.
#[inline(always)]
unsafe fn read<T: Copy>(from: *const T) -> T {
    // SAFETY: the caller vouches for the memory.
    unsafe { from.cast::<Unaligned<T>>().read().0 }
}
