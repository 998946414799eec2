"""Cases for attention, rotary embeddings and the fused operators of the domain com.microsoft."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from casekit import Case, Run, main
from nodekit import MS


def import_contrib(model: onnx.ModelProto, _: Path) -> None:
    model.opset_import.add(domain=MS, version=1)


def contrib(name: str, doc: str, graph: str, *runs: Run, **options: Any) -> Case:
    reason = "the reference evaluator lacks ONNX Runtime's operators"
    return Case(name, doc, graph, runs or [Run()], edit=import_contrib, skip_reference=reason, **options)


def standard() -> Iterator[Case]:
    blind = np.tril(np.ones((3, 5), bool), -1)
    yield Case(
        "attention_blind_rows",
        "A query that sees no key gives zeros, in the kernel and in the steps that show the scores.",
        """(float[2,4,3,8] q, float[2,2,5,8] k, float[2,2,5,6] v, bool[3,5] mask)
            => (float[2,4,3,6] y, float[2,4,3,6] z, float[2,4,3,5] weights) {
            y = Attention(q, k, v, mask)
            z, "", "", weights = Attention<qk_matmul_output_mode = 3, softcap = 2.0>(q, k, v, mask)
        }""",
        [Run(None, None, None, blind)],
        opset=23,
        ir_version=11,
    )
    yield Case(
        "attention_lengths",
        "Each item has its own causal frontier, which may lie before the first key.",
        """(float[3,S,16] q, float[3,6,8] k, float[3,6,8] v, int64[3] lengths) => (float[3,S,16] y, float[3,S,16] z) {
            y = Attention<q_num_heads = 4, kv_num_heads = 2, is_causal = 1>(q, k, v, "", "", "", lengths)
            z = Attention<q_num_heads = 4, kv_num_heads = 2>(q, k, v, "", "", "", lengths)
        }""",
        [Run((3, 3, 16), None, None, [6, 4, 2]), Run((3, 1, 16), None, None, [6, 6, 6])],
        opset=24,
        ir_version=11,
    )
    yield Case(
        "attention_decoding",
        "A prompt with an empty past, a chunk and a single step.",
        """(float[2,S,16] q, float[2,S,8] k, float[2,2,P,4] past)
            => (float[2,S,16] y, float[2,2,T,4] keys, float[2,2,T,4] values) {
            y, keys, values = Attention<q_num_heads = 4, kv_num_heads = 2, is_causal = 1>(q, k, k, "", past, past)
        }""",
        [Run((2, new, 16), (2, new, 8), (2, 2, past, 4)) for new, past in ((5, 0), (3, 5), (1, 8))],
        opset=23,
        ir_version=11,
    )
    yield Case(
        "attention_windows",
        "Windows on either side, alone and with the causal mask.",
        """(float[1,2,7,8] q, float[1,2,7,8] k) => (float[1,2,7,8] y, float[1,2,7,8] z) {
            y = Attention<left_window_size = 2, right_window_size = 1>(q, k, k)
            z = Attention<left_window_size = 1, is_causal = 1>(q, k, k)
        }""",
        opset=25,
        ir_version=11,
    )
    yield contrib(
        "rms_norms",
        "Both spellings, a scale that broadcasts, halves and the statistic.",
        """(float[B,5,8] x, float16[3,32] h)
            => (float[B,5,8] y, float[B,5,8] z, float[B,5,1] inverse, float[B,5,8] w, float16[3,32] g)
            <float[8] scale, float16[32] half_scale> {
            y = SimplifiedLayerNormalization<epsilon = 0.01>(x, scale)
            z, inverse = SimplifiedLayerNormalization(x, scale)
            w = RMSNormalization<axis = 1>(x, scale)
            g = RMSNormalization(h, half_scale)
        }""",
        Run((2, 5, 8)),
        opset=23,
        ir_version=11,
        skip_checker="ONNX Runtime adds SimplifiedLayerNormalization to the default domain",
    )
    yield Case(
        "stateful_layers",
        "One token and several, with tensors that leave the host.",
        """(float[2,S,16] q, float[2,S,16] k, float[2,2,8,8] state, float[2,16,S] x, float[2,16,3] tail)
            => (float[2,S,16] y, float[2,2,8,8] next, float[2,16,S] z, float[2,16,3] next_tail) <float[16,1,4] w> {
            decay = LogSoftmax(k)
            y, next = LinearAttention<q_num_heads = 2, kv_num_heads = 2, update_rule = "gated">(q, k, k, state, decay)
            z, next_tail = CausalConvWithState<activation = "silu">(x, w, "", tail)
        }""",
        [Run((2, s, 16), (2, s, 16), None, (2, 16, s)) for s in (1, 6)],
        opset=27,
        ir_version=11,
    )


def multi_head() -> Iterator[Case]:
    flags = [[1, 1, 1, 0, 0], [0, 1, 1, 1, 1]]
    yield contrib(
        "ms_attention_masks",
        "Every form of the padding mask, a bias on the scores, and values of another width.",
        f"""(float[2,5,8] x, int32[2] ends, int32[4] bounds, int32[2,5] flags, int32[2,5,5] grid, float[1,2,5,5] extra)
            => (float[2,5,8] a, float[2,5,8] b, float[2,5,8] c, float[2,5,12] d) <float[8,24] w, float[24] bias> {{
            a = {MS}.Attention<num_heads = 2>(x, w, bias, ends)
            b = {MS}.Attention<num_heads = 4, scale = 0.1>(x, w, bias, bounds)
            c = {MS}.Attention<num_heads = 2, mask_filter_value = -2.0>(x, w, bias, flags, "", extra)
            d = {MS}.Attention<num_heads = 2, qkv_hidden_sizes = [6, 6, 12]>(x, w, bias, grid)
        }}""",
        Run(None, [5, 2], [4, 5, 1, 2], flags),
    )
    yield contrib(
        "ms_attention_past",
        "GPT-2's layout of the cache.",
        f"""(float[2,S,8] x, float[2,2,2,P,4] past) => (float[2,S,8] y, float[2,2,2,T,4] present)
            <float[8,24] w, float[24] bias> {{
            y, present = {MS}.Attention<num_heads = 2, unidirectional = 1>(x, w, bias, "", past)
        }}""",
        *(Run((2, new, 8), (2, 2, 2, past, 4)) for new, past in ((5, 0), (3, 5), (1, 8))),
    )
    yield contrib(
        "ms_multi_head_cross",
        "Cross attention over fresh keys, and over cached ones that have their bias already.",
        f"""(float[2,3,16] q, float[2,5,16] k, float[2,5,16] v, float[2,2,5,8] cached, int32[2,5] flags, int32[2] ends)
            => (float[2,3,16] y, float[2,3,16] z) <float[48] bias> {{
            y = {MS}.MultiHeadAttention<num_heads = 2, scale = 0.2>(q, k, v, bias, flags)
            z = {MS}.MultiHeadAttention<num_heads = 2>(q, cached, cached, bias, ends)
        }}""",
        Run(None, None, None, None, flags, [3, 5]),
    )
    yield contrib(
        "ms_multi_head_past",
        "A causal decoder, and the scores as an output.",
        f"""(float[2,S,16] q, float[2,S,16] k, float[2,2,P,8] past, float[2,1,S,T] extra)
            => (float[2,S,16] y, float[2,2,T,8] keys, float[2,2,T,8] values, float[2,S,16] z, float[2,2,S,T] scores) {{
            y, keys, values = {MS}.MultiHeadAttention<num_heads = 2, unidirectional = 1>(
                q, k, q, "", "", extra, past, past)
            z, k2, v2, scores = {MS}.MultiHeadAttention<num_heads = 2>(q, k, q, "", "", extra, past, past)
        }}""",
        *(Run((2, s, 16), (2, s, 16), (2, 2, p, 8), (2, 1, s, s + p)) for s, p in ((3, 4), (1, 6))),
    )


def group_query(
    name: str, doc: str, attributes: str, rest: str = "", packed: bool = False, kind: str = "float"
) -> Case:
    """A padded prompt, a chunk, a step with pasts of two lengths, and a step in a cache with room to spare."""
    scores = ", scores" if "qk_output" in attributes else ""
    # With a window, ONNX Runtime's kernel for capped scores gives padding other rows than its usual kernel does.
    prompts = [3, 3] if "softcap" in attributes else [3, 1]
    steps = [(4, 0, prompts, 4), (3, 4, [6], 7), (1, 5, [5, 2], 6), (1, 7, [3, 3], 4)]
    return contrib(
        f"ms_group_query_{name}",
        doc,
        f"""({kind}[B,S,{128 if packed else 64}] q, {kind}[B,S,32] k, {kind}[B,2,P,16] past, int32[B] last, int32 total,
                int64[B,S] positions, {kind}[1,4,S,T] extra)
            => ({kind}[B,S,64] y, {kind}[B,2,C,16] keys, {kind}[B,2,C,16] values
                {f", {kind}[B,4,S,K] scores" if scores else ""})
            <{kind}[16,8] cos, {kind}[16,8] sin, {kind}[4] sinks> {{
            v = Abs(k)
            past_values = Neg(past)
            y, keys, values {scores} = {MS}.GroupQueryAttention<num_heads = 4, kv_num_heads = 2, {attributes}>(
                q, {'"", ""' if packed else "k, v"}, past, past_values, last, total {rest})
        }}""",
        *(
            Run((b, s, 128 if packed else 64), (b, s, 32), (b, 2, p, 16), last, total, (b, s), (1, 4, s, total))
            for s, p, last, total in steps
            for b in [len(last)]
        ),
    )


def language_models() -> Iterator[Case]:
    tables = ", cos, sin"
    yield group_query("packed", "As the model builder of genai writes it.", "do_rotary = 1", tables, packed=True)
    yield group_query("halves", "In 16 bits.", "scale = 0.1", kind="float16")
    yield group_query(
        "positions", "Pairs at given positions.", "do_rotary = 1, rotary_interleaved = 1", f"{tables}, positions"
    )
    yield group_query("window", "Padding may lie so far out that it sees no key.", "local_window_size = 2")
    yield group_query(
        "capped", "A window, a cap and a sink of zero.", "local_window_size = 2, softcap = 1.5, smooth_softmax = 1"
    )
    yield group_query("sinks", "Sinks, a bias and the weights.", "qk_output = 2", ', "", "", "", extra, sinks')
    yield group_query("scores", "Both directions, and the scores.", "causal = 0, qk_output = 1")
    yield contrib(
        "ms_rotary",
        "Heads that the table implies, an offset in place of positions, and a part of each head.",
        f"""(float[2,5,16] x, float[2,2,5,8] apart, int64[2,5] positions, int64[1] offset)
            => (float[2,5,16] a, float[2,2,5,8] b, float[2,5,16] c) <float[16,4] cos, float[16,4] sin> {{
            a = {MS}.RotaryEmbedding(x, positions, cos, sin)
            b = {MS}.RotaryEmbedding<interleaved = 1>(apart, offset, cos, sin)
            c = {MS}.RotaryEmbedding<num_heads = 1, rotary_embedding_dim = 8>(x, offset, cos, sin)
        }}""",
    )


def dense() -> Iterator[Case]:
    row, statistic = "float[2,5,8]", "float[2,5,1]"
    yield contrib(
        "ms_skip_norms",
        "With and without the biases, the statistics and the sum, after a product and with a skip that broadcasts.",
        f"""({row} x, {row} skip, float[5,8] shared) => ({row} a, {row} b, {statistic} mean, {statistic} inverse,
                {row} c, {row} sum, {row} d, {statistic} zero, {statistic} inverse_rms)
            <float[8,8] w, float[8] gamma, float[8] beta, float[8] bias> {{
            product = MatMul(x, w)
            a = {MS}.SkipLayerNormalization(product, skip, gamma, beta, bias)
            b, mean, inverse = {MS}.SkipLayerNormalization<epsilon = 0.1>(x, shared, gamma)
            c, "", "", sum = {MS}.SkipSimplifiedLayerNormalization(x, skip, gamma, bias)
            d, zero, inverse_rms = {MS}.SkipSimplifiedLayerNormalization<epsilon = 0.1>(x, skip, gamma)
        }}""",
    )
    yield contrib(
        "ms_embed_norm",
        "With every input, and with the fewest.",
        f"""(int32[2,5] ids, int32[2,5] kinds, int32[2,5] mask, int32[1,5] at)
            => ({row} a, int32[2] lengths, {row} sum, {row} b, int32[2] zeros)
            <float[10,8] words, float[10,8] positions, float[10,8] segments, float[8] gamma, float[8] beta> {{
            a, lengths, sum = {MS}.EmbedLayerNormalization(
                ids, kinds, words, positions, segments, gamma, beta, mask, at)
            b, zeros = {MS}.EmbedLayerNormalization<epsilon = 0.1>(ids, "", words, positions, "", gamma, beta)
        }}""",
        Run(None, None, [[1, 1, 1, 1, 1], [1, 1, 0, 0, 0]]),
    )
    yield contrib(
        "ms_gelus",
        "Each spelling.",
        f"""({row} x) => ({row} a, {row} b, {row} c, {row} d, {row} e, {row} f) <float[8] bias> {{
            a = {MS}.Gelu(x)
            b = {MS}.BiasGelu(x, bias)
            c = {MS}.FastGelu(x)
            d = {MS}.FastGelu(x, bias)
            e = {MS}.QuickGelu(x)
            f = {MS}.QuickGelu<alpha = 1.0>(x)
        }}""",
    )
    yield contrib(
        "ms_fused_mat_mul",
        "Each transposition, a factor and a vector.",
        f"""(float[4,2,3,5] x, float[5] vector)
            => (float[4,2,3,6] a, float[4,2,5,5] b, float[2,3,4,4] c, float[2,3,5,5] d, float[6] e) <float[6,5] w> {{
            a = {MS}.FusedMatMul<transB = 1, alpha = 0.5>(x, w)
            b = {MS}.FusedMatMul<transA = 1>(x, x)
            c = {MS}.FusedMatMul<transBatchA = 1, transBatchB = 1, transB = 1>(x, x)
            d = {MS}.FusedMatMul<transBatchA = 1, transBatchB = 1, transA = 1>(x, x)
            e = {MS}.FusedMatMul<transA = 1, transB = 1>(vector, w)
        }}""",
    )
    yield contrib(
        "ms_fused_gemm",
        "Activations with no, one and two parameters.",
        f"""(float[9,8] x) => (float[9,8] a, float[9,8] b, float[8,8] c, float[9,8] d) <float[8,8] w, float[8] bias> {{
            a = {MS}.FusedGemm<activation = "Relu", transB = 1>(x, w, bias)
            b = {MS}.FusedGemm<activation = "LeakyRelu", activation_alpha = 0.2, alpha = 0.5, beta = 2.0>(x, w, bias)
            c = {MS}.FusedGemm<activation = "Selu", activation_alpha = 1.5, activation_gamma = 1.1, transA = 1>(x, x)
            d = {MS}.FusedGemm<activation = "HardSigmoid", activation_alpha = 0.1, activation_beta = 0.4>(x, w)
        }}""",
    )
    image = "float[1,4,5,5]"
    yield contrib(
        "ms_fused_conv",
        "The addend comes before the activation.",
        f"""({image} x) => ({image} a, float[1,4,2,2] b, float[1,4,3,3] c) <float[4,4,3,3] w, float[4] bias> {{
            a = {MS}.FusedConv<activation = "Relu", pads = [1, 1, 1, 1]>(x, w, bias, x)
            b = {MS}.FusedConv<activation = "Clip", activation_params = [-1.0, 6.0], strides = [2, 2]>(x, w)
            c = {MS}.FusedConv<activation = "LeakyRelu", activation_params = [0.1]>(x, w, bias)
        }}""",
    )


if __name__ == "__main__":
    main(standard, multi_head, language_models, dense)
