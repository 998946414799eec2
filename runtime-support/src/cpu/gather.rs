//! Picking and mixing slices. The work grows with the result, however large the operand is and
//! wherever it lies.

use bytemuck::cast_slice;

use super::half::as_held;
use super::prelude::*;
use super::transfer::ints;
use crate::storage::Holder;

/// Starting to copy a slice takes about as long as copying this many elements.
const SLICE_COST: usize = 128;

/// An embedding is read from its bytes or its packed form, and never loaded whole.
pub fn take_rows(
    x: &Value,
    axis: usize,
    indices: &[usize],
    shape: &[usize],
    run: &Run,
) -> Result<Value> {
    if axis == 0
        && let Some(rows) = rows_of_weight(x, indices, run)?
    {
        run.note("rows_of_weight", None);
        return Ok(as_held(x.element(), rows, run)?.into_dense(x, x.element(), shape));
    }
    let view = View::unaligned(x, run).or_else(|_| View::of_numbers(x, run))?;
    let order = view.order();
    let strides = strides_in_order(shape, &order);
    let mut out = Buffer::for_elements(view.element_size, shape, run)?;
    if !view.is_dense_in(&order) && are_few(indices.len(), shape.iter().product(), &view) {
        let starts = indices.iter().map(|index| index * view.strides[axis]);
        let slice = resized(shape, axis, 1);
        copy_slices(&view, &slice, starts, &mut out, &strides, strides[axis], run);
    } else {
        let Around { elements, sizes: [outer, size, inner] } =
            Around::new(&view, axis, &strides, run)?;
        let sizes = [outer, size, inner * view.element_size];
        kernels::take(elements.bytes(), sizes, indices, out.as_mut(), run.kernels());
    }
    // Only a file has halves in 16 bits.
    let out =
        if view.element_size == size_of::<u16>() { as_held(x.element(), out, run)? } else { out };
    Ok(out.into_strided(x, x.element(), shape, strides))
}

/// As the file has them. The weight's bytes remain free to give way to a packed form, as a tied
/// embedding's do.
fn rows_of_weight(weight: &Value, indices: &[usize], run: &Run) -> Result<Option<Buffer>> {
    let Storage::File(file) = weight.storage() else { return Ok(None) };
    let Some(bytes) = file.bytes() else { return Ok(None) };
    let height = weight.shape()[0];
    let row = bytes.len() / height;
    let mut out = Buffer::new(indices.len() * row, run)?;
    match bytes.holder() {
        Holder::Bytes(bytes) => {
            kernels::take(&bytes, [1, height, row], indices, out.as_mut(), run.kernels());
            Ok(Some(out))
        }
        Holder::Packed(packed) => {
            Ok(packed.copy_rows(height, indices, out.as_mut(), run)?.then_some(out))
        }
    }
}

/// Whether so many slices, with `count` elements in all, are quicker to copy one by one than the
/// whole view is.
fn are_few(slices: usize, count: usize, view: &View) -> bool {
    slices.saturating_mul(SLICE_COST).saturating_add(count) < view.count()
}

/// Copies the part of `shape` at each of `starts` in the view. In `out`, they lie `step` elements
/// apart.
fn copy_slices(
    view: &View,
    shape: &[usize],
    starts: impl Iterator<Item = usize>,
    out: &mut Buffer,
    out_strides: &[usize],
    step: usize,
    run: &Run,
) {
    let size = view.element_size;
    for (position, start) in starts.enumerate() {
        let (from, to) = (&view.bytes[start * size..], &mut out.as_mut()[position * step * size..]);
        kernels::copy_strided(size, shape, from, &view.strides, to, out_strides, run.kernels());
    }
}

/// Some `rows` of the matrix that has the first `axes` of `x` down and the others across, where
/// making it would copy.
pub fn take_slices(
    x: &Value,
    axes: usize,
    rows: &Value,
    shape: &[usize],
    run: &Run,
) -> Offer<Value> {
    require(x.is_computed(), "the operand is a constant, or a few numbers")?;
    let view = View::of(x, run)?;
    let count = shape.iter().product();
    let (down, across) = view.shape.split_at(axes);
    let width = across.iter().product();
    require(count > 0 && are_few(rows.count(), count, &view), "the slices are many")?;
    require(
        view.strides_as(&[view.count() / width, width]).is_none(),
        "the operand is a matrix without a copy",
    )?;
    let steps = strides_of(down);
    let slice = joined(&[&ones(axes), across]);
    let start = |row: usize| {
        (0..axes).map(|axis| row / steps[axis] % down[axis] * view.strides[axis]).sum()
    };
    let mut out = Buffer::new(count * view.element_size, run)?;
    let starts = ints(rows, run)?.into_iter().map(|row| start(row as usize));
    copy_slices(&view, &slice, starts, &mut out, &strides_of(&slice), width, run);
    Ok(out.into_dense(x, x.element(), shape))
}

