"""Steps that feed one extreme number to an operator. Results that do not read it must not feel it."""

import numpy as np
from contrib import fused_convolution, fused_product
from fusions import epilogue, followed
from large import weights
from operators import convolution, resample, step


def wide_convolution(g):
    """Large enough for Winograd's method."""
    x = g.pick(["float32"], [3, 4])
    kernel = [3, 3] if x.rank == 4 else [g.int(3, 7)]
    filters = weights(g, [16, x.shape[1], *kernel], x.shape[1] * np.prod(kernel))
    followed(g, g.add("Conv", x, filters, pads=[g.int(0, size - 1) for size in kernel * 2]))


@step(4)
def extreme(g):
    take = g.choice([wide_convolution] * 2 + [convolution, epilogue, fused_convolution, fused_product, resample])
    shapes = [[1, 48, 18, 18], [2, 48, 130]] if take is wide_convolution else [g.ints(1, 6, g.int(2, 4))]
    array = g.random(g.choice(shapes), "float32")
    # An interpolation's weight may be zero or nearly so, and its rounding then decides what a huge number adds.
    huge = [] if take is resample else [np.inf, -np.inf, 1e30, -1e7]
    array.flat[g.int(0, array.size - 1)] = g.choice([np.nan, *huge])
    g.next_pick = g.given(array, fed=1)
    take(g)
