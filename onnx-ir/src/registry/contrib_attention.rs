//! Attention and rotary embeddings of the domain `com.microsoft`.

use super::prelude::*;
use super::transformer::{
    both_or_neither, by_heads, grouped_heads, head_size, nonzero_scale, window_size,
};

pub const RULES: &[Rule] = &[
    rule(Onnx::MsAttention, 1, attention)
        .limits("No `do_rotary`, shared past buffer, 4-D mask or mask of size `3·batch+2`."),
    rule(Onnx::MsGroupQueryAttention, 1, group_query_attention).limits(
        "No quantised or sliding-window cache, `query_seqlens`, norm weights, or keys of another \
         length than the queries.",
    ),
    rule(Onnx::MsMultiHeadAttention, 1, multi_head_attention).limits(
        "No packed QKV or KV, `past_sequence_length`, `cache_indirection` or mask of size \
         `3·batch+2`.",
    ),
    rule(Onnx::MsRotaryEmbedding, 1, rotary_embedding)
        .limits("`scale` must be 1. No `is_packed_batching`."),
];

fn attention(node: &mut Reader) -> Result<Lowered> {
    refuse_flags(node, &["do_rotary", "past_present_share_buffer", "rotary_embedding_dim"])?;
    refuse_inputs(node, 6, &["past_sequence_length"])?;
    let ([x, weight], [bias, past]) =
        (node.inputs()?, [2, 4].map(|position| node.optional_input(position)));
    let sizes = node.get::<List<usize>>("qkv_hidden_sizes")?.filter(|sizes| !sizes.is_empty());
    let width = match sizes.as_deref() {
        Some(&[_, _, width]) => width.into(),
        Some(other) => {
            bail!("attribute \"qkv_hidden_sizes\": expected three sizes, found {other:?}")
        }
        None => node.fact(weight).dim(1).exact_div(3i64.into()),
    };
    let outputs = [tokens(&node.fact(x), width), node.fact(x).with_shape(vec![Dim::UNKNOWN; 5])];
    let options = multi_head(node, 3, None)?;
    ProjectedAttention { x, weight, bias, past, sizes, keeps_present: node.has_output(1), options }
        .returns_all(outputs)
}

fn multi_head_attention(node: &mut Reader) -> Result<Lowered> {
    refuse_inputs(node, 8, &["past_sequence_length", "cache_indirection"])?;
    ensure!(node.optional_input(2).is_some(), "packed keys and values are not supported");
    let ([q, k, v], bias, [past_key, past_value]) =
        (node.inputs()?, node.optional_input(3), both_or_neither(node, 6, 7)?);
    let (query, heads) = (node.fact(q), Dim::from(node.required::<usize>("num_heads")?));
    let outputs = with_cache_and_scores(tokens(&query, head_size(&node.fact(v), heads) * heads));
    let options = multi_head(node, 4, node.has_output(3).then_some(ScoreStage::Masked))?;
    MultiHeadAttention { q, k, v, bias, past_key, past_value, options }.returns_all(outputs)
}

/// What Attention and MultiHeadAttention share, but for the position of the padding mask.
fn multi_head(
    node: &mut Reader,
    padding: usize,
    shown: Option<ScoreStage>,
) -> Result<MultiHead<ValueId>> {
    Ok(MultiHead {
        heads: node.required::<usize>("num_heads")?,
        padding: node.optional_input(padding),
        padding_score: node.float("mask_filter_value", -10000.0)?,
        attention_bias: node.optional_input(5),
        causal: node.flag("unidirectional", false)?,
        scale: nonzero_scale(node)?,
        shown,
    })
}

