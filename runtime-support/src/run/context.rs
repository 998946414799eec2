//! What one call of a model carries.

use core::any::Any;
use core::cell::Cell;

use onnx_model_kernels::{Cancelled, Context, Lease, ModelMemory};

use super::attachments::Attachments;
use super::cancel::with_scopes;
use super::precision::Rounding;
use super::trace::{Attempt, Trace};
use crate::ErrorKind;
use crate::prelude::*;

/// The threads, the memory, the precision, the cancellation and the trace of one call. Every operator takes it last.
///
/// A part of the call that needs other terms, such as the packing of a weight, gets a changed copy.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    lease: &'a Lease<'a>,
    /// The bytes that results have taken of the heap since the system was last asked for room.
    unchecked_bytes: &'a Cell<usize>,
    kernels: Context<'a>,
    cancelled: Option<&'a Cancelled<'a>>,
    /// How far products with weights may be rounded.
    rounding: Option<Rounding>,
    /// Whether this part of the call fills a cell that other runs will read.
    is_preparing: bool,
    /// What lasts as long as the model's weights stay the same, and what lasts for this run.
    model_state: Option<&'a Attachments>,
    run_state: Option<&'a Attachments>,
    trace: Option<&'a Trace>,
    /// Hears the label of each node that ends.
    listener: Option<&'a dyn Fn(&str)>,
    /// The addresses of the values that a `State` has passed in.
    carried: &'a [usize],
    /// Whether tokens have been skipped. Without it, none may be.
    has_skipped: Option<&'a Cell<bool>>,
}

impl<'a> Run<'a> {
    /// Calls `work` outside any model, as the conversion of a tensor needs.
    pub fn standalone<T>(work: impl FnOnce(&Run) -> T) -> T {
        work(&Run::new(&Lease::standalone(), &Cell::new(0)))
    }

    /// The same for work that follows each run of a model, and so should reuse its `memory`.
    pub(crate) fn beside<T>(memory: Option<&ModelMemory>, work: impl FnOnce(&Run) -> T) -> T {
        work(&Run::new(&memory.map_or_else(Lease::standalone, ModelMemory::lease), &Cell::new(0)))
    }

    /// Calls `work` as a run of the model that has this `memory` and `state`. It obeys the scopes of
    /// `Cancel` that the thread is in.
    pub(crate) fn of_model<T>(
        memory: &ModelMemory,
        state: &Attachments,
        rounding: Option<Rounding>,
        work: impl FnOnce(&Run) -> T,
    ) -> T {
        let lease = memory.lease();
        with_scopes(|cancelled| {
            work(
                &Run {
                    cancelled,
                    rounding,
                    model_state: Some(state),
                    ..Run::new(&lease, &Cell::new(0))
                }
                .cancellable(),
            )
        })
    }

    #[cfg(all(test, feature = "std", feature = "flex"))]
    pub(crate) fn endless() -> Self {
        Self::new(Box::leak(Box::new(Lease::standalone())), Box::leak(Box::default()))
    }

    fn new(lease: &'a Lease<'a>, unchecked_bytes: &'a Cell<usize>) -> Self {
        Self {
            lease,
            unchecked_bytes,
            kernels: lease.context(),
            cancelled: None,
            rounding: None,
            is_preparing: false,
            model_state: None,
            run_state: None,
            trace: None,
            listener: None,
            carried: &[],
            has_skipped: None,
        }
    }

    pub(crate) fn with_state(self, state: Option<&'a Attachments>) -> Self {
        Self { run_state: state, ..self }
    }

    #[cfg(feature = "std")]
    pub(crate) fn with_trace(self, trace: &'a Trace) -> Self {
        Self { trace: Some(trace), ..self }
    }

    #[cfg(feature = "std")]
    pub(crate) fn with_listener(self, listener: &'a dyn Fn(&str)) -> Self {
        Self { listener: Some(listener), ..self }
    }

    pub(crate) fn carrying(self, addresses: &'a [usize]) -> Self {
        Self { carried: addresses, ..self }
    }

    pub(crate) fn skipping_tokens(self, has_skipped: &'a Cell<bool>) -> Self {
        Self { has_skipped: Some(has_skipped), ..self }
    }

    pub(crate) fn may_skip_tokens(&self) -> bool {
        self.has_skipped.is_some()
    }

    pub(crate) fn note_skipped_tokens(&self) {
        self.has_skipped.inspect(|it| it.set(true));
    }

    /// Its buffers are weights, or steps on the way to them. It runs once, so nothing is gained by rounding.
    pub(crate) fn for_weights(self) -> Self {
        let cancelled = self.kernels.cancelled();
        Self {
            kernels: self.lease.weights_context().stopping_when(cancelled),
            rounding: None,
            ..self
        }
    }

    /// Nothing stops it halfway, since other runs would get the half-made result.
    pub(super) fn preparing(self) -> Self {
        Self { kernels: self.kernels.stopping_when(None), is_preparing: true, ..self }
    }

    /// For work that fails as a whole if it is stopped.
    pub(crate) fn cancellable(self) -> Self {
        Self { kernels: self.kernels.stopping_when(self.cancelled), ..self }
    }

    pub(super) fn is_preparing(&self) -> bool {
        self.is_preparing
    }

    pub(crate) fn rounding(&self) -> Option<Rounding> {
        self.rounding
    }

    pub(crate) fn kernels(&self) -> &Context<'a> {
        &self.kernels
    }

    pub(crate) fn unchecked_bytes(&self) -> &'a Cell<usize> {
        self.unchecked_bytes
    }

    /// Fails once the run has been cancelled. Results that kernels gave meanwhile may be incomplete.
    pub(crate) fn expect_not_cancelled(&self) -> Result<()> {
        match self.kernels.is_cancelled() {
            true => Err(error!("the run was cancelled").blame(ErrorKind::Cancelled, None)),
            false => Ok(()),
        }
    }

    /// The model's `T`, if this run has a model.
    pub(crate) fn model_state<T: Any + Default + Send + Sync>(&self) -> Option<&'a T> {
        self.model_state.map(Attachments::get)
    }

    /// What belongs to this run alone, if it is that of a graph.
    pub(crate) fn state(&self) -> Option<&'a Attachments> {
        self.run_state
    }

    /// Whether the value at `address` is part of a `State`, and so comes back at the next step.
    pub(crate) fn carries(&self, address: usize) -> bool {
        self.carried.contains(&address)
    }

    pub(crate) fn end_node(&self, label: &str) {
        self.listener.iter().for_each(|listener| listener(label));
    }

    /// Notes that a kernel has run, or why it has not.
    #[inline]
    pub(crate) fn note(&self, kernel: &'static str, declined: Option<&'static str>) {
        if let Some(trace) = self.trace {
            trace.note(Attempt { kernel, declined });
        }
    }
}
