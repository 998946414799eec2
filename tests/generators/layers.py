"""Cases for what lies between a model's convolutions: formulas, norms, padding, resizing and recurrent layers."""

from collections.abc import Iterator

import numpy as np
from casekit import Case, Run, main

# A first convolution, so that what follows meets channels-last memory.
IMAGE, FILTERS, CONV = "float[N,3,7,9] x", "float[12,3,1,1] w", "c = Conv(x, w)"
BATCHES = [Run((2, 3, 7, 9)), Run((1, 3, 7, 9))]


def after_conv(name: str, doc: str, outputs: str, constants: str, nodes: str, opset: int = 16) -> Case:
    graph = f"({IMAGE}) => ({outputs}) <{', '.join(filter(None, [FILTERS, constants]))}> {{ {CONV}  {nodes} }}"
    return Case(name, doc, graph, BATCHES, opset=opset, ir_version=10)


def formulas() -> Iterator[Case]:
    yield after_conv(
        "formula_broadcasts",
        "One formula over scalars, channels, columns and another layout. The steps on the gate alone run first.",
        "float[N,12,7,9] y",
        "float k = {0.3}, float[12,1,1] slope, float[9] column, float[1,12,7,9] planar",
        """pooled = GlobalAveragePool(c)  scaled = Mul(pooled, k)  gate = Sigmoid(scaled)
        a = Mul(c, gate)  b = PRelu(a, slope)  d = Max(b, column)  e = Sub(planar, d)  f = Min(e, c)  y = Neg(f)""",
    )
    yield Case(
        "formula_conditions",
        "Comparisons inside a formula, booleans from outside, and a comparison that is an output too.",
        """(float[9,11] x, float[11] z, bool[9,1] mask) => (float[9,11] y, bool[9,11] low) <float k = {0.5}> {
            high = Greater(x, z)  a = Where(high, x, k)  low = LessOrEqual(a, k)  b = Where(low, z, a)
            same = GreaterOrEqual(b, x)  c = Where(same, b, z)  y = Where(mask, c, x)
        }""",
    )
    yield Case(
        "formula_functions",
        "More steps than one formula takes, with an inner value that is an output, and an unusual activation.",
        """(float[9,11] x) => (float[9,11] y, float[9,11] d) <float p = {0.3}, float two = {2}, float four = {4}> {
            a = Abs(x)  b = Pow(a, p)  s = Sin(x)  t = Pow(s, two)  d = Add(b, t)  e = Sqrt(d)  f = Log(e)  g = Cos(f)
            h = Exp(g)  i = Reciprocal(h)  j = Erf(i)  k = Floor(x)  l = Ceil(x)  m = Round(x)  n = Mul(k, l)
            o = Div(m, four)  q = Add(n, o)  r = Elu(q)  u = Pow(j, four)  v = Softsign(r)  y = Add(u, v)
        }""",
    )
    yield Case(
        "formula_keeps_its_inputs",
        "A formula works in place only on a value that nothing else reads. Axes of size one still broadcast.",
        """(float[N,70] x, float[1,1,1] z) => (float[1,N,70] y, float[N,70] a) {
            a = Exp(x)  b = Mul(a, a)  c = Add(b, a)  y = Sub(c, z)
        }""",
        [Run((3, 70)), Run((0, 70))],
    )


def activations() -> Iterator[Case]:
    for name, top in ("fused", 6), ("other_bound", 5):
        yield after_conv(
            f"hard_swish_by_clip_{name}",
            "Hard-swish, as PaddlePaddle spells it, fuses only with its own constants.",
            "float[N,12,7,9] y",
            f"float zero = {{0}}, float three = {{3}}, float six = {{6}}, float top = {{{top}}}",
            "a = Add(c, three)  gate = Clip(a, zero, top)  b = Mul(c, gate)  y = Div(b, six)",
        )
    yield after_conv(
        "one_sided_clips",
        "A Clip becomes an activation if it has no other bounds than constants.",
        "float[N,12,7,9] y",
        "float low = {-0.5}, float high = {0.7}",
        "a = Clip(c, low)  b = Clip(a, , high)  mean = ReduceMean<keepdims = 0>(b)  y = Clip(b, mean, high)",
    )
    for name, factor in ("fused", "c"), ("other_factor", "soft"):
        yield after_conv(
            f"mish_{name}",
            "Mish fuses only if the gate multiplies its own operand.",
            "float[N,12,7,9] y",
            "",
            f"soft = Softplus(c)  gate = Tanh(soft)  y = Mul({factor}, gate)",
        )


