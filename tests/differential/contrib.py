"""Steps that add the fused operators of `com.microsoft`, followed by what a pass might fold into them."""

import numpy as np
from fusions import followed, normalized
from graph import Rejected
from operators import RANKS, step, window

F32, LOWEST = ["float32"], float(np.finfo(np.float32).min)
ACTIVATIONS = {
    "Relu": [],
    "Sigmoid": [],
    "Tanh": [],
    "LeakyRelu": [0.3],
    "Clip": [-0.5, 1.0],
    "HardSigmoid": [0.3, 0.4],
}


@step(3)
def fused_convolution(g):
    x, filters, name = g.pick(F32, [3, 4, 4]), g.choice([1, 2, 5, 18]), g.choice([*ACTIVATIONS, None])
    options = window(g, x)
    weights = g.given(g.random([filters, x.shape[1], *options["kernel_shape"]], "float32") / np.float32(4), fed=0.1)
    bias = g.maybe(g.new([filters], "float32", fed=0.1))
    addend = g.new(g.add("Conv", x, weights, **options).shape, "float32") if g.chance(0.3) else None
    activation = {"activation": name, "activation_params": ACTIVATIONS.get(name) or None}
    y = g.contrib("FusedConv", x, weights, bias, addend, **activation, **options)
    followed(g, normalized(g, y) if g.chance(0.4) else y)


@step(2)
def fused_product(g):
    a, n, trans_b = g.pick(F32, range(2, 5)), g.size(), g.flag()
    b, alpha = g.new([n, a.shape[-1]][:: 1 if trans_b else -1], "float32"), g.choice([1.0, 0.5])
    if a.rank > 2 or g.chance(0.3):
        return followed(g, g.contrib("FusedMatMul", a, b, transB=trans_b, alpha=alpha))
    name = g.choice(["Relu", "Tanh", "LeakyRelu"])
    activation = {"activation": name, "activation_alpha": 0.3 if name == "LeakyRelu" else None}
    followed(g, g.contrib("FusedGemm", a, b, g.maybe(g.new([n], "float32")), transB=trans_b, alpha=alpha, **activation))


@step()
def fused_activation(g):
    x, operator = g.pick(F32, RANKS), g.choice(["BiasGelu", "FastGelu", "Gelu", "QuickGelu"])
    bias = g.new(x.shape[-1:], "float32") if operator in ("BiasGelu", "FastGelu") else None
    followed(g, g.contrib(operator, x, bias))


@step()
def skip_layer_norm(g):
    x, operator = g.pick(F32, [3]), g.choice(["SkipLayerNormalization", "SkipSimplifiedLayerNormalization"])
    rows = [g.new(x.shape[-1:], "float32") for _ in range(g.int(1, 2 if "Simplified" in operator else 3))]
    followed(g, g.contrib(operator, x, g.new(x.shape, "float32"), *rows, epsilon=0.1))


def integers(g, array):
    return g.given(np.array(array, np.int32), fed=0.7)


def score_bias(g, batch, heads, queries, keys, hiding=(-np.inf, LOWEST)):
    bias = g.random([g.choice([1, batch]), g.choice([1, heads]), queries, keys], "float32")
    bias[g.rng.random(bias.shape) < g.choice([0, 0.3])] = g.choice(hiding)
    return g.given(bias) if g.chance(0.3) else None


@step(3)
def multi_head_attention(g):
    batch, heads, size, queries, past = g.int(1, 2), g.int(1, 3), g.int(1, 9), g.int(1, 9), g.choice([0, 0, 1, 5])
    projects = g.chance(0.4)
    new = queries if projects or g.chance(0.3) else g.int(1, 9)
    keys, width = past + new, heads * size
    masks = [g.rng.integers(0, 2, shape) for shape in ([batch, keys], [batch, queries, keys])]
    masks += [g.rng.integers(0, keys + 1, batch * count) for count in (1, 1 + projects)]
    mask, bias = g.maybe(integers(g, g.choice(masks))), score_bias(g, batch, heads, queries, keys)
    # Where a whole row is hidden, the default of -10,000 leaves its scores only three digits.
    options = {"num_heads": heads, "unidirectional": g.flag(), "mask_filter_value": g.choice([-3.0, LOWEST, -np.inf])}
    q = g.new([batch, queries, width], "float32", fed=0.9)
    if projects:
        weights = g.given(g.random([width, 3 * width], "float32") / np.float32(width))
        cache = g.new([2, batch, heads, past, size], "float32") if past else None
        inputs = [q, weights, g.new([3 * width], "float32"), mask, cache, bias]
        return g.contrib("Attention", *inputs, outputs=2 if past else g.int(1, 2), **options)
    k, v = (g.new([batch, new, width], "float32") for _ in range(2))
    cache = [g.new([batch, heads, past, size], "float32") if past else None for _ in range(2)]
    inputs = [q, k, v, g.maybe(g.new([3 * width], "float32")), mask, bias, *cache]
    g.contrib("MultiHeadAttention", *inputs, outputs=g.choice([3, 4] if past else [1, 3, 4]), **options)


@step(2)
def group_query_attention(g):
    batch, key_heads, group, new, past = g.int(1, 2), g.int(1, 2), g.int(1, 2), g.int(1, 9), g.choice([0, 0, 3, 6])
    if past and new > 1 and batch > 1:
        raise Rejected
    total, heads = past + new, key_heads * group
    q, k, v = (g.new([batch, new, 8 * count], "float32", fed=0.9) for count in (heads, key_heads, key_heads))
    cache = [g.new([batch, key_heads, past, 8], "float32") if past else None for _ in range(2)]
    lasts = [total - 1] + g.ints(new - 1 if past else 0, total - 1, batch - 1)
    # ONNX Runtime's two kernels disagree on a query whose keys are all masked, and on the window of padding.
    bias = score_bias(g, batch, heads, new, total, hiding=[-30])
    sinks = g.new([heads], "float32") if g.chance(0.2) else None
    inputs = [q, k, v, *cache, integers(g, lasts), integers(g, total), None, None, None, bias, sinks]
    options = {"local_window_size": g.maybe(g.int(1, 4)) if min(lasts) >= new - 1 else None, "softcap": g.maybe(2.0)}
    g.contrib("GroupQueryAttention", *inputs, outputs=3, num_heads=heads, kv_num_heads=key_heads, **options)
