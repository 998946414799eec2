//! Losses for classification.

use super::{gather, gather_elements, log_softmax, neg};
use crate::axes::resized;
use crate::element::Kind;
use crate::prelude::*;
use crate::value::Fold;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LossReduction {
    None,
    Sum,
    /// The sum over the total weight of the targets that count.
    Mean,
}

/// The classes lie along axis 1 of `x`, and `weight` has a number for each.
pub fn negative_log_likelihood_loss(
    x: Value,
    target: Value,
    weight: Option<Value>,
    ignore_index: Option<i64>,
    reduction: LossReduction,
) -> Result<Value> {
    x.expect_float()?;
    ensure!(target.kind() == Kind::Int, "expected integers as targets, found {}", target.element());
    let &[batch, classes, ref rest @ ..] = x.shape() else {
        bail!("expected rank 2 or more, found {:?}", x.shape())
    };
    let (element, shape) = (x.element(), [&[batch], rest].concat());
    ensure!(
        target.shape() == shape,
        "expected targets of shape {shape:?}, found {:?}",
        target.shape()
    );
    let weight = weight.map_or_else(|| x.full(&[classes], 1.0), Ok)?;
    ensure!(
        weight.shape() == [classes],
        "expected {classes} weights, found shape {:?}",
        weight.shape()
    );

    let target = target.cast(Element::I64)?.reshape(&resized(x.shape(), 1, 1))?;
    let ignored = ignore_index
        .map(|index| target.clone().equal(x.beside(Element::I64, &[], vec![index])?))
        .transpose()?;
    // A weight of zero would not do, since an ignored score may be infinite.
    let unless_ignored = |value: Value| {
        ignored.iter().try_fold(value, |value, mask| mask.clone().choose(0.0, value))
    };
    let target = unless_ignored(target)?;
    let weights = unless_ignored(gather(weight, target.clone(), 0)?.widened()?)?;
    let losses = unless_ignored(neg(gather_elements(x, target, 1)?.widened()?)?)?.mul(&weights)?;

    let total = |value: Value| {
        value.reshape(&[shape.iter().product()])?.fold(Fold::Sum, &[0])?.reshape(&[])
    };
    let loss = match reduction {
        LossReduction::None => losses.reshape(&shape),
        LossReduction::Sum => total(losses),
        LossReduction::Mean => total(losses)?.div(total(weights)?),
    };
    loss?.cast(element)
}

/// The loss, and the logarithms of the probabilities.
pub fn softmax_cross_entropy_loss(
    scores: Value,
    labels: Value,
    weights: Option<Value>,
    ignore_index: Option<i64>,
    reduction: LossReduction,
) -> Result<Vec<Value>> {
    let element = scores.element();
    let log_prob = log_softmax(scores.widened()?, 1, false)?;
    let loss =
        negative_log_likelihood_loss(log_prob.clone(), labels, weights, ignore_index, reduction)?;
    Ok(vec![loss.cast(element)?, log_prob.cast(element)?])
}
