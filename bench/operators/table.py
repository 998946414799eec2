"""A case for each operator, and more for its usual types and modes."""

import json

from operators.case import OPSET, Case
from operators.operands import Sizes, floats

LEFT_OUT = {
    "it needs a cargo feature that the benchmark's build does not have": "ImageDecoder RegexFullMatch",
    "ONNX Runtime has no kernel for a CPU": "DequantizePacked Expm1 GeGLU GroupedMatMul Log1p LogCumSumExp Pack SwiGLU "
    "Unpack ai.onnx.preview.FlexAttention ms.BiasAdd ms.BiasSplitGelu ms.GroupNorm ms.NhwcConv ms.SkipGroupNorm",
    "ONNX Runtime needs its buffers bound": "ms.SparseAttention",
    "Python's making of dictionaries would be timed": "ml.CastMap ml.DictVectorizer ml.ZipMap",
    "trees.sh times it": "ml.TreeEnsemble ml.TreeEnsembleClassifier ml.TreeEnsembleRegressor",
}


def numbers(count: int) -> str:
    return str(floats(count, dtype="float64")().round(4).tolist())


def names(count: int) -> str:
    return json.dumps([f"Some words {number}" for number in range(count)])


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


def cases(s: Sizes) -> dict[str, Case]:
    machine = (
        f"support_vectors = {numbers(64 * 32)}, coefficients = {numbers(64)}, rho = [0.1],"
        ' kernel_type = "RBF", kernel_params = [0.1, 0.0, 0.0]'
    )
    return {
        **each("Abs Acos Asin Asinh Atan Atanh Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish", "(x)"),
        **each(
            "Hardmax Identity IsInf IsNaN LeakyRelu LogSoftmax LpNormalization Mish Neg Relu Round Selu Shape", "(x)"
        ),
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
        **each("RandomNormal RandomUniform", f"<shape = [{s.of(4_000_000)}], seed = 1.0>()", 21, RANDOM),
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
            "ms.QLinearLeakyRelu ms.QLinearSigmoid ms.QLinearGlobalAveragePool",
            f"({BYTES}, scale, zero)",
            OPSET,
            ROUNDS,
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
        "Resize of a frame": Case('y = Resize<mode = "linear">(frame, , halving_a_frame)', unchecked=ROUNDS),
        "Resize of a signal": Case('y = Resize<mode = "linear">(signal, , stretching)'),
        "ScatterND of bytes": Case("y = ScatterND(byte_rows, tuples, byte_updates)"),
        "ScatterND of rows": Case("y = ScatterND(rows, some_rows, new_rows)"),
        "Unique of strings": Case("y, y1, y2, y3 = Unique(names)"),
        "TopK of all": Case("y, y1 = TopK(rows, #[768])"),
        "AffineGrid": Case(f"y = AffineGrid(theta, #[4, 3, {2 * s.height}, {2 * s.width}])"),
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
        "CenterCropPad": Case(f"y = CenterCropPad<axes = [2, 3]>(x, #[{s.height - 50}, {s.width + 50}])"),
        "Clip": Case("y = Clip(x, scale, ratio)"),
        "Col2Im": Case(f"y = Col2Im<{SAME}>(columns, #[{s.side}, {s.side}], #[3, 3])"),
        "Compress": Case("y = Compress(rows, mask)"),
        "Concat": Case("y = Concat<axis = 1>(x, large)"),
        "ConstantOfShape": Case("y = ConstantOfShape(shape)"),
        "Conv of volumes": Case("y = Conv<pads = [1, 1, 1, 1, 1, 1]>(volume, filters3)"),
        "ConvInteger": Case(f"y = ConvInteger<{SAME}>(bytes, byte_filters, zero)"),
        "ConvTranspose by two": Case(f"y = ConvTranspose<{SAME}, strides = [2, 2]>(x, filters)"),
        "DFT": Case("y = DFT<onesided = 1>(frames)"),
        "DFT of one signal": Case(f"s = Slice(signal, #[0], #[{2 ** s.of(1_000_000).bit_length()}], #[1]) y = DFT(s)"),
        "DeformConv": Case(f"y = DeformConv<{SAME}>(x, filters, offsets)"),
        "Det": Case("y = Det(matrices)"),
        "Dropout in training": Case("y = Dropout(x, ratio, yes)", unchecked=RANDOM),
        "DynamicQuantizeLinear": Case("y, y1, y2 = DynamicQuantizeLinear(x)"),
        "Einsum": Case('y = Einsum<equation = "bhqd,bhkd->bhqk">(heads, new_heads)'),
        "Expand": Case(f"y = Expand(per_column, #[{s.rows}, 768])"),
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
        "Slice": Case("y = Slice(x, #[-1, 0], #[0, 999], #[2, 3], #[-1, 2])"),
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
        "ms.GatherBlockQuantized": Case(
            "y = ms.GatherBlockQuantized<block_size = 32>(nibble_table, ids, table_scales)"
        ),
        "ms.GroupQueryAttention": Case(
            "y, y1, y2 = ms.GroupQueryAttention<num_heads = 12, kv_num_heads = 12>(short, short, short, , ,"
            " last, total)"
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
        **each("Affine ParametricSoftplus ScaledTanh", "<alpha = 2.0, beta = 0.5>(x)", 7),
        "Crop": Case("y = Crop<border = [1, 2, 3, 4]>(x)", 7),
        "DynamicSlice": Case("y = DynamicSlice(x, #[1], #[-1], #[3])", 7),
        "ImageScaler": Case(f"y = ImageScaler<scale = 0.5, bias = {numbers(32)}>(x)", 7),
        "Scale": Case("y = Scale<scale = 3.0>(x)", 7),
        "Cast to i64": Case("y = Cast<to = 7>(large)"),
        "Cast to bytes": Case("y = Cast<to = 2>(large)"),
        "MatMul of doubles": Case("y = MatMul(doubles, double_matrix)"),
        "ms.CDist": Case('y = ms.CDist<metric = "euclidean">(rows, matrix)'),
        "ms.CausalConvWithState": Case("y, y1 = ms.CausalConvWithState(channels_first, taps)"),
        "ms.ConvTransposeWithDynamicPads": Case("y = ms.ConvTransposeWithDynamicPads(x, filters, #[1, 1, 1, 1])"),
        "ms.CropAndResize": Case("y = ms.CropAndResize(x, fractions, short_images, crop)"),
        "ms.DynamicQuantizeLSTM": Case(
            "y = ms.DynamicQuantizeLSTM<hidden_size = 256>(steps, byte_gates, byte_gates, , , , , , one_scale,"
            " one_zero, one_scale, one_zero)",
            unchecked=ROUNDS,
        ),
        "ms.ExpandDims": Case("y = ms.ExpandDims(x, one)"),
        "ms.GatedAdd": Case("y = ms.GatedAdd(rows, rows, gate)"),
        "ms.GatedRMSNorm": Case("y = ms.GatedRMSNorm(tokens, per_head_column, tokens)"),
        "ms.GatherND": Case("y = ms.GatherND(rows, tuples)"),
        "ms.GridSample": Case("y = ms.GridSample(x, grid)"),
        "ms.Inverse": Case("y = ms.Inverse(regular)"),
        "ms.LinearAttention": Case(
            'y, y1 = ms.LinearAttention<q_num_heads = 12, kv_num_heads = 12, update_rule = "gated">(short,'
            " short, short, , decay)"
        ),
        "ms.LinearAttentionGate": Case("y = ms.LinearAttentionGate(decay, per_head, per_head)"),
        "ms.MRotaryEmbedding": Case(
            "y = ms.MRotaryEmbedding<mrope_section = [16, 8, 8]>(heads, three_positions, angles, angles)"
        ),
        "ms.MatMulBnb4": Case(
            "y = ms.MatMulBnb4<K = 768, N = 768, block_size = 64, quant_type = 1>(rows, flat_nibbles, flat_scales)"
        ),
        "ms.MatMulInteger16": Case("y = ms.MatMulInteger16(shorts, short_matrix)"),
        "ms.MoE": Case("y = ms.MoE<k = 2>(rows, routes, experts, , experts)"),
        "ms.MurmurHash3": Case("y = ms.MurmurHash3(text)"),
        "ms.NhwcMaxPool": Case(f"y = ms.NhwcMaxPool<{POOL}>(byte_pixels)"),
        "ms.Pad": Case("y = ms.Pad(x, #[0, 0, 1, 1, 0, 0, 1, 1])"),
        "ms.QAttention": Case(
            "y = ms.QAttention<num_heads = 12>(byte_tokens, byte_projections, projection_bias, one_scale, scale,"
            " , zero)"
        ),
        "ms.QEmbedLayerNormalization": Case(
            "y, y1 = ms.QEmbedLayerNormalization(short_ids, , byte_table, byte_table, , byte_column,"
            " byte_column, , scale, scale, , scale, scale, zero, zero, , zero, zero)"
        ),
        "ms.QLinearConv": Case(
            f"y = ms.QLinearConv<{SAME}, channels_last = 1>(byte_pixels, scale, zero, byte_filters, scale,"
            " signed_zero, coarse, zero)",
            unchecked=ROUNDS,
        ),
        "ms.QMoE": Case(
            "y = ms.QMoE<k = 2, block_size = 32>(rows, routes, nibble_experts, expert_scales, , nibble_experts,"
            " expert_scales)"
        ),
        "ms.Range": Case("y = ms.Range(#0, size)"),
        **each("ms.ScaledSiLU ms.Trilu", "(x)"),
        "ms.Tokenizer": Case(
            'y = ms.Tokenizer<tokenexp = "[a-z0-9]+", mark = 0, mincharnum = 1, pad_value = "">(text)'
        ),
        "ms.TransposeMatMul": Case("y = ms.TransposeMatMul<transB = 1>(rows, matrix)"),
        "ms.UnfoldTensor": Case("y = ms.UnfoldTensor<dim = 3, size = 4, step = 2>(x)"),
        "ms.Unique": Case("f = Cast<to = 1>(categories) y, y1, y2 = ms.Unique(f)"),
        "ml.ArrayFeatureExtractor": Case("y = ml.ArrayFeatureExtractor(features, #[3, 9, 1, 20, 21, 22])"),
        "ml.Binarizer": Case("y = ml.Binarizer(features)"),
        "ml.CategoryMapper": Case(
            f"y = ml.CategoryMapper<cats_int64s = {[*range(32)]}, cats_strings = {names(32)}>(categories)"
        ),
        "ml.FeatureVectorizer": Case("y = ml.FeatureVectorizer<inputdimensions = [32, 32]>(features, features)"),
        "ml.Imputer": Case(
            f"y = ml.Imputer<imputed_value_floats = {numbers(32)}, replaced_value_float = nan>(features)"
        ),
        "ml.LabelEncoder": Case(
            f"y = ml.LabelEncoder<keys_strings = {names(32)}, values_int64s = {[*range(32)]}>(text)"
        ),
        "ml.LinearClassifier": Case(
            f"y, y1 = ml.LinearClassifier<coefficients = {numbers(96)}, intercepts = {numbers(3)},"
            ' classlabels_ints = [0, 1, 2], post_transform = "SOFTMAX">(features)'
        ),
        "ml.LinearRegressor": Case(f"y = ml.LinearRegressor<coefficients = {numbers(32)}>(features)"),
        "ml.Normalizer": Case('y = ml.Normalizer<norm = "L2">(features)'),
        "ml.OneHotEncoder": Case(f"y = ml.OneHotEncoder<cats_int64s = {[*range(32)]}>(categories)"),
        "ml.SVMClassifier": Case(
            f"y, y1 = ml.SVMClassifier<{machine}, vectors_per_class = [32, 32], classlabels_ints = [0, 1]>(features)"
        ),
        "ml.SVMRegressor": Case(f"y = ml.SVMRegressor<{machine}, n_supports = 64>(features)"),
        "ml.Scaler": Case(f"y = ml.Scaler<offset = {numbers(32)}, scale = {numbers(32)}>(features)"),
    }
