"""What a fresh process costs, as Linux's /proc shows it: time to the first result, memory, page faults, idle time."""

import time
from dataclasses import dataclass
from pathlib import Path

from programs import ONNX_RUNTIME, OURS, REFERENCE, Job, Process, Program
from speed import runs_in_a_round
from tables import Results, on_threads, print_ratios, print_table

MOST_ROUNDS = 3
STEADY_RUNS = 3
IDLE_SECONDS = 0.1
FROM_FILE = "By `from_file`"


@dataclass(frozen=True)
class Usage:
    """The counters of a process."""

    folder: Path

    @classmethod
    def of(cls, process: Process) -> "Usage":
        return cls(Path("/proc", str(process.popen.pid)))

    def reset_peak_memory(self) -> None:
        (self.folder / "clear_refs").write_text("5")

    def peak_megabytes(self) -> float:
        status = dict(line.split(":", 1) for line in (self.folder / "status").read_text().splitlines())
        return int(status["VmHWM"].removesuffix("kB")) * 1024 / 1e6

    def page_faults(self) -> int:
        fields = (self.folder / "stat").read_text().rpartition(")")[2].split()
        minor, major = fields[7], fields[9]
        return int(minor) + int(major)

    def cpu_milliseconds(self) -> float:
        return sum(int(file.read_text().split()[0]) for file in self.folder.glob("task/*/schedstat")) / 1e6


@dataclass(frozen=True)
class Costs:
    # Of loading and the first run, in each round.
    seconds: list[float]
    peak_megabytes: float
    faults_per_run: float
    idle_milliseconds: float


def first_results(program: Program, job: Job, threads: int, rounds: int) -> list[float]:
    """The seconds of loading and the first run, in a fresh process for each round."""
    seconds = []
    for _ in range(min(rounds, MOST_ROUNDS)):
        with program.start(job, threads) as process:
            seconds += process.time(1)
    return seconds


def costs(program: Program, job: Job, threads: int, rounds: int) -> Costs:
    """Each round starts a process. The last goes on to steady runs."""
    seconds = first_results(program, job, threads, min(rounds, MOST_ROUNDS) - 1)
    with program.start(job, threads) as process:
        usage = Usage.of(process)
        usage.reset_peak_memory()
        memory = usage.peak_megabytes()
        seconds += process.time(1)
        process.time(runs_in_a_round(process))
        faults = usage.page_faults()
        process.time(STEADY_RUNS)
        busy = usage.cpu_milliseconds()
        time.sleep(IDLE_SECONDS)
        idle, faults = usage.cpu_milliseconds() - busy, usage.page_faults() - faults
        return Costs(seconds, usage.peak_megabytes() - memory, faults / STEADY_RUNS, idle)


def report(ours: Program, jobs: list[Job], thread_counts: list[int], rounds: int) -> None:
    programs = {REFERENCE: ONNX_RUNTIME, OURS: ours, FROM_FILE: ours.with_variables(BENCH_FROM_FILE="1")}
    times: Results = {}
    memory_rows, steady_rows = [], []
    for job in jobs:
        file = sum(part.stat().st_size for part in job.model.glob("model.onnx*")) / 1e6
        times[job.name], memory, steady = {}, [job.name, f"{file:.1f}"], [job.name]
        for threads in thread_counts:
            found = {name: costs(program, job, threads, rounds) for name, program in programs.items()}
            times[job.name][threads] = {name: each.seconds for name, each in found.items()}
            loaded = found.pop(FROM_FILE)
            theirs, own = (each.peak_megabytes for each in found.values())
            memory += [f"{theirs:.1f}", f"{own:.1f}", f"**{own / (theirs + file):.2f}**"]
            steady += [f"{each.faults_per_run:.0f}; {each.idle_milliseconds:.1f}" for each in found.values()]
        memory_rows.append([*memory, f"{loaded.peak_megabytes:.1f}"])
        steady_rows.append(steady)

    def header(*after: str) -> list[str]:
        return [cell for threads in thread_counts for cell in (on_threads(REFERENCE, threads), OURS, *after)]

    print_ratios("Loading and the first result", times, REFERENCE, OURS)
    print_ratios("The same by `from_file`", times, REFERENCE, FROM_FILE)
    title = "Growth of peak memory, in megabytes; the limit is ONNX Runtime's plus the file"
    print_table(title, ["Model", "File", *header("Of the limit"), FROM_FILE], memory_rows)
    title = f"Page faults in a steady run; milliseconds of CPU time in the {IDLE_SECONDS} s after the last"
    print_table(title, ["Model", *header()], steady_rows)
