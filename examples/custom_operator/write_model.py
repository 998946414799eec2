"""Writes snake.onnx, a model with an operator that ONNX does not define."""

from pathlib import Path

import onnx

MODEL = """
<ir_version: 8, opset_import: ["" : 17, "com.example" : 1]>
main (float[batch,2] x) => (float[batch,2] y) <float[2] alpha = {1, 2}, float two = {2}> {
    [snake] waved = com.example.Snake<gain = 0.5>(x, alpha)
    y = Mul(waved, two)
}"""

if __name__ == "__main__":
    onnx.save(onnx.parser.parse_model(MODEL), Path(__file__).with_name("snake.onnx"))
