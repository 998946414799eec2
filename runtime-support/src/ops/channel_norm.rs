//! Norms over channels, groups of them, or chosen axes.

use crate::ops::prelude::*;

/// The factor and the shift that the norm comes down to, in the type to compute in for data of
/// `element`.
fn terms(norm: NormWeights<Value>, element: Element) -> Result<[Value; 2]> {
    let operands = [norm.scale, norm.bias, norm.mean, norm.variance];
    let shapes = operands.each_ref().map(Value::shape);
    ensure!(shapes == [shapes[0]; 4], "scale, bias, mean and variance differ in shape: {shapes:?}");
    let [scale, bias, mean, variance] = operands.map(|operand| operand.cast(element.widened()));
    let factor = scale?.div(sqrt(variance?.add(norm.epsilon)?)?)?;
    let shift = bias?.sub(mean?.mul(&factor)?)?;
    Ok([factor, shift])
}

pub fn batch_norm(BatchNorm { x, norm, spatial }: BatchNorm<Value>) -> Result<Value> {
    let [factor, shift] = terms(norm, x.element())?;
    scale_channels(ScaleChannels { x, factor, shift, spatial })
}

/// The operands of the [`scale_channels`] that does the same as the norm.
pub fn batch_norm_terms(call: BatchNormTerms<Value>) -> Result<Vec<Value>> {
    let BatchNormTerms { norm, element } = call;
    terms(norm, element).map(Vec::from)
}

/// The weights and the bias of a convolution that does the same as this one followed by the norm.
pub fn batch_norm_into_filters(call: BatchNormIntoFilters<Value>) -> Result<Vec<Value>> {
    let BatchNormIntoFilters { weight, bias, norm } = call;
    let [factor, shift] = terms(norm, weight.element())?;
    let filters = &weight.shape()[..weight.rank().min(1)];
    for operand in bias.iter().chain([&factor]) {
        ensure!(
            operand.shape() == filters,
            "expected shape {filters:?}, found {:?}",
            operand.shape()
        );
    }
    let bias = match bias {
        Some(bias) => bias.mul(&factor)?.add(shift)?,
        None => shift,
    };
    Ok(vec![scale_filters(ScaleFilters { weight, factors: factor })?, bias])
}

/// `x * factor + shift`, with a number for each channel or, unless `spatial`, for each element of a
/// sample.
pub fn scale_channels(call: ScaleChannels<Value>) -> Result<Value> {
    let ScaleChannels { x, factor, shift, spatial } = call;
    let (element, x) = (x.element(), x.widened()?);
    let [factor, shift] =
        unpack(scale_channels_terms(ScaleChannels { x: x.clone(), factor, shift, spatial })?)?;
    x.mul(factor)?.add(shift)?.cast(element)
}

/// The factor and the shift of [`scale_channels`], in the type of `x` and ready to broadcast
/// against it.
pub fn scale_channels_terms(call: ScaleChannels<Value>) -> Result<Vec<Value>> {
    let ScaleChannels { x, factor, shift, spatial } = call;
    x.expect_float()?;
    let aligned = |operand: Value| {
        // A vector is a batch with one channel.
        let channels = x.shape().get(1).copied().unwrap_or(1);
        match operand.shape() {
            shape if shape == [channels] => {
                operand.along(x.rank().min(2).saturating_sub(1), x.rank())
            }
            shape if !spatial && Some(shape) == x.shape().get(1..) => Ok(operand),
            shape => bail!(
                "an operand of shape {shape:?} does not fit the channels of the shape {:?}",
                x.shape()
            ),
        }?
        .cast(x.element())
    };
    Ok(vec![aligned(factor)?, aligned(shift)?])
}

