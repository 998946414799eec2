//! Products in which each token chooses among several matrices.

use super::contrib_attention::{refuse_flags, refuse_inputs};
use super::prelude::*;

pub const RULES: &[Rule] = &[
    rule(Onnx::GroupedMatMul, 29, grouped_mat_mul),
    rule(Onnx::MsMoE, 1, moe).limits(
        "As on ONNX Runtime's CPU: no FC3, SwiGLU only interleaved, and `use_sparse_mixer` has no \
         effect.",
    ),
    rule(Onnx::MsQMoE, 1, quantized_moe).limits(
        "As MoE, on integers of 2, 4 or 8 bits. As on ONNX Runtime's CPU, the weights of the \
         chosen experts always add up to one, unless `router_weights` gives them.",
    ),
];

fn grouped_mat_mul(node: &mut Reader) -> Result<Lowered> {
    let ([x, weights, choices], bias) = (node.inputs()?, node.optional_input(3));
    let transposes = node.flag("transB", false)?;
    let columns = node.fact(weights).dim(if transposes { 1 } else { 2 });
    let shape = vec![node.fact(x).dim(0), node.fact(choices).dim(1), columns];
    GroupedMatMul { x, weights, choices, bias, transposes }.returns(node.fact(x).with_shape(shape))
}

fn moe(node: &mut Reader) -> Result<Lowered> {
    let mut layer = |position| {
        Result::Ok(ExpertLayer {
            weights: node.input(position)?,
            bias: node.optional_input(position + 1),
            codes: None,
        })
    };
    let layers = [layer(2)?, layer(4)?];
    refuse_inputs(node, 6, &["fc3_experts_weights"])?;
    let call = mixture(node, layers)?;
    let output = node.fact(call.x).like();
    call.returns(output)
}

fn quantized_moe(node: &mut Reader) -> Result<Lowered> {
    node.choice("quant_type", &["int"])?;
    ensure!(
        node.int("weights_prepacked", -1)? != 1,
        "weights that are prepacked for CUDA are not supported"
    );
    refuse_inputs(node, 8, &["fc3_experts_weights"])?;
    node.get::<i64>("fc3_expert_weight_bits")?;
    let layers = [quantized_layer(node, "fc1", [2, 11])?, quantized_layer(node, "fc2", [5, 12])?];
    let (call, shares) = (mixture(node, layers)?, node.optional_input(14));
    let (normalizes, output) = (call.normalizes || shares.is_none(), node.fact(call.x).like());
    MixtureOfExperts { shares, normalizes, ..call }.returns(output)
}

/// The scales and the bias follow the codes among the inputs.
fn quantized_layer(
    node: &mut Reader,
    name: &str,
    [codes, zero_points]: [usize; 2],
) -> Result<ExpertLayer<ValueId>> {
    let common = node.get_or("expert_weight_bits", 4usize)?;
    let bits = node.get_or(&format!("{name}_expert_weight_bits"), common)?;
    ensure!(matches!(bits, 2 | 4 | 8), "expected weights of 2, 4 or 8 bits, found {bits}");
    let block_size = node.get_or("block_size", 0usize)?;
    ensure!(
        block_size == 0 || block_size >= 16 && block_size.is_power_of_two(),
        "attribute \"block_size\": expected a power of two from 16 on, found {block_size}"
    );
    let (packed, scales, bias) =
        (node.input(codes)?, node.input(codes + 1)?, node.optional_input(codes + 2));
    let call = NBitsWeights {
        packed,
        scales,
        zero_points: node.optional_input(zero_points),
        groups: None,
    };
    let may_round = node.int("accuracy_level", 0)? == 4;
    let codes = Some(ExpertCodes { format: BitBlocks { bits, block_size }, may_round });
    Ok(ExpertLayer { weights: node.first_call(call, Fact::default()), bias, codes })
}

fn mixture(
    node: &mut Reader,
    [up, down]: [ExpertLayer<ValueId>; 2],
) -> Result<MixtureOfExperts<ValueId>> {
    refuse_flags(node, &["swiglu_limit_after_activation"])?;
    node.flag("use_sparse_mixer", false)?;
    let ([x, scores], fusion) = (node.inputs()?, node.int("swiglu_fusion", 0)?);
    let (alpha, beta) = (node.float("activation_alpha", 1.0)?, node.float("activation_beta", 0.0)?);
    let limit = node.get("swiglu_limit")?;
    let kind = node.choice("activation_type", &["relu", "gelu", "silu", "identity", "swiglu"])?;
    ensure!(kind != "swiglu" || fusion == 1, "attribute \"swiglu_fusion\": only 1 is supported");
    let activation = match kind {
        "relu" => Activation::Relu,
        "gelu" => Activation::GeluTanh,
        "silu" => Activation::Swish { alpha: 1.0 },
        "swiglu" => Activation::Swish { alpha },
        _ => Activation::None,
    };
    let gating = (kind == "swiglu").then_some(Gating { beta, limit });
    let (chosen, normalizes) =
        (node.get_or("k", 1)?, node.flag("normalize_routing_weights", false)?);
    Ok(MixtureOfExperts {
        x,
        scores,
        shares: None,
        chosen,
        normalizes,
        up,
        activation,
        gating,
        down,
    })
}