def norms() -> Iterator[Case]:
    for name, groups in ("fused", 4), ("splits_a_channel", 7):
        yield after_conv(
            f"spelled_group_norm_{name}",
            "PyTorch's group norm fuses only if the groups are whole channels.",
            "float[N,12,7,9] y",
            f"int64[3] grouped = {{0, {groups}, -1}}, float[{groups}] scale, float[{groups}] bias, float[12,1,1] gain",
            """a = Reshape(c, grouped)  b = InstanceNormalization(a, scale, bias)  shape = Shape(c)
            d = Reshape(b, shape)  e = Mul(d, gain)  y = Relu(e)""",
        )
    for name, like in ("any_size", "x"), ("turned", "turned"):
        yield Case(
            f"spelled_group_norm_{name}",
            "It fuses whatever the size of the images, but only if they get their own shape back.",
            """(float[N,12,H,W] x) => (float[N,12,?,?] y) <int64[3] grouped = {0, 4, -1}, float[4] scale, float[4] bias>
            { a = Reshape(x, grouped)  b = InstanceNormalization(a, scale, bias)
              turned = Transpose<perm = [0, 1, 3, 2]>(x)"""
            f"  shape = Shape({like})  y = Reshape(b, shape) }}",
            [Run((2, 12, 7, 9)), Run((1, 12, 3, 2))],
        )
    yield after_conv(
        "channel_norms_join_formulas",
        "Each norm's arithmetic joins the activation after it.",
        "float[N,12,7,9] y",
        "float[12] scale, float[12] bias, float[12] mean, float[12] root",
        """a = InstanceNormalization(c, scale, bias)  b = LeakyRelu(a)
        d = GroupNormalization<num_groups = 3>(b, scale, bias)  e = Tanh(d)
        variance = Exp(root)  f = BatchNormalization(e, scale, bias, mean, variance)  y = Relu(f)""",
        opset=21,
    )


def scaled_filters() -> Iterator[Case]:
    for name, shape, more in (
        ("channels", "[12,1,1]", ""),
        ("one_number", "[1]", ""),
        ("columns", "[9]", ""),
        ("batch", "[2,1,1,1]", ""),
        ("inner_output", "[1,12,1,1]", ", float[N,12,7,9] c"),
    ):
        yield after_conv(
            f"scaled_filters_{name}",
            "A factor or an addend joins the weights only if it is the same all over a channel.",
            f"float[?,12,7,9] y {more}",
            f"float{shape} factor, float{shape} shift, float[12] scale, float[12] root",
            """a = Mul(factor, c)  b = Add(a, shift)  variance = Exp(root)
            d = BatchNormalization(b, scale, root, scale, variance)  e = Mul(d, shift)  y = Relu(e)""",
        )


def padding() -> Iterator[Case]:
    for name, pads, filler, mode, attributes in (
        ("fused", "0, 0, 0, 1, 0, 0, 2, 1", 0, "constant", "pads = [1, 0, 0, 1]"),
        ("fused_valid", "0, 0, 0, 0, 0, 0, 1, 1", 0, "constant", 'auto_pad = "VALID"'),
        ("same", "0, 0, 0, 0, 0, 0, 1, 1", 0, "constant", 'auto_pad = "SAME_UPPER"'),
        ("other_filler", "0, 0, 1, 1, 0, 0, 1, 1", 1, "constant", "group = 1"),
        ("reflects", "0, 0, 1, 2, 0, 0, 2, 1", 0, "reflect", "group = 1"),
        ("pads_batch", "1, 0, 1, 1, 0, 0, 1, 1", 0, "constant", "group = 1"),
    ):
        yield after_conv(
            f"padded_conv_{name}",
            "A Pad joins the convolution after it only if it puts zeros around the spatial axes.",
            "float[?,2,?,?] y",
            f"int64[8] pads = {{{pads}}}, float filler = {{{filler}}}, float[2,12,2,2] v",
            f'p = Pad<mode = "{mode}">(c, pads, filler)  y = Conv<strides = [2, 2], {attributes}>(p, v)',
        )