/// The slices at some rows along `axis` and some columns along the next.
pub fn take_grid(x: &Value, axis: usize, indices: [&[usize]; 2], run: &Run) -> Offer<Value> {
    require_off_host(x)?;
    let view = View::of(x, run)?;
    let order = view.order();
    require(
        order.windows(2).any(|it| it == [axis, axis + 1]),
        "the two axes are no neighbours in memory",
    )?;
    let shape = resized(&resized(x.shape(), axis, indices[0].len()), axis + 1, indices[1].len());
    let strides = strides_in_order(&shape, &order);
    let height = x.shape()[axis];
    let mut out = Buffer::new(checked_count(&shape)? * view.element_size, run)?;
    let Around { elements, sizes: [rows, width, inner] } =
        Around::new(&view, axis + 1, &strides, run)?;
    let sizes = [rows / height, height, width, inner * view.element_size];
    kernels::take_grid(elements.bytes(), sizes, indices, out.as_mut(), run.kernels());
    Ok(out.into_strided(x, x.element(), &shape, strides))
}

/// Each slice along `axis` of the result is the sum of `taps` weighted slices of `x`.
pub fn blend(
    x: &Value,
    axis: usize,
    taps: usize,
    indices: &[usize],
    weights: &[f64],
    run: &Run,
) -> Offer<Value> {
    require_off_host(x)?;
    require(
        matches!(x.element(), Element::F32 | Element::F64),
        "the operand is neither f32 nor f64",
    )?;
    let view = View::of(x, run)?;
    let shape = resized(x.shape(), axis, indices.len() / taps);
    let strides = strides_in_order(&shape, &view.order());
    let Around { elements, sizes } = Around::new(&view, axis, &strides, run)?;
    let mut out = Buffer::for_elements(view.element_size, &shape, run)?;
    if x.element() == Element::F64 {
        let sums = kernels::Blend { taps, indices, weights };
        kernels::blend_doubles(
            cast_slice(elements.bytes()),
            sizes,
            sums,
            out.as_mut(),
            run.kernels(),
        );
    } else {
        let weights = &Vec::from_iter(weights.iter().map(|&weight| weight as f32));
        let sums = kernels::Blend { taps, indices, weights };
        kernels::blend(elements.data(), sizes, sums, out.as_mut(), run.kernels());
    }
    Ok(out.into_strided(x, x.element(), &shape, strides))
}

/// The sum of the terms' rows of a matrix. Each term has an `i64` that is in range and a weight for
/// each result.
pub fn weighted_rows(matrix: &Value, terms: &[[&Value; 2]], run: &Run) -> Offer<Value> {
    /// So many results' taps stay in the first-level cache.
    const RUN: usize = 128;
    let rows = Dense::floats(matrix, run)?;
    let [height, width] = matrix.dims()?;
    let shape = [terms[0][0].count(), width];
    let taps = terms.len();
    let terms = terms
        .iter()
        .map(|[index, weight]| Ok((Dense::of(index, run)?, Dense::floats(weight, run)?)));
    let terms = terms.collect::<Offer<Vec<_>>>()?;
    let mut out = Buffer::for_floats(&shape, run)?;
    fill_rows_by_kernels(
        out.as_mut(),
        RUN * width,
        RUN * (width + 8) * taps,
        run,
        &|runs, out, context| {
            let (mut indices, mut weights) = (vec![0; RUN * taps], vec![0.0; RUN * taps]);
            for (group, out) in runs.zip(out.chunks_mut(RUN * width)) {
                let count = out.len() / width * taps;
                for (tap, (own_indices, own_weights)) in terms.iter().enumerate() {
                    let own =
                        cast_slice::<_, i64>(own_indices.bytes()).iter().zip(own_weights.data());
                    for (at, (&index, &weight)) in
                        (tap..count).step_by(taps).zip(own.skip(group * RUN))
                    {
                        (indices[at], weights[at]) = (index as usize, weight);
                    }
                }
                let sums =
                    kernels::Blend { taps, indices: &indices[..count], weights: &weights[..count] };
                kernels::blend(rows.data(), [1, height, width], sums, out, context);
            }
        },
    );
    Ok(out.into_dense(matrix, Element::F32, &shape))
}

/// A tensor as an `[outer, axis, inner]` array in its own layout.
struct Around<'a> {
    elements: Dense<'a>,
    sizes: [usize; 3],
}

impl<'a> Around<'a> {
    /// `strides` are those of a result that keeps the layout.
    fn new(view: &View<'a>, axis: usize, strides: &[usize], run: &Run) -> Result<Self> {
        let size = view.shape[axis];
        let inner = strides[axis];
        Ok(Self {
            elements: view.dense_in(&view.order(), run)?,
            sizes: [view.count() / size / inner, size, inner],
        })
    }
}
