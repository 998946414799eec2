"""Writes models that are spelled as few writers do, and one whose text tries to become code.

python spellings.py OUT_DIR
"""

import struct
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper

COUNT = 100
VARINT, FIXED64, BYTES, FIXED32 = 0, 1, 2, 5
# The tag of each type's `*_data` field, and how one element is written there.
FIELDS = {
    TensorProto.FLOAT: (4, FIXED32),
    TensorProto.INT8: (5, VARINT),
    TensorProto.INT64: (7, VARINT),
    TensorProto.DOUBLE: (10, FIXED64),
    TensorProto.UINT32: (11, VARINT),
}
ATTACK = '"]; */ \n\n```\npanic!("a doctest");\n```\n\n    panic!();\n | <script> [link] `{0}` \u202e \\'


def varint(number: int) -> bytes:
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(tag: int, wire_type: int, payload: bytes) -> bytes:
    return varint(tag << 3 | wire_type) + (varint(len(payload)) if wire_type == BYTES else b"") + payload


UNKNOWN = field(900, VARINT, varint(7)) + field(901, BYTES, b"future") + field(902, FIXED64, bytes(8))


def tensor(name: str, data_type: int, spelling: str) -> bytes:
    """The numbers from 0 on, negated where the type has a sign."""
    tag, wire_type = FIELDS[data_type]
    numbers = [at if data_type == TensorProto.UINT32 else -at for at in range(COUNT)]
    float_format = {FIXED32: "<f", FIXED64: "<d"}.get(wire_type)
    elements = [struct.pack(float_format, number) if float_format else varint(number) for number in numbers]
    data = {
        "packed": [field(tag, BYTES, b"".join(elements))],
        "unpacked": [field(tag, wire_type, element) for element in elements],
        "pieces": [
            field(tag, BYTES, b"".join(elements[:30])),
            field(tag, wire_type, elements[30]) + UNKNOWN,
            field(tag, BYTES, b"".join(elements[31:])),
        ],
    }[spelling]
    return TensorProto(name=name, data_type=data_type, dims=[COUNT]).SerializeToString() + b"".join(data)


def spelled(spelling: str) -> bytes:
    """Adds a constant of each type to `x`. The nodes come last first, and each message has unknown fields."""
    names = [f"w{data_type}" for data_type in FIELDS]
    nodes = [helper.make_node("Sum", ["x", *(f"{name}.f32" for name in names)], ["y"])]
    nodes += [helper.make_node("Cast", [name], [f"{name}.f32"], to=TensorProto.FLOAT) for name in names]
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [COUNT]) for name in "xy")
    graph = helper.make_graph([], "main", [x], [y]).SerializeToString() + UNKNOWN
    graph += b"".join(field(1, BYTES, node.SerializeToString() + UNKNOWN) for node in nodes)
    graph += b"".join(field(5, BYTES, tensor(f"w{data_type}", data_type, spelling)) for data_type in FIELDS)
    head = onnx.ModelProto(ir_version=8, opset_import=[helper.make_opsetid("", 17)])
    return head.SerializeToString() + UNKNOWN + field(7, BYTES, graph)


def hostile() -> onnx.ModelProto:
    names = [ATTACK, "self", "fn", "9", "a.b", "a/b", "模型"]
    inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [ATTACK], ATTACK) for name in names]
    output = helper.make_tensor_value_info(f"y{ATTACK}", TensorProto.FLOAT, [ATTACK])
    weight = helper.make_tensor(f"w{ATTACK}", TensorProto.FLOAT, [2], [10, 20])
    node = helper.make_node("Sum", [*names, weight.name], [output.name], name=ATTACK, doc_string=ATTACK)
    graph = helper.make_graph([node], ATTACK, inputs, [output], [weight], doc_string=ATTACK)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)], doc_string=ATTACK)
    model.metadata_props.add(key=ATTACK, value=ATTACK)
    return model


def main(folder: Path) -> None:
    (folder / "spellings").mkdir(exist_ok=True)
    for spelling in ["packed", "unpacked", "pieces"]:
        model = spelled(spelling)
        (y,) = onnxruntime.InferenceSession(model).run(None, {"x": np.ones(COUNT, np.float32)})
        assert list(y) == [1 - 3 * at for at in range(COUNT)]
        (folder / "spellings" / f"{spelling}.onnx").write_bytes(model)
    onnx.save(hostile(), folder / "hostile_text.onnx")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
