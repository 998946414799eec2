//! The left operand of a product, and the segments of its depth.

use core::ops::Range;

use crate::parallel::{aligned_piece, piece};

/// About the most steps of a segment. The error of one chain grows with its length, since ever smaller
/// terms are added to an ever larger sum.
pub(super) const SEGMENT_DEPTH: usize = 384;

/// The offset of a tap that reads only zeros, and so is left out. A row needs one that is not.
pub(crate) const SKIPPED: usize = usize::MAX;

/// The left operand of a product, read where it lies. For a convolution, a row is the window of one
/// output pixel.
#[derive(Clone, Copy)]
pub(crate) struct Left<'a> {
    pub data: &'a [f32],
    /// The rows are the elements of an array of this shape, and start at these strides.
    pub shape: [usize; 3],
    pub strides: [usize; 3],
    /// A row consists of `run` floats at each of these offsets from its start.
    pub taps: &'a [usize],
    pub run: usize,
}

impl<'a> Left<'a> {
    /// A matrix with contiguous rows.
    pub(crate) fn matrix(data: &'a [f32], [rows, depth]: [usize; 2], row_stride: usize) -> Self {
        Self { data, shape: [1, 1, rows], strides: [0, 0, row_stride], taps: &[0], run: depth }
    }

    pub(crate) fn rows(&self) -> usize {
        self.shape.iter().product()
    }

    pub(super) fn depth(&self) -> usize {
        self.taps.len() * self.run
    }

    /// Writes where the rows from `first` on start.
    pub(crate) fn locate(&self, first: usize, offsets: &mut [usize]) {
        crate::window::locate([self.shape[1], self.shape[2]], self.strides, first, offsets);
    }

    /// Cuts the depth into even segments: whole taps, or parts of one.
    pub(super) fn segments(&self) -> impl Iterator<Item = Segment> + Clone + use<'a> {
        let limit = SEGMENT_DEPTH;
        let (offsets, taps, run) = (self.taps, self.taps.len(), self.run);
        let (groups, parts) =
            (self.depth().div_ceil(limit).clamp(1, taps), run.div_ceil(limit).max(1));
        let groups = if offsets.contains(&SKIPPED) { taps } else { groups };
        (0..groups).filter(move |&group| offsets[group] != SKIPPED).flat_map(move |group| {
            (0..parts).map(move |part| Segment {
                taps: piece(taps, groups, group),
                run: aligned_piece(run, 16, parts, part),
            })
        })
    }
}

/// A part of the depth that is contiguous in a panel.
pub(super) struct Segment {
    pub taps: Range<usize>,
    pub run: Range<usize>,
}
