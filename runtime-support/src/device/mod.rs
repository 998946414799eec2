//! The executor for every device: Burn's own operations, on its tensors.
//!
//! Burn's `Dispatch` checks nothing and may panic, so the callers check. They also keep from it
//! what `limits` says that a device gets wrong.

#[macro_use]
mod prelude;

mod arithmetic;
mod layout;
pub mod limits;
mod reduce;
mod transfer;

pub use arithmetic::*;
pub use layout::*;
pub use reduce::*;
pub use transfer::*;
