//! Attention and rotary embeddings of the domain `com.microsoft`, as ONNX Runtime's CPU kernels
//! define them.

mod group_query;
mod multi_head;

pub use group_query::*;
pub use multi_head::*;
