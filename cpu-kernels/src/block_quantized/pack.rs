//! Rearranging a matrix of codes into panels, which the tiles read from start to end.
//!
//! A panel is rows of one float or word for each of its columns, filled up with zeros. Each block
//! has a row of scales, perhaps one of zero points, and then those of its words. Main memory
//! delivers that one stream faster than three.

use core::ops::Range;

use pulp::bytemuck::{cast_slice, cast_slice_mut};

use crate::context::Context;
use crate::copy_strided;
use crate::integer::dot::Multiplier;
use crate::memory::{Buffer, Scratch};
use crate::parallel::MEMORY_COST;
use crate::shape::volume;
use crate::simd::Level;

/// The width of a panel. A single row needs this many sums to hide the latency of an addition.
pub(super) const PANEL_VECTORS: usize = 4;
/// The most codes whose products are summed before they are scaled. Those of nibbles and bytes then
/// fit 16 bits.
const MAX_RUN: usize = 32;

/// A matrix whose elements are `(code - zero point) · scale`, stored column by column in whole
/// blocks.
#[derive(Clone, Copy, Debug)]
pub struct BlockMatrix<'a> {
    /// The number of rows. The last block of a column may hold more.
    pub rows: usize,
    /// The number of columns.
    pub cols: usize,
    /// The width of a code: 2, 4 or 8.
    pub bits: usize,
    /// The codes in a block: a power of two from 16 on.
    pub block_size: usize,
    /// A byte's lowest bits come first.
    pub codes: &'a [u8],
    /// A little-endian float for each block. The bytes need no alignment.
    pub scales: &'a [u8],
    /// One for each block. The default is the middle code, `1 << (bits - 1)`.
    pub zero_points: Option<&'a [f32]>,
}

/// A [`BlockMatrix`], rearranged once for this CPU.
pub struct PackedBlockMatrix {
    pub(super) multiplier: Multiplier,
    pub(super) rows: usize,
    pub(super) cols: usize,
    pub(super) bits: usize,
    pub(super) block_size: usize,
    pub(super) has_zero_points: bool,
    /// The floats that stand for words only carry their bits.
    panels: Buffer,
}

/// Some columns of a matrix.
pub(super) struct Panel<'a> {
    pub columns: Range<usize>,
    pub blocks: &'a [f32],
}

impl PackedBlockMatrix {
    /// Packs `matrix` without expanding its codes.
    pub fn new(matrix: BlockMatrix, context: &Context) -> Self {
        let BlockMatrix { rows, cols, bits, block_size, codes, scales, zero_points } = matrix;
        assert!(matches!(bits, 2 | 4 | 8), "codes of {bits} bits are not supported");
        assert!(
            block_size >= 16 && block_size.is_power_of_two(),
            "blocks of {block_size} codes are not supported"
        );
        let (multiplier, has_zero_points) =
            (Multiplier::best(Level::current()), zero_points.is_some());
        let packed = Self {
            multiplier,
            rows,
            cols,
            bits,
            block_size,
            has_zero_points,
            panels: Buffer::default(),
        };
        let (blocks, width, panel_length) =
            (rows.div_ceil(block_size), packed.panel_width(), packed.panel_length());
        // Each with the rows that it has in a block.
        let sources = [
            Some((scales, 1)),
            zero_points.map(|all| (cast_slice(all), 1)),
            Some((codes, packed.block_words())),
        ];
        for (bytes, height) in sources.into_iter().flatten() {
            assert_eq!(
                bytes.len(),
                volume(&[cols, blocks, height, 4]),
                "the codes, scales or zero points do not fit"
            );
        }

        let mut panels = context.buffer(volume(&[packed.panels(), panel_length]));
        let work = panels.len().saturating_mul(2 * MEMORY_COST);
        context.for_rows(&mut panels, panel_length, work, &|indices, panels, context| {
            for (index, panel) in indices.zip(panels.chunks_exact_mut(panel_length)) {
                let mut top = 0;
                for (bytes, height) in sources.into_iter().flatten() {
                    let rows =
                        transposed(bytes, blocks * height, packed.columns(index), width, context);
                    let blocks = panel.chunks_exact_mut(packed.block_length());
                    for (block, rows) in blocks.zip(rows.chunks_exact(height * width)) {
                        block[top * width..][..rows.len()].copy_from_slice(rows);
                    }
                    top += height;
                }
            }
        });
        Self { panels, ..packed }
    }

