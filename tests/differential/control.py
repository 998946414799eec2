"""Steps that add If, Loop and Scan, whose bodies read the values around them."""

import numpy as np
from fusions import followed, gelu
from graph import ROUNDING, Rejected, Value, declare
from onnx import TensorProto, helper
from operators import STEPS, activation, code, step

F32 = ["float32"]


def undeclared(value):
    return declare(value.name, value.array, None)


def parameter(g, array):
    return Value(next(g.names), array, [array] * 2)


def add(g, operator, inputs, outputs, **attributes):
    names = [value.name if value else "" for value in inputs]
    node = helper.make_node(operator, names, [next(g.names) for _ in range(outputs)], **attributes)
    values = g.outer_values(node)
    return g.unit([node], values if operator == "If" else [shaken(g, value) for value in values])


def shaken(g, value):
    """A body rounds in every turn, and later turns may magnify that. Rounding what it reads shows whether they do."""
    if value.dtype not in F32:
        return value
    error = g.rng.choice([-1, 1], value.shape) * ROUNDING[value.dtype]
    shadows = [
        np.asarray(side * (1 + sign * error), value.dtype) for side, sign in zip(value.shadows, (1, -1), strict=True)
    ]
    return Value(value.name, value.array, shadows)


def branch(g, dtype=None):
    """One or two steps of any kind, other branches among them."""
    inner = g.inner()
    for _ in range(g.int(1, 2)):
        inner.attempt(g.choice(STEPS))
    y = inner.results[-1] if inner.results else inner.pick()
    if dtype and y.dtype != dtype:
        y = inner.pick([dtype])
    y = inner.add("Identity", y, exact=True)
    return helper.make_graph(inner.nodes, "branch", [], [undeclared(y)]), y.dtype


@step(3)
def if_(g):
    if g.opset < 11:
        raise Rejected  # Both branches had to give one shape.
    then, dtype = branch(g)
    otherwise, _ = branch(g, dtype)
    condition = g.given(np.full(g.choice([(), (1,)]), g.chance()), fed=0.7)
    add(g, "If", [condition], 1, then_branch=then, else_branch=otherwise)


def turn(inner, x):
    """Steps that are defined for any floats, as each turn brings others. The result is bounded, and shaped as `x`."""
    inner.next_pick = x
    y = x
    if x.rank and inner.chance():
        y = inner.add("MatMul", x, inner.new([x.shape[-1]] * 2, "float32"))
    if inner.chance(0.2):
        gelu(inner)
    else:
        inner.next_pick = None
        followed(inner, y) if inner.chance() else activation(inner, y)
    y = inner.add("Tanh", inner.results[-1])
    if y.shape != x.shape:
        raise Rejected
    return y


@step(2)
def loop(g):
    x, inner = g.pick(F32, range(4)), g.inner()
    number, goes_on, carried = (parameter(g, array) for array in (np.array(0, np.int64), np.array(True), x.array))
    counted = inner.add("Add", carried, inner.add("Cast", number, to=code("float32"), exact=True))
    y = turn(inner, counted if g.chance() else carried)
    limit = inner.given(np.int64(g.int(0, 4)))
    again = inner.add("Less", number, limit) if g.chance() else inner.add("Identity", goes_on)
    collected = [inner.add("Neg", y, exact=True)] * g.flag()
    if g.chance(0.3) and x.rank:
        y = inner.add("Concat", y, inner.add("Identity", y, exact=True), axis=0, exact=True)
        y = inner.add("Slice", y, starts=[1], ends=[x.shape[0] + 1], axes=[0], exact=True)
    inputs = [declare(number.name, number.array, []), declare(goes_on.name, goes_on.array, []), undeclared(carried)]
    outputs = [helper.make_tensor_value_info(again.name, TensorProto.BOOL, []), *map(undeclared, [y, *collected])]
    # Without a turn, the spec leaves the shape of a scan output open.
    count, first = g.given(np.int64(g.int(len(collected), 4))), g.maybe(g.given(np.array(True)))
    add(g, "Loop", [count, first, x], 1 + len(collected), body=helper.make_graph(inner.nodes, "body", inputs, outputs))


@step(2)
def scan(g):
    x = g.pick(F32, range(1, 5))
    if g.opset < 11 or not x.array.size:
        raise Rejected
    axis, inner = g.axis(x.rank), g.inner()
    first = np.asarray(x.array.take(0, axis))
    initial = g.new(first.shape, "float32")
    state, item = parameter(g, initial.array), parameter(g, first)
    y = turn(inner, inner.add(g.choice(["Add", "Mul"]), state, item))
    outputs = [y, inner.add("Sub", y, item)]
    body = helper.make_graph(inner.nodes, "body", [*map(undeclared, [state, item])], [*map(undeclared, outputs)])
    inputs = {"num_scan_inputs": 1, "scan_input_axes": [axis], "scan_input_directions": [g.flag()]}
    results = {"scan_output_axes": [g.axis(x.rank)], "scan_output_directions": [g.flag()]}
    add(g, "Scan", [initial, x], 2, body=body, **inputs, **results)
