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
        None => (0..count)
            .map(|part| size.saturating_sub(part * size.div_ceil(count)).min(size.div_ceil(count)))
            .collect(),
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
    let axes = match &axes {
        Some(axes) => axes_of(&axes.borrowed_ints(run)?, x.rank())?,
        None => (0..starts.len() as i64).map(|axis| x.axis(axis)).collect::<Result<_>>()?,
    };
    let steps = steps.as_ref().map(|steps| steps.borrowed_ints(run)).transpose()?;
    ensure!(
        [ends.len(), axes.len(), steps.as_ref().map_or(starts.len(), |it| it.len())]
            == [starts.len(); 3],
        "starts, ends, axes and steps differ in length"
    );
    let mut strides = Stride::all_of(x.shape());
    for (index, axis) in axes.into_iter().enumerate() {
        let step = steps.as_ref().map_or(1, |steps| steps[index]);
        strides[axis] = stride(starts[index], ends[index], step, x.shape()[axis])?;
    }
    x.slice(&strides, run)
}

fn stride(start: i64, end: i64, step: i64, size: usize) -> Result<Stride> {
    ensure!(step != 0, "a step is zero");
    let (start, distance) = if step > 0 {
        (clamped(start, size), clamped(end, size).saturating_sub(clamped(start, size)))
    } else {
        // Going backwards, the start is an element and the end may be the place before the first.
        let after_start = (clamped(start, size) + 1).min(size);
        // ONNX Runtime takes the greatest integer of either type for "to the end" in both directions.
        let is_open = end == i64::MAX || end == i64::from(i32::MAX);
        let after_end = if is_open || end < -(size as i64) { 0 } else { clamped(end, size) + 1 };
        (after_start.saturating_sub(1), after_start.saturating_sub(after_end))
    };
    let len = (distance as u64).div_ceil(step.unsigned_abs()) as usize;
    Ok(Stride { start, len, step: if len > 1 { step as isize } else { 1 } })
}
