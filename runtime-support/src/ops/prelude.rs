//! What every family imports.

pub use onnx_model_ops::*;

pub use crate::axes::*;
pub(super) use crate::ops::*;
pub use crate::prelude::*;
pub(super) use crate::primitives::fused::{self, offer};
pub use crate::run::Run;
pub use crate::storage::{Host, Value, unpack};
pub use crate::work::*;
