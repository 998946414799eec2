//! Models that decode, but break ONNX's rules. Each error names the node or the tensor.

use onnx_model_file::proto::{
    AttributeProto, NodeProto, OperatorSetIdProto, SparseTensorProto, TensorProto,
};
use prost::Message;

use crate::build::*;
use crate::{import, refusal};

#[test]
fn values_must_be_defined_once_and_not_by_themselves() {
    let cycle = vec![node("Relu", "b", "y"), node("Add", "x b", "a"), node("Neg", "a", "b")];
    let through_a_branch = if_("x", subgraph(vec![], "y"), subgraph(vec![], "x"), "y");
    for (nodes, message) in [
        (cycle, r#"the graph has a cycle: node "b" depends on its own result"#),
        (
            vec![node("Relu", "y", "y")],
            r#"the graph has a cycle: node "y" depends on its own result"#,
        ),
        (vec![through_a_branch], r#"the graph has a cycle: node "y" depends on its own result"#),
        (vec![node("Add", "x ghost", "y")], r#"node "y" (Add): the value "ghost" is not defined"#),
        (vec![node("Relu", "x", "z")], r#"nothing defines the graph's output "y""#),
        (
            vec![node("Relu", "x", "y"), node("Neg", "x", "y")],
            r#"node "y" (Neg): the value "y" is defined twice"#,
        ),
        (vec![node("Relu", "x", "x")], r#"node "x" (Relu): the value "x" is defined twice"#),
        (
            vec![node("\u{1b}[2J\n", "ghost", "y")],
            r#"node "y" (\u{1b}[2J\n): the value "ghost" is not defined"#,
        ),
    ] {
        assert_eq!(refusal(&model(nodes)), message);
    }
}

#[test]
fn attributes_must_have_their_type() {
    let leaky = |attribute| with(node("LeakyRelu", "x", "y"), "alpha", attribute);
    for (node, message) in [
        (leaky(int(1)), r#"attribute "alpha": expected float, found int"#),
        (
            leaky(AttributeProto { kind: 1, ..int(1) }),
            r#"attribute "alpha": it is declared as float, but holds int"#,
        ),
        (
            leaky(AttributeProto { kind: 99, ..int(1) }),
            r#"attribute "alpha": attribute type 99 is not supported"#,
        ),
        (with(leaky(int(1)), "alpha", int(2)), r#"it has the attribute "alpha" twice"#),
    ] {
        assert_eq!(refusal(&model(vec![node])), format!("node \"y\" (LeakyRelu): {message}"));
    }
}

#[test]
fn data_must_fit_its_dimensions() {
    // Three elements in `int64_data`.
    let typed = TensorProto::decode(&b"\x3a\x03\x01\x02\x03"[..]).unwrap().typed_data;
    for (tensor, message) in [
        (weight("w", &[2, 2], 12), "f32 of shape [2, 2] needs 16 bytes, but it has 12"),
        (weight("w", &[2, 2], 20), "f32 of shape [2, 2] needs 16 bytes, but it has 20"),
        (
            weight("w", &[1 << 40], 4),
            "f32 of shape [1099511627776] needs 4398046511104 bytes, but it has 4",
        ),
        (
            TensorProto { data_type: 7, typed_data: typed, ..weight("w", &[2], 0) },
            "i64 of shape [2] needs 16 bytes, but it has 24",
        ),
        (
            TensorProto { data_type: 8, ..weight("w", &[2], 0) },
            "shape [2] needs 2 strings, but it has 0",
        ),
        (weight("w", &[-1], 0), "its shape [-1] is impossible"),
        (weight("w", &[1 << 32, 1 << 32], 0), "its shape [4294967296, 4294967296] is impossible"),
    ] {
        assert_eq!(refusal(&model_with(tensor)), format!("initializer \"w\": {message}"));
    }

    let overflowing_input =
        edited(vec![node("Relu", "x", "y")], |_, graph| graph.input[0] = port("x", &[1 << 62, 4]));
    assert_eq!(
        refusal(&overflowing_input),
        r#""x": its shape [4611686018427387904, 4] is impossible"#
    );

    let sparse = SparseTensorProto {
        values: Some(weight("w", &[2], 8)),
        indices: Some(ints("", &[0])),
        dims: vec![4],
    };
    assert_eq!(
        refusal(&edited(vec![node("Add", "x w", "y")], |_, graph| graph
            .sparse_initializer
            .push(sparse))),
        r#"initializer "w": its 2 values need as many indices of i64, but it has i64 of shape [1]"#
    );
}

#[test]
fn a_function_must_not_call_itself() {
    let calling = |name, callee| function(name, vec![call(callee, "x", "y")]);
    assert_eq!(
        refusal(&model_of_functions([calling("f0", "f0")])),
        r#"node "y/y": the function "f0" calls itself, which ONNX forbids"#
    );
    assert_eq!(
        refusal(&model_of_functions([calling("f0", "f1"), calling("f1", "f0")])),
        r#"node "y/y/y": the function "f0" calls itself, which ONNX forbids"#
    );
}

#[test]
fn nodes_may_come_in_any_order() {
    let nodes =
        vec![node("Transpose", "b", "y"), node("MatMul", "a x", "b"), node("Softmax", "x", "a")];
    let sorted = import(&model(nodes)).unwrap().graph.nodes;
    assert_eq!(
        Vec::from_iter(sorted.iter().map(|node| &node.operator)),
        ["Softmax", "MatMul", "Transpose"]
    );
}

#[test]
fn an_operator_that_cannot_run_here_gets_its_cure() {
    for (domain, operator, opset, cure) in [
        ("com.microsoft.nchwc", "Conv", 1, "graph_optimization_level = ORT_ENABLE_EXTENDED"),
        ("com.microsoft", "BeamSearch", 1, "step it with the option `state`"),
        ("", "Relu", 30, "known only up to opset 29"),
    ] {
        let only = NodeProto { domain: domain.into(), ..node(operator, "x", "y") };
        let file = edited(vec![only], |model, _| {
            model.opset_import.push(OperatorSetIdProto { domain: domain.into(), version: opset });
        });
        let error = refusal(&file);
        assert!(error.contains(cure), "{error}");
    }
}

#[test]
fn names_that_differ_only_where_they_are_not_utf8_are_not_taken_for_one() {
    let mut file = edited(vec![node("Add", "w< w>", "y")], |_, graph| {
        graph.initializer = vec![weight("w<", &[1], 4), weight("w>", &[1], 4)];
    });
    for at in 1..file.len() {
        if file[at - 1] == b'w' && b"<>".contains(&file[at]) {
            file[at] |= 0x80;
        }
    }
    assert!(refusal(&file).contains("differ only where they are not UTF-8"));
}
