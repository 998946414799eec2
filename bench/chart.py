"""Draws the README's chart, docs/speed.svg, from the first table of results in docs/performance.md."""

from itertools import dropwhile, takewhile
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"
SERIES = [f"{peer}, {threads}" for peer in ("ONNX Runtime", "The faster") for threads in ("1 thread", "2 threads")]
COLOURS = ["#e8590c", "#1c7ed6", "#2f9e44", "#9c36b5"]
# A grey that can be read on a light page and on a dark one.
INK = "#7d8590"
WIDTH, LEFT, RIGHT, TOP = 760, 130, 50, 76
BAR, GAP = 11, 8


def read_ratios(page: str) -> dict[str, list[float]]:
    """Each row's ratio in each series."""
    lines = dropwhile(lambda line: not line.startswith("| Model | ONNX Runtime, "), page.splitlines())
    header, _, *rows = ([cell.strip("* ") for cell in line.split("|")[1:-1]] for line in takewhile(bool, lines))
    faster = header.index("Over the faster, 1 thread")
    columns = [*(column for column, name in enumerate(header) if name == "Ratio"), faster, faster + 1]
    return {row[0]: [float(row[column]) for column in columns] for row in rows if row[0] != "Worst"}


def text(x: float, y: float, content: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" dy="0.35em" style="{style}">{content}</text>'


def bar(x: float, y: float, length: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{length:.0f}" height="{BAR - 1}" fill="{colour}"/>'


def draw(ratios: dict[str, list[float]]) -> str:
    scale = (WIDTH - LEFT - RIGHT) / max(1.0, *map(max, ratios.values()))
    step = len(SERIES) * BAR + GAP
    height, par = TOP + len(ratios) * step, LEFT + scale
    shapes = [
        text(
            8,
            12,
            "Time as a share of ONNX Runtime's, and of the faster of it and OpenVINO, on Zen 3: shorter is faster",
            "font-weight:bold",
        ),
        text(par, TOP - 18, "The same time", "text-anchor:middle"),
        f'<path d="M{par:.0f} {TOP - 8}V{height}" stroke="{INK}" stroke-dasharray="4 3"/>',
    ]
    for index, name in enumerate(SERIES):
        x = 8 + index * WIDTH / len(SERIES)
        shapes += [bar(x, 29, BAR, COLOURS[index]), text(x + BAR + 5, 34, name)]
    for row, (model, values) in enumerate(ratios.items()):
        top = TOP + row * step
        shapes.append(text(LEFT - 8, top + len(SERIES) * BAR / 2, model, "text-anchor:end"))
        for index, ratio in enumerate(values):
            y, length = top + index * BAR, ratio * scale
            shapes.append(bar(LEFT, y, length, COLOURS[index]))
            shapes.append(text(LEFT + length + 4, y + BAR / 2, f"{ratio:.2f}", "font-size:10px"))
    size, font = f'width="{WIDTH}" height="{height}"', f'font-family="sans-serif" font-size="13" fill="{INK}"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>', *shapes, "</svg>\n"])


if __name__ == "__main__":
    (DOCS / "speed.svg").write_text(draw(read_ratios((DOCS / "performance.md").read_text())))
