"""Cases for the quantised operators, ONNX's and ONNX Runtime's."""

import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import onnx
from casekit import Case, Run, main

# Without VNNI, ONNX Runtime's sums of unsigned times signed bytes saturate unless the signed ones have 7 bits.
RANGES = {"uint8": (0, 256), "int8": (-64, 64), "int32": (-3000, 3000), "int4": (-8, 8), "uint4": (0, 16)}


def numbers(kind: str, *shape: int, seed: str = "") -> np.ndarray:
    """Codes over the type's range, or positive floats that serve as scales."""
    rng = np.random.default_rng(zlib.crc32(f"{kind}{shape}{seed}".encode()))
    return rng.integers(*RANGES[kind], shape) if kind in RANGES else rng.uniform(0.01, 0.05, shape).round(5)


def codes(kind: str, *shape: int) -> list:
    return numbers(kind, *shape).tolist()


def constants(*declarations: str) -> str:
    """Initializers such as `uint8[2,3] w`, filled with `numbers` unless they state a value."""

    def filled(declaration: str) -> str:
        kind, _, sizes = declaration.split()[0].rstrip("]").partition("[")
        values = numbers(kind, *(int(size) for size in sizes.split(",") if size), seed=declaration)
        if kind in ("int4", "uint4"):  # The text gives them two to a byte.
            nibbles = np.append(values, 0) % 16
            values = nibbles[:-1:2] + 16 * nibbles[1::2]
        return f"{declaration} = {{{', '.join(map(str, np.ravel(values)))}}}"

    each = (declaration for line in declarations for declaration in line.split("; "))
    return f"<{', '.join(declaration if '=' in declaration else filled(declaration) for declaration in each)}>"


def contrib(name: str, doc: str, graph: str, runs: Sequence[Run] = (Run(),)) -> Case:
    def import_domain(model: onnx.ModelProto, _: Path) -> None:
        model.opset_import.add(domain="com.microsoft", version=1)

    reason = "the reference evaluator lacks ONNX Runtime's operators"
    graph = graph.replace("ms.", "com.microsoft.")
    return Case(name, doc, graph, runs, opset=21, ir_version=10, edit=import_domain, skip_reference=reason)


