"""Cases for gathers, scatters, searches, rearrangements, Einsum, Det and the losses."""

from collections.abc import Iterator

import numpy as np
from casekit import Case, Run, main

RNG = np.random.default_rng(0)


def indices(size: int, *shape: int) -> np.ndarray:
    """Indices into an axis of `size`, from either end and with repeats."""
    return RNG.integers(-size, size, shape)


def tuples(sizes: list[int], *shape: int) -> np.ndarray:
    return np.stack([indices(size, *shape) for size in sizes], axis=-1)


def ties(*shape: int) -> np.ndarray:
    return RNG.integers(-2, 3, shape)


def gathers() -> Iterator[Case]:
    yield Case(
        "gather_elements",
        "Indices may be smaller than the data along the other axes. Every kind of tensor, small, large and empty.",
        """(float[A,B,C] x, int32[D,E,F] i) => (float[D,E,F] a, int64[D,E,F] b, bool[D,E,F] c, float[D,E,F] d)
            <float zero = {0}, float[2,3,4] table> {
            a = GatherElements<axis = 1>(x, i)
            ints = Cast<to = 7>(x)
            b = GatherElements<axis = -2>(ints, i)
            flags = Less(x, zero)
            c = GatherElements<axis = 1>(flags, i)
            d = GatherElements<axis = 1>(table, i)
        }""",
        [Run((5, 6, 7), indices(3, 2, 20, 3)), Run((2, 3, 4), indices(3, 1, 2, 4)), Run((2, 3, 4), (2, 0, 4))],
        skip_reference="the reference evaluator wants equal sizes along the other axes",
    )
    yield Case(
        "gather_nd",
        "No, one and two batch axes, with negative indices.",
        """(float[3,4,5,6] x, int64[3,4,K,2] i) => (float[3,4,K,5,6] a, float[3,4,K,6] b, float[3,4,K] c) {
            a = GatherND(x, i)
            b = GatherND<batch_dims = 1>(x, i)
            c = GatherND<batch_dims = 2>(x, i)
        }""",
        [Run(None, tuples([3, 4], 3, 4, count)) for count in (1, 7, 0)],
        skip_reference="the reference evaluator cannot reshape an empty result",
    )
    yield Case(
        "compress",
        "Short conditions, and conditions that choose nothing.",
        """(float[6,5,4] x, bool[N] keep) => (float[6,A,4] a, float[6,5,B] b, float[C] c) {
            a = Compress<axis = 1>(x, keep)
            b = Compress<axis = -1>(x, keep)
            c = Compress(x, keep)
        }""",
        [Run(None, keep) for keep in ([1, 0, 1, 1], [0, 1], [0, 0, 0])],
    )
    yield Case(
        "one_hot",
        "Indices out of range mark nothing, and floats lose their fraction.",
        """(int64[A,B] i, int64 depth, float[2] values) => (float[D,A,B] a, float[A,B,D] b, int32[A,5,B] c)
            <float[1] five = {5.7}, int32[2] marks = {-3, 9}> {
            a = OneHot<axis = 0>(i, depth, values)
            b = OneHot(i, depth, values)
            c = OneHot<axis = -2>(i, five, marks)
        }""",
        [Run(indices(9, 4, 20), 6), Run([[-1, 2, -3]], 2), Run((0, 3), 4)],
        skip_reference="the reference evaluator does not cast the depth",
    )


