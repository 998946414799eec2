"""ONNX Runtime as a timing program. `programs.py` describes the dialogue."""

import ctypes
import os
import sys
import time
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper


def read_inputs(data: Path, data_set: int) -> dict[str, np.ndarray]:
    tensors = map(onnx.load_tensor, map(str, (data / f"test_data_set_{data_set}").glob("input_*.pb")))
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in tensors}


def open_session(model: Path, threads: int, settings: dict[str, str]) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    for key, value in settings.items():
        options.add_session_config_entry(key, value)
    return onnxruntime.InferenceSession(model / "model.onnx", options, providers=["CPUExecutionProvider"])


def times(session: Callable[[], onnxruntime.InferenceSession], feed: dict[str, np.ndarray], count: int) -> list[float]:
    def once() -> float:
        start = time.perf_counter()
        session().run(None, feed)
        return time.perf_counter() - start

    return [once() for _ in range(count)]


def main(model: Path, data: Path) -> None:
    @lru_cache(maxsize=1)
    def inputs(data_set: int) -> dict[str, np.ndarray]:
        feed = read_inputs(data, data_set)
        if data_set:
            # The heap would keep the steps of decoding, which are no part of the runtime.
            ctypes.CDLL(None).malloc_trim(0)
        return feed

    # Without VNNI, its products of bytes can otherwise saturate.
    settings = {"session.x64quantprecision": "1"} if "BENCH_EXACT" in os.environ else {}
    session = cache(lambda: open_session(model, int(os.environ["RAYON_NUM_THREADS"]), settings))
    for line in sys.stdin:
        count, data_set, *_ = [*map(int, line.split()), 0]
        print(*times(session, inputs(data_set), count), flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
