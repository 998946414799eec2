//! Primitives that walk along an axis.

use super::prelude::*;

/// The indices of an axis of `x`, for broadcasting against it.
pub fn indices_along(x: &Value, axis: usize, run: &Run) -> Result<Value> {
    x.vector(0..x.shape()[axis], run)?.along(axis, x.rank(), run)
}

/// The index of the first NaN along `axis`, or else of the first extreme. The axis stays, with size
/// one.
pub fn first_extreme(x: Value, axis: usize, largest: bool, run: &Run) -> Result<Value> {
    let (size, shape) = (x.shape()[axis], resized(x.shape(), axis, 1));
    ensure!(size > 0 || shape.contains(&0), "axis {axis} of the shape {:?} is empty", x.shape());
    if x.count() == 0 {
        return x.new_tensor(Element::I64, &shape, Host::empty(Element::I64), run);
    }
    let x = if x.is_held_widened() { x.widened(run)? } else { x };
    if let Some(found) = offer!(fused::first_extreme(&x, axis, largest, &shape), run) {
        return Ok(found);
    }
    if x.element().is_float() && x.host().is_none() && !are_on_cpu([&x]) {
        let (dtype, device) = (Element::I64.dtype_on(x.device())?, x.device().clone());
        let found = device::first_extreme(x.into_tensor(run)?, axis, largest, dtype);
        return Ok(Value::from_tensor(Element::I64, &shape, &device, found));
    }
    x.by_lanes(&[axis], run, &|x| {
        if x.kind() == Kind::Int && x.element().bits() <= 16 {
            return first_extreme(x.cast(Element::F32, run)?, axis, largest, run);
        }
        let extreme = x.clone().fold(if largest { Fold::Max } else { Fold::Min }, &[axis], run)?;
        let misses = x.clone().equal(extreme, run)?.or(x.is_nan(run)?, run)?.not(run)?;
        misses.choose(size as f64, indices_along(&x, axis, run)?, run)?.fold(
            Fold::Min,
            &[axis],
            run,
        )
    })
}

pub fn accumulated(x: Value, axis: usize, multiplies: bool, run: &Run) -> Result<Value> {
    if are_on_cpu([&x]) && x.host().is_none() && x.element().bits() >= 32 {
        return cpu::accumulate(&x, axis, if multiplies { Fold::Prod } else { Fold::Sum }, run);
    }
    if x.element().is_float() && x.fits_device() && !are_on_cpu([&x]) {
        return x.apply_in_shape(run, |x| device::accumulate(x, axis, multiplies));
    }
    // This keeps host values on the host, and lets integers of every width wrap.
    let op = if multiplies { Binary::Mul } else { Binary::Add };
    by_doubling(x, axis, run, &|later, earlier| later.binary(op, earlier, run))
}

/// Combines each element with all before it along `axis`, reaching twice as far in each round.
pub fn by_doubling(
    mut x: Value,
    axis: usize,
    run: &Run,
    combine: &dyn Fn(Value, Value) -> Result<Value>,
) -> Result<Value> {
    let size = x.shape()[axis];
    for reach in (0..size.next_power_of_two().ilog2()).map(|round| 1 << round) {
        let part = |start, len| x.clone().narrow(axis, start, len, run);
        let later = combine(part(reach, size - reach)?, part(0, size - reach)?)?;
        x = Value::concat(vec![part(0, reach)?, later], axis, run)?;
    }
    Ok(x)
}
