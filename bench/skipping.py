"""What is gained by skipping padding and unread tokens."""

import statistics
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import encoders
import numpy as np
import startup
import zoo
from dialogue import recorded
from precision import CTRANSLATE, CTRANSLATE_PROGRAM, Row, print_figures, ratio
from programs import ONNX_RUNTIME, OURS, REFERENCE, Job, Program, check
from speed import race
from tables import Rounds, print_table

HIGH, CTRANSLATE_INT8, ALL_TOKENS = "high", f"{CTRANSLATE} in int8", "all tokens"
PROMPT = 2048


def with_inputs(job: Job, feed: zoo.Feed, folder: Path) -> Job:
    zoo.write_data(folder / "test_data_set_0", "input", feed)
    return Job(job.name, job.model, folder)


def over_one_by_one(ours: Program, job: Job, threads: int, rounds: int) -> float:
    feed = recorded(job.data, "input")
    with TemporaryDirectory() as scratch:
        whole = with_inputs(job, feed, Path(scratch))
        for item, length in enumerate(encoders.LENGTHS):
            alone = {name: tokens[item : item + 1, :length] for name, tokens in feed.items()}
            zoo.write_data(whole.data / f"test_data_set_{item + 1}", "input", alone)
        with ours.start(whole, threads) as process:
            sets = range(len(encoders.LENGTHS) + 1)
            times = [[process.time(2, data_set)[1] for data_set in sets] for _ in range(rounds)]
    return statistics.median(batch / sum(each) for batch, *each in times)


def padding_row(ours: Program, job: Job, threads: int, rounds: int) -> Row:
    check(ours, job, threads)
    programs = {REFERENCE: ONNX_RUNTIME, OURS: ours, HIGH: ours.with_variables(BENCH_PRECISION=HIGH)}
    programs |= {"int8": ours.with_variables(BENCH_PRECISION="int8")}
    if job.name in encoders.IN_CTRANSLATE:
        programs[CTRANSLATE] = CTRANSLATE_PROGRAM.with_variables(BENCH_TYPE="float32")
        programs[CTRANSLATE_INT8] = CTRANSLATE_PROGRAM
    padded = race(programs, job, threads, rounds)
    with TemporaryDirectory() as scratch:
        full = with_inputs(job, recorded(job.data, "input", 1), Path(scratch))
        unpadded = race({OURS: ours, ALL_TOKENS: ours.with_variables(BENCH_ALL_TOKENS="1")}, full, threads, rounds)
    figures = [ratio(padded, name, REFERENCE) for name in (OURS, HIGH, "int8")]
    for own, theirs in (OURS, CTRANSLATE), ("int8", CTRANSLATE_INT8):
        figures.append(ratio(padded, own, theirs) if theirs in padded else None)
    return job.name, [*figures, over_one_by_one(ours, job, threads, rounds), ratio(unpadded, OURS, ALL_TOKENS)]


def report_padding(ours: Program, jobs: list[Job], thread_counts: list[int], rounds: int) -> None:
    header = [f"Over {REFERENCE}", HIGH, "int8", f"Over {CTRANSLATE}", "Both in int8", "Over one by one"]
    for threads in thread_counts:
        rows = [padding_row(ours, job, threads, rounds) for job in jobs]
        title = f"Padded batches, on {threads} thread{'s' * (threads > 1)}"
        print_figures(title, [*header, "Unpadded, over no skipping"], rows, ".2f", statistics.geometric_mean)


def report_last(ours: Program, folder: Path, thread_counts: list[int], rounds: int) -> None:
    """A long prompt through SmolLM2, beside an export whose head takes only the last token."""
    for name, options in ("whole_head", []), ("pruned_head", ["--extra_options", "prune_lm_head=true"]):
        if not (folder / name).exists():
            print(f"building {name}", file=sys.stderr)
            with zoo.staged(folder / name) as staging:
                zoo.build_smollm2(staging / "model.onnx", "int4", *options)
    feed = {"input_ids": zoo.tokens(1, PROMPT), "attention_mask": np.ones((1, PROMPT), np.int64)}
    slots = (f"past_key_values.{layer}.{part}" for layer in range(30) for part in ("key", "value"))
    feed |= dict.fromkeys(slots, np.zeros((1, 3, 0, 64), np.float32))
    zoo.write_data(folder / "prompt/test_data_set_0", "input", feed)
    whole, pruned = (Job(name, folder / name, folder / "prompt") for name in ("whole_head", "pruned_head"))
    ways = {"A pruned head": (ours, pruned), "`last`": (ours.with_variables(BENCH_LAST="logits"), whole)}
    ways |= {"Neither": (ours, whole)}
    for threads in thread_counts:
        times: dict[str, Rounds] = {name: [] for name in ways}
        for _ in range(rounds):
            for name, (program, job) in ways.items():
                with program.start(job, threads) as process:
                    times[name].append(process.time(2)[1])
        peaks = {name: startup.costs(*way, threads, 1).peak_megabytes for name, way in ways.items()}
        rows = [[name, f"{ratio(times, name, 'A pruned head'):.2f}", f"{peaks[name]:.0f}"] for name in ways]
        print_table(f"A prompt of {PROMPT} tokens, on {threads} of the threads", ["With", "Time", "Peak in MB"], rows)
