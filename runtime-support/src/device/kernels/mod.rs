//! Kernels of our own in CubeCL, for what Burn has no operation for, or several launches.
//!
//! As in `cpu`, a function declines a case that it does not take. All of them read floats
//! of any width, and compute in `f32`.

mod attention;
mod block_quantized;
mod growth;
mod launch;
mod lengths;
mod placing;
mod pool;
mod prelude;
mod product;
mod ranking;
mod recurrent;
mod rotary;
mod rows;
mod units;

pub use attention::attention;
pub use block_quantized::{gather_blocks, mat_mul_n_bits};
pub use growth::append;
pub use launch::{are_floats, behind_barrier};
pub use placing::place_rows;
pub use pool::max_pool;
pub use product::{may_round_to_tf32, unrounded_product};
pub use ranking::top_k;
pub use recurrent::recur;
pub use rotary::{rotate, rotate_latest};
pub use rows::{layer_norm, rms_norm, softmax};
