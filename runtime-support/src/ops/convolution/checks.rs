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
    let slides = window.with_kernel_over(kernel_of(window, x, weight)?, x)?;
    let fits = groups > 0
        && weight[1].checked_mul(groups) == Some(x[1])
        && weight[0].is_multiple_of(groups);
    ensure!(
        fits,
        "weights of shape {weight:?} in {groups} groups do not fit an input of shape {x:?}"
    );
    let is_too_small = slides.iter().any(|slide| slide.output == 0 && slide.input > 0);
    ensure!(!is_too_small, "weights of shape {weight:?} are too large for an input of shape {x:?}");
    expect_bias(bias, weight[0])?;
    Geometry::new(x[0], weight[0], slides)
}

/// From the shapes of the input and of the weights.
pub fn kernel_of<'a>(window: &Window, x: &[usize], weight: &'a [usize]) -> Result<&'a [usize]> {
    let ([_, _, _, ..], [_, _, kernel @ ..]) = (x, weight) else {
        bail!("expected at least three axes, found the shapes {x:?} and {weight:?}");
    };
    let stated = &window.kernel;
    let agrees = stated.is_empty() || *stated == kernel;
    ensure!(agrees, "kernel_shape is {stated:?}, but the weights have {kernel:?}");
    Ok(kernel)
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
