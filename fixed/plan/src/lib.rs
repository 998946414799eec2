//! Turns a graph whose sizes are all known into loops over one buffer. `onnx-model-fixed` prints them as Rust.
//!
//! A tensor is a formula for its element at any index, and stays one for as long as nothing would be computed twice. So
//! an operator that rearranges costs nothing, and elementwise work joins the loop before it. [`Plan::new`] lists the stages.
//! This crate has no stable interface of its own.

#[macro_use(bail, ensure)]
extern crate onnx_model_ops;

macro_rules! error {
    ($($message:tt)*) => { onnx_model_ops::Misfit(format!($($message)*)) };
}

mod builder;
mod evaluate;
mod formula;
mod lower;
mod memory;
mod plan;
mod schedule;
mod step;
mod tensor;

pub use formula::{
    Axis, BufferId, Comparison, Form, Formula, Function, Guard, Index, Scalar, Term,
};
pub use onnx_model_ops::Misfit;
pub use plan::{Array, Plan};
pub use step::{Buffer, Place, Step, Store, Tile};

type Result<T> = std::result::Result<T, Misfit>;
