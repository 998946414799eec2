//! What ends each node of a graph.

use crate::error::Place;
use crate::prelude::*;
use crate::primitives::{faults, room};
use crate::run::Run;
use crate::storage::Value;

/// What any node gives the interpreter.
pub type Results = smallvec::SmallVec<[Value; 1]>;

pub trait At {
    /// Names the node in an error, and in the profile, and ends a run that is cancelled or has
    /// exhausted the memory.
    fn at(self, node: &str, run: &Run) -> Self;
}

// Not generic, so that the user's crate compiles none of it.
macro_rules! impl_at {
    ($($output:ty: $values:expr),*) => {$(
        impl At for Result<$output> {
            #[inline(never)]
            fn at(self, node: &str, run: &Run) -> Self {
                run.end_node(node);
                run.expect_not_cancelled()?;
                let checked = self.and_then(|results| room::expect_more($values(&results), run).map(|()| results));
                faults::locate(checked, Place::Node(node), run)
            }
        }
    )*};
}

impl_at!(Value: core::slice::from_ref, Vec<Value>: Vec::as_slice, Results: Results::as_slice);
