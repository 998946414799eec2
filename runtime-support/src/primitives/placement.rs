//! Who computes, and what that makes cheap.
//!
//! No operator tests the device. One that has two equivalent definitions asks here which suits its
//! operands.

use crate::axes::{Dims, all_axes};
use crate::cpu;
use crate::prelude::*;
use crate::run::Run;
use crate::storage::{Held, Value, is_inference_cpu, is_inference_gpu};

/// Whether `cpu` must take work on these operands. In a program with no other device this is a
/// constant, so nothing of what `device` would do is linked.
#[inline(always)]
pub fn are_on_cpu<'a>(operands: impl IntoIterator<Item = &'a Value>) -> bool {
    crate::storage::ONLY_INFERENCE_CPU || operands.into_iter().all(Value::is_on_cpu)
}

impl Value {
    /// The type in which products of these floats are computed. A GPU multiplies halves as they are.
    pub(crate) fn product_element(&self) -> Element {
        if self.has_native_halves() { self.element() } else { self.element().widened() }
    }

    /// The most exact float that this value's device has for it.
    pub(crate) fn widest_float(&self) -> Element {
        if Element::F64.is_on(self.device()) { Element::F64 } else { self.element().widened() }
    }

    /// Whether adding runs of products into overlapping places is about as fast as the products.
    pub(crate) fn sums_runs_cheaply(&self) -> bool {
        are_on_cpu([self])
    }

    /// The axes from the outermost in memory on, where that is known and worth keeping.
    pub(crate) fn axes_in_memory(&self, run: &Run) -> Dims {
        cpu::axis_order(self, run).unwrap_or_else(|| all_axes(self.rank()))
    }

    /// Whether a mask can be read and each sequence be run by itself, at no cost of waiting or of launches.
    pub(crate) fn runs_sequences_cheaply(&self) -> bool {
        is_inference_cpu(self.device())
    }

    /// Whether what follows from this weight can wait until a kernel asks for it.
    pub(crate) fn can_stay_in_codes(&self) -> bool {
        self.is_unloaded() || self.is_device_weight() && is_inference_gpu(self.device())
    }

    /// Whether this is a weight that no kernel packs, so that an operator should keep what it makes of it.
    pub(crate) fn keeps_derived_weights(&self) -> bool {
        self.is_device_weight() && !self.device().is_autodiff()
    }
}

/// Whether the host draws random numbers faster than `device` does. Flex's generator is several times slower.
pub fn draws_on_host(device: &burn::tensor::Device) -> bool {
    is_inference_cpu(device)
}
