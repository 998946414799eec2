//! Attention and rotary embeddings of the domain `com.microsoft`.

use super::prelude::*;
use super::transformer::{
    both_or_neither, by_heads, grouped_heads, head_size, nonzero_scale, window_size,
};

pub const RULES: &[Rule] = &[
    rule(Onnx::MsAttention, 1, attention).limits("No `do_rotary`, shared past buffer or 4-D mask."),
    rule(Onnx::MsGroupQueryAttention, 1, group_query_attention).limits(
        "The unused rows of a sliding-window cache are zeros. One that is shorter than the window \
         grows to it, where ONNX Runtime refuses it. A batch takes several tokens after a past only if no \
         sequence has padding.",
    ),
    rule(Onnx::MsMRotaryEmbedding, 1, multimodal_rotary_embedding)
        .limits("No `is_packed_batching`."),
    rule(Onnx::MsMultiHeadAttention, 1, multi_head_attention).limits("No `cache_indirection`."),
    rule(Onnx::MsQAttention, 1, quantized_attention).limits("As Attention."),
    rule(Onnx::MsRotaryEmbedding, 1, rotary_embedding)
        .limits("As in ONNX Runtime, `scale` has no effect. No `is_packed_batching`."),
    rule(Onnx::MsSparseAttention, 1, sparse_attention)
        .limits("It takes the time of dense attention."),
];

fn attention(node: &mut Reader) -> Result<Lowered> {
    refuse_inputs(node, 6, &["past_sequence_length"])?;
    let ([a, b], [bias, past]) =
        (node.inputs()?, [2, 4].map(|position| node.optional_input(position)));
    let call = MatMul { a, b, epilogue: Epilogue::NONE.after(bias) };
    let projected = node.first_call(call, tokens(&node.fact(a), node.fact(b).dim(1)));
    let options = multi_head(node, 3, Some(5), None)?;
    packed_attention(node, projected, past, options)
}

fn quantized_attention(node: &mut Reader) -> Result<Lowered> {
    let [x, weight, bias, x_scale, weight_scale] = node.inputs()?;
    let a = Quantized { codes: x, scale: x_scale, zero_point: node.optional_input(6) };
    let b = Quantized { codes: weight, scale: weight_scale, zero_point: node.optional_input(7) };
    let output =
        tokens(&node.fact(x), node.fact(weight).dim(1)).with_element(node.fact(x_scale).element);
    let projected = node.first_call(MatMulIntegerToFloat { a, b, bias: Some(bias) }, output);
    let (past, options) = (node.optional_input(8), multi_head(node, 5, None, None)?);
    packed_attention(node, projected, past, options)
}

fn packed_attention(
    node: &mut Reader,
    projected: ValueId,
    past: Option<ValueId>,
    options: MultiHead<ValueId>,
) -> Result<Lowered> {
    refuse_flags(node, &["do_rotary", "past_present_share_buffer", "rotary_embedding_dim"])?;
    let sizes = node.get::<List<usize>>("qkv_hidden_sizes")?.filter(|sizes| !sizes.is_empty());
    let fact = node.fact(projected);
    let width = match sizes.as_deref() {
        Some(&[_, _, width]) => width.into(),
        Some(other) => {
            bail!("attribute \"qkv_hidden_sizes\": expected three sizes, found {other:?}")
        }
        None => fact.dim(2).exact_div(3i64.into()),
    };
    PackedAttention { projected, past, sizes, keeps_present: node.has_output(1), options }
        .returns_all([tokens(&fact, width), fact.with_shape(vec![Dim::UNKNOWN; 5])])
}

fn multi_head_attention(node: &mut Reader) -> Result<Lowered> {
    refuse_inputs(node, 9, &["cache_indirection"])?;
    let (q, [k, v, bias, past_length]) =
        (node.input(0)?, [1, 2, 3, 8].map(|at| node.optional_input(at)));
    ensure!(k.is_some() || v.is_none(), "it has a value, but no key");
    let [past_key, past_value] = both_or_neither(node, 6, 7)?;
    let (query, heads) = (node.fact(q), Dim::from(node.required::<usize>("num_heads")?));
    let size = v.map_or(node.fact(k.unwrap_or(q)).dim(4), |v| head_size(&node.fact(v), heads));
    let y = query.with_shape(vec![query.dim(0), query.dim(1), size * heads]);
    let options = multi_head(node, 4, Some(5), node.has_output(3).then_some(ScoreStage::Masked))?;
    let operands = Vec::from_iter([q].into_iter().chain(k).chain(v));
    MultiHeadAttention { operands, bias, past_key, past_value, past_length, options }
        .returns_all(with_cache_and_scores(y))
}

