//! Operators that make a tensor out of a few numbers.

use super::prelude::*;
use super::shape::sizes;

pub const RULES: &[Rule] =
    &[rule(Onnx::ConstantOfShape, 9, constant_of_shape), rule(Onnx::Range, 11, range)];

fn constant_of_shape(node: &mut Reader) -> Result<Lowered> {
    let (shape, value) = (node.input(0)?, node.get_or("value", Tensor::float(0.0))?);
    ensure!(
        value.count() == 1,
        "attribute \"value\": expected one element, found shape {:?}",
        value.shape
    );
    let value = node.constant(Tensor { shape: vec![], ..value });
    let output = node.fact(value).with_shape(sizes(&node.fact(shape)));
    let values =
        node.fact(value).values().zip(output.values()).map(|(one, all)| one.repeat(all.len()));
    ConstantOfShape { shape, value }.returns(output.with_values(values))
}

fn range(node: &mut Reader) -> Result<Lowered> {
    let [start, limit, delta] = node.inputs()?;
    let stash = node.optional_element("stash_type")?.unwrap_or(Element::F32);
    let number = |id| {
        node.fact(id).values().and_then(|values| values.first().copied()).unwrap_or(Dim::UNKNOWN)
    };
    let counts_to_limit = number(start).known() == Some(0) && number(delta).known() == Some(1);
    let len = if counts_to_limit && number(limit).is_size() { number(limit) } else { Dim::UNKNOWN };
    Range { start, limit, delta, stash }.returns(node.fact(start).with_shape(vec![len]))
}
