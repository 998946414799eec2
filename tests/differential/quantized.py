"""Steps that add quantised layers. Scales are powers of two, so that every form must give the same codes."""

import numpy as np
from fusions import followed
from graph import Rejected
from operators import RANKS, step, window

BYTES = ["uint8", "int8"]
# From here on, a convolution in floats may round even small integers.
WINOGRAD_CHANNELS = 16


def scale(g, least, most, shape=(), factor=1.0):
    return g.given(np.asarray(factor * 2.0 ** g.rng.integers(least, most + 1, shape), np.float32), fed=0.05)


def meaning(g, dtype, least=-4, most=-2, factor=1.0):
    return scale(g, least, most, factor=factor), g.new([], dtype, fed=0.05)


def dequantized(g, codes, axis=None):
    if axis is None or g.opset < 13 or g.chance():
        return g.add("DequantizeLinear", codes, *meaning(g, codes.dtype), exact=True)
    axis = axis if g.chance(0.85) else g.axis(codes.rank)
    shape = [codes.shape[axis]]
    zero = g.maybe(g.new(shape, codes.dtype, fed=0.05))
    return g.add("DequantizeLinear", codes, scale(g, -4, -2, shape), x_zero_point=zero, axis=axis, exact=True)


def filters(g, x, options, dtype):
    channels = x.shape[1]
    groups = g.choice([1, 1, channels or 1])
    shape = [groups * g.choice([1, 1, 5, 18]), channels // groups, *options["kernel_shape"]]
    return g.new(shape, dtype, fed=0.05), groups


def convolved(g, x):
    options = window(g, x)
    weights, groups = filters(g, x, options, g.choice(BYTES))
    exact = x.shape[1] < WINOGRAD_CHANNELS
    return g.add("Conv", dequantized(g, x), dequantized(g, weights, 0), group=groups, exact=exact, **options)


def multiplied(g, x):
    weights = g.new([x.shape[-1], g.size()], g.choice(BYTES), fed=0.05)
    return g.add("MatMul", dequantized(g, x), dequantized(g, weights, 1), exact=True)


def combined(g, x):
    return g.add(g.choice(["Add", "Mul"]), dequantized(g, x), dequantized(g, g.beside(x)), exact=True)


def pooled(g, x):
    return g.add("MaxPool", dequantized(g, x), kernel_shape=[g.int(1, size) for size in x.shape[2:]], exact=True)


@step(4)
def qdq(g):
    layer, ranks = g.choice([(convolved, [3, 4, 4]), (multiplied, RANKS), (combined, RANKS), (pooled, [3, 4])])
    y = layer(g, g.pick(BYTES, ranks))
    if g.chance(0.3):
        y = g.add("Relu", y, exact=True)
    if g.chance(0.8):
        # A power of two brings ties, which only an exact result can decide.
        factor = 1.0 if np.array_equal(*y.shadows) else np.pi / 3
        g.add("QuantizeLinear", y, *meaning(g, g.choice(BYTES), -4, 0, factor))


@step(2)
def q_operators(g):
    x = g.pick(BYTES, [3, 4])
    options, dtype = window(g, x), g.choice([x.dtype, "int8"])
    own, theirs, result = meaning(g, x.dtype), meaning(g, dtype), meaning(g, x.dtype, -3, 0)
    (weights, groups), matrix = filters(g, x, options, dtype), g.new([x.shape[-1], g.size()], dtype)
    bias = g.maybe(g.random(weights.shape[:1], "int32"))
    g.choice([
        lambda: g.add("QLinearConv", x, *own, weights, *theirs, *result, B=bias, group=groups, **options),
        lambda: g.add("ConvInteger", x, weights, own[1], theirs[1], group=groups, **options),
        lambda: g.add("QLinearMatMul", x, *own, matrix, *theirs, *result),
        lambda: g.add("MatMulInteger", x, matrix, own[1], theirs[1]),
    ])()  # fmt: skip


@step(2)
def n_bits(g):
    a, n, block = g.pick(["float32"], range(2, 4)), g.choice([1, 5, 16, 40]), g.choice([16, 32, 64])
    k, bits = a.shape[-1], g.choice([4, 4, 8])
    if not a.array.size:
        raise Rejected
    blocks = -(-k // block)

    def codes(*shape):
        return g.given(g.rng.integers(0, 256, shape).astype(np.uint8), fed=0)

    scales = g.given(g.rng.uniform(0.2, 1, n * blocks).astype(np.float32) / np.float32(2**bits), fed=0)
    zero = codes(n * -(-blocks * bits // 8)) if g.chance() else None
    inputs = [a, codes(n, blocks, block * bits // 8), scales, zero]
    followed(g, g.contrib("MatMulNBits", *inputs, K=k, N=n, bits=bits, block_size=block))
