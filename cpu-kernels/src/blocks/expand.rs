//! Many rows of floats: one panel at a time becomes floats too, for the ordinary product.

use core::ops::Range;

use super::PackedBlockMatrix;
use super::method::{Floats, Method};
use super::pack::Panel;
use crate::Epilogue;
use crate::buffer::Scratch;
use crate::gemm::{Left, Product, packed_length};
use crate::parallel::Shared;
use crate::simd::{Isa, Vector, vectorized};

/// Computes the columns of some panels.
///
/// # Safety
/// `left` lies in its data and is as deep as `right`, the epilogue covers the output, and the caller may write those
/// columns of it.
pub(super) unsafe fn multiply<const BITS: usize>(
    left: Left,
    right: &PackedBlockMatrix,
    panels: Range<usize>,
    epilogue: &Epilogue,
    out: Shared<f32>,
) {
    let (level, out_stride) = (right.level(), right.cols);
    let mut floats = Scratch::new(packed_length(level, right.rows, right.panel_width()));
    for panel in panels.map(|index| right.panel(index)) {
        vectorized!(level, |S| expand::<S, BITS>(right, &panel, &mut floats));
        let (first, columns) = (panel.columns.start, panel.columns.len());
        let (epilogue, out) = (epilogue.skip(first, first), out.skip(first));
        // SAFETY: the floats are packed for this depth, and the caller vouches for the rest.
        unsafe { Product { level, left, panels: &floats, columns, epilogue, out, out_stride }.run_here() }
    }
}

/// Writes the elements of `panel` as the ordinary product packs them.
#[inline(always)]
fn expand<S: Isa, const BITS: usize>(matrix: &PackedBlockMatrix, panel: &Panel, out: &mut [f32]) {
    let (width, tile_width, per_word) = (matrix.panel_width(), S::TILE_VECTORS * S::LANES, 32 / BITS);
    let (columns, block_words) = (panel.columns.len().next_multiple_of(S::LANES), matrix.block_size / per_word);
    for (index, words) in panel.words.chunks_exact(width).enumerate() {
        let (top, block) = (index * per_word, index / block_words * width);
        for column in (0..columns).step_by(S::LANES) {
            let (words, scale) =
                (Vector::<S>::read(&words[column..]), Vector::<S>::read(&panel.scales[block + column..]));
            let offset = match panel.zero_points {
                Some(all) => Vector::<S>::read(&all[block + column..]) - matrix.middle(),
                None => Vector::splat(0.0),
            };
            let left = column / tile_width * tile_width;
            let (start, stride) = (left * matrix.rows + column - left, tile_width.min(columns - left));
            for field in (0..per_word).filter(|field| top + field < matrix.rows) {
                let element = (Floats::<S>::field::<BITS>(words, field) - offset) * scale;
                element.write(&mut out[start + (top + field) * stride..][..S::LANES]);
            }
        }
    }
}
