//! What operators are written in, mostly as methods of [`Value`](crate::Value).
//!
//! A primitive checks its operands, works wherever they are stored, and picks who computes: the
//! host for a few numbers, `cpu` on Flex without autodiff, and else `device`.

mod arithmetic;
#[cfg(feature = "ndarray")]
mod arrays;
mod cast;
mod convolution;
mod create;
mod deferred;
pub mod faults;
pub mod functions;
pub mod fused;
mod indexing;
mod layout;
mod pieces;
mod pixels;
mod placement;
mod prelude;
mod product;
mod public;
mod reduce;
pub mod room;
pub mod search;
mod slices;
mod spelling;
mod tables;
mod too_wide;
mod transfer;

pub use pixels::Pixels;
pub use placement::draws_on_host;
pub use transfer::{begin_run, read_in};