/// Uses the batch's own statistics. Gives the result, the updated mean and variance, and those of
/// the batch.
pub fn batch_norm_training(call: BatchNormTraining<Value>) -> Result<Vec<Value>> {
    let BatchNormTraining { x, norm, spatial, momentum } = call;
    x.expect_float()?;
    let axes = Vec::from_iter((0..x.rank()).filter(|&axis| axis == 0 || spatial && axis > 1));
    let (element, (centred, mean, variance)) = (x.element(), moments(x, &axes)?);
    let (mean, variance) =
        (mean.reshape(norm.mean.shape())?, variance.reshape(norm.variance.shape())?);
    let updated = |running: &Value, current: &Value| {
        let past = running.clone().cast(current.element())?.mul(momentum)?;
        past.add(current.clone().mul(1.0 - momentum)?)?.cast(running.element())
    };
    let statistics = [
        updated(&norm.mean, &mean),
        updated(&norm.variance, &variance),
        mean.clone().cast(norm.mean.element()),
        variance.clone().cast(norm.variance.element()),
    ];
    let norm = NormWeights { mean: mean.full(mean.shape(), 0.0)?, variance, ..norm };
    let y = batch_norm(BatchNorm { x: centred, norm, spatial })?;
    [y.cast(element)].into_iter().chain(statistics).collect()
}

/// `x` less its mean along `axes`, that mean, and the variance, in the widened type.
fn moments(x: Value, axes: &[usize]) -> Result<(Value, Value, Value)> {
    let x = x.widened()?;
    let [mean, variance] = x.clone().moments(axes)?;
    Ok((x.sub(&mean)?, mean, variance))
}

/// The sizes of the batch and of the channels.
fn leading_sizes(x: &Value) -> Result<(usize, usize)> {
    x.expect_float()?;
    let &[batch, channels, ..] = x.shape() else {
        bail!("expected at least two axes, found shape {:?}", x.shape())
    };
    Ok((batch, channels))
}

/// `(x - mean) * factor + shift`, with the three terms that `find` gives for `x` in the type
/// `working`.
fn normalized(
    x: Value,
    working: Element,
    find: impl FnOnce(Value) -> Result<Vec<Value>>,
) -> Result<Value> {
    x.expect_float()?;
    let (element, x) = (x.element(), x.cast(working.widened())?);
    let [mean, factor, shift] = unpack(find(x.clone())?)?;
    x.sub(mean)?.mul(factor)?.add(shift)?.cast(element)
}

/// The terms of [`normalized`], from the mean and the variance that go with each channel of each
/// sample.
fn norm_terms(
    [mean, variance]: [Value; 2],
    scale: Value,
    bias: Value,
    epsilon: f64,
) -> Result<Vec<Value>> {
    let scaling = ScaleChannels { x: mean.clone(), factor: scale, shift: bias, spatial: true };
    let [scale, shift] = unpack(scale_channels_terms(scaling)?)?;
    Ok(vec![mean, scale.div(sqrt(variance.add(epsilon)?)?)?, shift])
}

fn channel_moments(x: Value) -> Result<[Value; 2]> {
    let spatial = Vec::from_iter(2..x.rank());
    x.moments(&spatial)
}

pub fn instance_norm(call: InstanceNorm<Value>) -> Result<Value> {
    let InstanceNorm { x, scale, bias, epsilon } = call;
    let element = x.element();
    normalized(x, element, |x| instance_norm_terms(InstanceNorm { x, scale, bias, epsilon }))
}

pub fn instance_norm_terms(call: InstanceNorm<Value>) -> Result<Vec<Value>> {
    let InstanceNorm { x, scale, bias, epsilon } = call;
    leading_sizes(&x)?;
    norm_terms(channel_moments(x)?, scale, bias, epsilon)
}

/// `scale` and `bias` have a number for each channel or, with `scales_groups`, for each group.
pub fn group_norm(call: GroupNorm<Value>) -> Result<Value> {
    let working = call.stash.unwrap_or(call.x.element());
    normalized(call.x, working, |x| group_norm_terms(GroupNorm { x, ..call }))
}

