"""onnxruntime-genai, in this process."""

import json
import time
from pathlib import Path
from typing import Any

import numpy as np


def load(folder: Path, threads: int) -> Any:
    import onnxruntime_genai

    config = onnxruntime_genai.Config(str(folder))
    config.clear_providers()
    config.overlay(json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": threads}}}}))
    return onnxruntime_genai.Model(config)


def seconds(model: Any, context: int, count: int, steps: int) -> float:
    """The tokens are given, as the others' are, so that no time goes into choosing them."""
    import onnxruntime_genai

    parameters = onnxruntime_genai.GeneratorParams(model)
    parameters.set_search_options(max_length=context + count * steps + 1)
    generator = onnxruntime_genai.Generator(model, parameters)
    if context:
        generator.append_tokens(np.arange(100, 100 + context, dtype=np.int32))
    start = time.perf_counter()
    for _ in range(steps):
        generator.append_tokens(np.arange(100, 100 + count, dtype=np.int32))
    return time.perf_counter() - start
