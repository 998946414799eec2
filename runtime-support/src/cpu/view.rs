//! A value's elements as slices and strides.

use onnx_model_kernels as kernels;

use super::weights::storage;
use crate::axes::{Dims, all_axes, broadcast_strides, ones, strides_in_order, strides_of};
use crate::prelude::*;
use crate::run::Run;
use crate::storage::{Buffer, CpuTensor, Storage, Value, WeightBytes, is_inference_cpu};
use crate::work::{Declined, Offer, require};

const NOT_ON_CPU: &str = "an operand is on another device, or needs a gradient";

/// The tensor of a value that has elements.
#[inline]
pub fn tensor<'a>(value: &'a Value, run: &Run) -> Offer<&'a CpuTensor> {
    require(value.is_on_cpu(), NOT_ON_CPU)?;
    require(value.count() > 0, "an operand is empty")?;
    match storage(value, run)? {
        Storage::Cpu(tensor) => Ok(tensor),
        _ => Err(Declined(NOT_ON_CPU)),
    }
}

/// For a kernel that leaves a few numbers to the host, where the result should stay.
pub fn require_off_host(x: &Value) -> Offer<()> {
    require(x.host().is_none(), "the host computes so few numbers itself")
}

/// The row-major floats of an operand that may be left out.
pub fn optional_floats<'a>(operand: Option<&'a Value>, run: &Run) -> Offer<Option<Dense<'a>>> {
    operand.map(|operand| Dense::floats(operand, run)).transpose()
}

/// The floats of a value from its first on, if nothing else can see them.
pub fn floats_mut(value: &mut Value) -> Option<&mut [f32]> {
    if value.element() != Element::F32 || !matches!(value.storage(), Storage::Cpu(_)) {
        return None;
    }
    let Storage::Cpu(tensor) = value.storage_mut()? else { return None };
    tensor.bytes_mut().map(bytemuck::cast_slice_mut)
}

/// The bytes of a weight that runs read as they are. They stay for as long as the value does.
pub fn lasting_bytes<'a>(weight: &'a Value, bytes: &WeightBytes, run: &Run) -> Result<&'a [u8]> {
    struct FileBytes(onnx_model_file::Bytes);
    Ok(&weight.prepared(run, |_| bytes.get().map(FileBytes))?.0)
}

pub struct View<'a> {
    /// From the first element on.
    pub bytes: &'a [u8],
    pub element_size: usize,
    pub shape: &'a [usize],
    pub strides: Dims,
}

impl<'a> View<'a> {
    pub fn of(value: &'a Value, run: &Run) -> Offer<Self> {
        Ok(Self::new(tensor(value, run)?, value.shape()))
    }

    /// The same for work that has no other way. An error says what the value is in place of numbers.
    pub fn of_numbers(value: &'a Value, run: &Run) -> Result<Self> {
        storage(value, run)?;
        Ok(Self::of(value, run)?)
    }

    pub fn new(tensor: &'a CpuTensor, shape: &'a [usize]) -> Self {
        // A scalar that comes from Burn has one axis.
        let strides = Dims::from_slice(&tensor.strides[..shape.len()]);
        Self { bytes: tensor.bytes(), element_size: tensor.element_size, shape, strides }
    }

    pub fn floats(value: &'a Value, run: &Run) -> Offer<Self> {
        require(value.element() == Element::F32, "an operand is not f32")?;
        Self::of(value, run)
    }

    /// Straight from the model file where possible, which saves a copy. The bytes are then not
    /// aligned, and halves are not widened.
    pub fn unaligned(value: &'a Value, run: &Run) -> Offer<Self> {
        match value.storage() {
            Storage::File(file)
                if is_inference_cpu(value.device())
                    && let Some(bytes) = file.bytes() =>
            {
                Ok(Self {
                    bytes: lasting_bytes(value, bytes, run)?,
                    element_size: value.element().bits() / 8,
                    shape: value.shape(),
                    strides: strides_of(value.shape()),
                })
            }
            _ => Self::of(value, run),
        }
    }

