"""ONNX Runtime as a timing program. `programs.py` describes the dialogue."""

import os
import sys
import time
from functools import cache
from pathlib import Path

import onnx
import onnxruntime
from onnx import numpy_helper


def main(model: Path, data: Path) -> None:
    tensors = map(onnx.load_tensor, map(str, (data / "test_data_set_0").glob("input_*.pb")))
    feed = {tensor.name: numpy_helper.to_array(tensor) for tensor in tensors}

    @cache
    def session() -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = int(os.environ["RAYON_NUM_THREADS"])
        options.log_severity_level = 3
        return onnxruntime.InferenceSession(model / "model.onnx", options, providers=["CPUExecutionProvider"])

    def once() -> float:
        start = time.perf_counter()
        session().run(None, feed)
        return time.perf_counter() - start

    for line in sys.stdin:
        print(*[once() for _ in range(int(line))], flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
