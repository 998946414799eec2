"""Writes what ONNX Runtime's `quantize_dynamic` makes of the model in a folder: quantize_dynamic.py FOLDER FILE."""

import sys
from pathlib import Path

import onnx
from onnxruntime.quantization import quantize_dynamic

if __name__ == "__main__":
    model = onnx.load(Path(sys.argv[1]) / "model.onnx")
    # It transposes Gemm's weights, and would then trip over their declared shapes.
    del model.graph.value_info[:]
    quantize_dynamic(model, sys.argv[2], extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT})