/// What the kinds of multi-head attention share, but for the positions of two inputs.
fn multi_head(
    node: &mut Reader,
    padding: usize,
    attention_bias: Option<usize>,
    shown: Option<ScoreStage>,
) -> Result<MultiHead<ValueId>> {
    Ok(MultiHead {
        heads: node.required::<usize>("num_heads")?,
        padding: node.optional_input(padding),
        padding_score: node.float("mask_filter_value", -10000.0)?,
        attention_bias: attention_bias.and_then(|position| node.optional_input(position)),
        causal: node.flag("unidirectional", false)?,
        scale: nonzero_scale(node)?,
        shown,
    })
}

fn group_query_attention(node: &mut Reader) -> Result<Lowered> {
    let (q, (heads, key_heads)) = (node.input(0)?, grouped_heads(node, "num_heads")?);
    let operands = packed_or_apart(node)?;
    let [past_key, past_value] = both_or_neither(node, 3, 4)?;
    let (causal, window) = (node.flag("causal", true)?, window_size(node, "local_window_size")?);
    ensure!(causal || window.is_none(), "local_window_size needs causal attention");
    let slides = node.flag("sliding_window_cache", false)?;
    ensure!(!slides || window > Some(0), "sliding_window_cache needs a local_window_size");
    ensure!(!slides || !node.has_output(3), "sliding_window_cache does not go with output_qk");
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

    let (query, positions) = (node.fact(q), node.optional_input(9));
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
        new_tokens: node.optional_input(16),
        slides,
        norms: head_norms(node)?,
        rotary: rotary_tables(node, 7, positions)?,
        cache_codes: cache_codes(node)?,
        attention_bias: node.optional_input(10),
        sinks: node.optional_input(11).or(zero),
        causal,
        window,
        scale: nonzero_scale(node)?,
        softcap: node.float("softcap", 0.0)?,
        shown,
    };
    let mut outputs = with_cache_and_scores(tokens(&query, width));
    if let Some(codes) = &call.cache_codes {
        outputs[1..3].fill(by_heads(&query).with_element(codes.element()));
    }
    call.returns_all(outputs)
}

/// GroupQueryAttention, with a bias that hides blocks.
fn sparse_attention(node: &mut Reader) -> Result<Lowered> {
    let (query, (heads, key_heads)) = (node.input(0)?, grouped_heads(node, "num_heads")?);
    let operands = packed_or_apart(node)?;
    let (row_starts, columns, total, lengths) =
        (node.input(5)?, node.input(6)?, node.input(7)?, node.input(8)?);
    let block_size = node.positive("sparse_block_size", None)?;
    let bias = BlockSparseBias { row_starts, columns, query, lengths, total, heads, block_size };
    let minus_one = node.constant(Tensor { element: Element::I32, ..Tensor::int(-1) });
    let y = tokens(&node.fact(query), Dim::UNKNOWN);
    let call = GroupQueryAttention {
        operands,
        heads,
        key_heads,
        past_key: Some(node.input(3)?),
        past_value: Some(node.input(4)?),
        last_positions: node.plus(lengths, minus_one),
        total,
        new_tokens: None,
        slides: false,
        norms: None,
        rotary: rotary_tables(node, 9, None)?,
        cache_codes: None,
        attention_bias: Some(node.first_call(bias, by_heads(&y).with_element(Element::F32))),
        sinks: None,
        causal: true,
        window: None,
        scale: nonzero_scale(node)?,
        softcap: 0.0,
        shown: None,
    };
    call.returns_all(&with_cache_and_scores(y)[..3])
}

/// Q, K and V, or the one tensor that holds them all.
fn packed_or_apart(node: &mut Reader) -> Result<Vec<ValueId>> {
    let (query, others) = (node.input(0)?, both_or_neither(node, 1, 2)?);
    Ok([query].into_iter().chain(others.into_iter().flatten()).collect())
}

