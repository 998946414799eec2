//! Pools. Burn's know neither uneven padding nor three axes, so these combine slices, one axis after another.

use super::{Reduction, Slide, Window, abs, image_shape, pad_axis_with, pow, reduce_axes, slid_shape, sqrt};
use crate::axes::{checked_count, offsets, strides_of};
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
        let after = ((slide.output - 1) * slide.stride + slide.reach()).saturating_sub(slide.pad_begin + slide.input);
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

/// An index counts through the whole input. `column_major` reverses the order of the spatial axes in it.
pub fn max_pool_with_indices(x: Value, window: Window, column_major: bool) -> Result<Vec<Value>> {
    let (y, slides, elements) = (max_pool(x.clone(), window)?, window.over(x.shape())?, x.floats()?);
    let (sizes, positions) = (&x.shape()[2..], &y.shape()[2..]);
    let (plane, per_plane) = (sizes.iter().product::<usize>(), positions.iter().product::<usize>());
    let (strides, position_strides) = (strides_of(sizes), strides_of(positions));
    let winner = |output: usize| {
        let start = output / per_plane * plane;
        let candidates = slides.iter().enumerate().fold(vec![0], |outer: Vec<usize>, (axis, slide)| {
            let (position, stride) = (output / position_strides[axis] % slide.output, strides[axis]);
            outer.iter().flat_map(|base| slide.covered(position).map(move |index| base + index * stride)).collect()
        });
        let beats =
            |best: usize, next: usize| if elements[start + next] > elements[start + best] { next } else { best };
        candidates.into_iter().reduce(beats).map(|offset| (start, offset))
    };
    let mut step = 1;
    let reversed = sizes.iter().map(|&size| {
        let own = step;
        step *= size as isize;
        (size, own)
    });
    let reversed = offsets(0, Vec::from_iter(reversed));
    let index = |(start, offset): (usize, usize)| (start + if column_major { reversed[offset] } else { offset }) as i64;
    let indices: Vec<_> = (0..y.count()).map(|output| winner(output).map_or(-1, index)).collect();
    Ok(vec![y.clone(), y.beside(Element::I64, y.shape(), indices)?])
}

pub fn average_pool(x: Value, window: Window, count_include_pad: bool) -> Result<Value> {
    let (slides, element) = (window.over(x.shape())?, x.element());
    try_tuned!(average_pool(&x, &slides, count_include_pad));
    let x = x.widened()?;
    let mut y = pooled(x.clone(), &slides, &x.scalar(0.0)?, Value::add)?;
    for (axis, &slide) in (2..).zip(&slides) {
        let with_pads = Slide { input: slide.pad_begin + slide.input + slide.pad_end, pad_begin: 0, ..slide };
        let counted = if count_include_pad { with_pads } else { slide };
        let counts: Vec<_> =
            (0..slide.output).map(|position| counted.covered(position).count().max(1) as f64).collect();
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
pub fn max_unpool(x: Value, indices: Value, output_shape: Option<Value>, window: Window) -> Result<Value> {
    ensure!(indices.shape() == x.shape(), "expected indices of shape {:?}, found {:?}", x.shape(), indices.shape());
    let shape = match output_shape {
        Some(shape) => shape.sizes()?,
        None => {
            let slides = window.under(x.shape(), &[], &[])?;
            image_shape(x.shape()[0], x.shape()[1], slides.iter().map(|slide| slide.input))?
        }
    };
    ensure!(shape.len() == x.rank(), "the output shape {shape:?} does not fit an input of shape {:?}", x.shape());
    let (count, zero) = (x.count(), x.scalar(0.0)?);
    let mut sources = vec![count; checked_count(&shape)?];
    for (source, index) in indices.ints()?.into_iter().enumerate() {
        let place = usize::try_from(index).ok().and_then(|index| sources.get_mut(index));
        *place.ok_or_else(|| error!("index {index} is out of range for the shape {shape:?}"))? = source;
    }
    pad_axis_with(x.reshape(&[count])?, 0, 0, 1, &zero)?.take(0, &sources)?.reshape(&shape)
}
