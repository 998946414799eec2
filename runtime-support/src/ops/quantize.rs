//! Quantisation, and products of quantised tensors.

use super::{Epilogue, clip, mat_mul, round};
use crate::axes::resized;
use crate::prelude::*;
use crate::value::Fold;

/// How scales and zero points are spread over a tensor, where there is more than one.
#[derive(Clone, Copy)]
pub struct Granularity {
    pub axis: i64,
    /// Zero for one scale per index of the axis.
    pub block_size: usize,
}

impl Granularity {
    /// Scales or zero points in a shape that broadcasts to `x`.
    pub(crate) fn spread(self, parameter: Value, x: &Value) -> Result<Value> {
        if parameter.count() == 1 && (self.block_size == 0 || parameter.rank() == 0) {
            return parameter.reshape(&[]);
        }
        let axis = x.axis(self.axis)?;
        let size = x.shape()[axis];
        let expected =
            if self.block_size == 0 { vec![size] } else { resized(x.shape(), axis, size.div_ceil(self.block_size)) };
        ensure!(
            parameter.shape() == expected,
            "expected scales and zero points of shape {expected:?}, found {:?}",
            parameter.shape()
        );
        match self.block_size {
            0 => parameter.along(axis, x.rank()),
            block_size => parameter.take(axis, &Vec::from_iter((0..size).map(|index| index / block_size))),
        }
    }
}

pub fn dequantize_linear(
    x: Value,
    scale: Value,
    zero_point: Option<Value>,
    granularity: Granularity,
    to: Option<Element>,
) -> Result<Value> {
    let mut y = x.clone().cast(Element::F32)?;
    if let Some(zero_point) = zero_point {
        y = y.sub(granularity.spread(zero_point.cast(Element::F32)?, &x)?)?;
    }
    let to = to.unwrap_or(scale.element());
    y.mul(granularity.spread(scale.cast(Element::F32)?, &x)?)?.cast(to)
}

/// The bytes, the scale and the zero point.
pub fn dynamic_quantize_linear(x: Value) -> Result<Vec<Value>> {
    x.expect_element(Element::F32)?;
    try_tuned!(dynamic_quantize(&x));
    let (x, axes) = (x.clone().detach()?, Vec::from_iter(0..x.rank()));
    let min = x.clone().fold(Fold::Min, &axes)?.min(0.0)?.reshape(&[])?;
    let range = x.clone().fold(Fold::Max, &axes)?.max(0.0)?.reshape(&[])?.sub(&min)?;
    // The spec's formula divides by zero here; ONNX Runtime takes a scale of one.
    let scale = range.clone().equal(0.0)?.choose(1.0, range.div(255.0)?)?;
    let to_byte = |y: Value| clip(y, Some(x.scalar(0.0)?), Some(x.scalar(255.0)?));
    let zero_point = round(to_byte(x.scalar(0.0)?.sub(min.div(&scale)?)?)?)?;
    let y = to_byte(round(x.clone().div(&scale)?)?.add(&zero_point)?)?;
    Ok(vec![y.cast(Element::U8)?, scale, zero_point.cast(Element::U8)?])
}

pub fn mat_mul_integer(a: Value, b: Value, a_zero: Option<Value>, b_zero: Option<Value>) -> Result<Value> {
    try_tuned!(mat_mul_integer(&a, &b, a_zero.as_ref(), b_zero.as_ref()));
    let per_row = |zero: Value| if zero.rank() == 1 && a.rank() > 1 { zero.along(0, 2) } else { Ok(zero) };
    let a_zero = a_zero.map(per_row).transpose()?;
    mat_mul(centred(a, a_zero)?, centred(b, b_zero)?, Epilogue::NONE)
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
