//! Col2Im, which sums blocks into an image.

use burn::tensor::IndexingUpdateOp;

use crate::axes::{checked_count, offsets, strides_of};
use crate::ops::{ScatterReduction, Slide, Window, image_shape, pad_axis_with, scatter_nd};
use crate::prelude::*;
use crate::value::backend::*;

/// Cuts the slides' input out of what their windows cover. Zeros fill it up.
fn without_pads(mut y: Value, slides: &[Slide]) -> Result<Value> {
    let zero = y.scalar(0.0)?;
    for (axis, slide) in (2..).zip(slides) {
        let missing = (slide.pad_begin + slide.input).saturating_sub(y.shape()[axis]);
        y = pad_axis_with(y, axis, 0, missing, &zero)?.narrow(
            axis,
            slide.pad_begin,
            slide.input,
        )?;
    }
    Ok(y)
}

/// Sums the blocks in `x`, of shape `[batch, channels × block…, positions…]`, into an image.
pub fn col2im(x: Value, image: Value, block: Value, window: Window) -> Result<Value> {
    let ([batch, rows, columns], image, block) = (x.dims()?, image.sizes()?, block.sizes()?);
    let block_size = checked_count(&block)?;
    let shape = image_shape(batch, rows / block_size.max(1), image.iter().copied())?;
    let slides = Window { kernel: &block, ..window }.over(&shape)?;
    let positions = checked_count(&Vec::from_iter(slides.iter().map(|slide| slide.output)))?;
    ensure!(
        rows.is_multiple_of(block_size) && columns == positions,
        "expected {positions} blocks of a multiple of {block_size} elements, found the shape {:?}",
        x.shape()
    );
    if x.count() == 0 {
        return x.empty(&shape);
    }
    let padded = slides.iter().map(|slide| slide.pad_begin + slide.input + slide.pad_end);
    let padded = image_shape(batch, shape[1], padded)?;
    let (steps, planes) = (strides_of(&padded), batch * shape[1]);
    let axes = || slides.iter().zip(&steps[2..]);
    let taps =
        axes().map(|(slide, step)| (slide.kernel, slide.dilation.wrapping_mul(*step) as isize));
    let starts =
        axes().map(|(slide, step)| (slide.output, slide.stride.wrapping_mul(*step) as isize));
    let (element, places) = (x.element(), offsets(0, taps.chain(starts)));
    let blocks = x.widened()?.reshape(&[planes, places.len()])?;
    without_pads(sum_into_columns(blocks, &places, steps[1])?.reshape(&padded)?, &slides)?
        .cast(element)
}

/// A matrix of `width` columns, each the sum of the columns of `x` whose place it is.
fn sum_into_columns(x: Value, places: &[usize], width: usize) -> Result<Value> {
    let (element, shape) = (x.element(), [x.shape()[0], width]);
    let add = if element.is_float() {
        Dispatch::float_select_assign
    } else {
        Dispatch::int_select_assign
    };
    let x = if element.is_float() { x } else { x.cast(Element::I64)? };
    let (zeros, places) = (x.full(&shape, 0.0)?, x.vector(places.iter().copied())?);
    if x.is_on_plain_flex() || x.is_too_wide() || x.overflow_panics() {
        let (zeros, rows) = (zeros.swap_axes(0, 1)?, x.swap_axes(0, 1)?);
        return scatter_nd(zeros, places.along(0, 2)?, rows, ScatterReduction::Add)?
            .swap_axes(0, 1);
    }
    let (zeros, places) = (zeros.into_tensor()?, places.into_tensor()?);
    x.apply(&shape, |x| add(zeros, 1, places, x, IndexingUpdateOp::Add))
}
