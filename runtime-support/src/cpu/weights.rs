//! Makes the CPU's tensors of values that are stored elsewhere.

use alloc::sync::Arc;

use burn::tensor::{DType, TensorData};
use onnx_model_file::Bytes;
use onnx_model_kernels::Half;

use super::half::{half_format, widened};
use crate::axes::{Dims, strides_of};
use crate::prelude::*;
use crate::run::Run;
use crate::storage::{Buffer, CpuTensor, Held, Holder, Memory, Storage, Value, WeightBytes};

/// The numbers of a value on the CPU. A constant is loaded once.
#[inline]
pub fn storage<'a>(value: &'a Value, run: &Run) -> Result<&'a Storage> {
    value.resident_by(upload, take_over_bytes, run)
}

/// The CPU's [`Upload`](crate::storage::Upload).
pub fn upload(value: &Value, run: &Run) -> Result<Storage> {
    let Some(Origin { bytes, half, .. }) = Origin::of(value) else {
        return upload_data(value.stored_data()?, value.element(), value.shape(), run);
    };
    let in_file = bytes.get()?;
    let copy = match half {
        Some(format) => widened(format, &in_file, run)?,
        None => Buffer::copy_of(&in_file, run)?,
    };
    Ok(row_major(copy.into(), value.element(), value.shape()))
}

/// `data` has the element's [`Held::dtype`], or `f32` for halves.
pub fn upload_data(
    data: TensorData,
    element: Element,
    shape: &[usize],
    run: &Run,
) -> Result<Storage> {
    let memory = match half_format(element).filter(|_| data.dtype() != DType::F32) {
        Some(format) => widened(format, data.as_bytes(), run)?.into(),
        None => Memory::Foreign(Arc::new(data.into_parts().0)),
    };
    Ok(row_major(memory, element, shape))
}

fn row_major(memory: Memory, element: Element, shape: &[usize]) -> Storage {
    Storage::Cpu(CpuTensor::new(memory, element.size_on_cpu(), strides_of(shape)))
}

/// Where a weight's numbers lie in a file, as elements that the CPU has or as halves.
pub struct Origin<'a> {
    pub bytes: &'a WeightBytes,
    pub half: Option<Half>,
    pub strides: Dims,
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

/// Frees a weight's loaded bytes in favour of those of its `copy`, where they are the same.
fn take_over_bytes(weight: &Value, copy: &Storage) {
    if matches!(weight.storage(), Storage::File(_))
        && let Some(Origin { bytes, half: None, .. }) = Origin::of(weight)
        && let Storage::Cpu(tensor) = copy
    {
        bytes.hand_over_to(Holder::Bytes(Bytes::from_owner(tensor.memory.clone())));
    }
}
