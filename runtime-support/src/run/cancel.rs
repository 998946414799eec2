//! Stopping a run from outside.

use core::cell::RefCell;
use core::sync::atomic::{AtomicBool, Ordering};
use std::sync::Arc;
use std::time::{Duration, Instant};

use onnx_model_kernels::Cancelled;

use crate::prelude::*;

/// Stops the runs in its [`scope`](Self::scope), by hand or at a deadline. Its clones are the same
/// one, and may go to any thread.
///
/// ```
/// # use burn::tensor::{Device, Tensor};
/// # #[onnx_model::onnx_model("digits.onnx")]
/// # struct Net;
/// # let (net, image) = (Net::default(), Tensor::zeros([1, 1, 8, 8], &Device::default()));
/// use onnx_model::{Cancel, ErrorKind};
///
/// let cancel = Cancel::new();
/// cancel.cancel();
/// let error = cancel.scope(|| net.try_forward(image)).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Cancelled);
/// ```
#[derive(Clone, Debug, Default)]
pub struct Cancel {
    is_cancelled: Arc<AtomicBool>,
    deadline: Option<Instant>,
}

std::thread_local! {
    /// Those of the scopes that this thread is in. A run takes them at its start, and nothing looks here
    /// afterwards.
    static SCOPES: RefCell<Vec<Cancel>> = const { RefCell::new(Vec::new()) };
}

impl Cancel {
    /// One that waits for [`cancel`](Self::cancel).
    pub fn new() -> Self {
        Self::default()
    }

    /// One that also cancels by itself, so long from now.
    pub fn after(timeout: Duration) -> Self {
        Self { deadline: Instant::now().checked_add(timeout), ..Self::new() }
    }

    /// Stops each run in its scopes within moments, and all later ones at their start.
    pub fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
    }

    /// Whether it has been cancelled, or its deadline has passed.
    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Relaxed)
            || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// Calls `work`. Each run of a model that it makes on this thread fails with
    /// [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled) once this is cancelled, or the `Cancel` of a scope further out is.
    pub fn scope<T>(&self, work: impl FnOnce() -> T) -> T {
        let all = SCOPES.with_borrow(|outer| [outer, core::slice::from_ref(self)].concat());
        let _outer = Outer(SCOPES.replace(all));
        work()
    }
}

/// Puts back the scopes from before, even after a panic.
struct Outer(Vec<Cancel>);

impl Drop for Outer {
    fn drop(&mut self) {
        _ = SCOPES.try_with(|scopes| scopes.replace(core::mem::take(&mut self.0)));
    }
}

/// Calls `work` with the question whether any of the thread's scopes has been cancelled, if it has any.
///
/// The thread has none meanwhile. A worker of rayon may pick up another caller's run in the middle of
/// this one, and that must not see them.
pub fn with_scopes<T>(work: impl FnOnce(Option<&Cancelled>) -> T) -> T {
    // This fails if a model runs from the destructor of another thread-local.
    let outer = Outer(SCOPES.try_with(RefCell::take).unwrap_or_default());
    let is_cancelled = || outer.0.iter().any(Cancel::is_cancelled);
    work(if outer.0.is_empty() { None } else { Some(&is_cancelled) })
}
