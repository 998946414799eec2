"""Cases for transposed and deformable convolutions, pools, resizing, sampling, boxes and spectra."""

from collections.abc import Iterator

import numpy as np
from casekit import Case, Run, main

COORDINATES = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
PADDINGS = ["zeros", "border", "reflection"]
LACKING = "the reference evaluator lacks some of these forms"
F64_COORDINATES = "the reference evaluator rounds coordinates differently"


def each(
    name: str, doc: str, inputs: str, output: str, nodes: list[str], *runs: Run, constants: str = "", **options
) -> Case:
    """A graph with one output of the type `output` for each node."""
    outputs = ", ".join(f"{output} y{index}" for index in range(len(nodes)))
    body = "\n".join(f"y{index} = {node}" for index, node in enumerate(nodes))
    graph = f"({inputs}) => ({outputs}) {f'<{constants}>' if constants else ''} {{ {body} }}"
    return Case(name, doc, graph, runs or [Run()], **{"opset": 20, "ir_version": 9, **options})


def convolutions() -> Iterator[Case]:
    yield each(
        "conv_transpose_1d",
        "Kernels that are longer than the stride, shorter, and no multiple of it.",
        "float[N,4,L] x",
        "float[N,?,?]",
        [
            "ConvTranspose<strides = [4], pads = [2, 2]>(x, long, b)",
            "ConvTranspose<strides = [3], pads = [0, 5], output_padding = [2]>(x, long)",
            "ConvTranspose<strides = [5], output_padding = [3]>(x, short, b)",
            "ConvTranspose<strides = [2], dilations = [3], group = 2>(x, short)",
            "ConvTranspose<dilations = [2], pads = [1, 2], group = 4>(x, short)",
        ],
        Run((2, 4, 19)),
        Run((1, 4, 1)),
        Run((0, 4, 3)),
        constants="float[4,3,8] long, float[4,3,3] short, float[3] b",
        skip_reference=LACKING,
    )
    yield each(
        "conv_transpose_2d",
        "Every way to state the padding, with groups.",
        "float[N,4,H,W] x",
        "float[N,6,?,?]",
        [
            f"ConvTranspose<group = 2, strides = [2, 3], {padding}>(x, w, b)"
            for padding in [
                "pads = [1, 0, 2, 3], output_padding = [1, 2], dilations = [2, 1]",
                'auto_pad = "SAME_UPPER"',
                'auto_pad = "SAME_LOWER", output_padding = [1, 0]',
                'auto_pad = "VALID"',
                "output_shape = [10, 10]",
                'output_shape = [10, 10], auto_pad = "SAME_UPPER"',
            ]
        ],
        Run((2, 4, 5, 4)),
        constants="float[4,3,3,4] w, float[6] b",
        opset=10,
        skip_reference=LACKING,
    )
    yield Case(
        "conv_transpose_small_image",
        "Many channels and few pixels, whose products are added into the result.",
        """(float[N,64,2,3] x) => (float[N,64,?,?] y, float[N,64,?,?] z)
        <float[64,1,4,3] a, float[1,64,4,3] c, float[64] b, float small = {0.1}> {
            d = Mul(a, small)  w = Mul(d, c)
            y = ConvTranspose<strides = [2, 2], pads = [1, 0, 2, 1], output_padding = [1, 0]>(x, w, b)
            z = ConvTranspose<strides = [1, 4], dilations = [2, 1], output_padding = [0, 3]>(x, w)
        }""",
        [Run((2, 64, 2, 3))],
        skip_reference=LACKING,
    )
    yield each(
        "conv_transpose_3d",
        "Three strided axes, with the weights as an input.",
        "float[2,4,2,3,2] x, float[4,2,2,3,3] w",
        "float[2,4,?,?,?]",
        ["ConvTranspose<group = 2, strides = [2, 3, 2], pads = [0, 1, 1, 1, 0, 1]>(x, w)"],
        skip_reference=LACKING,
    )
    window = "strides = [2, 1], dilations = [1, 2], pads = [1, 0, 1, 2], group = 2, offset_group = 3"
    yield each(
        "deform_conv",
        "Groups and offset groups that do not line up.",
        "float[2,6,5,6] x, float[2,36,3,6] offset, float[2,18,3,6] mask",
        "float[2,4,3,6]",
        [f"DeformConv<{window}>(x, w, offset, b, mask)", f"DeformConv<{window}>(x, w, offset)"],
        constants="float[4,3,3,2] w, float[4] b",
    )
    yield each(
        "col2im",
        "Overlapping blocks of several channels, with uneven pads.",
        "float[2,12,18] x",
        "float[2,2,5,6]",
        ["Col2Im<strides = [2, 1], dilations = [1, 2], pads = [1, 0, 1, 2]>(x, image, block)"],
        constants="int64[2] image = {5, 6}, int64[2] block = {3, 2}",
    )


