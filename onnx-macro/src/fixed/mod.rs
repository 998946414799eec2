//! The expansion for `onnx-model-fixed`: a struct that holds the scratch space and the state, and a plan as loops.

mod expansion;
mod formulas;
mod steps;
mod tiles;

pub use expansion::model;
