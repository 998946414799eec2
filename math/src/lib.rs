//! Functions of floats, written once for a single number and for a register of them.
//!
//! The kernels of `onnx-model` and the steps of `onnx-model-fixed` share it. It needs neither an allocator nor a
//! particular CPU, and has no stable interface of its own.
#![no_std]

mod activation;
mod functions;
mod lanes;
mod scalar;
mod unary;

pub use activation::Activation;
pub use functions::{Functions, SIGN_BIT};
pub use lanes::{Lanes, Operand, Select};
pub use scalar::Binary;
pub use unary::{Apply, Unary};
