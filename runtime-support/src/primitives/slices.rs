//! A [`Value`] to and from vectors and slices.

use burn::tensor::{Device, Element as Number, TensorData};

use super::prelude::*;
use crate::Error;
use crate::storage::element_of;

impl Value {
    /// A tensor of row-major numbers or booleans. On the CPU it takes over their memory.
    ///
    /// ```
    /// # use onnx_model::Value;
    /// let value = Value::from_vec(vec![1_i64, 2, 3, 4], &[2, 2], &Default::default())?;
    /// assert_eq!(value.to_shaped_vec::<i64>()?, (vec![1, 2, 3, 4], vec![2, 2]));
    /// # Ok::<(), onnx_model::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If they do not fill the shape.
    pub fn from_vec<T: Number>(
        numbers: Vec<T>,
        shape: &[usize],
        device: &Device,
    ) -> core::result::Result<Self, Error> {
        ensure!(
            numbers.len() == count_of(shape)?,
            "{} elements do not fill the shape {shape:?}",
            numbers.len()
        );
        Self::from_data(TensorData::new(numbers, shape), device)
    }

    /// The same with a copy of them.
    ///
    /// # Errors
    ///
    /// If they do not fill the shape.
    pub fn from_slice<T: Number>(
        numbers: &[T],
        shape: &[usize],
        device: &Device,
    ) -> core::result::Result<Self, Error> {
        Self::from_vec(numbers.to_vec(), shape, device)
    }

    /// A copy of a tensor's elements in row-major order.
    ///
    /// # Errors
    ///
    /// If this is no tensor of `T`, or the device cannot be read.
    pub fn to_vec<T: Number>(&self) -> core::result::Result<Vec<T>, Error> {
        if let Some(numbers) = self.as_slice() {
            return Ok(numbers.to_vec());
        }
        let (data, wanted) = (self.to_data()?, element_of(T::dtype()));
        ensure!(element_of(data.dtype()) == wanted, "expected {wanted}, found {}", self.element());
        Ok(data
            .as_bytes()
            .chunks_exact(size_of::<T>())
            .map(bytemuck::checked::pod_read_unaligned)
            .collect())
    }

    /// The same, and the shape.
    ///
    /// # Errors
    ///
    /// As for [`to_vec`](Self::to_vec).
    pub fn to_shaped_vec<T: Number>(&self) -> core::result::Result<(Vec<T>, Vec<usize>), Error> {
        Ok((self.to_vec()?, self.shape().to_vec()))
    }

    /// The elements without a copy, if they are of `T` and lie in row-major order on the CPU.
    pub fn as_slice<T: Number>(&self) -> Option<&[T]> {
        let (numbers, strides) = self.as_strided()?;
        let mut axes = self.shape().iter().zip(strides).zip(strides_of(self.shape()));
        axes.all(|((&size, &own), dense)| size == 1 || own == dense)
            .then(|| &numbers[..self.count()])
    }

    /// From the first element to the last, and the steps between them.
    pub(super) fn as_strided<T: Number>(&self) -> Option<(&[T], &[usize])> {
        let is_held_so =
            self.element().widened() == element_of(T::dtype()) && !self.is_narrow_float();
        let Storage::Cpu(tensor) = self.storage() else { return None };
        let bytes = is_held_so.then(|| tensor.bytes())?;
        let strides = &tensor.strides[..self.rank()];
        let last: usize =
            self.shape().iter().zip(strides).map(|(size, step)| (size - 1) * step).sum();
        let numbers = bytemuck::checked::try_cast_slice(&bytes[..(last + 1) * size_of::<T>()]);
        Some((numbers.ok()?, strides))
    }
}
