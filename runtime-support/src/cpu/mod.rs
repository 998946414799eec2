//! The executor for the CPU: hands its tensors to `onnx-model-kernels`.
//!
//! A function that returns an [`Offer`](crate::work::Offer) declines a case that it does not take, wrong
//! operands included. One that returns a `Result` takes all checked operands that are on the CPU and not
//! empty.

mod attention;
mod block_quantized;
mod conv_forms;
mod convolution;
mod elements;
mod epilogue;
mod forest;
mod formula;
mod functions;
mod gather;
mod growth;
mod half;
mod integer;
mod lanes;
mod layout;
mod linear;
mod numbers;
#[cfg(feature = "std")]
mod originals;
#[cfg(not(feature = "std"))]
mod originals {
    /// Without files, the bytes stay in memory.
    pub fn set_aside(_: &crate::storage::Value, _: &crate::run::Run) {}
}
mod packing;
mod prelude;
mod quantize;
mod recurrent;
mod reduce;
mod results;
mod rows;
mod threads;
mod transfer;
mod view;
mod views;
mod weights;

pub use attention::*;
pub use block_quantized::*;
pub use convolution::*;
pub use elements::*;
pub use forest::*;
pub use formula::*;
pub use gather::*;
pub use growth::*;
pub use integer::*;
pub use lanes::*;
pub use layout::*;
pub use linear::*;
pub use numbers::*;
pub use quantize::*;
pub use recurrent::*;
pub use reduce::*;
pub use rows::*;
pub use threads::*;
pub use transfer::*;
pub use views::*;
pub use weights::{storage, upload, upload_data};
