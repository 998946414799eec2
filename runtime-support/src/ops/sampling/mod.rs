//! Operators that read an image at places that another input gives.

mod grid;
mod regions;

pub use grid::*;
pub use regions::*;
