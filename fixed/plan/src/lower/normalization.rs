//! Softmax and the norms.

use super::activation::plus;
use super::prelude::*;
use super::reduce::reduced;

/// With `zeroes_hidden_rows`, a row of nothing but minus infinity gives zeros.
pub fn softmax_over(
    plan: &mut Lowering,
    x: &Tensor,
    axes: &[usize],
    zeroes_hidden_rows: bool,
) -> Result<Tensor> {
    let shifted = less_greatest(plan, x, axes, zeroes_hidden_rows)?;
    let powers = plan.stored(&shifted.map(|x| x.unary(Unary::Exp)))?;
    let sums = reduced(plan, &powers, Reduction::Sum, axes)?;
    let sums = if zeroes_hidden_rows { sums.map(|sum| sum.binary(Binary::Max, 1.0)) } else { sums };
    plan.zip([&powers, &sums], |[power, sum]| power / sum)
}

fn less_greatest(
    plan: &mut Lowering,
    x: &Tensor,
    axes: &[usize],
    stays_finite: bool,
) -> Result<Tensor> {
    let x = plan.reusable(x)?;
    let greatest = reduced(plan, &x, Reduction::Max, axes)?;
    let greatest =
        if stays_finite { greatest.map(|it| it.binary(Binary::Max, f32::MIN)) } else { greatest };
    let greatest = plan.stored(&greatest)?;
    plan.zip([&x, &greatest], |[x, greatest]| x - greatest)
}

pub fn softmax(
    plan: &mut Lowering,
    &AlongAxis { x, axis, joins_later_axes }: &AlongAxis<Id>,
    is_logarithm: bool,
) -> Result<Tensor> {
    let x = plan.get_floats(x)?;
    let first = axis_of(axis, x.rank())?;
    let axes = Dims::from_iter(first..if joins_later_axes { x.rank() } else { first + 1 });
    if !is_logarithm {
        return softmax_over(plan, &x, &axes, false);
    }
    let shifted = less_greatest(plan, &x, &axes, false)?;
    let logarithm = reduced(plan, &shifted.map(|x| x.unary(Unary::Exp)), Reduction::LogSum, &axes)?;
    plan.zip([&shifted, &logarithm], |[x, logarithm]| x - logarithm)
}

fn inverse_root(variance: Formula, epsilon: f64) -> Formula {
    (variance + epsilon as f32).unary(Unary::Sqrt).unary(Unary::Reciprocal)
}

/// Over the axes from `first` on. The variance takes a pass of its own, so that nothing cancels.
fn standardized(
    plan: &mut Lowering,
    x: &Tensor,
    first: usize,
    epsilon: f64,
    is_centred: bool,
) -> Result<Tensor> {
    let axes = Dims::from_iter(first..x.rank());
    let mut x = plan.reusable(x)?;
    if is_centred {
        // Around its first element, the mean of a row that hardly varies is exact.
        let pivot = axes
            .iter()
            .try_fold(x.clone(), |x, &axis| x.narrowed(axis, 0, x.shape()[axis].min(1)))?;
        let deviations = plan.zip([&x, &pivot], |[x, pivot]| x - pivot)?;
        let mean = reduced(plan, &deviations, Reduction::Mean, &axes)?;
        let mean = plan.zip([&mean, &pivot], |[mean, pivot]| mean + pivot)?;
        let mean = plan.stored(&mean)?;
        x = plan.zip([&x, &mean], |[x, mean]| x - mean)?;
    }
    let variance = reduced(plan, &x.map(|x| x.unary(Unary::Square)), Reduction::Mean, &axes)?;
    plan.zip([&x, &variance.map(|it| inverse_root(it, epsilon))], |[x, factor]| x * factor)
}

fn scaled(plan: &mut Lowering, x: &Tensor, scale: &Tensor, bias: Option<Tensor>) -> Result<Tensor> {
    let y = plan.zip([x, scale], |[x, scale]| x * scale)?;
    y.expect_shape(&x.shape())?;
    plus(plan, &y, bias)
}

