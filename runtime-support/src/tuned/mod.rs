//! The tuned path: hands the buffers of Burn's Flex device to `onnx-model-kernels`.
//!
//! A function here returns `None` for a case that it does not take, wrong operands included. The operator then
//! goes on to its definition, which alone decides what is an error.

mod attention;
mod blocks;
mod buffer;
mod convolution;
mod elementwise;
mod epilogue;
mod formula;
mod half;
mod integer;
mod layout;
mod linear;
mod quantize;
mod recurrent;
mod reduce;
mod rows;
#[cfg(feature = "std")]
mod spare;
mod view;

pub use attention::*;
pub use blocks::*;
pub use buffer::download;
pub use convolution::*;
pub use elementwise::*;
pub use formula::*;
pub use half::*;
pub use integer::*;
pub use layout::*;
pub use linear::*;
pub use quantize::*;
pub(crate) use recurrent::*;
pub use reduce::*;
pub use rows::*;

/// Whether to run a graph on one of rayon's workers, which keeps the others awake between operators. Handing a
/// run over takes tens of microseconds, more than a small model gains.
#[cfg(feature = "threads")]
pub fn runs_in_pool(device: &burn::tensor::Device, files: &[&[u8]], inputs: &[crate::Value]) -> bool {
    const LARGE_MODEL_BYTES: usize = 4 << 20;
    const LARGE_INPUT_ELEMENTS: usize = 16 << 10;
    let is_large = files.iter().map(|file| file.len()).sum::<usize>() >= LARGE_MODEL_BYTES
        || inputs.iter().map(crate::Value::count).sum::<usize>() >= LARGE_INPUT_ELEMENTS;
    is_large && crate::device::is_plain_flex(device) && rayon::current_num_threads() > 1
}
