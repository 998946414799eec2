//! Norms over channels, groups of them, or chosen axes.

use crate::ops::prelude::*;

/// The factor and the shift that the norm comes down to, in the type to compute in for data of
/// `element`.
fn terms(norm: NormWeights<Value>, element: Element, run: &Run) -> Result<[Value; 2]> {
    let operands = [norm.scale, norm.bias, norm.mean, norm.variance];
    let shapes = operands.each_ref().map(Value::shape);
    ensure!(shapes == [shapes[0]; 4], "scale, bias, mean and variance differ in shape: {shapes:?}");
    let [scale, bias, mean, variance] =
        operands.map(|operand| operand.cast(element.widened(), run));
    let factor = scale?.div(sqrt(variance?.add(norm.epsilon, run)?, run)?, run)?;
    let shift = bias?.sub(mean?.mul(&factor, run)?, run)?;
    Ok([factor, shift])
}

pub fn batch_norm(BatchNorm { x, norm, spatial }: BatchNorm<Value>, run: &Run) -> Result<Value> {
    let [factor, shift] = terms(norm, x.element(), run)?;
    scale_channels(ScaleChannels { x, factor, shift, spatial }, run)
}

/// The operands of the [`scale_channels`] that does the same as the norm.
pub fn batch_norm_terms(call: BatchNormTerms<Value>, run: &Run) -> Result<Vec<Value>> {
    let BatchNormTerms { norm, element } = call;
    terms(norm, element, run).map(Vec::from)
}

/// The weights and the bias of a convolution that does the same as this one followed by the norm.
pub fn batch_norm_into_filters(call: BatchNormIntoFilters<Value>, run: &Run) -> Result<Vec<Value>> {
    let BatchNormIntoFilters { weight, bias, norm } = call;
    let [factor, shift] = terms(norm, weight.element(), run)?;
    let filters = &weight.shape()[..weight.rank().min(1)];
    for operand in bias.iter().chain([&factor]) {
        ensure!(
            operand.shape() == filters,
            "expected shape {filters:?}, found {:?}",
            operand.shape()
        );
    }
    let bias = match bias {
        Some(bias) => bias.mul(&factor, run)?.add(shift, run)?,
        None => shift,
    };
    Ok(vec![scale_filters(ScaleFilters { weight, factors: factor }, run)?, bias])
}

/// `x * factor + shift`, with a number for each channel or, unless `spatial`, for each element of a
/// sample.
pub fn scale_channels(call: ScaleChannels<Value>, run: &Run) -> Result<Value> {
    let ScaleChannels { x, factor, shift, spatial } = call;
    let (element, x) = (x.element(), x.widened(run)?);
    let [factor, shift] =
        unpack(scale_channels_terms(ScaleChannels { x: x.clone(), factor, shift, spatial }, run)?)?;
    x.mul(factor, run)?.add(shift, run)?.cast(element, run)
}

/// The factor and the shift of [`scale_channels`], in the type of `x` and ready to broadcast
/// against it.
pub fn scale_channels_terms(call: ScaleChannels<Value>, run: &Run) -> Result<Vec<Value>> {
    let ScaleChannels { x, factor, shift, spatial } = call;
    x.expect_float()?;
    let aligned = |operand: Value| {
        // A vector is a batch with one channel.
        let channels = x.shape().get(1).copied().unwrap_or(1);
        match operand.shape() {
            shape if shape == [channels] => {
                operand.along(x.rank().min(2).saturating_sub(1), x.rank(), run)
            }
            shape if !spatial && Some(shape) == x.shape().get(1..) => Ok(operand),
            shape => bail!(
                "an operand of shape {shape:?} does not fit the channels of the shape {:?}",
                x.shape()
            ),
        }?
        .cast(x.element(), run)
    };
    Ok(vec![aligned(factor)?, aligned(shift)?])
}

