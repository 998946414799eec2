//! Recurrent layers.

use super::prelude::*;

pub const RULES: &[Rule] = &[
    rule(Onnx::GRU, 1, gru),
    rule(Onnx::LSTM, 1, lstm)
        .limits("As in ONNX Runtime, `clip` bounds the gates but not the cell state."),
    rule(Onnx::MsDynamicQuantizeLSTM, 1, dynamic_quantize_lstm),
    rule(Onnx::RNN, 1, rnn),
];

fn rnn(node: &mut Reader) -> Result<Lowered> {
    let (layer, [y, state]) = layer(node, &["Tanh"])?;
    Call::Rnn(layer).returns_all([y, state])
}

fn gru(node: &mut Reader) -> Result<Lowered> {
    let (layer, [y, state]) = layer(node, &["Sigmoid", "Tanh"])?;
    Gru { layer, linear_before_reset: node.flag("linear_before_reset", false)? }
        .returns_all([y, state])
}

fn lstm(node: &mut Reader) -> Result<Lowered> {
    lstm_call(node).and_then(|(call, outputs)| call.returns_all(outputs))
}

fn dynamic_quantize_lstm(node: &mut Reader) -> Result<Lowered> {
    let (lstm, outputs) = lstm_call(node)?;
    let (w_scale, w_zero_point) = (node.input(8)?, node.input(9)?);
    let (r_scale, r_zero_point) = (node.input(10)?, node.input(11)?);
    DynamicQuantizeLstm { lstm, w_scale, w_zero_point, r_scale, r_zero_point }.returns_all(outputs)
}

fn lstm_call(node: &mut Reader) -> Result<(Lstm<ValueId>, [Fact; 3])> {
    let (layer, [y, state]) = layer(node, &["Sigmoid", "Tanh", "Tanh"])?;
    let (initial_c, peepholes) = (node.optional_input(6), node.optional_input(7));
    let input_forget = node.flag("input_forget", false)?;
    Ok((Lstm { layer, initial_c, peepholes, input_forget }, [y, state.like(), state]))
}

/// What the three operators share, and the facts of their output and of a state.
fn layer(
    node: &mut Reader,
    default_activations: &[&str],
) -> Result<(Recurrent<ValueId>, [Fact; 2])> {
    let [x, w, r] = node.inputs()?;
    let direction = node.variant("direction")?;
    let directions = if direction == Direction::Bidirectional { 2 } else { 1 };
    if node.opset < 7 {
        // It said whether Y is wanted, which the node's outputs say too.
        node.flag("output_sequence", false)?;
    }
    let outputs = [4, 3].map(|rank| node.fact(x).with_shape(vec![Dim::UNKNOWN; rank]));
    let layer = Recurrent {
        x,
        w,
        r,
        bias: node.optional_input(3),
        lengths: node.optional_input(4),
        initial_h: node.optional_input(5),
        direction,
        hidden_size: node.get("hidden_size")?,
        activations: activations(node, &default_activations.repeat(directions))?,
        clip: node.get("clip")?,
        batch_first: node.flag("layout", false)?,
    };
    Ok((layer, outputs))
}

/// The alphas and betas go, in order, to the activations that take one.
fn activations(node: &mut Reader, defaults: &[&str]) -> Result<List<Activation>> {
    let names =
        node.get_or("activations", Vec::from_iter(defaults.iter().map(|&name| name.to_owned())))?;
    ensure!(
        names.len() >= defaults.len(),
        "expected {} activations, found {names:?}",
        defaults.len()
    );
    let mut alphas = node.get_or_default::<Vec<f64>>("activation_alpha")?.into_iter();
    let mut betas = node.get_or_default::<Vec<f64>>("activation_beta")?.into_iter();
    let mut alpha = |default: f32| alphas.next().unwrap_or(default.into());
    let mut beta = |default: f32| betas.next().unwrap_or(default.into());
    let activation = |name: &String| {
        Ok(match name.to_lowercase().as_str() {
            "relu" => Activation::Relu,
            "tanh" => Activation::Tanh,
            "sigmoid" => Activation::Sigmoid,
            "softsign" => Activation::Softsign,
            "softplus" => Activation::Softplus,
            "affine" => Activation::Affine { alpha: alpha(1.0), beta: beta(0.0) },
            "leakyrelu" => Activation::LeakyRelu { alpha: alpha(0.01) },
            "thresholdedrelu" => Activation::ThresholdedRelu { alpha: alpha(1.0) },
            "scaledtanh" => Activation::ScaledTanh { alpha: alpha(1.0), beta: beta(1.0) },
            "hardsigmoid" => Activation::HardSigmoid { alpha: alpha(0.2), beta: beta(0.5) },
            "elu" => Activation::Elu { alpha: alpha(1.0) },
            _ => bail!("{name:?} is no activation"),
        })
    };
    names[..defaults.len()].iter().map(activation).collect()
}
