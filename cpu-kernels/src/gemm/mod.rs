//! Matrix products of floats.

mod left;
mod matrix;
mod pack;
mod product;
mod rounded;
mod sparse;
mod tile;
mod unpacked;
mod weight;

use alloc::boxed::Box;

pub(crate) use left::{Left, SKIPPED};
pub use matrix::Matrix;
pub(crate) use pack::{Columns, Source, packed_column, packed_length, with_packed_columns};
pub(crate) use product::Product;
pub(crate) use rounded::{RoundedMatrix, Target};
pub(crate) use sparse::Finiteness;
pub(crate) use tile::TILE_ROWS;
pub(crate) use unpacked::multiply_unpacked;

use self::product::RESIDENT_FLOATS;
use self::weight::{Bf16, F16, Weight};
use crate::context::Context;
use crate::memory::Buffer;
use crate::parallel::MEMORY_COST;
use crate::parallel::Shared;
use crate::shape::volume;
use crate::simd::{Isa, Level, dispatch};
use crate::{Epilogue, Half};

/// The right operand of a product, rearranged once for this CPU.
pub struct PackedMatrix {
    level: Level,
    panels: Buffer,
    finiteness: Finiteness,
    half: Option<Half>,
    /// In the place of the panels.
    rounded: Option<Box<dyn RoundedMatrix>>,
    rows: usize,
    cols: usize,
}

/// Evaluates an expression with a matrix's panels, as a slice of their type.
macro_rules! with_panels {
    ($matrix:expr, |$panels:ident| $body:expr) => {
        match $matrix.half {
            None => with_panels!($panels = &$matrix.panels[..], $body),
            Some(Half::F16) => with_panels!($panels = F16::all_in(&$matrix.panels), $body),
            Some(Half::Bf16) => with_panels!($panels = Bf16::all_in(&$matrix.panels), $body),
        }
    };
    ($panels:ident = $slice:expr, $body:expr) => {{
        let $panels = $slice;
        $body
    }};
}

impl PackedMatrix {
    /// Packs a `k` × `n` matrix of little-endian floats. The bytes need no alignment; strides count
    /// floats.
    pub fn new(
        bytes: &[u8],
        k: usize,
        n: usize,
        row_stride: usize,
        col_stride: usize,
        context: &Context,
    ) -> Self {
        let (level, source) =
            (Level::current(), Source::new(bytes, [k, n], [row_stride, col_stride]));
        let length = source.packed_length(level);
        let (is_large, has_f16) = (length > RESIDENT_FLOATS, dispatch!(level, |S| S::CONVERTS_F16));
        let (panels, half) = if is_large && let Some(panels) = Bf16::pack(&source, level, context) {
            (panels, Some(Half::Bf16))
        } else if is_large
            && has_f16
            && let Some(panels) = F16::pack(&source, level, context)
        {
            (panels, Some(Half::F16))
        } else {
            let mut panels = context.buffer(length);
            source.pack(level, &mut panels, context);
            (panels, None)
        };
        Self {
            level,
            panels,
            finiteness: Finiteness::default(),
            half,
            rounded: None,
            rows: k,
            cols: n,
        }
    }

    pub(crate) fn of_rounded(
        level: Level,
        rounded: Box<dyn RoundedMatrix>,
        [rows, cols]: [usize; 2],
    ) -> Self {
        Self {
            level,
            panels: Buffer::default(),
            finiteness: Finiteness::default(),
            half: None,
            rounded: Some(rounded),
            rows,
            cols,
        }
    }

    /// Whether the weights have been rounded.
    pub fn is_rounded(&self) -> bool {
        self.rounded.is_some()
    }

    /// The format in which it holds the weights, unless that is `f32`. No result depends on it.
    pub fn half(&self) -> Option<Half> {
        self.half
    }

    /// The number of rows, `k`.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns, `n`.
    pub fn cols(&self) -> usize {
        self.cols
    }

    /// Writes one column as it was given.
    pub fn unpack_column(&self, column: usize, out: &mut [f32]) {
        assert!(column < self.cols && out.len() == self.rows, "there is no such column");
        assert!(!self.is_rounded(), "rounding cannot be undone");
        with_panels!(self, |panels| {
            let weights = packed_column(self.level, panels, [self.rows, self.cols], column);
            out.iter_mut().zip(weights).for_each(|(out, weight)| *out = weight.to_float());
        });
    }
}

