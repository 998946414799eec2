//! A value's elements as slices and strides.

use crate::run::Run;
use burn::backend::flex::FlexTensor;
use burn::backend::{BackendTensor, DispatchTensorKind};
use onnx_model_kernels as kernels;

use super::tensor::plain_flex;
use super::weights::tensor;
use crate::axes::{broadcast_strides, strides_in_order, strides_of};
use crate::prelude::*;
use crate::storage::{Buffer, Storage, Value, WeightBytes, is_plain_flex};

/// The tensor, if it has elements, is on Flex and needs no gradient.
pub fn flex<'a>(value: &'a Value, run: &Run) -> Option<&'a FlexTensor> {
    (value.count() > 0 && value.is_on_plain_flex()).then(|| plain_flex(tensor(value, run).ok()?))?
}

/// The row-major floats of an operand that may be left out. `None` if it has others.
pub fn optional_floats<'a>(operand: Option<&'a Value>, run: &Run) -> Option<Option<Dense<'a>>> {
    operand.map_or(Some(None), |operand| Some(Some(View::floats(operand, run)?.row_major(run))))
}

/// The floats of a value from its first on, if nothing else can see them.
pub fn floats_mut<'a>(value: &'a mut Value, run: &Run) -> Option<&'a mut [f32]> {
    View::floats(value, run)?;
    let DispatchTensorKind::Flex(BackendTensor::Float(tensor)) = &mut value.tensor_mut()?.kind
    else {
        return None;
    };
    let first = tensor.layout().start_offset();
    Some(&mut tensor.try_storage_mut()?[first..])
}

/// The bytes of a weight that runs read as they are. They stay for as long as the value does.
pub fn lasting_bytes<'a>(weight: &'a Value, bytes: &WeightBytes, run: &Run) -> Option<&'a [u8]> {
    struct FileBytes(onnx_model_file::Bytes);
    Some(&weight.prepared(run, |_| Ok(FileBytes(bytes.get()))).ok()?.0)
}

pub struct View<'a> {
    /// From the first element on.
    pub bytes: &'a [u8],
    pub element_size: usize,
    pub shape: &'a [usize],
    pub strides: Vec<usize>,
}

impl<'a> View<'a> {
    pub fn of(value: &'a Value, run: &Run) -> Option<Self> {
        Self::new(flex(value, run)?, value.shape())
    }

    /// The same for a value that must be a tensor of numbers on plain Flex.
    pub fn of_numbers(value: &'a Value, run: &Run) -> Result<Self> {
        tensor(value, run)?;
        Self::of(value, run).ok_or_else(|| error!("expected numbers on the CPU, found {value:?}"))
    }

    pub fn new(tensor: &'a FlexTensor, shape: &'a [usize]) -> Option<Self> {
        let (layout, element_size) = (tensor.layout(), tensor.dtype().size());
        let strides = layout.strides()[..shape.len()].iter().map(|&stride| stride.try_into().ok());
        let bytes = &tensor.bytes()[layout.start_offset() * element_size..];
        Some(Self { bytes, element_size, shape, strides: strides.collect::<Option<_>>()? })
    }

    pub fn floats(value: &'a Value, run: &Run) -> Option<Self> {
        (value.element() == Element::F32).then(|| Self::of(value, run))?
    }

    /// Straight from the model file where possible, which saves a copy. The bytes are then not
    /// aligned, and halves are not widened.
    pub fn unaligned(value: &'a Value, run: &Run) -> Option<Self> {
        match value.storage() {
            Storage::File(file)
                if is_plain_flex(value.device())
                    && let Some(bytes) = file.bytes() =>
            {
                let (shape, bytes) = (value.shape(), lasting_bytes(value, bytes, run)?);
                Some(Self {
                    bytes,
                    element_size: value.element().bits() / 8,
                    shape,
                    strides: strides_of(shape),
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
    pub fn broadcast_strides(&self, rank: usize) -> Vec<usize> {
        broadcast_strides(self.shape, &self.strides, rank)
    }

    /// The axes as they lie in memory, outermost first. A result that follows it keeps channels
    /// last.
    pub fn order(&self) -> Vec<usize> {
        let mut order: Vec<_> = (0..self.shape.len()).collect();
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

    pub fn copy_in(&self, order: &[usize], run: &Run) -> Buffer {
        let (mut copy, strides) = (
            Buffer::new(self.count() * self.element_size, run),
            strides_in_order(self.shape, order),
        );
        kernels::copy_strided(
            self.element_size,
            self.shape,
            self.bytes,
            &self.strides,
            copy.as_mut(),
            &strides,
            run.kernels(),
        );
        copy
    }

    /// The elements in `order` without gaps, copied only if they do not lie so.
    pub fn dense_in(&self, order: &[usize], run: &Run) -> Dense<'a> {
        if self.is_dense_in(order) {
            return Dense::Borrowed(&self.bytes[..self.count() * self.element_size]);
        }
        Dense::Copied(self.copy_in(order, run))
    }

    pub fn row_major(&self, run: &Run) -> Dense<'a> {
        self.dense_in(&Vec::from_iter(0..self.shape.len()), run)
    }

    /// The strides that show the same elements in another shape, if there are any.
    pub fn strides_as(&self, shape: &[usize]) -> Option<Vec<usize>> {
        let mut old = self.shape.iter().zip(&self.strides).rev().filter(|&(&size, _)| size != 1);
        // Going inside out, the new axes use up a run of evenly spaced elements, which old axes
        // extend as needed.
        let (mut strides, mut run, mut step) = (vec![1; shape.len()], 1, 1);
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

impl Dense<'_> {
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
