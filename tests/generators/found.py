"""Cases for the faults that random graphs and real models brought to light, and for where ONNX Runtime has one."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from casekit import Case, Run, main
from transformer import contrib


def cases() -> Iterator[Case]:
    yield Case(
        "gathered_booleans",
        "Booleans that come out of Gather and GatherElements are booleans to the next operator.",
        """(bool[9,9] x, int64[9] rows, int64[9,9] places) => (bool[9,9] y, bool[9,9] z) {
            a = Gather(x, rows)  y = And(x, a)
            b = GatherElements(x, places)  z = Xor(x, b)
        }""",
        [Run(None, np.arange(9)[::-1], np.arange(81).reshape(9, 9) % 7)],
    )
    yield Case(
        "functions_far_below_zero",
        "Gelu of minus infinity is infinity times zero, and Acosh has no value below one.",
        "(float[80] x) => (float[80] y, float[80] z) { y = Gelu(x)  z = Acosh(x) }",
        [Run([-np.inf, *-np.logspace(3, 9, 78), np.inf])],
        opset=20,
    )
    yield Case(
        "hard_swish_of_doubles",
        "The slope is a sixth in f32, whatever the type, which shows where the gate is nearly shut.",
        "(double[3] x) => (double[3] y) { y = HardSwish(x) }",
        [Run([-2.9, -2.5, 1])],
        opset=18,
    )
    yield Case(
        "padded_to_nothing",
        "An empty result needs no element to repeat.",
        """(float[0,1] x) => (float[0,1] y) <int64[4] pads = {0, -1, 0, 1}> { y = Pad<mode = "edge">(x, pads) }""",
        skip_reference="it cannot crop",
    )
    yield Case(
        "mean_of_nothing",
        "The spec leaves it open.",
        "(float[0,3] x) => (float[1,3] y) { y = ReduceMean<axes = [0]>(x) }",
        [Run(want=[np.zeros((1, 3))])],
        skip_reference="it gives NaN",
    )
    yield Case(
        "layer_norm_of_a_long_flat_row",
        "The mean of equal numbers is that number, however many they are.",
        """(float[1] x) => (float y) <int64[1] length = {12000}> {
            row = Expand(x, length)  scale = ConstantOfShape<value = float[1] {4}>(length)
            normed = LayerNormalization<epsilon = 0.01>(row, scale)  y = ReduceMax<keepdims = 0>(normed)
        }""",
        [Run([-1.1648475], want=[0])],
        opset=17,
    )
    yield Case(
        "pool_without_a_window",
        "A first window that misses by one stride, or by less than two, leaves the result empty.",
        """(float[2,3,2] x) => (float[2,3,0] y, float[2,3,0] z) {
            y = MaxPool<kernel_shape = [3]>(x)
            z = AveragePool<kernel_shape = [5], strides = [2]>(x)
        }""",
        [Run(want=[np.zeros((2, 3, 0))] * 2)],
        skip_reference="it fails on an empty output",
    )
    yield Case(
        "integer_product_overflows",
        "A product of integers wraps around, in a debug build too.",
        "(int64[70,2] x) => (int64[1,2] y) { y = ReduceProd<axes = [0]>(x) }",
        [Run([[3, -1]] * 70, want=[[[(3**70 + 2**63) % 2**64 - 2**63, 1]]])],
        skip_runtime="the spec leaves an overflow open; this is NumPy's result",
    )
    yield Case(
        "conv_transpose_empty_axis",
        "The formula for the output's size holds for an empty input too, which leaves the bias.",
        """(float[1,1,0] x) => (float[1,1,2] y) <float[1,1,3] w, float[1] b = {5}> { y = ConvTranspose(x, w, b) }""",
        [Run(want=[[[[5, 5]]]])],
        skip_reference="it fails on an empty input",
    )
    yield Case(
        "product_over_several_axes",
        "The product of all elements is finite, though those of the columns are zero and infinity.",
        "(float[40,2] x) => (float y) { y = ReduceProd<keepdims = 0>(x) }",
        [Run([[1024, 1 / 1024]] * 40, want=[1])],
        skip_runtime="it multiplies in lanes, which here are the columns",
        skip_reference="NumPy multiplies in another order",
    )
    yield Case(
        "empty_results",
        "No maximum is missing where none is asked for, and among empty tensors the other sizes decide what -1 is.",
        """(float[3,0,0] x, int64[2] target) => (int64[3,0,1] y, float[0,3] z) {
            y = ArgMax<axis = 2, select_last_index = 1>(x)
            z = Reshape<allowzero = 1>(x, target)
        }""",
        [Run(None, [0, -1])],
        skip_reference="NumPy refuses both",
    )
    yield Case(
        "clip_without_a_bound",
        "A missing bound is the type's last finite number, so no infinity passes.",
        """(float[4] x, double[4] d) => (float[4] low, float[4] high, double[4] neither) <float zero = {0}> {
            low = Clip(x, zero)  high = Clip(x, , zero)  neither = Clip(d)
        }""",
        [Run([np.inf, -np.inf, 2, -2], [np.inf, -np.inf, 2, -2])],
        skip_reference="it leaves a missing bound open",
    )


def after_fused_conv() -> Iterator[Case]:
    followers = {"batch_norm": "BatchNormalization(c, b, b, b, v)", "mul": "Mul(c, k)", "add": "Add(k, c)"}
    fused = {"activation": '<activation = "Relu">(x, w, b)', "addend": "(x, w, b, z)"}
    for (after, follower), (name, arguments) in product(followers.items(), fused.items()):
        yield contrib(
            f"fused_conv_{name}_then_{after}",
            "What follows a FusedConv stays behind its addend and its activation.",
            f"""(float[1,2,8,8] x, float[1,3,6,6] z) => (float[1,3,6,6] y)
            <float[3,2,3,3] w, float[3] b, float[3] v = {{1, 2, 3}}, float[3,1,1] k = {{-2, 0.5, 3}}>
            {{ c = com.microsoft.FusedConv{arguments}  y = {follower} }}""",
            Run(),
        )


def causal_masks() -> Iterator[Case]:
    yield contrib(
        "unidirectional_with_more_keys",
        "The last query sees every key.",
        """(float[2,3,8] q, float[2,7,8] k, float[2,7,8] v) => (float[2,3,8] y)
        { y = com.microsoft.MultiHeadAttention<num_heads = 2, unidirectional = 1>(q, k, v) }""",
        Run(),
    )
    for name, filler in {"lowest": "-3.4028234e38", "infinity": "-inf"}.items():
        yield contrib(
            f"unidirectional_with_{name}_for_padding",
            "Later keys have the lowest finite score, which padding may share or undercut.",
            f"""(float[2,4,8] x, int32[2,4] mask)
            => (float[2,4,8] y, float[2,2,4,4] k, float[2,2,4,4] v, float[2,2,4,4] qk) {{
                y, k, v, qk = com.microsoft.MultiHeadAttention
                    <num_heads = 2, unidirectional = 1, mask_filter_value = {filler}>(x, x, x, , mask)
            }}""",
            Run(None, [[0, 0, 1, 1], [0, 0, 0, 0]]),
        )


ATAN2 = """slope = Div(im, re)  angle = Atan(slope)  is_upper = Greater(im, zero)  is_left = Less(re, zero)
    above = Add(angle, pi)  below = Sub(angle, pi)
    left = Where(is_upper, above, below)  y = Where(is_left, left, angle)"""
CONSTANTS = "float zero = {0}, float pi = {3.14159274}, int64 first = {0}, int64 second = {1}"


def phases() -> Iterator[Case]:
    def true_phases(x: np.ndarray, length: int) -> list[np.ndarray]:
        spectra = np.fft.rfft(x.astype(float).reshape(1, -1, length))
        spectra[..., [0, -1]] = spectra[..., [0, -1]].real + 0.0
        return [np.angle(spectra)]

    for length in 20, 70:
        signal = np.random.default_rng(length).standard_normal((1, 8 * length, 1))
        signal[:, :length] = 0
        yield Case(
            f"phase_of_{length}_samples",
            "The edge bins of a real signal have the phase 0 or π, and silence has 0.",
            f"""(float[1,{8 * length},1] x) => (float[1,8,?] y) <{CONSTANTS}, int64 length = {{{length}}}> {{
                spectra = STFT(x, length, , length)
                re = Gather<axis = 3>(spectra, first)  im = Gather<axis = 3>(spectra, second)  {ATAN2}
            }}""",
            [Run(signal, want=lambda x, length=length: true_phases(x, length))],
            opset=17,
            skip_runtime="its rounding decides between π and -π",
            skip_reference="its rounding decides between π and -π",
        )
    yield Case(
        "phase_without_a_spectrum",
        "Any other atan2 means what the file spells out.",
        f"(float[3] re, float[3] im) => (float[3] y) <{CONSTANTS}> {{ {ATAN2} }}",
        [Run([-1, -1, 1], [0, 1, 0], want=[[-np.pi, 0.75 * np.pi, 0]])],
    )


if __name__ == "__main__":
    main(cases, after_fused_conv, causal_masks, phases)
