//! How scales and zero points are spread over a tensor.

use crate::ops::prelude::*;

/// The axis of `x` along which scales or zero points vary, unless there is just one.
pub fn varying_axis(
    granularity: Granularity,
    parameter: &Value,
    x: &Value,
) -> Result<Option<usize>> {
    if parameter.count() == 1 && (granularity.block_size == 0 || parameter.rank() == 0) {
        return Ok(None);
    }
    if granularity == Granularity::PER_TENSOR {
        parameter.expect_one_element()?;
    }
    let axis = x.axis(granularity.axis)?;
    let size = x.shape()[axis];
    let expected = if granularity.block_size == 0 {
        Dims::from_elem(size, 1)
    } else {
        resized(x.shape(), axis, size.div_ceil(granularity.block_size))
    };
    ensure!(
        *parameter.shape() == *expected,
        "expected scales and zero points of shape {expected:?}, found {:?}",
        parameter.shape()
    );
    Ok(Some(axis))
}

/// Scales or zero points in a shape that broadcasts to `x`.
pub fn spread(granularity: Granularity, parameter: Value, x: &Value, run: &Run) -> Result<Value> {
    match (varying_axis(granularity, &parameter, x)?, granularity.block_size) {
        (None, _) => parameter.reshape(&[], run),
        (Some(axis), 0) => parameter.along(axis, x.rank(), run),
        (Some(axis), size) => parameter.take(
            axis,
            &Vec::from_iter((0..x.shape()[axis]).map(|index| index / size)),
            run,
        ),
    }
}

/// The number in a tensor of one element, as an `f32` of rank 0.
pub fn lone_scale(scale: Value, run: &Run) -> Result<Value> {
    scale.expect_one_element()?;
    scale.reshape(&[], run)?.cast(Element::F32, run)
}
