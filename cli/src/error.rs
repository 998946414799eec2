//! The error of a result: the norm of its difference from the exact one, over that one's norm.

use anyhow::Result;
use onnx_model::Value;

/// Infinite if the two differ in shape, or in a number that is not finite. `None` for a value without floats.
pub fn relative_error(found: &Value, exact: &Value) -> Result<Option<f64>> {
    let Some([difference, size]) = squares(found, exact)? else { return Ok(None) };
    Ok(Some(if difference == 0.0 { 0.0 } else { (difference / size).sqrt() }))
}

/// That of each output with floats.
pub fn of_outputs(found: &[(&str, Value)], exact: &[(&str, Value)]) -> Result<Vec<(String, f64)>> {
    let mut errors = Vec::new();
    for ((name, found), (_, exact)) in found.iter().zip(exact) {
        errors.extend(relative_error(found, exact)?.map(|error| (name.to_string(), error)));
    }
    Ok(errors)
}

/// The sums of the squares of the differences, and of the exact numbers.
fn squares(found: &Value, exact: &Value) -> Result<Option<[f64; 2]>> {
    if exact.is_absent() || !exact.element().is_float() {
        return Ok(None);
    }
    if found.is_absent() || found.shape() != exact.shape() {
        return Ok(Some([f64::INFINITY, 1.0]));
    }
    if let Some(((_, found), (_, exact))) = found.as_map().zip(exact.as_map()) {
        return squares(found, exact);
    }
    let mut sums = [0.0; 2];
    if let Some((found, exact)) = found.as_sequence().zip(exact.as_sequence()) {
        for (found, exact) in found.iter().zip(exact) {
            let own = squares(found, exact)?.unwrap_or_default();
            sums = [sums[0] + own[0], sums[1] + own[1]];
        }
        return Ok(Some(sums));
    }
    for (found, exact) in found.to_data()?.iter::<f64>().zip(exact.to_data()?.iter::<f64>()) {
        if found.is_finite() && exact.is_finite() {
            sums = [sums[0] + (found - exact).powi(2), sums[1] + exact.powi(2)];
        } else if found != exact && !(found.is_nan() && exact.is_nan()) {
            sums[0] = f64::INFINITY;
        }
    }
    Ok(Some(sums))
}
