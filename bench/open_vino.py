"""OpenVINO as a timing program. It is held to `f32` and ends unless its outputs are right, or with `BENCH_DEFAULTS`
computes as it likes."""

import os
import sys
from pathlib import Path

import numpy as np
from dialogue import print_error, recorded, serve


def agrees(found: np.ndarray, expected: np.ndarray, is_quantized: bool) -> bool:
    """By the rules that our own outputs meet."""
    a, b = found.astype(float).ravel(), expected.astype(float).ravel()
    if is_quantized:
        return bool(a @ b >= 0.995 * np.linalg.norm(a) * np.linalg.norm(b))
    if expected.dtype == np.float16:
        return np.allclose(a, b, rtol=1e-2, atol=1e-2)
    return np.allclose(a, b, rtol=1e-3, atol=1e-3 * np.abs(b).max(initial=0))


def main(model: Path, data: Path, mode: str = "") -> None:
    # Importing its converter would send usage statistics.
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    import openvino

    is_exact = "BENCH_DEFAULTS" not in os.environ
    settings = {"INFERENCE_NUM_THREADS": os.environ["RAYON_NUM_THREADS"], "PERFORMANCE_HINT": "LATENCY"}
    if is_exact:
        settings["INFERENCE_PRECISION_HINT"] = "f32"
    request = openvino.Core().compile_model(model / "model.onnx", "CPU", settings).create_infer_request()
    feed = recorded(data, "input")
    results = request.infer(feed)
    if mode == "--error":
        return print_error(results, data)
    for name, expected in recorded(data, "output").items():
        if is_exact and not agrees(results[name], expected, model.name.endswith(("_int8", "_int4"))):
            sys.exit(f"OpenVINO's output {name} of {model.name} is wrong")
    serve(lambda: request.infer(feed, share_inputs=True, share_outputs=True))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
