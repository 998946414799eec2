//! The default domain's operators for transformers, and for the recurrent layers that stand in for
//! attention.

mod rotary;
mod softmax_attention;
mod stateful;

pub use rotary::*;
pub use softmax_attention::*;
pub use stateful::*;
