//! Where an operator's numbers come from and go to. That follows from shapes and attributes alone, so the runtime and
//! the planner for fixed sizes share it.

mod axes;
mod convolution;
mod resize;
mod shapes;
mod slicing;

pub use axes::*;
pub use convolution::*;
pub use resize::*;
pub use shapes::*;
pub use slicing::*;
