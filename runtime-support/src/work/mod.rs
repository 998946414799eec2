//! Plain descriptions of the work that an executor is asked to do, beside those in the vocabulary.

mod binary;
mod fold;
mod fused;
mod offer;

pub use binary::*;
pub use fold::*;
pub use fused::*;
pub use offer::*;
pub use onnx_model_ops::geometry::Stride;
