"""Cases for the types that a GPU may lack, with numbers that a type of another width would get wrong.

The tensors have more than 64 elements, or come as inputs, so that they start on the device.
"""

from collections.abc import Iterator

import numpy as np
from casekit import Case, Run, main

GRID = np.arange(81).reshape(9, 9)
HUGE = 2**40 + 1


def wide_integers() -> Iterator[Case]:
    yield Case(
        "int64_squares",
        "Numbers that start as int32 outgrow it.",
        "(int32[n] x) => (int64[n] y) { wide = Cast<to = 7>(x)  y = Mul(wide, wide) }",
        [Run(np.arange(70)), Run(np.arange(70) * 1_000_003)],
    )
    yield Case(
        "int64_sums_outgrow_int32",
        "Each way of adding up.",
        """(int32[9,9] x) => (int64[9,1] sums, int64[9,9] running, int64[9,9] product, int64[9,9] negated)
            <int64[1] axes = {1}, int64 axis = {0}> {
            wide = Cast<to = 7>(x)
            sums = ReduceSum(wide, axes)  running = CumSum(wide, axis)  negated = Neg(wide)
            product = MatMul(wide, wide)
        }""",
        [Run(GRID * 2**23), Run(np.where(GRID == 1, -(2**31), GRID))],
    )
    yield Case(
        "int64_beside_huge_numbers",
        "Numbers that fit in an int32 meet some that do not.",
        """(int32[9,9] x, int64[9,9] huge, bool[9,9] picks, int64[2,9] places)
            => (int64[18,9] joined, int64[9,9] chosen, bool[9,9] less, int64[9,9] most, int64[9,9] scattered,
                int64[2,9] gathered, float[9,9] floats) <int64[1] starts = {0}, int64[1] ends = {2}> {
            wide = Cast<to = 7>(x)
            joined = Concat<axis = 0>(wide, huge)  chosen = Where(picks, huge, wide)
            less = Less(wide, huge)  most = Max(wide, huge)
            updates = Slice(huge, starts, ends)  scattered = ScatterElements(wide, places, updates)
            gathered = GatherElements(huge, places)  floats = Cast<to = 1>(huge)
        }""",
        [Run(GRID, (GRID - 40) * HUGE, None, [[1] * 9, [-2] * 9])],
    )
    yield Case(
        "int64_weights",
        "A table of huge numbers in the file, looked up by indices that are computed on the device.",
        f"""(float[70,3] scores) => (int64[70] found, int64[70,3] truncated)
            <int64[81] table = {{{", ".join(str(n * HUGE) for n in range(81))}}}, float scale = {{1e12}}> {{
            best = ArgMax<axis = 1, keepdims = 0>(scores)  found = Gather(table, best)
            scaled = Mul(scores, scale)  truncated = Cast<to = 7>(scaled)
        }}""",
    )
    yield Case(
        "extension_to_64_bits",
        "The top bit of a uint32 is no sign, and that of an int32 is one, whatever the wider type.",
        """(uint32[70] x) => (uint64[70] doubled, int64[70] signed, uint64[70] unsigned) {
            wide = Cast<to = 13>(x)  doubled = Add(wide, wide)  signed = Cast<to = 7>(x)
            negative = Cast<to = 6>(x)  unsigned = Cast<to = 13>(negative)
        }""",
        [Run(2**32 - 1 - np.arange(70))],
    )


def doubles() -> Iterator[Case]:
    yield Case(
        "double_from_float",
        "Numbers that start as floats are computed with as doubles.",
        """(float[9,9] x) => (double[9,9] product, double[9,9] shares, double[9,9] running, int64[1,9] best)
            <double[9,9] weight, double[9] bias, int64 axis = {1}> {
            wide = Cast<to = 11>(x)
            product = Gemm(wide, weight, bias)  shares = Softmax(product)
            running = CumSum(product, axis)  best = ArgMax(product)
        }""",
    )
    yield Case(
        "double_functions",
        "Functions keep a double's precision.",
        """(double[70] x) => (double[70] e, double[70] s, double[70] t, double[70] r, double[70] p, double[70] l) {
            e = Exp(x)  s = Sin(x)  t = Tanh(x)  r = Sqrt(e)  p = Pow(e, x)  l = Log(e)
        }""",
    )


