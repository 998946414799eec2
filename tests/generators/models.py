"""Writes the small models that the tests of the API and of the macro's errors use.

python models.py OUT_DIR
"""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

HEADER = '<ir_version: 8, opset_import: ["" : 17, "ai.onnx.ml" : 3, "com.example" : 1]>'
MODELS = {
    "linear": """(float[batch,2] features) => (float[batch,3] scores)
        <float[2,3] "fc.weight" = {1, 2, 3, 4, 5, 6}, float[3] "fc.bias" = {0.5, -20, 0}, float gain = {2}> {
        [fc] product = MatMul(features, "fc.weight")
        [bias] biased = Add(product, "fc.bias")
        [relu] active = Relu(biased)
        [gain] scores = Mul(active, gain)
    }""",
    "running_total": """(float[batch,2] x, float[batch,2] total, bool is_later)
        => (float[batch,2] before, float[batch,2] next) <float first = {-1}> {
        before = Where(is_later, total, first)  next = Add(total, x)
    }""",
    "boundary": """(int64[n] "token:ids", bool[n] type, float scale, int64 offset, float[] anything)
        => (float[n] scaled, bool[n] flipped, int64 total, float[] same) <float[4] table = {10, 20, 30, 40}> {
        [lookup] found = Gather(table, "token:ids")
        scaled = Mul(found, scale)
        flipped = Not(type)
        sum = ReduceSum<keepdims = 0>("token:ids")
        total = Add(sum, offset)
        same = Identity(anything)
    }""",
    "branches": """(bool flag, float[2] x) => (float[2] y) <int64[1] shape = {2}> {
        [choose] y = If<
            then_branch = then () => (float[2] a) <float[2] w = {1, 2}> { a = Add(x, w) },
            else_branch = else () => (float[2] b) <float[2,1] w = {3, 4}> { v = Reshape(w, shape)  b = Mul(x, v) }
        >(flag)
    }""",
    "random": """(float[n] x, float[2,3] logits, bool training)
        => (float[100,100] normal, double[n] uniform, bool[n] coins, int64[2,10000] classes, float[n] dropped,
            bool[n] kept) <float ratio = {0.2}> {
        normal = RandomNormal<shape = [100, 100], mean = 3.0, scale = 2.0>()
        uniform = RandomUniformLike<dtype = 11, low = -1.0, high = 5.0>(x)
        coins = Bernoulli<dtype = 9>(x)
        [choose] classes = Multinomial<sample_size = 10000, dtype = 7>(logits)
        dropped, kept = Dropout(x, ratio, training)
    }""",
    "seeded": """(float[n] x) => (float[n] normal, float[10000] uniform, float[10000] twin, float[10000] other) {
        normal = RandomNormalLike<seed = 1.0, mean = 3.0, scale = 2.0>(x)
        uniform = RandomUniform<seed = 2.0, shape = [10000]>()
        twin = RandomUniform<seed = 2.0, shape = [10000]>()
        other = RandomUniform<seed = 3.0, shape = [10000]>()
    }""",
    "time_major": """(float[T,N,4] x, float[T,N,4] past, float[N,4] sum) => (float[] present, float[N,4] next) {
        present = Concat<axis = 0>(past, x)
        latest = ReduceMax<axes = [0], keepdims = 0>(x)  next = Add(sum, latest)
    }""",
    "opaque_axes": """(float[a,b,4] x, float[a,b,4] past) => (float[] present) {
        present = Concat<axis = 0>(past, x)
    }""",
    "wide": """(float[batch,128] x) => (float[batch,128] y) {
        [up] product = MatMul(x, first)  active = Relu(product)  [down] y = Gemm<transB = 1>(active, second)
    }""",
    "wide_lstm": """(float[steps,1,128] x) => (float[] y)
        <float start = {0}, float end = {65536}, float step = {1}, float gain = {0.1}, int64[3] shape = {1, 512, 128}> {
        counts = Range(start, end, step)  waves = Sin(counts)  flat = Mul(waves, gain)  weights = Reshape(flat, shape)
        [cell] y = LSTM<hidden_size = 128>(x, weights, weights)
    }""",
    "wide_conv": """(float[1,128,9,9] x) => (float[] y)
        <float start = {0}, float end = {147456}, float step = {1}, int64[4] shape = {128, 128, 3, 3}> {
        counts = Range(start, end, step)  flat = Sin(counts)  filters = Reshape(flat, shape)  y = Conv(x, filters)
    }""",
    "zero_points": """(uint8[1,512] x, uint8[512] zeros) => (int32[1,512] y) <int64[2] shape = {512, 512}> {
        codes = ConstantOfShape<value = uint8[1] {200}>(shape)
        y = MatMulInteger(x, codes, , zeros)
    }""",
    "grouped_queries": """(float[batch,new,8] x, float[batch,1,past,8] past, int32[batch] last, int32 total)
        => (float[batch,new,8] y) {
        [attend] y, keys, values = com.microsoft.GroupQueryAttention<num_heads = 1, kv_num_heads = 1>(
            x, x, x, past, past, last, total)
    }""",
    "open_width": """(float[batch,width] x) => (float[batch,1] y) <float[2,1] w = {1, 2}> { y = MatMul(x, w) }""",
    "narrow_floats": """(float[4] x) => (float[4] y) {
        a = Cast<to = 17>(x)  b = Cast<to = 19>(a)  c = Cast<to = 16>(b)  y = Cast<to = 1>(c)
    }""",
    "unsupported": """(float[2] x) => (float[2] y) {
        [first] a = ai.onnx.ml.Binarizer(x)
        [second] b = ai.onnx.ml.Binarizer(a)
        [third] y = FutureOperator(b)
    }""",
    "two_unsupported": """(float[2] x) => (float[2] y) {
        [first] a = com.example.Twice(x)
        [second] b = com.example.Twice(a)
        [third] y = FutureOperator(b)
    }""",
    "custom": "(float[2] x) => (float[2] y) { [mine] y = com.example.Twice(x) }",
    "attributes": """(float[n] x) => (float[n] y, float[] sum) <float[2] bias = {1, 2}> {
        [mine] z, sum = com.example.Affine<
            gain = 2.5, repeats = 3, mode = "fast", table = float[2] {10, 20}, gains = [0.5, 4.0], axes = [1, -1],
            tags = ["a", "b"]
        >(x, "", bias)
        y = Relu(z)
    }""",
    "cache": """(float[batch,2,new,40] key, float[batch,2,past,40] "past.key", int64[1] state, float[?] "past.total")
        => (float[batch,2,length,40] "present.key", float[batch,2,40] sums, float[?] "present.total")
        <int64[1] axes = {2}, float[3] steps = {1, 10, 100}> {
        "present.key" = Concat<axis = 2>("past.key", key)
        sums = ReduceSum<keepdims = 0>("present.key", axes)
        [pick] step = Gather(steps, state)
        "present.total" = Add("past.total", step)
    }""",
    # As Optimum merges a decoder's first step with its later ones, which give a dummy for what they only read.
    "merged_decoder": """(float[batch_size,1] token, float[batch_size,heard] encoded,
        float[batch_size,past] "past.0.decoder.key", float[batch_size,kept] "past.0.encoder.key",
        bool[1] use_cache_branch)
        => (float[batch_size,1] logits, float[batch_size,?] "present.0.decoder.key",
        float[?,?] "present.0.encoder.key", float[batch_size,1] attentions) <int64[1] axes = {1}> {
        logits, "present.0.decoder.key", "present.0.encoder.key" = If(use_cache_branch) <
            then_branch = later () => (float[?,1] sum, float[?,?] tokens, float[?,?] dummy) {
                tokens = Concat<axis = 1>("past.0.decoder.key", token)
                all = Concat<axis = 1>(tokens, "past.0.encoder.key")
                sum = ReduceSum(all, axes)
                dummy = Constant<value = float[0,1] {}>()
            },
            else_branch = first () => (float[?,1] total, float[?,?] one, float[?,?] keys) {
                one = Identity(token)
                keys = Add(encoded, encoded)
                both = Concat<axis = 1>(one, keys)
                total = ReduceSum(both, axes)
            }>
        attentions = Neg(token)
    }""",
    "counting": """(int64 turns, float[1] x) => (float[1] y) <bool always = {1}, float one = {1}> {
        [loop] y = Loop(turns, always, x) <
            body = turn (int64 index, bool go, float[1] before) => (bool again, float[1] after) {
                again = Identity(go)
                [add] after = Add(before, one)
            }>
    }""",
    "sizes": """(float[n] a, float[m] b, int64 index, int64[2] shape, int64[2] fill, int64 limit)
        => (float picked, float[?,?] folded, float[?,?] zeros, float[?] steps) <int64 zero = {0}, int64 one = {1}> {
        [add] sum = Add(a, b)
        [pick] picked = Gather(sum, index)
        [fold] folded = Reshape(sum, shape)
        [fill] zeros = ConstantOfShape(fill)
        [count] counted = Range(zero, limit, one)
        steps = Cast<to = 1>(counted)
    }""",
    "any_size": """(float[batch,16,height,width] x) => (float[batch,height,16] y) {
        filtered = Conv<pads = [1, 1, 1, 1]>(x, filters)
        active = Relu(filtered)
        rows = ReduceMean<axes = [3], keepdims = 0>(active)
        tokens = Transpose<perm = [0, 2, 1]>(rows)
        queries = MatMul(tokens, projection)
        scores = MatMul(queries, rows)
        shares = Softmax(scores)
        y = MatMul(shares, tokens)
    }""",
    "narrow_ids": "(int32[n] ids) => (float[n] y) <float[6] table = {0, 1, 2, 3, 4, 5}> { y = Gather(table, ids) }",
    "lookup_and_divide": """(int32[n] ids, int32[n] divisors) => (int32[n] y)
        <int32[6] table = {0, 10, 20, 30, 40, 50}> {
        [pick] rows = Gather(table, ids)  [share] y = Div(rows, divisors)
    }""",
    "residual_conv": """(float[n,64,h,w] x) => (float[n,64,h,?] y) {
        skip = Conv<pads = [1, 1, 1, 1], strides = [1, 2]>(x, filters)
        near = Conv<pads = [1, 1, 1, 1], strides = [1, 2]>(x, filters)  sum = Add(near, skip)  y = Relu(sum)
    }""",
    "one_conv": "(float[1,64,h,w] x) => (float[1,64,h,w] y) { y = Conv<pads = [1, 1, 1, 1]>(x, filters) }",
    # A large tensor from a small input, of which only a row leaves: as an output, as a state and through a Loop.
    "first_row": """(float[768] x, int64[2] shape, float[768] past, int64 turns)
        => (float[768] row, float[768] present, float[?,768] rows) <int64 zero = {0}> {
        all = Expand(x, shape)  large = Add(all, past)  row = Gather(large, zero)  present = Gather(large, zero)
        rows = Loop<body = body (int64 turn, bool goes_on) => (bool still, float[768] first) {
            still = Identity(goes_on)  negated = Neg(large)  first = Gather(negated, turn)
        }>(turns, "")
    }""",
    "gather_from_view": """(float[768] x, int64[3] shape, int64[2] rows, int64[1,2] pair, int64[1,1,1] place)
        => (float[2,?,768] a, float[1,768] b, float[1,1,1] c) {
        view = Expand(x, shape)  a = Gather(view, rows)  b = GatherND(view, pair)  c = GatherElements(view, place)
    }""",
    # The padded copy of its input is scratch space.
    "long_conv": """(float[1,1,1] x, int64[3] shape) => (float y) <float[1,1,3] w = {1, 2, 3}> {
        signal = Expand(x, shape)  all = Conv<pads = [1, 1], strides = [4096]>(signal, w)
        y = ReduceMax<keepdims = 0>(all)
    }""",
    "long_pool": """(float[1,1,1,1] x, int64[4] shape) => (float y) {
        image = Expand(x, shape)  means = AveragePool<kernel_shape = [700, 700]>(image)
        y = ReduceMax<keepdims = 0>(means)
    }""",
    "many_results": """(float[1] x, int64[1] shape) => (float y) {
        a = Expand(x, shape)  b = Softmax(a)  c = Softmax(b)  d = Softmax(c)  e = Softmax(d)  f = Softmax(e)
        g = Softmax(f)  h = Softmax(g)  i = Softmax(h)  j = Softmax(i)  k = Softmax(j)  l = Softmax(k)
        all = Mean(b, c, d, e, f, g, h, i, j, k, l)  y = ReduceMax<keepdims = 0>(all)
    }""",
    "perceptron": """(float[n,16] x) => (float[n,16] y) {
        a = Gemm(x, first, bias)  b = Relu(a)  c = Gemm(b, second, bias)  d = Relu(c)  y = Gemm(d, third, bias)
    }""",
    "halves": "(float16[n] x, float16[n] step) => (float16[n] y) { y = Add(x, step) }",
    "sparse": "(float[3] x, float[3] w) => (float[3] y) { negated = Neg(x)  y = Add(negated, w) }",
    "misdeclared": "(float[n,2] x) => (float[n,1,2] y) { y = Neg(x) }",
    "column": "(float[n,1] x) => (float[n] y) { y = Neg(x) }",
    "unknown_attribute": "(float[2] x) => (float[2] y) { [relu] y = Relu<alpha = 0.5>(x) }",
}