def scatters() -> Iterator[Case]:
    reductions = ["none", "add", "mul", "max", "min"]
    for kind in ("float", "int32"):
        outputs = ", ".join(f"{kind}[A,B,C] y_{name}" for name in reductions)
        for operator, axis, runs in [
            (
                "ScatterElements",
                "axis = -2,",
                [Run((4, 5, 6), indices(5, *shape), shape) for shape in [(3, 11, 5), (1, 1, 1), (3, 0, 5)]],
            ),
            (
                "ScatterND",
                "",
                [Run((3, 4, 6), tuples([3, 4], 5, count), (5, count, 6)) for count in (7, 1, 0)],
            ),
        ]:
            nodes = "\n".join(f'y_{name} = {operator}<{axis} reduction = "{name}">(x, i, u)' for name in reductions)
            yield Case(
                f"{operator.lower()}_{kind}",
                "Every reduction, with indices that repeat.",
                f"({kind}[A,B,C] x, int64[D,E,F] i, {kind}[G,H,I] u) => ({outputs}) {{ {nodes} }}",
                runs,
                opset=18,
                skip_reference="the reference evaluator wants equal sizes along the other axes" if axis else "",
            )
    yield Case(
        "scatter_constants",
        "Small constants are updated on the host, by small and by large updates.",
        """(int64[N] i, float[N] u) => (float[4] a, float[4] b, int64[4] c)
            <float[4] x, int64[4] counts = {1, 2, 3, 4}> {
            a = ScatterElements(x, i, u)
            b = ScatterElements<reduction = "add">(x, i, u)
            c = ScatterElements<reduction = "add">(counts, i, i)
        }""",
        [Run(indices(4, count), (count,)) for count in (3, 100)],
    )
    yield Case(
        "scatter_bool",
        "Booleans add as or, and multiply as and.",
        """(bool[9,10] x, int64[12,1] i, bool[12,10] u) => (bool[9,10] a, bool[9,10] b, bool[9,10] c) {
            a = ScatterND(x, i, u)
            b = ScatterND<reduction = "add">(x, i, u)
            c = ScatterND<reduction = "mul">(x, i, u)
        }""",
        [Run(None, indices(9, 12, 1))],
    )
    yield Case(
        "tensor_scatter",
        "Each item of the batch has its own start, and a circular cache wraps around.",
        """(float[2,3,5,4] cache, float[2,3,S,4] u, int64[2] at, int64[2] far, float[2,3,5,2] v)
            => (float[2,3,5,4] a, float[2,3,5,4] b, float[2,3,5,4] c) {
            a = TensorScatter(cache, u, at)
            b = TensorScatter<mode = "circular", axis = 2>(cache, u, far)
            c = TensorScatter<axis = -1>(cache, v)
        }""",
        [Run(None, (2, 3, 2, 4), [3, 1], [4, 13]), Run(None, (2, 3, 5, 4), [0, 0], [1, 5])],
        opset=24,
    )


def searches() -> Iterator[Case]:
    for kind in ("float", "int32"):
        yield Case(
            f"arg_ties_{kind}",
            "A tie goes to the first index, or to the last.",
            f"""({kind}[A,B,C] x) => (int64[1,B,C] a, int64[A,B] b, int64[A,C] c, int64[A,B,1] d) {{
                a = ArgMax(x)
                b = ArgMax<axis = -1, keepdims = 0, select_last_index = 1>(x)
                c = ArgMin<axis = 1, keepdims = 0, select_last_index = 1>(x)
                d = ArgMin<axis = 2>(x)
            }}""",
            [Run(ties(4, 6, 70)), Run(ties(1, 1, 1)), Run(ties(2, 3, 2))],
        )
        yield Case(
            f"top_k_ties_{kind}",
            "The lower index wins a tie. K is known only at run time.",
            f"""({kind}[A,B,C] x, int64[1] k)
                => ({kind}[A,B,K] a, int64[A,B,K] i, {kind}[K,B,C] b, int64[K,B,C] j) {{
                a, i = TopK(x, k)
                b, j = TopK<axis = 0, largest = 0>(x, k)
            }}""",
            [Run(ties(6, 3, 9), [k]) for k in (4, 6, 0)],
            skip_reference="the reference evaluator refuses a k of zero",
        )
        yield Case(
            f"cum_sum_{kind}",
            "Each direction, with and without the element itself, along an axis known only at run time.",
            f"""({kind}[A,B] x, int32 axis) => ({kind}[A,B] a, {kind}[A,B] b, {kind}[A,B] c, {kind}[A,B] d) {{
                a = CumSum(x, axis)
                b = CumSum<exclusive = 1>(x, axis)
                c = CumSum<reverse = 1>(x, axis)
                d = CumSum<exclusive = 1, reverse = 1>(x, axis)
            }}""",
            [Run((8, 13), 0), Run((8, 13), -1), Run((1, 3), 0), Run((0, 3), 1)],
        )
    yield Case(
        "opset_9",
        "Hardmax joins the later axes, TopK has k as an attribute, and Scatter is not yet deprecated.",
        """(float[4,5,6] x) => (float[4,5,6] a, float[4,2,6] b, int64[4,2,6] i, float[4,5,6] c) {
            a = Hardmax(x)
            b, i = TopK<k = 2, axis = 1>(x)
            negated = Neg(b)
            c = Scatter<axis = 1>(x, i, negated)
        }""",
        [Run(), Run(ties(4, 5, 6))],
        opset=9,
        skip_reference="the reference evaluator has only the new Hardmax",
    )
    yield Case(
        "non_zero",
        "NaN is not zero, and negative zero is.",
        "(float[A,B,C] x) => (int64[3,N] y) { y = NonZero(x) }",
        [Run(ties(4, 5, 6)), Run([[[np.nan, -0.0, 1e-30]]]), Run(np.zeros((2, 1, 2))), Run((2, 0, 2))],
    )
    yield Case(
        "unique",
        "Slices along an inner axis, sorted and not, and outputs that are left out.",
        """(float[2,N,2] x) => (float[2,A,2] a, int64[A] i, int64[N] j, int64[A] n, float[2,A,2] b, int64[N] k,
                float[C] c, int64[C] m) {
            a, i, j, n = Unique<axis = 1>(x)
            b, "", k = Unique<axis = -2, sorted = 0>(x)
            c, "", "", m = Unique<sorted = 0>(x)
        }""",
        [Run(RNG.integers(-1, 1, (2, 40, 2))), Run(ties(2, 1, 2))],
        skip_reference="the reference evaluator does not keep the order of unsorted slices",
    )


