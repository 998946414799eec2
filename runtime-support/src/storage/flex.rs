//! Between a [`CpuTensor`] and a tensor of Flex, which is Burn's CPU backend. They share their memory.

use alloc::sync::Arc;

use burn::backend::flex::{FlexTensor, Layout};
use burn::backend::{BackendTensor, DispatchAutodiffContext, DispatchTensor, DispatchTensorKind};
use burn::tensor::DType;

use super::backend::burn_shape;
use super::cpu_tensor::{CpuTensor, Memory};
use crate::prelude::*;

/// `None` if the tensor is on another device or needs a gradient.
pub fn from_flex(tensor: &DispatchTensor) -> Option<CpuTensor> {
    let tensor = without_autodiff(tensor)?;
    // No kernel takes the negative strides by which Flex shows a flipped tensor.
    let is_flipped = tensor.layout().strides().iter().any(|&stride| stride < 0);
    let copy = is_flipped.then(|| tensor.to_contiguous());
    let tensor = copy.as_ref().unwrap_or(tensor);
    Some(CpuTensor {
        memory: Memory::Foreign(tensor.data_arc()),
        offset: tensor.layout().start_offset(),
        strides: tensor.layout().strides().iter().map(|&stride| stride as usize).collect(),
        element_size: tensor.dtype().size(),
    })
}

pub fn into_flex(tensor: CpuTensor, dtype: DType, shape: &[usize]) -> Result<DispatchTensor> {
    let strides = match shape {
        [] => vec![1],
        _ => tensor.strides.iter().map(|&stride| stride as isize).collect(),
    };
    let bytes = match tensor.memory {
        Memory::Foreign(bytes) => bytes,
        own => Arc::new(own.into_bytes()),
    };
    let layout = Layout::new(burn_shape(shape), strides, tensor.offset);
    let tensor = FlexTensor::from_arc(bytes, layout, dtype);
    let tensor = match dtype {
        DType::Bool(_) => BackendTensor::Bool(tensor),
        _ if dtype.is_float() => BackendTensor::Float(tensor),
        _ => BackendTensor::Int(tensor),
    };
    let kind = DispatchTensorKind::Flex(tensor);
    Ok(DispatchTensor { kind, autodiff: DispatchAutodiffContext::Disabled })
}

fn without_autodiff(tensor: &DispatchTensor) -> Option<&FlexTensor> {
    let DispatchTensor {
        kind: DispatchTensorKind::Flex(tensor),
        autodiff: DispatchAutodiffContext::Disabled,
    } = tensor
    else {
        return None;
    };
    match tensor {
        BackendTensor::Float(tensor) | BackendTensor::Int(tensor) | BackendTensor::Bool(tensor) => {
            Some(tensor)
        }
        _ => None,
    }
}
