//! A block of the kernels' memory, which Burn can take over.

use core::mem::MaybeUninit;

use burn::tensor::Bytes;
use burn_std::{AccessError, AccessPolicy, AllocationController, AllocationProperty};
use onnx_model_kernels as kernels;

use crate::prelude::*;
use crate::run::Run;

pub const CACHE_LINE: usize = 64;

/// Bytes that start on a cache line and hold arbitrary old values.
pub struct Buffer {
    block: kernels::Buffer,
    len: usize,
}

impl Buffer {
    pub fn new(len: usize, run: &Run) -> Self {
        Self { block: run.kernels().buffer(len.div_ceil(size_of::<f32>())), len }
    }

    pub fn for_floats(shape: &[usize], run: &Run) -> Self {
        Self::new(shape.iter().product::<usize>() * size_of::<f32>(), run)
    }

    /// For a weight that is being loaded, or `None` if there is no memory for it.
    #[cfg(feature = "std")]
    pub fn for_weight(len: usize, memory: &kernels::ModelMemory) -> Option<Self> {
        Some(Self { block: memory.weight_buffer(len.div_ceil(size_of::<f32>()))?, len })
    }

    pub fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.block)[..self.len]
    }

    pub fn as_mut<T: bytemuck::Pod>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut::<u8, T>(
            &mut bytemuck::cast_slice_mut(&mut self.block)[..self.len],
        )
    }

    pub fn into_bytes(self) -> Bytes {
        let len = self.len;
        // SAFETY: the controller hands out exactly `len` bytes, and all of them are initialised.
        unsafe { Bytes::from_controller(Box::new(self), len) }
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
