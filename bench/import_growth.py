"""Times loading and the first run of graphs that each keep one stage of the import busy, at two sizes.

    python bench/import_growth.py target/release/onnx-model

The larger graph has ten times the nodes, so a ratio far above ten shows a stage that is not linear.
"""

import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx

COUNTS = 2_000, 20_000
ROUNDS = 3
HEADER = '<ir_version: 10, opset_import: ["" : 21, "own" : 1]>'
CONSTANTS = """<float k = {0.5}, float[1] c = {1}, float[1,1,1,1] w = {1}, float[2,2] m = {1, 0, 0, 1},
    uint8 zero = {0}, int64 turns = {1}, bool yes = {1}, int64[8] pads = {0, 0, 0, 0, 0, 0, 0, 0}>"""
FUNCTION = '<domain: "own", opset_import: ["" : 21]> Twice (a) => (b) { b = Add(a, a) }'


def chain(link: str, start: str = "Identity(x)", end: str = "Identity({x})") -> Callable[[int], str]:
    """`link` leads from `{x}` to `{y}`, and may name other values `{y}_a` and so on."""

    def nodes(count: int) -> str:
        links = (link.replace("{x}", f"v{at}").replace("{y}", f"v{at + 1}") for at in range(count))
        return f"v0 = {start}\n" + "\n".join(links) + "\ny = " + end.replace("{x}", f"v{count}")

    return nodes


def backwards(nodes: Callable[[int], str]) -> Callable[[int], str]:
    return lambda count: "\n".join(reversed(nodes(count).splitlines()))


def names(count: int) -> str:
    return ", ".join(f"v{at}" for at in range(count))


GRAPHS: dict[str, Callable[[int], str]] = {
    "Ordering": backwards(chain("{y} = Softmax({x})")),
    "Inlining": chain("{y} = own.Twice({x})"),
    "Inference and folding": chain("{y}_s = Shape({x})  {y} = Reshape({x}, {y}_s)"),
    "Dead code": chain("{y} = Softmax({x})", end="Neg(x)"),
    "Additions into one filter": chain("{y} = Add({x}, k)", "Conv(x, w)"),
    "Factors into one filter": chain("{y} = Mul({x}, k)", "Conv(x, w)"),
    "Factors into many filters": chain("{y}_c = Conv({x}, w)  {y} = Mul({y}_c, k)"),
    "Batch norms": chain("{y} = BatchNormalization({x}, c, c, c, c)", "Conv(x, w)"),
    "Addends of one product": chain("{y} = Add({x}, x)", "MatMul(x, m)"),
    "One Sum after a product": lambda count: f"v = MatMul(x, m)  y = Sum(v{', x' * count})",
    "Epilogues": chain("{y}_p = MatMul({x}, m)  {y}_b = Add({y}_p, c)  {y} = Relu({y}_b)"),
    "Activations": chain("{y}_s = Sigmoid({x})  {y}_m = Mul({x}, {y}_s)  {y} = Max({y}_m, k)"),
    "Attention": chain("{y}_s = MatMul({x}, x)  {y}_w = Softmax({y}_s)  {y} = MatMul({y}_w, x)"),
    "Padding": chain("{y} = Pad({x}, pads)", end="Conv({x}, w)"),
    "Quantising": chain("{y}_q = QuantizeLinear({x}, k, zero)  {y} = DequantizeLinear({y}_q, k, zero)"),
    "Hoisting": chain("{y} = Transpose({x})", "Neg(m)", "Add({x}, x)"),
    "Norms over channels": chain("{y} = InstanceNormalization({x}, c, c)"),
    "Formulas": chain("{y} = Sub(x, {x})"),
    "Branches": chain(
        "{y} = If<then_branch = a () => (float[] {y}_a) { {y}_a = Neg({x}) },"
        "else_branch = b () => (float[] {y}_b) { {y}_b = Abs({x}) }>(yes)"
    ),
    "Loops": chain(
        "{y} = Loop<body = b (int64 {y}_i, bool {y}_c, float[] {y}_s) => (bool {y}_d, float[] {y}_t)"
        "{ {y}_d = Identity({y}_c)  {y}_t = Add({y}_s, x) }>(turns, yes, {x})"
    ),
    "Wide nodes": lambda count: (
        f"all = Concat<axis = 0>(x{', x' * (count - 1)})  {names(count)} = Split<num_outputs = {count}>(all)"
        f"y = Max({names(count)})"
    ),
}


def milliseconds(command: str, model: Path) -> list[float]:
    """Of loading, and of the first run."""

    def once() -> list[float]:
        report = json.loads(subprocess.check_output([command, "bench", model, "--runs=1", "--json"]))
        return [report["load_ms"], report["first_run_ms"]]

    return [min(times) for times in zip(*(once() for _ in range(ROUNDS)), strict=True)]


def main(command: str) -> None:
    print(f"| Graph | Loading {COUNTS[1]:,} links, ms | Over {COUNTS[0]:,} | First run, ms | Over {COUNTS[0]:,} |")
    print("|---|--:|--:|--:|--:|")
    with TemporaryDirectory() as folder:
        model = Path(folder, "model.onnx")
        for name, nodes in GRAPHS.items():
            times = []
            for count in COUNTS:
                text = f"{HEADER} main (float[1,1,2,2] x) => (float[] y) {CONSTANTS} {{ {nodes(count)} }} {FUNCTION}"
                onnx.save(onnx.parser.parse_model(text), model)
                times.append(milliseconds(command, model))
            cells = (f"{large:.0f} | {large / small:.1f}" for small, large in zip(*times, strict=True))
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
