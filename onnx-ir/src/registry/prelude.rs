//! What every family imports.

pub use onnx_model_ops::*;

pub use super::reader::{FromAttribute, Lowered, Reader, Returns};
pub use super::rule::{Rule, rule};
pub use crate::fact::{Dim, Fact, axis_index};
pub use crate::node_type::NodeType as Onnx;
pub use crate::{Call, Result, Tensor, ValueId};
