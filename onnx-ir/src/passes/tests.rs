//! Each optimisation happens, and leaves its near miss alone. The recorded cases check the numbers
//! of the same models.

use std::path::Path;

use super::fuse::FUSIONS;
use crate::{Graph, Model, Options, Skipping};

/// A folder of `tests/cases`, and the calls that are left of its model.
type Outcome = (&'static str, &'static str);

/// Where it fires, and its near miss. In the order of [`FUSIONS`].
const FUSED: &[[Outcome; 2]] = &[
    [
        ("passes/layer_norm_fused", "layer_norm"),
        ("passes/layer_norm_other_axis", "reduce sub pow reduce formula"),
    ],
    [
        ("passes/rms_norm_quotient", "rms_norm"),
        ("passes/rms_norm_other_numerator", "pow reduce formula"),
    ],
    [("passes/gelu_fused", "activate"), ("passes/gelu_other_constant", "formula")],
    [("fusions/gelu_tanh_fused", "activate"), ("fusions/gelu_tanh_other_constant", "formula")],
    [("fusions/swish_fused", "activate"), ("fusions/swish_other_operand", "formula")],
    [("layers/mish_fused", "conv"), ("layers/mish_other_factor", "conv formula")],
    [("fusions/hard_swish_fused", "activate"), ("fusions/hard_swish_other_slope", "formula")],
    [("fusions/clip_fused", "activate"), ("fusions/clip_given_bound", "clip")],
    [
        ("layers/hard_swish_by_clip_fused", "conv"),
        ("layers/hard_swish_by_clip_other_bound", "conv formula"),
    ],
    [
        ("layers/spelled_group_norm_any_size", "group_norm_terms formula"),
        (
            "layers/spelled_group_norm_turned",
            "reshape instance_norm_terms formula transpose shape reshape",
        ),
    ],
    [
        ("layers/padded_conv_fused", "conv conv"),
        ("layers/padded_conv_other_filler", "conv pad conv"),
    ],
    [
        ("passes/rotary_fused", "transpose rotate_halves"),
        ("passes/rotary_unequal_parts", "transpose slice slice neg concat formula"),
    ],
    [
        (
            "passes/repeated_heads_in_turns",
            "unsqueeze expand unsqueeze expand repeated_scaled_dot_product",
        ),
        (
            "passes/repeated_heads_other_stack",
            "unsqueeze expand reshape unsqueeze expand reshape reshape transpose reshape \
             scaled_dot_product",
        ),
    ],
    [
        ("passes/attention_fused", "transpose scaled_dot_product"),
        ("passes/attention_other_axis", "transpose mul div mat_mul softmax is_nan where_ mat_mul"),
    ],
    [
        (
            "passes/repeated_heads_fused",
            "unsqueeze expand unsqueeze expand repeated_scaled_dot_product",
        ),
        ("passes/attention_shared_keys", "transpose scaled_dot_product"),
    ],
    [
        ("fusions/scaled_integer_product_fused", "scaled_mat_mul_integer"),
        ("fusions/scaled_integer_product_doubles", "mat_mul_integer cast mul"),
    ],
    [("passes/conv_addend_residual", "conv"), ("found/fused_conv_activation_then_add", "conv add")],
    [
        ("fusions/product_activation_fused", "mat_mul"),
        ("fusions/product_activation_inner_output", "mat_mul activate"),
    ],
    [
        ("fusions/qdq_conv_fused", "quantized_conv"),
        ("fusions/qdq_conv_scales_by_input", "cached(dequantize_linear) dequantize_linear conv"),
    ],
    [
        ("fusions/qdq_mat_mul_fused", "quantized_mat_mul"),
        (
            "fusions/qdq_mat_mul_scales_by_depth",
            "cached(dequantize_linear) dequantize_linear mat_mul",
        ),
    ],
    [
        ("fusions/qdq_output_fused", "quantized_mat_mul"),
        ("fusions/qdq_output_read_as_floats", "quantized_mat_mul quantize_linear"),
    ],
    [
        ("fusions/qdq_sum_fused", "requantize"),
        ("fusions/qdq_sum_float_operand", "dequantize_linear add quantize_linear"),
    ],
    [
        ("fusions/qdq_max_pool_fused", "quantized_max_pool"),
        ("fusions/qdq_max_pool_scales_by_channel", "dequantize_linear max_pool quantize_linear"),
    ],
    [
        ("layers/conv_pair_fused", "conv_pair reduce max_pool"),
        ("fusions/conv_pair_wide_first", "conv conv"),
    ],
];

