"""Time and error under each precision, beside peers that round too."""

import math
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import startup
from programs import BENCH, ONNX_RUNTIME, OPENVINO, REFERENCE, Job, Program, interpreter, peer
from speed import race
from tables import Rounds, print_table

HIGHEST, LOWER = "highest", ["high", "int8"]
QUANTIZED, CTRANSLATE = "`quantize_dynamic`", "CTranslate2"
CTRANSLATE_PROGRAM = Program([sys.executable, BENCH / "ctranslate.py"], ONNX_RUNTIME.variables)
ENCODERS = ["minilm", "whisper_encoder"]
# A row of a table: its name and its figures, of which some may be missing.
Row = tuple[str, Sequence[float | None]]


def quantized_file(job: Job) -> Path | None:
    """What ONNX Runtime's own `quantize_dynamic` makes of the model, with its defaults."""
    path = job.model.parent.with_name("quantize_dynamic") / f"{job.name}.onnx"
    path.parent.mkdir(exist_ok=True)
    if not path.exists():
        subprocess.run([sys.executable, BENCH / "quantize_dynamic.py", job.model, path], stdout=sys.stderr, check=False)
    return path if path.exists() else None


def programs_for(job: Job, ours: Program) -> dict[str, Program]:
    programs = {REFERENCE: ONNX_RUNTIME}
    programs |= {name: ours.with_variables(BENCH_PRECISION=name) for name in (HIGHEST, *LOWER)}
    if open_vino := peer(OPENVINO, job.model.parent, job.name):
        programs[OPENVINO] = open_vino.with_variables(BENCH_DEFAULTS="1")
    if file := quantized_file(job):
        programs[QUANTIZED] = ONNX_RUNTIME.with_variables(BENCH_FILE=str(file))
    if job.name in ENCODERS:
        programs[CTRANSLATE] = CTRANSLATE_PROGRAM
    return programs


def error_of(program: Program, job: Job) -> float | None:
    command = [*program.command, job.model, job.data, "--error"]
    result = subprocess.run(command, env=program.environment(2), stdout=subprocess.PIPE, text=True, check=False)
    return float(result.stdout.split()[-1]) if result.returncode == 0 else None


def ratio(times: dict[str, Rounds], name: str, base: str) -> float | None:
    if name not in times:
        return None
    return statistics.median(a / b for a, b in zip(times[name], times[base], strict=True))


def print_figures(
    title: str, header: Iterable[str], rows: list[Row], style: str, middle: Callable[[list[float]], float]
) -> None:
    """With the middle and the worst of each column."""
    columns = [[it for it in column if it is not None] for column in zip(*(row[1] for row in rows), strict=True)]
    summaries: list[Row] = [
        (name, [summary(column) if column else None for column in columns])
        for name, summary in ((middle.__name__.replace("_", " ").capitalize(), middle), ("Worst", max))
    ]
    cells = [[name, *("" if it is None else format(it, style) for it in row)] for name, row in rows + summaries]
    print_table(title, ["Model", *header], cells)


def report(jobs: list[Job], thread_counts: list[int], rounds: int) -> None:
    ours = interpreter()
    rounders = [*LOWER, OPENVINO, QUANTIZED, CTRANSLATE]
    errors: list[Row] = []
    times: dict[int, list[Row]] = {threads: [] for threads in thread_counts}
    starts: list[Row] = []
    for job in jobs:
        print(f"timing {job.name}", file=sys.stderr)
        programs = programs_for(job, ours)
        own = {name: error_of(programs[name], job) if name in programs else None for name in rounders}
        errors.append((job.name, [it if it is None or math.isfinite(it) else math.inf for it in own.values()]))
        for threads, rows in times.items():
            found = race(programs, job, threads, rounds)
            fastest = min(found.keys() & {REFERENCE, OPENVINO}, key=lambda name: statistics.median(found[name]))
            pairs = [(name, REFERENCE) for name in (HIGHEST, *rounders)]
            pairs += [(name, base) for base in (fastest, HIGHEST) for name in LOWER]
            rows.append((job.name, [ratio(found, *pair) for pair in pairs]))
        first = {it: startup.first_results(programs[it], job, max(thread_counts), rounds) for it in (REFERENCE, *LOWER)}
        starts.append((job.name, [ratio(first, name, REFERENCE) for name in LOWER]))

    header = [HIGHEST, *rounders, *(f"{name} over {it}" for it in ("the faster peer", HIGHEST) for name in LOWER)]
    for threads, rows in times.items():
        title = f"Time over ONNX Runtime's in `f32`, on {threads} thread{'s' * (threads > 1)}"
        print_figures(title, header, rows, ".2f", statistics.geometric_mean)
    print_figures("Error", rounders, errors, ".1e", statistics.median)
    print_figures("Loading and the first result, over ONNX Runtime's", LOWER, starts, ".2f", statistics.geometric_mean)
