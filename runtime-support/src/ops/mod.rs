//! The operators. Each is written once, in the primitives of [`Value`](crate::Value), for every rank, type and
//! device. A hot one first offers its operands to `tuned`.

mod activation;
mod attention;
mod cast;
mod control;
mod convolution;
mod elementwise;
mod epilogue;
mod generate;
mod linear;
mod normalization;
mod pad;
mod pool;
mod quantize;
mod recurrent;
mod reduce;
mod shape;
mod slicing;
mod window;

pub use activation::*;
pub use attention::*;
pub use cast::*;
pub use control::*;
pub use convolution::*;
pub use elementwise::*;
pub use epilogue::*;
pub use generate::*;
pub use linear::*;
pub use normalization::*;
pub use pad::*;
pub use pool::*;
pub use quantize::*;
pub use recurrent::*;
pub use reduce::*;
pub use shape::*;
pub use slicing::*;
pub use window::*;
