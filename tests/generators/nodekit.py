"""Cases of one node, from arrays."""

import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from casekit import Case, Run
from onnx import helper, numpy_helper

MS = "com.microsoft"
ML = "ai.onnx.ml"


class Fed:
    """An input of the graph. All other operands are initializers."""

    def __init__(self, array: np.ndarray) -> None:
        self.array = array


class Arrays:
    """Random arrays that depend on a name alone."""

    def __init__(self, name: str) -> None:
        self.rng = np.random.default_rng(zlib.crc32(name.encode()))

    def floats(self, *shape: int, scale: float = 1.0) -> np.ndarray:
        return (scale * self.rng.standard_normal(shape)).astype(np.float32)

    def fed(self, *shape: int) -> Fed:
        return Fed(self.floats(*shape))

    def scales(self, *shape: int, most: float = 0.05) -> np.ndarray:
        return np.asarray(self.rng.uniform(most / 4, most, shape), np.float32)

    def codes(self, *shape: int, dtype: type = np.uint8) -> np.ndarray:
        return np.asarray(self.rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, endpoint=True), dtype)


def i32(numbers: Any) -> np.ndarray:
    return np.array(numbers, np.int32)


def node(
    name: str,
    doc: str,
    operator: str,
    operands: Sequence[Fed | np.ndarray | None],
    results: str = "float",
    *,
    opset: int = 16,
    domain_opset: int = 1,
    want: Callable[..., list[Any]] | None = None,
    **attributes: Any,
) -> Case:
    """`results` has the type of each output, or `-` for one that is dropped. ONNX Runtime is the judge, unless `want`
    gives the outputs for the operands; the reference evaluator then checks those of standard operators."""
    domain, _, operator = operator.rpartition(".")
    names = ["" if operand is None else f"x{at}" for at, operand in enumerate(operands)]
    outputs = [f"y{at}" for at in range(len(results.split()))]
    arrays = [operand.array if isinstance(operand, Fed) else operand for operand in operands]

    def edit(model: onnx.ModelProto, _: Path) -> None:
        model.opset_import.extend([helper.make_opsetid(domain, domain_opset)] * bool(domain))
        model.graph.node.append(helper.make_node(operator, names, outputs, domain=domain, **attributes))
        for label, operand in zip(names, operands, strict=True):
            if isinstance(operand, Fed):
                kind = helper.np_dtype_to_tensor_dtype(operand.array.dtype)
                model.graph.input.append(helper.make_tensor_value_info(label, kind, operand.array.shape))
            elif operand is not None:
                model.graph.initializer.append(numpy_helper.from_array(np.asarray(operand), label))

    declared = ", ".join(
        f"{kind}{'' if '(' in kind else '[]'} {label}"
        for kind, label in zip(results.split(), outputs, strict=True)
        if kind != "-"
    )
    run = Run(*(operand.array for operand in operands if isinstance(operand, Fed)), want=want and want(*arrays))
    return Case(
        name,
        doc,
        f"() => ({declared}) {{}}",
        [run],
        opset=opset,
        ir_version=10,
        edit=edit,
        skip_checker="its outputs have no rank",
        skip_runtime="its CPU provider lacks this, or needs its buffers bound" if want else "",
        skip_reference="" if want and not domain else "it is ONNX Runtime's own",
    )
