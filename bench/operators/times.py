"""The time of each operator at a usual size, beside ONNX Runtime's."""

import statistics
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import dialogue
import reference
from programs import BENCH, OURS, REFERENCE, Job, Program, build, check
from tables import Results, Rounds, print_ratios

from operators import suite
from operators.operands import USUAL

ROUND_SECONDS = 0.02
LEAST_RUNS = 3


def race(ours: Program, job: Job, threads: int, rounds: int) -> dict[str, Rounds]:
    """ONNX Runtime runs in this process, since starting Python would take longer than the rounds. Its threads stop
    spinning at the end of a run, as ours do."""
    session = cache(lambda: reference.open_session(job.model, threads, {"session.force_spinning_stop": "1"}))
    feed = dialogue.recorded(job.data, "input")
    with ours.start(job, threads) as process:
        timers: dict[str, Callable[[int], list[float]]] = {
            REFERENCE: partial(dialogue.seconds, lambda: session().run(None, feed)),
            OURS: process.time,
        }
        counts = {name: max(LEAST_RUNS, round(ROUND_SECONDS / timer(2)[-1])) for name, timer in timers.items()}
        medians = [
            {name: statistics.median(timer(counts[name])) for name, timer in timers.items()} for _ in range(rounds)
        ]
    return {name: [each[name] for each in medians] for name in timers}


def report(folder: Path, names: list[str], threads: list[int], rounds: int) -> None:
    """Through the interpreter, which spares a build of hundreds of models. The slowest come last."""
    jobs = suite.written(folder, USUAL, names)
    ours = (build(BENCH / "Cargo.toml") or sys.exit("the build failed")).with_variables(BENCH_DYNAMIC="1")
    results: Results = {}
    for job, case in jobs:
        if not case.unchecked:
            check(ours, job, max(threads))
        results[job.name] = {count: race(ours, job, count, rounds) for count in threads}

    def worst(name: str) -> float:
        return max(min(times[OURS]) / min(times[REFERENCE]) for times in results[name].values())

    print_ratios("Single operators", {name: results[name] for name in sorted(results, key=worst)}, REFERENCE, OURS)
