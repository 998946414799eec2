//! The fused norms, activations and products of the domain `com.microsoft`.
//!
//! They come apart into standard calls where they can, so that the passes fuse them with the nodes
//! around them.

use super::experimental::parametric_softplus;
use super::linear::{gemm_call, product, transposed};
use super::prelude::*;
use super::slicing::resized;
use super::transformer::both_or_neither;

pub const RULES: &[Rule] = &[
    rule(Onnx::MsBiasAdd, 1, bias_add),
    rule(Onnx::MsBiasGelu, 1, |node| {
        node.input(1).and_then(|bias| activation(node, Some(bias), Activation::Gelu))
    }),
    rule(Onnx::MsBiasSplitGelu, 1, bias_split_gelu),
    rule(Onnx::MsEmbedLayerNormalization, 1, |node| embed_layer_normalization(node, false)),
    rule(Onnx::MsFastGelu, 1, fast_gelu),
    rule(Onnx::MsFusedConv, 1, fused_conv),
    rule(Onnx::MsFusedGemm, 1, fused_gemm),
    rule(Onnx::MsFusedMatMul, 1, fused_mat_mul),
    rule(Onnx::MsGatedAdd, 1, gated_add).limits("As on ONNX Runtime's CPU, no `gate_weight`."),
    rule(Onnx::MsGelu, 1, |node| activation(node, None, Activation::Gelu)),
    rule(Onnx::MsQEmbedLayerNormalization, 1, |node| embed_layer_normalization(node, true)),
    rule(Onnx::MsQuickGelu, 1, quick_gelu),
    rule(Onnx::MsScaledSiLU, 1, scaled_silu),
    rule(Onnx::MsSkipLayerNormalization, 1, |node| skip_layer_normalization(node, true)),
    rule(Onnx::MsSkipSimplifiedLayerNormalization, 1, |node| skip_layer_normalization(node, false)),
    rule(Onnx::MsTransposeMatMul, 1, fused_mat_mul),
];

fn bias_add(node: &mut Reader) -> Result<Lowered> {
    let [x, bias, skip] = node.inputs()?;
    let y = [bias, skip].into_iter().fold(x, |sum, addend| node.plus(sum, addend));
    node.gives(y)
}

fn bias_split_gelu(node: &mut Reader) -> Result<Lowered> {
    let [x, bias] = node.inputs()?;
    let x = node.plus(x, bias);
    let output = resized(&node.fact(x), -1, node.fact(x).dim(-1).exact_div(2i64.into()));
    Call::SplitGelu(x).returns(output)
}

fn gated_add(node: &mut Reader) -> Result<Lowered> {
    let [x, y, gate] = node.inputs()?;
    let gated = node.times(y, gate);
    let sum = node.plus(x, gated);
    node.gives(sum)
}

fn scaled_silu(node: &mut Reader) -> Result<Lowered> {
    let (x, alpha) = (node.input(0)?, node.float("alpha", 1.0)?);
    let x = match node.optional_input(1) {
        Some(scale) => {
            let scale = node.reshaped(scale, vec![]);
            let scale = node.cast_like(scale, x);
            node.times(x, scale)
        }
        None => node.scaled(x, alpha),
    };
    Activate { x, activation: Activation::Swish { alpha: 1.0 } }.returns(node.fact(x).like())
}

fn activation(node: &mut Reader, bias: Option<ValueId>, activation: Activation) -> Result<Lowered> {
    let x = node.input(0)?;
    let x = node.plus(x, bias);
    Activate { x, activation }.returns(node.fact(x).like())
}

fn fast_gelu(node: &mut Reader) -> Result<Lowered> {
    let bias = node.optional_input(1);
    activation(node, bias, Activation::GeluTanh)
}

fn quick_gelu(node: &mut Reader) -> Result<Lowered> {
    let alpha = node.float("alpha", 1.702)?;
    activation(node, None, Activation::Swish { alpha })
}

fn skip_layer_normalization(node: &mut Reader, centred: bool) -> Result<Lowered> {
    let ([x, skip, scale], epsilon) = (node.inputs()?, node.float("epsilon", 1e-12)?);
    let [shift, bias] = if centred {
        [3, 4].map(|at| node.optional_input(at))
    } else {
        [None, node.optional_input(3)]
    };
    let sum = [bias, Some(skip)].into_iter().fold(x, |sum, addend| node.plus(sum, addend));
    let (y, statistic) = (node.fact(sum).like(), Fact::new(Element::F32, None));
    let outputs = [y.like(), statistic.like(), statistic, y];
    let has_statistics = node.has_output(1) || node.has_output(2);
    SkipLayerNorm { sum, scale, bias: shift, epsilon, centred, has_statistics }.returns_all(outputs)
}