def quantize() -> Iterator[Case]:
    ties = [step / 4 for step in range(-40, 41)]
    yield Case(
        "quantize_per_tensor",
        "Ties go to even before an odd zero point is added, and the ends saturate.",
        """(float[N] x) => (uint8[N] plain, uint8[N] odd, int8[N] signed, float[N] back, float[N] signed_back)
        <float s = {0.5}, uint8 u = {7}, int8 i = {-121}> {
            plain = QuantizeLinear(x, s)
            odd = QuantizeLinear(x, s, u)
            signed = QuantizeLinear(x, s, i)
            back = DequantizeLinear(odd, s, u)
            signed_back = DequantizeLinear(signed, s, i)
        }""",
        [Run([*ties, 1e3, -1e3, 1e30, np.inf, -np.inf, np.nan]), Run([0.25, 0.75, 1e3, np.nan]), Run((0,))],
        opset=10,
        skip_reference="the reference evaluator overflows before it saturates",
    )
    yield Case(
        "quantize_between_convolutions",
        "The QDQ format, over memory that has its channels last.",
        f"""(float[1,4,6,5] x) => (uint8[1,6,6,5] q, float[1,6,6,5] y, int8 scalar)
        {constants("int8[6,4,1,1] w; float[6] ws; float s = {0.0731}; uint8 z = {120}; int8 i = {3}")} {{
            weights = DequantizeLinear<axis = 0>(w, ws)
            c = Conv(x, weights)
            q = QuantizeLinear(c, s, z)
            y = DequantizeLinear(q, s, z)
            top = ReduceMax<keepdims = 0>(x)
            scalar = QuantizeLinear(top, s, i)
        }}""",
        opset=13,
        skip_reference="the reference evaluator has DequantizeLinear only from opset 19",
    )
    yield Case(
        "quantize_granularities",
        "A negative axis, a last block that is short, and 16 bits.",
        f"""(float[3,10,4] x) => (int8[3,10,4] axis, uint8[3,10,4] blocks, int16[3,10,4] wide, uint16[3,10,4] unsigned)
        {constants("float[4] s; int8[4] z; float[3,3,4] bs; uint8[3,3,4] bz; float tiny = {0.00005}")} {{
            axis = QuantizeLinear<axis = -1>(x, s, z)
            blocks = QuantizeLinear<axis = 1, block_size = 4>(x, bs, bz)
            wide = QuantizeLinear<output_dtype = 5>(x, tiny)
            unsigned = QuantizeLinear<output_dtype = 4>(x, tiny)
        }}""",
        opset=21,
        ir_version=10,
    )
    narrow = {"i4": 22, "u4": 21, "i2": 26, "u2": 25, "e4m3": 17, "e4m3uz": 18, "e5m2": 19, "e5m2uz": 20}
    for name, attribute, kinds in (("narrow", "", narrow), ("unsaturated", ", saturate = 0", list(narrow)[4:])):
        nodes = (
            f"""{kind}_zero = Cast<to = {narrow[kind]}>(zero)
            {kind}_codes = QuantizeLinear<axis = 0 {attribute}>(x, s, {kind}_zero)
            {kind} = DequantizeLinear({kind}_codes, s)"""
            for kind in kinds
        )
        yield Case(
            f"quantize_{name}",
            "The types that Burn lacks, and numbers that are too large for them.",
            f"""(float[N] x) => ({", ".join(f"float[N] {kind}" for kind in kinds)})
            <float s = {{0.5}}, float zero = {{0}}> {{ {" ".join(nodes)} }}""",
            [Run([*ties, 300, -300, 1e6, -1e6])],
            opset=25,
            ir_version=13,
        )
    yield Case(
        "quantize_half",
        "Before opset 23, ONNX Runtime divides 16-bit floats in f32.",
        """(float16[8,40] x) => (int8[8,40] y) <float single = {0.013}, int8 z = {-3}> {
            s = Cast<to = 10>(single)
            y = QuantizeLinear(x, s, z)
        }""",
        opset=19,
        ir_version=9,
        skip_reference="the reference evaluator divides in f16",
    )
    yield contrib(
        "contrib_quantize",
        "ONNX Runtime's spelling, which gave old opsets 16 bits.",
        f"""(float[5,3,6] x) => (int16[5,3,6] q, float[5,3,6] y, uint8[5,3,6] bytes)
        {constants("float[3] s; int16[3] z = {-5, 0, 300}; float one; uint8 u")} {{
            q = ms.QuantizeLinear<axis = 1>(x, s, z)
            y = ms.DequantizeLinear<axis = 1>(q, s, z)
            bytes = ms.QuantizeLinear(x, one, u)
        }}""",
    )


def convolutions() -> Iterator[Case]:
    shapes = {
        "2d": ((2, 5, 7, 6), "4,5,3,2", "pads = [1, 0, 2, 1], strides = [2, 1], dilations = [1, 2]"),
        "1d_groups": ((1, 6, 20), "9,2,3", 'group = 3, auto_pad = "SAME_LOWER", strides = [2]'),
        "depthwise": ((1, 5, 6, 6), "5,1,3,3", "group = 5, pads = [1, 1, 1, 1]"),
        "3d": ((1, 2, 3, 4, 5), "3,2,2,3,2", "kernel_shape = [2, 3, 2], pads = [0, 1, 0, 1, 1, 0]"),
    }
    for name, (shape, weight, attributes) in shapes.items():
        filters, free = weight.split(",")[0], ",".join("?" * len(shape))
        unsigned = f"uint8[{weight}] w; uint8 wz; uint8 xz; uint8 yz = {{128}}"
        signed = f"int8[{weight}] v; int8[{filters}] vz = {{{', '.join('0' * int(filters))}}}; int8 iz; int8 jz"
        scales = f"float xs; float ws; float[{filters}] vs; float ys = {{0.4173}}; int32[{filters}] b"
        yield Case(
            f"conv_{name}",
            "Padding stands for zero, whatever the zero point.",
            f"""(uint8[{free}] x, int8[{free}] i)
                => (int32[{free}] sums, int32[{free}] bare, uint8[{free}] y, uint8[{free}] mixed, int8[{free}] j)
            {constants(unsigned, signed, scales)} {{
                sums = ConvInteger<{attributes}>(x, w, xz, wz)
                bare = ConvInteger<{attributes}>(x, w)
                y = QLinearConv<{attributes}>(x, xs, xz, w, ws, wz, ys, yz)
                mixed = QLinearConv<{attributes}>(x, xs, xz, v, vs, vz, ys, yz, b)
                j = QLinearConv<{attributes}>(i, xs, iz, v, vs, vz, ys, jz, b)
            }}""",
            [Run(codes("uint8", *shape), codes("int8", *shape))],
            skip_reference="" if name == "2d" else "the reference evaluator has scales per filter only for two axes",
        )
    yield Case(
        "conv_exact",
        "Sums beyond 2²⁴, which an f32 would round.",
        """(uint8[1,41,3,3] x, uint8[2,41,3,3] w) => (int32[1,2,1,1] y) { y = ConvInteger(x, w) }""",
        [Run(np.full((1, 41, 3, 3), 255), np.full((2, 41, 3, 3), 255), want=[np.full((1, 2, 1, 1), 369 * 255**2)])],
    )


