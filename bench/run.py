"""Builds the zoo, checks our outputs, measures us beside ONNX Runtime, and prints the tables as Markdown."""

import argparse
import statistics
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import architectures
import encoders
import language.measure
import latency
import memory
import nodes
import operators.times
import precision
import quantized
import sizes
import skipping
import startup
import zoo
from programs import BENCH, ONNX_RUNTIME, OURS, PEERS, REFERENCE, Job, Program, build, check, interpreter, peer
from quality.runner import PRECISIONS, Runner
from quality.tasks import TASKS
from speed import race
from tables import Results, print_ratios, print_table

SECTIONS = ["speed", "avx2", "sizes", "startup", "growth", "dynamic"]
CAPPED, DYNAMIC, FASTEST = "Capped to AVX2", "`DynamicModel`", "The fastest other"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help="default: the whole zoo")
    parser.add_argument("--zoo", type=Path, required=True, help="the folder to build the models in")
    parser.add_argument("--architectures", action="store_true", help="the models of architectures.py instead")
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, help="default: all, or speed if models are named")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=[], help="a table of speed for each")
    parser.add_argument("--precision", action="store_true", help="print the float models' time and error instead")
    parser.add_argument("--quality", nargs="*", choices=TASKS, help="print what precision does to answers instead")
    parser.add_argument("--quantize", action="store_true", help="print the size and error of quantised files instead")
    parser.add_argument("--padding", action="store_true", help="print the times of padded batches instead")
    parser.add_argument("--last", action="store_true", help="print the cost of a long prompt with `last` instead")
    parser.add_argument("--camera", action="store_true", help="print the time to prepare a frame instead")
    parser.add_argument("--nodes", action="store_true", help="print our time per node instead")
    parser.add_argument("--operators", nargs="*", help="print the memory of these operators instead, or of all")
    parser.add_argument("--operator-times", nargs="*", help="print the times of these operators instead, or of all")
    parser.add_argument("--cancel", nargs="*", help="print how soon these operators stop instead, or all")
    parser.add_argument(
        "--before", type=Path, help="print the time of the tiny model in this folder after each instead"
    )
    parser.add_argument("--tokens", nargs="*", help="print the times of tokens instead: of int4, f16 or both")
    options = parser.parse_args()
    options.sections = options.sections or (["speed"] if options.models or options.architectures else SECTIONS)
    options.family = architectures if options.architectures else encoders if options.padding else zoo
    options.models = options.models or list(options.family.RECIPES)
    options.zoo = (options.zoo if options.family is zoo else options.zoo.with_name(options.family.__name__)).resolve()
    return options


def races(programs: dict[str, Program], job: Job, options: argparse.Namespace) -> Results:
    print(f"timing {job.name}", file=sys.stderr)
    return {job.name: {threads: race(programs, job, threads, options.rounds) for threads in options.threads}}


def report_speed(ours: Program, jobs: list[Job], options: argparse.Namespace, with_cap: bool) -> None:
    """The capped kernels join the same races, which saves timing the others twice."""
    programs = {REFERENCE: ONNX_RUNTIME} if "speed" in options.sections or options.peers else {}
    programs[OURS] = ours
    if with_cap:
        programs[CAPPED] = ours.with_variables(ONNX_MODEL_ISA="avx2")
    results: Results = {}
    for job in jobs:
        if with_cap:
            check(programs[CAPPED], job, max(options.threads))
        peers = {name: peer(name, options.zoo, job.name) for name in options.peers}
        results |= races(programs | {name: program for name, program in peers.items() if program}, job, options)
    if REFERENCE in programs:
        print_ratios("A steady run", results, REFERENCE, OURS)
    for name in options.peers:
        print_ratios(f"A steady run of {name}", results, REFERENCE, name)
    if options.peers:
        for times in (times for by_threads in results.values() for times in by_threads.values()):
            times[FASTEST] = min((times[name] for name in times.keys() - {OURS, CAPPED}), key=statistics.median)
        print_ratios("A steady run beside the fastest of the others", results, FASTEST, OURS)
    if with_cap:
        print_ratios(CAPPED, results, OURS, CAPPED)


