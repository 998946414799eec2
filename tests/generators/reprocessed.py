"""Puts each model of the zoo through ONNX Runtime's optimiser and its two quantisers, and records the results.

python reprocessed.py ZOO OUT_DIR [MODEL…]
"""

import logging
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper
from onnxruntime import quantization

Feed = dict[str, np.ndarray]
ALREADY_NARROW = ("int8", "int4", "f16")


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, feeds: list[Feed]) -> None:
        self.feeds = iter(feeds)

    def get_next(self) -> Feed | None:
        return next(self.feeds, None)


def optimized(source: Path, target: Path, _: list[Feed]) -> None:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(target)
    options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "model.onnx.data")
    onnxruntime.InferenceSession(source, options)


def dynamic(source: Path, target: Path, _: list[Feed]) -> None:
    defaults = {"DefaultTensorType": onnx.TensorProto.FLOAT, "EnableSubgraph": True}
    quantization.quantize_dynamic(source, target, extra_options=defaults)


def static(source: Path, target: Path, feeds: list[Feed]) -> None:
    quantization.quantize_static(source, target, Calibration(feeds[:1]))


def feeds_of(case: Path) -> list[Feed]:
    sets = ([*map(onnx.load_tensor, data.glob("input_*.pb"))] for data in sorted(case.glob("test_data_set_*")))
    return [{tensor.name: numpy_helper.to_array(tensor) for tensor in tensors} for tensors in sets]


def write(case: Path, tool: Callable[[Path, Path, list[Feed]], None], folder: Path) -> None:
    feeds = feeds_of(case)
    shutil.copytree(case, folder, ignore=shutil.ignore_patterns("model.onnx*"))
    tool(case / "model.onnx", folder / "model.onnx", feeds)
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    for index, feed in enumerate(feeds):
        for position, (port, array) in enumerate(zip(session.get_outputs(), session.run(None, feed), strict=True)):
            tensor = numpy_helper.from_array(array, port.name)
            onnx.save_tensor(tensor, folder / f"test_data_set_{index}" / f"output_{position}.pb")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for model in sorted(Path(sys.argv[1]).glob("*/model.onnx")):
        case = model.parent
        if case.name in sys.argv[3:] or not sys.argv[3:]:
            for tool in [optimized] if case.name.endswith(ALREADY_NARROW) else [optimized, dynamic, static]:
                write(case, tool, Path(sys.argv[2], f"{case.name}_{tool.__name__}"))
