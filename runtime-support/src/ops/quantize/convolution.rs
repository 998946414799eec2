//! Convolutions of bytes. Their sums are exact, and have their channels last until the end.

use crate::ops::prelude::*;

/// The variant of the weights that has the filters of one group as a matrix.
#[derive(Clone, PartialEq)]
struct GroupMatrix {
    groups: usize,
    group: usize,
}

/// An `f32` holds a sum of this many products of bytes exactly.
const EXACT_TERMS: usize = (1 << f32::MANTISSA_DIGITS) / (255 * 255);

pub fn conv_integer(call: ConvInteger<Value>, run: &Run) -> Result<Value> {
    let ConvInteger { x, weight, x_zero, weight_zero, window, groups } = call;
    let geometry = conv_geometry(x.shape(), &weight, None, &window, groups)?;
    let operands = [Centred::new(&x, &x_zero), Centred::new(&weight, &weight_zero)];
    if let Some(y) = offer!(fused::conv_integer(operands, &geometry), run) {
        return Ok(y);
    }
    with_channels_second(sums(operands, &geometry, groups, run)?, run)
}

pub fn q_linear_conv(call: QLinearConv<Value>, run: &Run) -> Result<Value> {
    let QLinearConv { x, weight, bias, scale, zero_point, window, groups } = call;
    let geometry = conv_geometry(x.codes.shape(), &weight.codes, bias.as_ref(), &window, groups)?;
    let (operands, to) =
        ([centred(&x), centred(&weight)], Some(quantizer_of_steps(zero_point, run)?));
    let scales = lone_scale(x.scale.clone(), run)?
        .mul(&weight.scale, run)?
        .expand(&geometry.shape[1..2], run)?;
    let mut rescaling = Rescaling {
        scale: scales.div(lone_scale(scale, run)?, run)?,
        epilogue: Epilogue::NONE,
        to,
    };
    if let Some(y) =
        offer!(fused::scaled_conv_integer(operands, bias.as_ref(), &geometry, &mut rescaling), run)
    {
        return finish_rescaling(rescaling, y, run);
    }
    let y =
        bias.into_iter().try_fold(sums(operands, &geometry, groups, run)?, |a, b| a.add(b, run))?;
    with_channels_second(rescale(rescaling, y, run)?, run)
}

fn sums([x, weight]: [Centred; 2], geometry: &Geometry, groups: usize, run: &Run) -> Result<Value> {
    let Geometry { slides, shape } = geometry;
    let (x_zero, weight_zero, x, weight) =
        (zero_of(x, run)?, zero_of(weight, run)?, x.codes, weight.codes);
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
    let (x_zero, filter_zeros) = (x_zero.reshape(&[], run)?, weight_zero.expand(&[filters], run)?);
    if x.count() == 0 || shape.contains(&0) {
        return with_channels_last(
            x.new_tensor(Element::I32, &[], vec![0], run)?.expand(shape, run)?,
            run,
        );
    }

    let (depth, width) = (weight.count() / filters, filters / groups);
    // A depthwise convolution would be one tiny product for each channel. It sums plainly, so
    // floats are exact too.
    if groups > 1 && [per_group, width] == [1, 1] && depth <= EXACT_TERMS && slides.len() <= 2 {
        let less = |codes: &Value, zero: Value| {
            codes.clone().cast(Element::F32, run)?.sub(zero.cast(Element::F32, run)?, run)
        };
        let (x, weight) =
            (less(x, x_zero)?, less(weight, filter_zeros.along(0, weight.rank(), run)?)?);
        let mut nothing = Epilogue::NONE;
        return with_channels_last(
            x.convolve(weight, None, geometry, groups, &mut nothing, run)?,
            run,
        )?
        .cast(Element::I32, run);
    }
    checked_count(&resized(shape, 1, depth))?;
    let product = |group: usize| {
        let rows = patches(
            x.clone().narrow(1, group * per_group, per_group, run)?,
            geometry,
            &x_zero,
            run,
        )?;
        let matrix = |run: &Run| {
            let x = weight.clone().narrow(0, group * width, width, run)?;
            transpose(Transpose { x, order: None }, run)?.reshape(&[depth, width], run)
        };
        let zero = filter_zeros.clone().narrow(0, group * width, width, run)?;
        let b = weight.variant(GroupMatrix { groups, group }, run, matrix)?;
        rows.by_lanes(&[shape.len() - 1], run, &|a| {
            let (a_zero, b_zero) = (Some(x_zero.clone()), Some(zero.clone()));
            mat_mul_integer(MatMulInteger { a, b: b.clone(), a_zero, b_zero }, run)
        })
    };
    Value::concat((0..groups).map(product).collect::<Result<_>>()?, shape.len() - 1, run)
}

/// What the window covers at each position, along the last axis. The order is that of a filter with
/// its axes reversed.
fn patches(x: Value, geometry: &Geometry, filler: &Value, run: &Run) -> Result<Value> {
    let geometry = Geometry::new(x.shape()[0], x.shape()[1], geometry.slides.clone())?;
    let joined = |so_far, tap, run: &Run| Value::concat(vec![so_far, tap], 1, run);
    with_channels_last(pooled(x, &geometry, filler, joined, run)?, run)
}
