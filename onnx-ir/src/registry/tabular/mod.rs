//! The domain `ai.onnx.ml`. Its lists become constants, which are no parameters.

pub mod encoders;
pub mod features;
pub mod linear;
mod lists;
pub mod trees;
