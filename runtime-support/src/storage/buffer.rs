//! A block of the kernels' memory, as bytes.

use onnx_model_kernels as kernels;

use crate::prelude::*;
use crate::run::Run;

/// Bytes that start on a cache line and hold arbitrary old values.
pub struct Buffer {
    block: kernels::Buffer,
    len: usize,
}

impl Buffer {
    /// Fails if the machine or the container has no room for it beside what is there already.
    pub fn new(len: usize, run: &Run) -> Result<Self> {
        match run.kernels().try_buffer(len.div_ceil(size_of::<f32>())) {
            Some(block) => Ok(Self { block, len }),
            None => {
                bail!("its result of {len} bytes and those before it are too large for the memory")
            }
        }
    }

    pub fn for_floats(shape: &[usize], run: &Run) -> Result<Self> {
        Self::for_elements(size_of::<f32>(), shape, run)
    }

    pub fn for_elements(element_size: usize, shape: &[usize], run: &Run) -> Result<Self> {
        Self::new(shape.iter().product::<usize>() * element_size, run)
    }

    pub fn copy_of(bytes: &[u8], run: &Run) -> Result<Self> {
        let mut copy = Self::new(bytes.len(), run)?;
        copy.as_mut().copy_from_slice(bytes);
        Ok(copy)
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
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        self.bytes()
    }
}
