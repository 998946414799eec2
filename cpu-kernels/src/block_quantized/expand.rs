//! Many rows of floats: one panel at a time becomes floats too, for the ordinary product.

use core::ops::Range;

use super::PackedBlockMatrix;
use super::method::{Floats, Method};
use super::pack::Panel;
use crate::Epilogue;
use crate::context::Context;
use crate::gemm::{Left, Product, packed_length};
use crate::parallel::Shared;
use crate::simd::{Isa, Vector, vectorized};

/// Computes the columns of some panels.
///
/// # Safety
/// `left` lies in its data and is as deep as `right`, the epilogue covers the output, and the
/// caller may write those columns of it.
pub(super) unsafe fn multiply<const BITS: usize>(
    left: Left,
    right: &PackedBlockMatrix,
    panels: Range<usize>,
    epilogue: &Epilogue,
    out: Shared<f32>,
    context: &Context,
) {
    let (level, out_stride) = (right.level(), right.cols);
    let mut floats = context.scratch(packed_length(level, right.rows, right.panel_width()));
    for panel in panels.map(|index| right.panel(index)) {
        vectorized!(level, |S| expand::<S, BITS>(right, &panel, &mut floats));
        let (first, columns) = (panel.columns.start, panel.columns.len());
        let (epilogue, out) = (epilogue.skip(first, first), out.skip(first));
        // SAFETY: the floats are packed for this depth, and the caller vouches for the rest.
        unsafe {
            Product {
                level,
                left,
                panels: &floats,
                finiteness: None,
                columns,
                epilogue,
                out,
                out_stride,
            }
            .run_here(context)
        }
    }
}

/// Writes the elements of `panel` as the ordinary product packs them.
#[inline(always)]
fn expand<S: Isa, const BITS: usize>(matrix: &PackedBlockMatrix, panel: &Panel, out: &mut [f32]) {
    let (width, tile_width, per_word) =
        (matrix.panel_width(), S::TILE_VECTORS * S::LANES, 32 / BITS);
    let columns = panel.columns.len().next_multiple_of(S::LANES);
    for (block, top) in
        panel.blocks.chunks_exact(matrix.block_length()).zip((0..).step_by(matrix.block_size))
    {
        let (scales, rest) = block.split_at(width);
        let (zero_points, words) = rest.split_at(if matrix.has_zero_points { width } else { 0 });
        for column in (0..columns).step_by(S::LANES) {
            let (scale, left) =
                (Vector::<S>::read(&scales[column..]), column / tile_width * tile_width);
            let offset = match matrix.has_zero_points {
                true => Vector::<S>::read(&zero_points[column..]) - matrix.middle(),
                false => Vector::splat(0.0),
            };
            let (start, stride) =
                (left * matrix.rows + column - left, tile_width.min(columns - left));
            for (words, top) in words.chunks_exact(width).zip((top..).step_by(per_word)) {
                let words = Vector::<S>::read(&words[column..]);
                for field in (0..per_word).filter(|field| top + field < matrix.rows) {
                    let element = (Floats::<S>::field::<BITS>(words, field) - offset) * scale;
                    element.write(&mut out[start + (top + field) * stride..][..S::LANES]);
                }
            }
        }
    }
}