def products() -> Iterator[Case]:
    rows = [Run(codes("uint8", 2, count, 20), codes("int8", 2, count, 20)) for count in (5, 1)]
    weights = "int8[20,7] b; float[7] bs; int8[7] bz; uint8[2,20,7] c; uint8[20] v; float one; uint8 z"
    yield Case(
        "mat_mul",
        "Every mix of signs, with scales and zero points for each column, a stack and a vector.",
        f"""(uint8[2,M,20] a, int8[2,M,20] i) => (uint8[2,M,7] y, int8[2,M,7] j, uint8[2,M,7] stack, uint8[2,M] dot)
        {constants(weights, "float s; uint8 az; int8 iz; float ys = {0.3719}; uint8 yz = {101}")} {{
            y = QLinearMatMul(a, s, az, b, bs, bz, ys, yz)
            j = QLinearMatMul(i, s, iz, b, bs, bz, ys, iz)
            stack = QLinearMatMul(a, s, az, c, one, z, ys, yz)
            dot = QLinearMatMul(a, s, az, v, one, z, ys, yz)
        }}""",
        rows,
    )
    weights = "int8[20,7] b; float[7] bs; int8[7] bz; uint8[20,7] c; float cs; uint8 cz; float[7] bias"
    yield contrib(
        "integer_to_float",
        "What ONNX Runtime's optimiser makes of dynamic quantisation.",
        f"""(float[2,M,20] x, uint8[2,M,20] a) => (float[2,M,7] y, float[2,M,7] bare, float[2,M,7] z, float[2,M,7] w)
        {constants(weights, "float s; uint8 az")} {{
            y = ms.DynamicQuantizeMatMul(x, b, bs, bz, bias)
            bare = ms.DynamicQuantizeMatMul(x, c, cs)
            z = ms.MatMulIntegerToFloat(a, b, s, bs, az, bz, bias)
            w = ms.MatMulIntegerToFloat(a, c, s, cs, "", cz)
        }}""",
        [Run((2, count, 20), codes("uint8", 2, count, 20)) for count in (5, 1)],
    )
    operands = "float s; uint8 az; int8[7,20] b; float[7] bs; int8[7] bz; uint8[5,6] d; float ds; uint8 dz"
    yield contrib(
        "gemm",
        "Both transposes, C as a row and as a column, and results in floats and in bytes.",
        f"""(uint8[5,20] a) => (float[5,7] floats, uint8[5,7] bytes, float[20,6] turned)
        {constants(operands, "int32[7] c; int32[20,1] e; float ys = {0.2113}; uint8 yz = {131}")} {{
            floats = ms.QGemm<transB = 1>(a, s, az, b, bs, bz)
            bytes = ms.QGemm<transB = 1, alpha = 0.7>(a, s, az, b, bs, bz, c, ys, yz)
            turned = ms.QGemm<transA = 1, alpha = 2.0>(a, s, az, d, ds, dz, e)
        }}""",
        [Run(codes("uint8", 5, 20))],
    )


