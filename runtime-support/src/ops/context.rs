//! What a call needs of its model besides values.

use burn::tensor::Device;

use crate::Attributes;
use crate::prelude::*;
use crate::run::Run;
use crate::storage::Value;

/// A user's function, with its error made into ours.
pub type Operator = fn(Vec<Value>, &Attributes) -> Result<Vec<Value>>;

pub type AnyOperator = dyn Fn(Vec<Value>, &Attributes) -> Result<Vec<Value>> + Send + Sync;

type Subgraph<'a> = dyn Fn(Vec<Value>, &Run) -> Result<Vec<Value>> + 'a;

pub trait Context {
    fn device(&self) -> &Device;

    /// The function at this position of the option `ops`.
    fn operator(&self, position: usize) -> &AnyOperator;

    /// The results of a subgraph that reads only constants. It need not run again.
    fn cached(&self, slot: usize, body: &Body, run: &Run) -> Result<Vec<Value>>;
}

/// A subgraph with the outer values that it reads.
pub struct Body<'a> {
    graph: Box<Subgraph<'a>>,
    captures: Vec<Value>,
}

impl<'a> Body<'a> {
    /// `graph` takes its own inputs, and then the `captures`.
    pub fn new(graph: &'a Subgraph, captures: Vec<Value>) -> Self {
        Self::owning(Box::new(graph), captures)
    }

    pub(crate) fn owning(graph: Box<Subgraph<'a>>, captures: Vec<Value>) -> Self {
        Self { graph, captures }
    }

    pub(crate) fn run(&self, mut inputs: Vec<Value>, run: &Run) -> Result<Vec<Value>> {
        inputs.extend_from_slice(&self.captures);
        (self.graph)(inputs, run)
    }
}
