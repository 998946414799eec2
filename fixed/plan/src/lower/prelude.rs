//! What every family imports.

pub use std::iter::zip;

pub use onnx_model_ir::ValueId as Id;
pub use onnx_model_math::{self as math, Binary, Unary};
pub use onnx_model_ops::geometry::*;
pub use onnx_model_ops::*;

pub use super::operands::Lowering;
pub(super) use crate::Result;
pub use crate::formula::{Axis, Comparison, Formula, Guard, Index, Scalar};
pub use crate::tensor::{Tensor, indices, new_axes};
