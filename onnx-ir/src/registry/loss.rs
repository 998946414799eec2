//! Losses for classification.

use super::prelude::*;

pub const RULES: &[Rule] = &[
    rule(NegativeLogLikelihoodLoss, 12, negative_log_likelihood_loss),
    rule(SoftmaxCrossEntropyLoss, 12, softmax_cross_entropy_loss),
];

/// The call to a loss of the runtime, and what is known of that loss.
fn loss(node: &mut Reader, function: &'static str) -> Result<(Call, Fact)> {
    let ([x, target], weight) = (node.inputs()?, node.optional_input(2));
    let ignore_index = node.get::<i64>("ignore_index")?;
    let reduction = node.variant("reduction", "LossReduction", &["mean", "sum", "none"])?;
    let shape = if reduction == record!(LossReduction::None) {
        node.fact(target).shape
    } else {
        Some(vec![])
    };
    Ok((
        Call { function, ..call!(loss(x, target, weight, ignore_index, reduction)) },
        node.fact(x).with_shape(shape),
    ))
}

fn negative_log_likelihood_loss(node: &mut Reader) -> Result<Lowered> {
    let (call, loss) = loss(node, "negative_log_likelihood_loss")?;
    call.returns(loss)
}

fn softmax_cross_entropy_loss(node: &mut Reader) -> Result<Lowered> {
    let (scores, (call, loss)) = (node.input(0)?, loss(node, "softmax_cross_entropy_loss")?);
    call.returns_all([loss, node.fact(scores).like()])
}
