"""Draws the README's chart, docs/speed.svg, from the zoo's times and errors in docs/precision.md."""

import math
import statistics
from itertools import dropwhile, takewhile
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"
# Each column of the table, with its label and colour.
SERIES = {
    '`"high"`': ('onnx-model, "high"', "#e8590c"),
    '`"int8"`': ('onnx-model, "int8"', "#9c36b5"),
    "OpenVINO": ("OpenVINO as it comes", "#1c7ed6"),
    "`quantize_dynamic`": ("ORT, quantize_dynamic", "#2f9e44"),
    "CTranslate2": ("CTranslate2, int8", "#b08900"),
}
# A grey that can be read on a light page and on a dark one.
INK = "#7d8590"
WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 760, 440, 56, 190, 56, 44
EXPONENTS = range(-5, 1)
TIMES = [0.25, 0.5, 1, 2, 4, 8, 16]
# An error and a time.
Point = tuple[float, float]


def read_points(page: str) -> dict[str, list[Point]]:
    """A cell holds a time and then, in brackets, an error."""
    lines = dropwhile(lambda line: not line.startswith("| Model | The default |"), page.splitlines())
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in takewhile(bool, lines))
    models = [dict(zip(header, row, strict=True)) for row in rows if not row[0].startswith("**")]
    cells = {name: [model[name].rstrip(")").split(" (") for model in models if model[name]] for name in SERIES}
    return {name: [(float(error), float(time)) for time, error in own] for name, own in cells.items()}


def share(value: float, least: float, most: float) -> float:
    """How far along a logarithmic axis. What lies beyond is drawn at its end."""
    return math.log(min(max(value, least), most) / least) / math.log(most / least)


def x_of(error: float) -> float:
    return LEFT + (WIDTH - LEFT - RIGHT) * share(error, 10 ** EXPONENTS[0], 10 ** EXPONENTS[-1])


def y_of(time: float) -> float:
    return HEIGHT - BOTTOM - (HEIGHT - TOP - BOTTOM) * share(time, TIMES[0], TIMES[-1])


def text(x: float, y: float, content: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" dy="0.35em" style="{style}">{content}</text>'


def dot(x: float, y: float, radius: int, colour: str, opacity: float = 1) -> str:
    return f'<circle cx="{x:.0f}" cy="{y:.0f}" r="{radius}" fill="{colour}" opacity="{opacity}"/>'


def axes() -> list[str]:
    shapes = [text((LEFT + WIDTH - RIGHT) / 2, HEIGHT - 10, "Error", "text-anchor:middle")]
    for exponent in EXPONENTS:
        shapes.append(text(x_of(10**exponent), HEIGHT - BOTTOM + 14, f"1e{exponent}", "text-anchor:middle"))
    for time in TIMES:
        line = f'd="M{LEFT} {y_of(time):.0f}H{WIDTH - RIGHT}" stroke="{INK}" opacity="{1 if time == 1 else 0.2}"'
        shapes += [f"<path {line}/>", text(LEFT - 8, y_of(time), f"{time:g}", "text-anchor:end")]
    return [*shapes, text(LEFT + 4, y_of(1) - 10, "ONNX Runtime in f32")]


def draw(series: dict[str, list[Point]]) -> str:
    shapes = [
        text(8, 12, "Time over ONNX Runtime's, against error: lower and further left is better", "font-weight:bold"),
        text(8, 30, "One thread on Zen 5. A small dot is a float model of the zoo, and a large one their average."),
        *axes(),
    ]
    for index, (name, points) in enumerate(series.items()):
        label, colour = SERIES[name]
        errors, times = zip(*points, strict=True)
        shapes += [dot(x_of(error), y_of(time), 3, colour, 0.6) for error, time in points]
        shapes.append(dot(x_of(statistics.median(errors)), y_of(statistics.geometric_mean(times)), 8, colour))
        y = TOP + 22 * index
        shapes += [dot(WIDTH - RIGHT + 20, y, 6, colour), text(WIDTH - RIGHT + 32, y, label)]
    size, font = f'width="{WIDTH}" height="{HEIGHT}"', f'font-family="sans-serif" font-size="13" fill="{INK}"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>', *shapes, "</svg>\n"])


if __name__ == "__main__":
    (DOCS / "speed.svg").write_text(draw(read_points((DOCS / "precision.md").read_text())))
