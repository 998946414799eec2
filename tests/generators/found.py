"""Cases for the faults that random graphs and real models brought to light, and for where ONNX Runtime has one."""

from collections.abc import Iterator

import numpy as np
from casekit import Case, Run, main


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
        "pool_without_a_window",
        "The spec's formula gives no window where the first one misses by up to a stride.",
        """(float[2,3,2] x) => (float[2,3,0] y, float[2,3,0] z) {
            y = MaxPool<kernel_shape = [3]>(x)
            z = AveragePool<kernel_shape = [3], strides = [2]>(x)
        }""",
        [Run(want=[np.zeros((2, 3, 0))] * 2)],
        skip_runtime="it rounds the number of strides towards zero",
        skip_reference="it fails on an empty output",
        skip_checker="shape inference rounds towards zero too",
    )
    yield Case(
        "integer_product_overflows",
        "A product of integers wraps around, in a debug build too.",
        "(int64[70,2] x) => (int64[1,2] y) { y = ReduceProd<axes = [0]>(x) }",
        [Run([[3, -1]] * 70, want=[[[(3**70 + 2**63) % 2**64 - 2**63, 1]]])],
        skip_runtime="the spec leaves an overflow open; this is NumPy's result",
    )
    yield Case(
        "conv_transpose_same_stride_beyond_kernel",
        "SAME padding makes the output the input times the stride, even where the kernel is shorter than that.",
        """(float[1,1,2] x) => (float[1,1,4] y) <float[1,1,1] w = {2}> {
            y = ConvTranspose<auto_pad = "SAME_LOWER", strides = [2]>(x, w)
        }""",
        [Run([[[1, 3]]], want=[[[[2, 0, 6, 0]]]])],
        skip_runtime="it does not pad outwards",
        skip_checker="shape inference does not pad outwards",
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


if __name__ == "__main__":
    main(cases)
