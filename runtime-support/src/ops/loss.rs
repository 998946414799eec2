//! Losses for classification.

use crate::ops::prelude::*;

pub fn negative_log_likelihood_loss(call: Loss<Value>) -> Result<Value> {
    let Loss { x, target, weight, ignore_index, reduction } = call;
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
        .map(|index| target.clone().equal(x.new_tensor(Element::I64, &[], vec![index])?))
        .transpose()?;
    // A weight of zero would not do, since an ignored score may be infinite.
    let unless_ignored = |value: Value| {
        ignored.iter().try_fold(value, |value, mask| mask.clone().choose(0.0, value))
    };
    let target = unless_ignored(target)?;
    let weights =
        unless_ignored(gather(Gather { x: weight, indices: target.clone(), axis: 0 })?.widened()?)?;
    let losses =
        unless_ignored(neg(
            gather_elements(GatherElements { x, indices: target, axis: 1 })?.widened()?
        )?)?
        .mul(&weights)?;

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
pub fn softmax_cross_entropy_loss(call: Loss<Value>) -> Result<Vec<Value>> {
    let (element, x) = (call.x.element(), call.x.widened()?);
    let log_prob = log_softmax(AlongAxis { x, axis: 1, joins_later_axes: false })?;
    let loss = negative_log_likelihood_loss(Loss { x: log_prob.clone(), ..call })?;
    Ok(vec![loss.cast(element)?, log_prob.cast(element)?])
}
