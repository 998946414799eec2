"""Fits the ensembles, checks our outputs, times everyone, and prints the tables as Markdown."""

import argparse
import sys
from pathlib import Path

import startup
from build_time import crates, sources
from programs import BENCH, ONNX_RUNTIME, OURS, REFERENCE, Job, Program, build, check
from speed import race
from tables import Results, print_ratios, print_table

from trees import models

OWN, LLEAVES, CAPPED = "Its own library", "lleaves", "Capped to AVX2"
THREADS = [1, 2]
SECTIONS = [*models.BATCHES, "peers", "loading", "check"]


def peer(name: str) -> Program:
    # Without the last, OpenMP's threads spin on while the next program is timed.
    variables = {"OPENBLAS_NUM_THREADS": "1", "GOMP_SPINCOUNT": "100000"}
    return Program([sys.executable, BENCH / "trees" / "peers.py", name], variables)


def report_speed(ours: Program, jobs: list[Job], title: str, rounds: int, with_peers: bool) -> None:
    results: Results = {}
    for job in jobs:
        programs = {REFERENCE: ONNX_RUNTIME, OURS: ours}
        if check(ours, job, max(THREADS)) == "avx512":
            programs[CAPPED] = ours.with_variables(ONNX_MODEL_ISA="avx2")
            check(programs[CAPPED], job, max(THREADS))
        if with_peers:
            programs[OWN] = peer("own")
        if with_peers and (job.model / "lightgbm.txt").exists():
            programs[LLEAVES] = peer("lleaves")
        print(f"timing {job.name}", file=sys.stderr)
        results[job.name] = {threads: race(programs, job, threads, rounds) for threads in THREADS}
    for base, rival in (REFERENCE, OURS), (REFERENCE, CAPPED), (OWN, OURS), (LLEAVES, OURS):
        if both := {name: it for name, it in results.items() if {base, rival} <= it[THREADS[0]].keys()}:
            print_ratios(title, both, base, rival)


def report_loading(ours: Program, jobs: list[Job], rounds: int) -> None:
    programs = {REFERENCE: ONNX_RUNTIME, OURS: ours, "`DynamicModel`": ours.with_variables(BENCH_DYNAMIC="1")}
    results: Results = {
        job.name: {1: {name: startup.costs(it, job, 1, rounds).seconds for name, it in programs.items()}}
        for job in jobs
    }
    for rival in [*programs][1:]:
        print_ratios("Loading and the first result", results, REFERENCE, rival)


def report_check(jobs: list[Job], cache: Path, rounds: int) -> None:
    crate = crates.Crate(cache / "trees-user", crates.burn() + crates.OURS, BENCH.parent / "target")
    rows = []
    for job in jobs:
        source = sources.library(job.model / "model.onnx")
        rows.append([job.name, f"{crate.after_edits('src/lib.rs', source, 'check', rounds=rounds).seconds:.2f}"])
    print_table("`cargo check` after an edit, with nothing optimised", ["Model", "Seconds"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help=f"default: all of {', '.join(models.RECIPES)}")
    parser.add_argument("--cache", type=Path, required=True, help="the folder to fit the models in")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=SECTIONS)
    options = parser.parse_args()
    zoo, names = options.cache.resolve() / "trees", options.models or [*models.RECIPES]
    for name in names:
        if not (zoo / name / "model.onnx").exists():
            models.write(name, zoo / name)
    ours = build(BENCH / "Cargo.toml", zoo) or sys.exit("the build failed")
    jobs = {batch: [Job(name, zoo / name, zoo / name / batch) for name in names] for batch in models.BATCHES}
    for batch, rows in models.BATCHES.items():
        if batch in options.sections:
            report_speed(ours, jobs[batch], f"Batches of {rows}", options.rounds, "peers" in options.sections)
    if "loading" in options.sections:
        report_loading(ours, jobs["row"], options.rounds)
    if "check" in options.sections:
        report_check(jobs["row"], options.cache.resolve(), options.rounds)


if __name__ == "__main__":
    main()
