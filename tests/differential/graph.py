"""A random graph that is run as it grows, so that each new node can be chosen to fit real values."""

import copy
import warnings
from collections import Counter
from dataclasses import dataclass

import numpy as np
import onnx
import onnxruntime
from onnx import defs, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

FLOATS = ["float32"] * 8 + ["float64", "float16"]
INTS = ["int64"] * 3 + ["int32"] * 2 + ["int8", "uint8", "int16", "uint16", "uint32", "uint64"]
NUMBERS = FLOATS + INTS[:7]
ANY = FLOATS + INTS + ["bool"] * 2
CONTRIB = "com.microsoft"
WORDS = ["", "a", "A", "the", "The cat", "a b  c", " a ", "x,y,,z", "b", "cat", "12"]

# How far apart two right implementations may round, and the tests' rtol and atol.
ROUNDING = {"float16": 1e-3, "float32": 1e-6, "float64": 1e-14}
TOLERANCE = {"float16": (1e-2, 1e-2), "float32": (1e-3, 1e-5), "float64": (1e-7, 1e-9)}
# The most elements of a tensor, unless a step asks for large ones.
MOST = 20000
# Beyond this magnitude a number is extreme.
ORDINARY = 1e4
# The reference evaluator gives these their meaning of opset 13 in every opset.
REFERENCE_IS_WRONG_BEFORE_13 = {"Softmax", "LogSoftmax", "Hardmax"}
# In these it follows the spec's text, and we follow ONNX Runtime. The cases in `generators/answers.py` show where.
REFERENCE_IS_NO_JUDGE = {"AveragePool", "ConvTranspose", "Loop", "LpPool", "MaxPool", "Slice"}
# It is too slow for large tensors, except in these.
REFERENCE_IS_FAST = {"Gather"}

OPTIONS = onnxruntime.SessionOptions()
OPTIONS.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
OPTIONS.intra_op_num_threads = 1
OPTIONS.log_severity_level = 4
onnxruntime.set_default_logger_severity(4)
warnings.simplefilter("ignore")


class Rejected(Exception):
    """The node cannot serve as a test."""


@dataclass(eq=False)
class Value:
    name: str
    array: np.ndarray
    # The value as it would be had every earlier node rounded up, or down.
    shadows: list[np.ndarray]

    @property
    def shape(self):
        return self.array.shape

    @property
    def rank(self):
        return self.array.ndim

    @property
    def dtype(self):
        return self.array.dtype.name

    @property
    def is_ordinary(self):
        return self.dtype == "object" or (np.abs(self.array.astype(float)) <= ORDINARY).all()


def agree(a, b, margin=1.0):
    if a.shape != b.shape or a.dtype != b.dtype:
        return False
    rtol, atol = TOLERANCE.get(a.dtype.name, (0, 0))
    return np.allclose(a, b, rtol * margin, atol * margin, equal_nan=True) if rtol else np.array_equal(a, b)


def declare(name, array, shape):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)


def all_nodes(nodes):
    """With those of subgraphs."""
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from all_nodes(attribute.g.node)


def names_read(nodes):
    return {name for node in all_nodes(nodes) for name in node.input}


def names_of_operators(nodes):
    return {node.op_type for node in all_nodes(nodes)}


