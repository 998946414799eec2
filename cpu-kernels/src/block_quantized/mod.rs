//! Products with a matrix of 2-, 4- or 8-bit codes, of which each block down a column shares a
//! scale.
//!
//! The codes stay as narrow as they came. They are moved about in words of 32 bits, one column to a
//! lane, and a tile takes the words apart in registers.

mod expand;
mod left;
mod method;
mod pack;
mod tile;

pub use left::Precision;
pub use pack::{BlockMatrix, PackedBlockMatrix};

use self::left::Rows;
use self::method::with_method;
use self::tile::Product;
use crate::context::Context;
use crate::parallel::{MEMORY_COST, Shared};
use crate::shape::volume;
use crate::{Epilogue, Matrix};

/// Beyond this many rows of floats, expanding each panel once is cheaper than taking its words
/// apart for each tile.
const FEW_ROWS: usize = 16;
/// The rows that stay in the cache while the panels pass by.
const BLOCK_ROWS: usize = 64;

/// Evaluates an expression with the width of the codes as a constant.
macro_rules! with_bits {
    ($bits:expr, |$name:ident| $body:expr) => {
        with_bits!($bits, |$name| $body, 2, 4, 8)
    };
    ($bits:expr, |$name:ident| $body:expr, $($width:literal),*) => {
        match $bits {
            $($width => {
                const $name: usize = $width;
                $body
            })*
            _ => unreachable!("packing checked the width"),
        }
    };
}

/// Writes `epilogue(a · b)` to `out`, row by row. An infinity in `a` may act as NaN.
pub fn matmul_blocks(
    a: Matrix,
    b: &PackedBlockMatrix,
    precision: Precision,
    epilogue: &Epilogue,
    out: &mut [f32],
    context: &Context,
) {
    assert_eq!(a.cols, b.rows, "the matrices differ in depth");
    assert_eq!(out.len(), volume(&[a.rows, b.cols]), "the output has the wrong length");
    epilogue.assert_fits(b.cols, out.len());
    if out.is_empty() {
        return;
    }
    let (out, panels) = (Shared::new(out), b.panels());
    let arithmetic = if precision == Precision::Bytes { a.rows.div_ceil(3) } else { a.rows };
    let work = volume(&[b.rows, b.cols]).saturating_mul(arithmetic + MEMORY_COST * b.bits / 16);
    a.with_left(
        |left| {
            if precision == Precision::Floats && a.rows > FEW_ROWS {
                return context.for_ranges(panels, work, &|panels, context| {
                    // SAFETY: `with_left` checked the left operand, the rest is checked above, and the
                    // ranges are disjoint.
                    unsafe {
                        with_bits!(b.bits, |BITS| expand::multiply::<BITS>(
                            left, b, panels, epilogue, out, context
                        ))
                    }
                });
            }
            let rows = with_bits!(b.bits, |BITS| Rows::new::<BITS>(left, b, precision, context));
            let product = Product { left: &rows, right: b, epilogue, out };
            context.for_ranges(a.rows.div_ceil(BLOCK_ROWS) * panels, work, &|parts, _| {
                for (top, panel) in parts.map(|part| (part / panels * BLOCK_ROWS, part % panels)) {
                    let rows = top..a.rows.min(top + BLOCK_ROWS);
                    // SAFETY: the rows were prepared for this matrix and precision, and the parts are
                    // disjoint.
                    unsafe {
                        with_method!(b.multiplier, precision, |M| with_bits!(b.bits, |BITS| {
                            product.part::<M, BITS>(rows, panel);
                        }));
                    }
                }
            });
        },
        context,
    );
}
