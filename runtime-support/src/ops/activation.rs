//! Activation functions.

use core::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use super::{abs, erf, exp, log1p, neg};
use crate::prelude::*;
use crate::value::backend::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Activation {
    None,
    Affine { alpha: f64, beta: f64 },
    Celu { alpha: f64 },
    Clip { min: f64, max: f64 },
    Elu { alpha: f64 },
    Gelu,
    GeluTanh,
    HardSigmoid { alpha: f64, beta: f64 },
    HardSwish,
    LeakyRelu { alpha: f64 },
    Mish,
    Relu,
    ScaledTanh { alpha: f64, beta: f64 },
    Selu { alpha: f64, gamma: f64 },
    Shrink { lambd: f64, bias: f64 },
    Sigmoid,
    Softplus,
    Softsign,
    Swish { alpha: f64 },
    Tanh,
    ThresholdedRelu { alpha: f64 },
}

#[cfg_attr(not(feature = "flex"), allow(unused_mut))]
pub fn activate(mut x: Value, activation: Activation) -> Result<Value> {
    if activation == Activation::None {
        return Ok(x);
    }
    let element = x.element();
    if x.is_narrow_float() {
        return activate(x.widened()?, activation)?.cast(element);
    }
    try_tuned!(activate(&mut x, activation));
    // Shrink takes integers, and its parameters are floats all the same.
    let needs_floats = !element.is_float() && activation != Activation::Relu;
    formula(x.cast(if needs_floats { Element::F64 } else { element })?, activation)?.cast(element)
}

fn formula(x: Value, activation: Activation) -> Result<Value> {
    use Activation::*;
    let of_x = |activation| formula(x.clone(), activation);
    match activation {
        None => Ok(x),
        Affine { alpha, beta } => x.mul(alpha)?.add(beta),
        Celu { alpha } => {
            let negative = exp(x.clone().min(0.0)?.div(alpha)?)?.sub(1.0)?.mul(alpha)?;
            x.clone().less(0.0)?.choose(negative, x)
        }
        Clip { min, max } => super::clip(x.clone(), Some(x.scalar(min)?), Some(x.scalar(max)?)),
        // The unused branch must stay finite, or its gradient would be NaN.
        Elu { alpha } => {
            x.clone().less(0.0)?.choose(exp(x.clone().min(0.0)?)?.sub(1.0)?.mul(alpha)?, x)
        }
        Gelu => erf(x.clone().mul(FRAC_1_SQRT_2)?)?.add(1.0)?.mul(0.5)?.mul(x),
        GeluTanh => {
            let inner =
                x.clone().mul(&x)?.mul(0.044715)?.add(1.0)?.mul(&x)?.mul(libm::sqrt(FRAC_2_PI))?;
            formula(inner, Tanh)?.add(1.0)?.mul(0.5)?.mul(x)
        }
        HardSigmoid { alpha, beta } => {
            formula(x.mul(alpha)?.add(beta)?, Clip { min: 0.0, max: 1.0 })
        }
        HardSwish => of_x(HardSigmoid { alpha: 1.0 / 6.0, beta: 0.5 })?.mul(x),
        LeakyRelu { alpha } => prelu(x.clone(), x.scalar(alpha)?),
        Mish => formula(of_x(Softplus)?, Tanh)?.mul(x),
        Relu if x.element().is_float() => x.map(|x| if x < 0.0 { 0.0 } else { x }, Dispatch::relu),
        Relu => x.max(0.0),
        ScaledTanh { alpha, beta } => formula(x.mul(beta)?, Tanh)?.mul(alpha),
        Selu { alpha, gamma } => of_x(Elu { alpha })?.mul(gamma),
        Shrink { lambd, bias } => {
            let above = x.clone().greater(lambd)?.choose(x.clone().sub(bias)?, x.scalar(0.0)?)?;
            x.clone().less(-lambd)?.choose(x.add(bias)?, above)
        }
        Sigmoid => x.map(|x| 1.0 / (1.0 + libm::exp(-x)), Dispatch::sigmoid),
        Softplus => log1p(exp(neg(abs(x.clone())?)?)?)?.add(of_x(Relu)?),
        Softsign => x.clone().div(abs(x)?.add(1.0)?),
        Swish { alpha } => formula(x.clone().mul(alpha)?, Sigmoid)?.mul(x),
        Tanh => x.map(libm::tanh, Dispatch::float_tanh),
        ThresholdedRelu { alpha } => x.clone().greater(alpha)?.choose(&x, x.scalar(0.0)?),
    }
}

#[cfg_attr(not(feature = "flex"), allow(unused_mut))]
pub fn prelu(mut x: Value, mut slope: Value) -> Result<Value> {
    try_tuned!(pairwise(onnx_model_kernels::Binary::PRelu, &mut x, &mut slope));
    x.clone().less(0.0)?.choose(x.clone().mul(slope)?, x)
}
