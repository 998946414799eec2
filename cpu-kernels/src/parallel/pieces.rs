//! Cutting a range into even pieces.

use core::ops::Range;

/// Piece `index` of `0..length` cut into `pieces` whose lengths differ by one at most.
pub(crate) fn piece(length: usize, pieces: usize, index: usize) -> Range<usize> {
    let start = |index: usize| length / pieces * index + index.min(length % pieces);
    start(index)..start(index + 1)
}

/// As [`piece`], with every cut at a multiple of `unit`.
pub(crate) fn aligned_piece(
    length: usize,
    unit: usize,
    pieces: usize,
    index: usize,
) -> Range<usize> {
    let units = piece(length.div_ceil(unit), pieces, index);
    length.min(units.start * unit)..length.min(units.end * unit)
}
