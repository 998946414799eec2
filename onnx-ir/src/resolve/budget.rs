//! Counts what a model grows to. Calls of functions copy their bodies, so a small file can stand
//! for any size.

use onnx_model_file::limits::{MAX_NESTING, too_deep};

use super::frame::Frame;
use crate::limits::{MAX_INLINED_BYTES, MAX_INLINED_NODES, MAX_NODES};
use crate::onnx_graph::OnnxGraph;
use crate::{Error, Result, ValueId};

#[derive(Default)]
pub struct Budget {
    nodes: usize,
    inlined_nodes: usize,
    inlined_bytes: usize,
    nesting: usize,
}

fn within_limit(holds: bool, error: impl FnOnce() -> Error) -> Result<()> {
    if holds { Ok(()) } else { Err(error().complete()) }
}

impl Budget {
    pub fn add_nodes(&mut self, count: usize, are_inlined: bool) -> Result<()> {
        self.nodes += count;
        self.inlined_nodes += if are_inlined { count } else { 0 };
        within_limit(self.inlined_nodes <= MAX_INLINED_NODES, || {
            error!(
                "the calls of its functions come to more than {MAX_INLINED_NODES} nodes, which is \
                 the limit"
            )
        })?;
        within_limit(self.nodes <= MAX_NODES, || {
            error!(
                "it has more than {MAX_NODES} nodes, which is the limit; export repeated steps as \
                 a Loop"
            )
        })
    }

    /// For names, attributes and values. Only those that a call makes anew count; the file's size
    /// bounds the others.
    pub fn add_bytes(&mut self, frame: &Frame, bytes: usize) -> Result<()> {
        if frame.is_call() { self.copy(bytes) } else { Ok(()) }
    }

    pub fn copy(&mut self, bytes: usize) -> Result<()> {
        self.inlined_bytes = self.inlined_bytes.saturating_add(bytes);
        within_limit(self.inlined_bytes <= MAX_INLINED_BYTES, || {
            let limit = MAX_INLINED_BYTES >> 20;
            error!(
                "the calls of its functions copy more than {limit} MiB of names and attributes, \
                 which is the limit"
            )
        })
    }

    pub fn enter_graph(&mut self) -> Result<()> {
        self.nesting += 1;
        within_limit(self.nesting <= MAX_NESTING, || too_deep().into())
    }

    pub fn leave_graph(&mut self) {
        self.nesting -= 1;
    }

    /// For a graph that a function got as an attribute, and puts here.
    pub fn copy_graph(&mut self, graph: &OnnxGraph) -> Result<()> {
        self.enter_graph()?;
        self.add_nodes(graph.nodes.len(), true)?;
        self.copy(size_of_val(&graph.input_types[..]) + size_of_val(&graph.output_types[..]))?;
        for node in &graph.nodes {
            let ids = (node.inputs.len() + node.outputs.len()) * size_of::<Option<ValueId>>();
            let attributes =
                node.attributes.iter().map(|(name, attribute)| name.len() + attribute.bytes());
            self.copy(node.name.len() + ids + attributes.sum::<usize>())?;
            node.subgraphs().try_for_each(|subgraph| self.copy_graph(subgraph))?;
        }
        self.leave_graph();
        Ok(())
    }
}
