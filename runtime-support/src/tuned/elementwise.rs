//! Arithmetic and activations. They work in place where they can, and keep their operand's layout.

use onnx_model_kernels::{self as kernels, Side, Strided};

use super::buffer::Buffer;
use super::view::{View, floats_mut, strides_in_order};
use crate::ops::Activation;
use crate::prelude::*;
use crate::value::Binary;

pub fn activate(x: &mut Value, activation: Activation) -> Option<Value> {
    unary(x, kernel_activation(activation)?.into())
}

pub(super) fn kernel_activation(activation: Activation) -> Option<kernels::Activation> {
    use kernels::Activation as Kernel;
    Some(match activation {
        Activation::None => Kernel::None,
        Activation::Clip { min, max } => Kernel::Clip { min: min as f32, max: max as f32 },
        Activation::Gelu => Kernel::Gelu,
        Activation::GeluTanh => Kernel::GeluTanh,
        Activation::HardSigmoid { alpha, beta } => Kernel::HardSigmoid { alpha: alpha as f32, beta: beta as f32 },
        Activation::HardSwish => Kernel::HardSwish,
        Activation::LeakyRelu { alpha } => Kernel::LeakyRelu { alpha: alpha as f32 },
        Activation::Relu => Kernel::Relu,
        Activation::Sigmoid => Kernel::Sigmoid,
        Activation::Swish { alpha: 1.0 } => Kernel::Silu,
        Activation::Tanh => Kernel::Tanh,
        _ => return None,
    })
}

pub fn unary(x: &mut Value, function: kernels::Unary) -> Option<Value> {
    let view = x.host().is_none().then(|| View::floats(x))??;
    let (order, count) = (view.order(), view.count());
    if view.is_dense_in(&order)
        && let Some(floats) = floats_mut(x)
    {
        kernels::unary_in_place(function, &mut floats[..count]);
        return Some(x.clone());
    }
    let mut out = Buffer::for_floats(x.shape());
    kernels::unary(function, View::floats(x)?.dense_in(&order).data(), out.as_mut());
    out.into_value(x, Element::F32, x.shape(), &strides_in_order(x.shape(), &order))
}

pub fn binary(op: Binary, a: &mut Value, b: &mut Value, shape: &[usize]) -> Option<Value> {
    let op = match op {
        Binary::Add => kernels::Binary::Add,
        Binary::Sub => kernels::Binary::Sub,
        Binary::Mul => kernels::Binary::Mul,
        Binary::Div => kernels::Binary::Div,
        _ => return None,
    };
    if let Some(result) = in_place(op, Side::Left, a, b, shape).or_else(|| in_place(op, Side::Right, b, a, shape)) {
        return Some(result);
    }
    let (left, right) = (View::floats(a)?, View::floats(b)?);
    let full = [&left, &right].into_iter().find(|view| view.shape == shape);
    let strides = strides_in_order(shape, &full.map_or_else(|| (0..shape.len()).collect(), View::order));
    let (left_strides, right_strides) = (left.stretched(shape.len()), right.stretched(shape.len()));
    let left = Strided { data: left.data(), strides: &left_strides };
    let right = Strided { data: right.data(), strides: &right_strides };
    let mut out = Buffer::for_floats(shape);
    kernels::binary(op, shape, left, right, out.as_mut(), &strides);
    out.into_value(a, Element::F32, shape, &strides)
}

fn in_place(op: kernels::Binary, side: Side, target: &mut Value, other: &Value, shape: &[usize]) -> Option<Value> {
    let strides = View::floats(target).filter(|view| view.shape == shape && view.is_dense_in(&view.order()))?.strides;
    let other = View::floats(other)?;
    let other = Strided { data: other.data(), strides: &other.stretched(shape.len()) };
    kernels::binary_in_place(op, shape, side, floats_mut(target)?, &strides, other);
    Some(target.clone())
}
