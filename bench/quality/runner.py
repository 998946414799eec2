"""Runs a model through the command."""

import subprocess
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import zoo
from onnx import numpy_helper
from programs import Program

PRECISIONS = ["highest", "high", "int8", "int4"]


@dataclass(frozen=True)
class Runner:
    command: Program
    models: Path

    def first_output(self, model: Path, feed: zoo.Feed, precision: str) -> np.ndarray:
        """The feed is in the order of the model's inputs."""
        with TemporaryDirectory() as scratch:
            zoo.write_data(Path(scratch), "input", feed)
            options = ["--inputs", scratch, "--outputs", scratch, "--precision", precision]
            subprocess.run([*self.command.command, "run", model, *options], stdout=subprocess.DEVNULL, check=True)
            return numpy_helper.to_array(onnx.load_tensor(f"{scratch}/output_0.pb")).copy()

    def under_each(self, name: str, feed: zoo.Feed) -> list[np.ndarray]:
        return [self.first_output(self.models / name / "model.onnx", feed, precision) for precision in PRECISIONS]
