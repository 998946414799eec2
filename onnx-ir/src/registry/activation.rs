//! Activation functions. They share one call, so that any of them fuses into the node before it.

use super::prelude::*;

pub const RULES: &[Rule] = &[
    rule(Onnx::Celu, 12, |node| with_alpha(node, 1.0, |alpha| Activation::Celu { alpha })),
    rule(Onnx::Elu, 1, |node| with_alpha(node, 1.0, |alpha| Activation::Elu { alpha })),
    rule(Onnx::GeGLU, 29, |node| gelu(node).and_then(|gelu| gated(node, gelu))),
    rule(Onnx::Gelu, 20, |node| gelu(node).and_then(|gelu| activate(node, gelu))),
    rule(Onnx::HardSigmoid, 1, hard_sigmoid),
    rule(Onnx::HardSwish, 14, |node| activate(node, Activation::HardSwish)),
    rule(Onnx::LeakyRelu, 1, |node| {
        with_alpha(node, 0.01, |alpha| Activation::LeakyRelu { alpha })
    }),
    rule(Onnx::Mish, 18, |node| activate(node, Activation::Mish)),
    rule(Onnx::PRelu, 1, prelu),
    rule(Onnx::Relu, 1, |node| activate(node, Activation::Relu)),
    rule(Onnx::Selu, 1, selu),
    rule(Onnx::Shrink, 9, shrink),
    rule(Onnx::Sigmoid, 1, |node| activate(node, Activation::Sigmoid)),
    rule(Onnx::Softplus, 1, |node| activate(node, Activation::Softplus)),
    rule(Onnx::Softsign, 1, |node| activate(node, Activation::Softsign)),
    rule(Onnx::SwiGLU, 28, |node| {
        node.float("alpha", 1.0).and_then(|alpha| gated(node, Activation::Swish { alpha }))
    }),
    rule(Onnx::Swish, 24, |node| with_alpha(node, 1.0, |alpha| Activation::Swish { alpha })),
    rule(Onnx::Tanh, 1, |node| activate(node, Activation::Tanh)),
    rule(Onnx::ThresholdedRelu, 1, |node| {
        with_alpha(node, 1.0, |alpha| Activation::ThresholdedRelu { alpha })
    }),
];

pub fn activate(node: &mut Reader, activation: Activation) -> Result<Lowered> {
    let x = node.input(0)?;
    Activate { x, activation }.returns(node.fact(x).like())
}

fn with_alpha(node: &mut Reader, default: f32, make: fn(f64) -> Activation) -> Result<Lowered> {
    let alpha = node.float("alpha", default)?;
    activate(node, make(alpha))
}

fn gated(node: &mut Reader, activation: Activation) -> Result<Lowered> {
    let [gate, linear] = node.inputs()?;
    let gate = node.activated(gate, activation);
    let y = node.times(gate, linear);
    node.gives(y)
}

fn gelu(node: &mut Reader) -> Result<Activation> {
    let is_exact = node.choice("approximate", &["none", "tanh"])? == "none";
    Ok(if is_exact { Activation::Gelu } else { Activation::GeluTanh })
}

fn hard_sigmoid(node: &mut Reader) -> Result<Lowered> {
    let (alpha, beta) = (node.float("alpha", 0.2)?, node.float("beta", 0.5)?);
    activate(node, Activation::HardSigmoid { alpha, beta })
}

fn selu(node: &mut Reader) -> Result<Lowered> {
    let (alpha, gamma) = if node.opset < 6 { (1.6732, 1.0507) } else { (1.673_263_2, 1.050_701) };
    let (alpha, gamma) = (node.float("alpha", alpha)?, node.float("gamma", gamma)?);
    activate(node, Activation::Selu { alpha, gamma })
}

fn shrink(node: &mut Reader) -> Result<Lowered> {
    let (lambd, bias) = (node.float("lambd", 0.5)?, node.float("bias", 0.0)?);
    activate(node, Activation::Shrink { lambd, bias })
}

fn prelu(node: &mut Reader) -> Result<Lowered> {
    let [x, mut slope] = node.inputs()?;
    // Before opset 7, a vector of slopes had one for each channel.
    if node.opset < 7 && node.fact(slope).rank() == Some(1) && node.fact(x).rank() != Some(1) {
        let call = AlignToAxis { b: slope, a: x, axis: 1 };
        slope = node.first_call(call, node.fact(slope).with_shape(None));
    }
    Call::Prelu(Pair { a: x, b: slope }).returns(node.fact(x).broadcast(&node.fact(slope)))
}
