//! Numbers in the host's memory, as the CPU's kernels read and write them.

use alloc::sync::Arc;

use burn::tensor::Bytes;

use super::buffer::Buffer;
use super::growth::Prefix;
use crate::axes::{Dims, strides_in_order, with_axis_first};

/// A strided view of memory that other tensors may share. Its value has the shape.
#[derive(Clone)]
pub struct CpuTensor {
    pub memory: Memory,
    /// Where the first element lies. This and the strides count elements.
    pub offset: usize,
    pub strides: Dims,
    pub element_size: usize,
}

/// Cloning shares the bytes.
#[derive(Clone)]
pub enum Memory {
    /// What a kernel has written.
    Own(Arc<Buffer>),
    /// What came from a caller's tensor or vector.
    Foreign(Arc<Bytes>),
    /// A cache that has room to grow.
    Growing(Prefix),
}

impl Memory {
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Own(buffer) => buffer.bytes(),
            Self::Foreign(bytes) => bytes,
            Self::Growing(prefix) => prefix.bytes(),
        }
    }

    /// The bytes, if nothing else can see them.
    pub fn bytes_mut(&mut self) -> Option<&mut [u8]> {
        match self {
            Self::Own(buffer) => Some(Arc::get_mut(buffer)?.as_mut()),
            Self::Foreign(bytes) => Some(Arc::get_mut(bytes)?),
            Self::Growing(_) => None,
        }
    }
}

impl AsRef<[u8]> for Memory {
    fn as_ref(&self) -> &[u8] {
        self.bytes()
    }
}

impl From<Buffer> for Memory {
    fn from(buffer: Buffer) -> Self {
        Self::Own(Arc::new(buffer))
    }
}

impl CpuTensor {
    /// One that starts where its memory does.
    pub fn new(memory: impl Into<Memory>, element_size: usize, strides: Dims) -> Self {
        Self { memory: memory.into(), offset: 0, strides, element_size }
    }

    /// The cache that a tensor of `shape` shows whole, and as it has grown.
    pub fn grown_prefix(&self, shape: &[usize]) -> Option<&Prefix> {
        let Memory::Growing(prefix) = &self.memory else { return None };
        let is_whole = self.offset == 0
            && prefix.axis() < shape.len()
            && prefix.bytes().len() == shape.iter().product::<usize>() * self.element_size
            && self.strides
                == strides_in_order(shape, &with_axis_first(prefix.axis(), shape.len()));
        is_whole.then_some(prefix)
    }

    /// From the first element on.
    pub fn bytes(&self) -> &[u8] {
        &self.memory.bytes()[self.offset * self.element_size..]
    }

    /// The same, if nothing else can see them.
    pub fn bytes_mut(&mut self) -> Option<&mut [u8]> {
        Some(&mut self.memory.bytes_mut()?[self.offset * self.element_size..])
    }
}
