//! Subgraphs, as operators get them.

use super::{Function, Weights};
use crate::prelude::*;

/// A subgraph with the outer values that it reads.
pub struct Body<'a> {
    weights: &'a Weights,
    function: Function,
    captures: Vec<Value>,
}

impl<'a> Body<'a> {
    pub fn new(weights: &'a Weights, function: Function, captures: Vec<Value>) -> Self {
        Self { weights, function, captures }
    }

    pub(crate) fn run(&self, mut inputs: Vec<Value>) -> Result<Vec<Value>> {
        inputs.extend_from_slice(&self.captures);
        (self.function)(self.weights, inputs)
    }

    /// Runs a subgraph that reads only constants, unless the model has its results already.
    pub(crate) fn run_cached(&self, slot: usize) -> Result<Vec<Value>> {
        self.weights.cached(slot, || self.run(vec![]))
    }
}

/// The first `N` values.
pub fn unpack<const N: usize>(mut values: Vec<Value>) -> Result<[Value; N]> {
    values.truncate(N);
    values
        .try_into()
        .map_err(|values: Vec<_>| error!("expected {N} values, found {}", values.len()))
}