/// A group's moments follow from those of its channels, which need no particular layout.
pub fn group_norm_terms(call: GroupNorm<Value>) -> Result<Vec<Value>> {
    let GroupNorm { x, mut scale, mut bias, groups, epsilon, scales_groups, .. } = call;
    let (batch, channels) = leading_sizes(&x)?;
    ensure!(
        groups > 0 && channels.is_multiple_of(groups),
        "{channels} channels do not make {groups} equal groups"
    );
    let ([mean, variance], grouped) = (channel_moments(x)?, [batch, groups, channels / groups]);
    let shape = mean.shape().to_vec();
    let [mean, between] = mean.reshape(&grouped)?.moments(&[2])?;
    let variance = variance.reshape(&grouped)?.mean(&[2])?.add(between)?;
    if scales_groups {
        let per_channel = |operand: Value| {
            ensure!(
                operand.shape() == [groups],
                "expected shape [{groups}], found {:?}",
                operand.shape()
            );
            operand.along(0, 2)?.expand(&grouped[1..])?.reshape(&[channels])
        };
        (scale, bias) = (per_channel(scale)?, per_channel(bias)?);
    }
    let spread = |moment: Value| moment.expand(&grouped)?.reshape(&shape);
    norm_terms([spread(mean)?, spread(variance)?], scale, bias, epsilon)
}

/// Divides by `(bias + alpha / size * sum) ^ beta`, where the sum is that of the squares in `size`
/// nearby channels.
pub fn lrn(Lrn { x, size, alpha, beta, bias }: Lrn<Value>) -> Result<Value> {
    let ((_, channels), element, x) = (leading_sizes(&x)?, x.element(), x.widened()?);
    if x.count() == 0 {
        return x.cast(element);
    }
    let [before, after] =
        [size.saturating_sub(1) / 2, size / 2].map(|reach| reach.min(channels - 1));
    let squares = x.clone().mul(&x)?.pad_axis(1, before, after, &x.scalar(0.0)?)?;
    let shifted = |offset| squares.clone().narrow(1, offset, channels);
    let sum =
        (1..=before + after).try_fold(shifted(0)?, |sum, offset| sum.add(shifted(offset)?))?;
    let base = sum.mul(alpha / size as f64)?.add(bias)?;
    // Nearly every model has this exponent, and roots are far cheaper than powers.
    let divisor = if beta == 0.75 {
        let root = sqrt(base)?;
        sqrt(root.clone())?.mul(root)?
    } else {
        pow(Pair { a: base, b: x.scalar(beta)? })?
    };
    x.div(divisor)?.cast(element)
}

/// Divides by the L2 norm if `is_euclidean`, or else by the L1 norm. Zeros stay zeros.
pub fn lp_normalization(call: LpNormalization<Value>) -> Result<Value> {
    let LpNormalization { x, axis, is_euclidean } = call;
    x.expect_float()?;
    let (element, axis, x) = (x.element(), x.axis(axis)?, x.widened()?);
    let reduction = if is_euclidean { Reduction::SumSquare } else { Reduction::L1 };
    let total = reduce_axes(x.clone(), reduction, &[axis])?;
    // Before the root, which has no gradient at zero.
    let total = total.clone().equal(0.0)?.choose(1.0, total)?;
    x.div(if is_euclidean { sqrt(total)? } else { total })?.cast(element)
}

/// No axes mean all of them.
pub fn mean_variance_normalization(call: MeanVarianceNormalization<Value>) -> Result<Value> {
    let MeanVarianceNormalization { x, axes, epsilon, divides } = call;
    x.expect_float()?;
    let axes = if axes.is_empty() { (0..x.rank()).collect() } else { axes_of(&axes, x.rank())? };
    let (element, (centred, _, variance)) = (x.element(), moments(x, &axes)?);
    if divides { centred.div(sqrt(variance)?.add(epsilon)?)? } else { centred }.cast(element)
}