    pub fn data(&self) -> &'a [f32] {
        bytemuck::cast_slice(self.bytes)
    }

    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// The strides under broadcasting to `rank` axes.
    pub fn broadcast_strides(&self, rank: usize) -> Dims {
        broadcast_strides(self.shape, &self.strides, rank)
    }

    /// The axes as they lie in memory, outermost first. A result that follows it keeps channels
    /// last.
    pub fn order(&self) -> Dims {
        let mut order = all_axes(self.shape.len());
        if !self.strides.iter().zip(self.shape).any(|(&stride, &size)| stride == 0 && size > 1) {
            order.sort_unstable_by_key(|&axis| (core::cmp::Reverse(self.strides[axis]), axis));
        }
        order
    }

    /// Whether the elements lie in `order` without gaps.
    pub fn is_dense_in(&self, order: &[usize]) -> bool {
        let dense = strides_in_order(self.shape, order);
        (0..dense.len()).all(|axis| self.shape[axis] == 1 || self.strides[axis] == dense[axis])
    }

    /// Copies the elements to where `strides` put them in `out`.
    pub fn copy_to(&self, out: &mut [u8], strides: &[usize], run: &Run) {
        let Self { bytes, element_size, shape, strides: own } = self;
        kernels::copy_strided(*element_size, shape, bytes, own, out, strides, run.kernels());
    }

    pub fn copy_in(&self, order: &[usize], run: &Run) -> Result<Buffer> {
        let mut copy = Buffer::for_elements(self.element_size, self.shape, run)?;
        self.copy_to(copy.as_mut(), &strides_in_order(self.shape, order), run);
        Ok(copy)
    }

    /// The elements in `order` without gaps, copied only if they do not lie so.
    pub fn dense_in(&self, order: &[usize], run: &Run) -> Result<Dense<'a>> {
        if self.is_dense_in(order) {
            return Ok(Dense::Borrowed(&self.bytes[..self.count() * self.element_size]));
        }
        self.copy_in(order, run).map(Dense::Copied)
    }

    pub fn row_major(&self, run: &Run) -> Result<Dense<'a>> {
        self.dense_in(&all_axes(self.shape.len()), run)
    }

    /// The strides that show the same elements in another shape, if there are any.
    pub fn strides_as(&self, shape: &[usize]) -> Option<Dims> {
        let mut old = self.shape.iter().zip(&self.strides).rev().filter(|&(&size, _)| size != 1);
        // Going inside out, the new axes use up a run of evenly spaced elements, which old axes
        // extend as needed.
        let mut strides = ones(shape.len());
        let mut run = 1;
        let mut step = 1;
        for (stride, &size) in strides.iter_mut().zip(shape).rev() {
            while run % size != 0 {
                let (&old_size, &old_stride) = old.next()?;
                if run == 1 {
                    step = old_stride;
                } else if old_stride != run * step {
                    return None;
                }
                run *= old_size;
            }
            *stride = if size == 1 { step.max(1) } else { step };
            (run, step) = (run / size, step * size);
        }
        Some(strides)
    }
}

pub enum Dense<'a> {
    Borrowed(&'a [u8]),
    Copied(Buffer),
}

impl<'a> Dense<'a> {
    /// A value's elements in row-major order.
    pub fn of(value: &'a Value, run: &Run) -> Offer<Self> {
        Ok(View::of(value, run)?.row_major(run)?)
    }

    pub fn floats(value: &'a Value, run: &Run) -> Offer<Self> {
        Ok(View::floats(value, run)?.row_major(run)?)
    }

    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Borrowed(bytes) => bytes,
            Self::Copied(buffer) => buffer.bytes(),
        }
    }

    pub fn data(&self) -> &[f32] {
        bytemuck::cast_slice(self.bytes())
    }
}
