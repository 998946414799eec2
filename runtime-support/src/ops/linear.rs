//! Matrix products.

use crate::ops::prelude::*;

pub fn gemm(call: Gemm<Value>, run: &Run) -> Result<Value> {
    let Gemm { a, b, c, alpha, beta, trans_a, trans_b, epilogue } = call;
    if a.product_element() != a.element() {
        return in_f32((a, b, c), epilogue, run, |a, b, c, epilogue| {
            gemm(Gemm { a, b, c, alpha, beta, trans_a, trans_b, epilogue }, run)
        });
    }
    let a = if trans_a { a.swap_axes(0, 1, run)? } else { a };
    let shape = [a.dims::<2>()?[0], b.dims::<2>()?[usize::from(!trans_b)]];
    c.iter().try_for_each(|c| c.expect_broadcasts_to(&shape))?;
    let c = c.filter(|_| beta != 0.0).map(|c| scaled(c, beta, run)).transpose()?;
    let mut epilogue = epilogue.after(c);
    if let Some(y) = offer!(fused::mat_mul_by_matrix(&a, &b, trans_b, alpha, &mut epilogue), run) {
        return finish(epilogue, y, run);
    }

    let b = if trans_b { b.swap_axes(0, 1, run)? } else { b };
    finish(epilogue, scaled(product(a, b, run)?, alpha, run)?, run)
}

pub(crate) fn product(a: Value, b: Value, run: &Run) -> Result<Value> {
    mat_mul(MatMul { a, b, epilogue: Epilogue::NONE }, run)
}

/// The factor is a float even where `x` holds integers.
fn scaled(x: Value, factor: f64, run: &Run) -> Result<Value> {
    match x.element() {
        _ if factor == 1.0 => Ok(x),
        element if element.is_float() => x.mul(factor, run),
        element => x.cast(Element::F64, run)?.mul(factor, run)?.cast(element, run),
    }
}

/// `numpy.matmul`: a vector counts as a row on the left and as a column on the right.
pub fn mat_mul(MatMul { a, b, mut epilogue }: MatMul<Value>, run: &Run) -> Result<Value> {
    if a.product_element() != a.element() {
        return in_f32((a, b, None), epilogue, run, |a, b, _, epilogue| {
            mat_mul(MatMul { a, b, epilogue }, run)
        });
    }
    if let Some(y) = offer!(fused::mat_mul_by_matrix(&a, &b, false, 1.0, &mut epilogue), run) {
        return finish(epilogue, y, run);
    }

    let (a_is_vector, b_is_vector) = (a.rank() == 1, b.rank() == 1);
    let a = if a_is_vector { a.along(1, 2, run)? } else { a };
    let b = if b_is_vector { b.along(0, 2, run)? } else { b };
    let product = a.matmul(b, run)?;
    let mut shape = product.shape().to_vec();
    if a_is_vector {
        shape.remove(shape.len() - 2);
    }
    if b_is_vector {
        shape.pop();
    }
    finish(epilogue, product.reshape(&shape, run)?, run)
}
