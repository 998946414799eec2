//! Conversions of `f16` and `bf16`, which Flex holds as `f32` inside a model.

use burn::backend::DispatchTensor;
use burn::tensor::DType;
use onnx_model_kernels::{self as kernels, Half};

use super::buffer::Buffer;
use super::view::{View, plain_flex, strides_in_order};
use crate::prelude::*;

fn format_of(dtype: DType) -> Option<Half> {
    match dtype {
        DType::F16 => Some(Half::F16),
        DType::BF16 => Some(Half::Bf16),
        _ => None,
    }
}

/// From halves to `f32` or back, in the same layout.
pub fn convert_halves(tensor: &DispatchTensor, to: DType) -> Option<DispatchTensor> {
    let tensor = plain_flex(tensor)?;
    let view = View::new(tensor, tensor.layout().shape()).filter(|view| view.count() > 0)?;
    let (order, from) = (view.order(), tensor.dtype());
    let out = match (from, to) {
        (_, DType::F32) => widened(format_of(from)?, view.dense_in(&order).bytes()),
        (DType::F32, _) => narrowed(format_of(to)?, view.dense_in(&order).data()),
        _ => return None,
    };
    Some(out.into_tensor(to, view.shape, &strides_in_order(view.shape, &order)))
}

/// Elements as a value holds them, from bytes as a file has them.
pub(super) fn as_held(element: Element, in_file: Buffer) -> Buffer {
    half_format(element).map(|format| widened(format, in_file.bytes())).unwrap_or(in_file)
}

pub(super) fn half_format(element: Element) -> Option<Half> {
    format_of(element.dtype().ok()?)
}

pub(super) fn widened(format: Half, bytes: &[u8]) -> Buffer {
    let mut out = Buffer::new(2 * bytes.len());
    kernels::widen_halves(format, bytes, out.as_mut());
    out
}

fn narrowed(format: Half, floats: &[f32]) -> Buffer {
    let mut out = Buffer::new(floats.len() * size_of::<u16>());
    kernels::narrow_to_halves(format, floats, out.as_mut());
    out
}
