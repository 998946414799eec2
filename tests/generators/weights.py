"""Writes the files that the tests of loading use: one graph, exported in several ways and with several weights.

    python weights.py ../models/weights

`tuned.bpk` there is what Burn 0.22.1 saved of `tuned.onnx`. It pins the format, so it is never written again.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from casekit import open_session
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import save_file

HEADER = '<ir_version: 10, opset_import: ["" : 21]>'
MIXED = """(float[n,80] x) => (float[n,80] y) {
    hidden = MatMul(x, "/encoder/layer.0/weight")
    matrix = DequantizeLinear("encoder.codes", "encoder.scale")
    features = MatMul(hidden, matrix)
    bias = Cast<to = 1>("head.bias")
    steps = DequantizeLinear("head.nibbles", "head.scale")
    "head/shift" = Constant<value = float[4] {0, 0, 0, 0}>()
    sum = Sum(features, bias, steps, "head/shift", "head.sparse")
    picked = Gather<axis = 1>(sum, order)
    active = LeakyRelu<alpha = 0.5>(picked)
    masked = Where(mask, active, x)
    y = Mul(masked, gain)
}"""
INT4 = helper.tensor_dtype_to_np_dtype(TensorProto.INT4)
CONSTANTS = {"order": np.arange(80) * 7 % 4, "mask": np.arange(80) % 3 > 0, "gain": np.array(2, np.float32)}

Arrays = dict[str, np.ndarray]


def parameters(seed: int) -> Arrays:
    rng = np.random.default_rng(seed)
    return {
        "/encoder/layer.0/weight": rng.standard_normal((80, 4), np.float32),
        "encoder.codes": rng.integers(-128, 128, (4, 4), np.int8),
        "encoder.scale": np.array(rng.random() / 100, np.float32),
        "head.bias": rng.standard_normal(4).astype(np.float16),
        "head.nibbles": rng.integers(-8, 8, 4).astype(INT4),
        "head.scale": np.array(rng.random(), np.float32),
        "head/shift": rng.standard_normal(4, np.float32),
        "head.sparse": np.roll(np.array([1 + seed, 0, 0, 0], np.float32), seed),
    }


def typed(array: np.ndarray, name: str) -> TensorProto:
    """In `float_data` or its kin."""
    return helper.make_tensor(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape, array.flatten())


def mixed(arrays: Arrays, spell: Callable[[np.ndarray, str], TensorProto] = numpy_helper.from_array) -> onnx.ModelProto:
    model, arrays = onnx.parser.parse_model(f"{HEADER} main {MIXED}"), dict(arrays)
    [constant] = [node for node in model.graph.node if node.op_type == "Constant"]
    constant.attribute[0].t.CopyFrom(spell(arrays.pop("head/shift"), ""))
    dense = arrays.pop("head.sparse")
    [indices] = dense.nonzero()
    sparse = helper.make_sparse_tensor(spell(dense[indices], "head.sparse"), spell(indices, ""), dense.shape)
    model.graph.sparse_initializer.append(sparse)
    model.graph.initializer.extend(spell(array, name) for name, array in arrays.items())
    return model


def as_saved(arrays: Arrays) -> Arrays:
    """A scalar has one axis, and 4-bit integers are bytes."""
    return {name: np.atleast_1d(a.astype(np.int8) if a.dtype == INT4 else a) for name, a in arrays.items()}


def chain(width: int, layers: int) -> onnx.ModelProto:
    """Products with square matrices that lie one after the other in an external-data file, which is not written."""
    nodes = " ".join(f"x{layer + 1} = MatMul(x{layer}, w{layer})" for layer in range(layers))
    signature = f"(float[n,{width}] x0) => (float[n,{width}] x{layers})"
    model = onnx.parser.parse_model(f"{HEADER} main {signature} {{ {nodes} }}")
    for layer in range(layers):
        weight = model.graph.initializer.add(name=f"w{layer}", data_type=TensorProto.FLOAT, dims=[width, width])
        weight.data_location = TensorProto.EXTERNAL
        weight.external_data.add(key="location", value="chain.data")
        weight.external_data.add(key="offset", value=str(layer * width * width * 4))
    return model


# Each kind of weight that a kernel packs.
PACKED = """(int64[n] ids) => (float[n,{width}] y) <float step = {{0.0002}}> {{
    rows = Gather(tied, ids)
    columns = Transpose(tied)  a = MatMul(rows, columns)
    b = MatMul(a, plain)
    c = Gemm<transB = 1>(b, transposed)
    wide = Cast<to = 1>(halves)  d = MatMul(c, wide)
    bytes, scale, zero = DynamicQuantizeLinear(d)  sums = MatMulInteger(bytes, codes, zero)
    floats = Cast<to = 1>(sums)  e = Mul(floats, step)
    f = com.microsoft.MatMulNBits<K = {width}, N = {width}, block_size = 32>(e, nibbles, scales)
    axes = Constant<value = int64[2] {{2, 3}}>()  image = Unsqueeze(f, axes)
    g = Conv(image, filters)  y = Flatten(g)
}}"""


def packed(width: int, fill: Callable[[TensorProto], None]) -> onnx.ModelProto:
    model = onnx.parser.parse_model(f"{HEADER} main {PACKED.format(width=width)}")
    model.opset_import.add(domain="com.microsoft", version=1)
    square = [width, width]
    weights = {name: (TensorProto.FLOAT, square) for name in ("tied", "plain", "transposed")} | {
        "halves": (TensorProto.FLOAT16, square),
        "codes": (TensorProto.INT8, square),
        "nibbles": (TensorProto.UINT8, [width, width // 32, 16]),
        "scales": (TensorProto.FLOAT, [width, width // 32]),
        "filters": (TensorProto.FLOAT, [*square, 1, 1]),
    }
    for name, (data_type, dims) in weights.items():
        fill(model.graph.initializer.add(name=name, data_type=data_type, dims=dims))
    return model


def at_random(tensor: TensorProto) -> None:
    dtype, rng = helper.tensor_dtype_to_np_dtype(tensor.data_type), np.random.default_rng(len(tensor.name))
    numbers = rng.standard_normal(tensor.dims) / 8 if dtype.kind == "f" else rng.integers(0, 256, tensor.dims)
    tensor.raw_data = numbers.astype(dtype).tobytes()


def in_one_file(tensor: TensorProto) -> None:
    """All start at the beginning of an external-data file, which is not written."""
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="packed.data")


DYNAMIC = """(float[1,64] x) => (float[1,8] y) {
    codes, step, zero = DynamicQuantizeLinear(x)
    sums = MatMulInteger(codes, weights, zero)
    floats = Cast<to = 1>(sums)  factor = Mul(step, scale)  y = Mul(floats, factor)
}"""


def dynamically_quantized(seed: int) -> onnx.ModelProto:
    """Its scale is a lone number, and so no parameter."""
    model, rng = onnx.parser.parse_model(f"{HEADER} main {DYNAMIC}"), np.random.default_rng(seed)
    arrays = {"weights": rng.integers(-64, 64, (64, 8), np.int8), "scale": np.array(rng.random(), np.float32)}
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in arrays.items())
    return model


def main(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    original, tuned = parameters(0) | CONSTANTS, parameters(1) | CONSTANTS
    other_slope = mixed(tuned)
    next(node for node in other_slope.graph.node if node.op_type == "LeakyRelu").attribute[0].f = 0.25
    models = {
        "original": mixed(original),
        # Nothing is where it was, nor spelled as it was.
        "tuned": mixed(dict(reversed(tuned.items())), typed),
        "missing": mixed({name: array for name, array in tuned.items() if name != "head.bias"}),
        "misshapen": mixed(tuned | {"encoder.codes": tuned["encoder.codes"].reshape(2, 8)}),
        "other_gain": mixed(tuned | {"gain": np.array(3, np.float32)}),
        "other_order": mixed(tuned | {"order": tuned["order"][::-1]}),
        "other_slope": other_slope,
        "checkpoint_1": dynamically_quantized(1),
        "checkpoint_2": dynamically_quantized(2),
        "chain": chain(2048, 4),
        "large": chain(8192, 10),
        "packed": packed(96, at_random),
        "packed_large": packed(3072, in_one_file),
    }
    for name, model in models.items():
        (folder / f"{name}.onnx").write_bytes(model.SerializeToString())

    # The data goes by another name here, so that no build finds it.
    onnx.save(mixed(tuned), folder / "split.onnx", save_as_external_data=True, location="absent.data", size_threshold=0)
    (folder / "absent.data").replace(folder / "split.data")
    save_file(as_saved(parameters(1)), folder / "tuned.safetensors")

    x = np.random.default_rng(2).standard_normal((2, 80), np.float32)
    results = {name: open_session(folder / f"{name}.onnx").run(None, {"x": x})[0] for name in ("original", "tuned")}
    save_file(results | {"x": x}, folder / "recorded.safetensors")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
