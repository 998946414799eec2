"""Cases in which a result must not feel the inputs that it does not read, nor pay for them."""

from collections.abc import Iterator

import numpy as np
from casekit import Case, Run, main

SPREADS = "it multiplies zeros by all inputs"


def noise(*shape: int, scale: float = 1) -> np.ndarray:
    return np.random.default_rng(sum(shape)).standard_normal(shape, np.float32) * np.float32(scale)


def with_stray(array: np.ndarray, place: tuple, number: float) -> np.ndarray:
    array = array.copy()
    array[place] = number
    return array


def scaled_weights(model, _) -> None:
    """Results then have about the size of the inputs."""
    weights = model.graph.initializer[0]
    weights.raw_data = (np.frombuffer(weights.raw_data, np.float32) / np.float32(20)).tobytes()


def convolutions() -> Iterator[Case]:
    image = noise(1, 32, 16, 16)
    yield Case(
        "conv_beside_strays",
        "Winograd's tiles hold a NaN, a no-data pixel, a large one, and windows of zeros.",
        """(float[1,32,16,16] x) => (float[1,32,16,16] y, bool[1,32,16,16] is_zero)
        <float[32,32,3,3] w, float zero = {0}> { y = Conv<pads = [1, 1, 1, 1]>(x, w)  is_zero = Equal(y, zero) }""",
        [Run(with_stray(image, np.s_[0, 3, 5, 6], number)) for number in (np.nan, -3.4e38, 1e5)]
        + [Run(with_stray(image, np.s_[..., 5:, 3:], 0))],
        edit=scaled_weights,
    )
    yield Case(
        "masked_conv_before_padding",
        "Weights of zero hide the next row, as in an autoregressive model of images.",
        """(float[1,32,16,16] x) => (float[1,32,9,16] y)
        <float[32,32,3,3] w, float[3,1] mask = {1, 1, 0}, int64[1] start = {0}, int64[1] end = {9},
         int64[1] axis = {2}> {
            masked = Mul(w, mask)  all = Conv<pads = [1, 1, 1, 1]>(x, masked)  y = Slice(all, start, end, axis)
        }""",
        [Run(with_stray(image, np.s_[..., 9:, :], 1e9))],
        edit=scaled_weights,
    )
    yield Case(
        "causal_conv_before_padding",
        "What follows a signal reaches none of its results.",
        """(float[1,32,128] x) => (float[1,32,101] y)
        <float[32,32,4] w, int64[1] start = {0}, int64[1] end = {101}, int64[1] axis = {2}> {
            all = Conv<pads = [3, 0]>(x, w)  y = Slice(all, start, end, axis)
        }""",
        [Run(with_stray(noise(1, 32, 128), np.s_[..., 101:], number)) for number in (1e6, np.nan)],
        edit=scaled_weights,
    )
    for name, kernel, options in (
        ("uneven_phases", "3,3", "strides = [2, 2]"),
        ("gaps", "2,1", "strides = [3, 2], pads = [1, 0, 0, 0]"),
        ("dilated", "3,4", "strides = [2, 4], dilations = [3, 2], output_padding = [1, 0]"),
    ):
        yield Case(
            f"conv_transpose_{name}",
            "Phases with fewer taps than others do not read the inputs that those do.",
            f"""(float[1,2,5,6] x) => (float[1,3,?,?] y) <float[2,3,{kernel}] w, float[3] b>
            {{ y = ConvTranspose<{options}>(x, w, b) }}""",
            [Run(with_stray(noise(1, 2, 5, 6), np.s_[0, 1, 2, 3], np.nan))],
        )


def samplers() -> Iterator[Case]:
    yield Case(
        "resize_antialiased",
        "The filter covers three pixels here and four there.",
        """(float[1,1,1,100] x) => (float[1,1,1,60] y) <int64[4] sizes = {1, 1, 1, 60}>
        { y = Resize<mode = "linear", antialias = 1>(x, , , sizes) }""",
        [Run(with_stray(noise(1, 1, 1, 100), np.s_[..., 7::11], np.nan))],
        opset=18,
        skip_reference=SPREADS,
    )
    yield Case(
        "roi_pool_outside",
        "A bin outside the image is zero, whatever the first pixel is.",
        """(float[1,2,8,8] x) => (float[1,2,2,2] y) <float[1,5] regions = {0, 5, 5, 13, 13}>
        { y = MaxRoiPool<pooled_shape = [2, 2]>(x, regions) }""",
        [Run(with_stray(noise(1, 2, 8, 8), np.s_[..., 0, :], np.nan))],
        skip_reference="it lacks the operator",
    )


def gathers() -> Iterator[Case]:
    yield Case(
        "gather_from_a_slice",
        "Few rows, slices and elements of a view with gaps.",
        """(float[60,6,9] x, int64[2] rows, int64[2,2] pairs, int64[2,1,3] places)
        => (float[2,4,7] a, float[2,7] b, float[2,1,3] c)
        <int64[2] starts = {1, 2}, int64[2] ends = {5, 9}, int64[2] axes = {1, 2}> {
            view = Slice(x, starts, ends, axes)
            a = Gather(view, rows)  b = GatherND(view, pairs)  c = GatherElements(view, places)
        }""",
        [Run(None, [59, -58], [[3, 3], [-1, 0]], [[[0, 59, 7]], [[-1, 2, 2]]])],
        skip_reference="its GatherElements needs indices as large as the data",
    )
    for name, options, scales in (
        ("per_tensor", "axis = 0", ""),
        ("per_row", "axis = 0", "[70]"),
        ("per_column", "axis = 1", "[8]"),
        ("blocks_across", "axis = 1, block_size = 4", "[70,2]"),
        ("blocks_down", "axis = 0, block_size = 16", "[5,8]"),
    ):
        branch = f"""() => (float[3,8] rows) {{
            table = DequantizeLinear<{options}>(codes, scale, zero)  rows = Gather(table, ids)
        }}"""
        yield Case(
            f"dequantized_rows_{name}",
            "Both branches gather from one quantised table.",
            f"""(bool flag, int64[3] ids) => (float[3,8] y) <uint8[70,8] codes, float{scales} scale, uint8{scales} zero>
            {{ y = If<then_branch = first {branch}, else_branch = second {branch}>(flag) }}""",
            [Run(True, [69, 0, -30]), Run(False, [17, 17, 15])],
            opset=21,
            ir_version=10,
        )


if __name__ == "__main__":
    main(convolutions, samplers, gathers)
