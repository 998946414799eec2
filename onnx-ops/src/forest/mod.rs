//! Tree ensembles, from the lists of their attributes to nodes that can be walked.

mod nodes;
mod read;

pub use nodes::*;
pub use read::{Entries, read};