def bands() -> Iterator[Case]:
    tail = "m = ReduceMean<axes = [1]>(d)  y = MaxPool<kernel_shape = [4, 4], strides = [4, 4]>(m)"
    for name, first, between in (
        ("fused", "group = 1", "Relu(c)"),
        ("strided", "strides = [1, 2]", "Relu(c)"),
        ("padded", "pads = [1, 0, 0, 0]", "Relu(c)"),
        ("addend", "group = 1", "Add(c, x)"),
        ("unusual_activation", "group = 1", "Softsign(c)"),
    ):
        yield Case(
            f"conv_pair_{name}",
            "A large image between two convolutions is made in bands only if the first takes each pixel alone.",
            f"""(float[N,1,H,W] x) => (float[N,1,?,?] y) <float[96,1,1,1] w, float[96] b, float[96,1,3,3] v> {{
                c = Conv<{first}>(x, w, b)  a = {between}
                d = Conv<group = 96, pads = [1, 1, 1, 1], strides = [2, 1]>(a, v, b)  {tail}
            }}""",
            [Run((1, 1, 41, 36)), Run((2, 1, 9, 8))],
        )
    yield Case(
        "planar_bands",
        "A large image with channels first is transposed and padded in bands.",
        f"""(float[1,3,1,220] row, float[1,1,200,1] column) => (float[1,1,?,?] y) <float[2,3,3,3] w> {{
            x = Mul(row, column)  d = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(x, w)  {tail}
        }}""",
    )


def layouts() -> Iterator[Case]:
    yield after_conv(
        "channel_shuffle",
        "A shuffle, a pick of channels and two resizes of channels-last memory.",
        "float[N,3,?,?] near, float[N,12,?,?] linear",
        """int64[5] split = {0, 3, 4, 7, 9}, int64[4] joined = {0, 12, 7, 9}, int64[3] picked = {11, 0, 5},
        float[4] scales = {1, 1, 2, 3}""",
        """a = Reshape(c, split)  b = Transpose<perm = [0, 2, 1, 3, 4]>(a)  d = Reshape(b, joined)
        e = Gather<axis = 1>(d, picked)  near = Resize(e, , scales)  linear = Resize<mode = "linear">(d, , scales)""",
    )
    yield after_conv(
        "stepped_slices",
        "Slices with steps in both directions, as operands of a convolution, a sum and a reduction.",
        "float[N,2,3,5] y, float[N,12,3,9] z, float[N,1,3,9] sums",
        """int64[3] starts = {10, 1, 8}, int64[3] ends = {0, 7, -10}, int64[3] axes = {1, 2, 3},
        int64[3] steps = {-3, 2, -2}, int64[1] one = {1}, int64[1] two = {2}, int64[1] end = {7}, float[2,4,1,1] v""",
        """a = Slice(c, starts, ends, axes, steps)  y = Conv(a, v)
        b = Slice(c, one, end, two, two)  z = Add(b, b)  sums = ReduceSum(b, one)""",
    )
    yield after_conv(
        "channels_last_extremes",
        "Extremes and their positions, along the innermost axis and along others, with ties.",
        "int64[N,1,7,9] channel, int64[N,12,9] row, float[N,12,1,1] most, float[N,1,7,1] least",
        "",
        """r = Relu(c)  channel = ArgMax<axis = 1>(r)  row = ArgMin<axis = 2, keepdims = 0>(r)
        most = ReduceMax<axes = [2, 3]>(c)  least = ReduceMin<axes = [1, 3]>(c)""",
    )


