//! Runs each node's rule, which turns it into a call and infers facts about its outputs.

use std::collections::HashSet;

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

/// It goes on after a fault, so that one error lists each kind once.
fn graph(onnx: &OnnxGraph, values: &mut Values) -> Result<Graph> {
    const MOST_FAULTS: usize = 20;
    let (mut nodes, mut kinds, mut faults) = (Vec::new(), HashSet::new(), Vec::new());
    for node in &onnx.nodes {
        let mut reader = Reader::new(node, values, graph);
        match registry::lower(node.lowering, &mut reader).and_then(|call| reader.finish(call)) {
            Ok(lowered) => nodes.extend(lowered),
            Err(error) if error.is_complete => return Err(error),
            Err(error) if kinds.insert((&node.operator, error.to_string())) => {
                faults.push(format!("node {:?} ({}): {error}", node.name, node.operator));
            }
            Err(_) => {}
        }
        if faults.len() == MOST_FAULTS {
            break;
        }
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(Graph { inputs: onnx.inputs.clone(), nodes, outputs: onnx.outputs.clone() })
}
