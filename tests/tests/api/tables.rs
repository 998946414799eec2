//! Maps, and tree ensembles as data.

use std::collections::BTreeMap;
use std::fs;

use burn::tensor::{Device, Int, Tensor};
use onnx_model::{Attributes, DynamicModel, Error, Value, onnx_model};
use onnx_model_file::proto::{AttributeProto, ModelProto};
use onnx_model_file::{Bytes, Lists};
use prost::Message;

use crate::floats;

/// A chain of 40 tests for the even numbers, whose lists are long enough to stay unread. Members
/// get 2, and others 1.
const CHAIN: &str = "cases/tabular/trees_with_categories/model.onnx";

fn vector(numbers: &[f32]) -> Value {
    Tensor::<1>::from_floats(numbers, &Device::flex()).into()
}

fn texts(all: &[&str]) -> Value {
    Value::from_texts(all.iter().copied(), &Device::flex())
}

/// The chain's input has 94 rows.
fn counting() -> Tensor<2> {
    Tensor::<1, Int>::arange(0..94, &Device::flex()).float().reshape([94, 1])
}

#[test]
fn a_map_keeps_its_order() {
    let map = Value::from_map(texts(&["c", "b"]), vector(&[1.0, 2.0])).unwrap();
    let (keys, values) = map.as_map().unwrap();
    assert_eq!(keys.as_strings().unwrap(), ["c", "b"]);
    assert_eq!(floats::<1>(values.clone().try_into().unwrap()), [1.0, 2.0]);
    assert!(map.to_data().is_err() && map.as_sequence().is_none() && keys.as_map().is_none());
}

#[test]
fn what_is_no_map_is_refused() {
    let column = Value::from_column(["a"], &Device::flex());
    for (keys, values, cause) in [
        (texts(&["a", "a"]), vector(&[1.0, 2.0]), r#"the key "a" twice"#),
        (texts(&["a"]), vector(&[1.0, 2.0]), "of one length, found string[1] and f32[2]"),
        (column, vector(&[1.0]), "of rank 1"),
        (vector(&[1.0]), vector(&[1.0]), "integers or strings as keys, found f32"),
    ] {
        let error = Value::from_map(keys, values).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_map_is_checked_as_an_input() {
    #[onnx_model("cases/tabular/dictionary/model.onnx")]
    struct Net;

    let net = Net::new(&Device::flex());
    let error = |x| net.try_forward(x).unwrap_err().to_string();
    assert_eq!(floats(net.forward(Value::from_map(texts(&[]), vector(&[])).unwrap())), [0.0; 3]);
    assert_eq!(error(vector(&[1.0])), r#"input "x": expected a map, found f32[1]"#);
    let swapped = Value::from_map(texts(&["a"]), texts(&["b"])).unwrap();
    assert_eq!(error(swapped), r#"input "x": its values: expected f32, found string"#);
}

#[test]
fn scores_are_read_by_their_labels() {
    #[onnx_model("cases/tabular/zip_by_names/model.onnx")]
    struct Net;

    let x = Tensor::<1, Int>::arange(0..90, &Device::flex()).float().reshape([30, 3]);
    let maps = Net::new(&Device::flex()).forward(x);
    let scores: Vec<BTreeMap<String, f32>> = maps.clone().try_into().unwrap();
    assert_eq!([scores[1]["c"], scores[1]["a"], scores[29]["b"]], [3.0, 4.0, 89.0]);
    assert!(Vec::<BTreeMap<i64, f32>>::try_from(maps).is_err());
}

#[test]
#[deny(deprecated)]
fn a_column_that_is_declared_as_a_vector_comes_as_one() {
    #[onnx_model("models/column.onnx")]
    struct Net;

    assert_eq!(Net::new(&Device::flex()).forward(counting()).dims(), [94]);
}

#[test]
fn the_maps_can_be_dropped() {
    #[onnx_model("../examples/pipeline/fraud.onnx", outputs("proba_output": 2))]
    struct Net;

    let channels = Value::from_column(["web"; 94], &Device::flex());
    assert_eq!(Net::new(&Device::flex()).forward(counting(), channels).dims(), [94, 2]);
}

#[test]
fn trees_stay_when_the_weights_are_external() {
    #[onnx_model("cases/tabular/trees_with_categories/model.onnx", weights = "external")]
    struct Net;

    let net = Net::from_file(CHAIN, &Device::flex()).unwrap();
    assert_eq!(floats::<2>(net.forward(counting()).try_into().unwrap())[..3], [2.0, 1.0, 2.0]);
    let other = changed("nodes_values", |list| list.floats[3] = 5.0);
    assert!(Net::from_bytes(other, &Device::flex()).is_err());
}

#[test]
fn a_supplied_operator_gets_the_long_lists() {
    #[onnx_model(
        "cases/tabular/trees_with_categories/model.onnx",
        ops("ai.onnx.ml::TreeEnsembleRegressor" = thresholds)
    )]
    struct Net;

    fn thresholds(_: Vec<Value>, attributes: &Attributes) -> Result<Vec<Value>, Error> {
        Ok(vec![vector(&attributes.floats("nodes_values")?.unwrap())])
    }
    assert_eq!(Net::new(&Device::flex()).forward(counting()).shape(), [42]);
}

/// The chain, with a change to one of its lists.
fn changed(name: &str, change: impl Fn(&mut Lists)) -> Vec<u8> {
    let mut model = ModelProto::decode(Bytes::from(fs::read(CHAIN).unwrap())).unwrap();
    for attribute in &mut model.graph.as_mut().unwrap().node[0].attribute {
        let unread = std::mem::take(&mut attribute.unread);
        attribute.merge(unread).unwrap();
        if attribute.name == name {
            let mut lists = Lists::decode(&*attribute.encode_to_vec()).unwrap();
            change(&mut lists);
            let Lists { floats, ints, strings } = lists;
            *attribute = AttributeProto { floats, ints, strings, ..attribute.clone() };
        }
    }
    model.encode_to_vec()
}

#[test]
fn a_broken_tree_is_an_error() {
    let set = |name, at: usize, number| changed(name, |list| list.ints[at] = number);
    for (file, cause) in [
        (set("nodes_falsenodeids", 20, 3), "the nodes of a tree form a cycle"),
        (set("nodes_truenodeids", 39, 0), "the nodes of a tree form a cycle"),
        (set("nodes_truenodeids", 5, 42), "tree 0 has no node 42"),
        (set("nodes_nodeids", 5, 4), "tree 0 has two nodes 4"),
        (set("nodes_featureids", 5, -1), "there is no feature -1"),
        (set("nodes_featureids", 5, 1), "the trees read 2 features, but the input has 1"),
        (set("target_ids", 1, 1), "there is no target 1"),
        (set("target_treeids", 1, 1), "tree 1 has no node 41"),
        (changed("nodes_values", |list| list.floats.truncate(41)), "42 thresholds, found 41"),
        (changed("nodes_modes", |list| list.strings[0] = "UP".into()), r#""UP" is no mode"#),
    ] {
        let net = DynamicModel::from_bytes(file, &Device::flex()).unwrap();
        let error = net.run([("x0", counting().into())]).unwrap_err().to_string();
        assert!(error.contains(cause), "expected {cause:?}, found {error:?}");
    }
}
