"""Steps that show the errors of our own arithmetic: long sums, halves around the host's limit, and counts."""

import numpy as np
from large import MOST
from onnx import helper
from operators import code, step

# Results of up to this many elements are computed on the host.
HOST_LIMIT = 64


@step()
def long_sum(g):
    """Equal terms round the same way each time, so their errors add up."""
    g.most, depth = MOST, g.int(20_000, 90_000)
    stack, rows, columns = [2] * g.flag(), g.int(1, 2), g.int(1, 2)

    def level(shape, axis):
        numbers = g.given(g.rng.uniform(0.05, 0.3, shape).astype(np.float32), fed=1)
        return g.add("Tile", numbers, repeats=[depth if at == axis else 1 for at in range(-len(shape), 0)], exact=True)

    a = level([*stack, rows, 1], -1)
    g.choice([
        lambda: g.add("MatMul", a, level([*stack, 1, columns], -2)),
        lambda: g.add("MatMul", a, level([1, columns], -2)),
        lambda: g.add(g.choice(["ReduceMean", "ReduceL2"]), a, axes=[len(stack) + 1]),
    ])()  # fmt: skip


@step()
def halves_at_two_sizes(g):
    """The same nodes on a few halves and on many. Their squares overflow f16, and the results do not."""
    numbers = g.rng.uniform(260, 900, g.int(1, 4)).astype(np.float16)
    divisor = g.given(np.float16(g.int(500, 900)))
    last = g.choice([("Div", [divisor.name]), ("Sqrt", [])])
    for count in len(numbers), HOST_LIMIT + g.int(1, 9):
        x, square = g.given(np.resize(numbers, count), fed=1), next(g.names)
        nodes = [
            helper.make_node("Mul", [x.name, x.name], [square]),
            helper.make_node(last[0], [square, *last[1]], [next(g.names)]),
        ]
        g.unit(nodes, [x, divisor])


@step()
def whole_numbers(g):
    """Floats that hold integers give exact sums, which models truncate or compare."""
    g.most, channels = MOST, g.choice([3, 16, 32])
    sizes = g.choice([g.ints(6, 40, 2), [g.int(50, 600)]])
    x = g.given(g.rng.integers(0, 4, [1, channels, *sizes]).astype(np.float32), fed=1)
    filters = g.rng.integers(-2, 3, [g.choice([4, 16, 24]), channels, *[3] * len(sizes)]).astype(np.float32)
    y = g.choice([
        lambda: g.add("Conv", x, g.given(filters, fed=0.1), pads=[g.flag()] * 2 * len(sizes), exact=True),
        lambda: g.add("MatMul", x, g.given(g.rng.integers(-2, 3, [sizes[-1], 9]).astype(np.float32)), exact=True),
    ])()  # fmt: skip
    g.add("Cast", y, to=code("int32"))


@step()
def mean_of_large_integers(g):
    g.most = MOST
    x = g.given(g.rng.integers(8000, 10_000, [g.int(1, 2), 1], np.int32), fed=1)
    g.add("ReduceMean", g.add("Expand", x, shape=[x.shape[0], MOST // x.shape[0]]))
