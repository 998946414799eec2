//! Products of floats that are computed in integers, for callers who allow a small error.
//!
//! Both operands are cut along the depth into blocks, and each block of a row or a column is rounded to
//! multiples of a step of its own. The right operand is rounded once, and the left as it is used, so
//! nothing needs calibration and no row feels another. The integer sums are exact.

mod block;
mod choice;
mod left;
mod matrix;
mod method;
mod mixing;
mod pack;
mod product;
mod record;
mod small_blocks;
mod steps;
mod tile;

pub use choice::{LeftKind, Rounding};
pub use small_blocks::{BLOCK_OF_4_BITS, round_to_4_bits};
