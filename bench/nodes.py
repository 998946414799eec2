"""Our time for each node, and the totals by operator."""

import statistics
import subprocess
from collections import defaultdict

from programs import Job, Program

WARM_UP_RUNS = 4
RUNS = 11


def report(ours: Program, job: Job, threads: int) -> None:
    variables = ours.with_variables(ONNX_MODEL_PROFILE="1").environment(threads)
    command, count = [*ours.command, job.model, job.data], f"{WARM_UP_RUNS + RUNS}\n"
    profile = subprocess.run(command, input=count, env=variables, capture_output=True, text=True, check=True).stderr
    runs = [[line.split(" µs  ") for line in run.splitlines()] for run in profile.strip().split("\n\n")[-RUNS:]]
    totals: dict[str, float] = defaultdict(float)
    print(f"\n{job.name} on {threads} thread(s), in microseconds")
    for lines in zip(*runs, strict=True):
        micros, node = statistics.median(float(line[0]) for line in lines), lines[0][1]
        totals[node.rpartition(" (")[2].rstrip(")")] += micros
        print(f"{micros:10.1f}  {node}")
    for operator in sorted(totals, key=totals.__getitem__, reverse=True):
        print(f"{totals[operator]:10.1f}  {totals[operator] / sum(totals.values()):6.1%}  all {operator}")
