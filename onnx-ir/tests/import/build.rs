//! Short ways to write a model. Names are separated by spaces.

use onnx_model_file::proto::*;
use prost::Message;

pub const OWN_DOMAIN: &str = "own";

fn names(names: &str) -> Vec<String> {
    names.split_whitespace().map(str::to_owned).collect()
}

pub fn node(operator: &str, inputs: &str, outputs: &str) -> NodeProto {
    NodeProto {
        op_type: operator.into(),
        input: names(inputs),
        output: names(outputs),
        ..Default::default()
    }
}

pub fn call(function: &str, inputs: &str, outputs: &str) -> NodeProto {
    NodeProto { domain: OWN_DOMAIN.into(), ..node(function, inputs, outputs) }
}

pub fn with(mut node: NodeProto, name: &str, attribute: AttributeProto) -> NodeProto {
    node.attribute.push(AttributeProto { name: name.into(), ..attribute });
    node
}

pub fn int(value: i64) -> AttributeProto {
    AttributeProto { kind: 2, i: Some(value), ..Default::default() }
}

pub fn subgraph(nodes: Vec<NodeProto>, output: &str) -> AttributeProto {
    let output = vec![ValueInfoProto { name: output.into(), kind: None }];
    AttributeProto {
        kind: 5,
        g: Some(GraphProto { node: nodes, output, ..Default::default() }.into()),
        ..int(0)
    }
}

pub fn if_(
    condition: &str,
    then: AttributeProto,
    otherwise: AttributeProto,
    output: &str,
) -> NodeProto {
    with(with(node("If", condition, output), "then_branch", then), "else_branch", otherwise)
}

/// From `x` to `y`.
pub fn function(name: &str, node: Vec<NodeProto>) -> FunctionProto {
    let (input, output) = (names("x"), names("y"));
    FunctionProto {
        name: name.into(),
        domain: OWN_DOMAIN.into(),
        input,
        output,
        node,
        ..Default::default()
    }
}

/// Of `f32`, with this many bytes.
pub fn weight(name: &str, dims: &[i64], len: usize) -> TensorProto {
    TensorProto {
        name: name.into(),
        data_type: 1,
        dims: dims.into(),
        raw_data: vec![0; len].into(),
        ..Default::default()
    }
}

pub fn ints(name: &str, values: &[i64]) -> TensorProto {
    let raw_data = values.iter().flat_map(|value| value.to_le_bytes()).collect();
    TensorProto { data_type: 7, raw_data, ..weight(name, &[values.len() as i64], 0) }
}

pub fn port(name: &str, dims: &[i64]) -> ValueInfoProto {
    let dim = dims
        .iter()
        .map(|&size| Dimension { dim_value: Some(size), ..Default::default() })
        .collect();
    let tensor = Some(TensorType { elem_type: 1, shape: Some(TensorShapeProto { dim }) });
    ValueInfoProto { name: name.into(), kind: Some(TypeProto { tensor, ..Default::default() }) }
}

/// The file of a graph from `x` to `y`, after an edit.
pub fn edited(
    node: Vec<NodeProto>,
    edit: impl FnOnce(&mut ModelProto, &mut GraphProto),
) -> Vec<u8> {
    let opset_import = vec![OperatorSetIdProto { domain: String::new(), version: 17 }];
    let mut model = ModelProto { ir_version: 8, opset_import, ..Default::default() };
    let (input, output) = (vec![port("x", &[2, 2])], vec![port("y", &[2, 2])]);
    let mut graph = GraphProto { node, input, output, ..Default::default() };
    edit(&mut model, &mut graph);
    ModelProto { graph: Some(graph), ..model }.encode_to_vec()
}

pub fn model(nodes: Vec<NodeProto>) -> Vec<u8> {
    edited(nodes, |_, _| {})
}

/// Adds `w` to `x`.
pub fn model_with(w: TensorProto) -> Vec<u8> {
    edited(vec![node("Add", "x w", "y")], |_, graph| graph.initializer.push(w))
}

/// Calls `f0`.
pub fn model_of_functions(functions: impl IntoIterator<Item = FunctionProto>) -> Vec<u8> {
    edited(vec![call("f0", "x", "y")], |model, _| model.functions.extend(functions))
}
