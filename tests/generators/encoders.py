"""Small encoders on padded batches: ways to spell the mask, the attention and the head, and near misses of each.

    python encoders.py OUT_DIR [FIRST_SEED COUNT]

With seeds, it writes random combinations of them.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from random import Random

import numpy as np
import onnx
from casekit import Case, Run, main, write

WIDTH, TOKENS = 8, 7
NUMBERS = {"zero": 0, "one": 1, "low": -10000, "soft": -3, "least": -3.4028234e38, "half": 0.5}
LISTS = {"ax1": [1], "ax2": [2], "ax12": [1, 2], "at0": [0], "at1": [1], "at3": [3], "back": [-1], "end": [2**63 - 1]}
LISTS |= {"split": [2, -1], "rows": [-1, WIDTH]}
CAUSAL = (
    """steps = Range(first, length, second)  queries = Unsqueeze(steps, ax1)  earlier = LessOrEqual(steps, queries)"""
)

# Each gives `addend`.
MASKS = {
    "lowest": "hidden = Sub(one, keys)  addend = Mul(hidden, least)",
    "ten_thousand": "hidden = Sub(one, keys)  addend = Mul(hidden, low)",
    "causal": f"{CAUSAL}  both = And(earlier, shown)  addend = Where(both, zero, least)",
    # A near miss: padding has less weight, but some.
    "soft": "hidden = Sub(one, keys)  addend = Mul(hidden, soft)",
    # A near miss: each token sees the one before, whatever the mask says.
    "neighbour": f"""{CAUSAL}  next = Add(steps, second)  before = Equal(next, queries)
        both = Or(before, shown)  addend = Where(both, zero, least)""",
}

HEADS_APART = """q4# = Reshape(q#, heads)  k4# = Reshape(k#, heads)  v4# = Reshape(v#, heads)
    qt# = Transpose<perm = [0, 2, 1, 3]>(q4#)  kt# = Transpose<perm = [0, 2, 3, 1]>(k4#)
    vt# = Transpose<perm = [0, 2, 1, 3]>(v4#)  raw# = MatMul(qt#, kt#)  scores# = Mul(raw#, half)  {}
    weights# = Softmax(masked#)  mixed# = MatMul(weights#, vt#)  turned# = Transpose<perm = [0, 2, 1, 3]>(mixed#)
    a# = Reshape(turned#, joined)"""
# Each gives `a#`, where `#` is the number of the layer.
ATTENTIONS = {
    "added": HEADS_APART.format("masked# = Add(scores#, addend)"),
    "biased": HEADS_APART.format("with_bias# = Add(scores#, bias)  masked# = Add(with_bias#, addend)"),
    "filled": HEADS_APART.format("masked# = Where(shown, scores#, least)"),
    "standard": "all# = Expand(addend, square)  a# = Attention<q_num_heads = 2, kv_num_heads = 2>(q#, k#, v#, all#)",
    "multi_head": 'a# = com.microsoft.MultiHeadAttention<num_heads = 2>(q#, k#, v#, "", flags)',
    "packed": "a# = com.microsoft.Attention<num_heads = 2>(x#, qkv, qkv_bias, ends)",
    # A near miss, after a layer with a mask.
    "unmasked": HEADS_APART.format("masked# = Identity(scores#)"),
}

# Each gives `x$` from `n#`, where `$` is the number of the next layer.
MIXERS = {
    "dense": "up# = MatMul(n#, w#)  active# = Tanh(up#)  x$ = Add(active#, n#)",
    "merged": """flat# = Reshape(n#, rows)  up# = Gemm(flat#, w#)  sizes# = Shape(n#)
        apart# = Reshape(up#, sizes#)  x$ = Add(apart#, n#)""",
    "gated": """up# = MatMul(n#, w#)  left#, right# = Split<axis = -1, num_outputs = 2>(up#)
        gate# = Mul(left#, right#)  twice# = Concat<axis = 2>(gate#, left#)  x$ = Add(twice#, table)""",
    # Near misses, in which tokens mix.
    "mean": "up# = MatMul(n#, w#)  mean# = ReduceMean(up#, ax1)  x$ = Add(n#, mean#)",
    "summed": "up# = MatMul(n#, w#)  x$ = CumSum(up#, second)",
}

