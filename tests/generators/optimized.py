"""Cases for what ONNX Runtime's optimiser and quantiser write, and for its plain operators."""

import math
from collections.abc import Iterator

import numpy as np
from casekit import Case, main
from nodekit import MS, Arrays, Fed, i32, node


def quantized() -> Iterator[Case]:
    a = Arrays("quantized")

    def small(*shape: int) -> np.ndarray:
        """Without VNNI, ONNX Runtime's sums of larger codes saturate."""
        return a.codes(*shape, dtype=np.int8) // np.int8(2)

    for name, columns in ("per_tensor", ()), ("per_column", (36,)):
        operands = [Fed(a.codes(2, 3, 8)), small(8, 36), a.floats(36), Fed(a.scales(most=0.02))]
        operands += [a.scales(*columns, most=0.01), Fed(i32([5, 4])), Fed(a.codes()), small(*columns) // np.int8(8)]
        doc, past = "The projection is quantised, and the rest is Attention.", a.fed(2, 2, 3, 2, 4)
        yield node(f"q_attention_{name}", doc, f"{MS}.QAttention", [*operands, past], "float float", num_heads=3)
    ids, tables = [Fed(i32(a.rng.integers(0, most, (2, 5)))) for most in (11, 2)], [(11, 8), (7, 8), (2, 8), (8,), (8,)]
    operands = [*ids, *(a.codes(*shape) for shape in tables), Fed(i32([[1] * 5, [1, 1, 0, 0, 0]]))]
    operands += [a.scales(most=0.02) for _ in tables] + [a.codes() for _ in tables]
    doc = "Each table has a scale and a zero point."
    yield node("q_embed_layer_norm", doc, f"{MS}.QEmbedLayerNormalization", operands, "float int32")
    for direction, count, columns in ("forward", 1, (24,)), ("bidirectional", 2, ()):
        meanings = [part for _ in "wr" for part in (a.scales(count, *columns, most=0.01), 0 * small(count, *columns))]
        operands = [a.fed(5, 2, 4), small(count, 4, 24), small(count, 6, 24), a.floats(count, 48), None]
        yield node(
            f"dynamic_quantize_lstm_{direction}",
            "The input is quantised once, and the state at each step.",
            f"{MS}.DynamicQuantizeLSTM",
            [*operands, a.fed(count, 2, 6), a.fed(count, 2, 6), None, *meanings],
            "float float float",
            direction=direction,
            hidden_size=6,
        )
    for last, shape in (0, (2, 4, 7, 6)), (1, (2, 7, 6, 4)):
        operands = [Fed(a.codes(*shape)), np.float32(1 / 16), a.codes(), small(6, 2, 3, 2), np.float32(1 / 64)]
        operands += [np.int8(0), np.float32(0.37), np.uint8(128), i32(range(6))]
        options = {"channels_last": last, "group": 2, "pads": [1, 0, 1, 1], "strides": [2, 1]}
        doc = "Only the images have their channels last."
        yield node(f"q_linear_conv_channels_last_{last}", doc, f"{MS}.QLinearConv", operands, "uint8", **options)
    options = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 1, 0], "ceil_mode": 1}
    operands = [Fed(a.codes(2, 6, 7, 3, dtype=np.int8))]
    yield node("nhwc_max_pool", "Padding is below every code.", f"{MS}.NhwcMaxPool", operands, "int8", **options)


