"""Cases for the GPU's own kernels: rows longer than a cube, ties, and operands that are too large for the host."""

from collections.abc import Iterator

import numpy as np
import onnx
from casekit import Case, Run, main
from onnx import numpy_helper

CONTRIB = "the reference evaluator lacks com.microsoft"


def with_contrib(model: onnx.ModelProto, _: object) -> None:
    model.opset_import.add(domain="com.microsoft", version=1)


def with_codes(model: onnx.ModelProto, folder: object) -> None:
    """All bytes, where the default has small numbers."""
    with_contrib(model, folder)
    for tensor in (it for it in model.graph.initializer if it.data_type == onnx.TensorProto.UINT8):
        codes = np.random.default_rng(sum(tensor.dims)).integers(0, 256, tensor.dims, np.uint8)
        tensor.CopyFrom(numpy_helper.from_array(codes, tensor.name))


def cases() -> Iterator[Case]:
    yield Case(
        "norms_and_softmax",
        "Rows that are no multiple of a cube's threads.",
        """(float[3,300] x) => (float[3,300] a, float[3,300] b, float[3,300] c) <float[300] scale, float[300] bias> {
            a = LayerNormalization(x, scale, bias)  b = RMSNormalization(x, scale)  c = Softmax(x)
        }""",
        opset=23,
        ir_version=10,
    )
    yield Case(
        "max_pool",
        "Uneven pads, a dilation, and a last window that overhangs.",
        """(float[2,3,9,8] x) => (float[2,3,?,?] y) {
            y = MaxPool<kernel_shape = [3, 2], strides = [2, 3], dilations = [1, 2], pads = [1, 0, 2, 1],
                ceil_mode = 1>(x)
        }""",
    )
    yield Case(
        "saturated_tanh",
        "A shader's tanh may overflow far from zero, and a NaN must stay one.",
        """(float[80] x) => (float[80] a, float[80] b, float[80] c) {
            a = Tanh(x)  b = Mish(x)  c = Gelu<approximate = "tanh">(x)
        }""",
        [Run([np.nan, *np.geomspace(5, 1e4, 40), *-np.geomspace(5, 1e4, 39)])],
        opset=20,
        ir_version=10,
    )
    yield Case(
        "nan_by_its_bits",
        "Operators that must tell a NaN, which a shader's comparisons may not.",
        "(float[80] x, float[80] y) => (bool[80] a, bool[80] b) { a = IsNaN(x)  b = Cast<to = 9>(y) }",
        [Run([np.nan, np.inf, 0, 1] * 20, [0, np.nan] * 40)],
    )
    yield Case(
        "attention_with_every_operand",
        "A past, a bias and sinks take more buffers than WebGPU promises a kernel.",
        """(float[2,1,16] q, float[2,2,5,8] past, int32[2] last, int32 total, float[2,2,1,6] bias) => (float[2,1,16] y)
        <float[2] sinks> {
            y, k, v = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 2>(
                q, q, q, past, past, last, total, "", "", "", bias, sinks)
        }""",
        [Run(None, None, [5, 3], 6)],
        edit=with_contrib,
        skip_reference=CONTRIB,
    )
    ties = np.random.default_rng(0).integers(-9, 9, (3, 300))
    yield Case(
        "top_k",
        "Many ties, in rows that are no power of two.",
        """(float[3,300] x) => (float[3,40] a, int64[3,40] i, float[2,300] b, int64[2,300] j)
        <int64[1] many = {40}, int64[1] two = {2}> {
            a, i = TopK(x, many)  b, j = TopK<axis = 0, largest = 0>(x, two)
        }""",
        [Run(ties), Run()],
    )
    product = "com.microsoft.MatMulNBits<K = 90, N = 11, bits = 4, block_size = 32>"
    yield Case(
        "blocks",
        "Few rows and many, a last block that is not full, and an odd number of zero points.",
        f"""(float[2,90] few, float[20,90] many, int64[5] ids) => (float[2,11] a, float[20,11] b, float[5,64] c)
        <uint8[11,3,16] codes, float[33] scales, uint8[22] zeros, uint8[10,32] table, float[10,2] table_scales> {{
            a = {product}(few, codes, scales, zeros)
            b = {product}(many, codes, scales)
            c = com.microsoft.GatherBlockQuantized<block_size = 32>(table, ids, table_scales)
        }}""",
        edit=with_codes,
        skip_reference=CONTRIB,
    )
    yield Case(
        "recurrent",
        "More hidden numbers than share a product, in both directions, with and without a bias and a state.",
        """(float[5,3,4] x, float[2,3,35] h0, float[2,3,35] c0)
        => (float[5,2,3,35] y, float[2,3,35] h, float[2,3,35] c, float[5,1,3,35] z, float[1,3,35] g)
        <float[2,140,4] w, float[2,140,35] r, float[2,280] b, float[1,105,4] gw, float[1,105,35] gr> {
            y, h, c = LSTM<hidden_size = 35, direction = "bidirectional">(x, w, r, b, , h0, c0)
            z, g = GRU<hidden_size = 35, linear_before_reset = 1>(x, gw, gr)
        }""",
        skip_reference="the reference evaluator lacks directions",
    )
    yield Case(
        "decoder",
        "One step over a cache that is longer than a cube's threads.",
        """(float[2,2,1,8] x, float[2,2,P,8] past_key, float[2,2,P,8] past_value)
        => (float[2,2,1,8] y, float[2,2,?,8] present_key, float[2,2,?,8] present_value)
        <float[2,1,4] cos, float[2,1,4] sin> {
            k = RotaryEmbedding(x, cos, sin)
            mixed, present_key, present_value = Attention(x, k, x, , past_key, past_value)
            gate = Sigmoid(mixed)
            y = Softmax(gate)
        }""",
        [Run(None, (2, 2, 270, 8), (2, 2, 270, 8))],
        opset=23,
        ir_version=10,
    )
    yield Case(
        "separable",
        "Filters whose bias is added with their activation.",
        """(float[1,8,6,6] x) => (float[1,8,6,6] y)
        <float[32,8,1,1] up, float[32] a, float[32,1,3,3] each, float[32] b, float[8,32,1,1] down, float[8] c> {
            wide = Conv(x, up, a)  h = Relu(wide)
            mixed = Conv<group = 32, pads = [1, 1, 1, 1]>(h, each, b)  g = Relu(mixed)
            narrow = Conv(g, down, c)  y = Add(narrow, x)
        }""",
    )
    yield Case(
        "wide_heads",
        "Values with more columns than a cube has threads.",
        "(float[1,2,2,4] q, float[1,2,3,4] k, float[1,2,3,300] v) => (float[1,2,2,300] y) { y = Attention(q, k, v) }",
        opset=23,
        ir_version=10,
    )
    grouped = "com.microsoft.GroupQueryAttention<num_heads = 4, kv_num_heads = 2"
    constants = "int64[1] across = {1}, int32 one = {1}"
    lengths = """lengths = ReduceSum<keepdims = 0>(mask, across)  last = Sub(lengths, one)
        columns = Shape<start = 1>(mask)  total = Cast<to = 6>(columns)"""
    pasts, presents = (
        ", ".join(f"float[batch,2,{rows},16] {name}_{it}" for it in ("k0", "v0", "k1", "v1"))
        for name, rows in (("past", "P"), ("present", "?"))
    )
    yield Case(
        "grouped_decoder",
        "Two layers whose lengths follow from a mask: a step, a padded prompt, and a step after pasts of two lengths.",
        f"""(float[batch,S,128] x, int32[batch,T] mask, {pasts})
        => (float[batch,S,64] y, float[batch,S,64] z, {presents})
        <float[320,8] cos, float[320,8] sin, float[4] sinks, {constants}, int64[3] twice = {{1, 1, 2}}> {{
            {lengths}
            y, present_k0, present_v0 = {grouped}, do_rotary = 1>(x, , , past_k0, past_v0, last, total, cos, sin)
            both = Tile(y, twice)
            gate = Sigmoid(both)
            gated = Mul(gate, x)
            z, present_k1, present_v1 = {grouped}, local_window_size = 5>(
                gated, , , past_k1, past_v1, last, total, , , , , sinks)
        }}""",
        [
            Run((1, 1, 128), [[1] * 3], *[(1, 2, 2, 16)] * 4),
            Run((2, 3, 128), [[1, 1, 1], [1, 1, 0]], *[(2, 2, 0, 16)] * 4),
            Run((2, 1, 128), [[1] * 8, [1] * 3 + [0] * 5], *[(2, 2, 7, 16)] * 4),
        ],
        edit=with_contrib,
        skip_reference=CONTRIB,
    )
    yield Case(
        "borrowed_cache",
        "A second layer reads the first one's cache.",
        f"""(float[batch,S,128] x, int32[batch,T] mask, float[batch,2,P,16] past_k, float[batch,2,P,16] past_v)
        => (float[batch,S,64] z, float[batch,2,?,16] present_k, float[batch,2,?,16] present_v)
        <int64[2] origin = {{0, 0}}, int64[2] ends = {{0, 32}}, int64[2] axes = {{1, 2}}, {constants}> {{
            {lengths}
            y, present_k, present_v = {grouped}>(x, , , past_k, past_v, last, total)
            none = Slice(y, origin, ends, axes)
            z, same_k, same_v = {grouped}>(y, none, none, present_k, present_v, last, total)
        }}""",
        [Run((1, 1, 128), [[1] * 3], *[(1, 2, 2, 16)] * 2)],
        edit=with_contrib,
        skip_reference=CONTRIB,
    )


if __name__ == "__main__":
    main(cases)