fn group_query_attention(node: &mut Reader) -> Result<Lowered> {
    refuse_flags(node, &["sliding_window_cache", "kv_cache_bit_width"])?;
    refuse_inputs(
        node,
        12,
        &["k_scale", "v_scale", "q_norm_weight", "k_norm_weight", "query_seqlens"],
    )?;
    node.choice("k_quant_type", &["NONE"])?;
    node.choice("v_quant_type", &["NONE"])?;
    // These belong to the refused norms. ONNX Runtime writes the first into every node that it
    // saves.
    for name in ["qk_norm_epsilon", "q_norm_epsilon", "k_norm_epsilon"] {
        node.get::<f64>(name)?;
    }
    let (q, (heads, key_heads)) = (node.input(0)?, grouped_heads(node, "num_heads")?);
    let operands =
        Vec::from_iter([q].into_iter().chain(both_or_neither(node, 1, 2)?.into_iter().flatten()));
    let [past_key, past_value] = both_or_neither(node, 3, 4)?;
    let (causal, window) = (node.flag("causal", true)?, window_size(node, "local_window_size")?);
    ensure!(causal || window.is_none(), "local_window_size needs causal attention");
    // The smooth softmax has a sink of zero.
    let zero = (node.int("smooth_softmax", -1)? == 1).then(|| node.constant(Tensor::float(0.0)));
    let shown = match (node.int("qk_output", 0)?, node.has_output(3)) {
        (0..=2, false) => None,
        (1, true) => Some(ScoreStage::Masked),
        (2, true) => Some(ScoreStage::Weights),
        (other, _) => {
            bail!("attribute \"qk_output\": expected 1 or 2, or 0 without output_qk, found {other}")
        }
    };

    let query = node.fact(q);
    let packed_heads = if operands.len() == 1 { heads + 2 * key_heads } else { heads };
    let width = head_size(&query, packed_heads.into()) * heads.into();
    let call = GroupQueryAttention {
        operands,
        heads,
        key_heads,
        past_key,
        past_value,
        last_positions: node.input(5)?,
        total: node.input(6)?,
        rotary: rotary_tables(node)?,
        attention_bias: node.optional_input(10),
        sinks: node.optional_input(11).or(zero),
        causal,
        window,
        scale: nonzero_scale(node)?,
        softcap: node.float("softcap", 0.0)?,
        shown,
    };
    call.returns_all(with_cache_and_scores(tokens(&query, width)))
}

fn rotary_tables(node: &mut Reader) -> Result<Option<RotaryTables<ValueId>>> {
    let [_, _, positions] = [7, 8, 9].map(|position| node.optional_input(position));
    let interleaved = node.flag("rotary_interleaved", false)?;
    if !node.flag("do_rotary", false)? {
        return Ok(None);
    }
    Ok(Some(RotaryTables { cos: node.input(7)?, sin: node.input(8)?, positions, interleaved }))
}

fn rotary_embedding(node: &mut Reader) -> Result<Lowered> {
    refuse_flags(node, &["is_packed_batching"])?;
    let scale = node.float("scale", 1.0)?;
    ensure!(scale == 1.0, "attribute \"scale\": only 1 is supported, found {scale}");
    let [x, positions, cos, sin] = node.inputs()?;
    let (heads, width) =
        (node.get_or("num_heads", 0usize)?, node.get_or("rotary_embedding_dim", 0usize)?);
    ensure!(heads > 0 || width == 0, "rotary_embedding_dim needs num_heads");
    let interleaved = node.flag("interleaved", false)?;
    MsRotaryEmbedding { x, positions, cos, sin, heads, width, interleaved }
        .returns(node.fact(x).like())
}

/// The tokens of `x`, each `width` wide.
fn tokens(x: &Fact, width: Dim) -> Fact {
    x.with_shape(vec![x.dim(0), x.dim(-2), width])
}

fn with_cache_and_scores(y: Fact) -> [Fact; 4] {
    let other = by_heads(&y);
    [y, other.like(), other.like(), other]
}

fn refuse_flags(node: &mut Reader, names: &[&str]) -> Result<()> {
    for name in names {
        ensure!(!node.flag(name, false)?, "attribute {name:?}: only 0 is supported");
    }
    Ok(())
}

/// `names` are those of the inputs from position `first` on.
fn refuse_inputs(node: &mut Reader, first: usize, names: &[&str]) -> Result<()> {
    for (position, name) in (first..).zip(names) {
        ensure!(node.optional_input(position).is_none(), "the input {name} is not supported");
    }
    Ok(())
}
