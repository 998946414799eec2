//! Softmax and the norms.

use crate::ops::prelude::*;

/// Runs `function` along `axis` or, with `joins_later_axes`, along that and all later axes as one.
pub(crate) fn along_axis(
    AlongAxis { x, axis, joins_later_axes }: AlongAxis<Value>,
    function: fn(Value, usize) -> Result<Value>,
) -> Result<Value> {
    x.expect_float()?;
    let (element, own_axis) = (x.element(), x.axis(axis)?);
    if !joins_later_axes {
        return function(x.widened()?, own_axis)?.cast(element);
    }
    let shape = x.shape().to_vec();
    function(flatten(Flatten { x, axis })?.widened()?, 1)?.reshape(&shape)?.cast(element)
}

/// Less its maximum, so that `exp` cannot overflow.
fn shifted(x: Value, axis: usize) -> Result<Value> {
    let max = x.clone().detach()?.fold(Fold::Max, &[axis])?;
    x.sub(max)
}

pub(crate) fn softmax_of_rows(x: Value) -> Result<Value> {
    softmax(AlongAxis { x, axis: -1, joins_later_axes: false })
}

pub fn softmax(call: AlongAxis<Value>) -> Result<Value> {
    along_axis(call, |mut x, axis| {
        if let Some(y) = fused::softmax(&mut x, axis) {
            return Ok(y);
        }
        let powers = exp(shifted(x, axis)?)?;
        let total = powers.clone().fold(Fold::Sum, &[axis])?;
        powers.div(total)
    })
}

pub fn log_softmax(call: AlongAxis<Value>) -> Result<Value> {
    along_axis(call, |mut x, axis| {
        if let Some(y) = fused::log_softmax(&mut x, axis) {
            return Ok(y);
        }
        let x = shifted(x, axis)?;
        let total = exp(x.clone())?.fold(Fold::Sum, &[axis])?;
        x.sub(log(total)?)
    })
}

/// `1 / √(mean(x²) + epsilon)` along `axes`.
fn inverse_rms(x: &Value, axes: &[usize], epsilon: f64) -> Result<Value> {
    reciprocal(sqrt(x.clone().mul(x)?.mean(axes)?.add(epsilon)?)?)
}

/// The sum of more numbers rounds so often that their mean needs a second pass.
const LONG_LANE: usize = 4096;

/// `(x - mean) / deviation` along `axes`, then the mean and the reciprocal of the deviation, in the
/// widened type.
pub(crate) fn standardized(x: Value, axes: &[usize], epsilon: f64) -> Result<[Value; 3]> {
    let x = x.widened()?;
    let mut mean = x.clone().mean(axes)?;
    if x.count() > LONG_LANE * mean.count() {
        mean = x.clone().sub(&mean)?.mean(axes)?.add(mean)?;
    }
    let centred = x.sub(&mean)?;
    let inverse_deviation = inverse_rms(&centred, axes, epsilon)?;
    Ok([centred.mul(&inverse_deviation)?, mean, inverse_deviation])
}

pub fn layer_norm(LayerNorm { x, scale, bias, axis, epsilon }: LayerNorm<Value>) -> Result<Value> {
    let (element, stash) = (x.element(), x.element().widened());
    if let Some(y) = fused::layer_norm(&x, &scale, bias.as_ref(), x.axis(axis)?, epsilon) {
        return Ok(y);
    }
    if element != stash {
        let (x, scale, bias) =
            (x.widened()?, scale.widened()?, bias.map(Value::widened).transpose()?);
        return layer_norm(LayerNorm { x, scale, bias, axis, epsilon })?.cast(element);
    }
    let norm = LayerNorm { x, scale, bias, axis, epsilon };
    Ok(layer_norm_with_statistics(LayerNormWithStatistics { norm, stash })?.swap_remove(0))
}

/// The result, the mean and the reciprocal of the standard deviation. The last two have the type
/// `stash`.
pub fn layer_norm_with_statistics(call: LayerNormWithStatistics<Value>) -> Result<Vec<Value>> {
    let (LayerNorm { x, scale, bias, axis, epsilon }, stash) = (call.norm, call.stash);
    for operand in bias.iter().chain([&scale]) {
        operand.expect_broadcasts_to(x.shape())?;
    }
    let (element, axes) = (x.element(), Vec::from_iter(x.axis(axis)?..x.rank()));
    let [y, mean, inverse_deviation] = standardized(x, &axes, epsilon)?;
    let y =
        bias.into_iter().try_fold(y.mul(scale.widened()?)?, |y, bias| y.add(bias.widened()?))?;
    Ok(vec![y.cast(element)?, mean.cast(stash)?, inverse_deviation.cast(stash)?])
}

/// The result has the type of `scale`.
pub fn rms_norm(RmsNorm { x, scale, axis, epsilon }: RmsNorm<Value>) -> Result<Value> {
    let (element, stash) = (scale.element(), scale.element().widened());
    if let Some(y) = fused::rms_norm(&x, &scale, x.axis(axis)?, epsilon) {
        return Ok(y);
    }
    if element != stash {
        let (x, scale) = (x.widened()?, scale.widened()?);
        return rms_norm(RmsNorm { x, scale, axis, epsilon })?.cast(element);
    }
    let norm = RmsNorm { x, scale, axis, epsilon };
    Ok(rms_norm_with_statistics(RmsNormWithStatistics { norm, stash })?.swap_remove(0))
}

/// The result, and the reciprocal of the root mean square in the type `stash`.
pub fn rms_norm_with_statistics(call: RmsNormWithStatistics<Value>) -> Result<Vec<Value>> {
    let (RmsNorm { x, scale, axis, epsilon }, stash) = (call.norm, call.stash);
    x.expect_float()?;
    scale.expect_broadcasts_to(x.shape())?;
    let (element, axes, x) =
        (scale.element(), Vec::from_iter(x.axis(axis)?..x.rank()), x.widened()?);
    let inverse = inverse_rms(&x, &axes, epsilon)?;
    let y = x.mul(&inverse)?.cast(element.widened())?.mul(scale.widened()?)?;
    Ok(vec![y.cast(element)?, inverse.cast(stash)?])
}

/// Each run of columns that is as long as `scale` is normalised by itself.
pub fn gated_rms_norm(call: GatedRmsNorm<Value>) -> Result<Value> {
    let GatedRmsNorm { x, scale, gate, epsilon, activation } = call;
    let (element, shape, [width]) = (x.element(), x.shape().to_vec(), scale.dims()?);
    let fits = width > 0 && shape.last().is_some_and(|all| all.is_multiple_of(width));
    ensure!(fits, "a scale of {width} does not fit the shape {shape:?}");
    gate.expect_broadcasts_to(&shape)?;
    let rows = [x.count() / width, width];
    let y = rms_norm(RmsNorm {
        x: x.widened()?.reshape(&rows)?,
        scale: scale.widened()?,
        axis: -1,
        epsilon,
    })?;
    y.reshape(&shape)?.mul(activated(gate.widened()?, activation)?)?.cast(element)
}
