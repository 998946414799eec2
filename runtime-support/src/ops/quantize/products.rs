//! Matrix products of quantised tensors.

use super::{Quantized, lone_scale, quantize_steps};
use crate::axes::{resized, stretches_to};
use crate::ops::{Epilogue, mat_mul};
use crate::prelude::*;

pub fn mat_mul_integer(a: Value, b: Value, a_zero: Option<Value>, b_zero: Option<Value>) -> Result<Value> {
    try_tuned!(mat_mul_integer(&a, &b, a_zero.as_ref(), b_zero.as_ref()));
    let a_zero = a_zero.map(|zero| per_row(zero, &a)).transpose()?;
    mat_mul(centred(a, a_zero)?, centred(b, b_zero)?, Epilogue::NONE)
}

/// Scales or zero points of the left operand, where a vector has one for each row.
fn per_row(parameter: Value, a: &Value) -> Result<Value> {
    if parameter.rank() == 1 && a.rank() > 1 { parameter.along(0, 2) } else { Ok(parameter) }
}

/// `x - zero_point`, in `i32`.
pub(crate) fn centred(x: Value, zero_point: Option<Value>) -> Result<Value> {
    let shape = x.shape().to_vec();
    let subtract = |x: Value, zero_point: Value| x.sub(zero_point.cast(Element::I32)?.expand(&shape)?);
    zero_point.into_iter().try_fold(x.cast(Element::I32)?, subtract)
}

/// `epilogue(f32(mat_mul_integer(…)) * scale)`
pub fn scaled_mat_mul_integer(
    a: Value,
    b: Value,
    a_zero: Option<Value>,
    b_zero: Option<Value>,
    scale: Value,
    epilogue: Epilogue,
) -> Result<Value> {
    try_tuned!(scaled_mat_mul_integer(&a, &b, a_zero.as_ref(), b_zero.as_ref(), &scale, &epilogue));
    epilogue.apply(mat_mul_integer(a, b, a_zero, b_zero)?.cast(Element::F32)?.mul(scale)?)
}

pub fn q_linear_mat_mul(a: Quantized, b: Quantized, scale: Value, zero_point: Value) -> Result<Value> {
    let factor = product_scale(&a, &b)?.div(lone_scale(scale)?)?;
    let steps = if a.codes.element().is_float() || b.codes.element().is_float() {
        let less = |codes: Value, zero: Value| {
            let zero = zero.cast(Element::F32)?.expand(codes.shape())?;
            codes.cast(Element::F32)?.sub(zero)
        };
        let a_zero = per_row(a.zero_point, &a.codes)?;
        mat_mul(less(a.codes, a_zero)?, less(b.codes, b.zero_point)?, Epilogue::NONE)?.mul(factor)?
    } else {
        scaled_mat_mul_integer(a.codes, b.codes, Some(a.zero_point), Some(b.zero_point), factor, Epilogue::NONE)?
    };
    quantize_steps(steps, zero_point)
}

/// The scales of `a · b`, from those of the rows of `a` and the columns of `b`.
pub(crate) fn product_scale(a: &Quantized, b: &Quantized) -> Result<Value> {
    let checked = |scale: Value, codes: &Value, summed: i64| {
        if scale.count() == 1 {
            return lone_scale(scale);
        }
        let expected = resized(codes.shape(), codes.axis(summed)?, 1);
        let fits = stretches_to(scale.shape(), &expected);
        ensure!(fits, "expected scales that broadcast to {expected:?}, found {:?}", scale.shape());
        scale.cast(Element::F32)
    };
    let scale = checked(per_row(a.scale.clone(), &a.codes)?, &a.codes, -1)?;
    let scale = scale.mul(checked(b.scale.clone(), &b.codes, -2)?)?;
    // A vector leaves no axis in the product.
    let shape = match (scale.shape(), a.codes.rank(), b.codes.rank()) {
        ([stack @ .., _, kept], 1, _) | ([stack @ .., kept, _], _, 1) => [stack, &[*kept]].concat(),
        (shape, ..) => shape.to_vec(),
    };
    scale.reshape(&shape)
}
