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

pub fn reshape(call: Reshape<Value>, run: &Run) -> Result<Value> {
    let shape = reshaped(&call, run)?;
    call.x.reshape(&shape, run)
}

/// The shape that [`reshape`] gives.
pub(crate) fn reshaped(
    Reshape { x, target, allow_zero }: &Reshape<Value>,
    run: &Run,
) -> Result<Dims> {
    Ok(apply_target(x.shape(), &target.borrowed_ints(run)?, *allow_zero)?)
}

pub fn flatten(Flatten { x, axis }: Flatten<Value>, run: &Run) -> Result<Value> {
    let shape = flattened(x.shape(), axis)?;
    x.reshape(&shape, run)
}

pub fn squeeze(Squeeze { x, axes }: Squeeze<Value>, run: &Run) -> Result<Value> {
    let listed = axes.as_ref().map(|axes| axes.borrowed_ints(run)).transpose()?.unwrap_or_default();
    let shape = squeezed(x.shape(), &listed)?;
    x.reshape(&shape, run)
}

pub fn unsqueeze(Unsqueeze { x, axes }: Unsqueeze<Value>, run: &Run) -> Result<Value> {
    let shape = unsqueezed(x.shape(), &axes.borrowed_ints(run)?)?;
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
