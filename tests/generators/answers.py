"""Cases in which the spec's text says one thing, and the model's author saw ONNX Runtime do another.

Where a size is at stake, the graph also returns the shape, which the import folds from what it has inferred.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from casekit import Case, Run, main
from nodekit import ML, MS, Arrays, Fed, node

# ONNX's shape inference and its reference evaluator go by the text.
BY_RUNTIME: dict[str, Any] = {"skip_checker": "it follows the spec", "skip_reference": "it follows the spec"}


def pools() -> Iterator[Case]:
    windows = {
        "larger_than_input": "kernel_shape = [3, 2], strides = [3, 2]",
        "larger_than_padded_input": "kernel_shape = [5, 9], strides = [3, 2], pads = [1, 0, 0, 1]",
        "valid_rounded_up": 'kernel_shape = [2, 2], strides = [2, 2], auto_pad = "VALID", ceil_mode = 1',
        "larger_and_rounded_up": "kernel_shape = [3, 3], strides = [2, 3], ceil_mode = 1",
    }
    for name, window in windows.items():
        for opset in 18, 19:
            yield Case(
                f"pool_{name}_{opset}",
                "A window that overhangs by less than a stride gives a result. Opset 19 changed what it divides by.",
                f"""(float[2,9,2,7] x) => (float[] most, float[] mean, float[] padded, float[] norm, int64[4] shape,
                    float[] same, int64[] indices) {{
                    most = MaxPool<{window}>(x)  same, indices = MaxPool<{window}>(x)
                    mean = AveragePool<{window}>(x)  padded = AveragePool<{window}, count_include_pad = 1>(x)
                    norm = LpPool<{window}>(x)  shape = Shape(mean)
                }}""",
                opset=opset,
                **BY_RUNTIME,
            )
    a = Arrays("pools")
    scale, zero = np.float32(0.1), np.uint8(100)
    for counts_pads in 0, 1:
        yield node(
            f"quantized_pool_rounded_up_{counts_pads}",
            "With the padding, it divides by the whole window, even where that overhangs.",
            f"{MS}.QLinearAveragePool",
            # Multiples of 36 have whole means, so that none is a tie.
            [Fed(a.codes(1, 3, 6, 6) // 36 * 36), scale, np.uint8(108), scale, zero],
            "uint8",
            **{"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4, "ceil_mode": 1},
            count_include_pad=counts_pads,
        )


def shapes() -> Iterator[Case]:
    yield Case(
        "concat_of_empty_with_other_sizes",
        "An input that adds nothing has no say in the other sizes, wherever it stands.",
        """(float[?,?] a, float[?,?] b, float[0,5] never) => (float[] y, int64[2] shape, float[] z, int64[2] other) {
            y = Concat<axis = 0>(a, b)  shape = Shape(y)
            z = Concat<axis = -2>(never, b, never)  other = Shape(z)
        }""",
        [Run((0, 0), (30, 4)), Run((3, 4), (0, 7)), Run((0, 2), (0, 3)), Run((1, 4), (2, 4))],
        **BY_RUNTIME,
    )
    yield Case(
        "concat_after_loop_of_no_turns",
        "A detector collects a mask for each box, and may find none.",
        """(float[?,?] x, int64 n) => (float[] y, float[] z) <bool yes = {1}, int64[1] first = {0}> {
            masks = Loop<body = b (int64 i, bool c) => (bool d, float[?,?] mask) {
                d = Identity(c)  mask = Neg(x)
            }>(n, yes)
            one = Unsqueeze(x, first)  y = Concat<axis = 0>(masks, one)
            both = SequenceConstruct(masks, one)  z = ConcatFromSequence<axis = 0>(both)
        }""",
        [Run((5, 3), 0), Run((5, 3), 2)],
        **BY_RUNTIME,
    )
    yield Case(
        "slice_backwards_to_greatest",
        "The greatest integer of either type means the end in both directions, and the one below it does not.",
        """(float[5,20] x, int64[1] end) => (float[] y, int64[2] shape)
            <int64[1] start = {-2}, int64[1] axis = {0}, int64[1] step = {-2}> {
            y = Slice(x, start, end, axis, step)  shape = Shape(y)
        }""",
        [Run(None, [end]) for end in (2**63 - 1, 2**31 - 1, 2**63 - 2)],
        **BY_RUNTIME,
    )
    for mode, antialias in ("nearest", 0), ("linear", 0), ("cubic", 0), ("linear", 1):
        yield Case(
            f"resize_adds_no_pixel_{mode}_{antialias}",
            "A scale that adds no pixel moves none, unless another axis is resized without antialiasing.",
            f"""(float[1,2,8,8] x, float[4] scales) => (float[] y) {{
                y = Resize<mode = "{mode}", nearest_mode = "floor", antialias = {antialias}>(x, , scales)
            }}""",
            [Run(None, [1, 1, 1.1, 1.1]), Run(None, [1, 1, 1.1, 2])],
            opset=19,
            **BY_RUNTIME,
        )
    for mode in "linear", "cubic":
        yield node(
            f"resize_antialiased_bytes_{mode}",
            "Bytes are rounded after each axis, as in Pillow.",
            "Resize",
            [Fed(Arrays(mode).codes(1, 2, 12, 17)), None, None, np.array([1, 2, 5, 8])],
            "uint8",
            opset=19,
            mode=mode,
            antialias=1,
        )
    yield Case(
        "conv_transpose_same_stride_beyond_kernel",
        "SAME padding only cuts, so a kernel that is shorter than the stride leaves the output short.",
        """(float[1,1,2] x) => (float[1,1,3] y) <float[1,1,1] w = {2}> {
            y = ConvTranspose<auto_pad = "SAME_LOWER", strides = [2]>(x, w)
        }""",
        [Run([[[1, 3]]], want=[[[[2, 0, 6]]]])],
        skip_reference="it pads outwards",
    )


def others() -> Iterator[Case]:
    yield Case(
        "loop_with_break",
        "The body's condition counts though the node has none, as onnxscript writes a `for` with a `break`.",
        """(int64 n, float[2] x) => (float[2] y, float[?,2] all) <int64 last = {2}> {
            y, all = Loop<body = b (int64 i, bool c, float[2] s) => (bool again, float[2] t, float[2] u) {
                again = Less(i, last)  t = Add(s, s)  u = Neg(s)
            }>(n, "", x)
        }""",
        [Run(9, want=lambda _, x: [8 * x]), Run(2, want=lambda _, x: [4 * x])],
        **BY_RUNTIME,
    )
    numbers = [5951, 0.1, 1 / 3, 1e-4, 9.99999999e-5, 1e-5, 99999999.5, 12345678, 1e8, 1.5e10, 1e-300, -0.0, 0]
    for dtype in np.float16, np.float32, np.float64:
        with np.errstate(over="ignore"):
            x = np.array([*numbers, np.inf, -np.inf, np.nan], dtype)
        yield node(f"spelled_{x.dtype}", "Floats have eight digits as text.", "Cast", [Fed(x)], "string", to=8)
    for opset in 2, 4:
        yield node(
            f"label_encoder_nan_and_repeated_keys_{opset}",
            "NaN is a key from opset 4 on, and the first of repeated keys counts.",
            f"{ML}.LabelEncoder",
            [Fed(np.float32([1, np.nan, 2]))],
            "int64",
            domain_opset=opset,
            keys_floats=[1.0, np.nan, 1.0],
            values_int64s=[5, 6, 7],
        )
    lowest, rows = np.finfo(np.float32).min, np.arange(4).reshape(1, 1, 2, 2)
    yield Case(
        "attention_of_lowest_floats",
        "A row of the mask that holds only the lowest float gives the mean of the values, as in PyTorch.",
        "(float[1,1,2,2] x, float[1,1,2,2] v, float[2,2] mask) => (float[1,1,2,2] y) { y = Attention(x, x, v, mask) }",
        [Run(rows, rows + 1, [[lowest, lowest], [0, lowest]], want=[[[[[2, 3], [1, 2]]]]])],
        opset=23,
        ir_version=10,
        skip_runtime="it gives zeros",
    )
    a = Arrays("rotary")
    for name, positions in {"listed": [[2, 0, 1]], "offset": [1]}.items():
        yield node(
            f"rotary_wide_cache_{name}",
            "Tables for whole heads are read as if their rows were as narrow as the part that rotates.",
            f"{MS}.RotaryEmbedding",
            [a.fed(1, 3, 32), Fed(np.array(positions)), a.floats(4, 8), a.floats(4, 8)],
            num_heads=2,
            rotary_embedding_dim=4,
        )


def opsets() -> Iterator[Case]:
    for name, kept in {"default": ML, "ml": ""}.items():

        def edit(model: onnx.ModelProto, _: Path, kept: str = kept) -> None:
            del model.opset_import[:]
            model.opset_import.add(domain=kept, version=3 if kept else 17)

        yield Case(
            f"{name}_domain_not_imported",
            "It has its latest version, in which Softmax takes one axis and NaN is a key.",
            f"""(float[2,3,2] x) => (float[2,3,2] y) {{
                codes = {ML}.LabelEncoder<keys_floats = [1.0, nan], values_floats = [2.0, 3.0]>(x)
                y = Softmax<axis = 1>(codes)
            }}""",
            [Run(np.resize([1, np.nan, 0, 1, 1], (2, 3, 2)))],
            edit=edit,
            **BY_RUNTIME,
        )
    for name, versions in {"rising": (11, 13), "falling": (13, 11)}.items():
        yield Case(
            f"opset_twice_{name}",
            "Of a domain that is imported twice the last version counts. From 13 on, Softmax takes one axis.",
            "(float[2,3,4] x) => (float[2,3,4] y) { y = Softmax<axis = 1>(x) }",
            opset=versions[0],
            edit=lambda model, _, last=versions[1]: model.opset_import.add(domain="ai.onnx", version=last),
            **BY_RUNTIME,
        )


if __name__ == "__main__":
    main(pools, shapes, others, opsets)
