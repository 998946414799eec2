//! Matrix products of quantised tensors.

use crate::ops::prelude::*;
use crate::storage::Identity;

/// On a device, a weight's codes less the zero point of their first use.
struct CentredCodes(Option<Identity>, Value);

pub fn mat_mul_integer(call: MatMulInteger<Value>, run: &Run) -> Result<Value> {
    integer_product([Centred::new(&call.a, &call.a_zero), Centred::new(&call.b, &call.b_zero)], run)
}

pub(crate) fn centred(x: &Quantized<Value>) -> Centred<'_> {
    Centred::new(&x.codes, &x.zero_point)
}

pub(crate) fn zero_of(x: Centred, run: &Run) -> Result<Value> {
    x.zero_point.map_or_else(|| x.codes.scalar(0.0, run), |zero| Ok(zero.clone()))
}

fn integer_product(operands: [Centred; 2], run: &Run) -> Result<Value> {
    offer!(fused::mat_mul_integer(operands), run)
        .map_or_else(|| centred_product(operands, Element::I32, run), Ok)
}

fn centred_product([a, b]: [Centred; 2], element: Element, run: &Run) -> Result<Value> {
    let less = |codes: &Value, zero: Value, run: &Run| {
        zero.expect_broadcasts_to(codes.shape())?;
        codes.clone().cast(element, run)?.sub(zero.cast(element, run)?, run)
    };
    let left = less(a.codes, per_row(zero_of(a, run)?, a.codes, run)?, run)?;
    if b.codes.keeps_derived_weights() {
        // Only the first use is kept, since a zero point may be an input.
        let zero = b.zero_point.map(Value::identity);
        let make = |run: &Run| {
            Ok(CentredCodes(zero.clone(), less(&b.codes.loaded(run)?, zero_of(b, run)?, run)?))
        };
        let CentredCodes(first_zero, first) = b.codes.prepared(run, make)?;
        if *first_zero == zero && first.element() == element {
            return product(left, first.clone(), run);
        }
    }
    product(left, less(b.codes, zero_of(b, run)?, run)?, run)
}

/// Scales or zero points of the left operand, where a vector has one for each row.
fn per_row(parameter: Value, a: &Value, run: &Run) -> Result<Value> {
    if parameter.rank() == 1 && a.rank() > 1 { parameter.along(0, 2, run) } else { Ok(parameter) }
}

pub(crate) fn rescale(rescaling: Rescaling, sums: Value, run: &Run) -> Result<Value> {
    let scaled = sums.cast(Element::F32, run)?.mul(&rescaling.scale, run)?;
    finish_rescaling(rescaling, scaled, run)
}

/// `epilogue(f32(product) * scale)`
pub fn scaled_mat_mul_integer(call: ScaledMatMulInteger<Value>, run: &Run) -> Result<Value> {
    let MatMulInteger { a, b, a_zero, b_zero } = &call.product;
    let operands = [Centred::new(a, a_zero), Centred::new(b, b_zero)];
    let mut rescaling = Rescaling { scale: call.scale, epilogue: call.epilogue, to: None };
    match offer!(fused::scaled_mat_mul_integer(operands, false, &mut rescaling), run) {
        Some(y) => finish(rescaling.epilogue, y, run),
        None => finish(
            rescaling.epilogue,
            integer_product(operands, run)?.cast(Element::F32, run)?.mul(rescaling.scale, run)?,
            run,
        ),
    }
}

pub fn q_linear_mat_mul(call: QLinearMatMul<Value>, run: &Run) -> Result<Value> {
    let QLinearMatMul { a, b, scale, zero_point } = call;
    let (operands, to) = ([centred(&a), centred(&b)], Some(quantizer_of_steps(zero_point, run)?));
    let scale = product_scale(&a, &b, run)?.div(lone_scale(scale, run)?, run)?;
    let mut rescaling = Rescaling { scale, epilogue: Epilogue::NONE, to };
    if let Some(y) = offer!(fused::scaled_mat_mul_integer(operands, false, &mut rescaling), run) {
        return finish_rescaling(rescaling, y, run);
    }
    let has_floats = a.codes.element().is_float() || b.codes.element().is_float();
    let sums = if has_floats {
        centred_product(operands, Element::F32, run)?
    } else {
        integer_product(operands, run)?
    };
    rescale(rescaling, sums, run)
}

/// The scales of `a · b`, from those of the rows of `a` and the columns of `b`.
pub(crate) fn product_scale(
    a: &Quantized<Value>,
    b: &Quantized<Value>,
    run: &Run,
) -> Result<Value> {
    let checked = |scale: Value, codes: &Value, summed: i64| {
        if scale.count() == 1 {
            return lone_scale(scale, run);
        }
        let expected = resized(codes.shape(), codes.axis(summed)?, 1);
        let fits = broadcasts_to(scale.shape(), &expected);
        ensure!(fits, "expected scales that broadcast to {expected:?}, found {:?}", scale.shape());
        scale.cast(Element::F32, run)
    };
    let scale = checked(per_row(a.scale.clone(), &a.codes, run)?, &a.codes, -1)?;
    let scale = scale.mul(checked(b.scale.clone(), &b.codes, -2)?, run)?;
    // A vector leaves no axis in the product.
    let shape = match (scale.shape(), a.codes.rank(), b.codes.rank()) {
        ([stack @ .., _, size], 1, _) | ([stack @ .., size, _], _, 1) => [stack, &[*size]].concat(),
        (shape, ..) => shape.to_vec(),
    };
    scale.reshape(&shape, run)
}
