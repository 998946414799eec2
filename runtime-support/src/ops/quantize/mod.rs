//! Quantisation, and products of quantised tensors.

mod convolution;
mod dequantize;
mod granularity;
mod linear;
mod products;
mod qdq;

pub use convolution::*;
pub use dequantize::*;
pub(crate) use granularity::*;
pub use linear::*;
pub use products::*;
pub use qdq::*;
