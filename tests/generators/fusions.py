"""The smallest group that a fusion takes, and its near miss, where no other case is one of them."""

from collections.abc import Iterator

from casekit import Case, Run, main

BYTES = "float s = {0.0625}, float t = {0.5}, uint8 z = {3}"
SCALES = "float[4] ws = {0.5, 0.25, 0.125, 1}"


def activations() -> Iterator[Case]:
    for name, factor in ("fused", 0.044715), ("other_constant", 0.05):
        yield Case(
            f"gelu_tanh_{name}",
            "GELU's approximation fuses only with its own constants.",
            f"""(float[70] x) => (float[70] y) <float three = {{3}}, float factor = {{{factor}}},
            float root = {{0.7978846}}, float one = {{1}}, float half = {{0.5}}> {{
                cube = Pow(x, three)  small = Mul(cube, factor)  sum = Add(x, small)  inner = Mul(sum, root)
                t = Tanh(inner)  gate = Add(t, one)  twice = Mul(x, gate)  y = Mul(twice, half)
            }}""",
        )
    for name, gate in (
        ("swish_fused", "Sigmoid(x)"),
        ("swish_other_operand", "Sigmoid(z)"),
        ("hard_swish_fused", "HardSigmoid<alpha = 0.16666667>(x)"),
        ("hard_swish_other_slope", "HardSigmoid(x)"),
    ):
        yield Case(
            name,
            "A gate fuses only if it multiplies its own operand, and has the activation's slope.",
            f"(float[70] x, float[70] z) => (float[70] y) {{ gate = {gate}  y = Mul(x, gate) }}",
        )
    for name, bound in ("fused", "low"), ("given_bound", "given"):
        yield Case(
            f"clip_{name}",
            "A Clip becomes an activation only if its bounds are constants.",
            f"(float[70] x, float given) => (float[70] y) <float low = {{-0.5}}> {{ y = Clip(x, {bound}) }}",
        )


def epilogues() -> Iterator[Case]:
    for name, more in ("fused", ""), ("inner_output", ", float[9,8] product"):
        yield Case(
            f"product_activation_{name}",
            "An activation joins a product only if nothing else reads that.",
            f"(float[9,8] x) => (float[9,8] y {more}) <float[8,8] w> {{ product = MatMul(x, w)  y = Relu(product) }}",
        )
    for name, kind, code in ("fused", "float", 1), ("doubles", "double", 11):
        yield Case(
            f"scaled_integer_product_{name}",
            "The scale joins a product of integers only in f32.",
            f"""(uint8[9,8] x) => ({kind}[9,8] y) <uint8[8,8] w, {kind}[8] scale> {{
                sums = MatMulInteger(x, w)  floats = Cast<to = {code}>(sums)  y = Mul(floats, scale)
            }}""",
        )
    yield Case(
        "conv_pair_wide_first",
        "Two convolutions are a pair only if the first has a kernel of one pixel.",
        """(float[1,1,7,9] x) => (float[1,4,3,5] y) <float[4,1,3,3] w, float[4,1,3,3] v> {
            c = Conv(x, w)  y = Conv<group = 4>(c, v)
        }""",
    )


def qdq_case(name: str, doc: str, ports: str, constants: str, nodes: str) -> Case:
    return Case(f"qdq_{name}", doc, f"{ports} <{constants}> {{ {nodes} }}", [Run()], opset=21, ir_version=10)


