//! QuantizeLinear and DynamicQuantizeLinear.

use crate::ops::prelude::*;

pub fn quantize_linear(
    QuantizeLinear { x, to }: QuantizeLinear<Value>,
    run: &Run,
) -> Result<Value> {
    quantize(&to, x, run)
}

/// For floats that are divided by their scale already.
pub(crate) fn quantizer_of_steps(zero_point: Value, run: &Run) -> Result<Quantizer<Value>> {
    Ok(Quantizer::per_tensor(zero_point.new_tensor(Element::F32, &[], vec![1.0], run)?, zero_point))
}

/// What is left to do of a rescaling once the sums are scaled.
pub(crate) fn finish_rescaling(rest: Rescaling, scaled: Value, run: &Run) -> Result<Value> {
    rest.to.iter().try_fold(finish(rest.epilogue, scaled, run)?, |y, to| quantize(to, y, run))
}

fn quantize(quantizer: &Quantizer<Value>, x: Value, run: &Run) -> Result<Value> {
    let &Quantizer { granularity, saturate, .. } = quantizer;
    let (to, precision) = (element_by(quantizer), precision_of(quantizer));
    let fits = to.kind() == Kind::Int && to.bits() <= 16 || to.is_float() && to.bits() <= 8;
    ensure!(fits, "expected a quantised type, found {to}");
    quantizer.zero_point.iter().try_for_each(|zero_point| zero_point.expect_element(to))?;
    ensure!(
        can_divide(precision),
        "expected a float of at least 16 bits as the precision, found {precision}"
    );
    if let Some(y) = offer!(fused::quantize(&x, quantizer), run) {
        return Ok(y);
    }

    let divisor =
        spread(granularity, quantizer.scale.clone().cast(precision, run)?.rounded(run)?, &x, run)?;
    let steps = x
        .clone()
        .cast(precision, run)?
        .rounded(run)?
        .div(divisor, run)?
        .rounded(run)?
        .widened(run)?;
    let mut y = if to.is_float() { steps } else { round(steps, run)? };
    if let Some(zero_point) = quantizer.zero_point.clone() {
        let zero_point = spread(granularity, zero_point.cast(y.element(), run)?, &x, run)?;
        y = y.add(zero_point, run)?;
    }
    if to.is_float() {
        return y.cast_with(to, Narrowing { saturate, ..Narrowing::DEFAULT }, run);
    }
    // As in ONNX Runtime, NaN becomes the lowest number.
    let (lowest, highest) = (
        y.scalar(*to.int_range().start() as f64, run)?,
        y.scalar(*to.int_range().end() as f64, run)?,
    );
    y.clone().greater(&lowest, run)?.choose(y, lowest, run)?.min(highest, run)?.cast(to, run)
}

/// Quantises floats that are divided by their scale already.
pub(crate) fn quantize_steps(steps: Value, zero_point: Value, run: &Run) -> Result<Value> {
    quantize(&quantizer_of_steps(zero_point, run)?, steps, run)
}

/// The bytes, the scale and the zero point.
pub fn dynamic_quantize_linear(x: Value, run: &Run) -> Result<Vec<Value>> {
    x.expect_element(Element::F32)?;
    if let Some(y) = offer!(fused::dynamic_quantize(&x), run) {
        return Ok(y);
    }
    let (x, axes) = (x.clone().detach(run)?, Vec::from_iter(0..x.rank()));
    let min = x.clone().fold(Fold::Min, &axes, run)?.min(0.0, run)?.reshape(&[], run)?;
    let range =
        x.clone().fold(Fold::Max, &axes, run)?.max(0.0, run)?.reshape(&[], run)?.sub(&min, run)?;
    // The spec's formula divides by zero here; ONNX Runtime takes a scale of one.
    let scale = range.clone().equal(0.0, run)?.choose(1.0, range.div(255.0, run)?, run)?;
    let to_byte = |y: Value| clamp(y, x.scalar(0.0, run)?, x.scalar(255.0, run)?, run);
    let zero_point = round(to_byte(x.scalar(0.0, run)?.sub(min.div(&scale, run)?, run)?)?, run)?;
    let y = to_byte(round(x.clone().div(&scale, run)?, run)?.add(&zero_point, run)?)?;
    Ok(vec![y.cast(Element::U8, run)?, scale, zero_point.cast(Element::U8, run)?])
}
