"""Cases for the optimisations and the tuned path: each fusion, its near misses, and sizes beyond the host's."""

from collections.abc import Iterator

import numpy as np
from casekit import Case, Run, main

LAYER_NORM = """
    mean = ReduceMean<axes = [{axis}]>(x)
    centred = Sub(x, mean)
    squared = Pow(centred, two)
    variance = ReduceMean<axes = [{axis}]>(squared)
    padded = Add(variance, epsilon)
    deviation = Sqrt(padded)
    unit = Div(centred, deviation)
    scaled = Mul(unit, scale)
    y = Add(scaled, bias)"""

GELU = """
    scaled = Div(x, root)
    e = Erf(scaled)
    gate = Add(e, one)
    twice = Mul(x, gate)
    y = Mul(twice, half)"""


def norms() -> Iterator[Case]:
    for name, axis, more in ("fused", -1, ""), ("other_axis", 1, ""), ("inner_output", -1, ", float[N,9,9] centred"):
        yield Case(
            f"layer_norm_{name}",
            "A layer norm fuses only over the last axis, and only if nothing else needs its inner values.",
            f"""(float[N,9,9] x) => (float[N,9,9] y {more})
            <float two = {{2}}, float epsilon = {{0.01}}, float[9] scale, float[9] bias>
            {{ {LAYER_NORM.format(axis=axis)} }}""",
            [Run((2, 9, 9))],
        )
    for name, axis, inverse, scale in (
        ("reciprocal", -1, "Reciprocal(root)", "9"),
        ("quotient", 2, "Div(one, root)", "9"),
        ("other_axis", 1, "Reciprocal(root)", "9"),
        ("other_numerator", -1, "Div(two, root)", "9"),
        ("column_of_scales", -1, "Reciprocal(root)", "9,1"),
    ):
        yield Case(
            f"rms_norm_{name}",
            "An RMS norm fuses only over the last axis, and only with a row of scales.",
            f"""(float[N,9,9] x) => (float[N,9,9] y)
            <float one = {{1}}, float two = {{2}}, float epsilon = {{0.01}}, float[{scale}] scale> {{
                squared = Pow(x, two)  mean = ReduceMean<axes = [{axis}]>(squared)  padded = Add(mean, epsilon)
                root = Sqrt(padded)  inverse = {inverse}  unit = Mul(x, inverse)  y = Mul(scale, unit)
            }}""",
            [Run((2, 9, 9))],
        )
    yield Case(
        "rms_norm_narrowed",
        "A model in 16 bits normalises in 32.",
        """(float[9,9] x) => (float16[9,9] y) <float epsilon = {0.01}, float16[9] scale> {
            squared = Mul(x, x)  mean = ReduceMean<axes = [-1]>(squared)  padded = Add(mean, epsilon)
            root = Sqrt(padded)  unit = Div(x, root)  narrow = Cast<to = 10>(unit)  y = Mul(narrow, scale)
        }""",
    )


def activations() -> Iterator[Case]:
    for name, root, output in (
        ("fused", "float root = {1.4142135}", "float[70]"),
        ("other_constant", "float root = {1.4}", "float[70]"),
        ("constant_adds_axis", "float[1,1] root = {1.4142135}", "float[1,70]"),
    ):
        yield Case(
            f"gelu_{name}",
            "GELU fuses only with its own constants, and only if they leave the shape alone.",
            f"(float[70] x) => ({output} y) <{root}, float one = {{1}}, float half = {{0.5}}> {{ {GELU} }}",
        )
    yield Case(
        "gated_activations",
        "SiLU, hard-swish and ReLU6 join the product before them.",
        """(float[9,8] x) => (float[9,8] y) <float[8,8] w, float low = {0}, float high = {6}> {
            a = MatMul(x, w)  s = Sigmoid(a)  silu = Mul(s, a)
            b = MatMul(silu, w)  h = HardSigmoid<alpha = 0.16666667>(b)  swish = Mul(b, h)
            c = MatMul(swish, w)  y = Clip(c, low, high)
        }""",
    )


