//! Rearranging a matrix of bytes into panels for the integer tiles.

use alloc::vec;
use alloc::vec::Vec;

use pulp::bytemuck::{cast_slice, cast_slice_mut};

use super::dot::tile_shape;
use super::tile::UNROLL;
use crate::buffer::Buffer;
use crate::parallel::{self, MEMORY_COST, Shared};
use crate::shape::{assert_in_bounds, volume};
use crate::simd::{Level, vectorized};

/// What the bytes of a matrix and of its zero points mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteType {
    /// -128 to 127.
    I8,
    /// 0 to 255.
    U8,
}

/// The right operand of an integer product, rearranged once for this CPU.
pub struct PackedI8Matrix {
    pub(super) level: Level,
    pub(super) rows: usize,
    pub(super) cols: usize,
    /// The steps that a tile takes through the rows.
    pub(super) steps: usize,
    /// Signed bytes by panel, step, column, and row within the step. Both sides are filled up with zeros.
    panels: Buffer,
    /// For each column of the panels, the sum of its bytes, and its zero point as a signed byte.
    pub(super) column_sums: Vec<i32>,
    pub(super) zero_points: Vec<i32>,
}

impl PackedI8Matrix {
    /// Packs a `k` × `n` matrix of bytes. It has no zero point, one, or one for each column.
    pub fn new(
        bytes: &[u8],
        byte_type: ByteType,
        k: usize,
        n: usize,
        row_stride: usize,
        col_stride: usize,
        zero_points: &[u8],
    ) -> Self {
        assert_in_bounds("the right matrix", bytes.len(), &[k, n], &[row_stride, col_stride]);
        assert!([0, 1, n].contains(&zero_points.len()), "there must be 0, 1 or {n} zero points");
        // Taking 128 from unsigned weights and from their zero points leaves the differences as they were.
        let flip = if byte_type == ByteType::U8 { 0x80 } else { 0 };
        let level = Level::current();
        let [depth, width] = tile_shape(level);
        let steps = k.div_ceil(depth * UNROLL) * UNROLL;
        let (count, panel_length) = (n.div_ceil(width), volume(&[steps, depth, width]));
        let length = volume(&[count, panel_length]);

        let (mut panels, mut column_sums) = (Buffer::new(length / size_of::<f32>()), vec![0_i32; count * width]);
        let (sums, work) = (Shared::new(&mut column_sums), length.saturating_mul(2 * MEMORY_COST));
        parallel::for_rows(cast_slice_mut::<f32, i8>(&mut panels), panel_length, work, &|indices, panels| {
            for (left, panel) in indices.map(|index| index * width).zip(panels.chunks_exact_mut(panel_length)) {
                // SAFETY: these sums exist, and belong to this panel alone.
                let sums = unsafe { core::slice::from_raw_parts_mut(sums.at(left), width) };
                let (bytes, cols) = (&bytes[left * col_stride..], width.min(n - left));
                let source = Source { bytes, flip, rows: k, cols, row_stride, col_stride };
                vectorized!(level, |S| match depth {
                    2 => source.pack::<2>(panel, sums),
                    _ => source.pack::<4>(panel, sums),
                });
            }
        });
        let zero_point = |column| zero_points.get(column).or(zero_points.first()).copied().unwrap_or(0);
        let zero_points = (0..count * width).map(|column| (zero_point(column) ^ flip).cast_signed().into()).collect();
        Self { level, rows: k, cols: n, steps, panels, column_sums, zero_points }
    }

    /// The number of rows, `k`.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns, `n`.
    pub fn cols(&self) -> usize {
        self.cols
    }

    pub(super) fn panels(&self) -> &[i8] {
        cast_slice(&self.panels)
    }
}

/// The columns of one panel. Each byte becomes a signed one by an exclusive or with `flip`.
struct Source<'a> {
    bytes: &'a [u8],
    flip: u8,
    rows: usize,
    cols: usize,
    row_stride: usize,
    col_stride: usize,
}

impl Source<'_> {
    /// Fills a panel of zeros, and adds up its columns in `sums`.
    #[inline(always)]
    fn pack<const DEPTH: usize>(&self, panel: &mut [i8], sums: &mut [i32]) {
        // Sixteen columns at a time give the compiler loops of a known length to vectorise.
        const GROUP: usize = 16;
        for (step, panel) in panel.as_chunks_mut::<DEPTH>().0.chunks_exact_mut(sums.len()).enumerate() {
            let groups = panel.as_chunks_mut::<GROUP>().0.iter_mut().zip(sums.as_chunks_mut::<GROUP>().0);
            for (group, (panel, sums)) in groups.enumerate() {
                let rows: [[i8; GROUP]; DEPTH] =
                    core::array::from_fn(|row| self.read(step * DEPTH + row, group * GROUP));
                *panel = core::array::from_fn(|column| rows.map(|row| row[column]));
                *sums = core::array::from_fn(|column| {
                    rows.iter().fold(sums[column], |sum, row| sum.wrapping_add(row[column].into()))
                });
            }
        }
    }

    /// Part of a row, with zeros outside the matrix.
    #[inline(always)]
    fn read<const N: usize>(&self, row: usize, left: usize) -> [i8; N] {
        let mut bytes = [self.flip; N];
        if row < self.rows && left < self.cols {
            let from = &self.bytes[row * self.row_stride + left * self.col_stride..];
            if self.col_stride == 1 && left + N <= self.cols {
                bytes.copy_from_slice(&from[..N]);
            } else {
                (0..N.min(self.cols - left)).for_each(|column| bytes[column] = from[column * self.col_stride]);
            }
        }
        bytes.map(|byte| (byte ^ self.flip).cast_signed())
    }
}
