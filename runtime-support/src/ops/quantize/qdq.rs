//! Float operators together with the DequantizeLinear before them and the QuantizeLinear after
//! them.

use crate::ops::prelude::*;

fn per_tensor(x: Quantized<Value>, run: &Run) -> Result<Value> {
    dequantized(x, Granularity::PER_TENSOR, run)
}

/// The weights have one scale, or one for each filter.
pub fn quantized_conv(call: QuantizedConv<Value>, run: &Run) -> Result<Value> {
    let QuantizedConv { x, weight, bias, window, groups, epilogue, to } = call;
    let geometry = conv_geometry(x.codes.shape(), &weight.codes, bias.as_ref(), &window, groups)?;
    let bias = bias.map(|bias| bias.along(0, geometry.slides.len() + 1, run)).transpose()?;
    let scale = lone_scale(x.scale.clone(), run)?.mul(&weight.scale, run)?;
    let mut rescaling = Rescaling { scale, epilogue: epilogue.after(bias), to };
    let operands = [centred(&x), centred(&weight)];
    let y = match offer!(fused::scaled_conv_integer(operands, None, &geometry, &mut rescaling), run)
    {
        Some(y) => y,
        None => per_tensor(x, run)?.convolve(
            dequantized(weight, Granularity::along(0), run)?,
            None,
            &geometry,
            groups,
            &mut rescaling.epilogue,
            run,
        )?,
    };
    finish_rescaling(rescaling, y, run)
}

/// MatMul by a matrix, or Gemm without its factors. `b` has one scale, or one for each column of
/// the result.
pub fn quantized_mat_mul(call: QuantizedMatMul<Value>, run: &Run) -> Result<Value> {
    let QuantizedMatMul { a, b, c, transposes_b, epilogue, to } = call;
    let columns = usize::from(!transposes_b);
    if let Some(c) = &c {
        c.expect_broadcasts_to(&[a.codes.dims::<2>()?[0], b.codes.dims::<2>()?[columns]])?;
    }
    let scale = lone_scale(a.scale.clone(), run)?.mul(&b.scale, run)?;
    let mut rescaling = Rescaling { scale, epilogue: epilogue.after(c), to };
    let operands = [centred(&a), centred(&b)];
    if let Some(y) =
        offer!(fused::scaled_mat_mul_integer(operands, transposes_b, &mut rescaling), run)
    {
        return finish_rescaling(rescaling, y, run);
    }
    let b = dequantized(b, Granularity::along(columns as i64), run)?;
    let b = if transposes_b { b.swap_axes(0, 1, run)? } else { b };
    finish_rescaling(rescaling, product(per_tensor(a, run)?, b, run)?, run)
}

/// `to(activation(combine(x)))`, for operands with one scale each.
pub fn requantize(call: Requantize<Value>, run: &Run) -> Result<Value> {
    if let Some(y) = offer!(fused::requantize(&call), run) {
        return Ok(y);
    }
    let x = per_tensor(call.x, run)?;
    let combined = match call.combine {
        Combine::None => x,
        Combine::Add { other } => x.add(per_tensor(other, run)?, run)?,
        Combine::Mul { other } => x.mul(per_tensor(other, run)?, run)?,
    };
    quantize_linear(
        QuantizeLinear { x: activated(combined, call.activation, run)?, to: call.to },
        run,
    )
}

/// `to(max_pool(x))`, for an operand with one scale.
pub fn quantized_max_pool(call: QuantizedMaxPool<Value>, run: &Run) -> Result<Value> {
    let QuantizedMaxPool { x, window, to } = call;
    if let Some(y) =
        offer!(fused::quantized_max_pool(&x, &pool_geometry(&x.codes, &window)?, &to), run)
    {
        return Ok(y);
    }
    quantize_linear(
        QuantizeLinear { x: max_pool(MaxPool { x: per_tensor(x, run)?, window }, run)?, to },
        run,
    )
}

/// The mean of each channel of each image, as `f32`, for an operand with one scale.
pub fn dequantized_global_mean(x: Quantized<Value>, run: &Run) -> Result<Value> {
    if let Some(y) = offer!(fused::dequantized_mean(&x), run) {
        return Ok(y);
    }
    x.codes.by_lanes(&Vec::from_iter(2..x.codes.rank()), run, &|codes| {
        let x = per_tensor(Quantized { codes, ..x.clone() }, run)?;
        global_pool(GlobalPool { x, reduction: Reduction::Mean }, run)
    })
}
