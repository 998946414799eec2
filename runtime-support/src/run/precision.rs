//! The option `precision`, as kernels take it.

pub use onnx_model_kernels::Rounding;
use onnx_model_ops::Precision;

/// The macro calls it at compile time, so that a program links the kernels of its own precision alone.
pub const fn rounding_for(precision: Precision) -> Option<Rounding> {
    match precision {
        Precision::High => Some(Rounding::TO_16_BITS),
        Precision::Int8 => Some(Rounding::TO_8_BITS),
        Precision::Int4 => Some(Rounding::TO_4_BITS),
        _ => None,
    }
}
