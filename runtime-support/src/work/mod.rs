//! Plain descriptions of the work that an executor is asked to do, beside those in the vocabulary.

mod binary;
mod fold;
mod fused;
mod offer;
mod stride;

pub use binary::*;
pub use fold::*;
pub use fused::*;
pub use offer::*;
pub use stride::*;