def blocks() -> Iterator[Case]:
    for bits in (2, 4, 8):
        size = f"K = 40, N = 6, block_size = 16, bits = {bits}"
        weights = f"uint8[6,3,{2 * bits}] b; float[6,3] s; uint8[6,{-(-3 * bits // 8)}] z; float[6] bias"
        yield contrib(
            f"mat_mul_{bits}_bits",
            "A last block that is short, and an odd number of packed zero points.",
            f"""(float[2,M,40] a) => (float[2,M,6] bare, float[2,M,6] y) {constants(weights)} {{
                bare = ms.MatMulNBits<{size}>(a, b, s)
                y = ms.MatMulNBits<{size}, accuracy_level = 1>(a, b, s, z, "", bias)
            }}""",
            [Run((2, count, 40)) for count in (1, 5, 0)],
        )
        table = f"uint8[9,{6 * bits}] data; float[9,3] s; uint8[9,{-(-3 * bits // 8)}] z"
        yield contrib(
            f"gather_{bits}_bits",
            "Packed bytes. An index that is out of range gives zeros.",
            f"""(int64[B,N] i) => (float[B,N,48] bare, float[B,N,48] y) {constants(table)} {{
                bare = ms.GatherBlockQuantized<block_size = 16, bits = {bits}>(data, i, s)
                y = ms.GatherBlockQuantized<block_size = 16, bits = {bits}, quantize_axis = -1>(data, i, s, z)
            }}""",
            [Run([[0, -1, 8], [9, -10, -9]]), Run([[4]]), Run((2, 0))],
        )
    size, groups = "K = 32, N = 5, block_size = 16", ", ".join(str(row * 7 % 3 % 2) for row in range(32))
    weights = f"uint8[5,2,8] b; float[10] s; float[5,2] f; int32[32] g = {{{groups}}}"
    # With g_idx, ONNX Runtime's CPU kernel takes 8 for every packed zero point, against its own schema.
    yield contrib(
        "mat_mul_n_bits_forms",
        "Flat scales, zero points in floats, rows that name their block, f16, and weights that are left out.",
        f"""(float[3,32] a, float[5,2] given) => (float[3,5] y, float[3,5] grouped, float16[3,5] half, float[3,5] none)
        {constants(weights, "uint8[0,2,8] nothing; float[5] bias")} {{
            y = ms.MatMulNBits<{size}>(a, b, given, f)
            grouped = ms.MatMulNBits<{size}>(a, b, s, f, g)
            a16 = Cast<to = 10>(a)
            s16 = Cast<to = 10>(s)
            half = ms.MatMulNBits<{size}>(a16, b, s16)
            none = ms.MatMulNBits<{size}>(a, nothing, s, "", "", bias)
        }}""",
    )
    # Whole numbers that reach 127 in each block lose nothing when they are rounded to 8 bits.
    rows = np.where(np.arange(128) % 32 == 5, 127, numbers("int8", 20, 128))
    for bits in (4, 8):
        size = f"K = 128, N = 20, block_size = 32, bits = {bits}"
        scales = ", ".join(str(2.0 ** -(8 + block % 3)) for block in range(80))
        weights = f"uint8[20,4,{4 * bits}] b; float[20,4] s = {{{scales}}}; uint8[20,{bits // 2}] z"
        yield contrib(
            f"mat_mul_{bits}_bits_tied",
            "Few rows and many, rounded and not, with an epilogue, and by weights that are an embedding too.",
            f"""(float[M,128] a, int64[M] i) => (float[M,20] y, float[M,128] embedded)
            {constants(weights, f"int64[2] table_shape = {{20, {16 * bits}}}")} {{
                rounded = ms.MatMulNBits<{size}, accuracy_level = 4>(a, b, s, z)
                exact = ms.MatMulNBits<{size}>(a, b, s)
                sum = Add(rounded, exact)
                y = Relu(sum)
                table = Reshape(b, table_shape)
                embedded = ms.GatherBlockQuantized<block_size = 32, bits = {bits}>(table, i, s, z)
            }}""",
            [Run(rows[:count], list(range(-1, count - 1))) for count in (1, 7, 20, 0)],
        )
    weights = "int4[5,35] signed; int4[5,3] z; uint4[5,35] unsigned; float[5,3] s"
    yield contrib(
        "gather_nibbles",
        "Tables of four-bit integers whose rows end inside a byte.",
        f"""(int64[N] i) => (float[N,35] y, float[N,35] bare) {constants(weights)} {{
            y = ms.GatherBlockQuantized<block_size = 16>(signed, i, s, z)
            bare = ms.GatherBlockQuantized<block_size = 16>(unsigned, i, s)
        }}""",
        [Run([3, -1, 0, 1])],
    )
    weights = "int8[5,20,3] codes; int8[5,2,3] zeros; float[5,2,3] s; float[1,1,3] shared"
    yield contrib(
        "gather_types",
        "Four-bit integers and 8-bit floats, gathered before, along and after the blocks.",
        f"""(int32[2] i, int64 j) => (float[2,20,3] y, float[5,2,3] along, float[5,20] after, float[2,20,3] floats)
        {constants(weights)} {{
            data = Cast<to = 22>(codes)
            z = Cast<to = 22>(zeros)
            y = ms.GatherBlockQuantized<block_size = 16>(data, i, s, z)
            along = ms.GatherBlockQuantized<block_size = 16, gather_axis = 1>(data, i, s, z)
            unsigned = Cast<to = 21>(codes)
            after = ms.GatherBlockQuantized<block_size = 16, gather_axis = -1>(unsigned, j, s)
            small = Cast<to = 17>(codes)
            floats = ms.GatherBlockQuantized<block_size = 0>(small, i, shared)
        }}""",
        [Run([3, -2], 2), Run([17, 0], -3)],
    )


