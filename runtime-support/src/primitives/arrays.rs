//! A [`Value`] to and from the arrays of `ndarray`.

use burn::tensor::{Device, Element as Number};
use ndarray::{Array, ArrayD, ArrayView, CowArray, Dimension, IxDyn, ShapeBuilder};

use super::prelude::*;
use crate::Error;

impl Value {
    /// A tensor of an array's elements. On the CPU it takes over the array's memory, if that has no
    /// gaps and no reversed axis. It needs the feature `ndarray`.
    ///
    /// # Errors
    ///
    /// As for [`from_data`](Self::from_data).
    pub fn from_array<T: Number, D: Dimension>(
        array: Array<T, D>,
        device: &Device,
    ) -> core::result::Result<Self, Error> {
        Run::standalone(|run| {
            let mut order = Vec::from_iter(0..array.ndim());
            order.sort_by_key(|&axis| core::cmp::Reverse(array.strides()[axis]));
            let array = array.into_dyn().permuted_axes(order.clone());
            let (shape, count) = (array.shape().to_vec(), array.len());
            let numbers = if array.is_standard_layout() {
                let (mut numbers, first) = array.into_raw_vec_and_offset();
                numbers.drain(..first.unwrap_or(0));
                numbers.truncate(count);
                numbers
            } else {
                array.iter().copied().collect()
            };
            let mut back = Vec::from_iter(0..order.len());
            back.sort_by_key(|&place| order[place]);
            Self::from_vec(numbers, &shape, device)?.permute(&back, run)
        })
    }

    /// A tensor as an array: a view of its memory on the CPU, in any layout, and else a copy. It
    /// needs the feature `ndarray`.
    ///
    /// # Errors
    ///
    /// If this is no tensor of `T`, or the device cannot be read.
    pub fn to_array<T: Number>(&self) -> core::result::Result<CowArray<'_, T, IxDyn>, Error> {
        let array = match self.as_strided() {
            Some((numbers, strides)) => {
                ArrayView::from_shape(IxDyn(self.shape()).strides(IxDyn(strides)), numbers)
                    .map(CowArray::from)
            }
            None => ArrayD::from_shape_vec(self.shape(), self.to_vec()?).map(CowArray::from),
        };
        array.map_err(|cause| error!("{cause}"))
    }
}
