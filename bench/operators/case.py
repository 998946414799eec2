"""A graph in ONNX's text syntax, whose outputs start with `y` and whose operands are named in `operands.py`."""

import json
import re
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

from operators.operands import Make, Sizes, fed, stored

OPSET = 24


@dataclass(frozen=True)
class Case:
    graph: str
    opset: int = OPSET
    # Why its results need not be ONNX Runtime's.
    unchecked: str = ""

    def operands(self, makers: dict[str, Make]) -> dict[str, np.ndarray]:
        names = re.findall(r"\w+", " ".join(re.findall(r"\(([^()]*)\)", self.graph)))
        return {name: makers[name]() for name in dict.fromkeys(names) if name in makers}

    def model(self, sizes: Sizes) -> onnx.ModelProto:
        """Its outputs have no types yet. In the text, `#3` and `#[1,2]` are constants of `int64`."""
        literals = list(dict.fromkeys(re.findall(r"#(\[[^]]*\]|-?\d+)", self.graph)))
        text = re.sub(r"#(\[[^]]*\]|-?\d+)", lambda found: f"c{literals.index(found[1])}", self.graph)
        text = text.replace("ms.", "com.microsoft.").replace("ml.", "ai.onnx.ml.")
        graph = onnx.parser.parse_graph(f"main () => () {{ {text} }}")
        constants = {f"c{at}": np.array(json.loads(literal), "int64") for at, literal in enumerate(literals)}
        graph.initializer.extend(
            numpy_helper.from_array(a, n) for n, a in (self.operands(stored(sizes)) | constants).items()
        )
        graph.input.extend(declared(name, array) for name, array in self.operands(fed(sizes)).items())
        graph.output.extend(onnx.ValueInfoProto(name=n) for node in graph.node for n in node.output if n[:1] == "y")
        opsets = [helper.make_opsetid(*it) for it in {"": self.opset, "com.microsoft": 1, "ai.onnx.ml": 3}.items()]
        return helper.make_model(graph, ir_version=11, opset_imports=opsets)


def declared(name: str, array: np.ndarray) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