def pools() -> Iterator[Case]:
    yield each(
        "lp_pool",
        "Negative elements under an odd order, and windows that overhang.",
        "float[2,3,7,6] x",
        "float[2,3,?,?]",
        [
            "LpPool<kernel_shape = [3, 2], p = 1, strides = [2, 3], pads = [1, 0, 2, 1]>(x)",
            "LpPool<kernel_shape = [2, 2], p = 3, strides = [2, 2], dilations = [1, 2], ceil_mode = 1>(x)",
            "GlobalLpPool(x)",
            "GlobalLpPool<p = 5>(x)",
        ],
        skip_reference=LACKING,
    )
    yield Case(
        "max_unpool",
        "Undoes overlapping pools. With a stated shape, indices count through that shape.",
        """(float[2,3,7,7] x) => (float[2,3,7,7] y, float[2,3,7,7] z) {
            overlapping, i = MaxPool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]>(x)
            y = MaxUnpool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]>(overlapping, i)
            cropped, j = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)
            shape = Shape(x)
            z = MaxUnpool<kernel_shape = [2, 2], strides = [2, 2]>(cropped, j, shape)
        }""",
        skip_reference=LACKING,
    )


def resize(inputs: str, **attributes) -> str:
    names = {"coordinates": "coordinate_transformation_mode"}
    listed = ", ".join(f"{names.get(name, name)} = {value!r}" for name, value in attributes.items())
    return f"Resize<{listed}>({inputs})".replace("'", '"')


def resizes() -> Iterator[Case]:
    by_sizes, by_scales = 'x, "", "", sizes', 'x, "", scales'
    yield each(
        "resize_nearest",
        "Sizes at which the pixel depends on how coordinates round.",
        "float[H,W] x, int64[2] sizes",
        "float[?,?]",
        [resize(by_sizes, coordinates=mode, nearest_mode=rounding) for mode in COORDINATES for rounding in ROUNDINGS],
        *[Run(a, list(b)) for a, b in [((20, 6), (6, 20)), ((14, 26), (46, 22)), ((3, 2), (1, 41))]],
        skip_reference=F64_COORDINATES,
    )
    for mode in ["linear", "cubic"]:
        yield each(
            f"resize_{mode}",
            "Scales that give no whole size, on few channels and on many.",
            "float[1,C,H,W] x, float[4] scales",
            "float[1,C,?,?]",
            [resize(by_scales, mode=mode, coordinates=coordinates) for coordinates in COORDINATES],
            Run((1, 8, 4, 5), [1, 1, 1.7, 0.7]),
            Run((1, 2, 3, 10), [1, 1, 0.4, 0.7]),
            skip_reference=F64_COORDINATES,
        )
    yield each(
        "resize_antialias",
        "One axis shrinks and one grows.",
        "float[1,2,17,4] x",
        "float[1,2,5,6]",
        [
            resize(by_sizes, mode=mode, antialias=1, exclude_outside=exclude, axes=[3, 2])
            for mode in ["linear", "cubic"]
            for exclude in [0, 1]
        ],
        constants="int64[2] sizes = {6, 5}",
    )
    yield each(
        "resize_volume",
        "Three axes, and an empty batch.",
        "float[N,2,3,4,3] x",
        "float[N,2,6,2,4]",
        [resize(by_scales, mode=mode) for mode in ["nearest", "linear"]],
        Run((1, 2, 3, 4, 3)),
        Run((0, 2, 3, 4, 3)),
        constants="float[5] scales = {1, 1, 2, 0.5, 1.5}",
    )
    yield each(
        "resize_crop",
        "A region that reaches beyond the input.",
        "float[1,2,6,7] x",
        "float[1,2,8,5]",
        [
            resize('x, roi, "", sizes', mode=mode, coordinates="tf_crop_and_resize", extrapolation_value=9.0)
            for mode in ["nearest", "linear", "cubic"]
        ],
        constants="float[8] roi = {0, 0, -0.2, 0.33, 1, 1, 0.93, 1.2}, int64[4] sizes = {1, 2, 8, 5}",
    )
    yield each(
        "resize_integers",
        "Linear interpolation drops the fraction.",
        "uint8[1,2,6,7] x",
        "uint8[1,2,12,14]",
        [resize(by_scales, mode=mode) for mode in ["nearest", "linear"]],
        constants="float[4] scales = {1, 1, 2, 2}",
        skip_reference="the reference evaluator rounds",
    )
    yield each(
        "resize_opset11",
        "Empty tensors stand for inputs that are left out.",
        "float[1,2,6,7] x",
        "float[1,2,9,4]",
        [resize("x, none, none, sizes", coordinates=mode) for mode in ["tf_half_pixel_for_nn", "half_pixel"]],
        constants="float[0] none = {}, int64[4] sizes = {1, 2, 9, 4}",
        opset=11,
        skip_reference=LACKING,
    )
    for name, opset, node, scales in [
        ("resize_opset10", 10, 'Resize<mode = "{}">(x, scales)', "float[4] scales = {1, 1, 0.6, 1.7}"),
        ("upsample_opset9", 9, 'Upsample<mode = "{}">(x, scales)', "float[4] scales = {1, 1, 2, 1.7}"),
        ("upsample_opset7", 7, 'Upsample<mode = "{}", scales = [1.0, 1.0, 2.5, 2.0]>(x)', ""),
    ]:
        yield each(
            name,
            "Coordinates are asymmetric, and the nearest pixel rounds up only on an axis that shrinks.",
            "float[1,2,6,7] x",
            "float[1,2,?,?]",
            [node.format(mode) for mode in ["nearest", "linear"]],
            constants=scales,
            opset=opset,
            skip_reference=LACKING,
        )


