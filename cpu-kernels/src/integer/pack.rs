//! Rearranging a matrix of bytes into panels for the integer tiles.

use alloc::vec;
use alloc::vec::Vec;

use pulp::bytemuck::{cast_slice, cast_slice_mut};

use super::dot::tile_shape;
use crate::buffer::Buffer;
use crate::parallel::{self, MEMORY_COST, Shared};
use crate::shape::{assert_in_bounds, volume};
use crate::simd::Level;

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
        let signed = |byte: u8| (byte ^ flip).cast_signed();
        let level = Level::current();
        let [depth, width] = tile_shape(level);
        let (count, panel_length) = (n.div_ceil(width), volume(&[k.div_ceil(depth), depth, width]));
        let length = volume(&[count, panel_length]);

        let (mut panels, mut column_sums) = (Buffer::new(length / size_of::<f32>()), vec![0_i32; count * width]);
        let (sums, work) = (Shared::new(&mut column_sums), length.saturating_mul(2 * MEMORY_COST));
        parallel::for_rows(cast_slice_mut::<f32, i8>(&mut panels), panel_length, work, &|indices, panels| {
            for (left, panel) in indices.map(|index| index * width).zip(panels.chunks_exact_mut(panel_length)) {
                // SAFETY: these columns exist, and belong to this panel alone.
                let sums = unsafe { core::slice::from_raw_parts_mut(sums.at(left), width.min(n - left)) };
                for row in 0..k {
                    let from = &bytes[row * row_stride + left * col_stride..];
                    let to = &mut panel[row / depth * depth * width + row % depth..];
                    for (column, sum) in sums.iter_mut().enumerate() {
                        let weight = signed(from[column * col_stride]);
                        to[column * depth] = weight;
                        *sum = sum.wrapping_add(weight.into());
                    }
                }
            }
        });
        let zero_point = |column| zero_points.get(column).or(zero_points.first()).copied().unwrap_or(0);
        let zero_points = (0..count * width).map(|column| signed(zero_point(column)).into()).collect();
        Self { level, rows: k, cols: n, panels, column_sums, zero_points }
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
