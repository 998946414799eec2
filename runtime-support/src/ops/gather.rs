//! Operators that read the elements at given indices.

use crate::ops::prelude::*;

pub fn gather_elements(call: GatherElements<Value>, run: &Run) -> Result<Value> {
    let axis = call.x.axis(call.axis)?;
    call.x.gather_elements(call.indices, axis, run)
}

/// `x` as a matrix whose rows hold the axes from `axis` on.
pub(super) fn as_rows(x: Value, axis: usize, run: &Run) -> Result<Value> {
    flatten(Flatten { x, axis: axis as i64 }, run)
}

/// The slices that tuples of indices name, as rows of a matrix.
pub(super) struct Slices {
    /// How many of the operand's axes lie down the matrix.
    pub axes: usize,
    pub rows: Value,
    /// The shape of all the slices together.
    pub shape: Vec<usize>,
}

impl Slices {
    pub fn of(x: &Value, indices: Value, batch_dims: usize, run: &Run) -> Result<Self> {
        let misfit = || error!("indices of shape {:?} do not fit {:?}", indices.shape(), x.shape());
        let (&depth, tuples) = indices.shape().split_last().ok_or_else(misfit)?;
        let (batch, rest) = x.shape().split_at_checked(batch_dims).ok_or_else(misfit)?;
        let (indexed, slice) = rest.split_at_checked(depth).ok_or_else(misfit)?;
        let each = tuples.strip_prefix(batch).ok_or_else(misfit)?;

        let grid = [checked_count(batch)?, checked_count(each)?, 1];
        let mut rows = x.vector(0..grid[0], run)?.along(0, 3, run)?;
        let columns = indices.clone().reshape(&[grid[0], grid[1], depth], run)?;
        for (column, &size) in indexed.iter().enumerate() {
            rows = rows.mul(size as f64, run)?.add(
                columns.clone().narrow(2, column, 1, run)?.counted_from_front(size, run)?,
                run,
            )?;
        }
        let shape = [tuples, slice].concat();
        Ok(Self { axes: batch_dims + depth, rows: rows.expand(&grid, run)?, shape })
    }
}

pub fn gather_nd(GatherNd { x, indices, batch_dims }: GatherNd<Value>, run: &Run) -> Result<Value> {
    let Slices { axes, rows, shape } = Slices::of(&x, indices, batch_dims, run)?;
    checked_count(&shape)?;
    if let Some(y) = offer!(fused::take_slices(&x, axes, &rows, &shape), run) {
        return Ok(y);
    }
    as_rows(x, axes, run)?.select_in_range(0, rows, run)?.reshape(&shape, run)
}

/// A condition may be shorter than the axis. Without an axis, `x` is flattened.
pub fn compress(Compress { x, condition, axis }: Compress<Value>, run: &Run) -> Result<Value> {
    condition.expect_element(Element::Bool)?;
    condition.dims::<1>()?;
    let (x, axis) = axis_or_flattened(x, axis, run)?;
    let chosen = condition.nonzero_offsets(run)?;
    chosen.iter().try_for_each(|&index| index_of(index as i64, x.shape()[axis]).map(drop))?;
    x.take(axis, &chosen, run)
}

/// `x` and one of its axes, or else its elements as a vector and the axis of that.
pub(super) fn axis_or_flattened(x: Value, axis: Option<i64>, run: &Run) -> Result<(Value, usize)> {
    let count = x.count();
    match axis {
        Some(axis) => x.axis(axis).map(|axis| (x, axis)),
        None => Ok((x.reshape(&[count], run)?, 0)),
    }
}

/// An index out of range marks no class. Unless it `wraps`, that includes every negative one.
pub fn one_hot(
    OneHot { indices, depth, values, axis, wraps }: OneHot<Value>,
    run: &Run,
) -> Result<Value> {
    depth.expect_one_element()?;
    ensure!(
        values.shape() == [2],
        "expected an off and an on value, found shape {:?}",
        values.shape()
    );
    let (depth, rank) =
        (checked_count(&depth.cast(Element::I64, run)?.sizes(run)?)?, indices.rank() + 1);
    let (axis, mut shape) = (axis_of(axis, rank)?, indices.shape().to_vec());
    shape.insert(axis, 1);
    checked_count(&resized(&shape, axis, depth))?;

    let mut indices = indices.cast(Element::I64, run)?.reshape(&shape, run)?;
    if wraps {
        indices = indices
            .clone()
            .less(0.0, run)?
            .choose(depth as f64, indices.scalar(0.0, run)?, run)?
            .add(indices, run)?;
    }
    let classes = indices.vector(0..depth, run)?.along(axis, rank, run)?;
    indices.equal(classes, run)?.choose(
        values.clone().narrow(0, 1, 1, run)?,
        values.narrow(0, 0, 1, run)?,
        run,
    )
}
