"""The time of a steady run, in rounds in which everyone takes a turn."""

import statistics
import time
from contextlib import ExitStack

from programs import OURS, REFERENCE, Failure, Job, Process, Program
from tables import Rounds

ROUND_SECONDS = 0.2
LEAST_RUNS = 2
# ONNX Runtime's threads spin for a while after a run, which would slow whoever comes next.
PAUSE_SECONDS = 0.1


def runs_in_a_round(process: Process) -> int:
    """Its own runs load the model, if need be, and warm it up."""
    return max(LEAST_RUNS, round(ROUND_SECONDS / process.time(2)[-1]))


def race(programs: dict[str, Program], job: Job, threads: int, rounds: int) -> dict[str, Rounds]:
    """The median seconds of each round, for everyone who can run the model."""
    with ExitStack() as stack:
        runners = {}
        for name, program in programs.items():
            try:
                process = stack.enter_context(program.start(job, threads))
                runners[name] = process, runs_in_a_round(process)
            except (Failure, BrokenPipeError):
                if name in (OURS, REFERENCE):
                    raise
        medians: dict[str, Rounds] = {name: [] for name in runners}
        for _ in range(rounds):
            for name, (process, count) in runners.items():
                medians[name].append(statistics.median(process.time(count)))
                if threads > 1 and not programs[name].is_ours:
                    time.sleep(PAUSE_SECONDS)
        return medians
