//! Files that ask for more than mutation stumbles on: long chains, and sizes that add up. A test's
//! thread has a stack of 2 MiB.

use burn::tensor::{Device, Tensor};
use onnx_model::{DynamicModel, Error, Value};
use onnx_model_file::proto::{
    AttributeProto, NodeProto, OperatorSetIdProto, TensorProto, ValueInfoProto,
};

use crate::build::*;

const LONG: usize = 5000;

fn run(nodes: Vec<NodeProto>, constants: Vec<TensorProto>) -> Result<Value, Error> {
    run_with(false, nodes, constants)
}

/// Runs a graph from `x` to its last node's first output.
fn run_with(
    optimizes: bool,
    nodes: Vec<NodeProto>,
    constants: Vec<TensorProto>,
) -> Result<Value, Error> {
    let output = ValueInfoProto { name: nodes.last().unwrap().output[0].clone(), kind: None };
    let file = edited(nodes, |model, graph| {
        model.opset_import = vec![OperatorSetIdProto { domain: String::new(), version: 21 }];
        (graph.initializer, graph.output) = (constants, vec![output]);
    });
    let device = Device::flex();
    let model = DynamicModel::options().optimize(optimizes).load_bytes(file, &device)?;
    Ok(model.run([("x", Tensor::<2>::ones([2, 2], &device).into())])?.remove(0).1)
}

#[track_caller]
fn assert_fails(nodes: Vec<NodeProto>, constants: Vec<TensorProto>, cause: &str) {
    let error = run(nodes, constants).unwrap_err().to_string();
    assert!(error.contains(cause), "{error}");
}

/// From `v0` on. `inputs` gets the position and the name of the value before.
fn chain(operator: &str, count: usize, inputs: impl Fn(usize, &str) -> String) -> Vec<NodeProto> {
    let link = |at| node(operator, &inputs(at, &format!("v{at}")), &format!("v{}", at + 1));
    (0..count).map(link).collect()
}

fn text(name: &str, len: usize) -> TensorProto {
    TensorProto { data_type: 8, string_data: vec![vec![b'a'; len].into()], ..weight(name, &[1], 0) }
}

#[test]
fn a_weight_passes_through_any_number_of_views() {
    let constants = || vec![weight("v0", &[10, 20], 800), ints("s0", &[200]), ints("s1", &[4, 50])];
    let transposes = chain("Transpose", LONG, |_, x| x.into());
    let reshapes = chain("Reshape", LONG, |at, x| format!("{x} s{}", at % 2));
    for (nodes, shape) in [(transposes, [10, 20]), (reshapes, [4, 50])] {
        let y = run(nodes, constants()).unwrap();
        assert_eq!(y.shape(), shape);
        assert_eq!(Vec::from_iter(y.to_data().unwrap().iter::<f32>()), [0.0; 200]);
    }
}

#[test]
fn subgraphs_nest_as_deep_as_the_limit() {
    let branch = |inner| if_("yes", subgraph(vec![inner], "y"), subgraph(vec![], "x"), "y");
    let nested = (1..30).fold(node("Neg", "x", "y"), |inner, _| branch(inner));
    let yes = TensorProto { data_type: 9, raw_data: vec![1].into(), ..weight("yes", &[], 0) };
    let y = run(vec![nested], vec![yes]).unwrap();
    assert_eq!(Vec::from_iter(y.to_data().unwrap().iter::<f32>()), [-1.0; 4]);
}

#[test]
fn sequences_do_not_nest() {
    let start = vec![node("SequenceEmpty", "", "empty"), node("Identity", "x", "v0")];
    for links in [
        chain("SequenceConstruct", LONG, |_, x| x.into()),
        chain("SequenceInsert", LONG, |_, x| format!("empty {x}")),
    ] {
        assert_fails([start.clone(), links].concat(), vec![], "expected a tensor, found sequence");
    }
}

#[test]
fn an_empty_tensor_cannot_ask_for_billions_of_steps() {
    let mut body = subgraph(vec![node("Identity", "item", "same")], "same");
    body.g.as_mut().unwrap().input.push(ValueInfoProto { name: "item".into(), kind: None });
    let scan = with(with(node("Scan", "long", "y"), "body", body), "num_scan_inputs", int(1));
    for last in [scan, node("RNN", "long w w", "y"), node("SplitToSequence", "long", "y")] {
        let constants = vec![weight("long", &[1 << 32, 0, 1], 0), weight("w", &[1, 1, 1], 4)];
        assert_fails(vec![last], constants, "4294967296 items or steps are too many");
    }
}

#[test]
fn an_empty_tensor_of_any_length_can_be_reversed() {
    let search = with(node("ArgMax", "long", "y"), "select_last_index", int(1));
    let y = run(vec![search], vec![weight("long", &[1 << 32, 0], 0)]).unwrap();
    assert_eq!(y.shape(), [1, 0]);
}

#[test]
fn an_empty_tensor_of_any_length_can_be_chosen_from() {
    let nodes = vec![node("IsNaN", "long", "flags"), node("Where", "flags long long", "y")];
    assert_eq!(run(nodes, vec![weight("long", &[1 << 32, 0], 0)]).unwrap().shape(), [1 << 32, 0]);
}

#[test]
fn an_empty_tensor_can_be_padded_to_any_length() {
    let edge = AttributeProto { s: Some("edge".into()), ..Default::default() };
    let constants = vec![weight("none", &[0, 2], 0), ints("pads", &[0, 1 << 40, 0, 0])];
    let y = run(vec![with(node("Pad", "none pads", "y"), "mode", edge)], constants).unwrap();
    assert_eq!(y.shape(), [0, (1 << 40) + 2]);
}

