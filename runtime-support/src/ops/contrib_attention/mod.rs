//! Attention and rotary embeddings of the domain `com.microsoft`, as ONNX Runtime's CPU kernels
//! define them.

mod cache;
mod device_lengths;
mod group_query;
mod multi_head;
mod rotary;
mod sparse;

pub use group_query::*;
pub use multi_head::*;
pub use rotary::*;
pub use sparse::*;
