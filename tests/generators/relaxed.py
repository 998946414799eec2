"""Copies recorded cases without the declared shapes of their inputs, so that a misshapen input reaches the operators.

python relaxed.py IN_DIR OUT_DIR
"""

import shutil
import sys
from pathlib import Path

import onnx


def main(source: Path, target: Path) -> None:
    shutil.copytree(source, target, dirs_exist_ok=True, copy_function=shutil.copyfile)
    for file in target.rglob("model.onnx"):
        model = onnx.load(file, load_external_data=False)
        for port in model.graph.input:
            if port.type.HasField("tensor_type"):
                port.type.tensor_type.ClearField("shape")
        file.write_bytes(model.SerializeToString())


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