def narrow_types() -> Iterator[Case]:
    for name, code, bits in (("int8", 3, 8), ("uint8", 2, 8), ("int16", 5, 16), ("uint16", 4, 16)):
        yield Case(
            f"{name}_wraps",
            "Casts and arithmetic keep the low bits.",
            f"""(int32[9,9] x, {name}[9] other) => (int32[9,9] sum, {name}[9,9] product, {name}[9,9] quotient) {{
                narrow = Cast<to = {code}>(x)
                added = Add(narrow, other)  sum = Cast<to = 6>(added)
                product = Mul(narrow, other)  quotient = Div(narrow, other)
            }}""",
            [Run((GRID - 40) * 12_345, 2 ** (bits - 1) - 1 - 13 * np.arange(9))],
        )
    yield Case(
        "mask_to_int32",
        "The spec is silent on floats out of range, but every CPU makes these the least int32.",
        "(float[n] x) => (int32[n] y) { y = Cast<to = 6>(x) }",
        [Run(np.resize([-np.inf, np.finfo(np.float32).min, -3e9, -1.5], count)) for count in (1, 70)],
    )
    yield Case(
        "casts_round_to_halves",
        "What rounding takes away shows in the difference. Large numbers become infinite.",
        """(float[70] x) => (float[70] half_error, float[70] brain_error) {
            half = Cast<to = 10>(x)  a = Cast<to = 1>(half)  half_error = Sub(a, x)
            brain = Cast<to = 16>(x)  b = Cast<to = 1>(brain)  brain_error = Sub(b, x)
        }""",
        [Run(np.arange(70) * 1001.3)],
    )


def views() -> Iterator[Case]:
    for name in ("double", "int64", "int32"):
        yield Case(
            f"{name}_views",
            "Operands that are transposed, stepped and broadcast, in more than one block of a kernel.",
            f"""({name}[21,2,19] x, {name}[19,1,1] column, {name}[3,1,21,9] stack, int64[19,2,5] places)
                => ({name}[19,2,21] chosen, {name}[19,2,11] squares, {name}[3,19,2,9] product, {name}[19,1,21] sums,
                    {name}[1,2,21] most, {name}[19,2,1] least, int64[19,2,1] best, {name}[19,2,5] gathered,
                    {name}[19,2,21] added, float[19,2,21] floats)
                <int64[1] starts = {{0}}, int64[1] ends = {{21}}, int64[1] last = {{2}}, int64[1] middle = {{1}}> {{
                turned = Transpose(x)  lower = Sub(turned, column)  less = Less(turned, column)
                chosen = Where(less, column, lower)
                stepped = Slice(turned, starts, ends, last, last)  squares = Mul(stepped, stepped)
                product = MatMul(turned, stack)  sums = ReduceSum(lower, middle)
                most = ReduceMax<axes = [0]>(lower)  least = ReduceMin<axes = [2]>(lower)
                best = ArgMax<axis = 2>(lower)  gathered = GatherElements<axis = 2>(turned, places)
                added = ScatterElements<axis = 2, reduction = "add">(turned, places, gathered)
                floats = Cast<to = 1>(lower)
            }}""",
        )


def double_convolution() -> Iterator[Case]:
    def convolved(x: np.ndarray, weight: np.ndarray) -> list[np.ndarray]:
        padded = np.pad(x, [(0, 0), (0, 0), (1, 2), (0, 1)])
        windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))[:, :, ::2, :, :, ::2]
        sums = np.einsum("ngcyxij,gfcij->ngfyx", windows.reshape(2, 2, 2, 4, 5, 3, 2), weight.reshape(2, 3, 2, 3, 2))
        return [sums.reshape(2, 6, 4, 5)]

    yield Case(
        "double_convolution",
        "With groups, a stride, a dilation and uneven padding.",
        """(double[2,4,7,6] x, double[6,2,3,2] weight) => (double[2,6,4,5] y) {
            y = Conv<group = 2, strides = [2, 1], dilations = [1, 2], pads = [1, 0, 2, 1]>(x, weight)
        }""",
        [Run(want=convolved)],
        skip_runtime="it has no Conv of doubles",
    )


if __name__ == "__main__":
    main(wide_integers, doubles, narrow_types, views, double_convolution)
