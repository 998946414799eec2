//! Rearranging the right operand of a product into panels, which the tiles read from start to end.
//!
//! A panel holds every row of one tile's worth of columns. The last panel is only as many vectors
//! wide as it needs to be, and is filled up with zeros.

use core::ops::Range;

use crate::context::Context;
use crate::parallel::MEMORY_COST;
use crate::shape::{assert_in_bounds, volume};
use crate::simd::{Isa, Level, Vector, vectorized};

/// A matrix that is yet to be rounded.
pub(crate) struct Columns<'a> {
    /// Its rows and its columns.
    pub shape: [usize; 2],
    /// Writes all rows of up to a tile's width of columns, each filled up with zeros to whole vectors. The
    /// first column starts a vector.
    pub read: &'a (dyn Fn(Range<usize>, &mut [f32]) + Sync),
}

/// A matrix to be packed: little-endian floats at any alignment, checked to lie within their bytes.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    bytes: &'a [u8],
    pub(crate) depth: usize,
    pub(crate) columns: usize,
    row_stride: usize,
    column_stride: usize,
    taps: usize,
}

const _: () =
    assert!(cfg!(target_endian = "little"), "weights are read in place, as little-endian");

impl<'a> Source<'a> {
    #[track_caller]
    pub(crate) fn new(bytes: &'a [u8], shape: [usize; 2], strides: [usize; 2]) -> Self {
        assert_in_bounds("the right matrix", bytes.len() / size_of::<f32>(), &shape, &strides);
        Self {
            bytes,
            depth: shape[0],
            columns: shape[1],
            row_stride: strides[0],
            column_stride: strides[1],
            taps: 1,
        }
    }

    #[track_caller]
    pub(crate) fn from_floats(floats: &'a [f32], shape: [usize; 2], strides: [usize; 2]) -> Self {
        Self::new(pulp::bytemuck::cast_slice(floats), shape, strides)
    }

    /// Reorders the rows from channel by channel, as a filter has them, to tap by tap, as an image
    /// has them.
    pub(crate) fn with_taps(self, taps: usize) -> Self {
        assert!(taps > 0 && self.depth.is_multiple_of(taps));
        Self { taps, ..self }
    }

    pub(super) fn diagonal(&self) -> impl Iterator<Item = f32> {
        let (floats, _) = self.bytes.as_chunks();
        (0..self.depth.min(self.columns))
            .map(|at| f32::from_le_bytes(floats[at * self.row_stride + at * self.column_stride]))
    }

    /// Lets `round` read the matrix.
    pub(crate) fn with_columns<T>(&self, level: Level, round: impl FnOnce(&Columns) -> T) -> T {
        let read = |columns, out: &mut [f32]| self.pack_columns(level, columns, out);
        round(&Columns { shape: [self.depth, self.columns], read: &read })
    }

    /// The floats that the panels take.
    pub(crate) fn packed_length(&self, level: Level) -> usize {
        packed_length(level, self.depth, self.columns)
    }

    pub(crate) fn pack(&self, level: Level, out: &mut [f32], context: &Context) {
        assert_eq!(out.len(), self.packed_length(level));
        let width = level.tile_width();
        context.for_rows(
            out,
            width * self.depth,
            out.len().saturating_mul(MEMORY_COST),
            &|panels, out, _| {
                self.pack_columns(
                    level,
                    panels.start * width..self.columns.min(panels.end * width),
                    out,
                );
            },
        );
    }

    /// Packs `columns` as a matrix of their own, on this thread.
    pub(crate) fn pack_columns(&self, level: Level, columns: Range<usize>, out: &mut [f32]) {
        assert!(
            columns.end <= self.columns
                && out.len() >= packed_length(level, self.depth, columns.len())
        );
        // SAFETY: just checked.
        unsafe { vectorized!(level, |S| self.pack_panels::<S>(columns, out.as_mut_ptr())) }
    }

    /// # Safety
    /// The columns exist, and `out` has room for their panels.
    #[inline(always)]
    unsafe fn pack_panels<S: Isa>(&self, columns: Range<usize>, out: *mut f32) {
        let full_width = S::LANES * S::TILE_VECTORS;
        // Where rows are contiguous, a few at a time go across all panels, so that both sides move
        // in long runs.
        let band = if self.column_stride == 1 { 16 } else { self.depth.max(1) };
        for top in (0..self.depth).step_by(band) {
            for left in columns.clone().step_by(full_width) {
                let (rows, count) =
                    (top..self.depth.min(top + band), full_width.min(columns.end - left));
                // SAFETY: the panel is one of those that the caller vouches for.
                unsafe {
                    self.pack_panel::<S>(
                        rows,
                        left,
                        count,
                        out.add((left - columns.start) * self.depth),
                    )
                }
            }
        }
    }

