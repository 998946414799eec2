//! Matrix products of quantised tensors.

use super::{Centred, Quantized, Quantizer, lone_scale};
use crate::axes::{resized, stretches_to};
use crate::ops::{Epilogue, mat_mul};
use crate::prelude::*;

pub fn mat_mul_integer(
    a: Value,
    b: Value,
    a_zero: Option<Value>,
    b_zero: Option<Value>,
) -> Result<Value> {
    integer_product([Centred::new(&a, &a_zero), Centred::new(&b, &b_zero)])
}

fn integer_product([a, b]: [Centred; 2]) -> Result<Value> {
    try_tuned!(mat_mul_integer(a, b));
    centred_product([a, b], Element::I32)
}

fn centred_product([a, b]: [Centred; 2], element: Element) -> Result<Value> {
    let less = |codes: &Value, zero: Value| {
        codes.clone().cast(element)?.sub(zero.cast(element)?.expand(codes.shape())?)
    };
    mat_mul(less(a.codes, per_row(a.zero()?, a.codes)?)?, less(b.codes, b.zero()?)?, Epilogue::NONE)
}

/// Scales or zero points of the left operand, where a vector has one for each row.
fn per_row(parameter: Value, a: &Value) -> Result<Value> {
    if parameter.rank() == 1 && a.rank() > 1 { parameter.along(0, 2) } else { Ok(parameter) }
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
    let operands = [Centred::new(&a, &a_zero), Centred::new(&b, &b_zero)];
    try_tuned!(scaled_mat_mul_integer(operands, false, &scale, &epilogue, None));
    epilogue.apply(integer_product(operands)?.cast(Element::F32)?.mul(scale)?)
}

pub fn q_linear_mat_mul(
    a: Quantized,
    b: Quantized,
    scale: Value,
    zero_point: Value,
) -> Result<Value> {
    let (operands, to) = ([a.centred(), b.centred()], Quantizer::of_steps(zero_point)?);
    let factor = product_scale(&a, &b)?.div(lone_scale(scale)?)?;
    try_tuned!(scaled_mat_mul_integer(operands, false, &factor, &Epilogue::NONE, Some(&to)));
    let has_floats = a.codes.element().is_float() || b.codes.element().is_float();
    let sums = if has_floats {
        centred_product(operands, Element::F32)?
    } else {
        integer_product(operands)?
    };
    to.apply(sums.cast(Element::F32)?.mul(factor)?)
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
