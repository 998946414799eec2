//! The fused norms, activations and products of the domain `com.microsoft`.
//!
//! They come apart into standard calls where they can, so that the passes fuse them with the nodes
//! around them.

use super::linear::product;
use super::prelude::*;
use super::transformer::both_or_neither;

pub const RULES: &[Rule] = &[
    rule(MsBiasGelu, 1, |node| {
        node.input(1).and_then(|bias| activation(node, Some(bias), record!(Activation::Gelu)))
    }),
    rule(MsEmbedLayerNormalization, 1, embed_layer_normalization),
    rule(MsFastGelu, 1, fast_gelu),
    rule(MsFusedConv, 1, fused_conv),
    rule(MsFusedGemm, 1, fused_gemm).limits("No ParametricSoftplus."),
    rule(MsFusedMatMul, 1, fused_mat_mul),
    rule(MsGelu, 1, |node| activation(node, None, record!(Activation::Gelu))),
    rule(MsQuickGelu, 1, quick_gelu),
    rule(MsSkipLayerNormalization, 1, |node| skip_layer_normalization(node, true)),
    rule(MsSkipSimplifiedLayerNormalization, 1, |node| skip_layer_normalization(node, false)),
];

fn plus(node: &mut Reader, x: ValueId, addend: Option<ValueId>) -> ValueId {
    addend.map_or(x, |addend| {
        node.first_call(call!(add(x, addend)), node.fact(x).broadcast(&node.fact(addend)))
    })
}

fn activation(node: &mut Reader, bias: Option<ValueId>, activation: Arg) -> Result<Lowered> {
    let x = node.input(0)?;
    let x = plus(node, x, bias);
    call!(activate(x, activation)).returns(node.fact(x).like())
}

fn fast_gelu(node: &mut Reader) -> Result<Lowered> {
    let bias = node.optional_input(1);
    activation(node, bias, record!(Activation::GeluTanh))
}

fn quick_gelu(node: &mut Reader) -> Result<Lowered> {
    let alpha = node.float("alpha", 1.702)?;
    activation(node, None, record!(Activation::Swish { alpha }))
}

fn skip_layer_normalization(node: &mut Reader, centred: bool) -> Result<Lowered> {
    let ([x, skip, scale], epsilon) = (node.inputs()?, node.float("epsilon", 1e-12)?);
    let [shift, bias] = if centred {
        [3, 4].map(|at| node.optional_input(at))
    } else {
        [None, node.optional_input(3)]
    };
    let sum = [bias, Some(skip)].into_iter().fold(x, |sum, addend| plus(node, sum, addend));
    let (y, statistic) = (node.fact(sum).like(), Fact::new(Element::F32, None));
    let outputs = [y.like(), statistic.like(), statistic, y];
    let has_statistics = node.has_output(1) || node.has_output(2);
    call!(skip_layer_norm(sum, scale, shift, epsilon, centred, has_statistics)).returns_all(outputs)
}

fn embed_layer_normalization(node: &mut Reader) -> Result<Lowered> {
    let (word_ids, words, positions) = (node.input(0)?, node.input(2)?, node.input(3)?);
    let [segment_ids, segments] = both_or_neither(node, 1, 4)?;
    let (scale, bias, [mask, position_ids]) =
        (node.input(5)?, node.input(6)?, [7, 8].map(|at| node.optional_input(at)));
    // It says whether mask_index is wanted, which the node's outputs say too.
    node.flag("mask_index_type", true)?;
    let (ids, table) = (node.fact(word_ids), node.fact(words));
    let y = table
        .with_shape((table.rank() == Some(2)).then(|| vec![ids.dim(0), ids.dim(1), table.dim(1)]));
    let outputs = [y.like(), Fact::new(Element::I32, vec![ids.dim(0)]), y];
    let embeddings =
        record!(Embeddings { words, word_ids, positions, position_ids, segments, segment_ids });
    call!(embed_layer_norm(embeddings, scale, bias, mask, node.float("epsilon", 1e-12)?))
        .returns_all(outputs)
}

fn fused_mat_mul(node: &mut Reader) -> Result<Lowered> {
    let (a, b) =
        (operand(node, 0, "transA", "transBatchA")?, operand(node, 1, "transB", "transBatchB")?);
    let (alpha, output) = (node.float("alpha", 1.0)?, product(&node.fact(a), &node.fact(b)));
    let call = call!(mat_mul(a, b, record!(Epilogue::NONE)));
    if alpha == 1.0 {
        return call.returns(output);
    }
    let unscaled = node.first_call(call, output.like());
    call!(activate(unscaled, record!(Activation::Affine { alpha, beta: 0.0 }))).returns(output)
}

fn operand(node: &mut Reader, position: usize, trans: &str, trans_batch: &str) -> Result<ValueId> {
    let (x, transposes, rows_lead) =
        (node.input(position)?, node.flag(trans, false)?, node.flag(trans_batch, false)?);
    if !transposes && !rows_lead {
        return Ok(x);
    }
    let fact = node.fact(x).with_shape(node.fact(x).rank().map(|rank| vec![Dim::UNKNOWN; rank]));
    Ok(node.first_call(call!(fused_mat_mul_operand(x, transposes, rows_lead)), fact))
}

fn fused_gemm(node: &mut Reader) -> Result<Lowered> {
    let mut parameters = vec![];
    for name in ["activation_alpha", "activation_beta", "activation_gamma"] {
        parameters.extend(node.get::<f64>(name)?);
    }
    let epilogue = epilogue(node, None, &parameters)?;
    with_epilogue(super::linear::gemm(node)?, epilogue)
}

fn fused_conv(node: &mut Reader) -> Result<Lowered> {
    let (addend, parameters) =
        (node.optional_input(3), node.get_or::<Vec<f64>>("activation_params", vec![])?);
    let epilogue = epilogue(node, addend, &parameters)?;
    with_epilogue(super::convolution::conv(node)?, epilogue)
}

fn with_epilogue(mut lowered: Lowered, epilogue: Arg) -> Result<Lowered> {
    lowered.call.args.pop();
    lowered.call.args.push(epilogue);
    Ok(lowered)
}

fn epilogue(node: &mut Reader, addend: Option<ValueId>, parameters: &[f64]) -> Result<Arg> {
    let activation = match (node.get_or("activation", "")?, parameters) {
        ("", []) if addend.is_none() => return Ok(record!(Epilogue::NONE)),
        ("", []) => record!(Activation::None),
        (name @ ("HardSwish" | "Relu" | "Sigmoid" | "Softplus" | "Softsign" | "Tanh"), []) => {
            Arg::Struct(format!("Activation::{name}"), vec![])
        }
        ("Clip", &[min, max]) => record!(Activation::Clip { min, max }),
        ("Elu", &[alpha]) => record!(Activation::Elu { alpha }),
        ("HardSigmoid", &[alpha, beta]) => record!(Activation::HardSigmoid { alpha, beta }),
        ("LeakyRelu", &[alpha]) => record!(Activation::LeakyRelu { alpha }),
        ("ScaledTanh", &[alpha, beta]) => record!(Activation::ScaledTanh { alpha, beta }),
        ("Selu", &[alpha, gamma]) => record!(Activation::Selu { alpha, gamma }),
        ("ThresholdedRelu", &[alpha]) => record!(Activation::ThresholdedRelu { alpha }),
        (name, _) => {
            bail!("the activation {name:?} with the parameters {parameters:?} is not supported")
        }
    };
    Ok(record!(Epilogue { addends: Vec::from_iter(addend), activation }))
}