    /// # Safety
    /// The rows and the `count` columns from `left` exist, and `panel` has room for all rows of
    /// those columns.
    #[inline(always)]
    unsafe fn pack_panel<S: Isa>(
        &self,
        mut rows: Range<usize>,
        left: usize,
        count: usize,
        panel: *mut f32,
    ) {
        let (width, channels) = (count.next_multiple_of(S::LANES), self.depth / self.taps);
        let (mut channel, mut tap) = (rows.start / self.taps, rows.start % self.taps);
        let mut next_row = || {
            let row = panel.wrapping_add((tap * channels + channel) * width);
            (channel, tap) =
                if tap + 1 == self.taps { (channel + 1, 0) } else { (channel, tap + 1) };
            row
        };
        let start = self.bytes.as_ptr().cast::<f32>();
        let element = |row, column| {
            start.wrapping_add(row * self.row_stride + (left + column) * self.column_stride)
        };
        // SAFETY: `new` checked every element, and `next_row` visits each of the panel's rows once.
        unsafe {
            let finish_row = |row, from: usize, to: *mut f32| {
                (from..count)
                    .for_each(|column| to.add(column).write(element(row, column).read_unaligned()));
                (count..width).for_each(|column| to.add(column).write(0.0));
            };
            while self.row_stride == 1 && rows.len() >= 8 {
                let to: [_; 8] = core::array::from_fn(|_| next_row());
                for column in (0..count / 8).map(|block| block * 8) {
                    S::transpose(
                        element(rows.start, column),
                        self.column_stride,
                        to.map(|row| row.add(column)),
                    );
                }
                if count != width || !count.is_multiple_of(8) {
                    (0..8).for_each(|i| finish_row(rows.start + i, count / 8 * 8, to[i]));
                }
                rows.start += 8;
            }
            let vectors = if self.column_stride == 1 { count / S::LANES } else { 0 };
            for row in rows {
                let to = next_row();
                for column in (0..vectors.min(S::TILE_VECTORS)).map(|vector| vector * S::LANES) {
                    Vector::<S>::load(element(row, column)).store(to.add(column));
                }
                if vectors * S::LANES != width {
                    finish_row(row, vectors * S::LANES, to);
                }
            }
        }
    }
}

/// The floats that the panels of a `depth` × `columns` matrix take.
pub(crate) fn packed_length(level: Level, depth: usize, columns: usize) -> usize {
    volume(&[depth, columns.div_ceil(level.lanes()), level.lanes()])
}

/// One column of a packed matrix of this `depth` and so many `columns`.
pub(crate) fn packed_column<W: Copy>(
    level: Level,
    panels: &[W],
    [depth, columns]: [usize; 2],
    column: usize,
) -> impl Iterator<Item = W> {
    let left = column - column % level.tile_width();
    let width = level.tile_width().min(columns - left).next_multiple_of(level.lanes());
    panels[left * depth..][..depth * width].chunks_exact(width).map(move |row| row[column - left])
}

/// Lets `round` read a packed matrix of this `shape`.
pub(crate) fn with_packed_columns<T>(
    level: Level,
    panels: &[f32],
    shape: [usize; 2],
    round: impl FnOnce(&Columns) -> T,
) -> T {
    let [depth, all] = shape;
    let lanes = level.lanes();
    let read = |columns: Range<usize>, out: &mut [f32]| {
        let out_width = columns.len().next_multiple_of(lanes);
        for column in columns.clone().step_by(lanes) {
            let left = column - column % level.tile_width();
            let width = level.tile_width().min(all - left).next_multiple_of(lanes);
            let rows = panels[left * depth..][..depth * width].chunks_exact(width);
            for (row, out) in rows.zip(out.chunks_exact_mut(out_width)) {
                out[column - columns.start..][..lanes]
                    .copy_from_slice(&row[column - left..][..lanes]);
            }
        }
    };
    round(&Columns { shape, read: &read })
}
