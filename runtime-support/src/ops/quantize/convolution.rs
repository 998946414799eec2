//! Convolutions of bytes. Their sums are exact, and have their channels last until the end.

use super::{Granularity, Quantized, centred, dequantize_linear, lone_scale, mat_mul_integer, quantize_steps};
use crate::axes::{checked_count, resized};
use crate::ops::{
    Epilogue, Slide, Window, conv, conv_geometry, expect_bias, pooled, transpose, with_channels_last,
    with_channels_second,
};
use crate::prelude::*;

/// An `f32` holds a sum of this many products of bytes exactly.
const EXACT_TERMS: usize = (1 << f32::MANTISSA_DIGITS) / (255 * 255);

pub fn conv_integer(
    x: Value,
    weight: Value,
    x_zero: Option<Value>,
    weight_zero: Option<Value>,
    window: Window,
    groups: usize,
) -> Result<Value> {
    let [x_zero, weight_zero] =
        [(x_zero, &x), (weight_zero, &weight)].map(|(zero, of)| zero.map_or_else(|| of.scalar(0.0), Ok));
    with_channels_second(sums(x, weight, x_zero?, weight_zero?, window, groups)?)
}

pub fn q_linear_conv(
    x: Quantized,
    weight: Quantized,
    bias: Option<Value>,
    scale: Value,
    zero_point: Value,
    window: Window,
    groups: usize,
) -> Result<Value> {
    let mut y = sums(x.codes, weight.codes.clone(), x.zero_point, weight.zero_point, window, groups)?;
    let filters = weight.codes.shape()[0];
    expect_bias(bias.as_ref(), filters)?;
    if let Some(bias) = bias {
        y = y.add(bias)?;
    }
    let factor = lone_scale(x.scale)?.mul(weight.scale.expand(&[filters])?)?.div(lone_scale(scale)?)?;
    with_channels_second(quantize_steps(y.cast(Element::F32)?.mul(factor)?, zero_point)?)
}

fn sums(x: Value, weight: Value, x_zero: Value, weight_zero: Value, window: Window, groups: usize) -> Result<Value> {
    let (slides, shape) = conv_geometry(&x, &weight, None, window, groups)?;
    let (filters, per_group) = (shape[1], weight.shape()[1]);
    for (codes, zero) in [(&x, &x_zero), (&weight, &weight_zero)] {
        ensure!(matches!(codes.element(), Element::U8 | Element::I8), "expected bytes, found {}", codes.element());
        zero.expect_element(codes.element())?;
    }
    x_zero.expect_one_element()?;
    let (x_zero, filter_zeros) = (x_zero.reshape(&[])?, weight_zero.clone().expand(&[filters])?);
    if x.count() == 0 || shape.contains(&0) {
        return with_channels_last(x.beside(Element::I32, &[], vec![0])?.expand(&shape)?);
    }

    let (depth, width) = (weight.count() / filters, filters / groups);
    // A depthwise convolution would be one tiny product for each channel. It sums plainly, so floats are exact too.
    if groups > 1 && [per_group, width] == [1, 1] && depth <= EXACT_TERMS && slides.len() <= 2 {
        let one = x.beside(Element::F32, &[], vec![1.0])?;
        let x = dequantize_linear(x, one, Some(x_zero), Granularity::PER_TENSOR, None)?;
        let floats =
            || centred(weight.clone(), Some(filter_zeros.clone().along(0, weight.rank())?))?.cast(Element::F32);
        let y = conv(x, weight.kept(("centred", weight_zero.ints()?), floats)?, None, window, groups, Epilogue::NONE)?;
        return with_channels_last(y)?.cast(Element::I32);
    }
    checked_count(&resized(&shape, 1, depth))?;
    let product = |group: usize| {
        let rows = patches(x.clone().narrow(1, group * per_group, per_group)?, &slides, &x_zero)?;
        let matrix = || transpose(weight.clone().narrow(0, group * width, width)?, None)?.reshape(&[depth, width]);
        let zero = filter_zeros.clone().narrow(0, group * width, width)?;
        mat_mul_integer(rows, weight.kept(("filters", groups, group), matrix)?, Some(x_zero.clone()), Some(zero))
    };
    Value::concat((0..groups).map(product).collect::<Result<_>>()?, shape.len() - 1)
}

/// What the window covers at each position, along the last axis. The order is that of a filter with its axes reversed.
fn patches(x: Value, slides: &[Slide], filler: &Value) -> Result<Value> {
    with_channels_last(pooled(x, slides, filler, |so_far, tap| Value::concat(vec![so_far, tap], 1))?)
}
