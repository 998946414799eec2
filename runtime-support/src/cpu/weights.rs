//! Makes Flex's tensors of values that are stored elsewhere.

use crate::run::Run;
use alloc::sync::Arc;

use burn::backend::DispatchTensor;
use burn::backend::flex::FlexTensor;
use burn::tensor::{DType, TensorData};
use onnx_model_file::Bytes;
use onnx_model_kernels::Half;

use super::half::{half_format, widened};
use super::tensor::{dispatched, plain_flex};
use crate::axes::strides_of;
use crate::prelude::*;
use crate::storage::{Buffer, Held, Holder, Storage, Uploaded, Value, WeightBytes, burn_shape};

/// The tensor of a value on plain Flex. A constant is loaded once.
pub fn tensor<'a>(value: &'a Value, run: &Run) -> Result<&'a DispatchTensor> {
    if let Storage::Device(tensor) = value.storage() {
        return Ok(tensor);
    }
    let load = |run: &Run| {
        value.load_by(upload, run).inspect(|tensor| take_over_bytes(value, tensor)).map(Uploaded)
    };
    Ok(&value.prepared(run, load)?.0)
}

/// For [`Value::load_by`].
pub fn upload(value: &Value, run: &Run) -> Result<DispatchTensor> {
    let Some(Origin { bytes, half, .. }) = Origin::of(value) else {
        return upload_data(value.stored_data()?, value.element(), value.shape(), run);
    };
    let in_file = bytes.get();
    let copy = half.map(|format| widened(format, &in_file, run)).unwrap_or_else(|| {
        let mut copy = Buffer::new(in_file.len(), run);
        copy.as_mut().copy_from_slice(&in_file);
        copy
    });
    let dtype = value.element().dtype_on(value.device())?;
    Ok(copy.into_tensor(dtype, value.shape(), &strides_of(value.shape())))
}

/// `data` has the element's [`Held::dtype`], or `f32` for halves.
pub fn upload_data(
    data: TensorData,
    element: Element,
    shape: &[usize],
    run: &Run,
) -> Result<DispatchTensor> {
    if let Some(format) = half_format(element).filter(|_| data.dtype() != DType::F32) {
        return Ok(widened(format, data.as_bytes(), run).into_tensor(
            DType::F32,
            shape,
            &strides_of(shape),
        ));
    }
    let dtype = element.widened().dtype()?;
    let data = TensorData::from_bytes(data.into_parts().0, burn_shape(shape), dtype);
    Ok(dispatched(FlexTensor::from_data(data)))
}

/// Where a weight's numbers lie in a file, as elements that Flex has or as halves.
pub struct Origin<'a> {
    pub bytes: &'a WeightBytes,
    pub half: Option<Half>,
    pub strides: Vec<usize>,
}

impl<'a> Origin<'a> {
    pub fn of(weight: &'a Value) -> Option<Self> {
        match Some(weight).filter(|weight| weight.is_unloaded())?.storage() {
            Storage::File(file) => {
                let (bytes, half) = (file.bytes()?, half_format(weight.element()));
                Some(Self { bytes, half, strides: strides_of(weight.shape()) })
            }
            Storage::Deferred(recipe) => {
                let (source, order) = recipe.source()?;
                let origin = Self::of(source)?;
                Some(Self {
                    strides: order.iter().map(|&axis| origin.strides[axis]).collect(),
                    ..origin
                })
            }
            _ => None,
        }
    }
}

/// Frees a weight's loaded bytes in favour of those of its `tensor`, where they are the same.
fn take_over_bytes(weight: &Value, tensor: &DispatchTensor) {
    struct Shared(Arc<burn::tensor::Bytes>);
    impl AsRef<[u8]> for Shared {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }
    if matches!(weight.storage(), Storage::File(_))
        && let Some(Origin { bytes, half: None, .. }) = Origin::of(weight)
        && let Some(tensor) = plain_flex(tensor)
    {
        bytes.hand_over_to(Holder::Bytes(Bytes::from_owner(Shared(tensor.data_arc()))));
    }
}
