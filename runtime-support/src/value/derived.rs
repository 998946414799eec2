//! Other forms of a value, such as a packed matrix, kept for as long as the value lives.
//!
//! A value never changes while it is shared, so they cannot go stale.

use alloc::sync::{Arc, Weak};
use core::any::Any;

use crate::once::Once;
use crate::prelude::*;

pub struct Derived(Once<Entry>);

struct Entry {
    keyed_form: Box<dyn Any + Send + Sync>,
    next: Derived,
}

impl Derived {
    pub const fn new() -> Self {
        Self(Once::new())
    }

    pub fn get_or_make<K, T>(&self, key: K, make: impl Fn() -> Result<T>) -> Result<&T>
    where
        K: Clone + PartialEq + Send + Sync + 'static,
        T: Send + Sync + 'static,
    {
        let mut slot = self;
        loop {
            let new =
                || Ok(Entry { keyed_form: Box::new((key.clone(), make()?)), next: Self::new() });
            let entry = slot.0.get_or_make(new)?;
            match entry.keyed_form.downcast_ref::<(K, T)>() {
                Some((known, form)) if *known == key => return Ok(form),
                _ => slot = &entry.next,
            }
        }
    }
}

/// Tells one value and its clones from all others, without keeping it.
#[derive(Clone)]
pub struct Identity(Weak<super::Inner>);

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        self.0.ptr_eq(&other.0)
    }
}

impl Value {
    pub(crate) fn identity(&self) -> Identity {
        Identity(Arc::downgrade(&self.0))
    }

    /// The form of type `T` under `key`, made on first use.
    pub(crate) fn derived<K, T>(&self, key: K, make: impl Fn() -> Result<T>) -> Result<&T>
    where
        K: Clone + PartialEq + Send + Sync + 'static,
        T: Send + Sync + 'static,
    {
        self.0.derived.get_or_make(key, make)
    }

    /// The form of type `T` under `key`, if it has been made.
    #[cfg(feature = "flex")]
    pub(crate) fn derived_already<K: PartialEq + 'static, T: 'static>(
        &self,
        key: &K,
    ) -> Option<&T> {
        let entries = core::iter::successors(self.0.derived.0.get(), |entry| entry.next.0.get());
        let mut forms = entries.filter_map(|entry| entry.keyed_form.downcast_ref::<(K, T)>());
        forms.find_map(|(known, form)| (known == key).then_some(form))
    }

    /// A value that `make` computes from this one alone, such as a slice of a weight. Keeping it
    /// keeps its packed forms too. It must not be this very value, which would then never be freed.
    pub(crate) fn kept<K>(&self, key: K, make: impl Fn() -> Result<Value>) -> Result<Value>
    where
        K: Clone + PartialEq + Send + Sync + 'static,
    {
        // Each run needs a graph of its own for its gradients.
        if self.device().is_autodiff() { make() } else { self.derived(key, make).cloned() }
    }
}

#[cfg(all(test, feature = "threads"))]
mod tests {
    use alloc::sync::Arc;
    use std::sync::Barrier;

    use rayon::prelude::*;

    use crate::Value;

    #[test]
    fn racing_callers_end_with_one_form() {
        let (value, copies, barrier) =
            (Value::absent(&Default::default()), Arc::new(()), Barrier::new(16));
        let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
        // A worker that waits in here picks up other callers' runs, as it does while it packs a
        // weight.
        let make = || {
            (0..64).into_par_iter().for_each(|_| std::thread::yield_now());
            Ok(copies.clone())
        };
        std::thread::scope(|scope| {
            for _ in 0..16 {
                scope.spawn(|| {
                    barrier.wait();
                    pool.install(|| value.derived((), make).unwrap());
                });
            }
        });
        assert_eq!(Arc::strong_count(&copies), 2);
    }
}
