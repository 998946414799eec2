"""Steps that add one operator with random attributes. A step that does not fit is rejected and costs nothing."""

import numpy as np
from graph import ANY, FLOATS, INTS, NUMBERS, Rejected
from onnx import helper, numpy_helper

STEPS = []
RANKS = range(1, 6)
INT64_MAX = 2**63 - 1


def step(weight=1):
    return lambda function: STEPS.extend([function] * weight) or function


def code(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


@step(3)
def unary(g):
    if g.chance(0.4):
        exact = "Abs Neg Sign Floor Ceil Round Relu Identity IsNaN Not BitwiseNot".split()
        return g.add(g.choice(exact), g.pick(), exact=True)
    names = "Acos Acosh Asin Asinh Atan Atanh Cos Cosh Erf Exp Log Reciprocal Sin Sinh Sqrt Tan"
    return g.add(g.choice(names.split()), g.pick(FLOATS, finite=False))


@step(3)
def activation(g, x=None):
    names = "Celu Elu Gelu HardSigmoid HardSwish LeakyRelu Mish Relu Selu Shrink Sigmoid Softplus Softsign Swish Tanh"
    floats = {name: g.maybe(g.int(1, 9) / 4) for name in ("alpha", "beta", "gamma", "lambd", "bias")}
    operator = g.choice([*names.split(), "ThresholdedRelu"])
    return g.add(operator, x or g.pick(FLOATS), approximate=g.maybe("tanh"), **floats)


@step(5)
def binary(g):
    a = g.pick()
    operands = [a, g.beside(a)][:: g.choice([1, -1])]
    arithmetic = "Add Add Sub Mul Mul Div Mod PRelu BitwiseAnd BitwiseOr BitwiseXor BitShift".split()
    operator = g.choice(arithmetic + "And Or Xor Equal Less Greater LessOrEqual GreaterOrEqual".split())
    if operator in ("Div", "Mod") and a.dtype not in FLOATS and not operands[1].array.all():
        raise Rejected
    if operator == "BitShift" and operands[1].array.max(initial=0) >= 8:
        raise Rejected
    g.add(operator, *operands, fmod=int(a.dtype in FLOATS) or g.flag(), direction=g.choice(["LEFT", "RIGHT"]))


@step(2)
def other_elementwise(g):
    x = g.pick(NUMBERS)
    bounds = {name: g.maybe(g.random((), x.dtype)) for name in ("min", "max")}
    power = g.choice([0, 1, 2, 3, 4] + [-1, 0.5, 2.5] * (x.dtype in FLOATS))
    exponent = np.array(power, g.choice(NUMBERS if power >= 0 else [*FLOATS, "int32", "int64"]))
    g.choice([
        lambda: g.add(g.choice(["Min", "Max", "Sum", "Mean"]), x, *(g.beside(x) for _ in range(g.int(0, 2)))),
        lambda: g.add("Where", g.beside(x, "bool"), x, g.beside(x), exact=True),
        lambda: g.add("Clip", x, exact=True, **bounds),
        lambda: g.add("Pow", x, g.given(exponent)),
        lambda: g.add("IsInf", g.pick(FLOATS, finite=False), detect_negative=g.flag(), detect_positive=g.flag()),
    ])()  # fmt: skip


@step(2)
def cast(g):
    x, to = g.pick(), g.choice(ANY)
    if (
        x.dtype in FLOATS
        and to in INTS
        and not np.array_equal(np.trunc(x.array), np.clip(np.trunc(x.array), -128 * (to[0] == "i"), 127))
    ):
        raise Rejected  # Out of range, which is undefined.
    inputs = [x] if g.chance(0.8) else [x, g.new([], to)]
    # What rounded as a narrow float stays that imprecise in a wider one.
    g.add("Cast" if len(inputs) == 1 else "CastLike", *inputs, to=code(to), exact=to not in FLOATS)


@step(3)
def reshape(g):
    x = g.pick(finite=False)
    cut = g.int(0, x.rank)
    target = [*x.shape[:cut], int(np.prod(x.shape[cut:]))] if g.chance() else g.rng.permutation([*x.shape, 1]).tolist()
    target[g.int(0, len(target) - 1)] *= g.choice([1, 1, 0])
    if g.chance():
        target[g.int(0, len(target) - 1)] = -1
    count = g.int(1, 2)
    ones = [axis for axis, size in enumerate(x.shape) if size == 1]
    g.choice([
        lambda: g.add("Reshape", x, shape=target, allowzero=int(g.chance(0.2)), exact=True),
        lambda: g.add("Flatten", x, axis=g.axis(x.rank + 1), exact=True),
        lambda: g.add("Squeeze", x, axes=g.maybe(ones[: g.int(1, 3)] or None), exact=True),
        lambda: g.add("Unsqueeze", x, axes=g.axes(x.rank + count, count), exact=True),
        lambda: g.add("Expand", x, shape=list(g.beside(x).shape), exact=True),
        lambda: g.add("Tile", x, repeats=g.ints(0, 1, x.rank) if g.chance(0.1) else g.ints(1, 2, x.rank), exact=True),
    ])()  # fmt: skip


@step(2)
def transpose(g):
    x = g.pick(ranks=RANKS, finite=False)
    g.add("Transpose", x, perm=g.rng.permutation(x.rank).tolist() if g.chance(0.8) else None, exact=True)


@step(3)
def shape_arithmetic(g):
    """A target shape that is computed from a tensor's own, as exporters write it."""
    x = g.pick(ranks=RANKS)
    shape, parts = g.add("Shape", x), []
    for axis in g.rng.permutation(x.rank) if g.chance(0.3) else range(x.rank):
        size = g.add("Unsqueeze", g.add("Gather", shape, indices=int(axis) - x.rank * g.flag()), axes=[0])
        if g.chance(0.3):
            size = g.add("Slice", shape, starts=[int(axis)], ends=[int(axis) + 1])
        if parts and g.chance(0.3):
            size = g.add("Mul", parts.pop(), size)
        if g.chance(0.15):
            size = g.add(g.choice(["Div", "Add", "Mul", "Sub"]), size, g.given([g.int(1, 2)], fed=0))
        parts.append(size)
    target = g.add("Concat", *parts, *([g.given([-1], fed=0)] if g.chance(0.3) else []), axis=0)
    y = g.choice([
        lambda: g.add("Reshape", x, target, allowzero=g.flag(), exact=True),
        lambda: g.add("Reshape", x, target, exact=True),
        lambda: g.add("Expand", g.new([], x.dtype), target, exact=True),
        lambda: g.add("ConstantOfShape", target, value=numpy_helper.from_array(g.random([1], x.dtype)), exact=True),
    ])()  # fmt: skip
    g.add(g.choice(["Shape", "Size"]), y, start=g.maybe(g.int(-5, 5)), end=g.maybe(g.int(-5, 5)))
    g.add("Identity", y, exact=True)


@step()
def shape_of_result(g):
    """Inference folds this, so a wrong fact shows as a wrong number."""
    if not g.results:
        raise Rejected
    x = g.results[-1]
    g.add("Shape", x)
    g.add("Identity", x, exact=True)


@step(3)
def slicing(g):
    x = g.pick(ranks=RANKS, finite=False)
    axes, axis = g.axes(x.rank), g.axis(x.rank)
    size, count = x.shape[axis], g.int(1, 3)

    def bounds():
        return [g.choice([g.int(-9, 9), g.int(-2, 2), 0, INT64_MAX, -INT64_MAX]) for _ in axes]

    steps = g.maybe([g.choice([1, 1, 2, 3, -1, -2]) for _ in axes])
    lengths = np.diff([0, *sorted(g.ints(0, size, count - 1)), size]).tolist()
    parts = {"split": lengths} if g.chance() else {"num_outputs": count}
    others = [g.new([*x.shape[:axis], g.size(), *x.shape[axis:][1:]], x.dtype) for _ in range(count - 1)]
    if g.chance(0.2):
        # It adds nothing, so its other sizes do not count.
        sizes = [0 if other == axis % x.rank else g.size() for other in range(x.rank)]
        others.insert(g.int(0, len(others)), g.new(sizes, x.dtype))
    g.choice([
        lambda: g.add("Slice", x, starts=bounds(), ends=bounds(), axes=axes, steps=steps, exact=True),
        lambda: g.add("Split", x, axis=axis, outputs=count, exact=True, **parts),
        lambda: g.add("Concat", *others[:1], x, *others[1:], axis=axis, exact=True),
    ])()  # fmt: skip


@step()
def pad(g):
    x = g.pick(ranks=RANKS)
    axes = g.axes(x.rank) if g.opset >= 18 and g.chance() else None
    pads = g.ints(-1 if g.chance(0.3) else 0, 2, 2 * len(axes or x.shape))
    mode = g.choice(["constant", "constant", "reflect", "edge"] + ["wrap"] * (g.opset >= 19))
    g.add(
        "Pad", x, pads=pads, axes=axes, mode=mode, constant_value=g.maybe(g.random((), x.dtype)), value=1.5, exact=True
    )


@step(3)
def gather_scatter(g):
    x = g.pick(ranks=RANKS)
    if not x.array.size:
        raise Rejected
    axis, depth = g.axis(x.rank), g.int(1, x.rank)
    size = x.shape[axis]

    def indices(shape):
        return g.given(g.rng.integers(-size * (g.opset >= 11), size, shape).astype(g.choice(["int64", "int32"])))

    some = [g.int(1, own) for own in x.shape]
    rows = np.stack([g.rng.integers(-own, own, 3) for own in x.shape[:depth]], -1)
    reduction = g.choice(["add", "mul"] + ["min", "max"] * (g.opset >= 18))
    scatters = [
        lambda: g.add("ScatterElements", x, indices(some), g.new(some, x.dtype), axis=axis, reduction=reduction),
        lambda: g.add("ScatterND", x, g.given(rows), g.new([3, *x.shape[depth:]], x.dtype), reduction=reduction),
    ]
    g.choice([
        lambda: g.add("Gather", x, indices([g.size() for _ in range(g.int(0, 2))]), axis=axis, exact=True),
        lambda: g.add("GatherElements", x, indices(some), axis=axis, exact=True),
        lambda: g.add("GatherND", x, g.given(rows), exact=True),
        lambda: g.add("Compress", x, g.new([g.int(1, size)], "bool"), axis=g.maybe(axis), exact=True),
        lambda: g.add("OneHot", indices(some[:2]), g.given(np.int64(size)), g.new([2], x.dtype), axis=g.int(-1, 1)),
        # Without a reduction, repeated indices are undefined.
        *(scatters if g.opset >= 16 else []),
    ])()  # fmt: skip


@step(3)
def reduce(g):
    x = g.pick(NUMBERS)
    operator = "Reduce" + g.choice("L1 L2 LogSum LogSumExp Max Mean Mean Min Prod Sum Sum SumSquare".split())
    if x.dtype not in FLOATS and (operator.startswith("ReduceLog") or not x.array.size):
        raise Rejected
    axes = g.axes(x.rank) if x.rank and g.chance(0.8) else None
    if operator == "ReduceProd" and x.dtype in FLOATS:
        logarithms = np.abs(np.log(np.where(x.array == 0, 1, np.abs(x.array.astype(float)))))
        if np.max(logarithms.sum(axes and tuple(axes)), initial=0) > np.log(np.finfo(x.dtype).max):
            raise Rejected  # In some order, a partial product leaves the type's range.
    exact = operator in ("ReduceMax", "ReduceMin")
    g.add(operator, x, axes=axes, keepdims=g.flag(), noop_with_empty_axes=int(g.chance(0.2)), exact=exact)


@step(2)
def search(g):
    x = g.pick(NUMBERS, RANKS)
    axis = g.axis(x.rank)
    k = g.int(0, x.shape[axis])
    g.choice([
        lambda: g.add(g.choice(["ArgMax", "ArgMin"]), x, axis=axis, keepdims=g.flag(), select_last_index=g.flag()),
        lambda: g.add("TopK", x, K=[k], k=k, axis=axis, largest=g.flag(), outputs=2, exact=True),
        lambda: g.add(g.choice(["CumSum", "CumProd"]), x, axis=axis, exclusive=g.flag(), reverse=g.flag()),
        lambda: g.add("NonZero", x),
        lambda: g.add("Unique", x, axis=g.maybe(axis), sorted=g.flag(), outputs=4, exact=True),
        lambda: g.add("Trilu", x, k=g.maybe(g.int(-3, 3)), upper=g.flag(), exact=True),
    ])()  # fmt: skip


@step(3)
def normalize(g):
    x = g.pick(FLOATS, range(2, 6))
    axis, epsilon = g.axis(x.rank), g.maybe(0.01)
    row, channels, along = x.shape[axis:], x.shape[1:2], {"axis": axis, "epsilon": 0.01}

    def weights(shape, count):
        return [g.new(shape, x.dtype) for _ in range(count)]

    def variance():
        return g.given(np.abs(g.random(channels, x.dtype)) + np.ones((), x.dtype))

    g.choice([
        lambda: g.add(g.choice(["Softmax", "Softmax", "LogSoftmax", "Hardmax"]), x, axis=g.maybe(axis)),
        lambda: g.add("LayerNormalization", x, *weights(row, g.int(1, 2)), outputs=g.int(1, 3), **along),
        lambda: g.add("RMSNormalization", x, *weights(row, 1), **along),
        lambda: g.add("BatchNormalization", x, *weights(channels, 3), variance(), epsilon=epsilon),
        lambda: g.add("InstanceNormalization", x, *weights(channels, 2), epsilon=0.01),
        lambda: g.add("LpNormalization", x, axis=axis, p=g.int(1, 2)),
    ])()  # fmt: skip


@step(3)
def product(g):
    a = g.pick(NUMBERS, RANKS)
    n, trans_a, trans_b = g.size(), g.flag(), g.flag()
    if a.rank == 2 and g.chance():
        k, m = a.shape[:: 1 if trans_a else -1]
        b, c = g.new([n, k] if trans_b else [k, n], a.dtype), g.new(g.choice([[n], [m, n], [m, 1], []]), a.dtype)
        factors = {"alpha": g.maybe(0.5), "beta": g.maybe(2.0)}
        return g.add("Gemm", a, b, C=g.maybe(c), transA=trans_a, transB=trans_b, **factors)
    stack = [size if g.chance() else 1 for size in a.shape[:-2]] if g.chance(0.4) else []
    return g.add("MatMul", a, g.new([a.shape[-1]] if g.chance(0.1) else [*stack, a.shape[-1], n], a.dtype))


def window(g, x):
    axes = x.rank - 2
    kernel = g.ints(1, 3, axes)
    pads = [g.int(0, size - 1) for size in kernel * 2]
    if g.chance(0.3):
        return {
            "kernel_shape": kernel,
            "strides": g.ints(1, 2, axes),
            "auto_pad": g.choice(["SAME_UPPER", "SAME_LOWER", "VALID"]),
        }
    return {
        "kernel_shape": kernel,
        "strides": g.maybe(g.ints(1, 3, axes)),
        "dilations": g.maybe(g.ints(1, 2, axes)),
        "pads": pads,
    }


@step(3)
def convolution(g, operator=None):
    x = g.pick(FLOATS, [3, 4, 4, 5])
    operator, options, channels = operator or g.choice(["Conv", "Conv", "ConvTranspose"]), window(g, x), x.shape[1]
    groups = g.choice([count for count in (1, 1, 2, 3, channels) if count and channels % count == 0])
    filters = g.choice([1, 1, 2, 5, 18])
    first = [groups * filters, channels // groups] if operator == "Conv" else [channels, filters]
    weights = g.given(g.random(first + options["kernel_shape"], x.dtype) / np.array(4, x.dtype))
    return g.add(operator, x, weights, B=g.maybe(g.random([groups * filters], x.dtype)), group=groups, **options)


@step(2)
def pool(g):
    x = g.pick([*FLOATS, "int8", "uint8"], [3, 4, 4, 5])
    operator = g.choice(
        "MaxPool MaxPool AveragePool AveragePool LpPool GlobalMaxPool GlobalAveragePool GlobalLpPool".split()
    )
    options = window(g, x) | {"count_include_pad": g.flag(), "p": g.int(1, 3), "storage_order": g.flag()}
    # A window that holds only padding has no defined maximum.
    if (np.array(options.get("dilations") or 1) > np.array(x.shape[2:])).any():
        raise Rejected
    ceil_mode, outputs = g.flag(), g.int(1, 2) if operator == "MaxPool" else 1
    g.add(operator, x, ceil_mode=ceil_mode, outputs=outputs, exact="Max" in operator, **options)


@step(2)
def resample(g):
    x = g.pick(["float32"], [4])
    blocks, (batch, _, *image) = {"blocksize": g.int(1, 2), "mode": g.choice(["DCR", "CRD"])}, x.shape
    scales = np.array([1, 1, *(g.choice([0.5, 0.6, 1, 1.05, 1.5, 2, 3]) for _ in image)], np.float32)
    target = {"scales": scales} if g.opset < 13 or g.chance() else {"sizes": [*x.shape[:2], *g.ints(1, 9, 2)]}
    options = {
        "mode": g.choice(["nearest", "linear"] + ["cubic"] * (g.opset >= 11)),
        "coordinate_transformation_mode": g.choice(["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]),
        "nearest_mode": g.choice(["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]),
        "exclude_outside": 0,
        "roi": np.zeros(0, np.float32) if g.opset < 13 else None,
    }
    sampling = {
        "mode": g.choice(["nearest", "linear", "cubic"] if g.opset >= 20 else ["nearest", "bilinear", "bicubic"]),
        "padding_mode": g.choice(["zeros", "border", "reflection"]),
        "align_corners": g.flag(),
    }
    g.choice([
        lambda: g.add("Resize", x, **target, **options),
        lambda: g.add("Resize", x, **target, **options),
        lambda: g.add("GridSample", x, g.given(g.rng.uniform(-1.3, 1.3, (batch, 3, 4, 2)).astype(x.dtype)), **sampling),
        lambda: g.add(g.choice(["DepthToSpace", "SpaceToDepth"]), x, exact=True, **blocks),
    ])()  # fmt: skip


@step()
def quantize(g):
    x = g.pick(["float32"], RANKS)
    axis, dtype = g.axis(x.rank), g.choice(["uint8", "int8", "int16"])
    shape = [x.shape[axis]] if g.opset >= 13 and g.chance() else []
    scale, zero = g.given(g.rng.uniform(0.02, 0.3, shape).astype(np.float32)), g.new(shape, dtype)
    g.add("DequantizeLinear", g.add("QuantizeLinear", x, scale, zero, axis=axis), scale, zero, axis=axis)


@step()
def miscellany(g):
    x = g.pick(ranks=RANKS)
    limit, delta = g.new([], "int64"), g.given(np.int64(g.choice([1, 2, -1, -3])))
    g.choice([
        lambda: g.add("Range", g.given(np.int64(g.choice([0, 0, 4, -7]))), limit, delta),
        lambda: g.add("EyeLike", x, k=g.int(-2, 2), exact=True),
        lambda: g.add("Einsum", x, x, equation=g.choice(["...i,...i->...", "...ij,...kj->...ik", "i...,j...->ji"])),
    ])()  # fmt: skip
