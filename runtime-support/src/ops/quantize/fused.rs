//! Float operators together with the DequantizeLinear before them and the QuantizeLinear after
//! them.

use super::{Granularity, Quantized, Quantizer};
use crate::ops::{
    Activation, Epilogue, Reduction, Window, activate, conv_geometry, global_pool, mat_mul,
    max_pool, plain_conv,
};
use crate::prelude::*;

/// The weights have one scale, or one for each filter.
pub fn quantized_conv(
    x: Quantized,
    weight: Quantized,
    bias: Option<Value>,
    window: Window,
    groups: usize,
    epilogue: Epilogue,
    to: Option<Quantizer>,
) -> Result<Value> {
    let (slides, shape) = conv_geometry(&x.codes, &weight.codes, bias.as_ref(), window, groups)?;
    let epilogue = epilogue.after(bias.map(|bias| bias.along(0, slides.len() + 1)).transpose()?);
    try_tuned!(scaled_conv_integer(
        [x.centred(), weight.centred()],
        None,
        &slides,
        &shape,
        &x.scale_with(&weight)?,
        &epilogue,
        to.as_ref()
    ));
    let (x, weight) =
        (x.dequantized(Granularity::PER_TENSOR)?, weight.dequantized(Granularity::along(0))?);
    Quantizer::apply_any(
        to.as_ref(),
        epilogue.apply(plain_conv(x, weight, &slides, groups, &shape)?)?,
    )
}

/// MatMul by a matrix, or Gemm without its factors. `b` has one scale, or one for each column of
/// the result.
pub fn quantized_mat_mul(
    a: Quantized,
    b: Quantized,
    c: Option<Value>,
    transposes_b: bool,
    epilogue: Epilogue,
    to: Option<Quantizer>,
) -> Result<Value> {
    if let Some(c) = &c {
        c.expect_stretches_to(&[
            a.codes.dims::<2>()?[0],
            b.codes.dims::<2>()?[usize::from(!transposes_b)],
        ])?;
    }
    let epilogue = epilogue.after(c);
    try_tuned!(scaled_mat_mul_integer(
        [a.centred(), b.centred()],
        transposes_b,
        &a.scale_with(&b)?,
        &epilogue,
        to.as_ref()
    ));
    let b = b.dequantized(Granularity::along((!transposes_b).into()))?;
    let b = if transposes_b { b.swap_axes(0, 1)? } else { b };
    Quantizer::apply_any(
        to.as_ref(),
        mat_mul(a.dequantized(Granularity::PER_TENSOR)?, b, epilogue)?,
    )
}

/// What [`requantize`] does with a second operand.
pub enum Combine {
    None,
    Add { other: Quantized },
    Mul { other: Quantized },
}

/// `to(activation(combine(x)))`, for operands with one scale each.
pub fn requantize(
    x: Quantized,
    combine: Combine,
    activation: Activation,
    to: Quantizer,
) -> Result<Value> {
    try_tuned!(requantize(&x, &combine, activation, &to));
    let x = x.dequantized(Granularity::PER_TENSOR)?;
    let combined = match combine {
        Combine::None => x,
        Combine::Add { other } => x.add(other.dequantized(Granularity::PER_TENSOR)?)?,
        Combine::Mul { other } => x.mul(other.dequantized(Granularity::PER_TENSOR)?)?,
    };
    to.apply(activate(combined, activation)?)
}

/// `to(max_pool(x))`, for an operand with one scale.
pub fn quantized_max_pool(x: Quantized, window: Window, to: Quantizer) -> Result<Value> {
    try_tuned!(quantized_max_pool(&x, &window.over(x.codes.shape())?, &to));
    to.apply(max_pool(x.dequantized(Granularity::PER_TENSOR)?, window)?)
}

/// The mean of each channel of each image, as `f32`, for an operand with one scale.
pub fn dequantized_global_mean(x: Quantized) -> Result<Value> {
    x.codes.by_lanes(&Vec::from_iter(2..x.codes.rank()), &|codes| {
        let part = Quantized { codes, scale: x.scale.clone(), zero_point: x.zero_point.clone() };
        global_pool(part.dequantized(Granularity::PER_TENSOR)?, Reduction::Mean)
    })
}
