//! Goes through a graph's nodes, and through the branches that its constants choose.

use std::collections::HashMap;
use std::iter::zip;

use onnx_model_ir::{Call, Graph, Model, Node, ValueId};
use onnx_model_ops::Misfit;

use super::calls;
use super::operands::Lowering;
use crate::Result;
use crate::builder::Builder;
use crate::tensor::Tensor;

/// How often each value is read.
type Readers = HashMap<ValueId, usize>;

pub fn main_graph(
    model: &Model,
    builder: &mut Builder,
    inputs: Vec<Tensor>,
) -> Result<Vec<Tensor>> {
    let mut readers = Readers::new();
    count_readers(&model.graph, &mut readers);
    let mut lowering = Lowering::new(model, builder);
    lowering.tensors.extend(zip(model.graph.inputs.iter().copied(), inputs));
    graph(&mut lowering, &model.graph, &readers)
}

fn count_readers(graph: &Graph, readers: &mut Readers) {
    graph.reads().for_each(|id| *readers.entry(id).or_default() += 1);
    graph.nodes.iter().flat_map(Node::subgraphs).for_each(|inner| count_readers(inner, readers));
}

fn graph(lowering: &mut Lowering, graph: &Graph, readers: &Readers) -> Result<Vec<Tensor>> {
    for node in &graph.nodes {
        let located = |Misfit(cause)| error!("node {:?} ({}): {cause}", node.name, node.operator);
        lowering.label = node.label();
        let results = match &node.call {
            Call::If(call) => {
                let holds = lowering.lone(call.condition).map_err(located)?.int() != 0;
                self::graph(lowering, if holds { &call.then } else { &call.otherwise }, readers)?
            }
            call => calls::lower(lowering, call).map_err(located)?,
        };
        for (id, result) in zip(&node.outputs, results) {
            if let Some((&id, &count)) = id.and_then(|id| readers.get_key_value(&id)) {
                let result = lowering.settled(&result, count).map_err(located)?;
                lowering.tensors.insert(id, result);
            }
        }
    }
    graph.outputs.iter().map(|&id| lowering.get(id)).collect()
}