fn head_norms(node: &mut Reader) -> Result<Option<HeadNorms<ValueId>>> {
    let epsilon = node.float("qk_norm_epsilon", 1e-6)?;
    let (q_epsilon, k_epsilon) =
        (node.get_or("q_norm_epsilon", epsilon)?, node.get_or("k_norm_epsilon", epsilon)?);
    let [q, k] = both_or_neither(node, 14, 15)?;
    Ok(q.zip(k).map(|(q, k)| HeadNorms { q, k, q_epsilon, k_epsilon }))
}

fn cache_codes(node: &mut Reader) -> Result<Option<CacheCodes<ValueId>>> {
    let kinds = ["NONE", "PER_TENSOR", "PER_CHANNEL"];
    let kinds = [node.choice("k_quant_type", &kinds)?, node.choice("v_quant_type", &kinds)?];
    let (bits, _) = (node.int("kv_cache_bit_width", 0)?, both_or_neither(node, 12, 13)?);
    if kinds == ["NONE"; 2] {
        return Ok(None);
    }
    ensure!(!kinds.contains(&"NONE"), "keys and values must both be quantised, or neither");
    ensure!(
        matches!(bits, 4 | 8),
        "attribute \"kv_cache_bit_width\": expected 4 or 8, found {bits}"
    );
    Ok(Some(CacheCodes {
        k_scale: node.input(12)?,
        v_scale: node.input(13)?,
        has_nibbles: bits == 4,
    }))
}

/// The sines follow the cosines among the inputs.
fn rotary_tables(
    node: &mut Reader,
    cos: usize,
    positions: Option<ValueId>,
) -> Result<Option<RotaryTables<ValueId>>> {
    // A node that does not rotate may have either all the same.
    let _ = [cos, cos + 1].map(|position| node.optional_input(position));
    let interleaved = node.flag("rotary_interleaved", false)?;
    if !node.flag("do_rotary", false)? {
        return Ok(None);
    }
    Ok(Some(RotaryTables {
        cos: node.input(cos)?,
        sin: node.input(cos + 1)?,
        positions,
        interleaved,
    }))
}

fn rotary_embedding(node: &mut Reader) -> Result<Lowered> {
    node.float("scale", 1.0)?;
    let call = rotation(node)?;
    let output = node.fact(call.x).like();
    call.returns(output)
}

fn multimodal_rotary_embedding(node: &mut Reader) -> Result<Lowered> {
    let (rotation, sections) = (rotation(node)?, node.required::<List<usize>>("mrope_section")?);
    ensure!(
        sections.len() == 3,
        "attribute \"mrope_section\": expected three sizes, found {sections:?}"
    );
    let (alternates, scale) = (node.flag("mrope_layout", false)?, node.float("scale", 1.0)?);
    let output = node.fact(rotation.x).like();
    MultimodalRotaryEmbedding { rotation, sections, alternates, scale }.returns(output)
}

fn rotation(node: &mut Reader) -> Result<MsRotaryEmbedding<ValueId>> {
    refuse_flags(node, &["is_packed_batching"])?;
    let [x, positions, cos, sin] = node.inputs()?;
    let (heads, width) =
        (node.get_or("num_heads", 0usize)?, node.get_or("rotary_embedding_dim", 0usize)?);
    ensure!(heads > 0 || width == 0, "rotary_embedding_dim needs num_heads");
    let interleaved = node.flag("interleaved", false)?;
    Ok(MsRotaryEmbedding { x, positions, cos, sin, heads, width, interleaved })
}

/// The tokens of `x`, each `width` wide.
fn tokens(x: &Fact, width: Dim) -> Fact {
    x.with_shape(vec![x.dim(0), x.dim(-2), width])
}

fn with_cache_and_scores(y: Fact) -> [Fact; 4] {
    let other = by_heads(&y);
    [y, other.like(), other.like(), other]
}

pub fn refuse_flags(node: &mut Reader, names: &[&str]) -> Result<()> {
    for name in names {
        ensure!(!node.flag(name, false)?, "attribute {name:?}: only 0 is supported");
    }
    Ok(())
}

/// `names` are those of the inputs from position `first` on.
pub fn refuse_inputs(node: &mut Reader, first: usize, names: &[&str]) -> Result<()> {
    for (position, name) in (first..).zip(names) {
        ensure!(node.optional_input(position).is_none(), "the input {name} is not supported");
    }
    Ok(())
}