SUMMED = "y = ReduceSum<keepdims = 0>(weighted, ax1)"
# Each gives `y` from `out`.
HEADS = {
    "first": "y = Gather<axis = 1>(out, first)",
    "range": "y = Slice(out, at1, at3, ax1)",
    "last": "y = Slice(out, back, end, ax1)",
    "ends": "a = Slice(out, at0, at1, ax1)  b = Slice(out, back, end, ax1)  y = Concat<axis = 1>(a, b)",
    "mean": f"sizes = Shape(out)  all = Expand(column, sizes)  weighted = Mul(out, all)  {SUMMED}",
    "product": "row = Unsqueeze(real, ax1)  y = MatMul(row, out)",
    "greatest": "is_real = Cast<to = 9>(column)  kept = Where(is_real, out, low)  y = ReduceMax(kept, ax1)",
    "last_real": "count = ReduceSum(mask, ax1)  at = Sub(count, second)  y = GatherND<batch_dims = 1>(out, at)",
    # Near misses, in which padding is read.
    "all": "y = Identity(out)",
    "plain_mean": "y = ReduceMean(out, ax1)",
    "leaky_mean": f"raised = Add(column, half)  weighted = Mul(out, raised)  {SUMMED}",
    "padding": "is_real = Cast<to = 9>(column)  y = Where(is_real, zero, out)",
}

LENGTHS = np.arange(TOKENS) < np.array([[3], [TOKENS], [1]])
# On the right, on the left, in the middle beside a row of nothing else, nowhere, and in a batch of one.
PADDINGS = [LENGTHS, LENGTHS[:, ::-1], [[1, 0, 1, 0, 0, 1, 0], [0] * TOKENS], [[1] * TOKENS] * 2, LENGTHS[:1]]


def layer(index: int, attention: str, mixer: str) -> str:
    text = f"""q# = MatMul(x#, wq#)  k# = MatMul(x#, wk#)  v# = MatMul(x#, wv#)  {ATTENTIONS[attention]}
        sum# = Add(a#, x#)  n# = LayerNormalization(sum#, gain)  {MIXERS[mixer]}"""
    return text.replace("#", f"_{index}").replace("$", f"_{index + 1}")


def add_domain(model: onnx.ModelProto, _: Path) -> None:
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    for tensor in model.graph.initializer:
        if tensor.name.startswith(("w_", "wq", "wk", "wv", "qkv")):
            tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor) / 3, tensor.name))
    used = {name for node in model.graph.node for name in node.input}
    for tensor in [tensor for tensor in model.graph.initializer if tensor.name not in used]:
        model.graph.initializer.remove(tensor)