    /// Writes the codes of one column as they were given.
    pub fn unpack_codes(&self, column: usize, out: &mut [u8]) {
        let top = 1 + usize::from(self.has_zero_points);
        self.unpack_words(column, top..top + self.block_words(), out);
    }

    /// Writes the scales of one column as they were given.
    pub fn unpack_scales(&self, column: usize, out: &mut [u8]) {
        self.unpack_words(column, 0..1, out);
    }

    /// Some `rows` of each block of a column.
    fn unpack_words(&self, column: usize, rows: Range<usize>, out: &mut [u8]) {
        let length = volume(&[self.rows.div_ceil(self.block_size), rows.len(), 4]);
        assert!(column < self.cols && out.len() == length, "there is no such column");
        let width = self.panel_width();
        let blocks = cast_slice::<f32, [u8; 4]>(self.panel(column / width).blocks)
            .chunks_exact(self.block_length());
        let words = blocks
            .flat_map(|block| rows.clone().map(move |row| block[row * width + column % width]));
        out.as_chunks_mut().0.iter_mut().zip(words).for_each(|(out, word)| *out = word);
    }

    pub(super) fn level(&self) -> Level {
        self.multiplier.level
    }

    /// The number of rows, with the last block whole.
    pub(super) fn padded_rows(&self) -> usize {
        self.rows.next_multiple_of(self.block_size)
    }

    /// The codes whose products are summed before they are scaled.
    pub(super) fn run(&self) -> usize {
        self.block_size.min(MAX_RUN)
    }

    /// The code that stands for zero unless a zero point is given.
    pub(super) fn middle(&self) -> f32 {
        (1 << (self.bits - 1)) as f32
    }

    pub(super) fn panel_width(&self) -> usize {
        PANEL_VECTORS * self.level().lanes()
    }

    pub(super) fn panels(&self) -> usize {
        self.cols.div_ceil(self.panel_width())
    }

    pub(super) fn panel(&self, index: usize) -> Panel<'_> {
        let length = self.panel_length();
        Panel { columns: self.columns(index), blocks: &self.panels[index * length..][..length] }
    }

    /// The floats of one block of a panel.
    pub(super) fn block_length(&self) -> usize {
        volume(&[1 + usize::from(self.has_zero_points) + self.block_words(), self.panel_width()])
    }

    fn block_words(&self) -> usize {
        self.block_size / 16 * self.bits / 2
    }

    fn panel_length(&self) -> usize {
        volume(&[self.rows.div_ceil(self.block_size), self.block_length()])
    }

    fn columns(&self, panel: usize) -> Range<usize> {
        panel * self.panel_width()..self.cols.min((panel + 1) * self.panel_width())
    }
}

/// Some of the columns of `depth` words that `bytes` holds one after another, as rows of `width`
/// words.
fn transposed<'a>(
    bytes: &[u8],
    depth: usize,
    columns: Range<usize>,
    width: usize,
    context: &Context<'a>,
) -> Scratch<'a> {
    let mut rows = context.scratch(depth * width);
    if columns.len() < width {
        rows.fill(0.0);
    }
    let (shape, first) = ([columns.len(), depth], &bytes[4 * columns.start * depth..]);
    copy_strided(4, &shape, first, &[depth, 1], cast_slice_mut(&mut rows), &[1, width], context);
    rows
}
