//! Softmax, norms and distances.

use super::prelude::*;

pub fn softmax(x: &mut Value, axis: usize) -> Option<Value> {
    in_rows(x, axis, kernels::softmax).inspect(|_| ran("softmax"))
}

pub fn log_softmax(x: &mut Value, axis: usize) -> Option<Value> {
    in_rows(x, axis, kernels::log_softmax).inspect(|_| ran("log_softmax"))
}

/// Has `kernel` replace each lane along `axis`, in place if nothing else can see it.
fn in_rows(x: &mut Value, axis: usize, kernel: fn(&mut [f32], usize)) -> Option<Value> {
    let view = x.host().is_none().then(|| View::floats(x))??;
    let (mut order, count, row) = (view.order(), view.count(), view.shape[axis]);
    order.retain(|&other| other != axis);
    order.push(axis);
    if view.is_dense_in(&order)
        && let Some(floats) = floats_mut(x)
    {
        kernel(&mut floats[..count], row);
        return Some(x.clone());
    }
    let mut out = View::floats(x)?.copy_in(&order);
    kernel(out.as_mut(), row);
    out.into_value(x, Element::F32, x.shape(), &strides_in_order(x.shape(), &order))
}

/// An operand that has one number for each element of a row of `x`, where rows span `axis` and all
/// later axes.
fn per_row_element<'a>(operand: &'a Value, x: &Value, axis: usize) -> Option<Dense<'a>> {
    (operand.shape() == &x.shape()[axis..]).then(|| Some(View::floats(operand)?.row_major()))?
}

pub fn layer_norm(
    x: &Value,
    scale: &Value,
    bias: Option<&Value>,
    axis: usize,
    epsilon: f64,
) -> Option<Value> {
    let (input, scale) = (View::floats(x)?.row_major(), per_row_element(scale, x, axis)?);
    let bias = bias.map_or(Some(None), |bias| per_row_element(bias, x, axis).map(Some))?;
    let mut out = Buffer::for_floats(x.shape());
    let bias = bias.as_ref().map(Dense::data);
    kernels::layer_norm(input.data(), scale.data(), bias, epsilon as f32, out.as_mut());
    ran("layer_norm");
    out.into_dense(x, Element::F32, x.shape())
}

pub fn rms_norm(x: &Value, scale: &Value, axis: usize, epsilon: f64) -> Option<Value> {
    let (input, scale) = (View::floats(x)?.row_major(), per_row_element(scale, x, axis)?);
    let mut out = Buffer::for_floats(x.shape());
    kernels::rms_norm(input.data(), scale.data(), epsilon as f32, out.as_mut());
    ran("rms_norm");
    out.into_dense(x, Element::F32, x.shape())
}

/// The squared distance between each row of one matrix and each of another.
pub fn row_distances(a: &Value, b: &Value) -> Option<Value> {
    let ([rows, width], [others, _]) = (a.dims().ok()?, b.dims().ok()?);
    let (left, right) = (View::floats(a)?.row_major(), View::floats(b)?.row_major());
    let mut out = Buffer::for_floats(&[rows, others]);
    kernels::row_distances(left.data(), right.data(), [rows, others, width], out.as_mut());
    ran("row_distances");
    out.into_dense(a, Element::F32, &[rows, others])
}
