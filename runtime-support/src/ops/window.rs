//! The geometry that convolutions and pools share.

use crate::ops::prelude::*;

/// The slides that a transposed operator undoes: `shape` is their output, and its result is
/// their input. That may have elements at the end which no window covers.
pub(crate) fn transposed_slides(
    window: &Window,
    kernel: &[usize],
    shape: &[usize],
    output_padding: &[usize],
    stated: &[usize],
) -> Result<Slides> {
    let spatial = shape.get(2..).unwrap_or_default();
    let axes = spatial.len();
    // ONNX Runtime also takes a shape with the batch and the channels.
    let stated = if stated.len() == shape.len() { &stated[shape.len() - axes..] } else { stated };
    for (name, list) in [("output_padding", output_padding), ("output_shape", stated)] {
        ensure!(
            list.is_empty() || list.len() == axes,
            "expected {axes} numbers in {name}, found {list:?}"
        );
    }
    let is_same = matches!(window.auto_pad, AutoPad::SameUpper | AutoPad::SameLower);
    let unfit = |(axis, slide): (usize, Slide)| {
        let (output, extra) = (spatial[axis], output_padding.get(axis).copied().unwrap_or(0));
        let strided = checked_count(&[output, slide.stride])?;
        let padded = (strided + slide.reach()).saturating_add(extra).saturating_sub(slide.stride);
        // As in ONNX Runtime and ONNX's shape inference, SAME padding only ever cuts.
        let same = is_same.then_some(strided.min(padded));
        let Some(input) = stated.get(axis).copied().or(same) else {
            let input = padded.checked_sub(slide.pad_begin + slide.pad_end);
            let input = input.ok_or_else(|| {
                error!("the pads {:?} exceed an axis of size {padded}", window.pads)
            })?;
            return Ok(Slide { input, output, ..slide });
        };
        Ok(window.share_padding(padded.saturating_sub(input), Slide { input, output, ..slide }))
    };
    window.per_axis(kernel, axes)?.into_iter().enumerate().map(unfit).collect()
}

/// For a pool over `x`.
pub(crate) fn pool_geometry(x: &Value, window: &Window) -> Result<Geometry> {
    let slides = window.over(x.shape())?;
    Geometry::new(x.shape()[0], x.shape()[1], slides)
}

/// Moves axis 1 to the end, in memory too, so that picking pixels copies whole rows. After a tuned
/// convolution that costs nothing.
pub(crate) fn channels_to_back(x: Value, run: &Run) -> Result<Value> {
    let moved = with_channels_last(x, run)?;
    let (shape, count) = (moved.shape().to_vec(), moved.count());
    moved.reshape(&[count], run)?.reshape(&shape, run)
}

/// From `[batch, channels, spatial…]` to `[batch, spatial…, channels]`.
pub fn with_channels_last(x: Value, run: &Run) -> Result<Value> {
    let order = Vec::from_iter([0].into_iter().chain(2..x.rank()).chain([x.axis(1)?]));
    x.permute(&order, run)
}

/// From `[batch, spatial…, channels]` to `[batch, channels, spatial…]`.
pub fn with_channels_second(x: Value, run: &Run) -> Result<Value> {
    let order = Vec::from_iter([0, x.axis(-1)?].into_iter().chain(1..x.rank() - 1));
    x.permute(&order, run)
}

/// Images with their channels last, from those or from a row of channels for each.
pub fn as_images(x: Value, run: &Run) -> Result<Value> {
    match *x.shape() {
        [batch, channels] => x.reshape(&[batch, 1, 1, channels], run),
        _ => x.dims::<4>().map(|_| x),
    }
}
