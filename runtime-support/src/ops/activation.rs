//! Activation functions.

use core::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use crate::ops::prelude::*;
use crate::primitives::functions;

pub fn activate(Activate { x, activation }: Activate<Value>, run: &Run) -> Result<Value> {
    activated(x, activation, run)
}

pub(crate) fn activated(mut x: Value, activation: Activation, run: &Run) -> Result<Value> {
    if activation == Activation::None {
        return Ok(x);
    }
    let element = x.element();
    if x.is_narrow_float() {
        return activated(x.widened(run)?, activation, run)?.cast(element, run);
    }
    if let Some(y) = offer!(fused::unary(Operation::Activate { activation }, &mut x), run) {
        return Ok(y);
    }
    // Shrink takes integers, and its parameters are floats all the same.
    let needs_floats = !element.is_float() && activation != Activation::Relu;
    definition(x.cast(if needs_floats { Element::F64 } else { element }, run)?, activation, run)?
        .cast(element, run)
}

fn definition(x: Value, activation: Activation, run: &Run) -> Result<Value> {
    use Activation::*;
    let of_x = |activation| definition(x.clone(), activation, run);
    match activation {
        None => Ok(x),
        Affine { alpha, beta } => x.mul(alpha, run)?.add(beta, run),
        Celu { alpha } => {
            let negative = exp(x.clone().min(0.0, run)?.div(alpha, run)?, run)?
                .sub(1.0, run)?
                .mul(alpha, run)?;
            x.clone().less(0.0, run)?.choose(negative, x, run)
        }
        Clip { min, max } => clamp(x.clone(), x.scalar(min, run)?, x.scalar(max, run)?, run),
        // The unused branch must stay finite, or its gradient would be NaN.
        Elu { alpha } => x.clone().less(0.0, run)?.choose(
            exp(x.clone().min(0.0, run)?, run)?.sub(1.0, run)?.mul(alpha, run)?,
            x,
            run,
        ),
        Gelu => {
            erf(x.clone().mul(FRAC_1_SQRT_2, run)?, run)?.add(1.0, run)?.mul(0.5, run)?.mul(x, run)
        }
        GeluTanh => {
            let inner = x
                .clone()
                .mul(&x, run)?
                .mul(0.044715, run)?
                .add(1.0, run)?
                .mul(&x, run)?
                .mul(libm::sqrt(FRAC_2_PI), run)?;
            definition(inner, Tanh, run)?.add(1.0, run)?.mul(0.5, run)?.mul(x, run)
        }
        HardSigmoid { alpha, beta } => {
            definition(x.mul(alpha, run)?.add(beta, run)?, Clip { min: 0.0, max: 1.0 }, run)
        }
        // The spec's function has the sixth as an attribute, and so in `f32`.
        HardSwish => of_x(HardSigmoid { alpha: (1f32 / 6.0).into(), beta: 0.5 })?.mul(x, run),
        LeakyRelu { alpha } => prelu(Pair { a: x.clone(), b: x.scalar(alpha, run)? }, run),
        Mish => definition(of_x(Softplus)?, Tanh, run)?.mul(x, run),
        Relu if x.element().is_float() => functions::relu(x, run),
        Relu => x.max(0.0, run),
        ScaledTanh { alpha, beta } => activated(x.mul(beta, run)?, Tanh, run)?.mul(alpha, run),
        Selu { alpha, gamma } => of_x(Elu { alpha })?.mul(gamma, run),
        Shrink { lambd, bias } => {
            let above = x.clone().greater(lambd, run)?.choose(
                x.clone().sub(bias, run)?,
                x.scalar(0.0, run)?,
                run,
            )?;
            x.clone().less(-lambd, run)?.choose(x.add(bias, run)?, above, run)
        }
        Sigmoid => functions::sigmoid(x, run),
        Softplus => {
            functions::log1p(exp(neg(abs(x.clone(), run)?, run)?, run)?, run)?.add(of_x(Relu)?, run)
        }
        Softsign => x.clone().div(abs(x, run)?.add(1.0, run)?, run),
        Swish { alpha } => definition(x.clone().mul(alpha, run)?, Sigmoid, run)?.mul(x, run),
        Tanh => functions::tanh(x, run),
        ThresholdedRelu { alpha } => {
            x.clone().greater(alpha, run)?.choose(&x, x.scalar(0.0, run)?, run)
        }
    }
}

pub fn prelu(Pair { a: mut x, b: mut slope }: Pair<Value>, run: &Run) -> Result<Value> {
    if let Some(y) = offer!(fused::pairwise(Operation::Prelu, &mut x, &mut slope), run) {
        return Ok(y);
    }
    x.clone().less(0.0, run)?.choose(x.clone().mul(slope, run)?, x, run)
}

/// The first half of the last axis, times the GELU of the second.
pub fn split_gelu(x: Value, run: &Run) -> Result<Value> {
    let last = x.axis(-1)?;
    let half = x.shape()[last] / 2;
    let [linear, gate] = unpack(split_into(x, last, &[half; 2], run)?)?;
    activated(gate, Activation::Gelu, run)?.mul(linear, run)
}
