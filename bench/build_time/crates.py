"""Crates as users write them, and what it costs to build one."""

import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent.parent


def burn(*features: str) -> str:
    return f'burn = {{ version = "0.22.1", default-features = false, features = {list(features)} }}\n'


FLEX = ["flex", "rayon", "simd", "std"]
OURS = f'onnx-model = {{ path = "{ROOT.as_posix()}/runtime-support" }}\n'
# With the features that we turn on, so that the two share a build of Burn.
PEER = burn(*FLEX, "extension", "safetensors") + (
    'burn-store = { version = "0.22.1", default-features = false, features = ["std"] }\n'
    '[build-dependencies]\nburn-onnx = "0.22"\n'
)


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    # Of the largest process.
    gigabytes: float
    log: str


class Crate:
    """The package `user` in a folder. Crates with the same `target` share their dependencies' builds."""

    def __init__(self, folder: Path, dependencies: str, target: Path) -> None:
        self.folder, self.target = folder, target
        shutil.rmtree(folder, ignore_errors=True)
        self.write(
            "Cargo.toml", f'[workspace]\n[package]\nname = "user"\nedition = "2024"\n[dependencies]\n{dependencies}'
        )
        shutil.copy(ROOT / "Cargo.lock", folder)

    def write(self, name: str, text: str) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def cargo(self, *arguments: str, **variables: str) -> Cost:
        print(f"{self.folder.name}: cargo {' '.join(arguments)}", file=sys.stderr)
        inherited = {name: value for name, value in os.environ.items() if name != "CARGO_INCREMENTAL"}
        environment = inherited | {"CARGO_TARGET_DIR": str(self.target)} | variables
        start = time.perf_counter()
        with subprocess.Popen(
            ["cargo", *arguments],
            cwd=self.folder,
            env=environment,
            stdout=sys.stderr,
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            assert process.stderr
            log = process.stderr.read()
            _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            sys.exit(log)
        return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9, log)

    def after_edits(self, name: str, source: str, *arguments: str, rounds: int) -> Cost:
        """The median cost of a build after a function beside the model has changed."""
        costs = []
        for edit in range(rounds + 1):
            self.write(name, f"{source}\npub fn edited() -> u32 {{ {edit} }}\n")
            costs.append(self.cargo(*arguments))
        return sorted(costs[1:], key=lambda cost: cost.seconds)[rounds // 2]

    def program(self) -> Path:
        return self.target / "release" / "user"
