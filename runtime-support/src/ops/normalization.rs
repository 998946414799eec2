//! Softmax and the norms.

use crate::ops::prelude::*;

/// Runs `function` along `axis` or, with `joins_later_axes`, along that and all later axes as one.
pub(crate) fn along_axis(
    AlongAxis { x, axis, joins_later_axes }: AlongAxis<Value>,
    run: &Run,
    function: fn(Value, usize, &Run) -> Result<Value>,
) -> Result<Value> {
    x.expect_float()?;
    let (element, own_axis) = (x.element(), x.axis(axis)?);
    if !joins_later_axes {
        return function(x.widened(run)?, own_axis, run)?.cast(element, run);
    }
    let shape = x.shape().to_vec();
    function(flatten(Flatten { x, axis }, run)?.widened(run)?, 1, run)?
        .reshape(&shape, run)?
        .cast(element, run)
}

/// Less its maximum, so that `exp` cannot overflow.
fn shifted(x: Value, axis: usize, run: &Run) -> Result<Value> {
    let max = x.clone().detach(run)?.fold(Fold::Max, &[axis], run)?;
    x.sub(max, run)
}

pub(crate) fn softmax_of_rows(x: Value, run: &Run) -> Result<Value> {
    softmax(AlongAxis { x, axis: -1, joins_later_axes: false }, run)
}

pub fn softmax(call: AlongAxis<Value>, run: &Run) -> Result<Value> {
    along_axis(call, run, |mut x, axis, run| {
        if let Some(y) = offer!(fused::softmax(&mut x, axis), run) {
            return Ok(y);
        }
        let powers = exp(shifted(x, axis, run)?, run)?;
        let total = powers.clone().fold(Fold::Sum, &[axis], run)?;
        powers.div(total, run)
    })
}

pub fn log_softmax(call: AlongAxis<Value>, run: &Run) -> Result<Value> {
    along_axis(call, run, |mut x, axis, run| {
        if let Some(y) = offer!(fused::log_softmax(&mut x, axis), run) {
            return Ok(y);
        }
        let x = shifted(x, axis, run)?;
        let total = exp(x.clone(), run)?.fold(Fold::Sum, &[axis], run)?;
        x.sub(log(total, run)?, run)
    })
}

/// `1 / √(mean(x²) + epsilon)` along `axes`.
fn inverse_rms(x: &Value, axes: &[usize], epsilon: f64, run: &Run) -> Result<Value> {
    reciprocal(sqrt(x.clone().mul(x, run)?.mean(axes, run)?.add(epsilon, run)?, run)?, run)
}

/// The sum of more numbers rounds so often that their mean needs a second pass.
const LONG_LANE: usize = 4096;

/// `(x - mean) / deviation` along `axes`, then the mean and the reciprocal of the deviation, in the
/// widened type.
pub(crate) fn standardized(
    x: Value,
    axes: &[usize],
    epsilon: f64,
    run: &Run,
) -> Result<[Value; 3]> {
    let x = x.widened(run)?;
    let mut mean = x.clone().mean(axes, run)?;
    if x.count() > LONG_LANE * mean.count() {
        mean = x.clone().sub(&mean, run)?.mean(axes, run)?.add(mean, run)?;
    }
    let centred = x.sub(&mean, run)?;
    let inverse_deviation = inverse_rms(&centred, axes, epsilon, run)?;
    Ok([centred.mul(&inverse_deviation, run)?, mean, inverse_deviation])
}

pub fn layer_norm(
    LayerNorm { x, scale, bias, axis, epsilon }: LayerNorm<Value>,
    run: &Run,
) -> Result<Value> {
    let (element, stash) = (x.element(), x.element().widened());
    if let Some(y) =
        offer!(fused::layer_norm(&x, &scale, bias.as_ref(), x.axis(axis)?, epsilon), run)
    {
        return Ok(y);
    }
    if element != stash {
        let (x, scale, bias) =
            (x.widened(run)?, scale.widened(run)?, bias.map(|x| x.widened(run)).transpose()?);
        return layer_norm(LayerNorm { x, scale, bias, axis, epsilon }, run)?.cast(element, run);
    }
    let norm = LayerNorm { x, scale, bias, axis, epsilon };
    Ok(layer_norm_with_statistics(LayerNormWithStatistics { norm, stash }, run)?.swap_remove(0))
}