/// Writes `epilogue(a · b)` to `out`, row by row.
pub fn matmul_packed(
    a: Matrix,
    b: &PackedMatrix,
    epilogue: &Epilogue,
    out: &mut [f32],
    context: &Context,
) {
    assert_eq!(a.cols, b.rows, "the matrices differ in depth");
    assert_eq!(out.len(), volume(&[a.rows, b.cols]), "the output has the wrong length");
    epilogue.assert_fits(b.cols, out.len());
    let (level, columns, out) = (b.level, b.cols, Shared::new(out));
    a.with_left(
        |left| {
            if let Some(rounded) = &b.rounded {
                let target = Target { epilogue: *epilogue, out, stride: columns };
                // SAFETY: `with_left` checked the left operand, and the rest is checked above.
                return unsafe { rounded.run(left, target, context) };
            }
            with_panels!(b, |panels| {
                let (epilogue, out_stride) = (*epilogue, columns);
                // SAFETY: `with_left` checked the left operand, and the rest is checked above.
                unsafe {
                    Product {
                        level,
                        left,
                        panels,
                        finiteness: Some(&b.finiteness),
                        columns,
                        epilogue,
                        out,
                        out_stride,
                    }
                    .run(context)
                }
            });
        },
        context,
    );
}

/// Multiplies one pair of matrices for each index of the shape `batch`, and writes the products to
/// `out` in order.
///
/// `a` and `b` are the first pair. The others lie at the batch strides, where zero repeats a
/// matrix.
pub fn matmul(
    batch: &[usize],
    a: Matrix,
    a_strides: &[usize],
    b: Matrix,
    b_strides: &[usize],
    out: &mut [f32],
    context: &Context,
) {
    assert_eq!(a.cols, b.rows, "the matrices differ in depth");
    assert!(
        a_strides.len() == batch.len() && b_strides.len() == batch.len(),
        "each batch axis needs a stride"
    );
    let (count, size) = (volume(batch), volume(&[a.rows, b.cols]));
    assert_eq!(out.len(), volume(&[count, size]), "the output has the wrong length");
    let (level, columns) = (Level::current(), b.cols);
    let work = out.len().saturating_mul(a.cols + MEMORY_COST);
    // Packing a matrix takes longer than its product with a few rows.
    let uses_each_once =
        count > 1 && batch.iter().zip(b_strides).all(|(&size, &step)| size == 1 || step > 0);
    if uses_each_once && a.rows <= unpacked::TILE_HEIGHT && (b.row_stride == 1 || b.col_stride == 1)
    {
        let work = work.saturating_add(volume(&[count, b.rows, columns, MEMORY_COST]));
        return context.for_rows(out, size, work, &|indices, out, context| {
            for (index, out) in indices.zip(out.chunks_exact_mut(size)) {
                let right = b.skip(batch_offset(index, batch, b_strides));
                a.skip(batch_offset(index, batch, a_strides)).with_left(
                    |left| multiply_unpacked(level, left, right, out, columns, context),
                    context,
                );
            }
        });
    }
    // Many products go to a thread each; a few are each shared by all threads.
    let side_by_side = count >= 2 * context.threads_for(work);
    context.for_rows(out, size, if side_by_side { work } else { 0 }, &|indices, out, context| {
        let mut panels = context.scratch(packed_length(level, b.rows, columns));
        let mut packed_offset = None;
        for (index, out) in indices.zip(out.chunks_exact_mut(size)) {
            let b_offset = batch_offset(index, batch, b_strides);
            if packed_offset.replace(b_offset) != Some(b_offset) {
                match b.skip(b_offset).source() {
                    source if side_by_side => source.pack_columns(level, 0..columns, &mut panels),
                    source => source.pack(level, &mut panels, context),
                }
            }
            a.skip(batch_offset(index, batch, a_strides)).with_left(
                |left| {
                    let (epilogue, out) = (Epilogue::default(), Shared::new(out));
                    let product = Product {
                        finiteness: None,
                        level,
                        left,
                        panels: &panels,
                        columns,
                        epilogue,
                        out,
                        out_stride: columns,
                    };
                    // SAFETY: `with_left` checked the left operand, and `out` is this product's own
                    // chunk.
                    unsafe {
                        if side_by_side { product.run_here(context) } else { product.run(context) }
                    }
                },
                context,
            );
        }
    });
}

/// Where element `index` of `shape`, counted row by row, lies.
fn batch_offset(mut index: usize, shape: &[usize], strides: &[usize]) -> usize {
    shape.iter().zip(strides).rev().fold(0, |offset, (size, &stride)| {
        let position = index % size;
        index /= size;
        offset.saturating_add(position.saturating_mul(stride))
    })
}
