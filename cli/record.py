"""Records every tensor of an ONNX model's main graph with ONNX Runtime, for `onnx-model diff --reference`."""

import argparse
import ctypes
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper


def made_up(info: onnx.ValueInfoProto, sizes: dict[str, str], rng: np.random.Generator) -> np.ndarray:
    tensor = info.type.tensor_type
    shape = [
        dim.dim_value if dim.dim_value > 0 else int(sizes.get(f"{info.name}:{axis}", sizes.get(dim.dim_param, "1")))
        for axis, dim in enumerate(tensor.shape.dim)
    ]
    dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    if "mask" in info.name:
        return np.ones(shape, dtype)
    return np.asarray(rng.uniform(-1, 1, shape) if "float" in dtype.name else rng.integers(0, 2, shape), dtype)


def as_input(array: np.ndarray) -> onnxruntime.OrtValue:
    kind = helper.np_dtype_to_tensor_dtype(array.dtype)
    return onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(np.array(array, order="C"), kind)


def as_tensor(value: onnxruntime.OrtValue, name: str) -> onnx.TensorProto:
    """From its bytes. As arrays, ONNX Runtime gives 8-bit floats as integers, and refuses other narrow types."""
    if value.element_type() == onnx.TensorProto.STRING:
        return numpy_helper.from_array(value.numpy(), name)
    size = value.tensor_size_in_bytes()
    numbers = ctypes.string_at(value.data_ptr(), size) if size else b""
    return onnx.TensorProto(name=name, data_type=value.element_type(), dims=value.shape(), raw_data=numbers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("out", type=Path, help="a new folder for the tensors")
    parser.add_argument("--inputs", type=Path, help="a folder of input_0.pb, input_1.pb, …; else inputs are made up")
    parser.add_argument("--dim", action="append", default=[], metavar="NAME=SIZE", help="an open axis; default: 1")
    options = parser.parse_args()
    if options.out.exists() and any(options.out.iterdir()):
        parser.error(f"{options.out} is not empty")

    model = onnx.load(options.model, load_external_data=False)
    graph, rng = model.graph, np.random.default_rng(0)
    constants = {tensor.name for tensor in graph.initializer}
    sizes = dict(text.rsplit("=", 1) for text in options.dim)
    feed = {
        info.name: numpy_helper.to_array(onnx.load_tensor(options.inputs / f"input_{position}.pb"))
        if options.inputs
        else made_up(info, sizes, rng)
        for position, info in enumerate(info for info in graph.input if info.name not in constants)
    }
    names = [name for node in graph.node if node.op_type != "Constant" for name in node.output if name]
    returned = {info.name for info in graph.output}
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in names if name not in returned)

    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    folder = str(options.model.resolve().parent)
    settings.add_session_config_entry("session.model_external_initializers_file_folder_path", folder)
    session = onnxruntime.InferenceSession(model.SerializeToString(), settings, providers=["CPUExecutionProvider"])
    if any(array.dtype == object for array in feed.values()):
        # Strings can be fed only as arrays, and the results then come as arrays too.
        arrays = zip(names, session.run(names, feed), strict=True)
        values = [numpy_helper.from_array(array, name) for name, array in arrays if isinstance(array, np.ndarray)]
    else:
        results = session.run_with_ort_values(names, {name: as_input(array) for name, array in feed.items()})
        values = [as_tensor(value, name) for name, value in zip(names, results, strict=True) if value.is_tensor()]

    options.out.mkdir(parents=True, exist_ok=True)
    inputs = [numpy_helper.from_array(array, name) for name, array in feed.items()]
    for prefix, tensors in ("input", inputs), ("value", values):
        for position, tensor in enumerate(tensors):
            onnx.save_tensor(tensor, options.out / f"{prefix}_{position}.pb")


if __name__ == "__main__":
    main()
