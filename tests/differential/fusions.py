"""Steps that add what a fusion looks for, or something that nearly is."""

import math

import numpy as np
from graph import FLOATS
from operators import activation, code, convolution, product, step


def constant(g, x, number):
    """Mostly the number that the pattern has; else another, one with more axes, or one known only at run time."""
    shape = [1] * g.int(1, x.rank + 1) if g.chance(0.1) else []
    return g.given(np.full(shape, number * (1.05 if g.chance(0.05) else 1), x.dtype), fed=0.03)


def either_way(g, operator, a, b):
    return g.add(operator, *([a, b] if g.chance() else [b, a]))


def times(g, *factors):
    a, b, c = (factors[index] for index in g.rng.permutation(3))
    return either_way(g, "Mul", g.add("Mul", a, b), c)


@step()
def gelu(g):
    x = g.pick(FLOATS)
    other = g.beside(x) if g.chance(0.1) else x
    if g.chance():
        operator, number = g.choice([("Div", math.sqrt(2)), ("Mul", math.sqrt(0.5))])
        gate = g.add("Erf", g.add(operator, other, constant(g, x, number)))
    else:
        cubic = either_way(g, "Mul", g.add("Pow", other, constant(g, x, 3)), constant(g, x, 0.044715))
        gate = g.add("Tanh", g.add("Mul", either_way(g, "Add", x, cubic), constant(g, x, math.sqrt(2 / math.pi))))
    times(g, x, constant(g, x, 0.5), either_way(g, "Add", gate, constant(g, x, 1)))


@step()
def gate(g):
    x = g.pick(FLOATS)
    gate = g.add(g.choice(["Sigmoid", "HardSigmoid"]), x, alpha=g.choice([1 / 6, 1 / 6, 0.2]))
    either_way(g, "Mul", x if g.chance(0.8) else g.beside(x), gate)


@step()
def layer_norm(g):
    x = g.pick(FLOATS, range(1, 5))

    def mean(value):
        return g.add(
            "ReduceMean", value, axes=[g.choice([-1] * 6 + [x.rank - 1] * 3 + [0])], keepdims=int(g.chance(0.95))
        )

    def row():
        return g.new(x.shape[-1:], x.dtype) if g.chance(0.85) else g.beside(x)

    centred = g.add("Sub", x, mean(x))
    squared = g.add("Pow", centred, constant(g, x, 2)) if g.chance() else g.add("Mul", centred, centred)
    deviation = g.add("Sqrt", either_way(g, "Add", mean(squared), constant(g, x, 0.1)))
    either_way(g, "Add", either_way(g, "Mul", g.add("Div", centred, deviation), row()), row())


@step(2)
def attention(g):
    q = g.pick(FLOATS, [2, 3, 4, 4, 4, 5])
    keys = g.size()

    def stacked(*matrix):
        return g.new([*(size if g.chance(0.85) else 1 for size in q.shape[:-2]), *matrix], q.dtype, fed=0.7)

    def scaled(value):
        return g.add(g.choice(["Mul", "Div"]), value, constant(g, q, 0.8)) if g.chance(0.4) else value

    kt = g.add("Transpose", stacked(keys, q.shape[-1]), perm=[*range(q.rank - 2), q.rank - 1, q.rank - 2], exact=True)
    scores = scaled(g.add("MatMul", scaled(q), scaled(kt)))
    if g.chance():
        scores = either_way(g, "Add", scores, g.beside(scores))
    weights = g.add("Softmax", scores, axis=g.choice([-1] * 5 + [scores.rank - 1] * 3 + [1]))
    if g.chance(0.3):
        weights = g.add("Where", g.add("IsNaN", weights), constant(g, q, 0), weights)
    g.add("MatMul", weights, stacked(keys, g.size()))


def integer_product(g):
    x, n, dtype = g.pick(["float32"], range(1, 5)), g.size(), g.choice(["int8", "uint8"])
    a, scale, zero = g.add("DynamicQuantizeLinear", x, outputs=3)
    b, b_zero = g.new([x.shape[-1], n], dtype), g.maybe(g.random(g.choice([[], [n]]), dtype))
    floats = g.add("Cast", g.add("MatMulInteger", a, b, zero, b_zero_point=b_zero), to=code("float32"), exact=True)
    factor = g.new(g.choice([[], [n]]), "float32") if g.chance(0.8) else g.beside(floats)
    return either_way(g, "Mul", floats, g.add("Mul", scale, factor))


def normalized(g, y):
    variance = g.given(g.rng.uniform(0.5, 2, y.shape[1]).astype(y.dtype), fed=0.1)
    return g.add("BatchNormalization", y, *(g.new(y.shape[1:2], y.dtype, fed=0.1) for _ in range(3)), variance)


def normalized_convolution(g):
    return normalized(g, convolution(g, "Conv"))


def followed(g, y):
    """Adds what a pass might move into the node that gives `y`."""
    for _ in range(g.int(1, 3)):
        if g.chance(0.3) and y.rank > 2:
            per_channel = g.new([y.shape[1]] + [1] * (y.rank - 2), y.dtype, fed=0.1)
            y = either_way(g, g.choice(["Add", "Mul"]), y, per_channel)
        elif g.chance(0.6):
            y = either_way(g, "Add", y, g.beside(y))
        elif g.chance(0.8):
            y = activation(g, y)
        else:
            y = g.add("Clip", y, min=g.random((), y.dtype), max=g.random((), y.dtype), exact=True)


@step(4)
def epilogue(g):
    followed(g, g.choice([product, product, convolution, integer_product, normalized_convolution])(g))