def report_sizes(ours: Program, jobs: list[Job], options: argparse.Namespace) -> None:
    results: Results = {}
    with TemporaryDirectory() as scratch:
        for job in jobs:
            for resized in sizes.resized(job, Path(scratch)):
                check(ours, resized, max(options.threads))
                results |= races({REFERENCE: ONNX_RUNTIME, OURS: ours}, resized, options)
    if results:
        print_ratios("Other sizes", results, REFERENCE, OURS)


def report_dynamic(ours: Program, jobs: list[Job], options: argparse.Namespace) -> None:
    dynamic = ours.with_variables(BENCH_DYNAMIC="1")
    steady: Results = {}
    first: Results = {}
    for job in jobs:
        check(dynamic, job, max(options.threads))
        steady |= races({OURS: ours, DYNAMIC: dynamic}, job, options)
        programs = {REFERENCE: ONNX_RUNTIME, DYNAMIC: dynamic}
        first[job.name] = {
            threads: {name: startup.costs(it, job, threads, options.rounds).seconds for name, it in programs.items()}
            for threads in options.threads
        }
    print_ratios("A steady run of `DynamicModel`", steady, OURS, DYNAMIC)
    print_ratios("Its loading and first result", first, REFERENCE, DYNAMIC)


def main() -> None:
    options = parse_options()
    if options.operators is not None:
        return memory.report_operators(options.zoo.with_name("operators"), options.operators, max(options.threads))
    if options.operator_times is not None:
        folder = options.zoo.with_name("usual-operators")
        return operators.times.report(folder, options.operator_times, options.threads, options.rounds)
    if options.cancel is not None:
        return latency.report_cancelling(options.zoo.with_name("operators"), options.cancel, min(options.threads))
    if options.tokens is not None:
        return language.measure.report(options.zoo.parent, options.tokens, options.threads, options.rounds)
    if options.last:
        return skipping.report_last(interpreter(), options.zoo.with_name("language"), options.threads, options.rounds)
    jobs = [Job(model, options.zoo / model, options.zoo / model) for model in options.models]
    if missing := [job.name for job in jobs if not job.model.exists()]:
        subprocess.run([sys.executable, options.family.__file__, options.zoo, *missing], stdout=sys.stderr, check=True)
    if options.padding:
        return skipping.report_padding(interpreter(), jobs, options.threads, options.rounds)
    if options.camera:
        return latency.report_camera(jobs, options.threads)
    floats = [job for job in jobs if not job.name.endswith(("_int8", "_int4"))]
    if options.precision:
        return precision.report(floats, options.threads, options.rounds)
    if options.quantize or options.quality is not None:
        runner = Runner(build(BENCH.parent / "cli/Cargo.toml") or sys.exit("the build failed"), options.zoo)
        if options.quantize:
            return quantized.report(runner, floats)
        rows = (row for name in options.quality or TASKS for row in TASKS[name](runner))
        return print_table("Answers under each precision", ["Task", *PRECISIONS], rows)
    if tiny := options.before:
        return latency.report_neighbours(Job(tiny.name, tiny, tiny), jobs, max(options.threads))
    ours = build(BENCH / "Cargo.toml", options.zoo) or sys.exit("the build failed")
    (instruction_set,) = {check(ours, job, max(options.threads)) for job in jobs}
    if options.nodes:
        for job in jobs:
            nodes.report(ours, job, options.threads[0])
        return

    print(f"Instruction set: {instruction_set}")
    with_cap = "avx2" in options.sections and instruction_set == "avx512"
    if "speed" in options.sections or with_cap:
        report_speed(ours, jobs, options, with_cap)
    if "sizes" in options.sections:
        report_sizes(ours, jobs, options)
    if "startup" in options.sections:
        startup.report(ours, jobs, options.threads, options.rounds)
    if "growth" in options.sections:
        memory.report_growth(ours, jobs, max(options.threads))
    if "dynamic" in options.sections:
        report_dynamic(ours, jobs, options)


if __name__ == "__main__":
    main()
