"""Cases in which our own arithmetic could lose what ONNX Runtime's keeps."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from casekit import Case, Run, main
from onnx import numpy_helper


def halves() -> Iterator[Case]:
    yield Case(
        "halves_of_any_count",
        "A square overflows f16 on the way. One token must give what many do.",
        "(float16[n] x) => (float16[n] y) <float16 k = {25552}> { square = Mul(x, x)  y = Div(square, k) }",
        [Run([300] * count, want=[[90] * count]) for count in (1, 2, 100)],
        skip_reference="it rounds at every node",
    )
    yield Case(
        "halves_from_sizes",
        "The diagonal of an image, worked out in the model's type and then spread over a large tensor.",
        """(float16[h,w] x) => (float16[1] diagonal, float16[h,w] y) {
            sizes = Shape(x)  sides = Cast<to = 10>(sizes)  squares = Mul(sides, sides)  sum = ReduceSum(squares)
            diagonal = Sqrt(sum)  y = Div(sum, x)
        }""",
        [Run(np.full((300, 1), 300))],
        skip_reference="it rounds at every node",
    )
    yield Case(
        "few_halves_round_at_casts",
        "On the host too, a Cast rounds the halves that it gives and those that it takes.",
        """(float[1] x, float[1] one) => (float[1] given, float[1] taken) {
            h = Cast<to = 10>(x)  back = Cast<to = 1>(h)  given = Sub(back, x)
            step = Cast<to = 10>(one)  sum = Add(h, step)  wide = Cast<to = 1>(sum)  taken = Sub(wide, back)
        }""",
        [Run([2048.5], [1], want=[[-0.5], [0]])],
        skip_runtime="it drops the rounding of a sum of f16",
    )


def integer_means() -> Iterator[Case]:
    def exact(x: np.ndarray) -> list[list[int]]:
        sums = [sum(map(int, row)) for row in x]
        return [[abs(total) // x.shape[1] * (1 if total > 0 else -1) for total in sums]]

    for kind in "int32", "uint32", "int64", "uint64":
        limits, rng = np.iinfo(kind), np.random.default_rng(0)
        # Among signed numbers, the quotients and the remainders of the last two rows have opposite signs.
        mixed = [[200, -1, 0], [-200, 1, 0]] if limits.min else []

        def rows(len_: int, limits: np.iinfo = limits, rng: np.random.Generator = rng, mixed: list = mixed) -> list:
            anything = rng.integers(limits.min, limits.max, len_, limits.dtype).tolist()
            return [[limits.max] * len_, [limits.min] * len_, anything, *(row + [0] * (len_ - 3) for row in mixed)]

        yield Case(
            f"mean_of_large_{kind}",
            "The mean fits the type though the sum does not, and is rounded towards zero.",
            f"({kind}[?,?] x) => ({kind}[?] y) {{ y = ReduceMean<axes = [1], keepdims = 0>(x) }}",
            [Run(rows(len_), want=exact) for len_ in (4, 100)],
            skip_runtime="it adds up in f64, which has fewer digits",
            skip_reference="NumPy's sum overflows",
        )


def long_sums() -> Iterator[Case]:
    depth = 1 << 18

    def exact(x: np.ndarray) -> list[np.ndarray]:
        return [depth * x.astype(float) @ x.astype(float).swapaxes(-1, -2)]

    for name, shape in {"rows": [8, 1], "one_row": [1, 1], "stack": [2, 2, 1]}.items():
        rank = len(shape)
        yield Case(
            f"long_product_{name}",
            "Equal terms round the same way each time, so one chain of additions drifts by over a thousandth.",
            f"""(float{shape} x) => (float[] y) <int64[{rank}] repeats = {{{"1, " * (rank - 1)}{depth}}}> {{
                a = Tile(x, repeats)  b = Transpose<perm = {[*range(rank - 2), rank - 1, rank - 2]}>(a)
                y = MatMul(a, b)
            }}""",
            [Run(np.resize([0.1, 0.3, 0.7, 1.1], shape), want=exact)],
            skip_checker="its output has no rank",
            skip_runtime="the exact sums are recorded",
            skip_reference="the exact sums are recorded",
        )


def counts() -> Iterator[Case]:
    rng = np.random.default_rng(0)
    for name, sizes, kernel in ("image", [32, 32], [3, 3]), ("signal", [600], [3]):
        filters = rng.integers(-1, 3, [16, 16, *kernel]).astype(np.float32)

        def edit(model: onnx.ModelProto, _: Path, filters: np.ndarray = filters) -> None:
            model.graph.initializer.append(numpy_helper.from_array(filters, "w"))

        shape = [1, 16, *sizes]
        yield Case(
            f"counts_in_{name}",
            "Filters of integers count exactly, in a layer that Winograd's method would otherwise take.",
            f"""(uint8{shape} flags) => (int8{shape} y) {{
                x = Cast<to = 1>(flags)  sums = Conv<pads = {[1] * 2 * len(sizes)}>(x, w)  y = Cast<to = 3>(sums)
            }}""",
            [Run(rng.integers(0, 2, shape))],
            edit=edit,
        )


if __name__ == "__main__":
    main(halves, integer_means, long_sums, counts)
