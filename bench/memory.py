"""Peak memory beside ONNX Runtime's: over requests that grow, and of each operator."""

import re
import sys
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import onnxruntime
import zoo
from onnx import numpy_helper
from operator_cases import CASES, FED, LEFT_OUT, Case, declared
from programs import BENCH, ONNX_RUNTIME, OURS, REFERENCE, Job, Program, build, check
from startup import Usage
from tables import print_table

GROWING = {
    "minilm": lambda: (zoo.sentences(batch, 16 * batch) for batch in range(1, 33)),
    "resnet50": lambda: ({"image": zoo.noise(batch, 3, 224, 224)} for batch in range(1, 33)),
}
# An operator may take twice what ONNX Runtime does, or this many times its inputs and outputs.
OPERANDS_FACTOR = 4


def write_data(folder: Path, kind: str, arrays: dict[str, np.ndarray]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for position, (name, array) in enumerate(arrays.items()):
        onnx.save_tensor(numpy_helper.from_array(array, name), folder / f"{kind}_{position}.pb")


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
                write_data(Path(scratch, f"test_data_set_{index}"), "input", {name: feed[name] for name in names})
            growing = Job(job.name, job.model, Path(scratch))
            theirs, own = (peak_growth(each, growing, threads, range(index + 1)) for each in (ONNX_RUNTIME, ours))
        rows.append([job.name, f"{theirs:.0f}", f"{own:.0f}", f"**{own / theirs:.2f}**"])
    print_table("Peak memory over growing requests, in megabytes", ["Model", REFERENCE, OURS, "Ratio"], rows)


def expect_every_operator() -> None:
    default, contrib = (BENCH.parent / "docs/operators.md").read_text().split("## com.microsoft")
    listed = {
        prefix + name for prefix, text in (("", default), ("ms.", contrib)) for name in re.findall(r"\n\| (\w+)", text)
    }
    used = {name for case in CASES.values() for name in re.findall(r"= ([\w.]+)[<(]", case.graph)}
    if missing := listed - used - LEFT_OUT - {"Operator", "ms.Operator"}:
        sys.exit(f"operator_cases.py has no case for {sorted(missing)}")


def write_case(folder: Path, case: Case) -> None:
    model, feed = case.model(), case.operands(FED)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    results = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)
    for info, result in zip(model.graph.output, results, strict=True):
        info.CopyFrom(declared(info.name, result))
    with zoo.staged(folder) as staging:
        onnx.save(model, staging / "model.onnx")
        write_data(staging / "test_data_set_0", "input", feed)
        outputs = {info.name: result for info, result in zip(model.graph.output, results, strict=True)}
        write_data(staging / "test_data_set_0", "output", outputs)


def report_operators(folder: Path, names: list[str], threads: int) -> None:
    """Each result is checked too."""
    expect_every_operator()
    folders = {name: folder / re.sub(r"\W+", "_", name) for name in CASES}
    for name in (name for name in CASES if not folders[name].exists()):
        write_case(folders[name], CASES[name])
    ours, rows, shares = build(BENCH / "Cargo.toml", folder) or sys.exit("the build failed"), [], []
    for name in names or CASES:
        job = Job(name, folders[name], folders[name])
        if not CASES[name].unchecked:
            check(ours, job, threads)
        operands = sum(file.stat().st_size for file in job.data.glob("test_data_set_0/*")) / 1e6
        own, theirs = (peak_growth(program, job, threads, [0]) for program in (ours, ONNX_RUNTIME))
        shares.append(own / max(2 * theirs, OPERANDS_FACTOR * operands))
        if shares[-1] > 0.75:
            rows.append([name, f"{operands:.0f}", f"{theirs:.0f}", f"{own:.0f}", f"**{shares[-1]:.2f}**"])
    title = f"Growth of peak memory in megabytes, for those of {len(shares)} operators that take over ¾ of their limit"
    print_table(title, ["Operator", "Inputs and outputs", REFERENCE, OURS, "Of the limit"], rows)