#[test]
fn what_an_operator_works_out_on_the_host_counts_too() {
    let list = |ints: &[i64]| AttributeProto { ints: ints.into(), ..Default::default() };
    let seed = AttributeProto { f: Some(1.0), ..Default::default() };
    let draw = with(node("RandomUniform", "", "y"), "seed", seed);
    for last in [
        with(draw, "shape", list(&[10_000, 10_000])),
        with(node("MaxRoiPool", "image region", "y"), "pooled_shape", list(&[2, 1 << 24])),
        with(node("RoiAlign", "image corners first", "y"), "sampling_ratio", int(1 << 25)),
    ] {
        let constants = vec![
            weight("image", &[1, 1, 2, 2], 16),
            weight("region", &[1, 5], 20),
            weight("corners", &[1, 4], 16),
            ints("first", &[0]),
        ];
        assert_fails(vec![last], constants, "is too large");
    }
}

#[test]
fn strings_cannot_outgrow_the_memory() {
    let many = with(node("Concat", &"v0 ".repeat(100_000), "y"), "axis", int(0));
    for nodes in [
        chain("StringConcat", 60, |_, x| format!("{x} {x}")),
        vec![node("Expand", "v0 count", "y")],
        vec![many],
    ] {
        assert_fails(nodes, vec![text("v0", 100_000), ints("count", &[1 << 20])], "for the memory");
    }
}

#[test]
fn tensors_that_fit_one_by_one_cannot_add_up_beyond_the_memory() {
    let mut nodes = vec![node("Expand", "x shape", "v0")];
    nodes.extend(chain("Neg", LONG, |_, x| x.into()));
    nodes.push(node("Sum", &String::from_iter((0..LONG).map(|at| format!("v{at} "))), "y"));
    assert_fails(nodes, vec![ints("shape", &[1 << 20, 2, 2])], "too large for the memory");
}

#[test]
fn long_chains_after_a_product_take_linear_memory() {
    const TERMS: usize = 30_000;
    let mut sum = node("Sum", &format!("v0 {}", "x ".repeat(TERMS)), "y");
    sum.name = "long name ".repeat(10_000);
    let y = run_with(true, vec![node("MatMul", "x x", "v0"), sum], vec![]).unwrap();
    assert_eq!(y.to_vec::<f32>().unwrap(), [2.0 + TERMS as f32; 4]);

    for operator in ["Add", "Mul"] {
        let start = vec![node("Reshape", "x shape", "image"), node("Conv", "image w", "v0")];
        let links = chain(operator, TERMS, |_, x| format!("{x} zero"));
        let constants =
            vec![ints("shape", &[1, 1, 2, 2]), weight("w", &[1; 4], 4), weight("zero", &[], 4)];
        let y = run_with(true, [start, links].concat(), constants).unwrap();
        assert_eq!(y.to_vec::<f32>().unwrap(), [0.0; 4]);
    }
}

#[test]
fn what_a_loop_collects_cannot_outgrow_the_memory() {
    let looped = |inputs: &str, nodes, names: &[&str]| {
        let mut body = subgraph(nodes, "go");
        let graph = body.g.as_mut().unwrap();
        let port = |name: &&str| ValueInfoProto { name: (*name).into(), kind: None };
        graph.input.extend(["turn", "go"].iter().chain(names).map(port));
        graph.output.push(port(&"more"));
        let mut node = with(node("Loop", inputs, "y"), "body", body);
        node.input.insert(1, String::new());
        node
    };
    let row = || node("Neg", "wide", "row");
    let scanning = looped("turns", vec![row(), node("Identity", "row", "more")], &[]);
    let inserting = looped(
        "turns none",
        vec![row(), node("SequenceInsert", "so_far row", "more")],
        &["so_far"],
    );
    for last in [scanning, inserting] {
        let nodes =
            vec![node("Expand", "x shape", "wide"), node("SequenceEmpty", "", "none"), last];
        let constants = vec![ints("shape", &[1 << 16, 2, 2]), ints("turns", &[1 << 40])];
        assert_fails(nodes, constants, "the limit is the memory");
    }
}

#[test]
fn attention_in_a_window_needs_no_matrix_of_scores() {
    const TOKENS: i64 = 100_000;
    let numbers = |name, number: i64| TensorProto {
        data_type: 6,
        raw_data: (number as i32).to_le_bytes().to_vec().into(),
        ..weight(name, &[1], 0)
    };
    let mut attention = node("GroupQueryAttention", "q q q - - last total", "y");
    attention.domain = "com.microsoft".into();
    attention.input[3..5].fill(String::new());
    let attributes = [("num_heads", 1), ("kv_num_heads", 1), ("local_window_size", 8)];
    let attention =
        attributes.into_iter().fold(attention, |node, (name, it)| with(node, name, int(it)));
    let nodes = vec![node("ReduceMax", "x", "one"), node("Expand", "one shape", "q"), attention];
    let constants =
        vec![ints("shape", &[1, TOKENS, 8]), numbers("last", TOKENS - 1), numbers("total", TOKENS)];
    let y = run(nodes, constants).unwrap().to_vec::<f32>().unwrap();
    assert!(y.len() == 800_000 && y.iter().all(|mean| (mean - 1.0).abs() < 1e-6));
}

#[test]
fn an_image_that_is_too_large_is_an_error_and_not_empty() {
    let header = b"P6 24000 24000 255 ";
    let stream = TensorProto {
        data_type: 2,
        raw_data: header[..].into(),
        ..weight("stream", &[header.len() as i64], 0)
    };
    assert_fails(
        vec![node("ImageDecoder", "stream", "y")],
        vec![stream],
        "[24000, 24000, 3] is too large: the limit is",
    );
}
