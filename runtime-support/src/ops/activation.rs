//! Activation functions.

use core::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use crate::ops::prelude::*;
use crate::primitives::functions;

pub fn activate(Activate { x, activation }: Activate<Value>) -> Result<Value> {
    activated(x, activation)
}

pub(crate) fn activated(mut x: Value, activation: Activation) -> Result<Value> {
    if activation == Activation::None {
        return Ok(x);
    }
    let element = x.element();
    if x.is_narrow_float() {
        return activated(x.widened()?, activation)?.cast(element);
    }
    if let Some(y) = fused::unary(Operation::Activate { activation }, &mut x) {
        return Ok(y);
    }
    // Shrink takes integers, and its parameters are floats all the same.
    let needs_floats = !element.is_float() && activation != Activation::Relu;
    definition(x.cast(if needs_floats { Element::F64 } else { element })?, activation)?
        .cast(element)
}

fn definition(x: Value, activation: Activation) -> Result<Value> {
    use Activation::*;
    let of_x = |activation| definition(x.clone(), activation);
    match activation {
        None => Ok(x),
        Affine { alpha, beta } => x.mul(alpha)?.add(beta),
        Celu { alpha } => {
            let negative = exp(x.clone().min(0.0)?.div(alpha)?)?.sub(1.0)?.mul(alpha)?;
            x.clone().less(0.0)?.choose(negative, x)
        }
        Clip { min, max } => clamp(x.clone(), x.scalar(min)?, x.scalar(max)?),
        // The unused branch must stay finite, or its gradient would be NaN.
        Elu { alpha } => {
            x.clone().less(0.0)?.choose(exp(x.clone().min(0.0)?)?.sub(1.0)?.mul(alpha)?, x)
        }
        Gelu => erf(x.clone().mul(FRAC_1_SQRT_2)?)?.add(1.0)?.mul(0.5)?.mul(x),
        GeluTanh => {
            let inner =
                x.clone().mul(&x)?.mul(0.044715)?.add(1.0)?.mul(&x)?.mul(libm::sqrt(FRAC_2_PI))?;
            definition(inner, Tanh)?.add(1.0)?.mul(0.5)?.mul(x)
        }
        HardSigmoid { alpha, beta } => {
            definition(x.mul(alpha)?.add(beta)?, Clip { min: 0.0, max: 1.0 })
        }
        // The spec's function has the sixth as an attribute, and so in `f32`.
        HardSwish => of_x(HardSigmoid { alpha: (1f32 / 6.0).into(), beta: 0.5 })?.mul(x),
        LeakyRelu { alpha } => prelu(Pair { a: x.clone(), b: x.scalar(alpha)? }),
        Mish => definition(of_x(Softplus)?, Tanh)?.mul(x),
        Relu if x.element().is_float() => functions::relu(x),
        Relu => x.max(0.0),
        ScaledTanh { alpha, beta } => activated(x.mul(beta)?, Tanh)?.mul(alpha),
        Selu { alpha, gamma } => of_x(Elu { alpha })?.mul(gamma),
        Shrink { lambd, bias } => {
            let above = x.clone().greater(lambd)?.choose(x.clone().sub(bias)?, x.scalar(0.0)?)?;
            x.clone().less(-lambd)?.choose(x.add(bias)?, above)
        }
        Sigmoid => functions::sigmoid(x),
        Softplus => functions::log1p(exp(neg(abs(x.clone())?)?)?)?.add(of_x(Relu)?),
        Softsign => x.clone().div(abs(x)?.add(1.0)?),
        Swish { alpha } => definition(x.clone().mul(alpha)?, Sigmoid)?.mul(x),
        Tanh => functions::tanh(x),
        ThresholdedRelu { alpha } => x.clone().greater(alpha)?.choose(&x, x.scalar(0.0)?),
    }
}

pub fn prelu(Pair { a: mut x, b: mut slope }: Pair<Value>) -> Result<Value> {
    if let Some(y) = fused::pairwise(Operation::Prelu, &mut x, &mut slope) {
        return Ok(y);
    }
    x.clone().less(0.0)?.choose(x.clone().mul(slope)?, x)
}

/// The first half of the last axis, times the GELU of the second.
pub fn split_gelu(x: Value) -> Result<Value> {
    let last = x.axis(-1)?;
    let half = x.shape()[last] / 2;
    let [linear, gate] = unpack(split_into(x, last, &[half; 2])?)?;
    activated(gate, Activation::Gelu)?.mul(linear)
}
