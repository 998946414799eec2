"""OpenVINO as a timing program. `programs.py` describes the dialogue. It ends unless its outputs are right."""

import os
import sys
import time
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper


def recorded(data: Path, kind: str) -> dict[str, np.ndarray]:
    tensors = map(onnx.load_tensor, map(str, (data / "test_data_set_0").glob(f"{kind}_*.pb")))
    return {tensor.name: numpy_helper.to_array(tensor).copy() for tensor in tensors}


def agrees(found: np.ndarray, expected: np.ndarray, is_quantized: bool) -> bool:
    """By the rules that our own outputs meet."""
    a, b = found.astype(float).ravel(), expected.astype(float).ravel()
    if is_quantized:
        return bool(a @ b >= 0.995 * np.linalg.norm(a) * np.linalg.norm(b))
    if expected.dtype == np.float16:
        return np.allclose(a, b, rtol=1e-2, atol=1e-2)
    return np.allclose(a, b, rtol=1e-3, atol=1e-3 * np.abs(b).max(initial=0))


def main(model: Path, data: Path) -> None:
    # Importing its converter would send usage statistics.
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    import openvino

    settings = {
        "INFERENCE_NUM_THREADS": os.environ["RAYON_NUM_THREADS"],
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
    }
    request = openvino.Core().compile_model(model / "model.onnx", "CPU", settings).create_infer_request()
    feed = recorded(data, "input")
    results = request.infer(feed)
    for name, expected in recorded(data, "output").items():
        if not agrees(results[name], expected, model.name.endswith(("_int8", "_int4"))):
            sys.exit(f"OpenVINO's output {name} of {model.name} is wrong")

    def once() -> float:
        start = time.perf_counter()
        request.infer(feed, share_inputs=True, share_outputs=True)
        return time.perf_counter() - start

    for line in sys.stdin:
        print(*[once() for _ in range(int(line))], flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