def epilogues() -> Iterator[Case]:
    for name, shape in ("bias", (6, 1, 1)), ("row", (6,)), ("residual", (1, 6, 6, 6)), ("larger", (2, 1, 6, 6, 6)):
        axes = ",".join(map(str, np.broadcast_shapes(shape, (1, 6, 6, 6))))
        yield Case(
            f"conv_addend_{name}",
            "An addend is a bias or a residual only if its shape says so.",
            f"""(float[1,2,6,6] x, float{list(shape)} z) => (float[{axes}] y) <float[6,2,3,3] w> {{
                c = Conv<pads = [1, 1, 1, 1]>(x, w)  s = Add(z, c)  y = Relu(s)
            }}""",
        )
    yield Case(
        "product_added_to_itself",
        "A product that is its own addend, an addend after an activation, and a column as addend.",
        """(float[9,9] x, float[9,1] column) => (float[9,9] y) <float[9,9] w> {
            a = MatMul(x, w)  b = Add(a, a)
            c = Gemm<transB = 1>(b, w)  d = Tanh(c)  e = Add(d, x)
            f = MatMul(e, w)  y = Add(f, column)
        }""",
    )


def attention() -> Iterator[Case]:
    mask = np.where(np.arange(7) < np.arange(5)[:, None], 0, -np.inf)
    for name, axis, keys in ("fused", -1, "2,3"), ("shared_keys", -1, "1,1"), ("other_axis", 2, "2,3"):
        yield Case(
            f"attention_{name}",
            "Attention with a mask that hides its first row altogether.",
            f"""(float[2,3,5,4] q, float[{keys},7,4] k, float[{keys},7,6] v, float[5,7] mask) => (float[2,3,5,6] y)
            <float scale = {{0.7}}, float zero = {{0}}> {{
                kt = Transpose<perm = [0, 1, 3, 2]>(k)
                qs = Mul(q, scale)  ks = Div(kt, scale)  scores = MatMul(qs, ks)  masked = Add(scores, mask)
                weights = Softmax<axis = {axis}>(masked)  nan = IsNaN(weights)  kept = Where(nan, zero, weights)
                y = MatMul(kept, v)
            }}""",
            [Run(None, None, None, mask), Run()],
        )
    shown = np.arange(37) < 9 * np.arange(5)[:, None]
    for name, filler, operands, mask_shape in (
        ("hidden", "-3e38", "hidden, filler, scores", "5,37"),
        ("mild", "-2", "shown, scores, filler", "5,37"),
        ("zero", "0", "shown, scores, filler", "5,37"),
        ("adds_items", "-3e38", "shown, scores, filler", "2,1,5,37"),
    ):
        yield Case(
            f"attention_filled_{name}",
            "A filler takes the place of scores, so a row that it fills altogether weighs all values alike.",
            f"""(float[1,2,5,4] q, float[1,2,4,37] kt, float[1,2,37,6] v, bool[{mask_shape}] shown)
            => (float[?,2,5,6] y) <float filler = {{{filler}}}> {{
                hidden = Not(shown)  scores = MatMul(q, kt)  masked = Where({operands})
                weights = Softmax(masked)  y = MatMul(weights, v)
            }}""",
            [Run(None, None, None, shown if mask_shape == "5,37" else None)],
        )


