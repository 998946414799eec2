//! Runs each node's rule, which turns it into a call and infers facts about its outputs.

use crate::fact::{Dim, Fact};
use crate::onnx_graph::OnnxGraph;
use crate::registry::{self, Reader};
use crate::{Extent, Graph, Port, Result, Type, Values};

/// The main graph trusts the declared types of its inputs, because the runtime checks them.
pub fn main_graph(onnx: &OnnxGraph, inputs: &[Port], values: &mut Values) -> Result<Graph> {
    for (&id, port) in onnx.inputs.iter().zip(inputs) {
        if let Type::Tensor(element, shape) = &port.kind {
            // Exporters give one name to axes that differ, so each axis gets a symbol of its own.
            let dim = |extent: &Extent| {
                if let Extent::Fixed(size) = *extent { size.into() } else { Dim::UNKNOWN }
            };
            values.set_fact(
                id,
                Fact::new(*element, shape.as_ref().map(|shape| shape.iter().map(dim).collect())),
            );
        }
    }
    graph(onnx, values)
}

fn graph(onnx: &OnnxGraph, values: &mut Values) -> Result<Graph> {
    let mut nodes = Vec::with_capacity(onnx.nodes.len());
    for node in &onnx.nodes {
        let mut reader = Reader::new(node, values, graph);
        let lowered =
            registry::lower(node.lowering, &mut reader).and_then(|call| reader.finish(call));
        nodes.extend(lowered.map_err(|error| {
            error.within(format_args!("node {:?} ({})", node.name, node.operator))
        })?);
    }
    Ok(Graph { inputs: onnx.inputs.clone(), nodes, outputs: onnx.outputs.clone() })
}
