//! Softmax and the norms.

use super::prelude::*;

pub const RULES: &[Rule] = &[
    rule(LayerNormalization, 17, layer_normalization),
    rule(LogSoftmax, 1, |node| along_axis(node, "log_softmax")),
    rule(Softmax, 1, |node| along_axis(node, "softmax")),
];

/// Before opset 13 these operators worked on `axis` and all later axes as one.
pub fn along_axis(node: &mut Reader, function: &'static str) -> Result<Lowered> {
    let (x, is_old) = (node.input(0)?, node.opset < 13);
    let (mut axis, fact) = (node.int("axis", if is_old { 1 } else { -1 })?, node.fact(x));
    if fact.rank().is_some_and(|rank| axis == rank as i64 - 1) {
        axis = -1;
    }
    let joins_later_axes = is_old && axis != -1;
    Call {
        function,
        args: vec![x.into(), axis.into(), joins_later_axes.into()],
        returns_list: false,
    }
    .returns(fact.like())
}

fn layer_normalization(node: &mut Reader) -> Result<Lowered> {
    let ([x, scale], bias) = (node.inputs()?, node.optional_input(2));
    let (axis, epsilon) = (node.int("axis", -1)?, node.float("epsilon", 1e-5)?);
    let (stash, output) = (node.get_or("stash_type", Element::F32)?, node.fact(x).like());
    if !node.has_output(1) && !node.has_output(2) {
        return call!(layer_norm(x, scale, bias, axis, epsilon)).returns(output);
    }
    let statistic = Fact::new(stash, None);
    call!(layer_norm_with_statistics(x, scale, bias, axis, epsilon, stash)).returns_all([
        output,
        statistic.like(),
        statistic,
    ])
}
