"""Everyone takes turns at prompts and at generation."""

import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from programs import BENCH, OURS, Job, Process, Program, build, check
from speed import PAUSE_SECONDS
from tables import Results, Rounds, on_threads, print_ratios, print_table

from language import genai, llama_cpp, models

LLAMA, GENAI = "llama.cpp", "onnxruntime-genai"
# The tokens of context, the tokens of a step, and the steps.
TASKS = {
    "prompt of 64": (0, 64, 1),
    "prompt of 1,024": (0, 1024, 1),
    "generation after 64": (64, 1, 32),
    "generation after 1,024": (1024, 1, 32),
}


def bandwidth(threads: int) -> float:
    """The bytes a second at which the threads read a gigabyte, at best."""
    parts = np.split(np.ones(1 << 30, np.uint8), threads)
    with ThreadPoolExecutor(threads) as pool:

        def once() -> float:
            start = time.perf_counter()
            list(pool.map(np.max, parts))
            return time.perf_counter() - start

        return (1 << 30) / min(once() for _ in range(5))


def race(ours: Program, job: Job, threads: int, rounds: int) -> dict[str, dict[str, Rounds]]:
    """The seconds of a token in each task. llama.cpp has flash attention where that is faster."""
    command, pipe = [*ours.command, job.model, job.data, "--tokens"], subprocess.PIPE
    with subprocess.Popen(command, env=ours.environment(threads), stdin=pipe, stdout=pipe, text=True) as popen:
        timers: dict[str, Callable[..., float]] = {
            OURS: lambda *task: Process(popen).ask(*task)[0],
            GENAI: partial(genai.seconds, genai.load(job.model, threads)),
        }
        for timer in timers.values():
            timer(64, 1, 2)
        results = {}
        for name, task in TASKS.items():
            print(f"timing {job.name}, {on_threads(name, threads)}", file=sys.stderr)
            ways = [partial(llama_cpp.seconds, job.model / "model.gguf", threads, it) for it in (False, True)]
            timers[LLAMA] = min(ways, key=lambda way: way(*task))
            times: dict[str, Rounds] = {who: [] for who in timers}
            for _ in range(rounds):
                for who, timer in timers.items():
                    times[who].append(timer(*task) / (task[1] * task[2]))
                    time.sleep(PAUSE_SECONDS)
            results[name] = times
        return results


def report(cache: Path, precisions: list[str], threads: list[int], rounds: int) -> None:
    if not shutil.which(llama_cpp.PROGRAM):
        sys.exit(f"build {llama_cpp.PROGRAM} for this CPU, and put it on the PATH")
    ours = (build(BENCH / "Cargo.toml") or sys.exit("the build failed")).with_variables(BENCH_DYNAMIC="1")
    results: Results = {}
    shares, bandwidths = [], {count: bandwidth(count) for count in threads}
    for precision in precisions or models.PRECISIONS:
        folder = cache / "language" / f"smollm2_{precision}"
        if not folder.exists():
            models.write(folder, precision)
        job = Job(precision, folder, folder)
        check(ours, job, max(threads))
        for count in threads:
            for task, times in race(ours, job, count, rounds).items():
                results.setdefault(f"{precision}, {task}", {})[count] = times
            token = statistics.median(results[f"{precision}, generation after 64"][count][OURS])
            rate, most = (folder / "model.onnx.data").stat().st_size / token, bandwidths[count]
            shares.append(
                [on_threads(precision, count), f"{rate / 1e9:.1f}", f"{most / 1e9:.1f}", f"{rate / most:.0%}"]
            )
    for peer in (LLAMA, GENAI):
        print_ratios(f"A token beside {peer}", results, peer, OURS)
    print_table("Our generation, in gigabytes a second", ["Model", "Weights read", "Bandwidth", "Share"], shares)
