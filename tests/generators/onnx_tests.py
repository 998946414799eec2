"""Writes the operator tests of the installed `onnx` package as recorded cases: onnx_tests.py OUT_DIR"""

import sys
import warnings
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import Message
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests


def message(info: onnx.ValueInfoProto, value: Any) -> Message:
    if isinstance(value, Message):
        return value
    kinds = {"sequence_type": numpy_helper.from_list, "optional_type": numpy_helper.from_optional}
    return kinds.get(info.type.WhichOneof("value"), numpy_helper.from_array)(value, info.name)


def main(root: Path) -> None:
    with warnings.catch_warnings(action="ignore"):
        cases = load_model_tests(kind="node")
    for case in cases:
        for index, (inputs, outputs) in enumerate(case.data_sets):
            folder = root / case.name / f"test_data_set_{index}"
            folder.mkdir(parents=True, exist_ok=True)
            graph = case.model.graph
            for kind, infos, values in ("input", graph.input, inputs), ("output", graph.output, outputs):
                for position, (info, value) in enumerate(zip(infos, values, strict=False)):
                    (folder / f"{kind}_{position}.pb").write_bytes(message(info, value).SerializeToString())
        onnx.save(case.model, root / case.name / "model.onnx")
    (root / "RELEASE").write_text(onnx.__version__)
    print(f"{len(cases)} cases of onnx {onnx.__version__}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
