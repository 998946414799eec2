//! Reductions along axes.

use super::prelude::*;

/// The axes stay, with size one. `join` gets the element and the axes that it runs over.
pub fn over(
    plan: &mut Lowering,
    x: &Tensor,
    axes: &[usize],
    join: impl FnOnce(Formula, &[Axis]) -> Formula,
) -> Result<Tensor> {
    let x = plan.without_fold(x)?;
    let shape = Dims::from_iter(
        (0..x.rank()).map(|axis| if axes.contains(&axis) { 1 } else { x.shape()[axis] }),
    );
    Tensor::new(&shape, |at| {
        let mut at = at.to_vec();
        let mut own = Vec::new();
        for axis in (0..x.rank()).filter(|axis| axes.contains(axis)) {
            own.push(Axis::new(x.shape()[axis]));
            at[axis] = own[own.len() - 1].into();
        }
        join(x.at(&at), &own)
    })
}

pub fn reduced(
    plan: &mut Lowering,
    x: &Tensor,
    reduction: Reduction,
    axes: &[usize],
) -> Result<Tensor> {
    use Reduction::*;
    if !matches!(reduction, Max | Min | Prod | Sum) {
        x.expect(Element::F32)?;
    }
    if reduction == LogSumExp {
        let x = plan.reusable(x)?;
        let greatest = reduced(plan, &x, Max, axes)?;
        // An infinite maximum cannot serve as the offset.
        let offset = plan.stored(&greatest)?.map(|it| {
            it.clone().unary(Unary::Abs).compare(Comparison::Equal, f32::INFINITY).select(0.0, it)
        });
        let offset = plan.stored(&offset)?;
        let powers = plan.zip([&x, &offset], |[x, offset]| (x - offset).unary(Unary::Exp))?;
        let logarithm = reduced(plan, &powers, LogSum, axes)?;
        return plan.zip([&logarithm, &offset], |[logarithm, offset]| logarithm + offset);
    }
    let count: usize = axes.iter().map(|&axis| x.shape()[axis]).product();
    over(plan, x, axes, |x, axes| match reduction {
        L1 => x.unary(Unary::Abs).summed(axes, vec![]),
        L2 => x.unary(Unary::Square).summed(axes, vec![]).unary(Unary::Sqrt),
        LogSum | LogSumExp => x.summed(axes, vec![]).unary(Unary::Log),
        Max => x.folded(Binary::Max, axes, vec![]),
        Mean => x.summed(axes, vec![]) / count.max(1) as f32,
        Min => x.folded(Binary::Min, axes, vec![]),
        Prod => x.folded(Binary::Mul, axes, vec![]),
        Sum => x.summed(axes, vec![]),
        SumSquare => x.unary(Unary::Square).summed(axes, vec![]),
    })
}

pub fn without_axes(x: Tensor, axes: &[usize]) -> Tensor {
    let others = (0..x.rank()).filter(|axis| !axes.contains(axis));
    Tensor { axes: others.map(|axis| x.axes[axis]).collect(), value: x.value }
}

pub fn reduce(
    plan: &mut Lowering,
    &Reduce { x, reduction, axes, keep_dims, none_means_none }: &Reduce<Id>,
) -> Result<Tensor> {
    let x = plan.get(x)?;
    let mut axes = axes_of(&plan.optional_ints(axes)?.unwrap_or_default(), x.rank())?;
    if axes.is_empty() && !none_means_none {
        axes = all_axes(x.rank());
    }
    let y = reduced(plan, &x, reduction, &axes)?;
    Ok(if keep_dims { y } else { without_axes(y, &axes) })
}

pub fn global_pool(
    plan: &mut Lowering,
    &GlobalPool { x, reduction }: &GlobalPool<Id>,
) -> Result<Tensor> {
    let x = plan.get(x)?;
    reduced(plan, &x, reduction, &Dims::from_iter(2..x.rank()))
}

/// The position of the first or the `last` extreme, as an `i32`. NaN is the most extreme.
pub fn position_of(
    plan: &mut Lowering,
    x: &Tensor,
    extreme: Reduction,
    axis: usize,
    last: bool,
) -> Result<Tensor> {
    let size = x.shape()[axis];
    ensure!(size > 0, "the axis is empty");
    let x = plan.reusable(x)?;
    let best = reduced(plan, &x, extreme, &[axis])?;
    let is_best = plan.zip([&x, &best], |[x, best]| {
        x.is_number().select(x.compare(Comparison::Equal, best), 1.0)
    })?;
    over(plan, &is_best, &[axis], |is_best, axes| {
        let (join, otherwise) = if last { (Binary::Max, 0) } else { (Binary::Min, size - 1) };
        let [own, otherwise] = [axes[0].into(), otherwise.into()].map(Formula::position);
        is_best.select(own, otherwise).folded(join, axes, vec![])
    })
}

pub fn arg_extreme(
    plan: &mut Lowering,
    &ArgExtreme { x, axis, largest, last, keep_dims }: &ArgExtreme<Id>,
) -> Result<Tensor> {
    let x = plan.get(x)?;
    let axis = axis_of(axis, x.rank())?;
    let extreme = if largest { Reduction::Max } else { Reduction::Min };
    let y = position_of(plan, &x, extreme, axis, last)?.map(|position| position.cast(Element::I64));
    Ok(if keep_dims { y } else { without_axes(y, &[axis]) })
}
