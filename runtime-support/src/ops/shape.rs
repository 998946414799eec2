//! Operators that read or change a tensor's shape, and keep its elements.

use crate::ops::prelude::*;

pub fn identity(x: Value, _: &Run) -> Result<Value> {
    Ok(x)
}

pub fn shape(Shape { x, start, end }: Shape<Value>, run: &Run) -> Result<Value> {
    let range = clamped(start, x.rank())..clamped(end.unwrap_or(i64::MAX), x.rank());
    x.vector(x.shape().get(range).unwrap_or_default().iter().copied(), run)
}

pub fn size(x: Value, run: &Run) -> Result<Value> {
    x.new_tensor(Element::I64, &[], vec![x.count() as i64], run)
}

/// In `target`, -1 takes what is left over, and 0 copies the input's size unless `allow_zero`.
pub fn reshape(call: Reshape<Value>, run: &Run) -> Result<Value> {
    let shape = reshaped(&call, run)?;
    call.x.reshape(&shape, run)
}

/// The shape that [`reshape`] gives.
pub(crate) fn reshaped(
    Reshape { x, target, allow_zero }: &Reshape<Value>,
    run: &Run,
) -> Result<Dims> {
    apply_target(x.shape(), &target.borrowed_ints(run)?, *allow_zero)
}

pub(super) fn apply_target(from: &[usize], target: &[i64], allow_zero: bool) -> Result<Dims> {
    let count: usize = from.iter().product();
    let impossible = || error!("cannot reshape {from:?} to {target:?}");
    let open = target.iter().position(|&size| size == -1);
    let size = |(axis, &size): (usize, &i64)| match size {
        _ if Some(axis) == open => Some(1),
        0 if !allow_zero => from.get(axis).copied(),
        _ => usize::try_from(size).ok(),
    };
    let mut shape: Dims =
        target.iter().enumerate().map(size).collect::<Option<_>>().ok_or_else(impossible)?;
    if let Some(open) = open {
        // Among empty tensors, ONNX Runtime lets the sizes other than zero decide.
        let nonzero = |shape: &[usize]| shape.iter().filter(|&&size| size != 0).product::<usize>();
        shape[open] = match count_of(&shape)? {
            0 => nonzero(from) / nonzero(&shape),
            rest => count / rest,
        };
    }
    if count_of(&shape)? != count {
        return Err(impossible());
    }
    Ok(shape)
}

pub fn flatten(Flatten { x, axis }: Flatten<Value>, run: &Run) -> Result<Value> {
    let (outer, inner) =
        x.shape().split_at(if axis == x.rank() as i64 { x.rank() } else { x.axis(axis)? });
    let shape = [outer.iter().product(), inner.iter().product()];
    x.reshape(&shape, run)
}

pub fn squeeze(Squeeze { x, axes }: Squeeze<Value>, run: &Run) -> Result<Value> {
    let listed = axes.as_ref().map(|axes| axes.borrowed_ints(run)).transpose()?.unwrap_or_default();
    let mut axes = listed.iter().map(|&axis| x.axis(axis)).collect::<Result<Dims>>()?;
    ensure!(
        axes.iter().all(|&axis| x.shape()[axis] == 1),
        "cannot squeeze the axes {listed:?} of {:?}",
        x.shape()
    );
    if axes.is_empty() {
        axes = (0..x.rank()).filter(|&axis| x.shape()[axis] == 1).collect();
    }
    without_axes(x, &axes, run)
}

pub fn unsqueeze(Unsqueeze { x, axes }: Unsqueeze<Value>, run: &Run) -> Result<Value> {
    let mut axes = axes_of(&axes.borrowed_ints(run)?, x.rank() + axes.count())?;
    axes.sort_unstable();
    let mut shape = Dims::from_slice(x.shape());
    axes.into_iter().for_each(|axis| shape.insert(axis, 1));
    x.reshape(&shape, run)
}

pub fn transpose(Transpose { x, order }: Transpose<Value>, run: &Run) -> Result<Value> {
    let order = order
        .map_or_else(|| Ok((0..x.rank()).rev().collect()), |order| axes_of(&order, x.rank()))?;
    x.permute(&order, run)
}

/// Unlike Burn's, it broadcasts both ways.
pub fn expand(Expand { x, shape }: Expand<Value>, run: &Run) -> Result<Value> {
    let shape = broadcast(x.shape(), &shape.sizes(run)?)?;
    x.expand(&shape, run)
}

/// Checks the rank that the option `outputs` states.
pub fn expect_rank(ExpectRank { x, rank }: ExpectRank<Value>, _: &Run) -> Result<Value> {
    ensure!(x.rank() == rank && x.is_tensor(), "expected rank {rank}, found {x:?}");
    Ok(x)
}