def arrangements() -> Iterator[Case]:
    yield Case(
        "tile",
        "Repeats known only at run time, zero among them.",
        "(float[A,B,C] x, int64[3] repeats) => (float[D,E,F] y) { y = Tile(x, repeats) }",
        [Run((2, 3, 4), [3, 1, 2]), Run((1, 1, 1), [2, 3, 4]), Run((2, 3, 4), [2, 0, 1]), Run((0, 3, 1), [2, 2, 2])],
    )
    yield Case(
        "diagonals",
        "Trilu and EyeLike on stacks and on wide matrices, with diagonals far outside them.",
        """(float[2,A,B] x, bool[A,B] flags, int64 k) => (float[2,A,B] a, bool[A,B] b, double[A,B] c) {
            a = Trilu(x, k)
            b = Trilu<upper = 0>(flags, k)
            ints = Cast<to = 6>(flags)
            c = EyeLike<k = -2, dtype = 11>(ints)
        }""",
        [Run((2, 7, 11), (7, 11), k) for k in (-2, 3, 1000, -1000)],
    )
    yield Case(
        "blocks",
        "Blocks of three, in both orders.",
        """(float[2,18,H,W] x) => (float[2,2,A,B] a, float[2,2,A,B] b, float[2,18,H,W] c) {
            a = DepthToSpace<blocksize = 3>(x)
            b = DepthToSpace<blocksize = 3, mode = "CRD">(x)
            c = SpaceToDepth<blocksize = 3>(b)
        }""",
        [Run((2, 18, 2, 4))],
    )
    yield Case(
        "center_crop_pad",
        "Odd differences in both directions, with the axes out of order.",
        "(float[6,3,7] x, int64[2] shape) => (float[A,3,B] y) { y = CenterCropPad<axes = [-1, 0]>(x, shape) }",
        [Run(None, shape) for shape in ([4, 9], [10, 1], [7, 6])],
        opset=18,
    )
    yield Case(
        "reverse_sequence",
        "Either axis as time, with full and empty sequences.",
        """(float[4,4,2,3] x, int64[4] lengths) => (float[4,4,2,3] a, float[4,4,2,3] b) {
            a = ReverseSequence(x, lengths)
            b = ReverseSequence<batch_axis = 0, time_axis = 1>(x, lengths)
        }""",
        [Run(None, [3, 0, 4, 1])],
    )
    yield Case(
        "bit_cast",
        "The payloads of NaNs survive a round trip, those of signalling ones too.",
        """(uint32[N] x, uint16[N] h, int8[N] small) => (int32[N] a, int16[N] b, uint8[N] c) {
            floats = BitCast<to = 1>(x)
            a = BitCast<to = 6>(floats)
            halves = BitCast<to = 10>(h)
            b = BitCast<to = 5>(halves)
            c = BitCast<to = 2>(small)
        }""",
        [Run([0x7F800001, 0xFFC12345, 1 << 31], [0x7C01, 0xFE55, 1], [-128, -1, 5]), Run((0,), (0,), (0,))],
        opset=26,
    )


