//! Walking several strided views of one shape together, in as few and as long runs as they allow.

use core::ops::Range;

use smallvec::SmallVec;

/// A view of floats whose shape is given elsewhere.
#[derive(Clone, Copy, Debug)]
pub struct Strided<'a> {
    /// The elements, starting with the view's first.
    pub data: &'a [f32],
    /// For each axis, the distance between elements along it. Zero broadcasts.
    pub strides: &'a [usize],
}

/// An axis, with its stride in each of `N` views.
#[derive(Clone, Copy)]
pub(crate) struct Axis<const N: usize> {
    pub size: usize,
    pub strides: [usize; N],
}

/// An offset, a number of rows and their length. Arrays would be compared as vectors, and loading
/// one from separate stores waits for every earlier store.
pub(crate) type Block = (usize, usize, usize);

/// Axes, the innermost last.
pub(crate) struct Axes<const N: usize>(pub SmallVec<[Axis<N>; 6]>);

impl<const N: usize> Axes<N> {
    /// Orders the axes as the first view has them in memory, drops those of size one, and merges
    /// neighbours that every view steps through evenly.
    pub(crate) fn new(shape: &[usize], strides: [&[usize]; N]) -> Self {
        let all = shape
            .iter()
            .enumerate()
            .map(|(axis, &size)| Axis { size, strides: strides.map(|view| view[axis]) });
        let mut axes: SmallVec<[_; 6]> = all.filter(|axis| axis.size != 1).collect();
        axes.sort_unstable_by_key(|axis| core::cmp::Reverse(axis.strides[0]));
        axes.dedup_by(|inner, outer| {
            let merges = inner.strides.map(|stride| stride * inner.size) == outer.strides;
            if merges {
                *outer = Axis { size: outer.size * inner.size, strides: inner.strides };
            }
            merges
        });
        Self(axes)
    }

    /// Removes the innermost axis. A scalar has any number of them, of size one.
    pub(crate) fn pop(&mut self) -> Axis<N> {
        self.0.pop().unwrap_or(Axis { size: 1, strides: [1; N] })
    }

    pub(crate) fn volume(&self) -> usize {
        self.0.iter().map(|axis| axis.size).product()
    }

    /// Where element `index`, counted row by row, lies in each view.
    #[inline]
    pub(crate) fn offsets(&self, mut index: usize) -> [usize; N] {
        let mut offsets = [0; N];
        for axis in self.0.iter().rev() {
            offsets = axis.advance(offsets, index % axis.size);
            index /= axis.size;
        }
        offsets
    }

    /// Covers `elements` of these axes followed by `rows` and `run` with blocks of at most `limit`
    /// elements, each a part of one run or whole runs along `rows`. Calls `visit` with the offsets,
    /// the number of runs and the length of each block.
    pub(crate) fn for_blocks(
        &self,
        [rows, run]: [Axis<N>; 2],
        mut elements: Range<usize>,
        limit: usize,
        mut visit: impl FnMut([usize; N], usize, usize),
    ) {
        let (first_row, mut column) = (elements.start / run.size, elements.start % run.size);
        let (mut plane, mut row) = (first_row / rows.size, first_row % rows.size);
        while !elements.is_empty() {
            let corner = self.offsets(plane);
            while row < rows.size && !elements.is_empty() {
                let room = elements.len().min(limit);
                let length = room.min(run.size - column);
                let count =
                    if length < run.size { 1 } else { (room / length).min(rows.size - row) };
                visit(run.advance(rows.advance(corner, row), column), count, length);
                elements.start += count * length;
                (row, column) = if column + length == run.size {
                    (row + count, 0)
                } else {
                    (row, column + length)
                };
            }
            (plane, row) = (plane + 1, 0);
        }
    }
}

impl<const N: usize> Axis<N> {
    #[inline(always)]
    pub(crate) fn advance(&self, offsets: [usize; N], steps: usize) -> [usize; N] {
        core::array::from_fn(|view| offsets[view] + steps * self.strides[view])
    }
}
