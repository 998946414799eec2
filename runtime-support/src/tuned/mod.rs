//! The tuned path: hands the buffers of Burn's Flex device to `onnx-model-kernels`.
//!
//! A function here returns `None` for a case that it does not take, wrong operands included. The
//! operator then goes on to its definition, which alone decides what is an error. One that returns
//! a `Result` takes all checked operands that are on plain Flex and not empty.

mod attention;
mod blocks;
mod buffer;
mod conv_forms;
mod convolution;
mod elementwise;
mod epilogue;
mod formula;
mod gather;
mod growth;
mod half;
mod integer;
mod layout;
mod linear;
mod numbers;
mod packing;
mod quantize;
mod recurrent;
mod reduce;
mod rows;
mod view;

pub use attention::*;
pub use blocks::*;
#[cfg(feature = "std")]
pub use buffer::Buffer;
pub use buffer::{download, read};
pub use convolution::*;
pub use elementwise::*;
pub use formula::*;
pub use gather::*;
pub use growth::*;
pub use half::*;
pub use integer::*;
pub use layout::*;
pub use linear::*;
pub use numbers::*;
pub use packing::{load_weight, take_over_bytes};
pub use quantize::*;
pub(crate) use recurrent::*;
pub use reduce::*;
pub use rows::*;
pub use view::{plain_flex, with_forward_strides};
