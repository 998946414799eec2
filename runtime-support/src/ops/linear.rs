//! Matrix products.

use super::Epilogue;
use crate::prelude::*;

#[derive(Clone, Copy)]
pub struct Gemm {
    pub alpha: f64,
    pub beta: f64,
    pub trans_a: bool,
    pub trans_b: bool,
}

pub fn gemm(
    a: Value,
    b: Value,
    c: Option<Value>,
    options: Gemm,
    epilogue: Epilogue,
) -> Result<Value> {
    if a.is_narrow_float() {
        return epilogue.in_f32(a, b, c, |a, b, c, epilogue| gemm(a, b, c, options, epilogue));
    }
    let Gemm { alpha, beta, trans_a, trans_b } = options;
    let a = if trans_a { a.swap_axes(0, 1)? } else { a };
    let shape = [a.dims::<2>()?[0], b.dims::<2>()?[usize::from(!trans_b)]];
    c.iter().try_for_each(|c| c.expect_stretches_to(&shape))?;
    let epilogue = epilogue.after(c.filter(|_| beta != 0.0).map(|c| scaled(c, beta)).transpose()?);
    if alpha == 1.0 {
        try_tuned!(mat_mul_by_matrix(&a, &b, trans_b, &epilogue));
    }
    let b = if trans_b { b.swap_axes(0, 1)? } else { b };
    epilogue.apply(scaled(mat_mul(a, b, Epilogue::NONE)?, alpha)?)
}

/// The factor is a float even where `x` holds integers.
fn scaled(x: Value, factor: f64) -> Result<Value> {
    match x.element() {
        _ if factor == 1.0 => Ok(x),
        element if element.is_float() => x.mul(factor),
        element => x.cast(Element::F64)?.mul(factor)?.cast(element),
    }
}

/// `numpy.matmul`: a vector counts as a row on the left and as a column on the right.
pub fn mat_mul(a: Value, b: Value, epilogue: Epilogue) -> Result<Value> {
    if a.is_narrow_float() {
        return epilogue.in_f32(a, b, None, |a, b, _, epilogue| mat_mul(a, b, epilogue));
    }
    try_tuned!(mat_mul_by_matrix(&a, &b, false, &epilogue));
    let (a_is_vector, b_is_vector) = (a.rank() == 1, b.rank() == 1);
    let a = if a_is_vector { a.along(1, 2)? } else { a };
    let b = if b_is_vector { b.along(0, 2)? } else { b };
    let product = a.matmul(b)?;
    let mut shape = product.shape().to_vec();
    if a_is_vector {
        shape.remove(shape.len() - 2);
    }
    if b_is_vector {
        shape.pop();
    }
    epilogue.apply(product.reshape(&shape)?)
}
