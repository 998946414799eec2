"""Cases for the operators of the oldest and the newest opsets, and for files that bend the format."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from casekit import Case, Run, main
from nodekit import Arrays, Fed, node
from onnx import helper, numpy_helper

NOT_IN_RUNTIME = {"opset": 29, "ir_version": 14, "skip_runtime": "it lacks the opset"}


def oldest() -> Iterator[Case]:
    a = Arrays("oldest")
    image = a.fed(2, 3, 5, 6)
    for name, more, attributes in [
        ("Affine", [], {"alpha": 2.0, "beta": -1.0}),
        ("Crop", [], {"border": [1, 2, 3, 0]}),
        ("Crop to size", [], {"border": [1, 2, 0, 0], "scale": [2, 4]}),
        ("DynamicSlice", [np.array([1, -4]), np.array([3, 99]), np.array([1, 3])], {}),
        ("ImageScaler", [], {"scale": 0.5, "bias": [1.0, 2.0, 3.0]}),
        ("LayerNormalization", [a.floats(6)], {"axes": [-1]}),
        ("MeanVarianceNormalization", [], {}),
        ("MeanVarianceNormalization across", [], {"across_channels": 1}),
        ("MeanVarianceNormalization of mean", [], {"normalize_variance": 0}),
        ("ParametricSoftplus", [], {"alpha": 2.0, "beta": 0.5}),
        ("Scale", [], {"scale": 3.0}),
        ("ScaledTanh", [], {"alpha": 2.0, "beta": 0.5}),
        ("ThresholdedRelu", [], {"alpha": 0.5}),
    ]:
        label, doc = name.lower().replace(" ", "_"), "ONNX Runtime runs it in opset 7."
        yield node(f"old_{label}", doc, name.split()[0], [image, *more], opset=7, **attributes)


def newest() -> Iterator[Case]:
    """ONNX's own tests cover these in breadth, but most are too small to leave the host."""
    a, doc = Arrays("newest"), "On tensors that do not stay on the host."
    tiny = Fed(a.floats(90) * np.logspace(-20, 0, 90, dtype=np.float32))
    yield node("expm1", doc, "Expm1", [tiny], opset=29, want=lambda x: [np.expm1(x)])
    yield node("log1p", doc, "Log1p", [Fed(np.abs(tiny.array))], opset=29, want=lambda x: [np.log1p(x)])
    steep = a.floats(4, 23, scale=100)
    steep[1, :3], steep[2, 5:7] = -np.inf, np.inf
    accumulated = np.logaddexp.accumulate
    yield node(
        "log_cum_sum_exp", doc, "LogCumSumExp", [Fed(steep)], opset=29, axis=1, want=lambda x: [accumulated(x, 1)]
    )
    pair = [a.fed(9, 8), a.fed(9, 8)]
    yield node("swiglu", doc, "SwiGLU", pair, opset=28, alpha=2.0, want=lambda g, x: [g / (1 + np.exp(-2 * g)) * x])
    yield node("mod_of_floats", doc, "Mod", pair, opset=28, want=lambda x, y: [np.mod(x, y)])
    shifted = [Fed(a.codes(90, dtype=np.int16)), Fed(np.arange(-5, 25, dtype=np.int16).repeat(3))]
    for direction, shift in ("LEFT", np.left_shift), ("RIGHT", np.right_shift):
        name = f"signed_shift_{direction.lower()}"
        yield node(
            name, doc, "BitShift", shifted, "int16", opset=28, direction=direction, want=lambda *x, f=shift: [f(*x)]
        )
    yield node(
        "gemm_of_a_stack",
        doc,
        "Gemm",
        [a.fed(3, 8, 5), a.floats(9, 8), a.floats(9)],
        opset=29,
        want=lambda x, w, c: [0.5 * x.swapaxes(1, 2) @ w.T + 2 * c],
        transA=1,
        transB=1,
        alpha=0.5,
        beta=2.0,
    )
    yield node(
        "grouped_mat_mul",
        doc,
        "GroupedMatMul",
        [a.fed(9, 8), a.floats(5, 8, 12), Fed(a.rng.integers(0, 4, (9, 2))), a.floats(5, 12)],
        opset=29,
        want=lambda x, w, groups, bias: [np.einsum("mk,mskn->msn", x, w[groups]) + bias[groups]],
    )

    def means(x: np.ndarray, rows: np.ndarray, updates: np.ndarray) -> list:
        totals, counts = x.astype(object), np.bincount(rows[:, 0], minlength=len(x))[:, None].astype(object) + 1
        np.add.at(totals, rows[:, 0], updates.astype(object))
        return [totals / counts if x.dtype.kind == "f" else totals // counts]

    rows = Fed(a.rng.integers(0, 8, (20, 1)))
    for kind, make in ("float", a.floats), ("int32", lambda *shape: a.codes(*shape, dtype=np.int32)):
        operands = [Fed(make(9, 8)), rows, Fed(make(20, 8))]
        yield node(f"scatter_mean_of_{kind}", doc, "ScatterND", operands, kind, opset=29, reduction="mean", want=means)
    yield Case(
        "pack_and_unpack",
        "Groups of three digits take seven bits, and so cross the words.",
        """(uint8[40,3] x) => (uint8[40,3] y) <int64 count = {40}> {
            words = Pack<axis = 0, radix = 5, group_size = 3, output_type = 12>(x)
            y = Unpack<axis = 0, radix = 5, group_size = 3>(words, count)
        }""",
        [Run(a.codes(40, 3) % 5, want=lambda x: [x])],
        **NOT_IN_RUNTIME,
    )
    blocks = np.concatenate([a.scales(6, 1).astype(np.float16).view(np.uint8), a.codes(6, 32)], 1)
    yield node(
        "dequantize_packed",
        doc,
        "DequantizePacked",
        [blocks.ravel()],
        opset=29,
        want=lambda _: [
            (blocks[:, :2].copy().view(np.float16).astype(float) * blocks[:, 2:].view(np.int8)).reshape(3, 64)
        ],
        format="gguf:q8_0",
        shape=[3, 64],
    )
    sixes = np.resize([0.125, -7.5, 1.25, 0, 3.5], 71)

    def as_varints(model: onnx.ModelProto, _: Path) -> None:
        six_bits = helper.tensor_dtype_to_np_dtype(onnx.TensorProto.FLOAT6E2M3)
        listed = onnx.TensorProto(
            name="listed", data_type=27, dims=[71], int32_data=sixes.astype(six_bits).view(np.uint8)
        )
        model.graph.initializer.extend([listed, numpy_helper.from_array(sixes.astype(six_bits), "raw")])

    yield Case(
        "weights_of_six_bits",
        "Raw data has four in three bytes, and a list has one in each entry.",
        "() => (float[71] y, float[71] z) { y = Cast<to = 1>(listed)  z = Cast<to = 1>(raw) }",
        [Run(want=[sixes] * 2)],
        edit=as_varints,
        **NOT_IN_RUNTIME,
    )


def bent() -> Iterator[Case]:
    graph = "(float[2,9] x) => (float[2,8] y) <float[9,8] weight> { y = MatMul(x, weight) }"
    skips = {"skip_checker": "it is not quite ONNX", "skip_reference": "it is not quite ONNX"}

    def twice(model: onnx.ModelProto, _: Path) -> None:
        model.graph.initializer.append(numpy_helper.from_array(np.ones((3, 8), np.float32), "weight"))

    def noted(model: onnx.ModelProto, _: Path) -> None:
        model.graph.node[0].attribute.append(helper.make_attribute("__origin", [onnx.TypeProto()]))

    def latin_1(model: onnx.ModelProto, _: Path) -> None:
        model.metadata_props.add(key="author", value="weight")
        model.graph.node[0].name = "weight"
        model.ParseFromString(model.SerializeToString().replace(b"weight", "café à".encode("latin-1")))

    def without_length(model: onnx.ModelProto, folder: Path) -> None:
        weight = model.graph.initializer[0]
        (folder / "weights.bin").write_bytes(weight.raw_data)
        onnx.external_data_helper.set_external_data(weight, "weights.bin", 0, 0)
        weight.ClearField("raw_data")

    # ONNX Runtime says so for all sizes, but from 128 bytes on it takes the first.
    yield Case("initializer_twice", "The last one counts.", graph.replace("9", "3"), edit=twice, **skips)
    yield Case("attribute_of_a_tool", "Two underscores start a name that is not ONNX's.", graph, edit=noted, **skips)
    yield Case("names_in_latin_1", "Names and metadata need not be UTF-8.", graph, edit=latin_1, **skips)
    yield Case("external_length_of_zero", "It stands for the tensor's own.", graph, edit=without_length, **skips)


if __name__ == "__main__":
    main(oldest, newest, bent)
