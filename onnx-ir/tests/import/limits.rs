//! Each limit of `docs/limits.md`: a model at it, and one past it.

use onnx_model_file::proto::{AttributeProto, FunctionProto, NodeProto, SparseTensorProto};

use crate::build::*;
use crate::{import, refusal};

/// `count` nodes in a row from `x` to `y`. `make` gets the names of a node's input and output.
fn chain(count: usize, make: impl Fn(&str, &str) -> NodeProto) -> Vec<NodeProto> {
    let name = |at| match at {
        0 => "x".to_owned(),
        _ if at == count => "y".to_owned(),
        _ => format!("v{at}"),
    };
    (0..count).map(|at| make(&name(at), &name(at + 1))).collect()
}

/// Each function calls the next so many times, and the last has the node `leaf`.
fn tower(height: usize, calls: usize, leaf: NodeProto) -> Vec<u8> {
    let floor =
        |at| function(&format!("f{at}"), chain(calls, |x, y| call(&format!("f{}", at + 1), x, y)));
    model_of_functions(
        (0..height - 1).map(floor).chain([function(&format!("f{}", height - 1), vec![leaf])]),
    )
}

fn relu() -> NodeProto {
    node("Relu", "x", "y")
}

#[test]
fn nodes() {
    let softmaxes = |count| model(chain(count, |x, y| node("Softmax", x, y)));
    assert_eq!(import(&softmaxes(30_000)).unwrap().graph.nodes.len(), 30_000);
    assert_eq!(
        refusal(&softmaxes(200_001)),
        "it has more than 200000 nodes, which is the limit; export repeated steps as a Loop"
    );
}

#[test]
fn inputs_and_outputs() {
    let inputs = (0..10_000).map(|at| port(&format!("x{at}"), &[]));
    assert_eq!(
        refusal(&edited(vec![relu()], |_, graph| graph.input.extend(inputs))),
        "it has 10001 inputs and 1 outputs, and the limit is 10000"
    );
}

#[test]
fn nesting() {
    const TOO_DEEP: &str = "its graphs are nested more than 30 deep, which is the limit";
    let branch = |inner| if_("x", subgraph(vec![inner], "y"), subgraph(vec![], "x"), "y");
    let nested = |graphs| (1..graphs).fold(relu(), |inner, _| branch(inner));
    assert!(import(&model(vec![nested(30)])).is_ok());
    assert_eq!(refusal(&model(vec![nested(31)])), TOO_DEEP);
    assert_eq!(refusal(&model(vec![nested(100)])), TOO_DEEP);

    let floor =
        |at| function(&format!("f{at}"), vec![branch(call(&format!("f{}", at + 1), "x", "y"))]);
    assert_eq!(refusal(&model_of_functions((0..40).map(floor))), TOO_DEEP);
}

#[test]
fn depth_of_calls() {
    assert_eq!(import(&tower(64, 1, relu())).unwrap().graph.nodes.len(), 1);
    assert_eq!(
        refusal(&tower(65, 1, relu())),
        r#"the call of "f64" is more than 64 functions deep, which is the limit"#
    );
}

const TOO_MANY_INLINED: &str =
    "the calls of its functions come to more than 100000 nodes, which is the limit";

#[test]
fn nodes_of_functions() {
    assert_eq!(import(&tower(11, 2, node("Softmax", "x", "y"))).unwrap().graph.nodes.len(), 1024);
    assert_eq!(refusal(&tower(40, 2, relu())), TOO_MANY_INLINED);
}

#[test]
fn graphs_that_functions_pass_on() {
    let passed = || AttributeProto { kind: 5, ref_attr_name: "body".into(), ..Default::default() };
    let floor = |at| {
        let doubled = subgraph(vec![if_("x", passed(), passed(), "z")], "z");
        let nodes = vec![with(call(&format!("f{}", at + 1), "x", "y"), "body", doubled)];
        FunctionProto { attribute: vec!["body".into()], ..function(&format!("f{at}"), nodes) }
    };
    let first = with(call("f0", "x", "y"), "body", subgraph(vec![node("Relu", "x", "z")], "z"));
    assert_eq!(
        refusal(&edited(vec![first], |model, _| model.functions.extend((0..28).map(floor)))),
        TOO_MANY_INLINED
    );
}

#[test]
fn text_and_attributes_of_functions() {
    let long_list = AttributeProto { kind: 7, ints: vec![0; 100_000], ..Default::default() };
    let long_name = NodeProto { name: "n".repeat(100_000), ..relu() };
    for leaf in [with(node("Transpose", "x", "y"), "perm", long_list), long_name] {
        assert_eq!(
            refusal(&tower(14, 2, leaf)),
            "the calls of its functions copy more than 128 MiB of names and attributes, which is \
             the limit"
        );
    }
}

#[test]
fn rank() {
    const TOO_MANY: &str = "a tensor has 33 axes, and the limit is 32";
    assert!(import(&model_with(weight("w", &[1; 32], 4))).is_ok());
    assert_eq!(
        refusal(&model_with(weight("w", &[1; 33], 4))),
        format!("initializer \"w\": {TOO_MANY}")
    );
    let declared = edited(vec![relu()], |_, graph| graph.input[0] = port("x", &[1; 33]));
    assert_eq!(refusal(&declared), format!("\"x\": {TOO_MANY}"));
    // Each node takes a rank from r to 2r - 1.
    let doubling = model(chain(60, |x, y| node("Gather", &format!("{x} {x}"), y)));
    assert_eq!(refusal(&doubling), format!("node \"v5\" (Gather): {TOO_MANY}"));
}

#[test]
fn computed_constants() {
    const PAST: &str =
        "a constant of shape [1000000, 1000000] is past the limit of 8589934592 elements";
    let filled = |size| {
        let nodes = vec![node("ConstantOfShape", "shape", "w"), node("Add", "x w", "y")];
        edited(nodes, |_, graph| graph.initializer.push(ints("shape", &[size, size])))
    };
    // Ten gigabytes, which the import leaves to the first run.
    assert!(import(&filled(50_000)).is_ok());
    assert_eq!(refusal(&filled(1_000_000)), format!("node \"w\" (ConstantOfShape): {PAST}"));

    let (values, indices) = (Some(weight("w", &[1], 4)), Some(ints("", &[0])));
    let sparse = SparseTensorProto { values, indices, dims: vec![1_000_000; 2] };
    let bytes =
        edited(vec![node("Add", "x w", "y")], |_, graph| graph.sparse_initializer.push(sparse));
    assert_eq!(refusal(&bytes), format!("initializer \"w\": {PAST}"));
}

#[test]
fn shape_arithmetic_stops_folding_as_it_grows() {
    let mut nodes = chain(60, |x, y| with(node("Concat", &format!("{x} {x}"), y), "axis", int(0)));
    nodes[0] = node("Shape", "x", "v1");
    assert_eq!(
        refusal(&model(nodes)),
        r#"node "v34" (Concat): a constant of shape [17179869184] is past the limit of 8589934592 elements"#
    );
}
