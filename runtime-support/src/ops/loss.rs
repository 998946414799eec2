//! Losses for classification.

use crate::ops::prelude::*;

pub fn negative_log_likelihood_loss(call: Loss<Value>, run: &Run) -> Result<Value> {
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
    let weight = weight.map_or_else(|| x.full(&[classes], 1.0, run), Ok)?;
    ensure!(
        weight.shape() == [classes],
        "expected {classes} weights, found shape {:?}",
        weight.shape()
    );

    let target = target.cast(Element::I64, run)?.reshape(&resized(x.shape(), 1, 1), run)?;
    let ignored = ignore_index
        .map(|index| target.clone().equal(x.new_tensor(Element::I64, &[], vec![index], run)?, run))
        .transpose()?;
    // A weight of zero would not do, since an ignored score may be infinite.
    let unless_ignored = |value: Value| {
        ignored.iter().try_fold(value, |value, mask| mask.clone().choose(0.0, value, run))
    };
    let target = unless_ignored(target)?;
    let weights = unless_ignored(
        gather(Gather { x: weight, indices: target.clone(), axis: 0 }, run)?.widened(run)?,
    )?;
    let losses = unless_ignored(neg(
        gather_elements(GatherElements { x, indices: target, axis: 1 }, run)?.widened(run)?,
        run,
    )?)?
    .mul(&weights, run)?;

    let total = |value: Value| {
        value.reshape(&[shape.iter().product()], run)?.fold(Fold::Sum, &[0], run)?.reshape(&[], run)
    };
    let loss = match reduction {
        LossReduction::None => losses.reshape(&shape, run),
        LossReduction::Sum => total(losses),
        LossReduction::Mean => total(losses)?.div(total(weights)?, run),
    };
    loss?.cast(element, run)
}

/// The loss, and the logarithms of the probabilities.
pub fn softmax_cross_entropy_loss(call: Loss<Value>, run: &Run) -> Result<Vec<Value>> {
    let (element, x) = (call.x.element(), call.x.widened(run)?);
    let log_prob = log_softmax(AlongAxis { x, axis: 1, joins_later_axes: false }, run)?;
    let loss = negative_log_likelihood_loss(Loss { x: log_prob.clone(), ..call }, run)?;
    Ok(vec![loss.cast(element, run)?, log_prob.cast(element, run)?])
}
