"""An ensemble's own library, or lleaves, as a timing program. `programs.py` describes the dialogue."""

import os
import pickle
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import lleaves
import numpy as np
import onnx
from onnx import numpy_helper


def predictor(peer: str, folder: Path, threads: int) -> Callable[[np.ndarray], np.ndarray]:
    """The most direct call that each has."""
    if peer == "lleaves":
        compiled = lleaves.Model(folder / "lightgbm.txt")
        compiled.compile(cache=folder / "lleaves.o", use_fp64=False)
        return partial(compiled.predict, n_jobs=threads)
    model = pickle.loads((folder / "estimator.pickle").read_bytes()).set_params(n_jobs=threads)
    if hasattr(model, "booster_"):
        return partial(model.booster_.predict, num_threads=threads)
    if hasattr(model, "get_booster"):
        return model.get_booster().inplace_predict
    return getattr(model, "predict_proba", model.predict)


def main(peer: str, model: str, data: str) -> None:
    predict = predictor(peer, Path(model), int(os.environ["RAYON_NUM_THREADS"]))
    x = numpy_helper.to_array(onnx.load_tensor(f"{data}/test_data_set_0/input_0.pb"))

    def once() -> float:
        start = time.perf_counter()
        predict(x)
        return time.perf_counter() - start

    for line in sys.stdin:
        print(*[once() for _ in range(int(line))], flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
