//! Activations that exporters spell out.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, SQRT_2};

use super::Fusion;
use super::pattern::{activated, any, either, number, op, open, product};
use crate::Arg;

/// `x / 2 * (1 + erf(x / √2))`
pub fn gelu() -> Fusion {
    let scaled = either([
        op("div", [any("x"), number(SQRT_2)]),
        op("mul", [any("x"), number(FRAC_1_SQRT_2)]),
    ]);
    Fusion {
        pattern: product(any("x"), number(0.5), op("add", [op("erf", [scaled]), number(1.0)])),
        rewrite: |found| Some(call!(activate(found.operand("x")?, record!(Activation::Gelu)))),
    }
}

/// `x / 2 * (1 + tanh(√(2/π) * (x + 0.044715 * x³)))`
pub fn gelu_tanh() -> Fusion {
    let cube = either([
        op("pow", [any("x"), number(3.0)]),
        op("mul", [op("mul", [any("x"), any("x")]), any("x")]),
    ]);
    let inner = op(
        "mul",
        [op("add", [any("x"), op("mul", [cube, number(0.044715)])]), number(FRAC_2_PI.sqrt())],
    );
    let tanh = activated(inner, record!(Activation::Tanh));
    Fusion {
        pattern: product(any("x"), number(0.5), op("add", [tanh, number(1.0)])),
        rewrite: |found| Some(call!(activate(found.operand("x")?, record!(Activation::GeluTanh)))),
    }
}

/// `x * sigmoid(x)`
pub fn swish() -> Fusion {
    let sigmoid = activated(any("x"), record!(Activation::Sigmoid));
    Fusion {
        pattern: op("mul", [any("x"), sigmoid]),
        rewrite: |found| {
            Some(call!(activate(found.operand("x")?, record!(Activation::Swish { alpha: 1.0 }))))
        },
    }
}

/// `x * hard_sigmoid(x)`, with the slope of one sixth.
pub fn hard_swish() -> Fusion {
    let gate = activated(
        any("x"),
        record!(Activation::HardSigmoid { alpha: f64::from(1f32 / 6.0), beta: 0.5 }),
    );
    Fusion {
        pattern: op("mul", [any("x"), gate]),
        rewrite: |found| Some(call!(activate(found.operand("x")?, record!(Activation::HardSwish)))),
    }
}

/// A Clip whose bounds are constants, such as ReLU6, becomes an activation so that it can join an
/// epilogue.
pub fn clip() -> Fusion {
    Fusion {
        pattern: open("clip", "clip", [any("x")]),
        rewrite: |found| {
            let [_, min, max] = found.args("clip")? else { return None };
            // What a missing bound stands for depends on the type.
            let is_f32 = found.fact("x")?.element == Some(crate::Element::F32);
            let bound = |arg: &Arg, last: f32| {
                arg.value()
                    .map_or(is_f32.then_some(last.into()), |id| found.search.values.number(id))
            };
            let (min, max) =
                bound(min, f32::MIN).zip(bound(max, f32::MAX)).filter(|(min, max)| min <= max)?;
            Some(call!(activate(found.operand("x")?, record!(Activation::Clip { min, max }))))
        },
    }
}

/// `x * clip(x + 3, 0, 6) / 6`, once the Clip has become an activation.
pub fn hard_swish_by_clip() -> Fusion {
    let gate = activated(
        op("add", [any("x"), number(3.0)]),
        record!(Activation::Clip { min: 0.0, max: 6.0 }),
    );
    Fusion {
        pattern: either([
            op("div", [op("mul", [any("x"), gate.clone()]), number(6.0)]),
            op("mul", [any("x"), op("div", [gate.clone(), number(6.0)])]),
            product(any("x"), gate, number(1.0 / 6.0)),
        ]),
        rewrite: |found| Some(call!(activate(found.operand("x")?, record!(Activation::HardSwish)))),
    }
}

/// `x * tanh(softplus(x))`
pub fn mish() -> Fusion {
    let softplus = activated(any("x"), record!(Activation::Softplus));
    let gate = activated(softplus, record!(Activation::Tanh));
    Fusion {
        pattern: op("mul", [any("x"), gate]),
        rewrite: |found| Some(call!(activate(found.operand("x")?, record!(Activation::Mish)))),
    }
}
