//! Functions of one operand. They work in place where they can, and keep their operand's layout.

use onnx_model_kernels as kernels;

use super::buffer::Buffer;
use super::view::{View, floats_mut, strides_in_order};
use crate::ops::Activation;
use crate::prelude::*;

pub fn activate(x: &mut Value, activation: Activation) -> Option<Value> {
    unary(x, kernel_activation(activation)?.into())
}

pub(super) fn kernel_activation(activation: Activation) -> Option<kernels::Activation> {
    use kernels::Activation as Kernel;
    Some(match activation {
        Activation::None => Kernel::None,
        Activation::Clip { min, max } => Kernel::Clip { min: min as f32, max: max as f32 },
        Activation::Elu { alpha } => Kernel::Elu { alpha: alpha as f32 },
        Activation::Gelu => Kernel::Gelu,
        Activation::GeluTanh => Kernel::GeluTanh,
        Activation::HardSigmoid { alpha, beta } => {
            Kernel::HardSigmoid { alpha: alpha as f32, beta: beta as f32 }
        }
        Activation::HardSwish => Kernel::HardSwish,
        Activation::LeakyRelu { alpha } => Kernel::LeakyRelu { alpha: alpha as f32 },
        Activation::Mish => Kernel::Mish,
        Activation::Relu => Kernel::Relu,
        Activation::Sigmoid => Kernel::Sigmoid,
        Activation::Softplus => Kernel::Softplus,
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

pub fn power(x: &mut Value, exponent: f64) -> Option<Value> {
    unary(x, kernel_power(exponent)?)
}

/// Other whole powers are left to the definition, which is exact where the result is an integer.
pub(super) fn kernel_power(exponent: f64) -> Option<kernels::Unary> {
    match exponent as f32 {
        2.0 => Some(kernels::Unary::Square),
        3.0 => Some(kernels::Unary::Cube),
        exponent => {
            (libm::floorf(exponent) < exponent).then_some(kernels::Unary::FractionalPower(exponent))
        }
    }
}
