"""A one-node model for each operator, at about ten times the size that real models give it.

A usual activation has 400,000 elements, so these have four million. A case is a graph in ONNX's text syntax whose
outputs start with `y`. It names its operands from `FED`, which are inputs, and from `STORED`, which are weights.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

Make = Callable[[], np.ndarray]
IMAGE, ROWS, TOKENS = (1, 32, 356, 352), (5216, 768), (1, 5216, 768)
OPSET = 24


def floats(*shape: int, low: float = -1, high: float = 1, dtype: str = "float32") -> Make:
    return lambda: np.random.default_rng(sum(shape)).uniform(low, high, shape).astype(dtype)


def ints(*shape: int, low: int = 0, high: int, dtype: str = "int64") -> Make:
    return lambda: np.random.default_rng(sum(shape) + 1).integers(low, high, shape).astype(dtype)


def given(value: object, dtype: str = "int64") -> Make:
    return lambda: np.array(value, dtype)


def corners(count: int) -> np.ndarray:
    start = np.random.default_rng(0).uniform(0, 300, (count, 2))
    return np.hstack([start, start + np.random.default_rng(1).uniform(8, 50, (count, 2))]).astype("float32")


FED: dict[str, Make] = {
    "x": floats(*IMAGE),
    "positive": floats(*IMAGE, low=0.1, high=0.9),
    "large": floats(*IMAGE, low=1, high=9),
    "half": floats(*IMAGE, dtype="float16"),
    "flags": ints(*IMAGE, high=2, dtype="bool"),
    "other_flags": lambda: floats(*IMAGE)() > 0.5,
    "bytes": ints(*IMAGE, high=256, dtype="uint8"),
    "signed": ints(*IMAGE, low=-99, high=99, dtype="int8"),
    "odd_bytes": ints(*IMAGE, low=1, high=9, dtype="uint8"),
    "byte_volume": ints(1, 4, 100, 100, 100, high=256, dtype="uint8"),
    "byte_updates": ints(1_000_000, high=256, dtype="uint8"),
    "shown": lambda: np.tri(2048, dtype="bool"),
    "shifts": ints(*IMAGE, high=8, dtype="uint8"),
    "words": ints(*IMAGE, low=1, high=1000, dtype="int32"),
    "photo": ints(1, 3, 2160, 3840, high=256, dtype="uint8"),
    "rows": floats(*ROWS),
    "byte_rows": ints(*ROWS, high=256, dtype="uint8"),
    "tokens": floats(*TOKENS),
    "channels_first": floats(1, 768, 5216),
    "heads": floats(1, 12, 2048, 64),
    "short": floats(1, 2048, 768),
    "decay": floats(1, 2048, 12, low=-1, high=0),
    "steps": floats(1000, 16, 256),
    "volume": floats(1, 4, 100, 100, 100),
    "grid": floats(1, 356, 352, 2),
    "grid3": floats(1, 100, 100, 100, 3),
    "theta": floats(4, 2, 3),
    "offsets": floats(1, 18, 356, 352),
    "columns": floats(1, 72, 256 * 256),
    "signal": floats(1, 4_800_000, 1),
    "frames": floats(8000, 512, 1),
    "matrices": floats(250_000, 4, 4),
    "ids": ints(1, 5216, high=1000),
    "short_ids": ints(10, 512, high=1000, dtype="int32"),
    "labels": ints(5216, high=768),
    "places": lambda: np.argsort(floats(*ROWS)(), 1),
    "tuples": lambda: np.stack(np.divmod(np.random.default_rng(0).permutation(5216 * 768)[:1_000_000], 768), 1),
    "updates": floats(1_000_000),
    "new_heads": floats(1, 12, 256, 64),
    "mask": ints(5216 * 768, high=2, dtype="bool"),
    "lengths": ints(16, low=1, high=1000),
    "regions": lambda: corners(3000),
    "numbered_regions": lambda: np.hstack([np.zeros((3000, 1), "float32"), corners(3000)]),
    "images": ints(3000, high=1),
    "boxes": lambda: corners(50_000)[None],
    "scores": floats(1, 80, 50_000, low=0),
    "text": lambda: np.char.add("Some words ", ints(100_000, high=1000)().astype(str)).astype(object),
    "grams": ints(4000, 1000, high=50),
    "size": given(4_000_000),
    "shape": given(IMAGE),
    "bands": given(1280),
    "last": given([2047], "int32"),
    "total": given(2048, "int32"),
}
STORED: dict[str, Make] = {
    "filters": floats(32, 32, 3, 3),
    "filters3": floats(4, 4, 3, 3, 3),
    "byte_filters": ints(32, 32, 3, 3, low=-60, high=60, dtype="int8"),
    "taps": floats(768, 1, 4),
    "per_channel": floats(32, low=0.5),
    "per_column": floats(768, low=0.5),
    "matrix": floats(768, 768, low=-0.05, high=0.05),
    "projections": floats(768, 2304, low=-0.05, high=0.05),
    "projection_bias": floats(2304),
    "byte_matrix": ints(768, 768, low=-60, high=60, dtype="int8"),
    "nibbles": ints(768, 24, 16, high=256, dtype="uint8"),
    "block_scales": floats(768, 24),
    "table": floats(1000, 768),
    "nibble_table": ints(1000, 384, high=256, dtype="uint8"),
    "table_scales": floats(1000, 24),
    "angles": floats(2048, 32),
    "positions": lambda: np.arange(2048)[None],
    "window": floats(400, low=0),
    "scale": given(0.02, "float32"),
    "hertz": given(8000, "float32"),
    "byte_filters3": ints(4, 4, 3, 3, 3, low=-60, high=60, dtype="int8"),
    "seven": given(7, "int32"),
    "stretching": given([1, 2, 1], "float32"),
    "coarse": given(4, "float32"),
    "zero": given(128, "uint8"),
    "signed_zero": given(0, "int8"),
    "ratio": given(0.5, "float32"),
    "yes": given(True, "bool"),
    "off_on": given([0, 1], "float32"),
    "doubling": given([1, 1, 2, 2], "float32"),
    "halving": given([1, 1, 0.5, 0.5], "float32"),
} | {f"gates{count}": floats(1, 256 * count, 256, low=-0.05, high=0.05) for count in (1, 3, 4)}


@dataclass(frozen=True)
class Case:
    graph: str
    opset: int = OPSET
    # Why its results need not be ONNX Runtime's.
    unchecked: str = ""

    def operands(self, makers: dict[str, Make]) -> dict[str, np.ndarray]:
        names = re.findall(r"\w+", " ".join(re.findall(r"\(([^()]*)\)", self.graph)))
        return {name: makers[name]() for name in dict.fromkeys(names) if name in makers}

    def model(self) -> onnx.ModelProto:
        """Its outputs have no types yet. In the text, `#3` and `#[1,2]` are constants of `int64`."""
        literals = list(dict.fromkeys(re.findall(r"#(\[[^]]*\]|-?\d+)", self.graph)))
        text = re.sub(r"#(\[[^]]*\]|-?\d+)", lambda found: f"c{literals.index(found[1])}", self.graph)
        graph = onnx.parser.parse_graph(f"main () => () {{ {text.replace('ms.', 'com.microsoft.')} }}")
        constants = {f"c{at}": np.array(json.loads(literal), "int64") for at, literal in enumerate(literals)}
        graph.initializer.extend(numpy_helper.from_array(a, n) for n, a in (self.operands(STORED) | constants).items())
        graph.input.extend(declared(name, array) for name, array in self.operands(FED).items())
        graph.output.extend(onnx.ValueInfoProto(name=n) for node in graph.node for n in node.output if n[:1] == "y")
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, ir_version=11, opset_imports=opsets)


def declared(name: str, array: np.ndarray) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)


def each(operators: str, rest: str, opset: int = OPSET, unchecked: str = "") -> dict[str, Case]:
    """Operators that take the same attributes and operands."""
    return {name: Case(f"y = {name}{rest}", opset, unchecked) for name in operators.split()}


def sequence_case(nodes: str) -> Case:
    return Case(f"s = SplitToSequence(rows) {nodes} y = ConcatFromSequence<axis = 0>(t)")


POOL, SAME = "kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]", "pads = [1, 1, 1, 1]"
BYTES, RANDOM = "bytes, scale, zero", "it draws random numbers"
ROUNDS = "a tie may round either way"
BODY = "body = b (int64 i, bool c, float[] v) => (bool d, float[] w) { d = Identity(c) w = Neg(v) }"
STEP = "b (float[] v) => (float[] w) { w = Neg(v) }"
CASES: dict[str, Case] = {
    **each("Abs Acos Asin Asinh Atan Atanh Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish", "(x)"),
    **each("Hardmax Identity IsInf IsNaN LeakyRelu LogSoftmax LpNormalization Mish Neg Relu Round Selu Shape", "(x)"),
    **each("Shrink Sigmoid Sign Sin Sinh Size Softmax Softplus Softsign Swish Tan Tanh ThresholdedRelu", "(x)"),
    **each("Dropout Flatten GlobalAveragePool GlobalMaxPool MeanVarianceNormalization NonZero", "(x)"),
    **each("Transpose Trilu ms.Gelu ms.FastGelu ms.QuickGelu", "(x)"),
    **each("Acosh Log Reciprocal Sqrt", "(large)"),
    **each("Add Div Equal Greater GreaterOrEqual Less LessOrEqual Max Mean Min Mul PRelu Sub Sum", "(x, large)"),
    **each("And Or Xor", "(flags, other_flags)"),
    **each("BitwiseAnd BitwiseOr BitwiseXor", "(bytes, shifts)"),
    **each("ArgMax ArgMin", "<axis = 1>(x)"),
    **each("ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin", "(large, #[1])"),
    **each("ReduceProd ReduceSum ReduceSumSquare", "(positive, #[1, 3])"),
    **each("AveragePool LpPool MaxPool", f"<{POOL}>(x)"),
    **each("BlackmanWindow HammingWindow HannWindow", "(size)"),
    **each("Bernoulli RandomNormalLike RandomUniformLike", "(positive)", 21, RANDOM),
    **each("RandomNormal RandomUniform", "<shape = [4000000], seed = 1.0>()", 21, RANDOM),
    **each("CumSum CumProd", "(positive, #3)", opset=26),
    **each("DepthToSpace SpaceToDepth", "<blocksize = 2>(x)"),
    **each("LayerNormalization RMSNormalization SimplifiedLayerNormalization", "(tokens, per_column)"),
    **each("MatMul Gemm ms.FusedMatMul", "(rows, matrix)"),
    **each("Conv ConvTranspose", f"<{SAME}>(x, filters)"),
    **each("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", "(rows, labels)"),
    **each("QuantizeLinear ms.QuantizeLinear", "(x, scale, zero)"),
    **each("DequantizeLinear ms.DequantizeLinear", f"({BYTES})"),
    **each("ms.QLinearAdd ms.QLinearMul", f"({BYTES}, shifts, scale, zero, coarse, zero)", unchecked=ROUNDS),
    **each(
        "ms.QLinearLeakyRelu ms.QLinearSigmoid ms.QLinearGlobalAveragePool", f"({BYTES}, scale, zero)", OPSET, ROUNDS
    ),
    **each("ms.SkipLayerNormalization ms.SkipSimplifiedLayerNormalization", "(tokens, tokens, per_column)"),
    **{f"{name} of bytes": Case(f"y = {name}(signed)") for name in "Abs Neg Relu Sign Transpose".split()},
    **{f"{name} of bytes": Case(f"y = {name}(bytes, odd_bytes)") for name in "Div Equal Max Mod".split()},
    **{f"{name} of halves": Case(f"y = {name}(half)") for name in "Atan GlobalAveragePool Sigmoid Softmax".split()},
    "ArgMax of bytes": Case("y = ArgMax<axis = 3>(bytes)"),
    "AveragePool of volumes": Case("y = AveragePool<kernel_shape = [2, 2, 2], strides = [2, 2, 2]>(volume)"),
    "Attention with a mask": Case("y = Attention(heads, heads, heads, shown)"),
    "Clip of bytes": Case("y = Clip(bytes, , zero)"),
    "Compress of bytes": Case("y = Compress(byte_rows, mask)"),
    "ConvInteger of volumes": Case("y = ConvInteger(byte_volume, byte_filters3, zero)"),
    "CumSum of integers": Case("y = CumSum(words, #3)"),
    "DequantizeLinear by axis": Case("y = DequantizeLinear(bytes, per_channel)"),
    "GridSample, cubic": Case('y = GridSample<mode = "cubic">(x, grid)'),
    "MaxPool of bytes with indices": Case(f"y, y1 = MaxPool<{POOL}>(photo)"),
    "NonZero of few": Case("f = Equal(words, seven) y = NonZero(f)"),
    "QuantizeLinear by axis": Case("y = QuantizeLinear(x, per_channel)"),
    "ReduceMax of bytes": Case("y = ReduceMax(photo)"),
    "Resize of bytes to the nearest": Case("y = Resize(photo, , halving)"),
    "Resize of a signal": Case('y = Resize<mode = "linear">(signal, , stretching)'),
    "ScatterND of bytes": Case("y = ScatterND(byte_rows, tuples, byte_updates)"),
    "TopK of all": Case("y, y1 = TopK(rows, #[768])"),
    "AffineGrid": Case("y = AffineGrid(theta, #[4, 3, 700, 700])"),
    "Attention": Case("y = Attention<is_causal = 1>(heads, heads, heads)"),
    "BatchNormalization": Case("y = BatchNormalization(x, per_channel, per_channel, per_channel, per_channel)"),
    "BitCast": Case("y = BitCast<to = 3>(bytes)", 26),
    "BitShift": Case('y = BitShift<direction = "LEFT">(bytes, shifts)'),
    "BitwiseNot": Case("y = BitwiseNot(bytes)"),
    "Cast": Case("y = Cast<to = 6>(large)"),
    "Cast to booleans": Case("y = Cast<to = 9>(bytes)"),
    "Cast to f8": Case("e = Cast<to = 17>(x) y = Cast<to = 10>(e)"),
    "CastLike": Case("y = CastLike(half, ratio)"),
    "CausalConvWithState": Case("y, y1 = CausalConvWithState(channels_first, taps)", 27),
    "CenterCropPad": Case("y = CenterCropPad<axes = [2, 3]>(x, #[300, 400])"),
    "Clip": Case("y = Clip(x, scale, ratio)"),
    "Col2Im": Case(f"y = Col2Im<{SAME}>(columns, #[256, 256], #[3, 3])"),
    "Compress": Case("y = Compress(rows, mask)"),
    "Concat": Case("y = Concat<axis = 1>(x, large)"),
    "ConstantOfShape": Case("y = ConstantOfShape(shape)"),
    "Conv of volumes": Case("y = Conv<pads = [1, 1, 1, 1, 1, 1]>(volume, filters3)"),
    "ConvInteger": Case(f"y = ConvInteger<{SAME}>(bytes, byte_filters, zero)"),
    "ConvTranspose by two": Case(f"y = ConvTranspose<{SAME}, strides = [2, 2]>(x, filters)"),
    "DFT": Case("y = DFT<onesided = 1>(frames)"),
    "DFT of one signal": Case("s = Slice(signal, #[0], #[1048576], #[1]) y = DFT(s)"),
    "DeformConv": Case(f"y = DeformConv<{SAME}>(x, filters, offsets)"),
    "Det": Case("y = Det(matrices)"),
    "Dropout in training": Case("y = Dropout(x, ratio, yes)", unchecked=RANDOM),
    "DynamicQuantizeLinear": Case("y, y1, y2 = DynamicQuantizeLinear(x)"),
    "Einsum": Case('y = Einsum<equation = "bhqd,bhkd->bhqk">(heads, new_heads)'),
    "Expand": Case("y = Expand(per_column, #[5216, 768])"),
    "EyeLike": Case("y = EyeLike(rows)"),
    "GRU": Case("y = GRU<hidden_size = 256>(steps, gates3, gates3)"),
    "Gather": Case("y = Gather(table, ids)"),
    "Gather of elements": Case("f = Reshape(rows, #[-1]) y = Gather(f, places)"),
    "GatherElements": Case("y = GatherElements<axis = 1>(rows, places)"),
    "GatherND": Case("y = GatherND(rows, tuples)"),
    "GlobalLpPool": Case("y = GlobalLpPool(x)", 21),
    "GridSample": Case("y = GridSample(x, grid)"),
    "GridSample of volumes": Case("y = GridSample(volume, grid3)"),
    "GroupNormalization": Case("y = GroupNormalization<num_groups = 8>(x, per_channel, per_channel)"),
    "If": Case(
        "y = If<then_branch = a () => (float[] u) { u = Neg(x) },"
        " else_branch = b () => (float[] w) { w = Abs(x) }>(yes)"
    ),
    "InstanceNormalization": Case("y = InstanceNormalization(x, per_channel, per_channel)"),
    "LRN": Case("y = LRN<size = 5>(x)"),
    "LSTM": Case("y = LSTM<hidden_size = 256>(steps, gates4, gates4)"),
    "LinearAttention": Case(
        'y, y1 = LinearAttention<q_num_heads = 12, kv_num_heads = 12, update_rule = "gated">'
        "(short, short, short, , decay)",
        27,
    ),
    "Loop": Case(f"y = Loop<{BODY}>(#10, yes, x)"),
    "MatMulInteger": Case("y = MatMulInteger(byte_rows, byte_matrix, zero)"),
    "MaxPool of bytes": Case(f"y = MaxPool<{POOL}>(bytes)"),
    "MaxPool of volumes": Case("y = MaxPool<kernel_shape = [3, 3, 3], pads = [1, 1, 1, 1, 1, 1]>(volume)"),
    "MaxPool with indices": Case(f"y, y1 = MaxPool<{POOL}>(x)"),
    "MaxRoiPool": Case("y = MaxRoiPool<pooled_shape = [7, 7]>(x, numbered_regions)", 21),
    "MaxUnpool": Case(
        "p, i = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)"
        " y = MaxUnpool<kernel_shape = [2, 2], strides = [2, 2]>(p, i)"
    ),
    "MelWeightMatrix": Case("y = MelWeightMatrix(bands, #4096, #16000, scale, hertz)", unchecked=ROUNDS),
    "Mod": Case("y = Mod(words, words)"),
    "Multinomial": Case("y = Multinomial(rows)", 21, RANDOM),
    "NonMaxSuppression": Case("y = NonMaxSuppression(boxes, scores, #100, ratio, ratio)", unchecked="scores tie"),
    "Not": Case("y = Not(flags)"),
    "OneHot": Case("y = OneHot(labels, #768, off_on)"),
    "Optional": Case("o = Optional(x) y = OptionalGetElement(o) y1 = OptionalHasElement(o)"),
    "Pad": Case("y = Pad(x, #[0, 0, 1, 1, 0, 0, 1, 1])"),
    "Pad by reflection": Case('y = Pad<mode = "reflect">(signal, #[0, 200, 0, 0, 200, 0])'),
    "Pow": Case("y = Pow(large, x)"),
    "QLinearConv": Case(
        f"y = QLinearConv<{SAME}>({BYTES}, byte_filters, scale, signed_zero, coarse, zero)", unchecked=ROUNDS
    ),
    "QLinearMatMul": Case(
        "y = QLinearMatMul(byte_rows, scale, zero, byte_matrix, scale, signed_zero, coarse, zero)", unchecked=ROUNDS
    ),
    "RNN": Case("y = RNN<hidden_size = 256>(steps, gates1, gates1)"),
    "Range": Case("y = Range(#0, size, #1)"),
    "Reshape": Case("y = Reshape(x, #[-1])"),
    "Resize": Case('y = Resize<mode = "linear">(x, , doubling)'),
    "Resize of bytes": Case('y = Resize<mode = "linear">(photo, , halving)', unchecked=ROUNDS),
    "Resize, cubic": Case('y = Resize<mode = "cubic", antialias = 1>(x, , halving)'),
    "ReverseSequence": Case("y = ReverseSequence(steps, lengths)"),
    "RoiAlign": Case("y = RoiAlign<output_height = 7, output_width = 7>(x, regions, images)", 21),
    "RotaryEmbedding": Case("y = RotaryEmbedding(heads, angles, angles, positions)"),
    "STFT": Case("y = STFT(signal, #160, window)"),
    "Scan": Case(f"y = Scan<num_scan_inputs = 1, body = {STEP}>(rows)"),
    "Scatter": Case("y = Scatter<axis = 1>(rows, places, rows)", 10),
    "ScatterElements": Case("y = ScatterElements<axis = 1>(rows, places, rows)"),
    "ScatterElements with a maximum": Case('y = ScatterElements<axis = 1, reduction = "max">(rows, places, rows)'),
    "ScatterND": Case("y = ScatterND(rows, tuples, updates)"),
    "SequenceInsert": sequence_case("i = SequenceAt(s, #0) e = SequenceErase(s) t = SequenceInsert(e, i)"),
    "SequenceMap": sequence_case(f"t = SequenceMap<body = {STEP}>(s)"),
    "SequenceConstruct": Case(
        "s = SequenceConstruct(x, x) e = SequenceEmpty() y = SequenceLength(s) y1 = SequenceLength(e)"
    ),
    "Slice": Case("y = Slice(x, #[-1, 0], #[0, 352], #[2, 3], #[-1, 2])"),
    "Split": Case("y, y1 = Split<axis = 1, num_outputs = 2>(x)"),
    "Squeeze": Case("s = Squeeze(x) y = Unsqueeze(s, #[1])"),
    "StringConcat": Case("y = StringConcat(text, text)"),
    "StringNormalizer": Case('y = StringNormalizer<case_change_action = "LOWER", locale = "C.UTF-8">(text)'),
    "StringSplit": Case("y, y1 = StringSplit(text)"),
    "TensorScatter": Case("y = TensorScatter(heads, new_heads, #[5])"),
    "TfIdfVectorizer": Case(
        'y = TfIdfVectorizer<mode = "TF", min_gram_length = 1, max_gram_length = 2, max_skip_count = 0,'
        " ngram_counts = [0, 2], ngram_indexes = [0, 1, 2], pool_int64s = [1, 2, 3, 4]>(grams)"
    ),
    "Tile": Case("y = Tile(x, #[1, 1, 2, 2])"),
    "TopK": Case("y, y1 = TopK(rows, #[10])"),
    "TopK of one row": Case("f = Reshape(rows, #[-1]) y, y1 = TopK(f, #[1000])"),
    "Unique": Case("y, y1, y2, y3 = Unique(places)"),
    "Upsample": Case("y = Upsample(x, doubling)", 9),
    "Where": Case("y = Where(flags, x, large)"),
    "ms.Attention": Case("y = ms.Attention<num_heads = 12>(short, projections, projection_bias)"),
    "ms.BiasGelu": Case("y = ms.BiasGelu(tokens, per_column)"),
    "ms.DynamicQuantizeMatMul": Case("y = ms.DynamicQuantizeMatMul(rows, byte_matrix, scale)"),
    "ms.EmbedLayerNormalization": Case(
        "y, y1 = ms.EmbedLayerNormalization(short_ids, , table, table, , per_column, per_column)"
    ),
    "ms.FusedConv": Case(f'y = ms.FusedConv<{SAME}, activation = "Relu">(x, filters)'),
    "ms.FusedGemm": Case('y = ms.FusedGemm<activation = "Relu">(rows, matrix)'),
    "ms.GatherBlockQuantized": Case("y = ms.GatherBlockQuantized<block_size = 32>(nibble_table, ids, table_scales)"),
    "ms.GroupQueryAttention": Case(
        "y, y1, y2 = ms.GroupQueryAttention<num_heads = 12, kv_num_heads = 12>(short, short, short, , , last, total)"
    ),
    "ms.MatMulIntegerToFloat": Case("y = ms.MatMulIntegerToFloat(byte_rows, byte_matrix, scale, scale, zero)"),
    "ms.MatMulNBits": Case("y = ms.MatMulNBits<K = 768, N = 768, block_size = 32>(rows, nibbles, block_scales)"),
    "ms.MultiHeadAttention": Case("y = ms.MultiHeadAttention<num_heads = 12>(short, short, short)"),
    "ms.QGemm": Case(
        "y = ms.QGemm(byte_rows, scale, zero, byte_matrix, scale, signed_zero, , coarse, zero)", unchecked=ROUNDS
    ),
    "ms.QLinearAveragePool": Case(f"y = ms.QLinearAveragePool<{POOL}>({BYTES}, scale, zero)", unchecked=ROUNDS),
    "ms.QLinearConcat": Case(f"y = ms.QLinearConcat<axis = 1>(coarse, zero, {BYTES}, {BYTES})", unchecked=ROUNDS),
    "ms.QLinearSoftmax": Case(f"y = ms.QLinearSoftmax<opset = 13>({BYTES}, scale, zero)", unchecked=ROUNDS),
    "ms.QLinearWhere": Case(f"y = ms.QLinearWhere(flags, {BYTES}, {BYTES}, coarse, zero)", unchecked=ROUNDS),
    "ms.RotaryEmbedding": Case("y = ms.RotaryEmbedding(heads, positions, angles, angles)"),
}
# They need a cargo feature that the benchmark's build does not have.
LEFT_OUT = {"ImageDecoder", "RegexFullMatch"}
