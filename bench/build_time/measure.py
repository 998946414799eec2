"""Measures what a model costs its user's build, and prints the tables as Markdown. It needs Linux."""

import argparse
import re
import shutil
import subprocess
import sys
from pathlib import Path

import onnx
import zoo
from tables import print_table

from build_time import crates, sources
from build_time.crates import Cost, Crate

RELEASE = ("build", "--release")
# The user's crate as a debug build has it, over dependencies that are built already.
DEBUG = (
    *RELEASE,
    *(f"--config=profile.release.package.user.{key}" for key in ["opt-level=0", "debug=true", "incremental=true"]),
)


class Bench:
    def __init__(self, models: Path, work: Path) -> None:
        self.zoo, self.work = models, work
        work.mkdir(parents=True, exist_ok=True)

    def model(self, name: str) -> Path:
        if not (self.zoo / name).exists():
            subprocess.run([sys.executable, "zoo.py", self.zoo, name], stdout=sys.stderr, check=True)
        return self.zoo / name / "model.onnx"

    def bare(self, *features: str) -> Crate:
        crate = Crate(self.work / "bare", crates.burn(*crates.FLEX, *features), self.work / "bare-target")
        crate.write("src/main.rs", sources.BARE)
        return crate

    def ours(self, model: Path | None = None, *features: str) -> Crate:
        crate = Crate(self.work / "ours", crates.burn(*features) + crates.OURS, self.work / "target")
        if model:
            crate.write("src/main.rs", sources.program(model))
        return crate

    def cold(self) -> None:
        rows = []
        for crate in [self.bare(), self.ours(self.model("resnet18"))]:
            crate.cargo("fetch")
            shutil.rmtree(crate.target, ignore_errors=True)
            rows.append(crate.cargo(*RELEASE, "--timings"))
        cells = [[f"{cost.log.count('Compiling ')}", f"{cost.cpu_seconds:.0f}"] for cost in rows]
        ratio = f"**{rows[1].cpu_seconds / rows[0].cpu_seconds:.2f}**"
        header = ["Program", "Crates", "CPU seconds", "Ratio"]
        print_table("A cold release build", header, [["Burn with Flex", *cells[0], ""], ["resnet18", *cells[1], ratio]])

    def size(self) -> None:
        def stripped(crate: Crate) -> int:
            crate.cargo(*RELEASE)
            subprocess.run(["strip", "-o", self.work / "stripped", crate.program()], check=True)
            return (self.work / "stripped").stat().st_size

        def row(name: str, *features: str) -> list[str]:
            model = self.model(name)
            crate = self.ours(model, *features)
            code = stripped(crate) - sum(file.stat().st_size for file in sources.files_of(model))
            symbols = subprocess.check_output(["nm", "--demangle", crate.program()], text=True)
            families = set(re.findall(r"onnx_model::ops::(\w+)::", symbols))
            above = code - stripped(self.bare(*features))
            return [
                ", with ".join([name, *features]),
                f"{code / 1e6:.2f}",
                f"**{above / 1e6:.2f}**",
                f"{len(families)}",
            ]

        rows = [
            ["None", f"{stripped(self.bare()) / 1e6:.2f}", "", ""],
            *map(row, zoo.RECIPES),
            row("resnet18", "autodiff"),
        ]
        files = {path.stem for path in (crates.ROOT / "runtime-support/src/ops").iterdir()}
        all_families = len(files - {"attributes", "context", "mod", "prelude", "tests"})
        header = ["Model", "Size", "Above bare Burn", f"Operator families in it, of {all_families}"]
        print_table("A stripped program less its model's files, in megabytes", header, rows)

    def rebuild(self) -> None:
        rows = []
        for name in ["resnet50", "vit_base"]:
            model, peer = self.model(name), Crate(self.work / "peer", crates.PEER, self.work / "target")
            peer.write("build.rs", sources.PEER_BUILD.replace("MODEL", f'"{model.as_posix()}"'))
            theirs = peer.after_edits("src/main.rs", sources.PEER, *RELEASE, rounds=1)
            own = self.ours().after_edits("src/main.rs", sources.program(model), *RELEASE, rounds=3)
            rows.append([name, *compared(theirs, own)])
        header = ["Model", "burn-onnx, s", "onnx-model", "Ratio", "burn-onnx, GB", "onnx-model", "Ratio"]
        print_table("A release build after an edit", header, rows)

    def check(self) -> None:
        rows = []
        for model in [*map(self.model, ["minilm", "vit_base"]), sources.long_model(self.work, 30_000)]:
            crate, nodes = self.ours(), len(onnx.load(model).graph.node)
            cost = crate.after_edits("src/lib.rs", sources.library(model), "check", rounds=3)
            # rustc reads the file while it expands, with or without us.
            reading = self.expansion(crate, sources.reading(model))
            seconds = self.expansion(crate, sources.library(model)) - reading
            name = model.parent.name if model.stem == "model" else "A long chain"
            rows.append(
                [name, f"{nodes}", f"**{cost.seconds:.2f}**", f"{reading:.2f}", f"**{1000 * seconds / nodes:.2f}**"]
            )
        header = ["Model", "Nodes", "`cargo check`", "Of that, reading the files", "Expansion of 1,000 nodes"]
        print_table("A library after an edit, in seconds", header, rows)

    def expansion(self, crate: Crate, source: str) -> float:
        """By rustc's own clock. Only the user's crate sees the variable, which would rebuild others."""
        wrapper = self.work / "timed-rustc"
        wrapper.write_text('#!/bin/sh\nRUSTC_BOOTSTRAP=1 exec "$@" -Ztime-passes\n')
        wrapper.chmod(0o755)
        times = []
        for _ in range(9):
            crate.write("src/lib.rs", source)
            log = crate.cargo("check", RUSTC_WORKSPACE_WRAPPER=str(wrapper)).log
            times += [float(seconds) for seconds in re.findall(r"time: +([\d.]+).*\smacro_expand_crate", log)]
        # Reading a large file varies by more than the macro takes, and only upwards.
        return min(times)

    def scale(self) -> None:
        rows = []
        for name, arguments in {"Debug": DEBUG, "Release": RELEASE}.items():
            self.ours(sources.long_model(self.work, 4)).cargo(*arguments)
            costs = []
            for count in [3_000, 30_000]:
                crate = self.ours(sources.long_model(self.work, count))
                costs.append(crate.cargo(*arguments))
                assert float(subprocess.check_output(crate.program())) == 144
            rows.append([name, *compared(*costs)])
        header = ["Build", "3,000 nodes, s", "30,000", "Ratio", "3,000 nodes, GB", "30,000", "Ratio"]
        print_table("A long chain of nodes", header, rows)

    def swap(self) -> None:
        """No figure, but only an incremental build can show it."""
        crate = self.ours(sources.heavy_model(self.work, 0))
        for number in [1, 3]:
            sources.heavy_model(self.work, number)
            crate.cargo(*DEBUG)
            assert float(subprocess.check_output(crate.program())) == (1 + number) << 23, "the old weights stayed"
        print("\nAn incremental build takes up new weights of the same size.")


def compared(base: Cost, rival: Cost) -> list[str]:
    pairs = [(base.seconds, rival.seconds), (base.gigabytes, rival.gigabytes)]
    return [cell for a, b in pairs for cell in [f"{a:.3g}", f"{b:.3g}", f"**{b / a:.2f}**"]]


def main() -> None:
    sections = ["cold", "size", "rebuild", "check", "scale", "swap"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, required=True, help="the folder for the zoo and the builds")
    parser.add_argument("--sections", nargs="+", choices=sections, default=sections)
    options = parser.parse_args()
    bench = Bench(options.cache.resolve() / "zoo", options.cache.resolve() / "build-time")
    for section in options.sections:
        getattr(bench, section)()


if __name__ == "__main__":
    main()