/// Uses the batch's own statistics. Gives the result, the updated mean and variance, and those of
/// the batch.
pub fn batch_norm_training(call: BatchNormTraining<Value>, run: &Run) -> Result<Vec<Value>> {
    let BatchNormTraining { x, norm, spatial, momentum } = call;
    x.expect_float()?;
    let axes = Vec::from_iter((0..x.rank()).filter(|&axis| axis == 0 || spatial && axis > 1));
    let (element, (centred, mean, variance)) = (x.element(), moments(x, &axes, run)?);
    let (mean, variance) =
        (mean.reshape(norm.mean.shape(), run)?, variance.reshape(norm.variance.shape(), run)?);
    let updated = |running: &Value, current: &Value| {
        let past = running.clone().cast(current.element(), run)?.mul(momentum, run)?;
        past.add(current.clone().mul(1.0 - momentum, run)?, run)?.cast(running.element(), run)
    };
    let statistics = [
        updated(&norm.mean, &mean),
        updated(&norm.variance, &variance),
        mean.clone().cast(norm.mean.element(), run),
        variance.clone().cast(norm.variance.element(), run),
    ];
    let norm = NormWeights { mean: mean.full(mean.shape(), 0.0, run)?, variance, ..norm };
    let y = batch_norm(BatchNorm { x: centred, norm, spatial }, run)?;
    [y.cast(element, run)].into_iter().chain(statistics).collect()
}

/// `x` less its mean along `axes`, that mean, and the variance, in the widened type.
fn moments(x: Value, axes: &[usize], run: &Run) -> Result<(Value, Value, Value)> {
    let x = x.widened(run)?;
    let [mean, variance] = x.clone().moments(axes, run)?;
    Ok((x.sub(&mean, run)?, mean, variance))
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
    run: &Run,
    find: impl FnOnce(Value) -> Result<Vec<Value>>,
) -> Result<Value> {
    x.expect_float()?;
    let (element, x) = (x.element(), x.cast(working.widened(), run)?);
    let [mean, factor, shift] = unpack(find(x.clone())?)?;
    x.sub(mean, run)?.mul(factor, run)?.add(shift, run)?.cast(element, run)
}

/// The terms of [`normalized`], from the mean and the variance that go with each channel of each
/// sample.
fn norm_terms(
    [mean, variance]: [Value; 2],
    scale: Value,
    bias: Value,
    epsilon: f64,
    run: &Run,
) -> Result<Vec<Value>> {
    let scaling = ScaleChannels { x: mean.clone(), factor: scale, shift: bias, spatial: true };
    let [scale, shift] = unpack(scale_channels_terms(scaling, run)?)?;
    Ok(vec![mean, scale.div(sqrt(variance.add(epsilon, run)?, run)?, run)?, shift])
}

fn channel_moments(x: Value, run: &Run) -> Result<[Value; 2]> {
    let spatial = Vec::from_iter(2..x.rank());
    x.moments(&spatial, run)
}

pub fn instance_norm(call: InstanceNorm<Value>, run: &Run) -> Result<Value> {
    let InstanceNorm { x, scale, bias, epsilon } = call;
    let element = x.element();
    normalized(x, element, run, |x| {
        instance_norm_terms(InstanceNorm { x, scale, bias, epsilon }, run)
    })
}

pub fn instance_norm_terms(call: InstanceNorm<Value>, run: &Run) -> Result<Vec<Value>> {
    let InstanceNorm { x, scale, bias, epsilon } = call;
    leading_sizes(&x)?;
    norm_terms(channel_moments(x, run)?, scale, bias, epsilon, run)
}

/// `scale` and `bias` have a number for each channel or, with `scales_groups`, for each group.
pub fn group_norm(call: GroupNorm<Value>, run: &Run) -> Result<Value> {
    let working = call.stash.unwrap_or(call.x.element());
    normalized(call.x, working, run, |x| group_norm_terms(GroupNorm { x, ..call }, run))
}

