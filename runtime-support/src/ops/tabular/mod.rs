//! The operators of `ai.onnx.ml`. Apart from their products, they work on the host.

mod encoders;
mod features;
mod scores;
mod svm;
mod trees;

pub use encoders::*;
pub use features::*;
pub use scores::{classify, transform_scores};
pub use svm::*;
pub use trees::*;
