"""A step that makes a sequence, edits it, and takes a tensor out of it."""

import numpy as np
from graph import Rejected, declare
from onnx import helper
from operators import RANKS, step


@step(3)
def sequence(g):
    x = g.pick(ranks=RANKS)
    if g.opset < 11 or not x.array.size:
        raise Rejected
    nodes, inputs, axis = [], [], g.axis(x.rank)

    def node(operator, *operands, **attributes):
        inputs.extend(value for value in operands if not isinstance(value, str))
        names = [value if isinstance(value, str) else value.name for value in operands]
        nodes.append(helper.make_node(operator, names, [next(g.names)], **attributes))
        return nodes[-1].output[0]

    def position():
        return [g.given(np.array(g.int(-2, 2), g.choice(["int64", "int32"])))]

    cut = g.int(0, x.shape[axis])
    items = g.choice([
        lambda: node("SequenceConstruct", x, *(g.new(x.shape, x.dtype) for _ in range(g.int(0, 2)))),
        lambda: node("SplitToSequence", x, axis=axis, keepdims=g.flag()),
        lambda: node("SplitToSequence", x, g.given(np.int64(g.int(1, 3))), axis=axis),
        lambda: node("SplitToSequence", x, g.given(np.array([cut, x.shape[axis] - cut], np.int64)), axis=axis),
    ])()  # fmt: skip
    for _ in range(g.int(0, 2)):
        if g.chance(0.3) and g.opset >= 17:
            item, result = next(g.names), next(g.names)
            ends = ([declare(name, x.array, None)] for name in (item, result))
            doubled = helper.make_node("Concat", [item, item], [result], axis=0)
            items = node("SequenceMap", items, body=helper.make_graph([doubled], "body", *ends))
        elif g.chance():
            items = node("SequenceInsert", items, g.new(x.shape, x.dtype), *position() * g.flag())
        else:
            items = node("SequenceErase", items, *position() * g.flag())
    # ONNX Runtime stacks an empty item with others of any shape, which the spec forbids.
    may_stack = 0 < cut < x.shape[axis]
    g.choice([
        lambda: node("SequenceAt", items, *position()),
        lambda: node("ConcatFromSequence", items, axis=axis, new_axis=g.flag() * may_stack),
        lambda: node("ConcatFromSequence", items, axis=axis),
        lambda: node("SequenceLength", items),
    ])()  # fmt: skip
    g.unit(nodes, inputs, exact=True)