def main(folder: Path) -> None:
    for name, graph in MODELS.items():
        model = onnx.parser.parse_model(f"{HEADER} main {graph}")
        if name == "narrow_floats":
            model.ir_version, model.opset_import[0].version = 10, 21
        model.metadata_props.add(key="labels", value='cat, "dog"')
        if name == "sparse":  # The text syntax has no sparse initializers.
            values, indices = numpy_helper.from_array(np.float32([5]), "w"), numpy_helper.from_array(np.int64([1]))
            model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, indices, [3]))
        if name == "any_size":
            for weight, shape in {"filters": (16, 16, 3, 3), "projection": (16, 16)}.items():
                model.graph.initializer.append(numpy_helper.from_array(np.full(shape, 0.01, np.float32), weight))
        if name == "perceptron":
            for weight, shape in (dict.fromkeys(["first", "second", "third"], (16, 16)) | {"bias": (16,)}).items():
                model.graph.initializer.append(numpy_helper.from_array(np.full(shape, 0.01, np.float32), weight))
        if name == "wide":
            for seed, weight in enumerate(["first", "second"]):
                numbers = np.random.default_rng(seed).standard_normal((128, 128), np.float32)
                model.graph.initializer.append(numpy_helper.from_array(numbers, weight))
        if name in ("one_conv", "residual_conv"):
            filters = np.random.default_rng(0).standard_normal((64, 64, 3, 3), np.float32)
            model.graph.initializer.append(numpy_helper.from_array(filters, "filters"))
        onnx.save(model, folder / f"{name}.onnx")

    model = onnx.parser.parse_model(f"{HEADER} main (float[1,40] x) => (float[1,3] y) {{ y = MatMul(x, weight) }}")
    model.graph.initializer.append(numpy_helper.from_array(np.arange(120, dtype=np.float32).reshape(40, 3), "weight"))
    (folder / "external.data").unlink(missing_ok=True)
    onnx.save(model, folder / "external.onnx", save_as_external_data=True, location="external.data", size_threshold=0)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
