//! Softmax, norms and distances.

use super::prelude::*;

pub fn softmax(x: &mut Value, axis: usize, run: &Run) -> Offer<Value> {
    in_rows(x, axis, kernels::softmax, run)
}

pub fn log_softmax(x: &mut Value, axis: usize, run: &Run) -> Offer<Value> {
    in_rows(x, axis, kernels::log_softmax, run)
}

/// Has `kernel` replace each lane along `axis`, in place if nothing else can see it.
fn in_rows(
    x: &mut Value,
    axis: usize,
    kernel: fn(&mut [f32], usize, &kernels::Context),
    run: &Run,
) -> Offer<Value> {
    require_off_host(x)?;
    let count = x.count();
    let row = x.shape()[axis];
    let mut order = View::floats(x, run)?.order();
    order.retain(|other| *other != axis);
    order.push(axis);
    let is_dense = View::floats(x, run)?.is_dense_in(&order);
    if is_dense && let Some(floats) = floats_mut(x) {
        kernel(&mut floats[..count], row, run.kernels());
        return Ok(x.clone());
    }
    let mut out = View::floats(x, run)?.copy_in(&order, run)?;
    kernel(out.as_mut(), row, run.kernels());
    Ok(out.into_ordered(x, Element::F32, x.shape(), &order))
}

/// An operand that has one number for each element of a row of `x`, where rows span `axis` and all
/// later axes.
fn per_row_element<'a>(operand: &'a Value, x: &Value, axis: usize, run: &Run) -> Offer<Dense<'a>> {
    require(operand.shape() == &x.shape()[axis..], "the scale or the bias is broadcast")?;
    Dense::floats(operand, run)
}

pub fn layer_norm(
    x: &Value,
    scale: &Value,
    bias: Option<&Value>,
    axis: usize,
    epsilon: f64,
    run: &Run,
) -> Offer<Value> {
    let input = Dense::floats(x, run)?;
    let scale = per_row_element(scale, x, axis, run)?;
    let bias = bias.map(|bias| per_row_element(bias, x, axis, run)).transpose()?;
    let bias = bias.as_ref().map(Dense::data);
    let mut out = Buffer::for_floats(x.shape(), run)?;
    kernels::layer_norm(
        input.data(),
        scale.data(),
        bias,
        epsilon as f32,
        out.as_mut(),
        run.kernels(),
    );
    Ok(out.into_dense(x, Element::F32, x.shape()))
}

pub fn rms_norm(x: &Value, scale: &Value, axis: usize, epsilon: f64, run: &Run) -> Offer<Value> {
    let input = Dense::floats(x, run)?;
    let scale = per_row_element(scale, x, axis, run)?;
    let mut out = Buffer::for_floats(x.shape(), run)?;
    kernels::rms_norm(input.data(), scale.data(), epsilon as f32, out.as_mut(), run.kernels());
    Ok(out.into_dense(x, Element::F32, x.shape()))
}

/// The squared distance between each row of one matrix and each of another.
pub fn row_distances(a: &Value, b: &Value, run: &Run) -> Offer<Value> {
    let [rows, width] = a.dims()?;
    let [others, _] = b.dims()?;
    let left = Dense::floats(a, run)?;
    let right = Dense::floats(b, run)?;
    let mut out = Buffer::for_floats(&[rows, others], run)?;
    kernels::row_distances(
        left.data(),
        right.data(),
        [rows, others, width],
        out.as_mut(),
        run.kernels(),
    );
    Ok(out.into_dense(a, Element::F32, &[rows, others]))
}
