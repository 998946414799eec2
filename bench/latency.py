"""How long a caller waits for work that is not its own: that of a cancelled run, or of another model."""

import subprocess
import sys
from pathlib import Path

from operators import suite
from operators.operands import TENFOLD
from programs import BENCH, Job, Program, build
from tables import print_table

SHOWN = 10


def figures(ours: Program, job: Job, threads: int, *mode: str | Path) -> list[float]:
    command = [*ours.command, job.model, job.data, *mode]
    printed = subprocess.run(command, env=ours.environment(threads), stdout=subprocess.PIPE, text=True, check=True)
    return [float(seconds) for seconds in printed.stdout.split()]


def report_cancelling(folder: Path, names: list[str], threads: int) -> None:
    jobs = suite.written(folder, TENFOLD, names)
    ours = build(BENCH / "Cargo.toml") or sys.exit("the build failed")
    times = {job.name: figures(ours, job, threads, "--cancel") for job, _ in jobs}
    slowest = sorted(times, key=lambda name: -times[name][1])[:SHOWN]
    rows = [[name, *(f"{1e3 * seconds:.0f}" for seconds in times[name])] for name in slowest]
    title = f"Milliseconds, for those of {len(times)} operators that take longest to stop"
    print_table(title, ["Operator", "A whole run", "After the deadline"], rows)


def report_neighbours(tiny: Job, larger: list[Job], threads: int) -> None:
    ours = build(BENCH / "Cargo.toml") or sys.exit("the build failed")
    times = {job.name: figures(ours, tiny, threads, "--after", job.model) for job in larger}
    rows = [[name, *(f"{1e6 * seconds:.1f}" for seconds in own)] for name, own in times.items()]
    print_table(f"Microseconds of {tiny.name}", ["After", "A usual call", "The slowest of twenty"], rows)
