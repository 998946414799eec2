//! Values that follow from one other alone, such as a slice of a weight. Keeping them keeps their own
//! packed forms too.

use core::any::Any;
use core::sync::atomic::{AtomicUsize, Ordering};

use super::{Storage, Value};
use crate::prelude::*;
use crate::run::{OnceMap, Run};

/// Says which variant is meant. Each kind of variant has a type of its own, beside the code that makes it.
pub trait VariantKey: Any + Clone + PartialEq + Send + Sync {}

impl<K: Any + Clone + PartialEq + Send + Sync> VariantKey for K {}

/// How many values this one follows from, each a variant of the next.
#[derive(Default)]
struct Depth(AtomicUsize);

/// Marks a value that every run of its model shares.
#[derive(Default)]
struct Constant;

type Make<'a> = &'a dyn Fn(&Run) -> Result<Value>;

impl Value {
    /// What `make` computes from this value alone, made on first use. It must not be this very value,
    /// which would then never be freed.
    pub(crate) fn variant<K: VariantKey>(
        &self,
        key: K,
        run: &Run,
        make: impl Fn(&Run) -> Result<Self>,
    ) -> Result<Self> {
        let Some(variants) = self.variants() else { return make(run) };
        variants.entry(&key, run, |run| self.descendant(run, &make)).cloned()
    }

    /// The same where a run's inputs can choose the key, so that only the first few are kept.
    pub(crate) fn bounded_variant<K: VariantKey>(
        &self,
        key: K,
        run: &Run,
        make: impl Fn(&Run) -> Result<Self>,
    ) -> Result<Self> {
        let Some(variants) = self.variants() else { return make(run) };
        variants.bounded_entry(&key, run, |_, run| self.descendant(run, &make))
    }

    /// Under autodiff none are kept, since each run needs a graph of its own for its gradients.
    fn variants<K: VariantKey>(&self) -> Option<&OnceMap<K, Self>> {
        (!self.device().is_autodiff()).then(|| self.attachments().get())
    }

    fn descendant(&self, run: &Run, make: Make) -> Result<Self> {
        let variant = make(run)?;
        variant.attachments().get::<Depth>().0.store(self.depth() + 1, Ordering::Relaxed);
        if self.is_constant() {
            variant.mark_as_constant();
        }
        Ok(variant)
    }

    pub(crate) fn mark_as_constant(&self) {
        self.attachments().get::<Constant>();
    }

    /// Whether what is prepared from it serves later runs too.
    pub(crate) fn is_constant(&self) -> bool {
        matches!(self.storage(), Storage::File(_) | Storage::Deferred(_))
            || self.attachments().find::<Constant>().is_some()
    }

    pub(super) fn depth(&self) -> usize {
        self.attachments().find::<Depth>().map_or(0, |depth| depth.0.load(Ordering::Relaxed))
    }
}
