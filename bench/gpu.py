#!/usr/bin/env python3
"""Counts what the zoo asks of a GPU, or times other models there beside PyTorch. Prints Markdown."""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import architectures
import numpy as np
import onnxruntime
import zoo
from programs import BENCH, OURS, Job, Program, build
from tables import milliseconds, print_table

MANIFEST = BENCH / "gpu" / "Cargo.toml"
COUNTED = ["Launches", "Uploads", "Read-backs", "Bytes moved", "Bytes joined", "MB held", "MB reserved"]
# Each with the shape of one input.
MODELS: dict[str, tuple[Callable[[], Any], tuple[int, ...]]] = {
    "resnet50": (partial(architectures.from_timm, "resnet50"), (3, 224, 224)),
    "mobilenetv3": (partial(architectures.from_timm, "mobilenetv3_large_100"), (3, 224, 224)),
    "vit_small": (partial(architectures.from_timm, "vit_small_patch16_224"), (3, 224, 224)),
    "bert_small": (partial(architectures.transformer, "Bert", **architectures.SMALL), (128,)),
    "perceptron": (architectures.perceptron, (16,)),
}
EAGER, RUNS = "PyTorch", 20
Timer = Callable[[int], list[float]]


def counted(*command: str | Path) -> list[list[str]]:
    """The cells of each line that a program prints, with the last two in megabytes."""
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    lines = [line.split() for line in result.stdout.splitlines() if result.returncode == 0]
    return [[*cells[:-2], *(f"{int(cell) / 1e6:.1f}" for cell in cells[-2:])] for cells in lines]


def report_counts(ours: Program, options: argparse.Namespace) -> None:
    models, rows = options.models or list(zoo.RECIPES), []
    subprocess.run([sys.executable, BENCH / "zoo.py", options.cache / "zoo", *models], stdout=sys.stderr, check=True)
    for name in models:
        folder = options.cache / "zoo" / name
        size = f"{sum(file.stat().st_size for file in folder.glob('model*')) / 1e6:.1f}"
        rows += [[name, size, *cells] for cells in counted(*ours.command, "count", folder) or [["fails"]]]
        if options.peer:
            peer = build(MANIFEST, folder.parent, name, "--features=peer", "--bin=burn-onnx")
            lines = counted(*peer.command, folder) if peer else []
            rows += [[f"{name}, burn-onnx", size, *cells] for cells in lines or [["fails"]]]
    print_table("A steady run", ["Model", "File, MB", *COUNTED], rows)
    if "smollm2_int4" in models:
        steps = counted(*ours.command, "generate", options.cache / "zoo" / "smollm2_int4")
        print_table("A step of generation", ["Tokens before", *COUNTED], steps)


def timer(run: Callable[[], object]) -> Timer:
    """`run` waits for the device."""

    def once() -> float:
        start = time.perf_counter()
        run()
        return time.perf_counter() - start

    return lambda count: [once() for _ in range(count)]


def rivals(model: Any, x: np.ndarray, folder: Path, device: str) -> dict[str, Timer]:
    """Inputs and outputs stay on the device, as ours do."""
    import torch

    def run(module: Any) -> None:
        with torch.inference_mode():
            module(tensor)
        torch.get_device_module(device).synchronize()

    model, tensor = model.to(device), torch.from_numpy(x).to(device)
    timers = {EAGER: timer(partial(run, model)), "Compiled": timer(partial(run, torch.compile(model)))}
    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        session = onnxruntime.InferenceSession(folder / "model.onnx", providers=["CUDAExecutionProvider"])
        binding = session.io_binding()
        binding.bind_ortvalue_input("x", onnxruntime.OrtValue.ortvalue_from_numpy(x, "cuda"))
        binding.bind_output("y", "cuda")
        timers["ONNX Runtime"] = timer(lambda: session.run_with_iobinding(binding))
    return timers


def race(ours: Program, name: str, batch: int, dtype: str, options: argparse.Namespace) -> dict[str, list[float]]:
    """For each runtime, the seconds of its first run, and then the median of each round."""
    import torch

    torch.manual_seed(0)
    make, shape = MODELS[name]
    model = make().eval().to(getattr(torch, dtype))
    x = zoo.tokens(batch, *shape) if name.startswith("bert") else zoo.noise(batch, *shape).astype(dtype)
    folder = options.cache / "gpu" / f"{name}_{batch}_{dtype}"

    def recipe(path: Path) -> list[zoo.Feed]:
        zoo.export(model, path, {"x": x}, ["y"], {}, dynamo=False)
        return [{"x": x}]

    if not folder.exists():
        zoo.write_case(folder, recipe)
    with Program([*ours.command, "time"]).start(Job(name, folder, folder), os.cpu_count() or 1) as process:
        timers = {OURS: process.time, **rivals(model, x, folder, options.device)}
        results = {runtime: each(3)[:1] for runtime, each in timers.items()}
        for _ in range(options.rounds):
            for runtime, each in timers.items():
                results[runtime].append(statistics.median(each(RUNS)))
    return results if process.popen.returncode == 0 else sys.exit(f"{folder.name} failed its check")


def report_times(ours: Program, options: argparse.Namespace) -> None:
    for batch in (1, 32):
        cases = [(name, dtype) for name in options.models or MODELS for dtype in ("float32", "float16")]
        results = {f"{name}, {dtype}": race(ours, name, batch, dtype, options) for name, dtype in cases}
        runtimes = list(next(iter(results.values())))
        ratios = {
            name: statistics.median(a / b for a, b in zip(times[OURS][1:], times[EAGER][1:], strict=True))
            for name, times in results.items()
        }
        rows = [
            [name, *(milliseconds(times[it][1:]) for it in runtimes), f"**{ratios[name]:.2f}**"]
            for name, times in results.items()
        ]
        mean = ["Geometric mean", *[""] * len(runtimes), f"**{statistics.geometric_mean(ratios.values()):.2f}**"]
        print_table(f"Batch {batch}, in milliseconds", ["Model", *runtimes, "Over eager"], [*rows, mean])
        firsts = [[name, *(milliseconds(times[it][:1]) for it in runtimes)] for name, times in results.items()]
        print_table(f"The first run at batch {batch}", ["Model", *runtimes], firsts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["counts", "times"])
    parser.add_argument("models", nargs="*", help="default: all")
    parser.add_argument("--program", type=Path, help="a prebuilt onnx-model-gpu-bench, in place of a build")
    parser.add_argument("--peer", action="store_true", help="count for burn-onnx too, with a build for each model")
    parser.add_argument("--device", default="cuda", help="PyTorch's")
    parser.add_argument("--rounds", type=int, default=5)
    cache = os.environ.get("ONNX_MODEL_CACHE", Path.home() / ".cache" / "onnx-model")
    parser.add_argument("--cache", type=Path, default=cache, help="the folder to build the models in")
    options = parser.parse_args()
    ours = Program([options.program]) if options.program else build(MANIFEST) or sys.exit("the build failed")
    (report_counts if options.what == "counts" else report_times)(ours, options)


if __name__ == "__main__":
    main()
