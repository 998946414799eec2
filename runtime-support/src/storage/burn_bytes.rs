//! Hands the kernels' memory to Burn without a copy.

use core::mem::MaybeUninit;

use burn::tensor::Bytes;
use burn_std::{AccessError, AccessPolicy, AllocationController, AllocationProperty};

use super::buffer::Buffer;
use super::cpu_tensor::Memory;
use crate::prelude::*;
use crate::run::Run;

/// Every buffer starts on one.
const CACHE_LINE: usize = 64;

impl Buffer {
    pub fn into_bytes(self) -> Bytes {
        Memory::from(self).into_bytes()
    }
}

impl Memory {
    /// Burn may write to them, and then gets a copy if others can see them.
    pub(super) fn into_bytes(self) -> Bytes {
        let len = self.bytes().len();
        // SAFETY: the controller hands out exactly `len` bytes, and all of them are initialised.
        unsafe { Bytes::from_controller(Box::new(CopyOnWrite(self)), len) }
    }
}

struct CopyOnWrite(Memory);

impl AllocationController for CopyOnWrite {
    fn alloc_align(&self) -> usize {
        if let Memory::Foreign(bytes) = &self.0 { bytes.align() } else { CACHE_LINE }
    }

    fn property(&self) -> AllocationProperty {
        AllocationProperty::Native
    }

    unsafe fn memory_mut(
        &mut self,
        _: AccessPolicy,
    ) -> core::result::Result<&mut [MaybeUninit<u8>], AccessError> {
        if self.0.bytes_mut().is_none() {
            let copy = Run::standalone(|run| Buffer::copy_of(self.0.bytes(), run));
            self.0 = copy.map_err(|error| AccessError::Read(error.to_string()))?.into();
        }
        let bytes = self.0.bytes_mut().expect("nothing else has the copy");
        // SAFETY: the layouts are the same, and the caller promises to write no uninitialised byte.
        Ok(unsafe { core::slice::from_raw_parts_mut(bytes.as_mut_ptr().cast(), bytes.len()) })
    }

    fn memory(&self, _: AccessPolicy) -> core::result::Result<&[MaybeUninit<u8>], AccessError> {
        let bytes = self.0.bytes();
        // SAFETY: the layouts are the same, and nothing can be written through a shared slice.
        Ok(unsafe { core::slice::from_raw_parts(bytes.as_ptr().cast(), bytes.len()) })
    }
}
