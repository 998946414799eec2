//! Conversions of `f16` and `bf16`, which Flex holds as `f32` inside a model.

use burn::backend::DispatchTensor;
use burn::backend::flex::FlexTensor;
use burn::tensor::{DType, TensorData};
use onnx_model_kernels::{self as kernels, Half};

use super::buffer::{Buffer, dispatched};
use super::view::{View, plain_flex, strides_in_order};
use crate::device::is_plain_flex;
use crate::model::FileTensor;
use crate::prelude::*;
use crate::value::burn_shape;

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

/// A weight of halves as `f32`. Its memory is not a [`Buffer`], which would be kept after the weight is packed.
pub fn load_halves(weight: &Value, file: &FileTensor) -> Option<DispatchTensor> {
    let format = format_of(weight.element().dtype().ok()?).filter(|_| is_plain_flex(weight.device()))?;
    let (bytes, mut floats) = (file.bytes()?, vec![0.0; weight.count()]);
    kernels::widen_halves(format, bytes, &mut floats);
    Some(dispatched(FlexTensor::from_data(TensorData::new(floats, burn_shape(weight.shape())))))
}

impl View<'_> {
    /// Elements that were copied out of this view, as a value holds them. Only the file has halves in 16 bits.
    pub fn as_held(&self, element: Element, copied: Buffer) -> Buffer {
        match element.dtype().ok().and_then(format_of) {
            Some(format) if self.element_size == size_of::<u16>() => widened(format, copied.bytes()),
            _ => copied,
        }
    }
}

fn widened(format: Half, bytes: &[u8]) -> Buffer {
    let mut out = Buffer::new(2 * bytes.len());
    kernels::widen_halves(format, bytes, out.as_mut());
    out
}

fn narrowed(format: Half, floats: &[f32]) -> Buffer {
    let mut out = Buffer::new(floats.len() * size_of::<u16>());
    kernels::narrow_to_halves(format, floats, out.as_mut());
    out
}