def q_linear() -> Iterator[Case]:
    for kind in ("uint8", "int8"):
        parameters = constants(
            f"float s; {kind} z; float t; {kind} u; float ys = {{0.04371}}; {kind} yz",
            f"float unit = {{0.00390625}}; {kind} lowest = {{{0 if kind == 'uint8' else -128}}}",
        )
        x, runs = f"{kind}[2,4,5,6]", [Run(codes(kind, 2, 4, 5, 6), codes(kind, 5, 1))]
        yield contrib(
            f"elementwise_{kind}",
            "Broadcasting, and zero points that are left out.",
            f"""({x} x, {kind}[5,1] b, bool[6] c)
                => ({x} sum, {x} bare, {x} product, {x} leaky, {x} sigmoid, {x} chosen, {kind}[2,4,10,6] joined)
            {parameters} {{
                sum = ms.QLinearAdd(x, s, z, b, t, u, ys, yz)
                bare = ms.QLinearAdd(x, s, z, b, t, u, ys)
                product = ms.QLinearMul(x, s, z, b, t, u, ys, yz)
                leaky = ms.QLinearLeakyRelu<alpha = 0.3>(x, s, "", ys, yz)
                sigmoid = ms.QLinearSigmoid(x, s, z, unit, lowest)
                chosen = ms.QLinearWhere(c, x, s, z, b, t, u, ys, yz)
                joined = ms.QLinearConcat<axis = -2>(ys, yz, x, s, z, sum, ys, yz)
            }}""",
            runs,
        )
        window = "kernel_shape = [3, 2], strides = [2, 2], pads = [1, 0, 1, 0]"
        outputs = ", ".join(f"{kind}[2,?,?,?] {name}" for name in ("pooled", "counted", "last", "mean", "mean_last"))
        yield contrib(
            f"reductions_{kind}",
            "Pools in both layouts, and both meanings of a softmax's axis.",
            f"""({x} x) => ({outputs}, {x} softmax, {x} old, {x} old_default) {parameters} {{
                pooled = ms.QLinearAveragePool<{window}>(x, s, z, ys, yz)
                counted = ms.QLinearAveragePool<{window}, count_include_pad = 1>(x, s, z, ys, yz)
                last = ms.QLinearAveragePool<{window}, channels_last = 1, ceil_mode = 1>(x, s, z, ys, yz)
                mean = ms.QLinearGlobalAveragePool(x, s, z, ys, yz)
                mean_last = ms.QLinearGlobalAveragePool<channels_last = 1>(x, s, z, ys, yz)
                softmax = ms.QLinearSoftmax<opset = 13, axis = 1>(x, s, z, unit, lowest)
                old = ms.QLinearSoftmax<opset = 11, axis = 2>(x, s, z, unit, lowest)
                old_default = ms.QLinearSoftmax<opset = 11>(x, s, z, unit, lowest)
            }}""",
            [Run(codes(kind, 2, 4, 5, 6))],
        )