const OTHER_PASSES: &[[Outcome; 2]] = &[
    // fold
    [
        (
            "layers/spelled_group_norm_splits_a_channel",
            "conv reshape instance_norm_terms formula reshape formula",
        ),
        ("passes/reshape_by_another_inputs_shape", "shape reshape"),
    ],
    [
        ("passes/reshape_by_a_sum_of_sizes", "concat reshape"),
        (
            "passes/reshape_by_a_difference_of_sizes",
            "concat shape shape gather gather sub concat reshape",
        ),
    ],
    // codes
    [
        ("fusions/qdq_weight_transposed", "cached(transpose) quantized_mat_mul"),
        (
            "fusions/qdq_weight_reshaped_with_scales",
            "cached(dequantize_linear) dequantize_linear mat_mul",
        ),
    ],
    [
        ("fusions/qdq_blocks_down_columns", "cached(blocks_by_column) mat_mul_n_bits mul"),
        ("fusions/qdq_blocks_along_rows", "cached(dequantize_linear) mat_mul mul"),
    ],
    // distances
    [
        ("fusions/scanned_distances_fused", "squared_distances"),
        ("fusions/scanned_distances_other_norm", "scan(sub reduce)"),
    ],
    // filters
    [
        (
            "layers/scaled_filters_channels",
            "cached(per_filter scale_filters per_filter exp batch_norm_into_filters per_filter \
             mul scale_filters) conv",
        ),
        (
            "layers/scaled_filters_columns",
            "cached(exp batch_norm_terms) conv formula scale_channels_terms formula",
        ),
    ],
    // batch_norm
    [
        (
            "control/batch_norm_folded",
            "cached(batch_norm_into_filters abs batch_norm_into_filters) conv conv",
        ),
        (
            "found/fused_conv_activation_then_batch_norm",
            "cached(batch_norm_terms) conv scale_channels_terms formula",
        ),
    ],
    // hoist
    [
        ("passes/weights_only_work_is_not_overwritten", "cached(exp) add"),
        ("layers/formula_keeps_its_inputs", "exp formula"),
    ],
    // channel_terms
    [
        ("layers/spelled_group_norm_fused", "conv group_norm_terms formula"),
        (
            "control/batch_norm_per_element",
            "cached(abs batch_norm_terms) batch_norm scale_channels_terms formula",
        ),
    ],
    // formulas
    [
        ("layers/formula_broadcasts", "conv global_pool formula"),
        ("layers/formula_conditions", "formula less_or_equal formula"),
    ],
    // phase
    [
        ("found/phase_of_20_samples", "stft gather gather phase"),
        ("found/phase_without_a_spectrum", "div atan formula"),
    ],
];

fn calls(graph: &Graph) -> String {
    let calls = graph.nodes.iter().map(|node| {
        let inner = node.subgraphs().into_iter().map(|graph| format!("({})", calls(graph)));
        node.call.signature().function.to_owned() + &inner.collect::<String>()
    });
    calls.collect::<Vec<_>>().join(" ")
}

fn import(case: &str) -> Model {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/cases");
    // SAFETY: nothing writes the file meanwhile.
    unsafe { crate::import(&cases.join(case).join("model.onnx"), &Options::default()) }.unwrap()
}

fn check(table: &[[Outcome; 2]]) {
    for &(case, expected) in table.as_flattened() {
        assert_eq!(calls(&import(case).graph), expected, "in {case}");
    }
}

#[test]
fn each_fusion_fires_and_has_a_near_miss() {
    assert_eq!(FUSED.len(), FUSIONS.len(), "each fusion needs a row");
    check(FUSED);
}

#[test]
fn each_other_pass_fires_and_has_a_near_miss() {
    check(OTHER_PASSES);
}

/// The near misses that only a run can tell are among the tests of the API.
#[test]
fn padding_is_skipped_unless_the_graph_shows_that_it_is_read() {
    for (case, skips) in [
        ("first_token", true),
        ("masked_mean", true),
        ("last_real_token", true),
        ("fused_attention", true),
        ("filled_scores", true),
        ("both_ends", true),
        ("second_layer_unmasked", false),
        ("tokens_mix", false),
        ("plain_mean", false),
    ] {
        let skipping = import(&format!("encoders/{case}")).skipping;
        assert_eq!(skipping == Some(Skipping::Padding), skips, "in {case}");
    }
}
