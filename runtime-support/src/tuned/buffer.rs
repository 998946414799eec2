//! Memory for results. It is reused, because fresh pages cost as much as a cheap operator does.

use core::mem::MaybeUninit;

use burn::backend::flex::{FlexTensor, Layout};
use burn::backend::{BackendTensor, DispatchAutodiffContext, DispatchTensor, DispatchTensorKind};
use burn::tensor::{Bytes, DType, Shape};
use burn_std::{AccessError, AccessPolicy, AllocationController, AllocationProperty};

use crate::axes::strides_of;
use crate::prelude::*;

const CACHE_LINE: usize = 64;

/// Bytes that start on a cache line and hold arbitrary old values.
pub struct Buffer {
    block: Vec<u8>,
    len: usize,
}

impl Buffer {
    pub fn new(len: usize) -> Self {
        Self { block: spare::take(len + CACHE_LINE).unwrap_or_else(|| vec![0; len + CACHE_LINE]), len }
    }

    pub fn for_floats(shape: &[usize]) -> Self {
        Self::new(shape.iter().product::<usize>() * size_of::<f32>())
    }

    fn range(&self) -> core::ops::Range<usize> {
        let start = self.block.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        start..start + self.len
    }

    pub fn bytes(&self) -> &[u8] {
        &self.block[self.range()]
    }

    pub fn as_mut<T: bytemuck::Pod>(&mut self) -> &mut [T] {
        let range = self.range();
        bytemuck::cast_slice_mut(&mut self.block[range])
    }

    /// A row-major tensor on the device of `beside`.
    pub fn into_dense(self, beside: &Value, element: Element, shape: &[usize]) -> Option<Value> {
        self.into_value(beside, element, shape, &strides_of(shape))
    }

    pub fn into_value(self, beside: &Value, element: Element, shape: &[usize], strides: &[usize]) -> Option<Value> {
        let (len, dtype) = (self.len, element.dtype_on(beside.device()).ok()?);
        // SAFETY: the controller hands out exactly `len` bytes, and all of them are initialised.
        let bytes = unsafe { Bytes::from_controller(Box::new(self), len) };
        Some(wrap(FlexTensor::new(bytes, layout(shape, strides, 0), dtype), beside, element, shape))
    }
}

pub fn layout(shape: &[usize], strides: &[usize], offset: usize) -> Layout {
    if shape.is_empty() {
        return Layout::new(Shape::new([1]), vec![1], offset);
    }
    Layout::new(Shape::from(shape), strides.iter().map(|&stride| stride as isize).collect(), offset)
}

pub fn wrap(tensor: FlexTensor, beside: &Value, element: Element, shape: &[usize]) -> Value {
    let tensor = match tensor.dtype() {
        DType::Bool(_) => BackendTensor::Bool(tensor),
        dtype if dtype.is_float() => BackendTensor::Float(tensor),
        _ => BackendTensor::Int(tensor),
    };
    let tensor = DispatchTensor { kind: DispatchTensorKind::Flex(tensor), autodiff: DispatchAutodiffContext::Disabled };
    Value::from_tensor(element, shape, beside.device(), tensor)
}

impl AllocationController for Buffer {
    fn alloc_align(&self) -> usize {
        CACHE_LINE
    }

    fn property(&self) -> AllocationProperty {
        AllocationProperty::Native
    }

    unsafe fn memory_mut(&mut self, _: AccessPolicy) -> core::result::Result<&mut [MaybeUninit<u8>], AccessError> {
        let bytes = self.as_mut::<u8>();
        // SAFETY: the layouts are the same, and the caller promises to write no uninitialised byte below `len`.
        Ok(unsafe { core::slice::from_raw_parts_mut(bytes.as_mut_ptr().cast(), bytes.len()) })
    }

    fn memory(&self, _: AccessPolicy) -> core::result::Result<&[MaybeUninit<u8>], AccessError> {
        let bytes = self.bytes();
        // SAFETY: the layouts are the same, and nothing can be written through a shared slice.
        Ok(unsafe { core::slice::from_raw_parts(bytes.as_ptr().cast(), bytes.len()) })
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        spare::keep(core::mem::take(&mut self.block));
    }
}

#[cfg(feature = "std")]
mod spare {
    use std::sync::{Mutex, PoisonError};

    use crate::prelude::*;

    /// The allocator reuses smaller blocks well by itself.
    const MIN_BYTES: usize = 16 << 10;
    /// Together these bound the memory that waits for a next run.
    const MAX_BLOCKS: usize = 48;
    const MAX_BYTES: usize = 1 << 30;

    /// The latest comes last, and is the likeliest to be in the cache still.
    static BLOCKS: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

    pub fn take(len: usize) -> Option<Vec<u8>> {
        let mut blocks = (len >= MIN_BYTES).then(|| BLOCKS.lock().unwrap_or_else(PoisonError::into_inner))?;
        let position = blocks.iter().rposition(|block| (len..=len.saturating_mul(2)).contains(&block.len()))?;
        Some(blocks.remove(position))
    }

    pub fn keep(block: Vec<u8>) {
        if block.len() >= MIN_BYTES {
            let mut blocks = BLOCKS.lock().unwrap_or_else(PoisonError::into_inner);
            blocks.push(block);
            while blocks.len() > MAX_BLOCKS || blocks.iter().map(Vec::len).sum::<usize>() > MAX_BYTES {
                blocks.remove(0);
            }
        }
    }
}

/// Without `std` there is no lock to keep blocks behind.
#[cfg(not(feature = "std"))]
mod spare {
    use crate::prelude::*;

    pub fn take(_: usize) -> Option<Vec<u8>> {
        None
    }

    pub fn keep(_: Vec<u8>) {}
}
