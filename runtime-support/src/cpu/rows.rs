//! Softmax and norms.

use super::prelude::*;

pub fn softmax(x: &mut Value, axis: usize) -> Option<Value> {
    let view = x.host().is_none().then(|| View::floats(x))??;
    let (mut order, count, row) = (view.order(), view.count(), view.shape[axis]);
    order.retain(|&other| other != axis);
    order.push(axis);
    ran("softmax");
    if view.is_dense_in(&order)
        && let Some(floats) = floats_mut(x)
    {
        kernels::softmax(&mut floats[..count], row);
        return Some(x.clone());
    }
    let mut out = View::floats(x)?.copy_in(&order);
    kernels::softmax(out.as_mut(), row);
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