def grid_samples(*modes: str) -> list[str]:
    return [
        f'GridSample<mode = "{mode}", padding_mode = "{padding}", align_corners = {align}>(x, grid)'
        for mode in modes
        for padding in PADDINGS
        for align in [0, 1]
    ]


def samples() -> Iterator[Case]:
    yield each(
        "grid_sample_opset16",
        "Every mode under its old name, with many points outside.",
        "float[2,2,4,5] x, float[2,5,7,2] grid",
        "float[2,2,5,7]",
        grid_samples("bilinear", "nearest", "bicubic"),
        opset=16,
        skip_reference="for cubic interpolation, the reference evaluator moves points onto the border first",
    )
    yield each(
        "grid_sample_volume",
        "Three axes.",
        "float[2,2,3,2,4] x, float[2,2,3,2,3] grid",
        "float[2,2,2,3,2]",
        grid_samples("linear"),
    )
    yield each(
        "affine_grid",
        "Sizes that are known only at run time.",
        "float[2,2,3] theta, int64[4] size",
        "float[2,?,?,2]",
        [f"AffineGrid<align_corners = {align}>(theta, size)" for align in [0, 1]],
        Run(None, [2, 3, 5, 7]),
        Run(None, [2, 3, 1, 4]),
        skip_reference="the reference evaluator divides by zero on an axis of size one",
    )
    regions = [[1.2, 0.4, 13.1, 9.7], [-6, -5, 4.3, 3.1], [9.5, 7.5, 25, 19], [4, 4, 4, 4], [8, 6, 3, 2]]
    for opset in [10, 16]:
        yield each(
            f"roi_align_opset{opset}",
            "Regions that are partly outside, empty and reversed, and none at all.",
            "float[2,3,6,8] x, float[R,4] rois, int64[R] images",
            "float[R,3,2,3]",
            [
                f"""RoiAlign<mode = "{mode}", sampling_ratio = {ratio}, output_height = 2, output_width = 3,
                    spatial_scale = 0.5>(x, rois, images)"""
                for mode in ["avg", "max"]
                for ratio in [0, 2]
            ],
            Run(None, regions, [1, 0, 1, 0, 1]),
            Run(None, (0, 4), (0,)),
            opset=opset,
            skip_reference=LACKING,
        )
    yield each(
        "max_roi_pool",
        "Bins that are uneven, and outside.",
        "float[2,3,6,8] x, float[5,5] rois",
        "float[5,3,2,3]",
        [f"MaxRoiPool<pooled_shape = [2, 3], spatial_scale = {scale}>(x, rois)" for scale in [0.5, 1.0]],
        Run(None, [[index % 2, *region] for index, region in enumerate(regions)]),
        skip_reference=LACKING,
    )
    yield each(
        "non_max_suppression",
        "Tied scores, boxes of negative size, and settings that are left out.",
        "float[2,B,4] boxes, float[2,3,B] scores",
        "int64[?,3]",
        [
            "NonMaxSuppression(boxes, scores, most, iou, least)",
            "NonMaxSuppression<center_point_box = 1>(boxes, scores, most, iou)",
            "NonMaxSuppression(boxes, scores, most)",
            "NonMaxSuppression(boxes, scores)",
        ],
        Run((2, 20, 4), np.arange(120).reshape(2, 3, 20) * 7 % 5),
        Run((2, 0, 4), (2, 3, 0)),
        constants="int64[1] most = {9}, float[1] iou = {0.1}, float[1] least = {1}",
    )


