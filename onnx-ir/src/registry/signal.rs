//! Spectra, and the windows and filters that go with them.

use super::prelude::*;
use super::shape::sizes;
use super::slicing::any_sizes;

pub const RULES: &[Rule] = &[
    rule(Onnx::BlackmanWindow, 17, |node| cosine_window(node, &[0.42, -0.5, 0.08])),
    rule(Onnx::DFT, 17, dft).limits("A one-sided forward transform takes only real input."),
    rule(Onnx::HammingWindow, 17, hamming_window),
    rule(Onnx::HannWindow, 17, |node| cosine_window(node, &[0.5, -0.5])),
    rule(Onnx::MelWeightMatrix, 17, mel_weight_matrix),
    rule(Onnx::STFT, 17, stft),
];

fn dft(node: &mut Reader) -> Result<Lowered> {
    let (x, length) = (node.input(0)?, node.optional_input(1));
    let mut axis = node.moved_input("axis", 20, 2)?;
    if node.opset < 20 && axis.is_none() {
        axis = Some(node.constant(Tensor::int(1)));
    }
    let (inverse, onesided) = (node.flag("inverse", false)?, node.flag("onesided", false)?);
    Dft { x, length, axis, inverse, onesided }.returns(any_sizes(&node.fact(x)))
}

fn stft(node: &mut Reader) -> Result<Lowered> {
    let ([x, step], window, length) =
        (node.inputs()?, node.optional_input(2), node.optional_input(3));
    let output =
        node.fact(x).with_shape(vec![node.fact(x).dim(0), Dim::UNKNOWN, Dim::UNKNOWN, 2i64.into()]);
    Stft { x, step, window, length, onesided: node.flag("onesided", true)? }.returns(output)
}

fn hamming_window(node: &mut Reader) -> Result<Lowered> {
    let (alpha, beta) = match node.opset {
        ..29 => (25.0 / 46.0, 21.0 / 46.0),
        29.. => (node.float("alpha", 0.54)?, node.float("beta", 0.46)?),
    };
    cosine_window(node, &[alpha, -beta])
}

fn cosine_window(node: &mut Reader, terms: &[f64]) -> Result<Lowered> {
    let (size, element) = (node.input(0)?, node.get_or("output_datatype", Element::F32)?);
    let output = Fact::new(element, sizes(&node.fact(size)).unwrap_or(vec![Dim::UNKNOWN]));
    CosineWindow {
        size,
        terms: terms.to_vec().into(),
        periodic: node.flag("periodic", true)?,
        element,
    }
    .returns(output)
}

fn mel_weight_matrix(node: &mut Reader) -> Result<Lowered> {
    let [filters, length, rate, lower, upper] = node.inputs()?;
    let element = node.get_or("output_datatype", Element::F32)?;
    MelWeightMatrix {
        filters,
        dft_length: length,
        sample_rate: rate,
        lower_hertz: lower,
        upper_hertz: upper,
        element,
    }
    .returns(Fact::new(element, vec![Dim::UNKNOWN; 2]))
}