def qdq() -> Iterator[Case]:
    """Scales are powers of two, so that floats are exact too."""
    for name, axis in ("fused", 0), ("scales_by_input", 1):
        yield qdq_case(
            f"conv_{name}",
            "Filters stay bytes only if each has one scale.",
            "(uint8[1,4,5,5] x) => (float[1,4,5,5] y)",
            f"{BYTES}, {SCALES}, int8[4,4,1,1] w",
            f"xf = DequantizeLinear(x, s, z)  wf = DequantizeLinear<axis = {axis}>(w, ws)  y = Conv(xf, wf)",
        )
    product = "xf = DequantizeLinear(x, s, z)  wf = DequantizeLinear<axis = {}>(w, ws)  product = MatMul(xf, wf)"
    for name, axis in ("fused", 1), ("scales_by_depth", 0):
        yield qdq_case(
            f"mat_mul_{name}",
            "A matrix stays bytes only if each column has one scale.",
            "(uint8[20,4] x) => (float[20,4] product)",
            f"{BYTES}, {SCALES}, int8[4,4] w",
            product.format(axis),
        )
    for name, more in ("fused", ""), ("read_as_floats", ", float[20,4] product"):
        yield qdq_case(
            f"output_{name}",
            "A product gives bytes only if nothing reads its floats.",
            f"(uint8[20,4] x) => (uint8[20,4] y {more})",
            f"{BYTES}, {SCALES}, int8[4,4] w",
            f"{product.format(1)}  y = QuantizeLinear(product, t, z)",
        )
    for name, other in ("fused", "xf"), ("float_operand", "half"):
        yield qdq_case(
            f"sum_{name}",
            "A sum stays in bytes only if both its operands are.",
            "(uint8[70] x) => (uint8[70] y)",
            f"{BYTES}, float half = {{0.5}}",
            f"xf = DequantizeLinear(x, s, z)  sum = Add(xf, {other})  y = QuantizeLinear(sum, t, z)",
        )
    for name, scale in ("fused", "s"), ("scales_by_channel", "ws"):
        yield qdq_case(
            f"max_pool_{name}",
            "Bytes are pooled only if they have one scale.",
            "(uint8[1,4,5,5] x) => (uint8[1,4,4,4] y)",
            f"{BYTES}, {SCALES}",
            f"""xf = DequantizeLinear(x, {scale})  pooled = MaxPool<kernel_shape = [2, 2]>(xf)
            y = QuantizeLinear(pooled, s, z)""",
        )


def codes() -> Iterator[Case]:
    for name, change in ("transposed", "Transpose(wf)"), ("reshaped_with_scales", "Reshape(wf, square)"):
        yield qdq_case(
            f"weight_{name}",
            "A rearranged matrix stays bytes only if its scales can follow it.",
            "(uint8[20,4] x) => (float[20,4] y)",
            f"{BYTES}, {SCALES}, int8[4,4] w, int64[2] square = {{4, 4}}",
            f"""xf = DequantizeLinear(x, s, z)  wf = DequantizeLinear<axis = 0>(w, ws)  turned = {change}
            y = MatMul(xf, turned)""",
        )
    for name, axis, blocks in ("down_columns", 0, "2,32"), ("along_rows", 1, "32,2"):
        yield qdq_case(
            f"blocks_{name}",
            "Blocks stay codes only if they run down the columns.",
            "(float[3,32] x) => (float[3,32] y)",
            f"int8[32,32] w, float[{blocks}] scales, float small = {{0.01}}",
            f"""wf = DequantizeLinear<axis = {axis}, block_size = 16>(w, scales)  product = MatMul(x, wf)
            y = Mul(product, small)""",
        )


def distances() -> Iterator[Case]:
    for name, reduction in ("fused", "ReduceSumSquare"), ("other_norm", "ReduceL1"):
        yield Case(
            f"scanned_distances_{name}",
            "A Scan over rows becomes one call only if it takes squared distances.",
            f"""(double[n,5] x) => (double[7,n] y) <double[7,5] rows> {{
                same, y = Scan<num_scan_inputs = 1,
                body = step(double[n,5] a, double[5] row) => (double[n,5] b, double[n] d) {{
                    b = Identity(a)  apart = Sub(a, row)  d = {reduction}<axes = [1], keepdims = 0>(apart)
                }}>(x, rows)
            }}""",
            [Run((3, 5)), Run((20, 5))],
        )


if __name__ == "__main__":
    main(activations, epilogues, qdq, codes, distances)