class Graph:
    def __init__(self, rng: np.random.Generator) -> None:
        self.rng, self.disputes = rng, Counter()
        self.opset = int(rng.integers(7, 28)) if self.chance(0.6) else int(rng.integers(17, 28))
        self.nodes, self.initializers, self.inputs, self.results = [], [], [], []
        # What the next `pick` must give.
        self.next_pick = None
        self.most = MOST
        self.names = (f"v{index}" for index in range(10**6))

    def chance(self, probability=0.5):
        return self.rng.random() < probability

    def choice(self, options):
        return options[self.rng.integers(len(options))]

    def int(self, low, high):
        """From `low` to `high`, both included."""
        return int(self.rng.integers(low, max(low, high) + 1))

    def ints(self, low, high, count):
        return [self.int(low, high) for _ in range(count)]

    def flag(self):
        return self.int(0, 1)

    def maybe(self, value):
        return value if self.chance() else None

    def axis(self, rank):
        return self.int(-rank if self.opset >= 11 else 0, rank - 1)

    def axes(self, rank, count=None):
        chosen = self.rng.permutation(rank)[: self.int(1, rank) if count is None else count]
        return [int(axis) - rank * (self.opset >= 11 and self.chance()) for axis in chosen]

    def size(self):
        return 0 if self.chance(0.03) else self.choice([1, 1, 2, 3, 3, 4, 5, 6, 7, 9, 17])

    def random(self, shape, dtype):
        if dtype == "object":
            return np.array(self.rng.choice(WORDS, shape), object)
        if dtype.startswith("float"):
            array = self.rng.standard_normal(shape) * 1.5
            # Halves bring ties and zeros.
            return np.asarray(np.round(array * 2) / 2 if self.chance(0.2) else array, dtype)
        low = 0 if dtype[0] in "ub" else -9
        return np.asarray(self.rng.integers(low, 2 if dtype == "bool" else 10, shape), dtype)

    def given(self, array, fed=0.3):
        """A graph input with the probability `fed`, else an initializer or a Constant node."""
        value = Value(next(self.names), np.asarray(array), [np.asarray(array)] * 2)
        if self.chance(fed):
            self.inputs.append(value)
        elif self.chance(0.7) or self.opset < 9:
            self.initializers.append(numpy_helper.from_array(value.array, value.name))
        else:
            self.nodes.append(
                helper.make_node("Constant", [], [value.name], value=numpy_helper.from_array(value.array))
            )
        return value

    def new(self, shape, dtype, fed=0.3):
        if np.prod(shape) > self.most:
            raise Rejected
        return self.given(self.random(shape, dtype), fed)

    def pick(self, dtypes=ANY, ranks=range(6), finite=True):
        """Mostly a recent result that fits, else a new input. Few operators define what they make of NaN."""
        if value := self.next_pick:
            self.next_pick = None
            if value.dtype not in dtypes or value.rank not in ranks:
                raise Rejected
            return value
        fits = [
            value
            for value in self.results
            if value.dtype in dtypes and value.rank in ranks and (not finite or value.is_ordinary)
        ]
        if fits and self.chance(0.85):
            return self.choice(fits[-3:])
        return self.new([self.size() for _ in range(self.choice(ranks))], self.choice(dtypes), fed=0.9)

    def beside(self, x, dtype=None, stretch=True):
        """A value that broadcasts with `x`. With `stretch`, it may make the result larger."""
        twins = [value for value in self.results if (value.shape, value.dtype) == (x.shape, dtype or x.dtype)]
        twins = [value for value in twins if not x.is_ordinary or value.is_ordinary]
        if twins and self.chance(0.3):
            return self.choice(twins)
        shape = [size if self.chance(0.7) else 1 for size in x.shape[self.int(0, x.rank) * self.flag() :]]
        if stretch and len(shape) == x.rank and self.chance(0.2):
            shape = [self.size() if own == 1 else size for own, size in zip((1, *x.shape), (1, *shape), strict=True)]
        return self.new(shape, dtype or x.dtype)

    def add(self, operator, *inputs, outputs=1, exact=False, **named):
        """Adds a node. Each of `named` becomes an attribute or an input, as the opset has it, or is left out."""
        if not defs.has(operator, self.opset):
            raise Rejected
        schema, inputs, attributes = defs.get_schema(operator, self.opset), list(inputs), {}
        positions = [formal.name for formal in schema.inputs]
        for name, value in named.items():
            if value is not None and name in schema.attributes:
                attributes[name] = value.tolist() if isinstance(value, np.ndarray) else value
            elif value is not None and name in positions:
                inputs += [None] * (positions.index(name) + 1 - len(inputs))
                array = np.array(value, np.int64) if isinstance(value, list | int) else value
                inputs[positions.index(name)] = value if isinstance(value, Value) else self.given(array)
        return self.append(operator, inputs, outputs, exact, attributes)

    def contrib(self, operator, *inputs, outputs=1, **attributes):
        """Adds a node of ONNX Runtime's own domain."""
        while inputs[-1] is None:
            inputs = inputs[:-1]
        return self.append(operator, inputs, outputs, False, attributes | {"domain": CONTRIB})

    def append(self, operator, inputs, outputs, exact, attributes):
        if operator == "DynamicQuantizeLinear" and not np.isfinite(inputs[0].array).all():
            raise Rejected
        # Rounding decides whether two numbers are equal, what remains of a division, and whether a divisor is zero.
        if operator in ("Mod", "Unique") and not np.array_equal(*inputs[-1].shadows):
            raise Rejected
        is_division = operator == "Div" and inputs[1].array.dtype.kind in "fiu"
        if is_division and not np.array_equal(*map(np.sign, inputs[1].shadows)):
            raise Rejected
        names = [next(self.names) for _ in range(outputs)]
        try:
            node = helper.make_node(operator, [value.name if value else "" for value in inputs], names, **attributes)
        except (TypeError, ValueError) as error:
            raise Rejected from error
        return self.unit([node], inputs, exact)

    def unit(self, nodes, inputs, exact=False):
        """Adds nodes of which only the last gives results. Between them may lie sequences."""
        results = self.run(nodes, {value.name: value for value in inputs if value}, exact)
        self.nodes += nodes
        self.results += results
        return results[0] if len(results) == 1 else results

    def inner(self):
        """A subgraph, which sees the values so far. The inputs and initializers that it adds are this graph's."""
        inner = copy.copy(self)
        inner.nodes, inner.results = [], list(self.results)
        return inner

    def outer_values(self, node):
        """Those that a node reads, in its subgraphs too."""
        names = names_read([node])
        arrays = {tensor.name: numpy_helper.to_array(tensor) for tensor in self.initializers if tensor.name in names}
        for constant in self.nodes:
            if constant.op_type == "Constant" and constant.output[0] in names:
                arrays[constant.output[0]] = numpy_helper.to_array(constant.attribute[0].t)
        computed = [value for value in self.inputs + self.results if value.name in names]
        return computed + [Value(name, array, [array] * 2) for name, array in arrays.items()]

    def run(self, nodes, inputs, exact):
        node = nodes[-1]
        declared = [declare(name, value.array, value.shape) for name, value in inputs.items()]
        model = self.model(nodes, declared, [onnx.ValueInfoProto(name=name) for name in node.output], [])
        feed = {name: value.array for name, value in inputs.items()}
        try:
            session = onnxruntime.InferenceSession(model.SerializeToString(), OPTIONS)
            arrays = session.run(None, feed)
            shadows = [session.run(None, {n: v.shadows[side] for n, v in inputs.items()}) for side in (0, 1)]
        except Exception as error:
            raise Rejected from error
        if self.is_disputed(model, feed, arrays):
            self.disputes[node.op_type] += 1
            raise Rejected

        results, is_ordinary = [], all(value.is_ordinary for value in inputs.values())
        for name, array, *sides in zip(node.output, arrays, *shadows, strict=True):
            if array.dtype == object:
                results.append(Value(name, array, sides))
                continue
            finite = np.abs(array[np.isfinite(array)].astype(float))
            finite = finite if is_ordinary and not node.domain else finite[finite <= ORDINARY]
            # A result that hangs on the last bit of an earlier one is no test, and neither is an overflow.
            if (
                array.size > self.most
                or finite.max(initial=0) > ORDINARY
                or not all(agree(s, array, 0.4) for s in sides)
            ):
                raise Rejected
            if not exact and array.dtype.name in ROUNDING:
                error = self.rng.choice([-1, 1], array.shape) * ROUNDING[array.dtype.name]
                error = error * np.nan_to_num(np.abs(array) + finite.max(initial=0) / 8, posinf=0)
                sides = [
                    np.asarray(side + sign * error, array.dtype) for side, sign in zip(sides, (1, -1), strict=True)
                ]
            results.append(Value(name, array, sides))
        return results

    def is_disputed(self, model, feed, arrays):
        """Whether ONNX's reference evaluator runs the node and gets something else."""
        operators = names_of_operators(model.graph.node)
        if any(array.size > MOST for array in [*feed.values(), *arrays]) and operators - REFERENCE_IS_FAST:
            return False
        if operators & REFERENCE_IS_NO_JUDGE:
            return False
        if operators & REFERENCE_IS_WRONG_BEFORE_13 and self.opset < 13:
            return False
        try:
            reference = ReferenceEvaluator(model).run(None, {name: array.copy() for name, array in feed.items()})
            return not all(agree(np.asarray(a, b.dtype), b, 0.4) for a, b in zip(reference, arrays, strict=False))
        except Exception:
            return False

    def model(self, nodes, inputs, outputs, initializers):
        graph = helper.make_graph(nodes, "random", inputs, outputs, initializers)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid(CONTRIB, 1)]
        return helper.make_model(graph, ir_version=10, opset_imports=opsets)

    def attempt(self, step):
        """Takes a step, and undoes all of it if a node is rejected."""
        lists = self.nodes, self.initializers, self.inputs, self.results
        lengths = [len(items) for items in lists]
        try:
            step(self)
        except Rejected:
            for items, length in zip(lists, lengths, strict=True):
                del items[length:]
            return False
        finally:
            self.next_pick = None
        return True

    def save(self, folder):
        """Writes the case. Each size may be symbolic, under names that clash on purpose, and a rank undeclared."""
        read = names_read(self.nodes)
        outputs = [value for value in self.results if value.name not in read or self.chance(0.08)]

        def blurred(value, symbolic):
            shape = [self.choice(["n", "m", None]) if self.chance(symbolic) else size for size in value.shape]
            return declare(value.name, value.array, None if self.chance(0.05) else shape)

        symbolic = self.choice([0, 0.3, 1])
        declared = [blurred(value, symbolic) for value in self.inputs], [blurred(value, 1) for value in outputs]
        (folder / "test_data_set_0").mkdir(parents=True)
        onnx.save(self.model(self.nodes, *declared, self.initializers), folder / "model.onnx")
        for kind, values in ("input", self.inputs), ("output", outputs):
            for index, value in enumerate(values):
                tensor = numpy_helper.from_array(value.array, value.name)
                onnx.save_tensor(tensor, folder / "test_data_set_0" / f"{kind}_{index}.pb")
