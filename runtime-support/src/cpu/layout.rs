//! Views and copies, for every element type.

use core::ops::Range;

use super::prelude::*;
use super::tensor::{layout, wrap};
use super::view::flex;

/// Flex copies whatever is not row-major; most reshapes of a transposed tensor need no copy.
pub fn reshape(x: &Value, shape: &[usize], run: &Run) -> Option<Value> {
    let (view, tensor) = (View::of(x, run)?, flex(x, run)?);
    let Some(strides) = view.strides_as(shape) else {
        let (before, after) = copy_orders(&view, shape);
        let strides = strides_in_order(shape, &after);
        return view.copy_in(&before, run).into_value(x, x.element(), shape, &strides);
    };
    run.note("reshape_as_view", None);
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
    let longest = (1..rank.saturating_sub(2)).max_by_key(|&axis| view.shape[axis]);
    if merges_channels && longest.is_some_and(|axis| view.strides[axis] < view.strides[rank - 1]) {
        let channels_last = [0, rank - 2, rank - 1].into_iter().chain(1..rank - 2);
        return (channels_last.collect(), vec![0, 2, 3, 1]);
    }
    ((0..rank).collect(), (0..shape.len()).collect())
}

/// A row-major copy of a view that is not, such as a convolution's result. Flex would make it element
/// by element. A growing cache stays where it is, so that a look at a state costs nothing.
pub fn untransposed(x: &Value, run: &Run) -> Option<Value> {
    let grows = super::growth::has_grown(x);
    let view =
        (matches!(x.storage(), Storage::Device(_)) && !grows).then(|| View::of(x, run))??;
    let order = Vec::from_iter(0..x.rank());
    let copy = (!view.is_dense_in(&order)).then(|| view.copy_in(&order, run))?;
    run.note("untransposed", None);
    copy.into_dense(x, x.element(), x.shape())
}

/// A copy of a view that leaves more than a fifth of its memory unused.
pub fn compacted(x: &Value, run: &Run) -> Option<Value> {
    let tensor = matches!(x.storage(), Storage::Device(_)).then(|| flex(x, run))??;
    let needed = x.count() * tensor.dtype().size();
    let view = (tensor.bytes().len() > needed + needed / 4).then(|| View::of(x, run))??;
    let order = view.order();
    run.note("compacted", None);
    view.copy_in(&order, run).into_value(
        x,
        x.element(),
        x.shape(),
        &strides_in_order(x.shape(), &order),
    )
}

pub fn concat(parts: &[Value], axis: usize, shape: &[usize], run: &Run) -> Result<Value> {
    let views: Vec<_> = parts.iter().map(|x| View::of_numbers(x, run)).collect::<Result<_>>()?;
    let largest = views.iter().max_by_key(|view| view.count()).unwrap_or(&views[0]);
    let (size, strides) = (largest.element_size, strides_in_order(shape, &largest.order()));
    let mut out = Buffer::new(shape.iter().product::<usize>() * size, run);
    let mut start = 0;
    for view in &views {
        let place = &mut out.as_mut()[start * strides[axis] * size..];
        kernels::copy_strided(
            size,
            view.shape,
            view.bytes,
            &view.strides,
            place,
            &strides,
            run.kernels(),
        );
        start += view.shape[axis];
    }
    out.into_numbers(&parts[0], parts[0].element(), shape, &strides)
}

/// `x` with the scalar `filler` around it. It starts at `starts` in a result of `shape`.
pub fn pad(
    x: &Value,
    starts: &[usize],
    filler: &Value,
    shape: &[usize],
    run: &Run,
) -> Option<Value> {
    let (view, filler) = (x.host().is_none().then(|| View::of(x, run))??, View::of(filler, run)?);
    let (size, order) = (view.element_size, view.order());
    let (strides, still) = (strides_in_order(shape, &order), vec![0; shape.len()]);
    let mut out = Buffer::new(shape.iter().product::<usize>() * size, run);
    let (mut inner, mut first) = (shape.to_vec(), 0);
    for axis in order {
        let end = starts[axis] + view.shape[axis];
        for side in [0..starts[axis], end..shape[axis]].into_iter().filter(|side| !side.is_empty())
        {
            let place = &mut out.as_mut()[(first + side.start * strides[axis]) * size..];
            let slab = resized(&inner, axis, side.len());
            kernels::copy_strided(
                size,
                &slab,
                filler.bytes,
                &still,
                place,
                &strides,
                run.kernels(),
            );
        }
        (inner[axis], first) = (view.shape[axis], first + starts[axis] * strides[axis]);
    }
    kernels::copy_strided(
        size,
        view.shape,
        view.bytes,
        &view.strides,
        &mut out.as_mut()[first * size..],
        &strides,
        run.kernels(),
    );
    run.note("pad", None);
    out.into_value(x, x.element(), shape, &strides)
}

/// A stack of matrices with zeros in each row outside the range of columns that is `kept`.
pub fn keep_columns(
    x: &Value,
    run: &Run,
    kept: &(dyn Fn(usize) -> Range<usize> + Sync),
) -> Option<Value> {
    let (view, &[.., height, width]) = (x.host().is_none().then(|| View::of(x, run))??, x.shape())
    else {
        return None;
    };
    let (elements, size) = (view.row_major(run), view.element_size);
    let mut out = Buffer::new(elements.bytes().len(), run);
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
    run.note("keep_columns", None);
    out.into_dense(x, x.element(), x.shape())
}
