//! Copies, for every element type.

use core::ops::Range;

use super::prelude::*;

/// A row-major copy of a view that is not, such as a convolution's result. Flex would make it element
/// by element. A growing cache stays where it is, so that a look at a state costs nothing.
pub fn untransposed(x: &Value, run: &Run) -> Option<Value> {
    let Storage::Cpu(tensor) = x.storage() else { return None };
    let view = View::new(tensor, x.shape());
    let order = all_axes(x.rank());
    if view.is_dense_in(&order) || tensor.grown_prefix(x.shape()).is_some() {
        return None;
    }
    run.note("untransposed", None);
    Some(view.copy_in(&order, run).ok()?.into_dense(x, x.element(), x.shape()))
}

/// A copy of a view that leaves more than a fifth of its memory unused.
pub fn compacted(x: &Value, run: &Run) -> Option<Value> {
    let Storage::Cpu(tensor) = x.storage() else { return None };
    let needed = x.count() * tensor.element_size;
    if tensor.memory.bytes().len() <= needed + needed / 4 {
        return None;
    }
    let view = View::new(tensor, x.shape());
    let order = view.order();
    run.note("compacted", None);
    Some(view.copy_in(&order, run).ok()?.into_ordered(x, x.element(), x.shape(), &order))
}

pub(super) fn views_of<'a>(parts: &'a [Value], run: &Run) -> Result<SmallVec<[View<'a>; 3]>> {
    parts.iter().map(|part| View::of_numbers(part, run)).collect()
}

/// Copies the views into `out`, one after another along `axis`.
pub(super) fn join(views: &[View], axis: usize, out: &mut [u8], strides: &[usize], run: &Run) {
    let mut start = 0;
    for view in views {
        view.copy_to(&mut out[start * strides[axis] * view.element_size..], strides, run);
        start += view.shape[axis];
    }
}

pub fn concat(parts: &[Value], axis: usize, shape: &[usize], run: &Run) -> Result<Value> {
    let views = views_of(parts, run)?;
    let largest = views.iter().max_by_key(|view| view.count()).unwrap_or(&views[0]);
    let strides = strides_in_order(shape, &largest.order());
    let mut out = Buffer::for_elements(largest.element_size, shape, run)?;
    join(&views, axis, out.as_mut(), &strides, run);
    Ok(out.into_strided(&parts[0], parts[0].element(), shape, strides))
}

/// `x` with the scalar `filler` around it. It starts at `starts` in a result of `shape`.
pub fn pad(
    x: &Value,
    starts: &[usize],
    filler: &Value,
    shape: &[usize],
    run: &Run,
) -> Offer<Value> {
    require_off_host(x)?;
    let view = View::of(x, run)?;
    let filler = View::of(filler, run)?.bytes;
    let size = view.element_size;
    let order = view.order();
    let strides = strides_in_order(shape, &order);
    let mut out = Buffer::for_elements(size, shape, run)?;
    // Going inwards, the two slabs of padding along each axis are filled, and the rest shrinks.
    let mut rest = Dims::from_slice(shape);
    let mut first = 0;
    for axis in order {
        let end = starts[axis] + view.shape[axis];
        for side in [0..starts[axis], end..shape[axis]].into_iter().filter(|side| !side.is_empty())
        {
            let slab = resized(&rest, axis, side.len());
            let still = Dims::from_elem(0, shape.len());
            let place = &mut out.as_mut()[(first + side.start * strides[axis]) * size..];
            View { bytes: filler, element_size: size, shape: &slab, strides: still }
                .copy_to(place, &strides, run);
        }
        rest[axis] = view.shape[axis];
        first += starts[axis] * strides[axis];
    }
    view.copy_to(&mut out.as_mut()[first * size..], &strides, run);
    Ok(out.into_strided(x, x.element(), shape, strides))
}

/// A stack of matrices with zeros in each row outside the range of columns that is `kept`.
pub fn keep_columns(
    x: &Value,
    kept: &(dyn Fn(usize) -> Range<usize> + Sync),
    run: &Run,
) -> Offer<Value> {
    require_off_host(x)?;
    let &[height, width] = x.shape().last_chunk().or_decline(MISFIT)?;
    let elements = Dense::of(x, run)?;
    let size = x.element().size_on_cpu();
    let mut out = Buffer::new(elements.bytes().len(), run)?;
    fill_rows(out.as_mut::<u8>(), width * size, width, run, &|rows, out| {
        let from = elements.bytes()[rows.start * width * size..].chunks_exact(width * size);
        let numbers = (0..height).cycle().skip(rows.start % height);
        for ((out, from), row) in out.chunks_exact_mut(width * size).zip(from).zip(numbers) {
            let Range { start, end } = kept(row);
            out[..start * size].fill(0);
            out[start * size..end * size].copy_from_slice(&from[start * size..end * size]);
            out[end * size..].fill(0);
        }
    });
    Ok(out.into_dense(x, x.element(), x.shape()))
}
