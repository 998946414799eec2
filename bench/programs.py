"""The timing programs: how to build them, and how to talk to one.

A program takes a model's folder and a folder of data sets. It answers each count on its standard input with the
seconds of that many runs on the first data set. Ours and ONNX Runtime's load the model in their very first run, and
take the number of another data set after the count. With `--error`, those that round print the largest error of an
output on the first data set instead.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

BENCH = Path(__file__).parent
OURS, REFERENCE = "onnx-model", "ONNX Runtime"
OPENVINO, EXACT = "OpenVINO", "exact-int8"
PEERS = ["rten", "burn-onnx", OPENVINO, EXACT]


class Failure(Exception):
    """A program cannot run a model."""


@dataclass(frozen=True)
class Job:
    name: str
    model: Path
    # The folder of the data sets.
    data: Path


@dataclass(frozen=True)
class Process:
    popen: subprocess.Popen[str]

    def time(self, count: int, data_set: int = 0) -> list[float]:
        return self.ask(count, *[data_set] * (data_set > 0))

    def ask(self, *numbers: int) -> list[float]:
        assert self.popen.stdin and self.popen.stdout
        print(*numbers, file=self.popen.stdin, flush=True)
        answer = self.popen.stdout.readline()
        if not answer:
            raise Failure(self.popen.args)
        return [float(seconds) for seconds in answer.split()]


@dataclass(frozen=True)
class Program:
    command: list[str | Path]
    variables: dict[str, str] = field(default_factory=dict)

    @property
    def is_ours(self) -> bool:
        return Path(self.command[0]).name.startswith("onnx-model")

    def environment(self, threads: int) -> dict[str, str]:
        return os.environ | self.variables | dict.fromkeys(["RAYON_NUM_THREADS", "RTEN_NUM_THREADS"], str(threads))

    def with_variables(self, **variables: str) -> "Program":
        return Program(self.command, self.variables | variables)

    @contextmanager
    def start(self, job: Job, threads: int) -> Iterator[Process]:
        """A fresh process that has read its inputs."""
        command, pipe = [*self.command, job.model, job.data], subprocess.PIPE
        with subprocess.Popen(command, env=self.environment(threads), stdin=pipe, stdout=pipe, text=True) as popen:
            process = Process(popen)
            process.time(0)
            yield process


ONNX_RUNTIME = Program([sys.executable, BENCH / "reference.py"], {"OPENBLAS_NUM_THREADS": "1"})


def peer(name: str, zoo_folder: Path, model: str) -> Program | None:
    if name == EXACT:
        return ONNX_RUNTIME.with_variables(BENCH_EXACT="1")
    if name == OPENVINO:
        return Program([sys.executable, BENCH / "open_vino.py"], ONNX_RUNTIME.variables)
    return build(BENCH / "peers" / name / "Cargo.toml", zoo_folder, model)


def build(manifest: Path, zoo_folder: Path | None = None, model: str = "", *arguments: str) -> Program | None:
    """Builds a timing program, and returns it unless that fails."""
    command = ["cargo", "build", "--release", "--message-format=json-render-diagnostics", f"--manifest-path={manifest}"]
    command += arguments
    variables = {"MODEL": model, "CARGO_TARGET_DIR": str(BENCH.parent / "target")}
    variables |= {"ONNX_MODEL_ZOO": str(zoo_folder)} if zoo_folder else {}
    result = subprocess.run(command, env=variables | dict(os.environ), stdout=subprocess.PIPE, text=True, check=False)
    executables = [message.get("executable") for message in map(json.loads, result.stdout.splitlines())]
    return Program([[*filter(None, executables)][-1]]) if result.returncode == 0 else None


def interpreter() -> Program:
    """Ours, for any model."""
    return (build(BENCH / "Cargo.toml") or sys.exit("the build failed")).with_variables(BENCH_DYNAMIC="1")


def check(ours: Program, job: Job, threads: int) -> str:
    """Ends the benchmark unless our outputs match the recorded ones. Returns the instruction set in use."""
    command = [*ours.command, job.model, job.data, "--check"]
    result = subprocess.run(command, env=ours.environment(threads), stdout=subprocess.PIPE, text=True, check=False)
    return result.stdout.strip() if result.returncode == 0 else sys.exit(f"{job.name} failed its check")
