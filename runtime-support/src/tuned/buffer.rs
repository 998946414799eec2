//! The kernels' memory, as Burn's tensors.

use core::mem::MaybeUninit;

use burn::backend::flex::{FlexTensor, Layout};
use burn::backend::{BackendTensor, DispatchAutodiffContext, DispatchTensor, DispatchTensorKind};
use burn::tensor::{Bytes, DType, Shape, TensorData};
use burn_std::{AccessError, AccessPolicy, AllocationController, AllocationProperty};
use onnx_model_kernels as kernels;

use super::view::{View, plain_flex};
use crate::axes::strides_of;
use crate::prelude::*;
use crate::value::{Host, Storage};

pub const CACHE_LINE: usize = 64;

/// Bytes that start on a cache line and hold arbitrary old values.
pub struct Buffer {
    block: kernels::Buffer,
    len: usize,
}

impl Buffer {
    pub fn new(len: usize) -> Self {
        Self { block: kernels::Buffer::new(len.div_ceil(size_of::<f32>())), len }
    }

    pub fn for_floats(shape: &[usize]) -> Self {
        Self::new(shape.iter().product::<usize>() * size_of::<f32>())
    }

    pub fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.block)[..self.len]
    }

    pub fn as_mut<T: bytemuck::Pod>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut::<u8, T>(
            &mut bytemuck::cast_slice_mut(&mut self.block)[..self.len],
        )
    }

    /// A row-major tensor on the device of `beside`.
    pub fn into_dense(self, beside: &Value, element: Element, shape: &[usize]) -> Option<Value> {
        self.into_value(beside, element, shape, &strides_of(shape))
    }

    pub fn into_value(
        self,
        beside: &Value,
        element: Element,
        shape: &[usize],
        strides: &[usize],
    ) -> Option<Value> {
        self.into_numbers(beside, element, shape, strides).ok()
    }

    pub fn into_numbers(
        self,
        beside: &Value,
        element: Element,
        shape: &[usize],
        strides: &[usize],
    ) -> Result<Value> {
        let tensor = self.into_tensor(element.dtype_on(beside.device())?, shape, strides);
        Ok(Value::from_tensor(element, shape, beside.device(), tensor))
    }

    pub fn into_tensor(self, dtype: DType, shape: &[usize], strides: &[usize]) -> DispatchTensor {
        dispatched(FlexTensor::new(self.into_bytes(), layout(shape, strides, 0), dtype))
    }

    pub fn into_bytes(self) -> Bytes {
        let len = self.len;
        // SAFETY: the controller hands out exactly `len` bytes, and all of them are initialised.
        unsafe { Bytes::from_controller(Box::new(self), len) }
    }
}

/// A row-major copy, which Flex would put in fresh memory.
pub fn download(tensor: &DispatchTensor) -> Option<TensorData> {
    let tensor = plain_flex(tensor)?;
    let view = View::new(tensor, tensor.layout().shape())?;
    let copy = view.copy_in(&Vec::from_iter(0..view.shape.len()));
    Some(TensorData::from_bytes(copy.into_bytes(), view.shape, tensor.dtype()))
}

/// The elements without a [`download`] in between. Halves would have to be rounded first.
pub fn read(x: &Value) -> Option<Host> {
    let Storage::Device(tensor) = x.storage() else { return None };
    let tensor = plain_flex(tensor).filter(|_| !x.is_held_widened())?;
    Some(Host::from_bytes(View::new(tensor, x.shape())?.row_major().bytes(), tensor.dtype()))
}

pub fn layout(shape: &[usize], strides: &[usize], offset: usize) -> Layout {
    if shape.is_empty() {
        return Layout::new(Shape::new([1]), vec![1], offset);
    }
    Layout::new(Shape::from(shape), strides.iter().map(|&stride| stride as isize).collect(), offset)
}

pub fn wrap(tensor: FlexTensor, beside: &Value, element: Element, shape: &[usize]) -> Value {
    Value::from_tensor(element, shape, beside.device(), dispatched(tensor))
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

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        self.bytes()
    }
}

impl AllocationController for Buffer {
    fn alloc_align(&self) -> usize {
        CACHE_LINE
    }

    fn property(&self) -> AllocationProperty {
        AllocationProperty::Native
    }

    unsafe fn memory_mut(
        &mut self,
        _: AccessPolicy,
    ) -> core::result::Result<&mut [MaybeUninit<u8>], AccessError> {
        // SAFETY: the contract is the same.
        Ok(unsafe { uninit_mut(self.as_mut()) })
    }

    fn memory(&self, _: AccessPolicy) -> core::result::Result<&[MaybeUninit<u8>], AccessError> {
        Ok(uninit(self.bytes()))
    }
}

pub fn uninit(bytes: &[u8]) -> &[MaybeUninit<u8>] {
    // SAFETY: the layouts are the same, and nothing can be written through a shared slice.
    unsafe { core::slice::from_raw_parts(bytes.as_ptr().cast(), bytes.len()) }
}

/// # Safety
/// The caller writes no uninitialised byte.
pub unsafe fn uninit_mut(bytes: &mut [u8]) -> &mut [MaybeUninit<u8>] {
    // SAFETY: the layouts are the same, and the bytes stay initialised.
    unsafe { core::slice::from_raw_parts_mut(bytes.as_mut_ptr().cast(), bytes.len()) }
}
