"""Cases for subgraphs, sequences, text, Dropout and the channel norms, and for functions and the forms of constants."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from casekit import Case, Run, main
from onnx import helper, numpy_helper

PARTIAL = "the reference evaluator implements only a part of the operator"


def loops() -> Iterator[Case]:
    yield Case(
        "loop_captures",
        "Outer values and weights in a body. Without an iteration, sizes that are not known become zero.",
        """(int64 n, bool go, float[B,40] x) => (float[B,40] y, float[N,?,40] all, int64[N] numbers) <float[40] w> {
            outer = Tanh(x)
            y, all, numbers = Loop<body = b (int64 i, bool c, float[B,40] s)
                => (bool more, float[B,40] next, float[B,40] item, int64 number) <int64 last = {2}> {
                half = Sigmoid(w)  scaled = Mul(s, half)  next = Add(scaled, outer)
                item = Neg(next)  number = Identity(i)  more = Less(i, last)
            }>(n, go, x)
        }""",
        [Run(n, go, (2, 40)) for n, go in [(2, True), (9, True), (0, True), (-1, True), (4, False)]],
        skip_reference=PARTIAL,
    )
    yield Case(
        "loop_shapes_change",
        "One carried value grows, and the other takes its shape an iteration later. No shape may be folded.",
        """(bool go, float[2] x) => (float[?] a, float[?] b, int64[N,1] sizes, int64[1] last) {
            a, b, sizes = Loop<body = g (int64 i, bool c, float[?] p, float[?] q)
                => (bool more, float[?] longer, float[?] same, int64[1] size) <int64 limit = {100}> {
                longer = Concat<axis = 0>(p, p)  same = Identity(p)  size = Shape(q)
                count = Size(longer)  more = Less(count, limit)
            }>("", go, x, x)
            last = Shape(b)
        }""",
        [Run(True), Run(False)],
        skip_reference=PARTIAL,
    )
    yield Case(
        "loop_nested",
        "The inner loop reads values of both graphs around it. The outer body declares its number as a vector.",
        """(int64 n, float[3] x) => (float[3] y, int64[N,1] numbers) <bool go = {1}> {
            y, numbers = Loop<body = outer (int64[1] i, bool c, float[3] s) => (bool d, float[3] t, int64[1] k) {
                d = Identity(c)  k = Identity(i)
                t = Loop<body = inner (int64 j, bool e, float[3] u) => (bool f, float[3] v) {
                    f = Identity(e)  product = Mul(u, x)  v = Add(product, s)
                }>(n, go, s)
            }>(n, go, x)
        }""",
        [Run(3), Run(0)],
        skip_reference=PARTIAL,
    )
    yield Case(
        "scan_axes_directions",
        "Inputs and outputs each have their own axis and direction.",
        """(float[2,20] start, float[2,T,20] a, float[20,T] b) => (float[2,20] sum, float[2,20,T] sums, float[T,20] c) {
            gain = Abs(start)
            sum, sums, c = Scan<num_scan_inputs = 2, scan_input_axes = [1, -1], scan_input_directions = [0, 1],
                scan_output_axes = [-1, 0], scan_output_directions = [1, 0],
                body = g (float[2,20] s, float[2,20] p, float[20] q) => (float[2,20] t, float[2,20] u, float[20] v) {
                    product = Mul(p, q)  t = Add(s, product)  u = Mul(t, gain)  v = Neg(q)
                }>(start, a, b)
        }""",
        [Run(None, (2, steps, 20), (20, steps)) for steps in (4, 1)],
        skip_reference=PARTIAL,
    )
    yield Case(
        "scan_no_steps",
        "The state passes through, and the output has no elements along its axis.",
        """(float[3] start, float[T,3] x) => (float[3] sum, float[3,T] sums) {
            sum, sums = Scan<num_scan_inputs = 1, scan_output_axes = [1],
                body = g (float[3] s, float[3] p) => (float[3] t, float[3] u) { t = Add(s, p)  u = Neg(t) }>(start, x)
        }""",
        [Run(None, (0, 3), want=lambda start, _: [start, np.zeros((3, 0))])],
        skip_runtime="it cannot scan nothing",
        skip_reference=PARTIAL,
    )
    yield Case(
        "scan8_lengths",
        "A reversed row starts at its own last step, and zeros fill its output.",
        """(int64[3] lengths, float[3,8] start, float[3,4,8] a, float[3,4,8] b) => (float[3,8] sum, float[3,4,8] sums) {
            sum, sums = Scan<num_scan_inputs = 2, directions = [0, 1],
                body = g (float[8] s, float[8] p, float[8] q) => (float[8] t, float[8] u) {
                    product = Mul(p, q)  t = Add(s, product)  u = Neg(t)
                }>(lengths, start, a, b)
        }""",
        [Run([4, 4, 4]), Run([2, 4, 1])],
        opset=8,
        skip_reference=PARTIAL,
    )


def sequences() -> Iterator[Case]:
    yield Case(
        "sequence_edits",
        "Positions from the front and from the back, and their defaults.",
        """(float[2,40] a, float[1,40] b, int32 at) => (float[?,40] joined, float[?,40] item, int64 length) {
            none = SequenceEmpty()  one = SequenceInsert(none, a)  two = SequenceInsert(one, b)
            c = Neg(a)  three = SequenceInsert(two, c, at)  item = SequenceAt(three, at)
            d = Abs(b)  four = SequenceInsert(three, d)  fewer = SequenceErase(four, at)  rest = SequenceErase(fewer)
            joined = ConcatFromSequence<axis = -2>(rest)  length = SequenceLength(rest)
        }""",
        [Run(None, None, at) for at in (0, 2, -1, -2)],
        skip_reference=PARTIAL,
    )
    yield Case(
        "sequence_splits",
        "A scalar length leaves a shorter last part, listed ones may be zero, and stacking takes any axis.",
        """(float[3,7,4] x, int64 size, int32[3] sizes) => (float[3,?,4] tail, float[3,7,?] part, float[3,4,7] moved,
            float[1,3,7,4] kept) <int64 last = {-1}> {
            chunks = SplitToSequence<axis = 1>(x, size)  tail = SequenceAt(chunks, last)
            listed = SplitToSequence<axis = -1, keepdims = 0>(x, sizes)  part = SequenceAt(listed, last)
            slices = SplitToSequence<axis = 1, keepdims = 0>(x)
            moved = ConcatFromSequence<axis = -1, new_axis = 1>(slices)
            rows = SplitToSequence(x)  kept = ConcatFromSequence<axis = 1, new_axis = 1>(rows)
        }""",
        [Run(None, 3, [1, 0, 3]), Run(None, 9, [2, 2, 0])],
        skip_reference=PARTIAL,
    )
    yield Case(
        "sequence_map_captures",
        "A body with an outer value and a tensor as operands, over a full and an empty sequence.",
        """(float[3,2] x, float[2] y) => (float[3,2] z, int64 length) {
            rows = SplitToSequence(x)  outer = Abs(y)  none = SequenceEmpty()
            mapped = SequenceMap<body = g (float[1,2] row, float[2] v) => (float[1,2] out) {
                sum = Add(row, v)  out = Mul(sum, outer)
            }>(rows, y)
            z = ConcatFromSequence<axis = 0>(mapped)
            nothing = SequenceMap<body = h (float[] item) => (float[] negated) { negated = Neg(item) }>(none)
            length = SequenceLength(nothing)
        }""",
        opset=17,
        skip_reference=PARTIAL,
    )


def text() -> Iterator[Case]:
    patterns = [
        r"\d+", r"\w+\b.?", r"\S+\s\S+", r"[\W\d-]+", r"[a[&~-]+", r"\<a\>|x{,2}|a{2}", r"\Qa.b\E|\101\x42\x{43}",
        r"(?i)é[[:alpha:]]|(?P<n>a)|ab", r"\p{^Greek}\pL", r"[]^+--]+", r"(?s:a.b)|\D\B\D", r"\pC",
    ]  # fmt: skip

    def set_patterns(model: onnx.ModelProto, _: Path) -> None:
        for node, pattern in zip(model.graph.node, patterns, strict=False):
            node.attribute.append(helper.make_attribute("pattern", pattern))

    words = ["12", "١٢", "é", "aé", "a b", "a\u00a0b", "a\vb", "[&~-", "<a>", "a", "x{,2}", "aa", "a.b", "a\nb", "ABC"]
    words += ["Éa", "ab", "αa", "]^,", "", "12\n", "\x01", "\u0378"]
    names = [f"m{index}" for index in range(len(patterns))]
    yield Case(
        "regex_re2_syntax",
        "What RE2 reads otherwise than the regex crate.",
        f"""(string[N] x) => (bool[?] y) {{
            {" ".join(f"{name} = RegexFullMatch(x)" for name in names)}  y = Concat<axis = 0>({", ".join(names)})
        }}""",
        [Run(words)],
        opset=20,
        edit=set_patterns,
        skip_reference="it uses Python's syntax",
    )
    yield Case(
        "string_split_edges",
        "Empty strings, long delimiters, and limits on the splits.",
        """(string[2,2] x) => (string[2,2,?] a, int64[2,2] m, string[2,2,?] b, int64[2,2] n, string[2,2,?] c) {
            a, m = StringSplit<delimiter = "→ ", maxsplit = 2>(x)
            b, n = StringSplit<maxsplit = 1>(x)
            whole, unused = StringSplit<maxsplit = 0>(x)  c = StringConcat(whole, whole)
        }""",
        [Run([["", "  "], ["→ a→ → b→ c", " one  two three "]])],
        opset=20,
        skip_reference="it splits an empty string into one part",
    )
    yield Case(
        "string_normalizer_letters",
        "Case changes letter by letter, and whole elements alone are stopwords.",
        """(string[1,N] x) => (string[1,?] upper, string[1,?] lower) {
            upper = StringNormalizer<case_change_action = "UPPER", stopwords = ["ÉTÉ"], locale = "C.UTF-8">(x)
            lower = StringNormalizer<case_change_action = "LOWER", stopwords = ["ÉTÉ"], is_case_sensitive = 1,
                locale = "C.UTF-8">(x)
        }""",
        [Run([["été", "Straße", "ΟΔΟΣ", "", "un été"]]), Run([["ÉTÉ"]])],
        skip_reference="it strips accents",
    )
    grams = """min_gram_length = 1, max_gram_length = 3, max_skip_count = 1, ngram_counts = [0, 2, 6],
        ngram_indexes = [0, 1, 2, 3, 4], weights = [0.5, 2.0, 3.0, 0.25, 7.0],
        pool_strings = ["a", "b", "a", "b", "b", "b", "a", "b", "a"]"""
    yield Case(
        "tfidf_modes",
        "Strings, weights and skipping 3-grams in each mode.",
        f"""(string[2,N] x) => (float[2,5] tf, float[2,5] idf, float[2,5] both) {{
            tf = TfIdfVectorizer<mode = "TF", {grams}>(x)
            idf = TfIdfVectorizer<mode = "IDF", {grams}>(x)
            both = TfIdfVectorizer<mode = "TFIDF", {grams}>(x)
        }}""",
        [Run([list("abababa"), list("acbcacb")]), Run([[], []])],
        skip_reference=PARTIAL,
    )
    yield Case(
        "tfidf_weights_in_pool_order",
        "Weights follow the pool, not the output.",
        """(int32[4] x) => (float[3] y) {
            y = TfIdfVectorizer<mode = "TFIDF", min_gram_length = 1, max_gram_length = 1, max_skip_count = 3,
                ngram_counts = [0], ngram_indexes = [2, 0, 1], weights = [10.0, 100.0, 1000.0],
                pool_int64s = [5, 6, 7]>(x)
        }""",
        [Run([5, 6, 5, 7], want=[[100, 1000, 20]])],
        skip_reference="it looks weights up by the output's index",
    )


def standardised(x: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


def norms() -> Iterator[Case]:
    statistics = "float[8] s, float[8] b, float[8] m, float[8] v = {1, 2, 3, 0.5, 0.1, 4, 1, 0.01}"
    yield Case(
        "batch_norm_folded",
        "Into convolutions with and without a bias, which share weights, and before a residual and an activation.",
        f"""(float[N,8,5,5] x) => (float[N,8,5,5] y) <float[8,4,3,3] w, float[8] bias, {statistics}> {{
            c = Conv<group = 2, pads = [1, 1, 1, 1]>(x, w, bias)  n = BatchNormalization(c, s, b, m, v)  r = Tanh(n)
            d = Conv<group = 2, pads = [1, 1, 1, 1]>(x, w)  positive = Abs(m)
            o = BatchNormalization<epsilon = 0.1>(d, b, s, m, positive)  sum = Add(o, r)  y = Relu(sum)
        }}""",
        [Run((batch, 8, 5, 5)) for batch in (2, 1, 0)],
    )
    yield Case(
        "batch_norm_not_folded",
        "After a convolution that is read twice or has weights as input, twice in a row, and with a scale as input.",
        f"""(float[2,8,6] x, float[8,8,1] u, float[8] t) => (float[2,8,6] c, float[2,8,6] p, float[2,8,6] q,
            float[2,8,6] r) <float[8,8,1] w, {statistics}> {{
            c = Conv(x, w)  p = BatchNormalization(c, s, b, m, v)
            d = Conv(x, u)  e = BatchNormalization(d, s, b, m, v)  q = BatchNormalization(e, s, b, m, v)
            f = Conv(x, w)  r = BatchNormalization(f, t, b, m, v)
        }}""",
        [Run(), Run()],
    )
    yield Case(
        "batch_norm_ranks_and_types",
        "A vector has one channel, and statistics may be wider than the data.",
        f"""(float[5] x, float16[9,8] h) => (float[5] y, float16[9,8] z) <float[1] k = {{1.5}}, {statistics}> {{
            y = BatchNormalization(x, k, k, k, k)  z = BatchNormalization(h, s, b, m, v)
        }}""",
        skip_reference=PARTIAL,
    )
    yield Case(
        "batch_norm_per_element",
        "Without `spatial`, each element of a sample has its own statistics.",
        """(float[9,2,4] x, float[2,4] s) => (float[9,2,4] y, float[9,2,4] z) <float[2,4] b, float[2,4] m> {
            v = Abs(m)  y = BatchNormalization<spatial = 0>(x, s, b, m, v)
            z = BatchNormalization<spatial = 0>(x, m, b, m, v)
        }""",
        opset=7,
        skip_reference=PARTIAL,
    )
    yield Case(
        "is_test_opset6",
        "Before opset 7, `is_test` chooses the mode, and Dropout's mask has the data's type.",
        """(float[4,2,9] x) => (float[4,2,9] test, float[4,2,9] train, float[2] new_mean, float[2] new_var,
            float[2] mean, float[2] var, float[4,2,9] same, float[4,2,9] mask)
            <float[2] one = {1, 1}, float[2] zero = {0, 0}> {
            test = BatchNormalization<is_test = 1, epsilon = 3.0>(x, one, zero, zero, one)
            train, new_mean, new_var, mean, var = BatchNormalization<momentum = 0.75>(x, one, zero, zero, one)
            kept = Dropout<is_test = 1>(x)  same, mask = Dropout<ratio = 0.0>(kept)
        }""",
        [
            Run(
                want=lambda x: [
                    *(x / 2, standardised(x, (0, 2)), x.mean((0, 2)) / 4, 0.75 + x.var((0, 2)) / 4),
                    *(x.mean((0, 2)), x.var((0, 2)), x, np.ones_like(x)),
                ]
            )
        ],
        opset=6,
        skip_runtime="it starts at opset 7",
        skip_reference=PARTIAL,
    )
    yield Case(
        "instance_and_group_norm",
        "Other ranks, 16-bit floats, and an empty batch.",
        """(float[N,6,20] x, float16[2,6,2,3,2] h) => (float[N,6,20] y, float16[2,6,2,3,2] g, float16[2,6,2,3,2] i)
            <float[6] s, float[6] b, float16[6] hs, float16[6] hb> {
            y = InstanceNormalization<epsilon = 0.01>(x, s, b)
            g = GroupNormalization<num_groups = 3>(h, hs, hb)  i = InstanceNormalization(h, hs, hb)
        }""",
        [Run((2, 6, 20)), Run((0, 6, 20))],
        opset=21,
        skip_reference=PARTIAL,
    )
    yield Case(
        "group_norm_opset18",
        "Scale and bias have one number for each group.",
        """(float[2,6,7] x, float[2] s, float[2] b) => (float[2,6,7] y) {
            y = GroupNormalization<num_groups = 2>(x, s, b)
        }""",
        opset=18,
        skip_checker="this version is deprecated",
    )
    yield Case(
        "lrn_windows",
        "An even window reaches further up than down, and a window may be wider than the channels.",
        """(float[2,5,9] x) => (float[2,5,9] even, float[2,5,9] wide) {
            even = LRN<size = 4, alpha = 2.0, beta = 0.5, bias = 0.5>(x)  wide = LRN<size = 99, alpha = 30.0>(x)
        }""",
        [Run(want=lambda x: [lrn(x, 4, 2, 0.5, 0.5), lrn(x, 99, 30, 0.75, 1)])],
        skip_runtime="it takes only odd windows and four axes",
    )
    yield Case(
        "lp_and_mean_variance_norm",
        "Other axes, norms of zero, and a Dropout that is known not to train.",
        """(float[3,5,6] x) => (float[3,5,6] l1, float[3,5,6] l2, float[3,5,6] y) <bool no = {0}> {
            few = ThresholdedRelu(x)
            l1 = LpNormalization<p = 1, axis = -2>(few)  l2 = LpNormalization<axis = 1>(few)
            same = Dropout(x, "", no)  y = MeanVarianceNormalization<axes = [0, -1]>(same)
        }""",
        skip_reference="its Dropout needs a ratio",
    )


def lrn(x: np.ndarray, size: int, alpha: float, beta: float, bias: float) -> np.ndarray:
    sums = [np.square(x[:, max(0, c - (size - 1) // 2) : c + size // 2 + 1]).sum(1) for c in range(x.shape[1])]
    return x / (bias + alpha / size * np.stack(sums, 1)) ** beta


def functions() -> Iterator[Case]:
    header = '<domain: "local", opset_import: ["" : 18, "local" : 1]>'
    yield Case(
        "function_attributes",
        "References through two calls, defaults, and a reference to nothing, which leaves the operator's default.",
        f"""(float[2,3] x) => (float[2,3] a, float[2,3] b, float[2,3] c, float[2,3] d) {{
            a = local.Outer<slope = 0.3, gain = 5.0>(x)  b = local.Outer(x)
            c = local.Inner(x)  d = local.Inner<alpha = 2.0>(a)
        }}
        {header} Outer <slope: float = 0.7, gain: float = 3.0> (x) => (y) {{
            t = local.Inner<alpha: float = @slope>(x)  k = Constant<value_float: float = @gain>()  y = Mul(t, k)
        }}
        {header} Inner <alpha> (x) => (y) {{ t = Neg(x)  y = LeakyRelu<alpha: float = @alpha>(t) }}""",
        opset=18,
        ir_version=9,
        skip_reference="it has no defaults for a function's attributes",
    )
    yield Case(
        "function_omitted_operands",
        "Inputs left out in the middle and at the end, and an output left out.",
        f"""(float[8] x) => (float[8] a, float[8] b, float[8] c) <float limit = {{0.2}}> {{
            a, "" = local.Bound(x, limit)  b, c = local.Bound(x, "", limit)
        }}
        {header} Bound (x, low, high) => (y, z) {{ y = Clip(x, low, high)  z = Neg(y) }}""",
        opset=18,
        skip_reference="it needs every operand",
    )
    yield Case(
        "function_subgraphs",
        "Subgraphs inside read the function's inputs and attributes. Each call has its own shapes.",
        f"""(int64 n, float[2] x, float[3,1] y) => (float[2] a, float[3,1] b) {{
            a = local.Repeat<slope = 0.5>(n, x)  b = local.Repeat<slope = 2.0>(n, y)
        }}
        {header} Repeat <slope> (n, x) => (y) {{
            go = Equal(n, n)
            y = Loop<body = g (int64 i, bool c, float[] s) => (bool d, float[] t) {{
                d = Identity(c)  one = Constant<value_int = 1>()  first = Less(i, one)
                t = If<then_branch = p () => (float[] u) {{ u = Neg(s) }},
                    else_branch = q () => (float[] v) {{ w = LeakyRelu<alpha: float = @slope>(s)  v = Sub(w, x) }}
                >(first)
            }}>(n, go, x)
        }}""",
        [Run(3), Run(0)],
        opset=18,
        skip_reference=PARTIAL,
    )


def constants() -> Iterator[Case]:
    def sparse(name: str, values: np.ndarray, indices: list, shape: list[int]) -> onnx.SparseTensorProto:
        positions = numpy_helper.from_array(np.array(indices, np.int64))
        return helper.make_sparse_tensor(numpy_helper.from_array(values, name), positions, shape)

    def add_sparse(model: onnx.ModelProto, _: Path) -> None:
        floats, graph = np.array([1.5, -2, 3], np.float32), model.graph
        graph.sparse_initializer.append(sparse("flat", floats, [0, 41, 79], [2, 40]))
        graph.sparse_initializer.append(sparse("coordinates", floats, [[0, 3], [1, 0], [1, 39]], [2, 40]))
        graph.node[0].attribute.append(helper.make_attribute("sparse_value", sparse("", floats, [1, 2, 5], [2, 3])))
        ints = sparse("", np.array([-7, 9], np.int64), [[0, 1, 0], [1, 0, 1]], [2, 2, 2])
        graph.node[1].attribute.append(helper.make_attribute("sparse_value", ints))

    yield Case(
        "sparse_constants",
        "Initializers and Constant nodes, with flat indices and with coordinates.",
        """(float[2,40] x) => (float[2,40] y, float[2,3] a, int64[2,2,2] b) {
            p = Constant()  q = Constant()  a = Neg(p)  b = Neg(q)  sum = Add(x, flat)  y = Sub(sum, coordinates)
        }""",
        edit=add_sparse,
        skip_checker="it does not let operators read sparse tensors",
        skip_reference="it keeps them sparse",
    )

    types = ["float", "double", "float16", "bfloat16", "int8", "uint8", "int16", "uint16", "int32", "uint32"]
    types += ["int64", "uint64", "bool", "float8e4m3fn", "int4", "uint4"]

    def add_typed(model: onnx.ModelProto, _: Path) -> None:
        for name in types:
            code = onnx.TensorProto.DataType.Value(name.upper())
            dtype, steps = helper.tensor_dtype_to_np_dtype(code), np.arange(-35, 36)
            if dtype.kind in "iu":  # the extremes take the longest varints
                steps = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max, *range(69)], dtype)
            values = steps % 3 == 0 if name == "bool" else steps
            model.graph.initializer.append(helper.make_tensor(f"{name}_data", code, [71], values.astype(dtype)))

    widened = ["bfloat16", "float8e4m3fn", "int4", "uint4"]
    outputs = ", ".join(f"{'float' if name in widened else name}[71] {name}_out" for name in types)
    nodes = " ".join(f"{name}_out = {'Cast<to = 1>' if name in widened else 'Identity'}({name}_data)" for name in types)
    yield Case(
        "typed_data_fields",
        "Tensors too large for the import to decode, in `float_data` and its kin.",
        f"() => ({outputs}) {{ {nodes} }}",
        opset=21,
        ir_version=10,
        edit=add_typed,
    )


if __name__ == "__main__":
    main(loops, sequences, text, norms, functions, constants)
