//! What ends each node of a graph.

use super::profile;
use crate::prelude::*;
use crate::primitives::faults;
use crate::storage::Value;

pub trait At {
    /// Names the node in an error, and in the profile.
    fn at(self, node: &str) -> Self;
}

// Not generic, so that the user's crate compiles none of it.
macro_rules! impl_at {
    ($($output:ty),*) => {$(
        impl At for Result<$output> {
            #[inline(never)]
            fn at(self, node: &str) -> Self {
                profile::finish_node(node);
                faults::locate(self, format_args!("node {node}"))
            }
        }
    )*};
}

impl_at!(Value, Vec<Value>);
