//! Stopping a run from outside.

use core::cell::RefCell;
use core::sync::atomic::{AtomicBool, Ordering};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::ErrorKind;
use crate::prelude::*;
use crate::replaced::{Replaced, Slot};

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
    /// Those of the scopes that this thread is in, outside a run.
    static SCOPES: RefCell<Vec<Cancel>> = const { RefCell::new(Vec::new()) };
    /// Those that its innermost run obeys.
    static OBEYED: RefCell<Vec<Cancel>> = const { RefCell::new(Vec::new()) };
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

    /// Stops each run in its scopes before that run's next node, and all later ones at their start.
    pub fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
    }

    /// Whether it has been cancelled, or its deadline has passed.
    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Relaxed)
            || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// Calls `work`. Each run of a model that it makes on this thread fails with
    /// [`ErrorKind::Cancelled`] once this is cancelled, or the `Cancel` of a scope further out is.
    pub fn scope<T>(&self, work: impl FnOnce() -> T) -> T {
        let all = SCOPES.with_borrow(|outer| [outer, core::slice::from_ref(self)].concat());
        let _outer = Replaced::new(&SCOPES, all);
        work()
    }
}

/// A run takes the thread's scopes for itself. A worker of rayon may pick up another caller's run
/// in the middle of it, and that one must not see them.
pub struct Run {
    _replaced: Option<[Replaced<Vec<Cancel>>; 2]>,
}

impl Run {
    pub fn start() -> Self {
        let is_used = |slot: &'static Slot<Vec<Cancel>>| {
            slot.try_with(|all| !all.borrow().is_empty()) == Ok(true)
        };
        let replaced = (is_used(&SCOPES) || is_used(&OBEYED)).then(|| {
            let scopes = Replaced::new(&SCOPES, vec![]);
            [Replaced::new(&OBEYED, scopes.old.clone()), scopes]
        });
        Self { _replaced: replaced }
    }
}

pub fn check() -> Result<()> {
    match OBEYED.try_with(|all| all.borrow().iter().any(Cancel::is_cancelled)) {
        Ok(true) => Err(error!("the run was cancelled").blame(ErrorKind::Cancelled, None)),
        _ => Ok(()),
    }
}
