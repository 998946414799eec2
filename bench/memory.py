"""Peak memory beside ONNX Runtime's: over requests that grow, and of each operator."""

import sys
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
import zoo
from operators import suite
from operators.operands import TENFOLD
from programs import BENCH, ONNX_RUNTIME, OURS, REFERENCE, Job, Program, build, check
from startup import Usage
from tables import print_table

GROWING = {
    "minilm": lambda: (zoo.sentences(batch, 16 * batch) for batch in range(1, 33)),
    "resnet50": lambda: ({"image": zoo.noise(batch, 3, 224, 224)} for batch in range(1, 33)),
}
# An operator may take twice what ONNX Runtime does, or this many times its inputs and outputs.
OPERANDS_FACTOR = 4


def peak_growth(program: Program, job: Job, threads: int, sets: Iterable[int]) -> float:
    """In megabytes, over loading and a run of each data set."""
    with program.start(job, threads) as process:
        usage = Usage.of(process)
        usage.reset_peak_memory()
        before, peaks = usage.peak_megabytes(), []
        for index in sets:
            # Decoding the recorded inputs is no part of either runtime.
            process.time(0, index)
            usage.reset_peak_memory()
            process.time(1, index)
            peaks.append(usage.peak_megabytes())
        return max(peaks) - before


def report_growth(ours: Program, jobs: list[Job], threads: int) -> None:
    rows = []
    for job in (job for job in jobs if job.name in GROWING):
        names = [info.name for info in onnx.load(job.model / "model.onnx").graph.input]
        with TemporaryDirectory() as scratch:
            for index, feed in enumerate(GROWING[job.name]()):
                zoo.write_data(Path(scratch, f"test_data_set_{index}"), "input", {name: feed[name] for name in names})
            growing = Job(job.name, job.model, Path(scratch))
            theirs, own = (peak_growth(each, growing, threads, range(index + 1)) for each in (ONNX_RUNTIME, ours))
        rows.append([job.name, f"{theirs:.0f}", f"{own:.0f}", f"**{own / theirs:.2f}**"])
    print_table("Peak memory over growing requests, in megabytes", ["Model", REFERENCE, OURS, "Ratio"], rows)


def report_operators(folder: Path, names: list[str], threads: int) -> None:
    """Each result is checked too."""
    jobs = suite.written(folder, TENFOLD, names)
    ours, rows, shares = build(BENCH / "Cargo.toml", folder) or sys.exit("the build failed"), [], []
    for job, case in jobs:
        if not case.unchecked:
            check(ours, job, threads)
        operands = sum(file.stat().st_size for file in job.data.glob("test_data_set_0/*")) / 1e6
        own, theirs = (peak_growth(program, job, threads, [0]) for program in (ours, ONNX_RUNTIME))
        shares.append(own / max(2 * theirs, OPERANDS_FACTOR * operands))
        if shares[-1] > 0.75:
            rows.append([job.name, f"{operands:.0f}", f"{theirs:.0f}", f"{own:.0f}", f"**{shares[-1]:.2f}**"])
    title = f"Growth of peak memory in megabytes, for those of {len(shares)} operators that take over ¾ of their limit"
    print_table(title, ["Operator", "Inputs and outputs", REFERENCE, OURS, "Of the limit"], rows)
