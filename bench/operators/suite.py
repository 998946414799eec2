"""Writes the cases, with ONNX Runtime's outputs."""

import re
import sys
from collections.abc import Iterable
from pathlib import Path

import onnx
import onnxruntime
import zoo
from programs import BENCH, Job

from operators.case import Case, declared
from operators.operands import Sizes, fed
from operators.table import LEFT_OUT, cases

PREFIXES = {"The default domain": "", "ai.onnx.ml": "ml.", "com.microsoft": "ms."}


def expect_every_operator(table: Iterable[Case]) -> None:
    sections = dict(text.split("\n", 1) for text in (BENCH.parent / "docs/operators.md").read_text().split("\n## "))
    listed = {
        prefix + name
        for title, prefix in PREFIXES.items()
        for name in re.findall(r"\n\| ([\w.]+)", sections[title])[1:]
    }
    used = {name for case in table for name in re.findall(r"= ([\w.]+)[<(]", case.graph)}
    if missing := listed - used - {name for names in LEFT_OUT.values() for name in names.split()}:
        sys.exit(f"operators/table.py has no case for {sorted(missing)}")


def write_case(folder: Path, case: Case, sizes: Sizes) -> None:
    model, feed = case.model(sizes), case.operands(fed(sizes))
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    results = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)
    for info, result in zip(model.graph.output, results, strict=True):
        info.CopyFrom(declared(info.name, result))
    with zoo.staged(folder) as staging:
        onnx.save(model, staging / "model.onnx")
        zoo.write_data(staging / "test_data_set_0", "input", feed)
        outputs = {info.name: result for info, result in zip(model.graph.output, results, strict=True)}
        zoo.write_data(staging / "test_data_set_0", "output", outputs)


def written(folder: Path, sizes: Sizes, names: list[str]) -> list[tuple[Job, Case]]:
    """Those whose names start with one of these, or all."""
    table, jobs = cases(sizes), []
    expect_every_operator(table.values())
    for name in (name for name in table if name.startswith(tuple(names) or "")):
        own = folder / re.sub(r"\W+", "_", name)
        if not own.exists():
            write_case(own, table[name], sizes)
        jobs.append((Job(name, own, own), table[name]))
    return jobs
