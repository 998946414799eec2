//! How the windows of convolutions and pools meet their operands.

use super::axes::volume;
use crate::ensure::{Misfit, Result};
use crate::{AutoPad, PoolDivisor, Slide, Slides, Window};

/// Checks the shapes of a convolution's input and weights.
pub fn conv_slides(
    window: &Window,
    x: &[usize],
    weight: &[usize],
    groups: usize,
) -> Result<Slides> {
    let slides = window.with_kernel_over(kernel_of(window, x, weight)?, x)?;
    let fits = groups > 0
        && weight[1].checked_mul(groups) == Some(x[1])
        && weight[0].is_multiple_of(groups);
    ensure!(
        fits,
        "weights of shape {weight:?} in {groups} groups do not fit an input of shape {x:?}"
    );
    let is_too_small = slides.iter().any(|slide| slide.output == 0 && slide.input > 0);
    ensure!(!is_too_small, "weights of shape {weight:?} are too large for an input of shape {x:?}");
    Ok(slides)
}

/// From the shapes of the input and of the weights.
pub fn kernel_of<'a>(window: &Window, x: &[usize], weight: &'a [usize]) -> Result<&'a [usize]> {
    let ([_, _, _, ..], [_, _, kernel @ ..]) = (x, weight) else {
        bail!("expected at least three axes, found the shapes {x:?} and {weight:?}");
    };
    let stated = &window.kernel;
    let agrees = stated.is_empty() || *stated == kernel;
    ensure!(agrees, "kernel_shape is {stated:?}, but the weights have {kernel:?}");
    Ok(kernel)
}

/// The slides that a transposed operator undoes: `shape` is their output, and its result is
/// their input. That may have elements at the end which no window covers.
pub fn transposed_slides(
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
        let strided =
            volume(&[output, slide.stride]).ok_or_else(|| error!("the strides are too large"))?;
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

/// For each position along one axis, how many elements of its window an average counts.
pub fn pool_divisors(slide: Slide, divisor: PoolDivisor) -> impl Iterator<Item = usize> {
    let with_pads = |slide: Slide| Slide {
        input: slide.pad_begin + slide.input + slide.pad_end,
        pad_begin: 0,
        ..slide
    };
    let counted = match divisor {
        PoolDivisor::Input => slide,
        PoolDivisor::InputAndPadding => with_pads(slide),
        PoolDivisor::Window => with_pads(slide.with_overhang_as_padding()),
    };
    (0..slide.output).map(move |position| counted.covered(position).count().max(1))
}