def halves() -> Iterator[Case]:
    yield each(
        "float16",
        "Each operator gives back its input's type.",
        "float16[1,2,6,7] x, float16[1,5,8,2] grid",
        "float16[1,2,?,?]",
        [
            "ConvTranspose<strides = [2, 2]>(x, w, b)",
            "LpPool<kernel_shape = [2, 2]>(x)",
            resize('x, "", scales', mode="cubic"),
            "GridSample(x, grid)",
        ],
        constants="float16[2,2,3,3] w, float16[2] b, float[4] scales = {1, 1, 2, 1.5}",
        skip_reference="the reference evaluator rounds after each step",
    )


def spectra() -> Iterator[Case]:
    # ONNX Runtime's transforms are less exact than their type, so these compute in double and compare as float.
    yield Case(
        "dft_complex",
        "Lengths that are short, prime, a power of two, and twice a prime.",
        """(double[2,L,2] x) => (float[2,L,2] y, float[2,L,2] z) {
            forward = DFT(x)
            inverse = DFT<inverse = 1>(x)
            y = Cast<to = 1>(forward)
            z = Cast<to = 1>(inverse)
        }""",
        [Run((2, length, 2)) for length in [1, 7, 67, 128, 134]],
        opset=17,
    )
    yield Case(
        "dft_onesided",
        "Odd and even lengths that cut the signal off or fill it up, on the first axis.",
        """(double[9,3,1] x, double[B,3,2] bins, int64 length) => (float[?,3,2] y, float[?,3,1] z) <int64 axis = {-3}> {
            forward = DFT<onesided = 1>(x, length, axis)
            inverse = DFT<onesided = 1, inverse = 1>(bins, length, axis)
            y = Cast<to = 1>(forward)
            z = Cast<to = 1>(inverse)
        }""",
        [Run(None, (length // 2 + 1, 3, 2), length) for length in [6, 17, 70]],
        opset=20,
    )
    yield each(
        "stft",
        "Real and complex signals, with a tail that fills no frame.",
        "float[2,45,1] x, float[2,45,2] z",
        "float[2,?,?,2]",
        [
            "STFT(x, step, window, length)",
            "STFT<onesided = 0>(x, step, window)",
            'STFT<onesided = 0>(z, step, "", length)',
        ],
        constants="int32 step = {5}, int32 length = {8}, float[8] window",
    )
    yield each(
        "windows",
        "The shortest symmetric window, and a long one.",
        "int32 size",
        "float[?]",
        [
            f"{name}Window<periodic = {periodic}>(size)"
            for name in ["Hann", "Hamming", "Blackman"]
            for periodic in [0, 1]
        ],
        Run(2),
        Run(67),
    )
    yield each(
        "mel_weight_matrix",
        "Filters that are narrower than a bin, and wider.",
        "int64 filters, int64 length, int64 rate, float low, float high",
        "float[?,?]",
        ["MelWeightMatrix(filters, length, rate, low, high)"],
        Run(20, 100, 16000, 0, 8000),
        Run(5, 63, 22050, 300, 7600),
    )


if __name__ == "__main__":
    main(convolutions, pools, resizes, samples, halves, spectra)
