//! Convolutions.

mod checks;
mod col2im;
mod deformable;
mod forward;
mod transposed;

pub(crate) use checks::*;
pub use col2im::*;
pub use deformable::*;
pub use forward::*;
pub use transposed::*;
