//! Models that are imported at run time: the macro's import and operators, joined by an interpreter.

mod constants;
mod interpreter;
mod model;
mod numbers;
mod operators;
mod options;
mod program;

pub use constants::{moved_to, recorded_tensor};
pub use model::DynamicModel;
pub use numbers::Numbers;
pub use options::DynamicOptions;
pub use program::NodeInfo;
