//! The executor for every device: Burn's own operations on its tensors, and our [`kernels`] for GPUs.
//!
//! Burn's `Dispatch` checks nothing and may panic, so the callers check. They also keep from it
//! what `limits` says that a device gets wrong.

#[macro_use]
mod prelude;

mod arithmetic;
#[cfg(feature = "gpu-kernels")]
pub mod kernels;
#[cfg(not(feature = "gpu-kernels"))]
#[path = "kernels/absent.rs"]
pub mod kernels;
mod layers;
mod layout;
pub mod limits;
mod reduce;
mod transfer;
mod uploads;

pub use arithmetic::*;
pub use layers::*;
pub use layout::*;
pub use reduce::*;
pub use transfer::*;
pub use uploads::age_uploads;