def encoder(name: str, mask: str, layers: list[tuple[str, str]], head: str, paddings: list = PADDINGS) -> Case:
    constants = [f"float {key} = {{{value}}}" for key, value in NUMBERS.items()]
    constants += [f"int64[{len(ints)}] {key} = {{{str(ints)[1:-1]}}}" for key, ints in LISTS.items()]
    constants += [f"float[{WIDTH},{WIDTH}] w{kind}_{at}" for at in range(len(layers)) for kind in ("", "q", "k", "v")]
    constants += [f"float[{WIDTH}] gain, float[{WIDTH},{3 * WIDTH}] qkv, float[{3 * WIDTH}] qkv_bias"]
    constants += [
        f"float[{TOKENS},{WIDTH}] table, float[2,{TOKENS},{TOKENS}] bias, int64 first = {{0}}, int64 second = {{1}}"
    ]
    graph = f"""(float[batch,tokens,{WIDTH}] x_0, int64[batch,tokens] mask) => (float[] y) <{", ".join(constants)}> {{
        real = Cast<to = 1>(mask)  column = Unsqueeze(real, ax2)  keys = Unsqueeze(real, ax12)
        shown = Cast<to = 9>(keys)  flags = Cast<to = 6>(mask)  ends = ReduceSum<keepdims = 0>(flags, ax1)
        grid = Shape(mask)  length = Gather(grid, second)  tokens = Gather(grid, at1)
        square = Concat<axis = 0>(at1, at1, tokens, tokens)  heads = Concat<axis = 0>(grid, split)
        joined = Concat<axis = 0>(grid, back)  {MASKS[mask]}
        {" ".join(layer(index, *kinds) for index, kinds in enumerate(layers))}
        out = Identity(x_{len(layers)})  {HEADS[head]}
    }}"""
    # In a row of nothing but padding, adding -10,000 leaves only three digits of a score, and ONNX Runtime's
    # own operators differ among themselves.
    is_exact = mask != "ten_thousand" and not {"multi_head", "packed", "standard"} & {kinds[0] for kinds in layers}
    paddings = [it for it in paddings if is_exact or np.any(it, 1).all()]
    if mask in ("causal", "neighbour") and "standard" in (kinds[0] for kinds in layers):
        # Padding on the left then sees no key, for which ONNX Runtime is wrong: see `attention_of_lowest_floats`.
        paddings = [it for it in paddings if np.array(it)[:, 0].all()]
    runs = [Run((len(it), TOKENS, WIDTH), np.array(it)) for it in paddings]
    doc = f"The mask is {mask}, the layers are {layers}, and the head is {head}."
    reasons = {"skip_checker": "its output has no rank", "skip_reference": "it may have ONNX Runtime's own operators"}
    return Case(name, doc, graph, runs, opset=23, ir_version=10, edit=add_domain, **reasons)


def named() -> Iterator[Case]:
    usual = ("added", "dense")
    for name, mask, layers, head in (
        ("first_token", "lowest", [usual, usual], "first"),
        ("masked_mean", "ten_thousand", [("added", "merged"), ("biased", "gated")], "mean"),
        ("last_real_token", "causal", [usual], "last_real"),
        ("fused_attention", "lowest", [("packed", "dense"), ("multi_head", "dense"), ("standard", "dense")], "range"),
        ("filled_scores", "lowest", [("filled", "dense")], "greatest"),
        ("both_ends", "lowest", [usual], "ends"),
        ("soft_mask", "soft", [usual], "product"),
        ("second_layer_unmasked", "lowest", [usual, ("unmasked", "dense")], "mean"),
        ("tokens_mix", "lowest", [("added", "summed")], "mean"),
        ("all_tokens", "lowest", [usual, usual], "all"),
        ("plain_mean", "lowest", [usual], "plain_mean"),
        ("leaky_mean", "lowest", [usual], "leaky_mean"),
        ("reads_padding", "lowest", [usual], "padding"),
    ):
        yield encoder(name, mask, layers, head)


def at_random(seed: int) -> Case:
    random = Random(seed)

    def choice(table: dict[str, str]) -> str:
        """The near misses come last, and more rarely."""
        return random.choices(list(table), [2 * len(table) - 1.7 * at for at in range(len(table))])[0]

    layers = [(choice(ATTENTIONS), choice(MIXERS)) for _ in range(random.randint(1, 3))]
    scattered = [[random.random() < 0.5 for _ in range(TOKENS)] for _ in range(random.randint(1, 4))]
    return encoder(f"encoder_{seed}", choice(MASKS), layers, choice(HEADS), [*PADDINGS, scattered])


if __name__ == "__main__":
    if len(sys.argv) == 4:
        for case in map(at_random, range(int(sys.argv[2]), int(sys.argv[2]) + int(sys.argv[3]))):
            write(case, Path(sys.argv[1], case.name))
    else:
        main(named)
