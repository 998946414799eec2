//! Which kernels the nodes of a run have tried.

use core::cell::RefCell;
use core::fmt;

use crate::prelude::*;

/// One offer of work to a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attempt {
    pub kernel: &'static str,
    /// Why the kernel did not take it.
    pub declined: Option<&'static str>,
}

impl fmt::Display for Attempt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.declined {
            Some(reason) => write!(f, "not {}: {reason}", self.kernel),
            None => f.write_str(self.kernel),
        }
    }
}

/// The distinct attempts since they were last taken, in their order.
#[derive(Default)]
pub struct Trace(RefCell<Vec<Attempt>>);

impl Trace {
    pub(super) fn note(&self, attempt: Attempt) {
        let mut attempts = self.0.borrow_mut();
        if !attempts.contains(&attempt) {
            attempts.push(attempt);
        }
    }

    #[cfg(feature = "std")]
    pub fn take(&self) -> Vec<Attempt> {
        self.0.take()
    }
}
