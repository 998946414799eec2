//! Other views of the same memory, for every element type. The operands are checked and not empty.

use super::prelude::*;
use super::view::tensor;

/// `x` in `shape`, by these `strides` from `skipped` elements on.
fn viewed(x: Value, shape: &[usize], strides: Dims, skipped: usize, run: &Run) -> Result<Value> {
    let mut tensor = tensor(&x, run)?.clone();
    tensor.strides = strides;
    tensor.offset += skipped;
    Ok(x.replaced(shape, Storage::Cpu(tensor)))
}

/// Most reshapes of a transposed tensor need no copy either.
pub fn reshape(x: Value, shape: &[usize], run: &Run) -> Result<Value> {
    let view = View::of_numbers(&x, run)?;
    let Some(strides) = view.strides_as(shape) else {
        let (before, after) = copy_orders(&view, shape);
        run.note("reshape_as_view", Some("the elements are not evenly spaced in the new shape"));
        return Ok(view.copy_in(&before, run)?.into_ordered(&x, x.element(), shape, &after));
    };
    drop(view);
    run.note("reshape_as_view", None);
    viewed(x, shape, strides, 0, run)
}

/// The order in which to copy the axes for a reshape, and that of the new axes. It is row-major,
/// unless the reshape only merges the channels of channels-last images, as a channel shuffle does.
fn copy_orders(view: &View, shape: &[usize]) -> (Dims, Dims) {
    let rank = view.shape.len();
    let merges_channels = shape.len() == 4
        && rank > 4
        && view.shape[0] == shape[0]
        && view.shape.ends_with(&shape[2..]);
    let longest = (1..rank.saturating_sub(2)).max_by_key(|&axis| view.shape[axis]);
    if merges_channels && longest.is_some_and(|axis| view.strides[axis] < view.strides[rank - 1]) {
        let channels_last = [0, rank - 2, rank - 1].into_iter().chain(1..rank - 2);
        return (channels_last.collect(), Dims::from_slice(&[0, 2, 3, 1]));
    }
    (all_axes(rank), all_axes(shape.len()))
}

pub fn permute(x: Value, order: &[usize], shape: &[usize], run: &Run) -> Result<Value> {
    let own = View::of_numbers(&x, run)?.strides;
    viewed(x, shape, order.iter().map(|&axis| own[axis]).collect(), 0, run)
}

/// `x` has the rank of `shape`.
pub fn expand(x: Value, shape: &[usize], run: &Run) -> Result<Value> {
    let own = View::of_numbers(&x, run)?.strides;
    let stride = |axis: usize| if x.shape()[axis] == shape[axis] { own[axis] } else { 0 };
    let strides = (0..shape.len()).map(stride).collect();
    viewed(x, shape, strides, 0, run)
}

/// No step is negative.
pub fn slice(x: Value, along: &[Stride], shape: &[usize], run: &Run) -> Result<Value> {
    let mut strides = View::of_numbers(&x, run)?.strides;
    let mut skipped = 0;
    for (stride, &Stride { start, len, step }) in strides.iter_mut().zip(along) {
        skipped += start * *stride;
        if len > 1 {
            *stride *= step as usize;
        }
    }
    viewed(x, shape, strides, skipped, run)
}

/// Whether a view shows the same elements at each index of an axis.
pub fn repeats_along(x: &Value, axis: usize, run: &Run) -> bool {
    View::of(x, run).is_ok_and(|view| view.strides[axis] == 0)
}

/// The axes of a result from the outermost in memory on.
pub fn axis_order(x: &Value, run: &Run) -> Option<Dims> {
    let is_result = matches!(x.storage(), Storage::Cpu(_));
    is_result.then(|| View::of(x, run).ok().map(|view| view.order()))?
}