/// A group's moments follow from those of its channels, which need no particular layout.
pub fn group_norm_terms(call: GroupNorm<Value>, run: &Run) -> Result<Vec<Value>> {
    let GroupNorm { x, mut scale, mut bias, groups, epsilon, scales_groups, .. } = call;
    let (batch, channels) = leading_sizes(&x)?;
    ensure!(
        groups > 0 && channels.is_multiple_of(groups),
        "{channels} channels do not make {groups} equal groups"
    );
    let ([mean, variance], grouped) =
        (channel_moments(x, run)?, [batch, groups, channels / groups]);
    let shape = mean.shape().to_vec();
    let [mean, between] = mean.reshape(&grouped, run)?.moments(&[2], run)?;
    let variance = variance.reshape(&grouped, run)?.mean(&[2], run)?.add(between, run)?;
    if scales_groups {
        let per_channel = |operand: Value| {
            ensure!(
                operand.shape() == [groups],
                "expected shape [{groups}], found {:?}",
                operand.shape()
            );
            operand.along(0, 2, run)?.expand(&grouped[1..], run)?.reshape(&[channels], run)
        };
        (scale, bias) = (per_channel(scale)?, per_channel(bias)?);
    }
    let spread = |moment: Value| moment.expand(&grouped, run)?.reshape(&shape, run);
    norm_terms([spread(mean)?, spread(variance)?], scale, bias, epsilon, run)
}

/// Divides by `(bias + alpha / size * sum) ^ beta`, where the sum is that of the squares in `size`
/// nearby channels.
pub fn lrn(Lrn { x, size, alpha, beta, bias }: Lrn<Value>, run: &Run) -> Result<Value> {
    let ((_, channels), element, x) = (leading_sizes(&x)?, x.element(), x.widened(run)?);
    if x.count() == 0 {
        return x.cast(element, run);
    }
    let [before, after] =
        [size.saturating_sub(1) / 2, size / 2].map(|reach| reach.min(channels - 1));
    let squares = x.clone().mul(&x, run)?.pad_axis(1, before, after, &x.scalar(0.0, run)?, run)?;
    let shifted = |offset| squares.clone().narrow(1, offset, channels, run);
    let sum =
        (1..=before + after).try_fold(shifted(0)?, |sum, offset| sum.add(shifted(offset)?, run))?;
    let base = sum.mul(alpha / size as f64, run)?.add(bias, run)?;
    // Nearly every model has this exponent, and roots are far cheaper than powers.
    let divisor = if beta == 0.75 {
        let root = sqrt(base, run)?;
        sqrt(root.clone(), run)?.mul(root, run)?
    } else {
        pow(Pair { a: base, b: x.scalar(beta, run)? }, run)?
    };
    x.div(divisor, run)?.cast(element, run)
}

/// Divides by the L2 norm if `is_euclidean`, or else by the L1 norm. Zeros stay zeros.
pub fn lp_normalization(call: LpNormalization<Value>, run: &Run) -> Result<Value> {
    let LpNormalization { x, axis, is_euclidean } = call;
    x.expect_float()?;
    let (element, axis, x) = (x.element(), x.axis(axis)?, x.widened(run)?);
    let reduction = if is_euclidean { Reduction::SumSquare } else { Reduction::L1 };
    let total = reduce_axes(x.clone(), reduction, &[axis], run)?;
    // Before the root, which has no gradient at zero.
    let total = total.clone().equal(0.0, run)?.choose(1.0, total, run)?;
    x.div(if is_euclidean { sqrt(total, run)? } else { total }, run)?.cast(element, run)
}

/// No axes mean all of them.
pub fn mean_variance_normalization(
    call: MeanVarianceNormalization<Value>,
    run: &Run,
) -> Result<Value> {
    let MeanVarianceNormalization { x, axes, epsilon, divides } = call;
    x.expect_float()?;
    let axes = if axes.is_empty() { (0..x.rank()).collect() } else { axes_of(&axes, x.rank())? };
    let (element, (centred, _, variance)) = (x.element(), moments(x, &axes, run)?);
    if divides { centred.div(sqrt(variance, run)?.add(epsilon, run)?, run)? } else { centred }
        .cast(element, run)
}
