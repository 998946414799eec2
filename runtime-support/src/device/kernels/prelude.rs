//! What the files of this folder import.

pub use alloc::vec::Vec;

pub use burn_cubecl::kernel::into_contiguous;
pub use burn_cubecl::tensor::CubeTensor;
pub use cubecl::prelude::*;
pub use onnx_model_ops::{Element, Kind};

pub use super::launch::*;
pub use super::units::*;
pub use crate::axes::*;
pub use crate::run::Run;
pub use crate::storage::Value;
pub use crate::work::{Declined, MISFIT, Offer, OrDecline, require};
