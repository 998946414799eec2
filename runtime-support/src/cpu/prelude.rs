//! What the files of this layer import.

pub use onnx_model_kernels as kernels;
pub use smallvec::SmallVec;

pub(super) use super::threads::{fill_rows, fill_rows_by_kernels};
pub use super::view::{Dense, View, floats_mut, optional_floats, require_off_host};
pub use crate::axes::*;
pub use crate::prelude::*;
pub use crate::run::Run;
pub use crate::storage::{Buffer, Held, Storage, Value};
pub use crate::work::*;
