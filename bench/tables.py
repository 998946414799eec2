"""Results as Markdown."""

import statistics
from collections.abc import Iterable, Sequence

# The seconds that someone took in each round.
Rounds = list[float]
# For each row and each number of threads, everyone's rounds.
Results = dict[str, dict[int, dict[str, Rounds]]]


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|---{'|--:' * (len(header) - 1)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def on_threads(name: str, threads: int) -> str:
    return f"{name}, {threads} thread{'s' * (threads > 1)}"


def milliseconds(rounds: Rounds) -> str:
    time = 1000 * statistics.median(rounds)
    return f"{time:.0f}" if time >= 100 else f"{time:.3g}"


def print_ratios(title: str, results: Results, base: str, rival: str) -> None:
    """Both times, and the median over the rounds of the rival's time divided by the base's."""
    header, means, worst = ["Model"], ["Geometric mean"], ["Worst"]
    rows = {name: [name] for name in results}
    for threads in next(iter(results.values())):
        ratios = []
        for name, row in rows.items():
            times = results[name][threads]
            if rival in times:
                ratios.append(statistics.median(a / b for a, b in zip(times[rival], times[base], strict=True)))
                row += [milliseconds(times[base]), milliseconds(times[rival]), f"**{ratios[-1]:.2f}**"]
            else:
                row += [milliseconds(times[base]), "fails", ""]
        header += [on_threads(base, threads), rival, "Ratio"]
        means += ["", "", f"**{statistics.geometric_mean(ratios):.2f}**" if ratios else ""]
        worst += ["", "", f"**{max(ratios):.2f}**" if ratios else ""]
    print_table(f"{title}, in milliseconds", header, [*rows.values(), means, worst])
