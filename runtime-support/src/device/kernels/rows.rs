//! Softmax and the norms, with a cube for each row.

use super::prelude::*;

pub fn softmax(x: &Value, axis: usize, run: &Run) -> Offer<Value> {
    require(are_floats([x]) && x.host().is_none(), MISFIT)?;
    require(axis + 1 == x.rank(), "the axis is not the last")?;
    let (shape, length) = (x.shape().to_vec(), x.shape()[axis]);
    let rows = x.count() / length;
    queued("softmax", [x], (x.element(), x.shape()), run, move |[x], dtype| {
        let (out, types) = (blank(&x, &shape, dtype), type_of(&x));
        let (input, output) = (into_contiguous(x).into_tensor_arg(), out.clone().into_tensor_arg());
        softmax_rows::launch(
            &out.client,
            cubes(rows),
            cube_dim(),
            input,
            output,
            rows,
            length,
            types,
        );
        out
    })
}

#[cube(launch)]
fn softmax_rows<F: Float>(
    x: &Tensor<F>,
    out: &mut Tensor<F>,
    rows: usize,
    length: usize,
    #[define(F)] _type: ElemType,
) {
    let first = min(CUBE_POS, rows - 1) * length;
    let mut greatest = f32::cast_from(x[first]);
    for column in range_stepped(UNIT_POS as usize, length, UNITS) {
        greatest = max(greatest, f32::cast_from(x[first + column]));
    }
    let greatest = across_units(greatest, UNITS, false);
    let mut total = 0.0f32;
    for column in range_stepped(UNIT_POS as usize, length, UNITS) {
        total += (f32::cast_from(x[first + column]) - greatest).exp();
    }
    let total = across_units(total, UNITS, true);
    for column in range_stepped(UNIT_POS as usize, length, UNITS) {
        out[first + column] =
            F::cast_from((f32::cast_from(x[first + column]) - greatest).exp() / total);
    }
}

pub fn layer_norm(
    x: &Value,
    scale: &Value,
    bias: Option<&Value>,
    axis: usize,
    epsilon: f64,
    run: &Run,
) -> Offer<Value> {
    norm(x, scale, bias, axis, epsilon, true, run)
}

pub fn rms_norm(x: &Value, scale: &Value, axis: usize, epsilon: f64, run: &Run) -> Offer<Value> {
    norm(x, scale, None, axis, epsilon, false, run)
}

fn norm(
    x: &Value,
    scale: &Value,
    bias: Option<&Value>,
    axis: usize,
    epsilon: f64,
    centres: bool,
    run: &Run,
) -> Offer<Value> {
    let (operands, has_bias) = ([x, scale, bias.unwrap_or(scale)], bias.is_some());
    let fits = |it: &&Value| it.shape() == &x.shape()[axis..] && it.element() == x.element();
    require(are_floats(operands) && operands[1..].iter().all(fits), MISFIT)?;
    let (shape, length) = (x.shape().to_vec(), scale.count());
    let rows = x.count() / length;
    queued("norm", operands, (x.element(), x.shape()), run, move |operands, dtype| {
        let out = blank(&operands[0], &shape, dtype);
        let [x, scale, bias] = operands.map(|it| into_contiguous(it).into_tensor_arg());
        norm_rows::launch(
            &out.client,
            cubes(rows),
            cube_dim(),
            x,
            scale,
            bias,
            out.clone().into_tensor_arg(),
            rows,
            length,
            epsilon as f32,
            centres,
            has_bias,
            type_of(&out),
        );
        out
    })
}

#[cube(launch)]
fn norm_rows<F: Float>(
    x: &Tensor<F>,
    scale: &Tensor<F>,
    bias: &Tensor<F>,
    out: &mut Tensor<F>,
    rows: usize,
    length: usize,
    epsilon: f32,
    #[comptime] centres: bool,
    #[comptime] has_bias: bool,
    #[define(F)] _type: ElemType,
) {
    let first = min(CUBE_POS, rows - 1) * length;
    let mut mean = 0.0f32;
    if centres {
        // Distances from one of the numbers lose less to rounding, and nothing in a flat row.
        let origin = f32::cast_from(x[first]);
        for column in range_stepped(UNIT_POS as usize, length, UNITS) {
            mean += f32::cast_from(x[first + column]) - origin;
        }
        mean = origin + across_units(mean, UNITS, true) / length as f32;
    }
    let mut squares = 0.0f32;
    for column in range_stepped(UNIT_POS as usize, length, UNITS) {
        let distance = f32::cast_from(x[first + column]) - mean;
        squares += distance * distance;
    }
    let deviation = (across_units(squares, UNITS, true) / length as f32 + epsilon).sqrt();
    for column in range_stepped(UNIT_POS as usize, length, UNITS) {
        let mut y =
            (f32::cast_from(x[first + column]) - mean) / deviation * f32::cast_from(scale[column]);
        if has_bias {
            y += f32::cast_from(bias[column]);
        }
        out[first + column] = F::cast_from(y);
    }
}
