//! Softmax and the norms.

use super::prelude::*;

pub const RULES: &[Rule] = &[
    rule(Onnx::LayerNormalization, 1, layer_normalization)
        .limits("Before opset 17 it is ONNX Runtime's."),
    rule(Onnx::LogSoftmax, 1, |node| along_axis(node, Call::LogSoftmax)),
    rule(Onnx::Softmax, 1, |node| along_axis(node, Call::Softmax)),
];

/// Before opset 13 these operators worked on `axis` and all later axes as one.
pub fn along_axis(node: &mut Reader, call: fn(AlongAxis<ValueId>) -> Call) -> Result<Lowered> {
    let (x, is_old) = (node.input(0)?, node.opset < 13);
    let (mut axis, fact) = (node.int("axis", if is_old { 1 } else { -1 })?, node.fact(x));
    if fact.rank().is_some_and(|rank| axis == rank as i64 - 1) {
        axis = -1;
    }
    let joins_later_axes = is_old && axis != -1;
    call(AlongAxis { x, axis, joins_later_axes }).returns(fact.like())
}

fn layer_normalization(node: &mut Reader) -> Result<Lowered> {
    let ([x, scale], bias) = (node.inputs()?, node.optional_input(2));
    let (axis, epsilon) = (node.int("axis", -1)?, node.float("epsilon", 1e-5)?);
    let (stash, output) = (node.get_or("stash_type", Element::F32)?, node.fact(x).like());
    node.allow_other_attributes();
    let norm = LayerNorm { x, scale, bias, axis, epsilon };
    if !node.has_output(1) && !node.has_output(2) {
        return norm.returns(output);
    }
    let statistic = Fact::new(stash, None);
    LayerNormWithStatistics { norm, stash }.returns_all([output, statistic.like(), statistic])
}
