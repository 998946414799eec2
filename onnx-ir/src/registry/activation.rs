//! Activation functions. They share one call, so that any of them fuses into the node before it.

use super::prelude::*;

pub const RULES: &[Rule] = &[
    rule(Celu, 12, |node| with_alpha(node, "Celu", 1.0)),
    rule(Elu, 1, |node| with_alpha(node, "Elu", 1.0)),
    rule(Gelu, 20, gelu),
    rule(HardSigmoid, 1, |node| activation(node, "HardSigmoid", &[("alpha", 0.2), ("beta", 0.5)])),
    rule(HardSwish, 14, |node| plain(node, "HardSwish")),
    rule(LeakyRelu, 1, |node| with_alpha(node, "LeakyRelu", 0.01)),
    rule(Mish, 18, |node| plain(node, "Mish")),
    rule(PRelu, 1, prelu),
    rule(Relu, 1, |node| plain(node, "Relu")),
    rule(Selu, 1, selu),
    rule(Shrink, 9, |node| activation(node, "Shrink", &[("lambd", 0.5), ("bias", 0.0)])),
    rule(Sigmoid, 1, |node| plain(node, "Sigmoid")),
    rule(Softplus, 1, |node| plain(node, "Softplus")),
    rule(Softsign, 1, |node| plain(node, "Softsign")),
    rule(Swish, 24, |node| with_alpha(node, "Swish", 1.0)),
    rule(Tanh, 1, |node| plain(node, "Tanh")),
    rule(ThresholdedRelu, 10, |node| with_alpha(node, "ThresholdedRelu", 1.0)),
];

/// A variant of the runtime's `Activation`, whose fields are the node's attributes.
fn activation(
    node: &mut Reader,
    variant: &str,
    attributes: &[(&'static str, f32)],
) -> Result<Lowered> {
    let x = node.input(0)?;
    let fields =
        attributes.iter().map(|&(name, default)| Ok((name, node.float(name, default)?.into())));
    let activation = Arg::Struct(format!("Activation::{variant}"), fields.collect::<Result<_>>()?);
    call!(activate(x, activation)).returns(node.fact(x).like())
}

fn plain(node: &mut Reader, variant: &str) -> Result<Lowered> {
    activation(node, variant, &[])
}

fn with_alpha(node: &mut Reader, variant: &str, default: f32) -> Result<Lowered> {
    activation(node, variant, &[("alpha", default)])
}

fn gelu(node: &mut Reader) -> Result<Lowered> {
    let is_exact = node.choice("approximate", &["none", "tanh"])? == "none";
    plain(node, if is_exact { "Gelu" } else { "GeluTanh" })
}

fn selu(node: &mut Reader) -> Result<Lowered> {
    let (alpha, gamma) = if node.opset < 6 { (1.6732, 1.0507) } else { (1.673_263_2, 1.050_701) };
    activation(node, "Selu", &[("alpha", alpha), ("gamma", gamma)])
}

fn prelu(node: &mut Reader) -> Result<Lowered> {
    let [x, mut slope] = node.inputs()?;
    // Before opset 7, a vector of slopes had one for each channel.
    if node.opset < 7 && node.fact(slope).rank() == Some(1) && node.fact(x).rank() != Some(1) {
        slope = node
            .first_call(call!(align_to_axis(slope, x, 1i64)), node.fact(slope).with_shape(None));
    }
    call!(prelu(x, slope)).returns(node.fact(x).broadcast(&node.fact(slope)))
}