def qdq() -> Iterator[Case]:
    """Scales are powers of two, so that floats are exact too and every form must give the same bytes."""
    reason = "the reference evaluator overflows before it saturates"
    scales = "float s = {0.0625}; float t = {8}; float r = {16}"
    window = "kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]"

    def per_channel(count: int) -> str:
        return f"float[{count}] ws = {{{', '.join(str(2.0 ** -(index % 3 + 1)) for index in range(count))}}}"

    for kind in "uint8", "int8":
        zeros = f"{kind} z; {kind} tz; {kind} rz"
        weights = "int8[20,6,3,3] w; int8[20] wz; uint8[20,1,3,3] d; uint8 dz; int32[20] b"
        yield Case(
            f"qdq_convolutions_{kind}",
            "Dense and depthwise layers, a residual that shares its input, and a result that stays in floats.",
            f"""({kind}[N,6,?,?] x) => ({kind}[N,20,?,?] y, float[N,20,?,?] floats)
            {constants(scales, zeros, weights, per_channel(20), "float ds = {0.0078125}")} {{
                xf = DequantizeLinear(x, s, z)
                wf = DequantizeLinear<axis = 0>(w, ws, wz)
                bf = DequantizeLinear(b, s)
                c = Conv<pads = [1, 0, 2, 1], strides = [2, 1]>(xf, wf, bf)
                positive = Relu(c)
                q = QuantizeLinear(positive, t, tz)
                qf = DequantizeLinear(q, t, tz)
                df = DequantizeLinear(d, ds, dz)
                e = Conv<group = 20, pads = [1, 1, 1, 1]>(qf, df)
                eq = QuantizeLinear(e, r, rz)
                ef = DequantizeLinear(eq, r, rz)
                sum = Add(ef, qf)
                leaky = LeakyRelu<alpha = 0.25>(sum)
                y = QuantizeLinear(leaky, r, z)
                again = Conv<group = 20, pads = [1, 1, 1, 1]>(ef, df)
                floats = Add(again, sum)
            }}""",
            [Run(codes(kind, 2, 6, 7, 5)), Run((0, 6, 3, 3))],
            opset=21,
            ir_version=10,
            skip_reference=reason,
        )
        yield Case(
            f"qdq_pools_{kind}",
            "Bytes are pooled as they are only if they keep a positive scale.",
            f"""({kind}[1,18,5,4] x) => ({", ".join(f"{kind}[1,18,3,2] {name}" for name in ("same", "other", "least"))})
            {constants(scales, zeros, "float minus = {-0.5}")} {{
                xf = DequantizeLinear(x, s, z)
                a = MaxPool<{window}>(xf)
                same = QuantizeLinear(a, s, z)
                b = MaxPool<{window}>(xf)
                other = QuantizeLinear(b, s, tz)
                negated = DequantizeLinear(x, minus, z)
                c = MaxPool<{window}>(negated)
                least = QuantizeLinear(c, minus, z)
            }}""",
            [Run(codes(kind, 1, 18, 5, 4))],
            opset=21,
            ir_version=10,
            skip_reference=reason,
        )
        yield Case(
            f"qdq_products_{kind}",
            "Scales for each column fuse. Scales along the depth, Gemm's factors and a broadcast do not.",
            f"""({kind}[9,18] x) => ({", ".join(f"{kind}[9,18] {name}" for name in ("y", "g", "deep", "half", "wide"))})
            {constants(scales, zeros, f"int8[18,18] w; int32[18] b; {kind}[18] row", per_channel(18))} {{
                xf = DequantizeLinear(x, s, z)
                columns = DequantizeLinear<axis = -1>(w, ws)
                rows = DequantizeLinear<axis = 0>(w, ws)
                bf = DequantizeLinear(b, s)
                product = MatMul(xf, columns)
                y = QuantizeLinear(product, t, tz)
                transposed = Gemm<transB = 1>(xf, rows, bf)
                g = QuantizeLinear(transposed, t, tz)
                other = MatMul(xf, rows)
                deep = QuantizeLinear(other, t, tz)
                scaled = Gemm<alpha = 0.5>(xf, columns)
                half = QuantizeLinear(scaled, t, tz)
                rowf = DequantizeLinear(row, s, rz)
                stretched = Mul(xf, rowf)
                wide = QuantizeLinear(stretched, s, z)
            }}""",
            [Run(codes(kind, 9, 18))],
            opset=21,
            ir_version=10,
            skip_reference=reason,
        )


if __name__ == "__main__":
    main(quantize, convolutions, products, blocks, q_linear, qdq)
