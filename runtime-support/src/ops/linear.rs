//! Matrix products.

use crate::ops::prelude::*;

pub fn gemm(call: Gemm<Value>) -> Result<Value> {
    let Gemm { a, b, c, alpha, beta, trans_a, trans_b, epilogue } = call;
    if a.is_narrow_float() && !a.has_native_halves() {
        return in_f32((a, b, c), epilogue, |a, b, c, epilogue| {
            gemm(Gemm { a, b, c, alpha, beta, trans_a, trans_b, epilogue })
        });
    }
    let a = if trans_a { a.swap_axes(0, 1)? } else { a };
    let shape = [a.dims::<2>()?[0], b.dims::<2>()?[usize::from(!trans_b)]];
    c.iter().try_for_each(|c| c.expect_broadcasts_to(&shape))?;
    let c = c.filter(|_| beta != 0.0).map(|c| scaled(c, beta)).transpose()?;
    let mut epilogue = epilogue.after(c);
    if alpha == 1.0
        && let Some(y) = fused::mat_mul_by_matrix(&a, &b, trans_b, &mut epilogue)
    {
        return finish(epilogue, y);
    }
    fused::settle_addends(&mut epilogue);
    let b = if trans_b { b.swap_axes(0, 1)? } else { b };
    finish(epilogue, scaled(product(a, b)?, alpha)?)
}

pub(crate) fn product(a: Value, b: Value) -> Result<Value> {
    mat_mul(MatMul { a, b, epilogue: Epilogue::NONE })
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
pub fn mat_mul(MatMul { a, b, mut epilogue }: MatMul<Value>) -> Result<Value> {
    if a.is_narrow_float() && !a.has_native_halves() {
        return in_f32((a, b, None), epilogue, |a, b, _, epilogue| {
            mat_mul(MatMul { a, b, epilogue })
        });
    }
    if let Some(y) = fused::mat_mul_by_matrix(&a, &b, false, &mut epilogue) {
        return finish(epilogue, y);
    }
    fused::settle_addends(&mut epilogue);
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
    finish(epilogue, product.reshape(&shape)?)
}
