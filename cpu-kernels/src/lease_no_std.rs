//! `lease` without `std`: there is one thread, and all memory comes from the heap.

use core::marker::PhantomData;

use crate::context::{Context, SharedContext};
use crate::memory::ScratchStack;

/// The memory of one model, of which nothing is kept between runs.
#[derive(Default)]
pub struct ModelMemory(());

impl ModelMemory {
    /// Starts a run.
    pub fn lease(&self) -> Lease<'_> {
        Lease::standalone()
    }
}

/// The scratch space of one run.
pub struct Lease<'a>(ScratchStack, PhantomData<&'a ModelMemory>);

impl Lease<'_> {
    /// For work outside any model.
    pub fn standalone() -> Self {
        Self(ScratchStack::default(), PhantomData)
    }

    /// For kernels whose buffers are results.
    pub fn context(&self) -> Context<'_> {
        let shared = SharedContext { buffers: None, kept_scratch: None, cancelled: None };
        Context { team: None, scratch: &self.0, shared }
    }

    /// For kernels whose buffers are weights.
    pub fn weights_context(&self) -> Context<'_> {
        self.context()
    }
}
