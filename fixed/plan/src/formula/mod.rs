//! What a step computes: a number, from the positions of the loops around it.

mod build;
mod scalar;
mod tree;

pub use scalar::{Comparison, Function, Scalar, is_supported};
pub use tree::{Axis, BufferId, Form, Formula, Guard, Index, Term};
