//! Makes values of what kernels have written. Each is on the device of `like`.

use super::prelude::*;
use crate::storage::CpuTensor;

impl Buffer {
    /// A row-major tensor.
    pub fn into_dense(self, like: &Value, element: Element, shape: &[usize]) -> Value {
        self.into_strided(like, element, shape, strides_of(shape))
    }

    /// A tensor whose axes lie in memory in `order`, outermost first.
    pub fn into_ordered(
        self,
        like: &Value,
        element: Element,
        shape: &[usize],
        order: &[usize],
    ) -> Value {
        self.into_strided(like, element, shape, strides_in_order(shape, order))
    }

    pub fn into_strided(
        self,
        like: &Value,
        element: Element,
        shape: &[usize],
        strides: Dims,
    ) -> Value {
        let tensor = CpuTensor::new(self, element.size_on_cpu(), strides);
        Value::from_storage(element, shape, like.device(), Storage::Cpu(tensor))
    }
}
