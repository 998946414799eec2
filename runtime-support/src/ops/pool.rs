//! Pools. Burn's know neither uneven padding nor three axes, so these combine slices, one axis
//! after another.

use super::{
    Reduction, Slide, Window, abs, image_shape, pad_axis_with, pow, reduce_axes, slid_shape, sqrt,
};
use crate::axes::{checked_count, strides_of};
use crate::prelude::*;
use crate::value::Fold;

/// Combines the elements of each window. `filler` stands for those beyond the input.
pub(crate) fn pooled(
    mut x: Value,
    slides: &[Slide],
    filler: &Value,
    combine: fn(Value, Value) -> Result<Value>,
) -> Result<Value> {
    let shape = slid_shape(x.shape()[0], x.shape()[1], slides)?;
    if shape.contains(&0) {
        return x.empty(&shape);
    }
    for (axis, slide) in (2..).zip(slides) {
        let after = ((slide.output - 1) * slide.stride + slide.reach())
            .saturating_sub(slide.pad_begin + slide.input);
        let padded = pad_axis_with(x, axis, slide.pad_begin, after, filler)?;
        let tap = |tap| padded.clone().slice_axis(axis, slide.tap(tap));
        x = (1..slide.kernel).try_fold(tap(0)?, |so_far, next| combine(so_far, tap(next)?))?;
    }
    Ok(x)
}

pub fn max_pool(x: Value, window: Window) -> Result<Value> {
    let slides = window.over(x.shape())?;
    try_tuned!(max_pool(&x, &slides));
    let lowest = x.identity_of(Fold::Max)?;
    pooled(x, &slides, &lowest, Value::max)
}

/// An index counts through the whole input. `column_major` reverses the order of the spatial axes
/// in it.
pub fn max_pool_with_indices(x: Value, window: Window, column_major: bool) -> Result<Vec<Value>> {
    let (y, slides) = (max_pool(x.clone(), window)?, window.over(x.shape())?);
    let (sizes, positions) = (&x.shape()[2..], &y.shape()[2..]);
    let [planes, plane, per_plane] =
        [&x.shape()[..2], sizes, positions].map(|sizes| sizes.iter().product::<usize>());
    let (strides, position_strides) = (strides_of(sizes), strides_of(positions));
    let winner = |elements: &[f64], output: usize| {
        let candidates =
            slides.iter().enumerate().fold(vec![0], |outer: Vec<usize>, (axis, slide)| {
                let (position, stride) =
                    (output / position_strides[axis] % slide.output, strides[axis]);
                outer
                    .iter()
                    .flat_map(|base| {
                        slide.covered(position).map(move |index| base + index * stride)
                    })
                    .collect()
            });
        candidates
            .into_iter()
            .reduce(|best, next| if elements[next] > elements[best] { next } else { best })
    };
    let reversed = |offset: usize| {
        sizes
            .iter()
            .zip(&strides)
            .rfold(0, |outer, (size, stride)| outer * size + offset / stride % size)
    };
    let rows = x.clone().reshape(&[planes, plane])?;
    let indices = x.in_pieces(0, [planes, plane + per_plane], &|planes| {
        let elements = rows.part(0, planes.clone())?.floats()?;
        let index = |at: usize| {
            let offset = winner(&elements[at / per_plane * plane..], at % per_plane)?;
            Some(
                (planes.start + at / per_plane) * plane
                    + if column_major { reversed(offset) } else { offset },
            )
        };
        let indices =
            (0..planes.len() * per_plane).map(|at| index(at).map_or(-1, |index| index as i64));
        x.beside(Element::I64, &[planes.len(), per_plane], Vec::from_iter(indices))
    })?;
    Ok(vec![y.clone(), indices.reshape(y.shape())?])
}

pub fn average_pool(x: Value, window: Window, count_include_pad: bool) -> Result<Value> {
    let (slides, element) = (window.over(x.shape())?, x.element());
    try_tuned!(average_pool(&x, &slides, count_include_pad));
    let x = x.widened()?;
    let mut y = pooled(x.clone(), &slides, &x.scalar(0.0)?, Value::add)?;
    for (axis, &slide) in (2..).zip(&slides) {
        let with_pads =
            Slide { input: slide.pad_begin + slide.input + slide.pad_end, pad_begin: 0, ..slide };
        let counted = if count_include_pad { with_pads } else { slide };
        let counts: Vec<_> = (0..slide.output)
            .map(|position| counted.covered(position).count().max(1) as f64)
            .collect();
        y = y.div(x.beside(x.element(), &[slide.output], counts)?.along(axis, x.rank())?)?;
    }
    y.cast(element)
}

pub fn global_pool(x: Value, reduction: Reduction) -> Result<Value> {
    let spatial: Vec<_> = (2..x.rank()).collect();
    reduce_axes(x, reduction, &spatial)
}

pub fn lp_pool(x: Value, window: Window, p: f64) -> Result<Value> {
    let slides = window.over(x.shape())?;
    p_norm(x, p, |powers| pooled(powers.clone(), &slides, &powers.scalar(0.0)?, Value::add))
}

pub fn global_lp_pool(x: Value, p: f64) -> Result<Value> {
    p_norm(x, p, |powers| global_pool(powers, Reduction::Sum))
}

fn p_norm(x: Value, p: f64, sum: impl FnOnce(Value) -> Result<Value>) -> Result<Value> {
    x.expect_float()?;
    let raised = |x: Value, exponent: f64| match exponent {
        1.0 => Ok(x),
        0.5 => sqrt(x),
        _ => pow(x.clone(), x.scalar(exponent)?),
    };
    let element = x.element();
    raised(sum(raised(abs(x.widened()?)?, p)?)?, p.recip())?.cast(element)
}

/// An index counts through the whole result. Of equal indices, the last wins.
pub fn max_unpool(
    x: Value,
    indices: Value,
    output_shape: Option<Value>,
    window: Window,
) -> Result<Value> {
    ensure!(
        indices.shape() == x.shape(),
        "expected indices of shape {:?}, found {:?}",
        x.shape(),
        indices.shape()
    );
    let shape = match output_shape {
        Some(shape) => shape.sizes()?,
        None => {
            let slides = window.under(x.shape(), &[], &[])?;
            image_shape(x.shape()[0], x.shape()[1], slides.iter().map(|slide| slide.input))?
        }
    };
    ensure!(
        shape.len() == x.rank(),
        "the output shape {shape:?} does not fit an input of shape {:?}",
        x.shape()
    );
    let (count, zero) = (x.count(), x.scalar(0.0)?);
    let mut sources = vec![count; checked_count(&shape)?];
    for (source, index) in indices.ints()?.into_iter().enumerate() {
        let place = usize::try_from(index).ok().and_then(|index| sources.get_mut(index));
        *place.ok_or_else(|| error!("index {index} is out of range for the shape {shape:?}"))? =
            source;
    }
    pad_axis_with(x.reshape(&[count])?, 0, 0, 1, &zero)?.take(0, &sources)?.reshape(&shape)
}