fn embed_layer_normalization(node: &mut Reader, is_quantized: bool) -> Result<Lowered> {
    let [segment_ids, _] = both_or_neither(node, 1, 4)?;
    // The five tables are followed by their scales, and then by their zero points.
    let table = |node: &mut Reader, position| {
        let codes = node.input(position)?;
        if !is_quantized {
            return Ok(codes);
        }
        let (scale, zero_point) = (node.input(position + 6)?, node.optional_input(position + 11));
        Result::Ok(node.dequantized(Quantized { codes, scale, zero_point }))
    };
    let call = EmbedLayerNorm {
        word_ids: node.input(0)?,
        segment_ids,
        words: table(node, 2)?,
        positions: table(node, 3)?,
        segments: segment_ids.map(|_| table(node, 4)).transpose()?,
        scale: table(node, 5)?,
        bias: table(node, 6)?,
        mask: node.optional_input(7),
        position_ids: node.optional_input(8).filter(|_| !is_quantized),
        epsilon: node.float("epsilon", 1e-12)?,
    };
    // It says whether mask_index is wanted, which the node's outputs say too.
    node.flag("mask_index_type", true)?;
    let (ids, table) = (node.fact(call.word_ids), node.fact(call.words));
    let shape = (table.rank() == Some(2)).then(|| vec![ids.dim(0), ids.dim(1), table.dim(1)]);
    let y = table.with_shape(shape);
    call.returns_all([y.like(), Fact::new(Element::I32, vec![ids.dim(0)]), y])
}

fn fused_mat_mul(node: &mut Reader) -> Result<Lowered> {
    let (a, b) =
        (operand(node, 0, "transA", "transBatchA")?, operand(node, 1, "transB", "transBatchB")?);
    let (alpha, output) = (node.float("alpha", 1.0)?, product(&node.fact(a), &node.fact(b)));
    let call = MatMul { a, b, epilogue: Epilogue::NONE };
    if alpha == 1.0 {
        return call.returns(output);
    }
    let unscaled = node.first_call(call, output.like());
    Activate { x: unscaled, activation: Activation::Affine { alpha, beta: 0.0 } }.returns(output)
}

fn operand(node: &mut Reader, position: usize, trans: &str, trans_batch: &str) -> Result<ValueId> {
    let (x, transposes, rows_lead) =
        (node.input(position)?, node.flag(trans, false)?, node.flag(trans_batch, false)?);
    Ok(transposed(node, x, transposes, rows_lead))
}

fn fused_gemm(node: &mut Reader) -> Result<Lowered> {
    let mut parameters = vec![];
    for name in ["activation_alpha", "activation_beta", "activation_gamma"] {
        parameters.extend(node.get::<f64>(name)?);
    }
    if let (Some("ParametricSoftplus"), &[alpha, beta]) = (node.get("activation")?, &parameters[..])
    {
        let (call, output) = gemm_call(node, Epilogue::NONE)?;
        let y = node.first_call(call, output);
        return parametric_softplus(node, y, alpha, beta);
    }
    let epilogue = epilogue(node, None, &parameters)?;
    gemm_call(node, epilogue).and_then(|(call, output)| call.returns(output))
}

fn fused_conv(node: &mut Reader) -> Result<Lowered> {
    let (addend, parameters) =
        (node.optional_input(3), node.get_or_default::<Vec<f64>>("activation_params")?);
    let epilogue = epilogue(node, addend, &parameters)?;
    super::convolution::conv(node, epilogue)
}

fn epilogue(
    node: &mut Reader,
    addend: Option<ValueId>,
    parameters: &[f64],
) -> Result<Epilogue<ValueId>> {
    let activation = match (node.get_or("activation", "")?, parameters) {
        ("", []) => Activation::None,
        ("HardSwish", []) => Activation::HardSwish,
        ("Relu", []) => Activation::Relu,
        ("Sigmoid", []) => Activation::Sigmoid,
        ("Softplus", []) => Activation::Softplus,
        ("Softsign", []) => Activation::Softsign,
        ("Tanh", []) => Activation::Tanh,
        ("Clip", &[min, max]) => Activation::Clip { min, max },
        ("Elu", &[alpha]) => Activation::Elu { alpha },
        ("HardSigmoid", &[alpha, beta]) => Activation::HardSigmoid { alpha, beta },
        ("LeakyRelu", &[alpha]) => Activation::LeakyRelu { alpha },
        ("ScaledTanh", &[alpha, beta]) => Activation::ScaledTanh { alpha, beta },
        ("Selu", &[alpha, gamma]) => Activation::Selu { alpha, gamma },
        ("ThresholdedRelu", &[alpha]) => Activation::ThresholdedRelu { alpha },
        (name, _) => {
            bail!("the activation {name:?} with the parameters {parameters:?} is not supported")
        }
    };
    Ok(Epilogue { addends: Vec::from_iter(addend), activation })
}
