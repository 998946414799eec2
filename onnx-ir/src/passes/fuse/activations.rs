//! Activations that exporters spell out.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, SQRT_2};

use onnx_model_ops::{Activate, Activation, Clip};

use super::fusion::{Fusion, Group};
use crate::passes::pattern::{activated, add, any, div, either, mul, number, pow, product};
use crate::{Call, Element};

fn activate(group: &Group, activation: Activation) -> Option<Call> {
    Some(Activate { x: group.operand("x")?, activation }.into())
}

/// `x / 2 * (1 + erf(x / √2))`
pub fn gelu() -> Fusion {
    let scaled = either([div(any("x"), number(SQRT_2)), mul(any("x"), number(FRAC_1_SQRT_2))]);
    let pattern = product(any("x"), number(0.5), add(call!(Call::Erf(x), x = scaled), number(1.0)));
    Fusion::Pattern(pattern, |group| activate(group, Activation::Gelu))
}

/// `x / 2 * (1 + tanh(√(2/π) * (x + 0.044715 * x³)))`
pub fn gelu_tanh() -> Fusion {
    let cube = either([pow(any("x"), number(3.0)), mul(mul(any("x"), any("x")), any("x"))]);
    let inner = mul(add(any("x"), mul(cube, number(0.044715))), number(FRAC_2_PI.sqrt()));
    let gate = add(activated(inner, Activation::Tanh), number(1.0));
    let pattern = product(any("x"), number(0.5), gate);
    Fusion::Pattern(pattern, |group| activate(group, Activation::GeluTanh))
}

/// `x * sigmoid(x)`
pub fn swish() -> Fusion {
    let pattern = mul(any("x"), activated(any("x"), Activation::Sigmoid));
    Fusion::Pattern(pattern, |group| activate(group, Activation::Swish { alpha: 1.0 }))
}

/// `x * tanh(softplus(x))`
pub fn mish() -> Fusion {
    let gate = activated(activated(any("x"), Activation::Softplus), Activation::Tanh);
    Fusion::Pattern(mul(any("x"), gate), |group| activate(group, Activation::Mish))
}

/// `x * hard_sigmoid(x)`, with the slope of one sixth.
pub fn hard_swish() -> Fusion {
    let gate = Activation::HardSigmoid { alpha: f64::from(1f32 / 6.0), beta: 0.5 };
    let pattern = mul(any("x"), activated(any("x"), gate));
    Fusion::Pattern(pattern, |group| activate(group, Activation::HardSwish))
}

/// A Clip whose bounds are constants, such as ReLU6, becomes an activation so that it can join an
/// epilogue.
pub fn clip(call: &Call, group: &mut Group) -> Option<Call> {
    let &Call::Clip(Clip { x, min, max }) = call else { return None };
    let element = group.fact_of(x).element.filter(|element| element.is_float())?;
    // What a missing bound stands for depends on the type.
    let bound = |given, last: f32| match given {
        Some(id) => group.search.values.number(id),
        None => (element == Element::F32).then_some(last.into()),
    };
    let (min, max) = (bound(min, f32::MIN)?, bound(max, f32::MAX)?);
    (min <= max).then(|| Activate { x, activation: Activation::Clip { min, max } }.into())
}

/// `x * clip(x + 3, 0, 6) / 6`, once the Clip has become an activation.
pub fn hard_swish_by_clip() -> Fusion {
    let gate = activated(add(any("x"), number(3.0)), Activation::Clip { min: 0.0, max: 6.0 });
    let pattern = either([
        div(mul(any("x"), gate.clone()), number(6.0)),
        mul(any("x"), div(gate.clone(), number(6.0))),
        product(any("x"), gate, number(1.0 / 6.0)),
    ]);
    Fusion::Pattern(pattern, |group| activate(group, Activation::HardSwish))
}
