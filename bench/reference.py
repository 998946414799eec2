"""ONNX Runtime as a timing program. `programs.py` describes the dialogue."""

import ctypes
import os
import sys
import time
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper


def main(model: Path, data: Path) -> None:
    @lru_cache(maxsize=1)
    def inputs(data_set: int) -> dict[str, np.ndarray]:
        tensors = map(onnx.load_tensor, map(str, (data / f"test_data_set_{data_set}").glob("input_*.pb")))
        feed = {tensor.name: numpy_helper.to_array(tensor) for tensor in tensors}
        if data_set:
            # The heap would keep the steps of decoding, which are no part of the runtime.
            ctypes.CDLL(None).malloc_trim(0)
        return feed

    @cache
    def session() -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = int(os.environ["RAYON_NUM_THREADS"])
        options.log_severity_level = 3
        return onnxruntime.InferenceSession(model / "model.onnx", options, providers=["CPUExecutionProvider"])

    def once(feed: dict[str, np.ndarray]) -> float:
        start = time.perf_counter()
        session().run(None, feed)
        return time.perf_counter() - start

    for line in sys.stdin:
        count, data_set, *_ = [*map(int, line.split()), 0]
        feed = inputs(data_set)
        print(*[once(feed) for _ in range(count)], flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
