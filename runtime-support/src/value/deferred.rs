//! Weights that follow from one in the model file, such as its transpose, and are computed only
//! when they are needed.
//!
//! Most are needed just once, by a kernel that packs them. The packed form is then the only copy
//! that stays.

use alloc::sync::Arc;

use super::Storage;
use crate::device::is_plain_flex;
use crate::prelude::*;
#[cfg(feature = "flex")]
use crate::{axes::strides_of, model::FileTensor};

pub trait Recipe: Send + Sync {
    /// Computes the weight anew.
    fn whole(&self) -> Result<Value>;

    /// What [`Value::take`] gives, if that can be had without the whole.
    fn slices(&self, _axis: usize, _indices: &[usize]) -> Option<Result<Value>> {
        None
    }

    /// See [`Value::origin`].
    #[cfg(feature = "flex")]
    fn origin(&self) -> Option<(&FileTensor, Vec<usize>)> {
        None
    }
}

impl<F: Fn() -> Result<Value> + Send + Sync> Recipe for F {
    fn whole(&self) -> Result<Value> {
        self()
    }
}

/// The same numbers with the axes in another order, and perhaps as `f32` for halves.
struct Rearranged {
    source: Value,
    element: Element,
    order: Vec<usize>,
}

impl Recipe for Rearranged {
    fn whole(&self) -> Result<Value> {
        self.source.loaded()?.permute(&self.order)?.cast(self.element)
    }

    fn slices(&self, axis: usize, indices: &[usize]) -> Option<Result<Value>> {
        let slices = self.source.clone().take(self.order[axis], indices);
        Some(slices.and_then(|slices| slices.permute(&self.order)?.cast(self.element)))
    }

    #[cfg(feature = "flex")]
    fn origin(&self) -> Option<(&FileTensor, Vec<usize>)> {
        let (file, strides) = self.source.origin()?;
        Some((file, self.order.iter().map(|&axis| strides[axis]).collect()))
    }
}

impl Value {
    /// Whether this is a weight that a kernel may yet pack without leaving a copy of it.
    pub(crate) fn is_unloaded(&self) -> bool {
        matches!(self.storage(), Storage::File(_) | Storage::Deferred(_))
            && is_plain_flex(self.device())
    }

    /// The tensor in the file that has exactly this weight's numbers, and the strides at which it
    /// has them.
    #[cfg(feature = "flex")]
    pub(crate) fn origin(&self) -> Option<(&FileTensor, Vec<usize>)> {
        match self.storage() {
            Storage::File(file) => Some((file, strides_of(self.shape()))),
            Storage::Deferred(recipe) => recipe.origin(),
            _ => None,
        }
    }

    /// A weight on this value's device, of this `element` type and `shape`.
    pub(crate) fn by_recipe(
        &self,
        element: Element,
        shape: &[usize],
        recipe: impl Recipe + 'static,
    ) -> Self {
        Self::new(element, shape, self.device(), Storage::Deferred(Arc::new(recipe)))
    }

    /// What `make` gives for this value, which must have this `element` type and `shape`.
    pub(crate) fn deferred(
        &self,
        element: Element,
        shape: &[usize],
        make: impl Fn(Value) -> Result<Value> + Send + Sync + 'static,
    ) -> Result<Self> {
        if self.host().is_some() {
            return make(self.clone());
        }
        let source = self.own_handle();
        Ok(self.by_recipe(element, shape, move || make(source.loaded()?)))
    }

    /// With the axes in `order`, and of this type or its widened one.
    pub(super) fn rearranged(&self, element: Element, order: &[usize]) -> Self {
        let shape = Vec::from_iter(order.iter().map(|&axis| self.shape()[axis]));
        self.by_recipe(
            element,
            &shape,
            Rearranged { source: self.own_handle(), element, order: order.to_vec() },
        )
    }

    /// For a recipe to hold. This value may keep the result, and were it held itself, the two would
    /// never be freed.
    pub(crate) fn own_handle(&self) -> Self {
        self.reshaped_handle(self.shape())
    }

    /// The same storage, without the derived forms. A tensor on the device must keep its shape.
    pub(super) fn reshaped_handle(&self, shape: &[usize]) -> Self {
        Self::new(self.element(), shape, self.device(), self.storage().clone())
    }

    /// On the device, as a copy that this value does not keep.
    pub(crate) fn loaded(&self) -> Result<Self> {
        Ok(Self::from_tensor(self.element(), self.shape(), self.device(), self.load()?))
    }
}
