"""How long a caller waits for work that is not its own: a cancelled run, another model, or preparing a frame."""

import subprocess
from pathlib import Path

from operators import suite
from operators.operands import TENFOLD
from programs import Job, Program, interpreter
from tables import on_threads, print_table

SHOWN = 10


def figures(ours: Program, job: Job, threads: int, *mode: str | Path) -> list[float]:
    command = [*ours.command, job.model, job.data, *mode]
    printed = subprocess.run(command, env=ours.environment(threads), stdout=subprocess.PIPE, text=True, check=True)
    return [float(seconds) for seconds in printed.stdout.split()]


def report_cancelling(folder: Path, names: list[str], threads: int) -> None:
    jobs = suite.written(folder, TENFOLD, names)
    ours = interpreter()
    times = {job.name: figures(ours, job, threads, "--cancel") for job, _ in jobs}
    slowest = sorted(times, key=lambda name: -times[name][1])[:SHOWN]
    rows = [[name, *(f"{1e3 * seconds:.0f}" for seconds in times[name])] for name in slowest]
    title = f"Milliseconds, for those of {len(times)} operators that take longest to stop"
    print_table(title, ["Operator", "A whole run", "After the deadline"], rows)


def report_neighbours(tiny: Job, larger: list[Job], threads: int) -> None:
    ours = interpreter()
    times = {job.name: figures(ours, tiny, threads, "--after", job.model) for job in larger}
    rows = [[name, *(f"{1e6 * seconds:.1f}" for seconds in own)] for name, own in times.items()]
    print_table(f"Microseconds of {tiny.name}", ["After", "A usual call", "The slowest of twenty"], rows)


def report_camera(jobs: list[Job], thread_counts: list[int]) -> None:
    ours = interpreter()
    rows = []
    for job in jobs:
        for threads in thread_counts:
            preparing, running = figures(ours, job, threads, "--camera")
            times = (f"{1e3 * seconds:.2f}" for seconds in (preparing, running))
            rows.append([on_threads(job.name, threads), *times, f"{preparing / running:.2f}"])
    print_table("Milliseconds for a frame of 1080p", ["Model", "Preparing", "The run", "Ratio"], rows)
