//! Softmax and the norms.

use super::{exp, flatten, log, reciprocal, sqrt};
use crate::prelude::*;
use crate::value::Fold;

/// Runs `function` along `axis` or, with `joins_later_axes`, along that and all later axes as one.
pub(crate) fn along_axis(
    x: Value,
    axis: i64,
    joins_later_axes: bool,
    function: fn(Value, usize) -> Result<Value>,
) -> Result<Value> {
    x.expect_float()?;
    let (element, own_axis) = (x.element(), x.axis(axis)?);
    if !joins_later_axes {
        return function(x.widened()?, own_axis)?.cast(element);
    }
    let shape = x.shape().to_vec();
    function(flatten(x, axis)?.widened()?, 1)?.reshape(&shape)?.cast(element)
}

/// Less its maximum, so that `exp` cannot overflow.
fn shifted(x: Value, axis: usize) -> Result<Value> {
    let max = x.clone().detach()?.fold(Fold::Max, &[axis])?;
    x.sub(max)
}

pub fn softmax(x: Value, axis: i64, joins_later_axes: bool) -> Result<Value> {
    #[cfg_attr(not(feature = "flex"), allow(unused_mut))]
    along_axis(x, axis, joins_later_axes, |mut x, axis| {
        try_tuned!(softmax(&mut x, axis));
        let powers = exp(shifted(x, axis)?)?;
        let total = powers.clone().fold(Fold::Sum, &[axis])?;
        powers.div(total)
    })
}

pub fn log_softmax(x: Value, axis: i64, joins_later_axes: bool) -> Result<Value> {
    along_axis(x, axis, joins_later_axes, |x, axis| {
        let x = shifted(x, axis)?;
        let total = exp(x.clone())?.fold(Fold::Sum, &[axis])?;
        x.sub(log(total)?)
    })
}

/// `1 / √(mean(x²) + epsilon)` along `axes`.
fn inverse_rms(x: &Value, axes: &[usize], epsilon: f64) -> Result<Value> {
    reciprocal(sqrt(x.clone().mul(x)?.mean(axes)?.add(epsilon)?)?)
}

/// `(x - mean) / deviation` along `axes`, then the mean and the reciprocal of the deviation, in the
/// widened type.
pub(crate) fn standardized(x: Value, axes: &[usize], epsilon: f64) -> Result<[Value; 3]> {
    let x = x.widened()?;
    let mean = x.clone().mean(axes)?;
    let centred = x.sub(&mean)?;
    let inverse_deviation = inverse_rms(&centred, axes, epsilon)?;
    Ok([centred.mul(&inverse_deviation)?, mean, inverse_deviation])
}

pub fn layer_norm(
    x: Value,
    scale: Value,
    bias: Option<Value>,
    axis: i64,
    epsilon: f64,
) -> Result<Value> {
    let (element, stash) = (x.element(), x.element().widened());
    if element != stash {
        let bias = bias.map(Value::widened).transpose()?;
        return layer_norm(x.widened()?, scale.widened()?, bias, axis, epsilon)?.cast(element);
    }
    try_tuned!(layer_norm(&x, &scale, bias.as_ref(), x.axis(axis)?, epsilon));
    Ok(layer_norm_with_statistics(x, scale, bias, axis, epsilon, stash)?.swap_remove(0))
}

/// The result, the mean and the reciprocal of the standard deviation. The last two have the type
/// `stash`.
pub fn layer_norm_with_statistics(
    x: Value,
    scale: Value,
    bias: Option<Value>,
    axis: i64,
    epsilon: f64,
    stash: Element,
) -> Result<Vec<Value>> {
    for operand in bias.iter().chain([&scale]) {
        operand.expect_stretches_to(x.shape())?;
    }
    let (element, axes) = (x.element(), Vec::from_iter(x.axis(axis)?..x.rank()));
    let [y, mean, inverse_deviation] = standardized(x, &axes, epsilon)?;
    let y =
        bias.into_iter().try_fold(y.mul(scale.widened()?)?, |y, bias| y.add(bias.widened()?))?;
    Ok(vec![y.cast(element)?, mean.cast(stash)?, inverse_deviation.cast(stash)?])
}

/// The result has the type of `scale`.
pub fn rms_norm(x: Value, scale: Value, axis: i64, epsilon: f64) -> Result<Value> {
    let (element, stash) = (scale.element(), scale.element().widened());
    if element != stash {
        return rms_norm(x.widened()?, scale.widened()?, axis, epsilon)?.cast(element);
    }
    try_tuned!(rms_norm(&x, &scale, x.axis(axis)?, epsilon));
    Ok(rms_norm_with_statistics(x, scale, axis, epsilon, stash)?.swap_remove(0))
}

/// The result, and the reciprocal of the root mean square in the type `stash`.
pub fn rms_norm_with_statistics(
    x: Value,
    scale: Value,
    axis: i64,
    epsilon: f64,
    stash: Element,
) -> Result<Vec<Value>> {
    x.expect_float()?;
    scale.expect_stretches_to(x.shape())?;
    let (element, axes, x) =
        (scale.element(), Vec::from_iter(x.axis(axis)?..x.rank()), x.widened()?);
    let inverse = inverse_rms(&x, &axes, epsilon)?;
    let y = x.mul(&inverse)?.cast(element.widened())?.mul(scale.widened()?)?;
    Ok(vec![y.cast(element)?, inverse.cast(stash)?])
}
