//! Weights that follow from one in the model file, such as its transpose, and are computed only when they are needed.
//!
//! Most are needed just once, by a kernel that packs them. The packed form is then the only copy that stays.

use alloc::sync::Arc;

use super::Storage;
use crate::device::is_plain_flex;
use crate::prelude::*;

/// Computes a weight anew at each call.
pub type Recipe = Arc<dyn Fn() -> Result<Value> + Send + Sync>;

impl Value {
    /// Whether this is a weight that a kernel may yet pack without leaving a copy of it.
    pub(crate) fn is_unloaded(&self) -> bool {
        matches!(self.storage(), Storage::File(_) | Storage::Deferred(_)) && is_plain_flex(self.device())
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
        // A handle of its own, since this value may keep the result, and the two would then never be freed.
        let source = self.reshaped_handle(self.shape());
        let recipe = Arc::new(move || make(source.loaded()?));
        Ok(Self::new(element, shape, self.device(), Storage::Deferred(recipe)))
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
