"""The size of what `onnx-model quantize` writes, and its error on inputs that it has not seen."""

import json
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnxruntime
import zoo
from dialogue import error, recorded
from programs import Job
from quality.runner import Runner
from tables import print_table

MAX_ERROR = "0.02"


def other_inputs(job: Job, names: list[str]) -> zoo.Feed:
    """The second data set, or else the numbers of the first in another order."""
    feed = recorded(job.data, "input", 1)
    first = recorded(job.data, "input")
    random = np.random.default_rng(0)
    feed = feed or {name: random.permutation(it.ravel()).reshape(it.shape) for name, it in first.items()}
    return {name: feed[name] for name in names}


def row(runner: Runner, job: Job, small: Path) -> list[str]:
    model = job.model / "model.onnx"
    options: list[str | Path] = ["--inputs", job.data / "test_data_set_0", "--max-error", MAX_ERROR, "--json"]
    command = [*runner.command.command, "quantize", model, small, *options]
    written = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)
    if not small.exists():
        return [job.name, "refused", "", "", ""]
    session = onnxruntime.InferenceSession(model)
    feed = other_inputs(job, [it.name for it in session.get_inputs()])
    exact = np.asarray(session.run(None, feed)[0])
    found = [runner.first_output(small, feed, "highest"), onnxruntime.InferenceSession(small).run(None, feed)[0]]
    errors = [written["error"], *(error(np.asarray(it), exact) for it in found)]
    return [job.name, f"{written['bytes_after'] / written['bytes_before']:.2f}", *(f"{it:.3f}" for it in errors)]


def report(runner: Runner, jobs: list[Job]) -> None:
    with TemporaryDirectory() as scratch:
        rows = (row(runner, job, Path(scratch, f"{job.name}.onnx")) for job in jobs)
        header = ["Model", "Size", "Error on the sample", "On other inputs", "There in ONNX Runtime"]
        print_table(f"With --max-error {MAX_ERROR}", header, rows)