def decoders() -> Iterator[Case]:
    for name, cut, axis, angles in (
        ("fused", 4, 3, "1,1,8,8"),
        ("one_angle_a_row", 4, -1, "8,1"),
        ("angles_add_items", 4, 3, "2,1,8,8"),
        ("unequal_parts", 3, 3, "1,1,8,8"),
        ("other_axis", 4, 2, "1,1,8,8"),
    ):
        yield Case(
            f"rotary_{name}",
            "A rotation fuses only if it swaps the halves of each row, whose angles may differ.",
            f"""(float[1,8,3,8] tokens, float[{angles}] cos, float[{angles}] sin) => (float[?,3,8,8] y)
            <int64[1] start = {{0}}, int64[1] cut = {{{cut}}}, int64[1] end = {{99}}, int64[1] axis = {{{axis}}}> {{
                x = Transpose<perm = [0, 2, 1, 3]>(tokens)
                front = Slice(x, start, cut, axis)  back = Slice(x, cut, end, axis)  negated = Neg(back)
                turned = Concat<axis = {axis}>(negated, front)
                straight = Mul(x, cos)  across = Mul(turned, sin)  y = Add(straight, across)
            }}""",
        )
    for name, axis, repeats, stacked in (
        ("fused", 2, "1,1,3,1,1", "-1,7,4"),
        ("in_turns", 1, "1,3,1,1,1", "-1,7,4"),
        ("rows", 3, "1,1,1,3,1", "-1,7,4"),
        ("other_stack", 2, "1,1,3,1,1", "-1,4,7"),
    ):
        yield Case(
            f"repeated_heads_{name}",
            "Keys and values stay unrepeated only if each head serves neighbouring heads of queries.",
            f"""(float[2,6,S,4] q, float[2,2,7,4] k, float[2,2,7,4] v, float[S,7] mask) => (float[2,6,S,4] y)
            <int64[1] axis = {{{axis}}}, int64[5] repeats = {{{repeats}}}, int64[4] joined = {{2, 6, 7, 4}},
                int64[3] stacked = {{{stacked}}}, int64[4] unstacked = {{2, 6, 4, 7}}> {{
                k5 = Unsqueeze(k, axis)  ks = Expand(k5, repeats)  keys = Reshape(ks, joined)
                v5 = Unsqueeze(v, axis)  vs = Expand(v5, repeats)  values = Reshape(vs, joined)
                stack = Reshape(keys, stacked)  turned = Transpose<perm = [0, 2, 1]>(stack)
                kt = Reshape(turned, unstacked)
                scores = MatMul(q, kt)  masked = Add(scores, mask)  weights = Softmax(masked)
                y = MatMul(weights, values)
            }}""",
            [Run((2, 6, rows, 4), None, None, (rows, 7)) for rows in (1, 5)],
        )


def shapes() -> Iterator[Case]:
    yield Case(
        "reshape_by_another_inputs_shape",
        "Two axes with one name may differ, so the target is no copy of the input's own sizes.",
        """(float[N,M] x, float[N,M] like) => (float[?,?] y) { shape = Shape(like)  y = Reshape(x, shape) }""",
        [Run((6, 20), (10, 12))],
    )
    for name, operator, width in (("sum", "Add", "2, 3"), ("difference", "Sub", "2, -1")):
        yield Case(
            f"reshape_by_a_{name}_of_sizes",
            "A cache is as long as its past and its new rows together.",
            f"""(float[P,6] past, float[N,6] new) => (float[?,2,?] y)
            <int64[1] first = {{0}}, int64[2] rest = {{{width}}}> {{
                cache = Concat<axis = 0>(past, new)
                p = Shape(past)  n = Shape(new)  before = Gather(p, first)  added = Gather(n, first)
                rows = {operator}(before, added)
                shape = Concat<axis = 0>(rows, rest)
                y = Reshape(cache, shape)
            }}""",
            [Run((3, 6), (1, 6)), Run((4, 6), (2, 6))],
        )
    yield Case(
        "channels_last_views",
        "What follows a convolution sees its channels-last memory in ONNX's order.",
        """(float[N,4,9,7] x) => (float[N,?] flat, float[N,10,4,3] pooled, float[N,10,9,7] soft, float[N,9] sums)
        <float[6,2,3,3] w, int64[2] axes = {1, 3}> {
            c = Conv<pads = [1, 1, 1, 1], group = 2>(x, w)
            joined = Concat<axis = 1>(c, x)
            flat = Flatten(joined)
            pooled = MaxPool<kernel_shape = [3, 3], strides = [2, 2]>(joined)
            soft = Softmax<axis = 2>(joined)
            sums = ReduceSum<keepdims = 0>(joined, axes)
        }""",
        [Run((2, 4, 9, 7)), Run((1, 4, 9, 7))],
    )
    yield Case(
        "weights_only_work_is_not_overwritten",
        "A kept result is the operand of an operator that works in place where it can.",
        """(float[9,9] x) => (float[9,9] y) <float[9,9] w> { e = Exp(w)  y = Add(e, x) }""",
        [Run(), Run(), Run()],
    )
    chain = " ".join(f"v{index + 1} = {'Add' if index % 2 else 'Sub'}(v{index}, v{index // 7})" for index in range(250))
    yield Case(
        "long_graph",
        "A graph of several functions, whose values cross from one to the next.",
        f"(int64[3] v0) => (int64[3] v250, int64[3] v17) {{ {chain} }}",
    )