pub fn layer_norm(
    plan: &mut Lowering,
    &LayerNorm { x, scale, bias, axis, epsilon }: &LayerNorm<Id>,
) -> Result<Tensor> {
    let [x, scale] = plan.all([x, scale])?;
    let y = standardized(plan, &x, axis_of(axis, x.rank())?, epsilon, true)?;
    let bias = plan.optional(bias)?;
    scaled(plan, &y, &scale, bias)
}

pub fn rms_norm(
    plan: &mut Lowering,
    &RmsNorm { x, scale, axis, epsilon }: &RmsNorm<Id>,
) -> Result<Tensor> {
    let [x, scale] = plan.all([x, scale])?;
    let y = standardized(plan, &x, axis_of(axis, x.rank())?, epsilon, false)?;
    scaled(plan, &y, &scale, None)
}

fn per_channel(plan: &mut Lowering, id: Id, x: &Tensor) -> Result<Tensor> {
    plan.get_floats(id)?.along(axis_of(1, x.rank())?, x.rank())
}

pub fn instance_norm(
    plan: &mut Lowering,
    &InstanceNorm { x, scale, bias, epsilon }: &InstanceNorm<Id>,
) -> Result<Tensor> {
    let x = plan.get(x)?;
    let [scale, bias] = [per_channel(plan, scale, &x)?, per_channel(plan, bias, &x)?];
    let y = standardized(plan, &x, 2, epsilon, true)?;
    scaled(plan, &y, &scale, Some(bias))
}

pub fn group_norm(
    plan: &mut Lowering,
    &GroupNorm { x, scale, bias, groups, epsilon, scales_groups, .. }: &GroupNorm<Id>,
) -> Result<Tensor> {
    let x = plan.get(x)?;
    let shape = x.shape();
    let per_group = shape[axis_of(1, x.rank())?] / groups.max(1);
    let grouped = plan.reshaped(&x, &joined(&[&[shape[0], groups, per_group], &shape[2..]]))?;
    let terms =
        joined(&[&[groups, if scales_groups { 1 } else { per_group }], &ones(x.rank() - 2)]);
    let [scale, bias] = plan.all([scale, bias])?;
    let [scale, bias] = [plan.reshaped(&scale, &terms)?, plan.reshaped(&bias, &terms)?];
    let y = standardized(plan, &grouped, 2, epsilon, true)?;
    let y = scaled(plan, &y, &scale, Some(bias))?;
    plan.reshaped(&y, &shape)
}

pub fn batch_norm(
    plan: &mut Lowering,
    BatchNorm { x, norm, spatial }: &BatchNorm<Id>,
) -> Result<Tensor> {
    ensure!(*spatial, "there is no step for statistics of each pixel");
    let x = plan.get_floats(*x)?;
    let [scale, bias, mean, variance] =
        [norm.scale, norm.bias, norm.mean, norm.variance].map(|id| per_channel(plan, id, &x));
    let factor = plan.zip([&scale?, &variance?], |[scale, variance]| {
        scale * inverse_root(variance, norm.epsilon)
    })?;
    let centred = plan.zip([&x, &mean?], |[x, mean]| x - mean)?;
    let factor = plan.reusable(&factor)?;
    scaled(plan, &centred, &factor, Some(bias?))
}

/// A row whose norm is zero stays as it is.
pub fn over_norm(plan: &mut Lowering, x: &Tensor, norm: Reduction, axis: i64) -> Result<Tensor> {
    let x = plan.reusable(x)?;
    let norms = reduced(plan, &x, norm, &[axis_of(axis, x.rank())?])?;
    let norms = plan.stored(&norms)?;
    plan.zip([&x, &norms], |[x, norm]| {
        x / norm.clone().compare(Comparison::Equal, 0.0).select(1.0, norm)
    })
}

pub fn lp_normalization(
    plan: &mut Lowering,
    &LpNormalization { x, axis, is_euclidean }: &LpNormalization<Id>,
) -> Result<Tensor> {
    let x = plan.get(x)?;
    over_norm(plan, &x, if is_euclidean { Reduction::L2 } else { Reduction::L1 }, axis)
}
