"""Steps on tensors that are large enough for several tiles, for Winograd's method, for bands and for threads."""

import numpy as np
from fusions import attention, followed, layer_norm
from operators import binary, normalize, pool, reduce, resample, slicing, step, transpose
from quantized import n_bits, q_operators, qdq

MOST = 400_000


def weights(g, shape, depth):
    """Sums stay small, so that their order does not count."""
    return g.given(g.random(shape, "float32") / np.float32(6 * np.sqrt(depth)), fed=0.05)


def convolution(g):
    channels, sizes = g.choice([1, 3, 16, 24, 33, 64]), g.choice([g.ints(5, 48, 2), g.ints(5, 48, 2), [g.int(50, 900)]])
    x = g.new([g.int(1, 3), channels, *sizes], "float32", fed=1)
    for _ in range(g.int(1, 2)):
        kernel, groups = [g.choice([1, 3, 3, 3, 5])] * len(sizes), g.choice([1, 1, 1, x.shape[1]])
        shape = [g.choice([16, 31, 96]) if groups == 1 else groups, x.shape[1] // groups, *kernel]
        options = {"pads": [g.choice([0, size // 2]) for size in kernel * 2], "group": groups}
        options[g.choice(["strides", "dilations"])] = [g.choice([1, 1, 2])] * len(sizes)
        bias = g.maybe(g.random(shape[:1], "float32"))
        x = g.add("Conv", x, weights(g, shape, np.prod(shape[1:])), B=bias, **options)
        x = g.add("Relu", x, exact=True) if g.chance() else x
    followed(g, x)


def product(g):
    x = g.new([*g.ints(1, 3, g.int(0, 2)), g.int(1, 90), g.int(1, 600)], "float32", fed=1)
    stack = x.shape[:-2] if g.chance(0.3) else []
    followed(g, g.add("MatMul", x, weights(g, [*stack, x.shape[-1], g.int(1, 300)], x.shape[-1])))


def other(g):
    take = g.choice([attention, binary, layer_norm, n_bits, normalize, pool, reduce, resample, slicing, transpose])
    dtype, shape = "float32", [g.int(1, 2), *g.ints(4, 60, g.int(2, 3))]
    if g.chance(0.25):
        take, dtype = g.choice([qdq, q_operators]), g.choice(["uint8", "int8"])
    array = g.random(shape, dtype)
    g.next_pick = g.given(array / np.float32(4) if dtype == "float32" else array, fed=1)
    take(g)


@step(2)
def large(g):
    g.most = MOST
    g.choice([convolution, convolution, product, other, other])(g)
