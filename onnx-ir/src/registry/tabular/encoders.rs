//! Operators that look keys up, and those on maps.

use std::collections::BTreeMap;

use super::lists::the_one;
use crate::Data;
use crate::registry::prelude::*;

pub const RULES: &[Rule] = &[
    rule(Onnx::CastMap, 1, cast_map),
    rule(Onnx::CategoryMapper, 1, category_mapper),
    rule(Onnx::DictVectorizer, 1, dict_vectorizer),
    rule(Onnx::LabelEncoder, 1, label_encoder)
        .limits("As in ONNX Runtime, NaN is a key only from opset 4 on, and the first of repeated keys counts."),
    rule(Onnx::OneHotEncoder, 1, one_hot_encoder),
    rule(Onnx::ZipMap, 1, zip_map).limits("The keys of each map are in ascending order."),
];

fn cast_map(node: &mut Reader) -> Result<Lowered> {
    let to = match node.choice("cast_to", &["TO_FLOAT", "TO_STRING", "TO_INT64"])? {
        "TO_FLOAT" => Element::F32,
        "TO_STRING" => Element::String,
        _ => Element::I64,
    };
    let is_sparse = node.choice("map_form", &["DENSE", "SPARSE"])? == "SPARSE";
    let len = Some(node.get_or("max_map", 1usize)?).filter(|_| is_sparse);
    let shape = vec![1i64.into(), len.map_or(Dim::UNKNOWN, Dim::from)];
    CastMap { map: node.input(0)?, to, len }.returns(Fact::new(to, shape))
}

fn dict_vectorizer(node: &mut Reader) -> Result<Lowered> {
    let vocabulary = node.ints_or_strings("int64_vocabulary", "string_vocabulary")?;
    let output = Fact::new(None, vec![1i64.into(), vocabulary.count().into()]);
    DictVectorizer { map: node.input(0)?, vocabulary: node.constant(vocabulary) }.returns(output)
}

fn zip_map(node: &mut Reader) -> Result<Lowered> {
    /// Of repeated keys, the last counts.
    fn sorted<T: Ord>(keys: Vec<T>, tensor: fn(Vec<T>) -> Tensor) -> (Tensor, Vec<usize>) {
        let (keys, columns) = BTreeMap::from_iter(keys.into_iter().zip(0..)).into_iter().unzip();
        (tensor(keys), columns)
    }
    let labels = node.ints_or_strings("classlabels_int64s", "classlabels_strings")?;
    let width = labels.count();
    let (keys, columns) = match labels.data {
        Data::Strings(strings) => sorted(strings, Tensor::strings),
        _ => sorted(node.required("classlabels_int64s")?, Tensor::ints),
    };
    ZipMap { x: node.input(0)?, width, keys: node.constant(keys), columns: columns.into() }
        .returns(Fact::default())
}

fn one_hot_encoder(node: &mut Reader) -> Result<Lowered> {
    let (x, categories) = (node.input(0)?, node.ints_or_strings("cats_int64s", "cats_strings")?);
    let shape = node.fact(x).shape.map(|shape| [shape, vec![categories.count().into()]].concat());
    let (categories, allows_unknown) = (node.constant(categories), node.flag("zeros", true)?);
    OneHotEncoder { x, categories, allows_unknown }.returns(Fact::new(Element::F32, shape))
}

fn category_mapper(node: &mut Reader) -> Result<Lowered> {
    let (ints, strings) = (node.required("cats_int64s")?, node.required("cats_strings")?);
    either_way(node, ints, strings)
}

fn label_encoder(node: &mut Reader) -> Result<Lowered> {
    if node.opset < 2 {
        let strings: Vec<String> = node.get_or_default("classes_strings")?;
        return either_way(node, (0..strings.len() as i64).collect(), strings);
    }
    let (keys, values) = (typed_list(node, "keys")?, typed_list(node, "values")?);
    look_up(node, keys, values, false)
}

/// From strings to integers, or back.
fn either_way(node: &mut Reader, ints: Vec<i64>, strings: Vec<String>) -> Result<Lowered> {
    // Converters set both defaults, though the spec has the one that is set tell the direction.
    let (x, has_default) = (node.input(0)?, node.get::<&str>("default_string")?.is_some());
    let (ints, strings) = (Tensor::ints(ints), Tensor::strings(strings));
    match node.fact(x).element.map_or(has_default, |element| element != Element::String) {
        true => look_up(node, ints, strings, true),
        false => look_up(node, strings, ints, true),
    }
}

fn typed_list(node: &mut Reader, stem: &str) -> Result<Tensor> {
    let names = ["floats", "int64s", "strings", "tensor"].map(|kind| format!("{stem}_{kind}"));
    let lists = [
        node.get(&names[0])?.map(Tensor::floats),
        node.get(&names[1])?.map(Tensor::ints),
        node.get(&names[2])?.map(Tensor::strings),
        node.get(&names[3])?,
    ];
    let list = the_one(lists, &names.each_ref().map(String::as_str))?;
    Ok(Tensor { shape: vec![list.count()], ..list })
}

fn look_up(node: &mut Reader, keys: Tensor, values: Tensor, last_counts: bool) -> Result<Lowered> {
    let (count, element) = (keys.count(), values.element);
    ensure!(count == values.count(), "it has {count} keys, but {} values", values.count());
    let default = default_value(node, element)?;
    let [keys, values, default] = [keys, values, default].map(|tensor| node.constant(tensor));
    let inputs = vec![values, node.cast(default, element)];
    let all = Fact::new(element, vec![(count + 1).into()]);
    let (x, values) = (node.input(0)?, node.first_call(Concat { inputs, axis: 0 }, all));
    LookUp { x, keys, values, last_counts, finds_nan: node.opset >= 4 }
        .returns(node.fact(x).with_element(element))
}

fn default_value(node: &mut Reader, element: Element) -> Result<Tensor> {
    let (float, int) = (node.float("default_float", -0.0)?, node.int("default_int64", -1)?);
    let string = node.get_or("default_string", "_Unused")?;
    Ok(match (node.get::<Tensor>("default_tensor")?, element.kind()) {
        (Some(tensor), _) => {
            ensure!(tensor.count() == 1, "attribute \"default_tensor\": expected one element");
            Tensor { shape: vec![1], ..tensor }
        }
        (None, Kind::String) => Tensor::strings(vec![string.to_owned()]),
        (None, Kind::Float) => Tensor::floats(vec![float]),
        (None, _) => Tensor::ints(vec![int]),
    })
}
