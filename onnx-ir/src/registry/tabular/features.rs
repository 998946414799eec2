//! Operators that pick, fill and scale numeric features.

use super::lists::{table, the_one};
use crate::registry::prelude::*;

pub const RULES: &[Rule] = &[
    rule(Onnx::ArrayFeatureExtractor, 1, array_feature_extractor),
    rule(Onnx::Binarizer, 1, binarizer).limits("NaN gives zero, where ONNX Runtime fails."),
    rule(Onnx::FeatureVectorizer, 1, feature_vectorizer),
    rule(Onnx::Imputer, 1, imputer),
    rule(Onnx::Normalizer, 1, normalizer),
    rule(Onnx::Scaler, 1, scaler),
];

fn array_feature_extractor(node: &mut Reader) -> Result<Lowered> {
    let [x, indices] = node.inputs()?;
    let picked = node.fact(indices).shape.map_or(Dim::UNKNOWN, |shape| crate::fact::count(&shape));
    let shape = node.fact(x).shape.map(|shape| match &shape[..] {
        [] | [_] => vec![1i64.into(), picked],
        [outer @ .., _] => [outer, &[picked]].concat(),
    });
    TakeFeatures { x, indices }.returns(node.fact(x).with_shape(shape))
}

fn binarizer(node: &mut Reader) -> Result<Lowered> {
    let (x, threshold) = (node.input(0)?, node.float("threshold", 0.0)?);
    Binarizer { x, threshold }.returns(node.fact(x).like())
}

fn feature_vectorizer(node: &mut Reader) -> Result<Lowered> {
    let (inputs, widths) = (node.variadic()?, node.required::<List<usize>>("inputdimensions")?);
    let (expected, found) = (inputs.len(), widths.len());
    ensure!(expected == found, "attribute \"inputdimensions\": expected {expected}, found {found}");
    let total = widths.iter().try_fold(0usize, |sum, &width| sum.checked_add(width));
    let total = total.and_then(|total| i64::try_from(total).ok());
    let output = table(&node.fact(inputs[0]), total.ok_or_else(|| error!("it is too wide"))?);
    FeatureVectorizer { inputs, widths }.returns(output)
}

fn imputer(node: &mut Reader) -> Result<Lowered> {
    let names = ["imputed_value_floats", "imputed_value_int64s"];
    let float = Tensor::float(node.float("replaced_value_float", 0.0)?);
    let int = Tensor::int(node.int("replaced_value_int64", 0)?);
    let floats = node.floats(names[0])?.map(|imputed| [float, imputed]);
    let ints = node.list(names[1])?.map(|imputed| [int, Tensor::ints(imputed)]);
    let [missing, imputed] = the_one([floats, ints], &names)?.map(|tensor| node.constant(tensor));
    let x = node.input(0)?;
    Imputer { x, missing, imputed }.returns(node.fact(x).like())
}

fn normalizer(node: &mut Reader) -> Result<Lowered> {
    let (x, norm) = (node.input(0)?, node.variant("norm")?);
    Normalizer { x, norm }.returns(node.fact(x).with_element(Element::F32))
}

fn scaler(node: &mut Reader) -> Result<Lowered> {
    let offset = node.floats("offset")?.unwrap_or(Tensor::float(0.0));
    let scale = node.floats("scale")?.unwrap_or(Tensor::float(1.0));
    let (x, offset, scale) = (node.input(0)?, node.constant(offset), node.constant(scale));
    Scaler { x, offset, scale }.returns(node.fact(x).with_element(Element::F32))
}
