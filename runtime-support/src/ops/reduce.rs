//! Reductions along axes.

use crate::ops::prelude::*;

/// No axes mean all of them, unless `none_means_none`.
pub fn reduce(call: Reduce<Value>, run: &Run) -> Result<Value> {
    let Reduce { x, reduction, axes, keep_dims, none_means_none } = call;
    let mut axes = axes_of(&axes.map_or(Ok(vec![]), |axes| axes.ints(run))?, x.rank())?;
    if axes.is_empty() && !none_means_none {
        axes = (0..x.rank()).collect();
    }
    let y = reduce_axes(x, reduction, &axes, run)?;
    if keep_dims { Ok(y) } else { without_axes(y, &axes, run) }
}

/// Drops axes of size one.
pub(crate) fn without_axes(x: Value, axes: &[usize], run: &Run) -> Result<Value> {
    let remaining: Vec<_> =
        (0..x.rank()).filter(|axis| !axes.contains(axis)).map(|axis| x.shape()[axis]).collect();
    x.reshape(&remaining, run)
}

/// The axes stay, with size one.
pub(crate) fn reduce_axes(
    x: Value,
    reduction: Reduction,
    axes: &[usize],
    run: &Run,
) -> Result<Value> {
    use Reduction::*;
    let (element, sum) = (x.element(), |x: Value| x.fold(Fold::Sum, axes, run));
    let needs_floats = !element.is_float() && matches!(reduction, L2 | LogSum | LogSumExp);
    let x = x.cast(if needs_floats { Element::F64 } else { element.widened() }, run)?;
    let y = match reduction {
        L1 => sum(abs(x, run)?),
        L2 => sqrt(sum(x.clone().mul(x, run)?)?, run),
        LogSum => log(sum(x)?, run),
        LogSumExp => {
            // An infinite maximum cannot serve as the offset.
            let max = x.clone().detach(run)?.fold(Fold::Max, axes, run)?;
            let offset = abs(max.clone(), run)?.equal(f64::INFINITY, run)?.choose(0.0, max, run)?;
            log(sum(exp(x.sub(&offset, run)?, run)?)?, run)?.add(offset, run)
        }
        Max => x.fold(Fold::Max, axes, run),
        // The spec leaves the mean of nothing open, and ONNX Runtime gives zero.
        Mean if x.count() == 0 => sum(x),
        Mean => x.mean(axes, run),
        Min => x.fold(Fold::Min, axes, run),
        Prod => x.fold(Fold::Prod, axes, run),
        Sum => sum(x),
        SumSquare => sum(x.clone().mul(x, run)?),
    };
    y?.cast(element, run)
}
