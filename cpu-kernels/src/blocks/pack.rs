//! Rearranging a matrix of codes into panels. Its words, scales and zero points are each only transposed.

use core::ops::Range;

use pulp::bytemuck::{cast_slice, cast_slice_mut};

use crate::buffer::Buffer;
use crate::copy_strided;
use crate::integer::dot::Multiplier;
use crate::shape::volume;
use crate::simd::Level;

/// The width of a panel. A single row needs this many sums to hide the latency of an addition.
pub(super) const PANEL_VECTORS: usize = 4;
/// The most codes whose products are summed before they are scaled. Those of nibbles and bytes then fit 16 bits.
const MAX_RUN: usize = 32;

/// A matrix whose elements are `(code - zero point) · scale`, stored column by column in whole blocks.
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
    /// The words of all panels, then their scales, and then their zero points if there are any.
    sections: Buffer,
    section_ends: [usize; 2],
}

/// Some columns of a matrix. Each slice has rows of [`PackedBlockMatrix::panel_width`], filled up with zeros.
pub(super) struct Panel<'a> {
    pub columns: Range<usize>,
    /// The floats only carry the bits.
    pub words: &'a [f32],
    pub scales: &'a [f32],
    pub zero_points: Option<&'a [f32]>,
}

impl PackedBlockMatrix {
    /// Packs `matrix` without expanding its codes.
    pub fn new(matrix: BlockMatrix) -> Self {
        let BlockMatrix { rows, cols, bits, block_size, codes, scales, zero_points } = matrix;
        assert!(matches!(bits, 2 | 4 | 8), "codes of {bits} bits are not supported");
        assert!(block_size >= 16 && block_size.is_power_of_two(), "blocks of {block_size} codes are not supported");
        let (level, blocks) = (Level::current(), rows.div_ceil(block_size));
        let (width, words) = (PANEL_VECTORS * level.lanes(), volume(&[blocks, block_size / (32 / bits)]));
        let sources = [(codes, words), (scales, blocks)].into_iter();
        let sources = sources.chain(zero_points.map(|floats| (cast_slice(floats), blocks)));
        for (bytes, depth) in sources.clone() {
            assert_eq!(bytes.len(), volume(&[cols, depth, 4]), "the codes, scales or zero points have a wrong length");
        }

        let padded = cols.next_multiple_of(width);
        let mut sections = Buffer::new(sources.clone().map(|(_, depth)| volume(&[padded, depth])).sum());
        let mut rest: &mut [u8] = cast_slice_mut(&mut sections);
        for (bytes, depth) in sources {
            let section = rest.split_off_mut(..4 * padded * depth).expect("the sections add up");
            let whole = cols / width * width;
            for (first, shape) in [(0, [cols / width, width, depth]), (whole, [1, cols - whole, depth])] {
                let (from, to) = (&bytes[4 * first * depth..], &mut section[4 * first * depth..]);
                copy_strided(4, &shape, from, &[width * depth, depth, 1], to, &[width * depth, 1, width]);
            }
        }
        Self {
            multiplier: Multiplier::best(level),
            rows,
            cols,
            bits,
            block_size,
            sections,
            section_ends: [padded * words, padded * (words + blocks)],
        }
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
        let ([scales, zero_points], width) = (self.section_ends, self.panel_width());
        let part = |start: usize, depth: usize| &self.sections[start + index * width * depth..][..width * depth];
        let blocks = self.rows.div_ceil(self.block_size);
        Panel {
            columns: index * width..self.cols.min((index + 1) * width),
            words: part(0, self.padded_rows() * self.bits / 32),
            scales: part(scales, blocks),
            zero_points: (zero_points < self.sections.len()).then(|| part(zero_points, blocks)),
        }
    }
}