def volumes() -> Iterator[Case]:
    yield Case(
        "conv_volumes",
        "Three axes, with groups, a stride, a dilation and uneven padding, and then with enough channels for Winograd.",
        """(float[N,4,7,6,9] x) => (float[N,16,4,6,9] y)
            <float[16,2,2,3,1] w, float[16] b, float[16,16,3,3,3] v, float small = {0.05}> {
            c = Conv<group = 2, strides = [2, 1, 1], dilations = [3, 1, 1], pads = [1, 1, 0, 2, 1, 0]>(x, w, b)
            r = Relu(c)  u = Mul(v, small)  d = Conv<pads = [1, 1, 1, 1, 1, 1]>(r, u)  y = Add(d, r)
        }""",
        [Run((batch, 4, 7, 6, 9)) for batch in (1, 2)],
    )


def recurrent() -> Iterator[Case]:
    for name, operator, gates, more in (
        ("lstm", "LSTM", 4, ""),
        ("gru", "GRU", 3, ""),
        ("gru_linear_before_reset", "GRU", 3, ", linear_before_reset = 1"),
    ):
        cell = operator == "LSTM"
        yield Case(
            f"usual_{name}",
            "A layer without rare options, in both directions, over sequences of several lengths.",
            f"""(float[4,3,2] x, int32[3] lengths, float[2,3,5] h0)
            => (float[4,2,3,5] y, float[2,3,5] h {", float[2,3,5] c" * cell})
            <float[2,{5 * gates},2] w, float[2,{5 * gates},5] r, float[2,{10 * gates}] b> {{
                y, h {", c" * cell} = {operator}<hidden_size = 5, direction = "bidirectional" {more}>(
                    x, w, r, b, lengths, h0)
            }}""",
            [Run(None, np.array(lengths)) for lengths in ([4, 4, 4], [2, 0, 4])],
            skip_reference="the reference evaluator lacks directions and lengths",
        )


def video() -> Iterator[Case]:
    space, time = "pads = [0, 1, 1, 0, 1, 1]", "pads = [1, 0, 0, 1, 0, 0]"
    yield Case(
        "video_space_then_time",
        "Windows over frames or over time alone, and one that also skips frames.",
        f"""(float[2,3,4,5,6] x) => (float[2,4,4,5,6] y, float[2,4,2,5,6] mean, float[2,4,2,5,6] skipping)
        <float[4,3,1,3,3] w, float[4,4,3,1,1] v, float[4] b> {{
            frames = Conv<{space}>(x, w, b)  times = Conv<{time}>(frames, v, b)  sum = Add(times, frames)
            active = Relu(sum)  y = MaxPool<kernel_shape = [1, 3, 3], {space}>(active)
            mean = AveragePool<kernel_shape = [3, 1, 1], strides = [2, 1, 1], {time}>(active)
            skipping = Conv<{space}, strides = [2, 1, 1]>(x, w)
        }}""",
        skip_reference="its MaxPool fails on these pads",
    )
    yield Case(
        "video_of_bytes",
        "The same windows on bytes.",
        f"""(uint8[2,3,4,5,6] x) => (int32[2,4,4,5,6] frames, int32[2,4,4,5,6] times, uint8[2,3,4,5,6] greatest)
        <uint8[4,3,1,3,3] w, uint8[4,3,3,1,1] v, uint8 z = {{7}}> {{
            frames = ConvInteger<{space}>(x, w, z)  times = ConvInteger<{time}>(x, v, z)
            greatest = MaxPool<kernel_shape = [3, 1, 1], {time}>(x)
        }}""",
        skip_reference="its MaxPool fails on these pads",
    )


if __name__ == "__main__":
    main(formulas, activations, norms, scaled_filters, padding, bands, layouts, volumes, video, recurrent)