/// The result, the mean and the reciprocal of the standard deviation. The last two have the type
/// `stash`.
pub fn layer_norm_with_statistics(
    call: LayerNormWithStatistics<Value>,
    run: &Run,
) -> Result<Vec<Value>> {
    let (LayerNorm { x, scale, bias, axis, epsilon }, stash) = (call.norm, call.stash);
    for operand in bias.iter().chain([&scale]) {
        operand.expect_broadcasts_to(x.shape())?;
    }
    let (element, axes) = (x.element(), Vec::from_iter(x.axis(axis)?..x.rank()));
    let [y, mean, inverse_deviation] = standardized(x, &axes, epsilon, run)?;
    let y = bias
        .into_iter()
        .try_fold(y.mul(scale.widened(run)?, run)?, |y, bias| y.add(bias.widened(run)?, run))?;
    Ok(vec![y.cast(element, run)?, mean.cast(stash, run)?, inverse_deviation.cast(stash, run)?])
}

/// The result has the type of `scale`.
pub fn rms_norm(RmsNorm { x, scale, axis, epsilon }: RmsNorm<Value>, run: &Run) -> Result<Value> {
    let (element, stash) = (scale.element(), scale.element().widened());
    if let Some(y) = offer!(fused::rms_norm(&x, &scale, x.axis(axis)?, epsilon), run) {
        return Ok(y);
    }
    if element != stash {
        let (x, scale) = (x.widened(run)?, scale.widened(run)?);
        return rms_norm(RmsNorm { x, scale, axis, epsilon }, run)?.cast(element, run);
    }
    let norm = RmsNorm { x, scale, axis, epsilon };
    Ok(rms_norm_with_statistics(RmsNormWithStatistics { norm, stash }, run)?.swap_remove(0))
}

/// The result, and the reciprocal of the root mean square in the type `stash`.
pub fn rms_norm_with_statistics(
    call: RmsNormWithStatistics<Value>,
    run: &Run,
) -> Result<Vec<Value>> {
    let (RmsNorm { x, scale, axis, epsilon }, stash) = (call.norm, call.stash);
    x.expect_float()?;
    scale.expect_broadcasts_to(x.shape())?;
    let (element, axes, x) =
        (scale.element(), Vec::from_iter(x.axis(axis)?..x.rank()), x.widened(run)?);
    let inverse = inverse_rms(&x, &axes, epsilon, run)?;
    let y = x.mul(&inverse, run)?.cast(element.widened(), run)?.mul(scale.widened(run)?, run)?;
    Ok(vec![y.cast(element, run)?, inverse.cast(stash, run)?])
}

/// Each run of columns that is as long as `scale` is normalised by itself.
pub fn gated_rms_norm(call: GatedRmsNorm<Value>, run: &Run) -> Result<Value> {
    let GatedRmsNorm { x, scale, gate, epsilon, activation } = call;
    let (element, shape, [width]) = (x.element(), x.shape().to_vec(), scale.dims()?);
    let fits = width > 0 && shape.last().is_some_and(|all| all.is_multiple_of(width));
    ensure!(fits, "a scale of {width} does not fit the shape {shape:?}");
    gate.expect_broadcasts_to(&shape)?;
    let rows = [x.count() / width, width];
    let y = rms_norm(
        RmsNorm {
            x: x.widened(run)?.reshape(&rows, run)?,
            scale: scale.widened(run)?,
            axis: -1,
            epsilon,
        },
        run,
    )?;
    y.reshape(&shape, run)?
        .mul(activated(gate.widened(run)?, activation, run)?, run)?
        .cast(element, run)
}
