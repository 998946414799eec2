"""ONNX Runtime as a timing program. `programs.py` describes the dialogue. `BENCH_FILE` replaces the model."""

import ctypes
import os
import sys
from functools import cache, lru_cache, partial
from pathlib import Path

import numpy as np
import onnxruntime
from dialogue import print_error, recorded, seconds


def open_session(model: Path, threads: int, settings: dict[str, str]) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    for key, value in settings.items():
        options.add_session_config_entry(key, value)
    file = os.environ.get("BENCH_FILE", model / "model.onnx")
    return onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])


def main(model: Path, data: Path, mode: str = "") -> None:
    @lru_cache(maxsize=1)
    def inputs(data_set: int) -> dict[str, np.ndarray]:
        feed = recorded(data, "input", data_set)
        if data_set:
            # The heap would keep the steps of decoding, which are no part of the runtime.
            ctypes.CDLL(None).malloc_trim(0)
        return feed

    # Without VNNI, its products of bytes can otherwise saturate.
    settings = {"session.x64quantprecision": "1"} if "BENCH_EXACT" in os.environ else {}
    session = cache(lambda: open_session(model, int(os.environ["RAYON_NUM_THREADS"]), settings))
    if mode == "--error":
        names = [output.name for output in session().get_outputs()]
        return print_error(dict(zip(names, session().run(names, inputs(0)), strict=True)), data)

    def run(feed: dict[str, np.ndarray]) -> None:
        session().run(None, feed)

    for line in sys.stdin:
        count, data_set, *_ = [*map(int, line.split()), 0]
        print(*seconds(partial(run, inputs(data_set)), count), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
