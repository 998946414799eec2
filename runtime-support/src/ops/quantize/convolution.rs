//! Convolutions of bytes. Their sums are exact, and have their channels last until the end.

use super::{Centred, Quantized, Quantizer, lone_scale, mat_mul_integer};
use crate::axes::{checked_count, resized};
use crate::ops::{
    Slide, Window, conv_geometry, plain_conv, pooled, transpose, with_channels_last,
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
    let (slides, shape) = conv_geometry(&x, &weight, None, window, groups)?;
    let operands = [Centred::new(&x, &x_zero), Centred::new(&weight, &weight_zero)];
    try_tuned!(conv_integer(operands, &slides, &shape));
    with_channels_second(sums(operands, &slides, &shape, groups)?)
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
    let (slides, shape) = conv_geometry(&x.codes, &weight.codes, bias.as_ref(), window, groups)?;
    let (operands, to) = ([x.centred(), weight.centred()], Quantizer::of_steps(zero_point)?);
    let factor = x.scale_with(&weight)?.expand(&[shape[1]])?.div(lone_scale(scale)?)?;
    try_tuned!(scaled_conv_integer(
        operands,
        bias.as_ref(),
        &slides,
        &shape,
        &factor,
        &crate::ops::Epilogue::NONE,
        Some(&to)
    ));
    let y = bias.into_iter().try_fold(sums(operands, &slides, &shape, groups)?, Value::add)?;
    with_channels_second(to.apply(y.cast(Element::F32)?.mul(factor)?)?)
}

fn sums(
    [x, weight]: [Centred; 2],
    slides: &[Slide],
    shape: &[usize],
    groups: usize,
) -> Result<Value> {
    let (x_zero, weight_zero, x, weight) = (x.zero()?, weight.zero()?, x.codes, weight.codes);
    let (filters, per_group) = (shape[1], weight.shape()[1]);
    for (codes, zero) in [(x, &x_zero), (weight, &weight_zero)] {
        ensure!(
            matches!(codes.element(), Element::U8 | Element::I8),
            "expected bytes, found {}",
            codes.element()
        );
        zero.expect_element(codes.element())?;
    }
    x_zero.expect_one_element()?;
    let (x_zero, filter_zeros) = (x_zero.reshape(&[])?, weight_zero.expand(&[filters])?);
    if x.count() == 0 || shape.contains(&0) {
        return with_channels_last(x.beside(Element::I32, &[], vec![0])?.expand(shape)?);
    }

    let (depth, width) = (weight.count() / filters, filters / groups);
    // A depthwise convolution would be one tiny product for each channel. It sums plainly, so
    // floats are exact too.
    if groups > 1 && [per_group, width] == [1, 1] && depth <= EXACT_TERMS && slides.len() <= 2 {
        let less = |codes: &Value, zero: Value| {
            codes.clone().cast(Element::F32)?.sub(zero.cast(Element::F32)?)
        };
        let (x, weight) = (less(x, x_zero)?, less(weight, filter_zeros.along(0, weight.rank())?)?);
        return with_channels_last(plain_conv(x, weight, slides, groups, shape)?)?
            .cast(Element::I32);
    }
    checked_count(&resized(shape, 1, depth))?;
    let product = |group: usize| {
        let rows = patches(x.clone().narrow(1, group * per_group, per_group)?, slides, &x_zero)?;
        let matrix = || {
            transpose(weight.clone().narrow(0, group * width, width)?, None)?
                .reshape(&[depth, width])
        };
        let zero = filter_zeros.clone().narrow(0, group * width, width)?;
        mat_mul_integer(
            rows,
            weight.kept(("filters", groups, group), matrix)?,
            Some(x_zero.clone()),
            Some(zero),
        )
    };
    Value::concat((0..groups).map(product).collect::<Result<_>>()?, shape.len() - 1)
}

/// What the window covers at each position, along the last axis. The order is that of a filter with
/// its axes reversed.
fn patches(x: Value, slides: &[Slide], filler: &Value) -> Result<Value> {
    with_channels_last(pooled(x, slides, filler, |so_far, tap| {
        Value::concat(vec![so_far, tap], 1)
    })?)
}
