//! Operators that cut tensors up and put them together.

use crate::ops::prelude::*;

/// As in ONNX Runtime, an input that adds nothing along the axis may have any other sizes. A Loop of
/// no turns gives such a tensor.
pub fn concat(Concat { mut inputs, axis }: Concat<Value>, run: &Run) -> Result<Value> {
    let rank = inputs.first().map_or(0, Value::rank);
    let axis = axis_of(axis, rank)?;
    let adds_nothing = |x: &Value| x.rank() == rank && x.shape()[axis] == 0;
    if let Some(leader) = inputs.iter().find(|x| !adds_nothing(x)).or(inputs.first()).cloned()
        && leader.rank() == rank
    {
        for x in inputs.iter_mut().filter(|x| adds_nothing(x)) {
            *x = x.empty(&resized(leader.shape(), axis, 0), run)?;
        }
    }
    Value::concat(inputs, axis, run)
}

/// Without `lengths`, the parts are equal but for a smaller last one.
pub fn split(Split { x, lengths, axis, count }: Split<Value>, run: &Run) -> Result<Vec<Value>> {
    let axis = x.axis(axis)?;
    let size = x.shape()[axis];
    let lengths = match lengths.filter(|lengths| lengths.count() > 0) {
        Some(lengths) => lengths.cast(Element::I64, run)?.sizes(run)?,
        None => even_parts(size, count).collect(),
    };
    ensure!(lengths.len() == count, "expected {count} lengths, found {lengths:?}");
    split_into(x, axis, &lengths, run)
}

pub(crate) fn split_into(
    x: Value,
    axis: usize,
    lengths: &[usize],
    run: &Run,
) -> Result<Vec<Value>> {
    let (size, total) =
        (x.shape()[axis], lengths.iter().try_fold(0usize, |total, &len| total.checked_add(len)));
    ensure!(total == Some(size), "the lengths {lengths:?} do not add up to {size}");
    let mut end = 0;
    let part = |&len: &usize| {
        end += len;
        x.clone().narrow(axis, end - len, len, run)
    };
    lengths.iter().map(part).collect()
}

pub fn gather(Gather { x, indices, axis }: Gather<Value>, run: &Run) -> Result<Value> {
    let axis = x.axis(axis)?;
    let shape = joined(&[&x.shape()[..axis], indices.shape(), &x.shape()[axis + 1..]]);
    x.select(axis, indices, run)?.reshape(&shape, run)
}

pub fn slice(Slice { x, starts, ends, axes, steps }: Slice<Value>, run: &Run) -> Result<Value> {
    let starts = starts.borrowed_ints(run)?;
    let ends = ends.borrowed_ints(run)?;
    let axes = axes.as_ref().map(|axes| axes.borrowed_ints(run)).transpose()?;
    let steps = steps.as_ref().map(|steps| steps.borrowed_ints(run)).transpose()?;
    let strides = sliced(x.shape(), [&starts, &ends], axes.as_deref(), steps.as_deref())?;
    x.slice(&strides, run)
}
