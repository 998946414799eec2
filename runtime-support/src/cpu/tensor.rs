//! Flex's tensors, inside Burn's and out of the kernels' memory.

use burn::backend::flex::{FlexTensor, Layout};
use burn::backend::{BackendTensor, DispatchAutodiffContext, DispatchTensor, DispatchTensorKind};
use burn::tensor::{DType, Shape};

use crate::axes::strides_of;
use crate::prelude::*;
use crate::storage::{Buffer, Held, Value};

impl Buffer {
    /// A row-major tensor on the device of `like`.
    pub fn into_dense(self, like: &Value, element: Element, shape: &[usize]) -> Option<Value> {
        self.into_value(like, element, shape, &strides_of(shape))
    }

    pub fn into_value(
        self,
        like: &Value,
        element: Element,
        shape: &[usize],
        strides: &[usize],
    ) -> Option<Value> {
        self.into_numbers(like, element, shape, strides).ok()
    }

    pub fn into_numbers(
        self,
        like: &Value,
        element: Element,
        shape: &[usize],
        strides: &[usize],
    ) -> Result<Value> {
        let tensor = self.into_tensor(element.dtype_on(like.device())?, shape, strides);
        Ok(Value::from_tensor(element, shape, like.device(), tensor))
    }

    pub fn into_tensor(self, dtype: DType, shape: &[usize], strides: &[usize]) -> DispatchTensor {
        dispatched(FlexTensor::new(self.into_bytes(), layout(shape, strides, 0), dtype))
    }
}

pub fn layout(shape: &[usize], strides: &[usize], offset: usize) -> Layout {
    if shape.is_empty() {
        return Layout::new(Shape::new([1]), vec![1], offset);
    }
    Layout::new(Shape::from(shape), strides.iter().map(|&stride| stride as isize).collect(), offset)
}

pub fn wrap(tensor: FlexTensor, like: &Value, element: Element, shape: &[usize]) -> Value {
    Value::from_tensor(element, shape, like.device(), dispatched(tensor))
}

pub fn dispatched(tensor: FlexTensor) -> DispatchTensor {
    let tensor = match tensor.dtype() {
        DType::Bool(_) => BackendTensor::Bool(tensor),
        dtype if dtype.is_float() => BackendTensor::Float(tensor),
        _ => BackendTensor::Int(tensor),
    };
    DispatchTensor {
        kind: DispatchTensorKind::Flex(tensor),
        autodiff: DispatchAutodiffContext::Disabled,
    }
}

/// Flex's own tensor, unless it needs a gradient.
pub fn plain_flex(tensor: &DispatchTensor) -> Option<&FlexTensor> {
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
