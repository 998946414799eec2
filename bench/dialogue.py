"""The side of the dialogue that a peer in Python has. `programs.py` describes it."""

import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

Tensors = Mapping[str, np.ndarray]


def recorded(data: Path, kind: str, data_set: int = 0) -> dict[str, np.ndarray]:
    tensors = map(onnx.load_tensor, map(str, (data / f"test_data_set_{data_set}").glob(f"{kind}_*.pb")))
    return {tensor.name: numpy_helper.to_array(tensor).copy() for tensor in tensors}


def error(found: np.ndarray, exact: np.ndarray) -> float:
    """The norm of the difference over the exact result's norm."""
    if found.shape != exact.shape:
        return np.inf
    return float(np.linalg.norm(found.astype(float) - exact) / np.linalg.norm(exact.astype(float)))


def print_error(found: Tensors, data: Path) -> None:
    print(max(error(found[name], exact) for name, exact in recorded(data, "output").items()))


def seconds(run: Callable[[], object], count: int) -> list[float]:
    def once() -> float:
        start = time.perf_counter()
        run()
        return time.perf_counter() - start

    return [once() for _ in range(count)]


def serve(run: Callable[[], object]) -> None:
    for line in sys.stdin:
        print(*seconds(run, int(line)), flush=True)
