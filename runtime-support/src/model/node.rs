//! What ends each node of a graph.

use crate::error::Place;
use crate::prelude::*;
use crate::primitives::faults;
use crate::run::Run;
use crate::storage::Value;

pub trait At {
    /// Names the node in an error, and in the profile, and ends a run that is cancelled.
    fn at(self, node: &str, run: &Run) -> Self;
}

// Not generic, so that the user's crate compiles none of it.
macro_rules! impl_at {
    ($($output:ty),*) => {$(
        impl At for Result<$output> {
            #[inline(never)]
            fn at(self, node: &str, run: &Run) -> Self {
                run.end_node(node);
                run.expect_not_cancelled()?;
                faults::locate(self, Place::Node(node), run)
            }
        }
    )*};
}

impl_at!(Value, Vec<Value>);
