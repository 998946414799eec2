//! QuantizeLinear and DynamicQuantizeLinear.

use crate::ops::prelude::*;

pub fn quantize_linear(QuantizeLinear { x, to }: QuantizeLinear<Value>) -> Result<Value> {
    quantize(&to, x)
}

/// For floats that are divided by their scale already.
pub(crate) fn quantizer_of_steps(zero_point: Value) -> Result<Quantizer<Value>> {
    Ok(Quantizer::per_tensor(zero_point.new_tensor(Element::F32, &[], vec![1.0])?, zero_point))
}

/// What is left to do of a rescaling once the sums are scaled.
pub(crate) fn finish_rescaling(rest: Rescaling, scaled: Value) -> Result<Value> {
    rest.to.iter().try_fold(finish(rest.epilogue, scaled)?, |y, to| quantize(to, y))
}

fn quantize(quantizer: &Quantizer<Value>, x: Value) -> Result<Value> {
    let &Quantizer { granularity, saturate, .. } = quantizer;
    let (to, precision) = (element_by(quantizer), precision_of(quantizer));
    let fits = to.kind() == Kind::Int && to.bits() <= 16 || to.is_float() && to.bits() <= 8;
    ensure!(fits, "expected a quantised type, found {to}");
    quantizer.zero_point.iter().try_for_each(|zero_point| zero_point.expect_element(to))?;
    ensure!(
        can_divide(precision),
        "expected a float of at least 16 bits as the precision, found {precision}"
    );
    if let Some(y) = fused::quantize(&x, quantizer) {
        return Ok(y);
    }

    let divisor = spread(granularity, quantizer.scale.clone().cast(precision)?.rounded()?, &x)?;
    let steps = x.clone().cast(precision)?.rounded()?.div(divisor)?.rounded()?.widened()?;
    let mut y = if to.is_float() { steps } else { round(steps)? };
    if let Some(zero_point) = quantizer.zero_point.clone() {
        let zero_point = spread(granularity, zero_point.cast(y.element())?, &x)?;
        y = y.add(zero_point)?;
    }
    if to.is_float() {
        return y.cast_with(to, Narrowing { saturate, ..Narrowing::DEFAULT });
    }
    // As in ONNX Runtime, NaN becomes the lowest number.
    let (lowest, highest) =
        (y.scalar(*to.int_range().start() as f64)?, y.scalar(*to.int_range().end() as f64)?);
    y.clone().greater(&lowest)?.choose(y, lowest)?.min(highest)?.cast(to)
}

/// Quantises floats that are divided by their scale already.
pub(crate) fn quantize_steps(steps: Value, zero_point: Value) -> Result<Value> {
    quantize(&quantizer_of_steps(zero_point)?, steps)
}

/// The bytes, the scale and the zero point.
pub fn dynamic_quantize_linear(x: Value) -> Result<Vec<Value>> {
    x.expect_element(Element::F32)?;
    if let Some(y) = fused::dynamic_quantize(&x) {
        return Ok(y);
    }
    let (x, axes) = (x.clone().detach()?, Vec::from_iter(0..x.rank()));
    let min = x.clone().fold(Fold::Min, &axes)?.min(0.0)?.reshape(&[])?;
    let range = x.clone().fold(Fold::Max, &axes)?.max(0.0)?.reshape(&[])?.sub(&min)?;
    // The spec's formula divides by zero here; ONNX Runtime takes a scale of one.
    let scale = range.clone().equal(0.0)?.choose(1.0, range.div(255.0)?)?;
    let to_byte = |y: Value| clamp(y, x.scalar(0.0)?, x.scalar(255.0)?);
    let zero_point = round(to_byte(x.scalar(0.0)?.sub(min.div(&scale)?)?)?)?;
    let y = to_byte(round(x.clone().div(&scale)?)?.add(&zero_point)?)?;
    Ok(vec![y.cast(Element::U8)?, scale, zero_point.cast(Element::U8)?])
}
