"""Builds the zoo, checks our outputs, and times us beside ONNX Runtime in alternating rounds."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import onnx
import onnxruntime
import zoo
from onnx import numpy_helper

BENCH = Path(__file__).parent
OURS, REFERENCE = "onnx-model", "ONNX Runtime"
PEERS = ["rten", "burn-onnx"]
ROUND_SECONDS = 0.4
# ONNX Runtime's threads spin for a while after a run, which would slow whoever comes next.
PAUSE_SECONDS = 0.15

# Runs a model so many times, and returns the seconds of each run.
Timer = Callable[[int], list[float]]


def build(manifest: Path, zoo_folder: Path, model: str = "") -> Path | None:
    """Builds a timing program, and returns it unless that fails."""
    command = ["cargo", "build", "--release", "--message-format=json-render-diagnostics", f"--manifest-path={manifest}"]
    variables = {"ONNX_MODEL_ZOO": str(zoo_folder), "MODEL": model, "CARGO_TARGET_DIR": str(BENCH.parent / "target")}
    result = subprocess.run(command, env=variables | dict(os.environ), stdout=subprocess.PIPE, text=True, check=False)
    programs = [message.get("executable") for message in map(json.loads, result.stdout.splitlines())]
    return Path([*filter(None, programs)][-1]) if result.returncode == 0 else None


@contextmanager
def program_timer(program: Path, folder: Path, threads: int) -> Iterator[Timer]:
    """A program that answers each count on its standard input with that many timings."""
    variables = os.environ | {"RAYON_NUM_THREADS": str(threads), "RTEN_NUM_THREADS": str(threads)}
    pipe = subprocess.PIPE
    with subprocess.Popen([program, folder], env=variables, stdin=pipe, stdout=pipe, text=True) as process:

        def timer(count: int) -> list[float]:
            assert process.stdin and process.stdout
            print(count, file=process.stdin, flush=True)
            return [float(seconds) for seconds in process.stdout.readline().split()]

        yield timer


def reference_timer(folder: Path, threads: int) -> Timer:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(folder / "model.onnx", options, providers=["CPUExecutionProvider"])
    tensors = map(onnx.load_tensor, map(str, (folder / "test_data_set_0").glob("input_*.pb")))
    feed = {tensor.name: numpy_helper.to_array(tensor) for tensor in tensors}

    def once() -> float:
        start = time.perf_counter()
        session.run(None, feed)
        return time.perf_counter() - start

    return lambda count: [once() for _ in range(count)]


def race(programs: dict[str, Path], folder: Path, threads: int, rounds: int) -> dict[str, list[float]]:
    """The median seconds of each round, for everyone who can run the model."""
    with ExitStack() as stack:
        timers = {REFERENCE: reference_timer(folder, threads)}
        count = max(3, round(ROUND_SECONDS / timers[REFERENCE](3)[-1]))
        for name, program in programs.items():
            timer = stack.enter_context(program_timer(program, folder, threads))
            if timer(3):
                timers[name] = timer
        if OURS not in timers:
            sys.exit(f"{folder.name} failed its check")
        medians = defaultdict(list)
        for _ in range(rounds):
            for name, timer in timers.items():
                time.sleep(PAUSE_SECONDS)
                medians[name].append(statistics.median(timer(count)))
        return medians


def print_nodes(program: Path, folder: Path, threads: int) -> None:
    """The median time of each node, and the totals by operator."""
    variables = os.environ | {"RAYON_NUM_THREADS": str(threads), "ONNX_MODEL_PROFILE": "1"}
    report = subprocess.run([program, folder], input="15\n", env=variables, capture_output=True, text=True, check=True)
    runs = [[line.split(" µs  ") for line in run.splitlines()] for run in report.stderr.strip().split("\n\n")[-11:]]
    totals: dict[str, float] = defaultdict(float)
    print(f"\n{folder.name} on {threads} thread(s), in microseconds")
    for lines in zip(*runs, strict=True):
        micros, node = statistics.median(float(line[0]) for line in lines), lines[0][1]
        totals[node.rpartition(" (")[2].rstrip(")")] += micros
        print(f"{micros:10.1f}  {node}")
    for operator in sorted(totals, key=totals.__getitem__, reverse=True):
        print(f"{totals[operator]:10.1f}  {totals[operator] / sum(totals.values()):6.1%}  all {operator}")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(zoo.RECIPES), help="default: the whole zoo")
    parser.add_argument("--zoo", type=Path, required=True, help="the folder to build the models in")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=[], help="more columns")
    parser.add_argument("--nodes", action="store_true", help="print our time per node instead")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    zoo_folder = options.zoo.resolve()
    subprocess.run([sys.executable, BENCH / "zoo.py", zoo_folder, *options.models], stdout=sys.stderr, check=True)
    ours = build(BENCH / "Cargo.toml", zoo_folder) or sys.exit("the build failed")
    if options.nodes:
        for model in options.models:
            print_nodes(ours, zoo_folder / model, options.threads[0])
        return

    columns = [OURS, *options.peers]
    print(f"| Model | Threads | {REFERENCE}, ms | {OURS}, ms | {' | '.join(f'{name}, ratio' for name in columns)} |")
    print("|---" + "|--:" * (3 + len(columns)) + "|")
    our_ratios = defaultdict(list)
    for model in options.models:
        peers = {peer: build(BENCH / "peers" / peer / "Cargo.toml", zoo_folder, model) for peer in options.peers}
        programs = {OURS: ours} | {peer: program for peer, program in peers.items() if program}
        for threads in options.threads:
            medians = race(programs, zoo_folder / model, threads, options.rounds)
            ratios = {
                name: statistics.median(own / other for own, other in zip(rounds, medians[REFERENCE], strict=True))
                for name, rounds in medians.items()
            }
            our_ratios[threads].append(ratios[OURS])
            times = [f"{1000 * statistics.median(medians[name]):.3g}" for name in (REFERENCE, OURS)]
            cells = [f"{ratios[name]:.2f}" if name in ratios else "fails" for name in columns]
            print(f"| {model} | {threads} | {' | '.join(times + cells)} |", flush=True)
    for threads, found in our_ratios.items():
        print(f"| Geometric mean | {threads} | | | {statistics.geometric_mean(found):.2f} |{' |' * len(options.peers)}")


if __name__ == "__main__":
    main()
