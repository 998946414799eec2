"""Writes random graphs as recorded cases, with ONNX Runtime's outputs.

    python generate.py OUT_DIR FIRST_SEED COUNT

A graph depends on its seed alone. A node on which ONNX's reference evaluator contradicts ONNX Runtime is left out,
and counted.
"""

import itertools
import sys
from collections import Counter
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from pathlib import Path

import arithmetic  # noqa: F401 - it adds its steps
import contrib  # noqa: F401 - it adds its steps
import control  # noqa: F401 - it adds its steps
import extremes  # noqa: F401 - it adds its steps
import fusions  # noqa: F401 - it adds its steps
import large  # noqa: F401 - it adds its steps
import numpy as np
import sequences  # noqa: F401 - it adds its steps
import strings  # noqa: F401 - it adds its steps
from graph import Graph, all_nodes
from operators import STEPS


def write(folder: Path, seed: int, attempt: int) -> tuple[Counter, Counter]:
    graph = Graph(np.random.default_rng([seed, attempt]))
    for _ in range(graph.int(1, 5)):
        while not graph.attempt(graph.choice(STEPS)):
            pass
    graph.save(folder / f"seed_{seed}")
    return Counter(node.op_type for node in all_nodes(graph.nodes)), graph.disputes


def main(folder: Path, first: int, count: int) -> None:
    operators, disputes, worker = Counter(), Counter(), ProcessPoolExecutor(1)
    for seed in range(first, first + count):
        for attempt in itertools.count():
            try:
                used, disputed = worker.submit(write, folder, seed, attempt).result()
                break
            except BrokenProcessPool:
                # ONNX Runtime crashes on some empty tensors.
                worker = ProcessPoolExecutor(1)
        operators, disputes = operators + used, disputes + disputed
    worker.shutdown()
    print(f"{count} graphs with {operators.total()} nodes of {len(operators)} operators; disputed: {dict(disputes)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
