//! Col2Im, which sums blocks into an image.

use crate::ops::prelude::*;

/// Cuts the slides' input out of what their windows cover. Zeros fill it up.
fn without_pads(mut y: Value, slides: &[Slide], run: &Run) -> Result<Value> {
    let zero = y.scalar(0.0, run)?;
    for (axis, slide) in (2..).zip(slides) {
        let missing = (slide.pad_begin + slide.input).saturating_sub(y.shape()[axis]);
        y = y.pad_axis(axis, 0, missing, &zero, run)?.narrow(
            axis,
            slide.pad_begin,
            slide.input,
            run,
        )?;
    }
    Ok(y)
}

/// Sums the blocks in `x`, of shape `[batch, channels × block…, positions…]`, into an image.
pub fn col2im(Col2Im { x, image, block, window }: Col2Im<Value>, run: &Run) -> Result<Value> {
    let ([batch, rows, columns], image, block) = (x.dims()?, image.sizes(run)?, block.sizes(run)?);
    let block_size = checked_count(&block)?;
    let shape = image_shape(batch, rows / block_size.max(1), image.iter().copied())?;
    let slides = window.with_kernel_over(&block, &shape)?;
    let positions = checked_count(&Vec::from_iter(slides.iter().map(|slide| slide.output)))?;
    ensure!(
        rows.is_multiple_of(block_size) && columns == positions,
        "expected {positions} blocks of a multiple of {block_size} elements, found the shape {:?}",
        x.shape()
    );
    if x.count() == 0 {
        return x.empty(&shape, run);
    }
    let padded = slides.iter().map(|slide| slide.pad_begin + slide.input + slide.pad_end);
    let padded = image_shape(batch, shape[1], padded)?;
    let (steps, planes) = (strides_of(&padded), batch * shape[1]);
    let axes = || slides.iter().zip(&steps[2..]);
    let taps =
        axes().map(|(slide, step)| (slide.kernel, slide.dilation.wrapping_mul(*step) as isize));
    let starts =
        axes().map(|(slide, step)| (slide.output, slide.stride.wrapping_mul(*step) as isize));
    let (element, axes) = (x.element(), Vec::from_iter(taps.chain(starts)));
    let blocks = x.widened(run)?.reshape(&[planes, block_size * positions], run)?;
    let sums = axes.split_last().and_then(|(&(length, step), outer)| {
        offer!(
            fused::sum_runs(
                &blocks,
                &offsets(0, outer.to_vec()),
                [length, step as usize],
                steps[1]
            ),
            run
        )
    });
    let sums =
        sums.map_or_else(|| sum_into_columns(blocks, &offsets(0, axes), steps[1], run), Ok)?;
    without_pads(sums.reshape(&padded, run)?, &slides, run)?.cast(element, run)
}

/// A matrix of `width` columns, each the sum of the columns of `x` whose place it is.
fn sum_into_columns(x: Value, places: &[usize], width: usize, run: &Run) -> Result<Value> {
    let x = if x.element().is_float() { x } else { x.cast(Element::I64, run)? };
    let zeros = x.full(&[x.shape()[0], width], 0.0, run)?;
    if x.adds_columns_on_device() {
        return zeros.add_columns(places, x, run);
    }
    let (zeros, rows) = (zeros.swap_axes(0, 1, run)?, x.swap_axes(0, 1, run)?);
    scatter_rows(zeros, places, rows, ScatterReduction::Add, run)?.swap_axes(0, 1, run)
}