def einsum(name: str, doc: str, kind: str, inputs: dict[str, str], nodes: dict[str, str]) -> Case:
    """`nodes` maps an equation to its operands and the rank of its result, as in "a, b: 2"."""
    declared = ", ".join(f"{kind}[{shape}] {input}" for input, shape in inputs.items())
    outputs, lines = [], []
    for index, (equation, use) in enumerate(nodes.items()):
        operands, rank = use.split(":")
        outputs.append(f"{kind}{'[' + ','.join('?' * int(rank)) + ']' if int(rank) else ''} y{index}")
        lines.append(f'y{index} = Einsum<equation = "{equation}">({operands})')
    graph = f"({declared}) => ({', '.join(outputs)}) {{ {' '.join(lines)} }}"
    return Case(f"einsum_{name}", doc, graph)


def algebra() -> Iterator[Case]:
    yield einsum(
        "products",
        "Attention, projections, outer and elementwise products, and chains.",
        "float",
        {"q": "2,5,3,4", "k": "2,6,3,4", "w": "3,4,7", "u": "3", "v": "7"},
        {
            "bqhd,bkhd->bhqk": "q, k: 4",
            "bshd, hdo -> sbo": "q, w: 3",
            "i,j->ji": "u, v: 2",
            "abcd,abcd->dcba": "q, q: 4",
            "i,k,ijk->j": "u, v, w: 1",
            "abcd,cde,e,f->": "q, w, v, u: 0",
        },
    )
    yield einsum(
        "ellipsis",
        "Ellipses and letters broadcast. An implicit output is sorted.",
        "float",
        {"a": "2,1,4,5", "b": "1,3,5,6", "c": "4,1"},
        {
            "...ij,...jk": "a, b: 4",
            "i...j,kl->l...ik": "b, c: 5",
            "...ij,ij->j...": "a, c: 3",
            "bca...": "b: 4",
            "zyxw,xa": "a, c: 4",
        },
    )
    yield einsum(
        "diagonals",
        "Repeated letters, on integers.",
        "int64",
        {"a": "4,3,4,4", "b": "3,4,3,4"},
        {"ijii->ji": "a: 2", "ijij->": "b: 0", "ijik,jljk->li": "a, b: 2"},
    )
    yield einsum(
        "empty",
        "A sum of nothing is zero.",
        "float",
        {"a": "3,0", "b": "0,4"},
        {"ij,jk->ik": "a, b: 2", "ij->ji": "a: 2"},
    )
    yield Case(
        "det",
        "Stacks, singular matrices, and a zero where the first pivot would be.",
        "(float[A,B,N,N] x) => (float[A,B] y) { y = Det(x) }",
        [
            Run((2, 3, 5, 5)),
            Run((2, 1, 1, 1)),
            Run([[[[0, 1, 2], [0, 3, 4], [0, 5, 6]], [[0, 1, 0], [0, 0, 1], [1, 0, 0]], [[1, 2, 3]] * 3]]),
        ],
    )
    yield Case(
        "loss_ignored",
        "An ignored target may be out of range, and its scores infinite.",
        """(float[3,2] x, int32[3] target, float[2] w) => (float mean, float[3] each) {
            mean = NegativeLogLikelihoodLoss<ignore_index = -100>(x, target, w)
            each = NegativeLogLikelihoodLoss<ignore_index = -100, reduction = "none">(x, target)
        }""",
        [Run([[-1, -2], [-np.inf, -np.inf], [-3, -4]], [1, -100, 0], [0.5, 2])],
    )


def expanded() -> Iterator[Case]:
    yield Case(
        "expanded_indices",
        "PyTorch expands a vector of indices to move whole rows, and shares a table of them among heads.",
        """(float[6,4,5] x, int64[7,1,1] i, float[7,4,5] u, int32[1,4,9] j)
            => (float[6,4,5] a, float[6,4,5] b, float[6,4,9] c)
            <int64[3] rows = {7, 4, 5}, int64[3] heads = {6, 4, 9}> {
            spread = Expand(i, rows)
            a = ScatterElements(x, spread, u)
            b = ScatterElements<reduction = "add">(x, spread, u)
            shared = Expand(j, heads)
            c = GatherElements<axis = 2>(x, shared)
        }""",
        [Run(None, indices(6, 7, 1, 1), None, indices(5, 1, 4, 9))],
    )


if __name__ == "__main__":
    main(gathers, scatters, searches, arrangements, algebra, expanded)
