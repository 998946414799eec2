//! Softmax, norms and distances.

use super::prelude::*;

pub fn softmax(x: &mut Value, axis: usize, run: &Run) -> Option<Value> {
    in_rows(x, axis, kernels::softmax, run).inspect(|_| run.note("softmax", None))
}

pub fn log_softmax(x: &mut Value, axis: usize, run: &Run) -> Option<Value> {
    in_rows(x, axis, kernels::log_softmax, run).inspect(|_| run.note("log_softmax", None))
}

/// Has `kernel` replace each lane along `axis`, in place if nothing else can see it.
fn in_rows(
    x: &mut Value,
    axis: usize,
    kernel: fn(&mut [f32], usize, &kernels::Context),
    run: &Run,
) -> Option<Value> {
    let view = x.host().is_none().then(|| View::floats(x, run))??;
    let (mut order, count, row) = (view.order(), view.count(), view.shape[axis]);
    order.retain(|&other| other != axis);
    order.push(axis);
    if view.is_dense_in(&order)
        && let Some(floats) = floats_mut(x, run)
    {
        kernel(&mut floats[..count], row, run.kernels());
        return Some(x.clone());
    }
    let mut out = View::floats(x, run)?.copy_in(&order, run);
    kernel(out.as_mut(), row, run.kernels());
    out.into_value(x, Element::F32, x.shape(), &strides_in_order(x.shape(), &order))
}

/// An operand that has one number for each element of a row of `x`, where rows span `axis` and all
/// later axes.
fn per_row_element<'a>(operand: &'a Value, x: &Value, axis: usize, run: &Run) -> Option<Dense<'a>> {
    (operand.shape() == &x.shape()[axis..])
        .then(|| Some(View::floats(operand, run)?.row_major(run)))?
}

pub fn layer_norm(
    x: &Value,
    scale: &Value,
    bias: Option<&Value>,
    axis: usize,
    epsilon: f64,
    run: &Run,
) -> Option<Value> {
    let (input, scale) =
        (View::floats(x, run)?.row_major(run), per_row_element(scale, x, axis, run)?);
    let bias = bias.map_or(Some(None), |bias| per_row_element(bias, x, axis, run).map(Some))?;
    let mut out = Buffer::for_floats(x.shape(), run);
    let bias = bias.as_ref().map(Dense::data);
    kernels::layer_norm(
        input.data(),
        scale.data(),
        bias,
        epsilon as f32,
        out.as_mut(),
        run.kernels(),
    );
    run.note("layer_norm", None);
    out.into_dense(x, Element::F32, x.shape())
}

pub fn rms_norm(x: &Value, scale: &Value, axis: usize, epsilon: f64, run: &Run) -> Option<Value> {
    let (input, scale) =
        (View::floats(x, run)?.row_major(run), per_row_element(scale, x, axis, run)?);
    let mut out = Buffer::for_floats(x.shape(), run);
    kernels::rms_norm(input.data(), scale.data(), epsilon as f32, out.as_mut(), run.kernels());
    run.note("rms_norm", None);
    out.into_dense(x, Element::F32, x.shape())
}

/// The squared distance between each row of one matrix and each of another.
pub fn row_distances(a: &Value, b: &Value, run: &Run) -> Option<Value> {
    let ([rows, width], [others, _]) = (a.dims().ok()?, b.dims().ok()?);
    let (left, right) =
        (View::floats(a, run)?.row_major(run), View::floats(b, run)?.row_major(run));
    let mut out = Buffer::for_floats(&[rows, others], run);
    kernels::row_distances(
        left.data(),
        right.data(),
        [rows, others, width],
        out.as_mut(),
        run.kernels(),
    );
    run.note("row_distances", None);
    out.into_dense(a, Element::F32, &[rows, others])
}
