//! Layers that carry a state of fixed size from token to token, in place of attention.

use super::contrib_attention::refuse_flags;
use super::prelude::*;
use super::transformer::{by_heads, grouped_heads, head_size, nonzero_scale};

const STEPS_SLOWLY: &str = "It steps token by token, so long prompts are slow.";

pub const RULES: &[Rule] = &[
    rule(Onnx::CausalConvWithState, 27, causal_conv_with_state),
    rule(Onnx::LinearAttention, 27, linear_attention).limits(STEPS_SLOWLY),
    rule(Onnx::MsCausalConvWithState, 1, contrib_causal_conv)
        .limits("As on ONNX Runtime's CPU: one axis, and none of the attributes for CUDA."),
    rule(Onnx::MsGatedRMSNorm, 1, gated_rms_norm),
    rule(Onnx::MsLinearAttention, 1, contrib_linear_attention).limits(STEPS_SLOWLY),
    rule(Onnx::MsLinearAttentionGate, 1, linear_attention_gate),
];

fn linear_attention(node: &mut Reader) -> Result<Lowered> {
    let (heads, key_heads) = grouped_heads(node, "q_num_heads")?;
    let value_heads = if node.opset < 29 { 0 } else { node.get_or("v_num_heads", 0usize)? };
    ensure!(
        value_heads == 0 || heads == key_heads && value_heads.is_multiple_of(key_heads),
        "v_num_heads must be a multiple of kv_num_heads, which must then equal q_num_heads"
    );
    let call = recurrence(node, heads, value_heads.max(key_heads))?;
    for (position, name, used) in [(4, "decay", call.decay), (5, "beta", call.beta)] {
        ensure!(node.optional_input(position) == used, "its update_rule takes no {name}");
    }
    let outputs = recurrence_outputs(node, &call);
    call.returns_all(&outputs[..if node.opset < 29 { 2 } else { 3 }])
}

fn contrib_linear_attention(node: &mut Reader) -> Result<Lowered> {
    refuse_flags(node, &["state_window"])?;
    let (heads, value_heads) = (node.required("q_num_heads")?, node.required("kv_num_heads")?);
    let call = recurrence(node, heads, value_heads)?;
    let outputs = recurrence_outputs(node, &call);
    call.returns_all(&outputs[..2])
}

fn recurrence(
    node: &mut Reader,
    heads: usize,
    value_heads: usize,
) -> Result<LinearAttention<ValueId>> {
    let ([q, k, v], past) = (node.inputs()?, node.optional_input(3));
    let update = node.choice("update_rule", &["gated_delta", "linear", "gated", "delta"])?;
    let mut input = |position, name, mark| {
        let input = node.optional_input(position).filter(|_| update.contains(mark));
        ensure!(input.is_some() == update.contains(mark), "the rule {update:?} needs {name}");
        Ok(input)
    };
    let (decay, beta) = (input(4, "decay", "gated")?, input(5, "beta", "delta")?);
    // A hint about speed.
    node.int("chunk_size", 64)?;
    let (scale, keeps_states) = (nonzero_scale(node)?, node.has_output(2));
    Ok(LinearAttention { q, k, v, past, decay, beta, heads, value_heads, scale, keeps_states })
}

fn recurrence_outputs(node: &Reader, call: &LinearAttention<ValueId>) -> [Fact; 3] {
    let (query, state) = (node.fact(call.q), by_heads(&node.fact(call.past.unwrap_or(call.q))));
    let width = head_size(&node.fact(call.v), call.value_heads.into())
        * call.heads.max(call.value_heads).into();
    let y = query.with_shape(vec![query.dim(0), query.dim(1), width]);
    [y, state.like(), state.with_shape(vec![Dim::UNKNOWN; 5])]
}

fn linear_attention_gate(node: &mut Reader) -> Result<Lowered> {
    let ([a, bias, scale], b) = (node.inputs()?, node.optional_input(3));
    if let Some(x) = b {
        node.output_call(1, Activate { x, activation: Activation::Sigmoid }, node.fact(x).like());
    }
    let wide = node.cast(a, Element::F32);
    let step = node.plus(wide, bias);
    let step = node.activated(step, Activation::Softplus);
    let decay = node.times(step, scale);
    let decay = node.cast_like(decay, a);
    node.gives(decay)
}

fn gated_rms_norm(node: &mut Reader) -> Result<Lowered> {
    let ([x, scale, gate], epsilon) = (node.inputs()?, node.float("epsilon", 1e-5)?);
    let activation = match node.choice("activation", &["silu", "swish", "sigmoid"])? {
        "sigmoid" => Activation::Sigmoid,
        _ => Activation::Swish { alpha: 1.0 },
    };
    GatedRmsNorm { x, scale, gate, epsilon, activation }.returns(node.fact(x).like())
}

fn causal_conv_with_state(node: &mut Reader) -> Result<Lowered> {
    let dilation = if node.opset < 29 { 1 } else { node.positive("dilation", Some(1))? };
    causal_conv(node, dilation, false)
}

fn contrib_causal_conv(node: &mut Reader) -> Result<Lowered> {
    refuse_flags(
        node,
        &[
            "state_window",
            "state_update_capacity",
            "state_length",
            "input_channel_offset",
            "input_channels",
        ],
    )?;
    for (name, only) in [("ndim", 1), ("state_channels_last", -1)] {
        ensure!(node.int(name, only)? == only, "attribute {name:?}: only {only} is supported");
    }
    let (dilation, channels_last) =
        (node.positive("dilation", Some(1))?, node.flag("channels_last", false)?);
    causal_conv(node, dilation, channels_last)
}

fn causal_conv(node: &mut Reader, dilation: usize, channels_last: bool) -> Result<Lowered> {
    let ([x, weight], [bias, past]) =
        (node.inputs()?, [2, 3].map(|position| node.optional_input(position)));
    let activation = match node.choice("activation", &["none", "silu", "swish"])? {
        "none" => Activation::None,
        _ => Activation::Swish { alpha: 1.0 },
    };
    let history = node.fact(weight).dim(2).map(|taps| taps.checked_sub(1)) * dilation.into();
    let y = node.fact(x).like();
    let present = super::slicing::resized(&y, if channels_last { 1 } else { 2 }, history);
    CausalConvWithState { x, weight, bias, past, activation, dilation, channels_last }
        .returns_all([y, present])
}
