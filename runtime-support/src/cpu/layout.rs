//! Views and copies, for every element type.

use core::ops::AddAssign;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::prelude::*;
use super::tensor::{layout, wrap};
use super::view::flex;

/// Flex copies whatever is not row-major; most reshapes of a transposed tensor need no copy.
pub fn reshape(x: &Value, shape: &[usize]) -> Option<Value> {
    let (view, tensor) = (View::of(x)?, flex(x)?);
    let Some(strides) = view.strides_as(shape) else {
        let (before, after) = copy_orders(&view, shape);
        let strides = strides_in_order(shape, &after);
        return view.copy_in(&before).into_value(x, x.element(), shape, &strides);
    };
    ran("reshape_as_view");
    let layout = layout(shape, &strides, tensor.layout().start_offset());
    Some(wrap(tensor.clone().with_layout(layout), x, x.element(), shape))
}

/// The order in which to copy the axes for a reshape, and that of the new axes. It is row-major,
/// unless the reshape only merges the channels of channels-last images, as a channel shuffle does.
fn copy_orders(view: &View, shape: &[usize]) -> (Vec<usize>, Vec<usize>) {
    let rank = view.shape.len();
    let merges_channels = shape.len() == 4
        && rank > 4
        && view.shape[0] == shape[0]
        && view.shape.ends_with(&shape[2..]);
    if merges_channels && (1..rank - 2).any(|axis| view.shape[axis] > 1 && view.strides[axis] == 1)
    {
        let channels_last = [0, rank - 2, rank - 1].into_iter().chain(1..rank - 2);
        return (channels_last.collect(), vec![0, 2, 3, 1]);
    }
    ((0..rank).collect(), (0..shape.len()).collect())
}

/// A row-major copy of a transposed tensor, such as a convolution's result. Flex would make it
/// element by element.
pub fn untransposed(x: &Value) -> Option<Value> {
    let view = matches!(x.storage(), Storage::Device(_)).then(|| View::of(x))??;
    let innermost = view.shape.iter().rposition(|&size| size > 1)?;
    let copy = (view.strides[innermost] > 1).then(|| view.copy_in(&Vec::from_iter(0..x.rank())))?;
    ran("untransposed");
    copy.into_dense(x, x.element(), x.shape())
}

/// A copy of a view that leaves more than a fifth of its memory unused.
pub fn compacted(x: &Value) -> Option<Value> {
    let tensor = matches!(x.storage(), Storage::Device(_)).then(|| flex(x))??;
    let needed = x.count() * tensor.dtype().size();
    let view = (tensor.bytes().len() > needed + needed / 4).then(|| View::of(x))??;
    let order = view.order();
    ran("compacted");
    view.copy_in(&order).into_value(x, x.element(), x.shape(), &strides_in_order(x.shape(), &order))
}

pub fn concat(parts: &[Value], axis: usize, shape: &[usize]) -> Result<Value> {
    let views: Vec<_> = parts.iter().map(View::of_numbers).collect::<Result<_>>()?;
    let largest = views.iter().max_by_key(|view| view.count()).unwrap_or(&views[0]);
    let (size, strides) = (largest.element_size, strides_in_order(shape, &largest.order()));
    let mut out = Buffer::new(shape.iter().product::<usize>() * size);
    let mut start = 0;
    for view in &views {
        let place = &mut out.as_mut()[start * strides[axis] * size..];
        kernels::copy_strided(size, view.shape, view.bytes, &view.strides, place, &strides);
        start += view.shape[axis];
    }
    out.into_numbers(&parts[0], parts[0].element(), shape, &strides)
}

/// Replaces the rows `targets` of a matrix by those of `updates`, or `adds` these, which are then
/// floats.
pub fn update_rows(mut x: Value, targets: &[usize], updates: &Value, adds: bool) -> Result<Value> {
    fn add<T: Pod + AddAssign>(sums: &mut [u8], terms: &[u8]) {
        cast_slice_mut::<_, T>(sums)
            .iter_mut()
            .zip(cast_slice(terms))
            .for_each(|(sum, &term)| *sum += term);
    }
    let (element, rows) = (x.element(), View::of_numbers(updates)?.row_major());
    let join = match element {
        _ if !adds => <[u8]>::copy_from_slice,
        Element::F64 => add::<f64>,
        _ => add::<f32>,
    };
    let len = rows.bytes().len() / targets.len();
    let update = |matrix: &mut [u8]| {
        for (target, row) in targets.iter().zip(rows.bytes().chunks_exact(len)) {
            join(&mut matrix[target * len..][..len], row);
        }
    };
    if View::of_numbers(&x)?.is_dense_in(&[0, 1])
        && let Some(floats) = floats_mut(&mut x)
    {
        update(cast_slice_mut(floats));
        return Ok(x);
    }
    let mut copy = View::of_numbers(&x)?.copy_in(&[0, 1]);
    update(copy.as_mut());
    copy.into_numbers(&x, element, x.shape(), &strides_of(x.shape()))
}
