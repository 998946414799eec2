"""Measures onnx-model-fixed, and prints the tables as Markdown.

speed       on this CPU, beside onnx-model and a perceptron that is written by hand
cortex-m    code and instructions on an emulated Cortex-M4, beside the C of emx-onnx-cgen
            (Debian: qemu-system-arm, gcc-arm-none-eabi, libnewlib-arm-none-eabi; Rust's thumbv7em-none-eabihf)
build       a cold release build, beside one with onnx-model
"""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
from build_time.crates import OURS, ROOT, Crate, burn
from dialogue import recorded
from onnx import numpy_helper
from tables import print_table

from fixed_sizes.models import RECIPES

HERE = Path(__file__).parent
DIGITS = ROOT / "examples/digits/digits.onnx"


def output_of(*command: str | Path, cwd: Path = ROOT) -> str:
    return subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, text=True, check=True).stdout


def speed(models: Path) -> None:
    for weight in onnx.load(models / "perceptron/model.onnx").graph.initializer:
        numpy_helper.to_array(weight).T.tofile(models / "perceptron" / weight.name)
    print(output_of("cargo", "run", "--release", "-p", "onnx-model-bench", "--features=fixed", "--example=fixed-sizes"))


def code_bytes(program: Path, pattern: str) -> int:
    """Of the functions whose names match."""
    symbols = (line.split(maxsplit=3) for line in output_of("arm-none-eabi-nm", "-SC", program).splitlines())
    functions = (symbol for symbol in symbols if len(symbol) == 4 and symbol[2] in "tT")
    return sum(int(size, 16) for _, size, _, name in functions if re.search(pattern, name))


def cortex_m(models: Path) -> None:
    spotter = models / "keyword_spotter"
    # Without these, the C would take a heap and a file of weights.
    whole = ["--large-temp-threshold=0", "--large-weight-threshold=0"]
    output_of(sys.executable, "-m", "emx_onnx_cgen", "compile", *whole, spotter / "model.onnx", spotter / "model.c")
    for side in "input", "output":
        (array,) = recorded(spotter, side).values()
        array.tofile(spotter / side)
    counts = dict(line.split() for line in output_of("cargo", "run", "--release", cwd=HERE / "cortex-m").splitlines())
    program = Path(os.environ["CARGO_TARGET_DIR"], "thumbv7em-none-eabihf/release/keyword-spotter")
    patterns = {"onnx-model-fixed": "onnx_model|run_fixed", "emx-onnx-cgen": "^(model|node)"}
    rows = [[name, str(code_bytes(program, pattern)), counts[name]] for name, pattern in patterns.items()]
    print_table("The keyword spotter on a Cortex-M4", ["", "Bytes of code", "Instructions"], rows)


def build(_: Path) -> None:
    model = f'onnx_model("{DIGITS.as_posix()}", dims(batch = 1))'
    programs = {
        "onnx-model-fixed": (
            f'onnx-model-fixed = {{ path = "{ROOT.as_posix()}/fixed" }}',
            "let mut y = [0.0; 10]; Net::new().forward(std::hint::black_box(&[0.0; 64]), &mut y);",
        ),
        "onnx-model": (
            burn() + OURS,
            "let y = Net::default().forward(burn::tensor::Tensor::zeros([1, 1, 8, 8], &Default::default()));",
        ),
    }
    rows = []
    for name, (dependencies, body) in programs.items():
        with TemporaryDirectory() as scratch:
            crate = Crate(Path(scratch, "user"), dependencies, Path(scratch, "target"))
            main = f'fn main() {{ {body} println!("{{y:?}}"); }}'
            crate.write("src/main.rs", f"#[{name.replace('-', '_')}::{model}] struct Net; {main}")
            rows.append([name, f"{crate.cargo('build', '--release').cpu_seconds:.0f}"])
    print_table("A cold release build of the digits", ["", "Seconds of CPU time"], rows)


SECTIONS = {"speed": speed, "cortex-m": cortex_m, "build": build}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument("--cache", type=Path, required=True, help="the folder to build the models in")
    options = parser.parse_args()
    models = options.cache / "fixed-sizes"
    if missing := [name for name in RECIPES if not (models / name).exists()]:
        subprocess.run([sys.executable, "-m", "fixed_sizes.models", models, *missing], stdout=sys.stderr, check=True)
    os.environ["ONNX_MODEL_SMALL"] = str(models)
    os.environ.setdefault("CARGO_TARGET_DIR", str(ROOT / "target"))
    for section in options.sections:
        SECTIONS[section](models)


if __name__ == "__main__":
    main()
