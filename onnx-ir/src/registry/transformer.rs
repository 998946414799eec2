//! ONNX's own operators for transformers.

use super::prelude::*;
use crate::onnx_graph::OnnxGraph;

pub const RULES: &[Rule] = &[
    rule(Onnx::Attention, 23, attention)
        .limits("The softmax runs in at least f32, whatever `softmax_precision` says."),
    rule(Onnx::FlexAttention, 1, flex_attention),
    rule(Onnx::RMSNormalization, 23, |node| rms_normalization(node, false)),
    rule(Onnx::RotaryEmbedding, 23, rotary_embedding),
    rule(Onnx::SimplifiedLayerNormalization, 1, |node| {
        node.allow_other_attributes();
        rms_normalization(node, node.has_output(1))
    }),
];

fn attention(node: &mut Reader) -> Result<Lowered> {
    let ([q, k, v], mask, [past_key, past_value]) =
        (node.inputs()?, node.optional_input(3), both_or_neither(node, 4, 5)?);
    let lengths = if node.opset >= 24 { node.optional_input(6) } else { None };
    ensure!(lengths.is_none() || past_key.is_none(), "nonpad_kv_seqlen does not go with past_key");
    let (heads, key_heads) = (node.get::<usize>("q_num_heads")?, node.get("kv_num_heads")?);
    let (left, right) = match node.opset {
        25.. => (window_size(node, "left_window_size")?, window_size(node, "right_window_size")?),
        _ => (None, None),
    };
    let right = if node.flag("is_causal", false)? { Some(0) } else { right };
    let stage = match node.int("qk_matmul_output_mode", 0)? {
        0 => ScoreStage::Scaled,
        1 => ScoreStage::Capped,
        2 => ScoreStage::Masked,
        3 => ScoreStage::Weights,
        other => bail!("attribute \"qk_matmul_output_mode\": expected 0 to 3, found {other}"),
    };
    // The softmax always runs in the widened type.
    float_type(node, "softmax_precision")?;

    let (query, value) = (node.fact(q), node.fact(v));
    let shape = match query.shape.as_deref() {
        Some(&[batch, heads, rows, _]) => Some(vec![batch, heads, rows, value.dim(3)]),
        Some(&[batch, rows, _]) => {
            let [heads, key_heads] =
                [heads, key_heads].map(|count| count.map_or(Dim::UNKNOWN, Dim::from));
            Some(vec![batch, rows, head_size(&value, key_heads) * heads])
        }
        _ => None,
    };
    let outputs =
        [query.with_shape(shape), by_heads(&node.fact(k)), by_heads(&value), by_heads(&query)];
    let call = Attention {
        q,
        k,
        v,
        mask,
        pads_mask: node.opset >= 24,
        past_key,
        past_value,
        lengths,
        heads,
        key_heads,
        left,
        right,
        scale: node.get("scale")?,
        softcap: node.float("softcap", 0.0)?,
        shown: node.has_output(3).then_some(stage),
    };
    call.returns_all(outputs)
}

fn rotary_embedding(node: &mut Reader) -> Result<Lowered> {
    let ([x, cos, sin], positions) = (node.inputs()?, node.optional_input(3));
    let (heads, width) =
        (node.get::<usize>("num_heads")?, node.get_or("rotary_embedding_dim", 0usize)?);
    let tables =
        RotaryTables { cos, sin, positions, interleaved: node.flag("interleaved", false)? };
    RotaryEmbedding { x, tables, heads, width }.returns(node.fact(x).like())
}

fn rms_normalization(node: &mut Reader, has_statistic: bool) -> Result<Lowered> {
    let [x, scale] = node.inputs()?;
    let (axis, epsilon) = (node.int("axis", -1)?, node.float("epsilon", 1e-5)?);
    let (stash, output) =
        (float_type(node, "stash_type")?, node.fact(x).with_element(node.fact(scale).element));
    let norm = RmsNorm { x, scale, axis, epsilon };
    if !has_statistic {
        return norm.returns(output);
    }
    RmsNormWithStatistics { norm, stash }.returns_all([output, Fact::new(stash, None)])
}

fn flex_attention(node: &mut Reader) -> Result<Lowered> {
    let [q, k, v] = node.inputs()?;
    let (query, precision) = (node.fact(q), node.optional_element("softmax_precision")?);
    let scores = by_heads(&query).with_element(precision.or(query.element.map(Element::widened)));
    let mut modifier = |name| match node.get::<&OnnxGraph>(name)? {
        Some(_) => node.subgraph(name, vec![scores.like()]).map(Some),
        None => Ok(None),
    };
    let (score_mod, prob_mod) = (modifier("score_mod")?, modifier("prob_mod")?);
    let y = query.with_shape(vec![query.dim(0), query.dim(1), query.dim(2), node.fact(v).dim(3)]);
    FlexAttention { q, k, v, scale: node.get("scale")?, precision, score_mod, prob_mod }.returns(y)
}

fn float_type(node: &mut Reader, name: &str) -> Result<Element> {
    let element = node.optional_element(name)?.unwrap_or(Element::F32);
    ensure!(element.is_float(), "attribute {name:?}: expected a float type, found {element}");
    Ok(element)
}

/// The columns of one head of an operand whose heads may be joined or apart.
pub fn head_size(operand: &Fact, heads: Dim) -> Dim {
    if operand.rank() == Some(3) { operand.dim(2).exact_div(heads) } else { operand.dim(3) }
}

/// A tensor of this type with the axes `[batch, heads, rows, columns]`.
pub fn by_heads(like: &Fact) -> Fact {
    like.with_shape(vec![Dim::UNKNOWN; 4])
}

pub fn both_or_neither(
    node: &mut Reader,
    first: usize,
    second: usize,
) -> Result<[Option<ValueId>; 2]> {
    let [a, b] = [first, second].map(|position| node.optional_input(position));
    ensure!(
        a.is_some() == b.is_some(),
        "expected both of the inputs {first} and {second}, or neither"
    );
    Ok([a, b])
}

/// The heads of the query, which the attribute `name` counts, and those of the key.
pub fn grouped_heads(node: &mut Reader, name: &str) -> Result<(usize, usize)> {
    let (heads, key_heads): (usize, usize) = (node.required(name)?, node.required("kv_num_heads")?);
    let fits = (1..=i32::MAX as usize).contains(&heads) && heads.is_multiple_of(key_heads);
    ensure!(
        fits,
        "expected {name} to be a positive multiple of kv_num_heads, found {heads} and {key_heads}"
    );
    Ok((heads, key_heads))
}

/// The attribute `scale`, where zero stands for the default.
pub fn nonzero_scale(node: &mut Reader) -> Result<Option<f64>> {
    Ok(node.get("scale")?.filter(|&scale| scale != 0.0))
}

/// A number of keys, where -1 stands for all.
pub fn window_size(node: &mut Reader, name: &str) -> Result<Option<i64>> {
    let size = node.int(name, -1)?;
    ensure!(size >= -1, "attribute {name:?}: expected -1 or a size, found {size}");
    Ok((size >= 0).then_some(size))
}
