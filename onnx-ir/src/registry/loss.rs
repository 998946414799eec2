//! Losses for classification.

use super::prelude::*;

pub const RULES: &[Rule] = &[
    rule(Onnx::NegativeLogLikelihoodLoss, 12, negative_log_likelihood_loss),
    rule(Onnx::SoftmaxCrossEntropyLoss, 12, softmax_cross_entropy_loss),
];

/// The operands of a loss, and what is known of its result.
fn loss(node: &mut Reader) -> Result<(Loss<ValueId>, Fact)> {
    let ([x, target], weight) = (node.inputs()?, node.optional_input(2));
    let (ignore_index, reduction) = (node.get("ignore_index")?, node.variant("reduction")?);
    let shape =
        if reduction == LossReduction::None { node.fact(target).shape } else { Some(vec![]) };
    Ok((Loss { x, target, weight, ignore_index, reduction }, node.fact(x).with_shape(shape)))
}

fn negative_log_likelihood_loss(node: &mut Reader) -> Result<Lowered> {
    let (loss, output) = loss(node)?;
    Call::NegativeLogLikelihoodLoss(loss).returns(output)
}

fn softmax_cross_entropy_loss(node: &mut Reader) -> Result<Lowered> {
    let (scores, (loss, output)) = (node.input(0)?, loss(node)?);
    Call::SoftmaxCrossEntropyLoss(loss).returns_all([output, node.fact(scores).like()])
}
