//! Weights that follow from one in the model file, such as its transpose, and are computed only
//! when they are needed.

use alloc::sync::Arc;

use super::prelude::*;
use crate::axes::count_of;
use crate::storage::Recipe;

/// The variant of a stack of matrices that is one of them, in this shape.
#[derive(Clone, PartialEq)]
struct MatrixAt(usize, [usize; 2]);

impl<F: Fn(&Run) -> Result<Value> + Send + Sync> Recipe for F {
    fn whole(&self, run: &Run) -> Result<Value> {
        self(run)
    }
}

/// The same numbers with the axes in another order, and perhaps as `f32` for halves.
struct Rearranged {
    source: Value,
    element: Element,
    order: Vec<usize>,
}

impl Recipe for Rearranged {
    fn whole(&self, run: &Run) -> Result<Value> {
        self.source.loaded(run)?.permute(&self.order, run)?.cast(self.element, run)
    }

    fn slices(&self, axis: usize, indices: &[usize], run: &Run) -> Option<Result<Value>> {
        let slices = self.source.clone().take(self.order[axis], indices, run);
        Some(slices.and_then(|slices| slices.permute(&self.order, run)?.cast(self.element, run)))
    }

    fn source(&self) -> Option<(&Value, &[usize])> {
        Some((&self.source, &self.order))
    }
}

impl Value {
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
        run: &Run,
        make: impl Fn(Value, &Run) -> Result<Value> + Send + Sync + 'static,
    ) -> Result<Self> {
        if self.host().is_some() {
            return make(self.clone(), run);
        }
        let source = self.uncached_handle();
        Ok(self.by_recipe(element, shape, move |run: &Run| make(source.loaded(run)?, run)))
    }

    /// The slice at `index` of the first axis, as a matrix of `shape`. Only that much of a weight is
    /// read.
    pub(crate) fn matrix_at(&self, index: usize, shape: [usize; 2], run: &Run) -> Result<Self> {
        let fits = self.shape().split_first().is_some_and(|(&count, rest)| {
            index < count && count_of(&shape).is_ok_and(|own| own == rest.iter().product::<usize>())
        });
        ensure!(fits, "expected a matrix {index} of shape {shape:?}, found {:?}", self.shape());
        let slice = move |stack: &Self, run: &Run| {
            stack.clone().take(0, &[index], run)?.reshape(&shape, run)
        };
        if self.shape() == shape {
            return slice(self, run);
        }
        self.variant(MatrixAt(index, shape), run, |run| {
            if !matches!(self.storage(), Storage::File(_)) || !self.can_defer() {
                return slice(self, run);
            }
            let stack = self.uncached_handle();
            Ok(self.by_recipe(self.element(), &shape, move |run: &Run| slice(&stack, run)))
        })
    }

    /// With the axes in `order`, and of this type or its widened one.
    pub(super) fn rearranged(&self, element: Element, order: &[usize]) -> Self {
        let shape = Vec::from_iter(order.iter().map(|&axis| self.shape()[axis]));
        self.by_recipe(
            element,
            &shape,
            Rearranged { source: self.uncached_handle(), element, order: order.to_vec() },
        )
    }
}