def halves() -> Iterator[Case]:
    gelu = {"root": 1.4142135, "one": 1, "half": 0.5, "two": 2, "epsilon": 0.01}
    # The text syntax wants the bits of a half.
    numbers = ", ".join(f"float16 {name} = {{{np.float16(value).view(np.uint16)}}}" for name, value in gelu.items())
    yield Case(
        "halves_gelu",
        "GELU fuses with its constants as f16 rounds them.",
        f"(float16[9,8] x) => (float16[9,8] y) <{numbers}> {{ {GELU} }}",
    )
    yield Case(
        "halves_layer_norm",
        "Rows of an f16 table are gathered from the file and normalised by the kernels.",
        f"""(int64[N] ids) => (float16[N,9] y) <{numbers}, float16[10,9] table, float16[9] scale, float16[9] bias>
        {{ x = Gather(table, ids) {LAYER_NORM.format(axis=-1)} }}""",
        [Run((12,)), Run((1,))],
    )
    yield Case(
        "halves_packed",
        "Weights of f16 are packed without a lasting copy, and a result leaves with its channels last.",
        """(float16[N,2,6,7] x) => (float16[N,3,6,7] c, float16[N,3,6,11] y) <float16[3,2,1,1] w, float16[11,7] m> {
            c = Conv(x, w)  t = Tanh(c)  mt = Transpose(m)  y = MatMul(t, mt)
        }""",
        [Run((2, 2, 6, 7)), Run((1, 2, 6, 7))],
    )
    for kind, code, limit in ("float16", 10, 2048), ("bfloat16", 16, 256):
        yield Case(
            f"halves_round_at_casts_{kind}",
            "A Cast rounds the halves that it gives and those that it takes, though the runtime holds them as f32.",
            f"""(float[70] x, float[70] one) => (float[70] given, float[70] taken) {{
                h = Cast<to = {code}>(x)  back = Cast<to = 1>(h)  given = Sub(back, x)
                step = Cast<to = {code}>(one)  sum = Add(h, step)  wide = Cast<to = 1>(sum)  taken = Sub(wide, back)
            }}""",
            [Run([limit + 0.5] * 70, [1] * 70, want=[[-0.5] * 70, [0] * 70])],
            skip_runtime="ONNX Runtime adds no bf16, and drops the rounding of a sum of f16",
        )


def deferred_weights() -> Iterator[Case]:
    yield Case(
        "deferred_weights",
        "One weight is gathered, packed as its transpose and reshaped, and its transpose is also added and returned.",
        """(int64[9] ids, float[8,10] x) => (float[9,10] tied, float[8,10] sum, float[8,10] t, float[9,20] wide)
        <float[10,8] table, int64[2] shape = {4, 20}, int64[2] narrow = {18, 4}, int64[1] zero = {0},
         int64[1] nine = {9}> {
            rows = Gather(table, ids)  t = Transpose(table)  tied = MatMul(rows, t)  sum = Add(t, x)
            halved = Reshape(rows, narrow)  first = Slice(halved, zero, nine)
            reshaped = Reshape(table, shape)  wide = MatMul(first, reshaped)
        }""",
        [Run(), Run()],
    )


if __name__ == "__main__":
    main(norms, activations, epilogues, attention, decoders, shapes, halves, deferred_weights)
