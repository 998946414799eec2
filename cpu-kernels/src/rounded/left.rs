//! Rounds the rows of the left operand: a [record](super::record) for each tile of rows and each block.

use super::method::Method;
use super::pack::Panels;
use super::record::{HEAD, Record};
use crate::context::Context;
use crate::gemm::{Left, SKIPPED, TILE_ROWS};
use crate::simd::{Isa, Vector, for_vectors};

impl<M: Method> Panels<M> {
    /// The floats that so many rounded rows take.
    pub(super) fn left_length(&self, rows: usize) -> usize {
        rows.div_ceil(TILE_ROWS) * self.blocks.count * Record::<M>::LENGTH
    }

    /// Rounds `count` rows from `top` on into `out`.
    pub(super) fn round_rows(
        &self,
        left: &Left,
        top: usize,
        count: usize,
        out: &mut [f32],
        context: &Context,
    ) {
        let depth = self.blocks.depth;
        let mut windows = context.scratch(if left.taps.len() > 1 { TILE_ROWS * depth } else { 0 });
        let mut offsets = [0; TILE_ROWS];
        for (tile, out) in
            (0..count.div_ceil(TILE_ROWS)).zip(out.chunks_exact_mut(self.left_length(1)))
        {
            let offsets = &mut offsets[..TILE_ROWS.min(count - tile * TILE_ROWS)];
            left.locate(top + tile * TILE_ROWS, offsets);
            if left.taps.len() > 1 {
                M::enter(
                    #[inline(always)]
                    || gather::<M::Isa>(left, offsets, &mut windows),
                );
            }
            // The last row also stands for those that a tile lacks.
            let rows = core::array::from_fn(|row| {
                let row = row.min(offsets.len() - 1);
                match *left.taps {
                    [tap] => &left.data[offsets[row] + tap..][..depth],
                    _ => &windows[row * depth..][..depth],
                }
            });
            match offsets.len() {
                1 => self.round_tile::<1>(left, rows, out),
                _ => self.round_tile::<TILE_ROWS>(left, rows, out),
            }
        }
    }

    fn round_tile<const ROWS: usize>(
        &self,
        left: &Left,
        rows: [&[f32]; TILE_ROWS],
        out: &mut [f32],
    ) {
        for (block, record) in out.chunks_exact_mut(Record::<M>::LENGTH).enumerate() {
            let range = self.blocks.range(block);
            let mut taps = left.taps.iter().enumerate();
            let overlaps =
                |tap: usize| tap * left.run < range.end && range.start < (tap + 1) * left.run;
            if !taps.any(|(at, &tap)| tap != SKIPPED && overlaps(at)) {
                record[..HEAD].fill(0.0);
                continue;
            }
            let rows = rows.map(|row| row[range.clone()].as_ptr());
            // SAFETY: the rows have the same range as the factors.
            M::enter(
                #[inline(always)]
                || unsafe { Record::<M>::write::<ROWS>(&rows, &self.factors[range], record) },
            );
        }
    }
}

/// Copies the windows that start at these offsets.
#[inline(always)]
fn gather<S: Isa>(left: &Left, offsets: &[usize], windows: &mut [f32]) {
    for (&offset, window) in
        offsets.iter().zip(windows.chunks_exact_mut(left.taps.len() * left.run))
    {
        for (at, &tap) in left.taps.iter().enumerate() {
            let out = &mut window[at * left.run..][..left.run];
            if tap == SKIPPED {
                out.fill(0.0);
                continue;
            }
            let from = &left.data[offset + tap..][..left.run];
            for_vectors!(S, out.len(), |lanes| Vector::<S>::read(&from[lanes.clone()])
                .write(&mut out[lanes]));
        }
    }
}