def group_norm(x: np.ndarray, scale: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """Over two groups of the last axis, and with SiLU."""
    groups = x.reshape(len(x), -1, 2, x.shape[-1] // 2)
    groups = (groups - groups.mean((1, 3), keepdims=True)) / np.sqrt(groups.var((1, 3), keepdims=True) + 1e-5)
    y = groups.reshape(x.shape) * scale + bias
    return y / (1 + np.exp(-y))


def diffusion() -> Iterator[Case]:
    a, doc, norm = Arrays("diffusion"), "As the schema defines it.", {"groups": 2, "activation": 1}
    operands = [a.fed(2, 3, 5, 6), a.floats(6), a.floats(6)]
    yield node("group_norm", doc, f"{MS}.GroupNorm", operands, want=lambda *all_: [group_norm(*all_)], **norm)
    yield node(
        "group_norm_channels_second",
        doc,
        f"{MS}.GroupNorm",
        [a.fed(2, 6, 3, 5), *operands[1:]],
        want=lambda x, *rest: [np.moveaxis(group_norm(np.moveaxis(x, 1, -1), *rest), -1, 1)],
        channels_last=0,
        **norm,
    )

    def skipped(x: np.ndarray, scale: np.ndarray, shift: np.ndarray, skip: np.ndarray, bias: np.ndarray) -> list:
        total = x + (skip if skip.ndim == 4 else skip[:, None, None]) + bias
        return [group_norm(total, scale, shift), total]

    for shape in (2, 3, 5, 6), (2, 6):
        more, name = [*operands, a.fed(*shape), a.floats(6)], f"skip_group_norm_{len(shape)}"
        yield node(name, doc, f"{MS}.SkipGroupNorm", more, "float float", want=skipped, **norm)

    def convolved(x: np.ndarray, filters: np.ndarray, bias: np.ndarray) -> list:
        windows = np.lib.stride_tricks.sliding_window_view(x, filters.shape[1:3], (1, 2))
        return [np.einsum("nhwcij,fijc->nhwf", windows[:, ::2], filters) + bias]

    operands = [a.fed(2, 7, 6, 3), a.floats(4, 3, 2, 3), a.floats(4)]
    yield node(
        "nhwc_conv",
        "Its filters have their channels last too.",
        f"{MS}.NhwcConv",
        operands,
        want=convolved,
        strides=[2, 1],
    )
    operands = [a.fed(2, 5, 8), a.floats(8), a.fed(2, 5, 8)]
    yield node("bias_add", doc, f"{MS}.BiasAdd", operands, want=lambda x, bias, skip: [x + bias + skip])

    def gated(x: np.ndarray, bias: np.ndarray) -> list:
        linear, gate = np.split(x + bias, 2, -1)
        return [linear * gate * (1 + np.vectorize(math.erf)(gate / math.sqrt(2))) / 2]

    yield node("bias_split_gelu", doc, f"{MS}.BiasSplitGelu", operands[:2], want=gated)


def plain() -> Iterator[Case]:
    a = Arrays("plain")
    boxes = np.array([[0, 0, 1, 1], [0.9, 0.15, 0.2, 0.7], [-0.3, 0.45, 0.6, 1.4]], np.float32)
    crops = [a.fed(2, 3, 6, 7), Fed(boxes), Fed(i32([1, 0, 1]))]
    wide = [Fed(a.codes(*shape, dtype=np.int16) // np.int16(8)) for shape in [(2, 7, 9), (9, 5)]]
    padded = [a.fed(1, 2, 4, 5), a.floats(2, 3, 3, 3), Fed(np.array([1, 0, 2, 1])), a.floats(3)]
    rotated = [a.fed(1, 3, 8), np.array([2]), a.floats(6, 4), a.floats(6, 4)]
    softplus = {"activation": "ParametricSoftplus", "activation_alpha": 2.0, "activation_beta": 0.5}
    for name, operands, results, attributes in [
        ("CDist", [a.fed(9, 5), a.floats(8, 5)], "float", {"metric": "euclidean"}),
        ("CDist squared", [a.fed(9, 5), a.floats(8, 5)], "float", {"metric": "sqeuclidean"}),
        ("ConvTransposeWithDynamicPads", padded, "float", {"strides": [2, 1]}),
        ("CropAndResize", [*crops, i32([4, 5])], "float", {"extrapolation_value": 7.0}),
        ("CropAndResize nearest", [*crops, i32([1, 4])], "float", {"mode": "nearest"}),
        ("ExpandDims", [a.fed(2, 3), Fed(i32(-2))], "float", {}),
        ("FusedGemm softplus", [a.fed(9, 4), a.floats(4, 8)], "float", softplus),
        ("GatherND", [a.fed(4, 5, 6), Fed(i32([[3, 0], [1, 4]]))], "float", {}),
        ("GridSample", [a.fed(1, 2, 5, 6), a.fed(1, 7, 6, 2)], "float", {"mode": "bicubic", "padding_mode": "border"}),
        ("Inverse", [Fed(a.floats(2, 3, 5, 5, scale=0.2) + np.eye(5, dtype=np.float32)[[2, 0, 4, 1, 3]])], "float", {}),
        ("MatMulInteger16", wide, "int32", {}),
        ("Pad", [a.fed(4, 5), np.array([[1, 2, 0, 3]])], "float", {"mode": "reflect"}),
        ("Range", [Fed(i32(2)), Fed(i32(7))], "int32", {}),
        ("RotaryEmbedding scaled", rotated, "float", {"scale": 2.0}),
        ("TransposeMatMul", [a.fed(2, 4, 9), a.floats(8, 4)], "float", {"transA": 1, "transB": 1, "alpha": 0.5}),
        ("Trilu", [a.fed(2, 6, 7), np.array(1)], "float", {"upper": 0}),
        ("UnfoldTensor", [a.fed(2, 9, 5)], "float", {"dim": 1, "size": 4, "step": 2}),
        ("Unique", [Fed(np.array([2, 1, 1, 3, 4, 3], np.float32))], "float int64 int64", {}),
    ]:  # fmt: skip
        label, operator = name.lower().replace(" ", "_"), f"{MS}.{name.split()[0]}"
        yield node(label, "As ONNX Runtime runs it.", operator, operands, results, **attributes)


if __name__ == "__main__":
    main(quantized, diffusion, plain)
