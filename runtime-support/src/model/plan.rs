//! What a model is apart from its parameters' numbers, whether the macro or the interpreter has
//! imported it.

use alloc::sync::Arc;

use onnx_model_ops::{List, Text};

use super::Port;
use super::scalars::Scalars;
use crate::ops::AnyOperator;
use crate::prelude::*;
use crate::run::Rounding;
use crate::storage::FileTensor;

pub struct Plan {
    pub inputs: List<Port>,
    pub outputs: List<Port>,
    /// The first entries of the table of constants.
    pub parameters: Vec<Declared>,
    pub scalars: Scalars,
    /// The length of that table.
    pub constants: usize,
    /// The entry at a position after the parameters.
    pub constant: Box<dyn Fn(usize) -> FileTensor + Send + Sync>,
    pub cached_graphs: usize,
    pub skips_tokens: bool,
    pub rounding: Option<Rounding>,
    pub operators: Vec<Arc<AnyOperator>>,
}

/// A parameter, as the graph expects it.
pub struct Declared {
    pub name: Text,
    pub element: Element,
    pub shape: List<usize>,
    pub trains: bool,
}
