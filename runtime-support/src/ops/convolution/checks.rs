//! What all convolutions ask of their operands.

use crate::ops::prelude::*;

/// Checks the operands of a convolution over images of the shape `x`.
pub fn conv_geometry(
    x: &[usize],
    weight: &Value,
    bias: Option<&Value>,
    window: &Window,
    groups: usize,
) -> Result<Geometry> {
    let weight = weight.shape();
    let slides = conv_slides(window, x, weight, groups)?;
    expect_bias(bias, weight[0])?;
    Geometry::new(x[0], weight[0], slides)
}

pub fn expect_bias(bias: Option<&Value>, filters: usize) -> Result<()> {
    if let Some(bias) = bias {
        ensure!(
            bias.shape() == [filters],
            "expected a bias of shape [{filters}], found {:?}",
            bias.shape()
        );
    }
    Ok(())
}

/// Adds a bias to a result in widened form.
pub fn with_bias(y: Value, bias: Option<Value>, run: &Run) -> Result<Value> {
    let Some(bias) = bias else { return Ok(y) };
    let bias = bias.widened(run)?.along(1, y.rank(), run)?;
    y.add(bias, run)
}

pub fn expect_same_floats(x: &Value, weight: &Value) -> Result<()> {
    x.expect_float()?;
    weight.expect_element(x.element())
}
