"""SmolLM2 in each precision, for us and for llama.cpp, with outputs to check."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import zoo
from onnx import TensorProto, numpy_helper

from language import llama_cpp

# The builder's precision and provider, the type of the cache, and llama.cpp's format. The builder supports halves only
# for GPUs, but its operators are the same.
PRECISIONS = {"int4": ("int4", "cpu", np.float32, "Q4_0"), "f16": ("fp16", "cuda", np.float16, "F16")}
# The outputs are checked on prose. After seven random tokens, the rounding of activations alone takes ONNX Runtime's
# last logits in int4 to a cosine of 0.94 from its own exact ones, so they could not tell right from wrong.
TEXT = "The river rises in the hills, and flows past three small towns on its way to the sea. " * 4


def in_floats(path: Path) -> onnxruntime.InferenceSession:
    """The same weights, without the halves to which ONNX Runtime rounds between some nodes."""
    model = onnx.load(path)
    for tensor in model.graph.initializer:
        if tensor.data_type == TensorProto.FLOAT16:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float32), tensor.name))
    for info in [*model.graph.input, *model.graph.output, *model.graph.value_info]:
        if info.type.tensor_type.elem_type == TensorProto.FLOAT16:
            info.type.tensor_type.elem_type = TensorProto.FLOAT
    return onnxruntime.InferenceSession(model.SerializeToString())


def write(folder: Path, precision: str) -> None:
    """Like llama.cpp, the model gives the logits of a prompt's last token alone."""
    from transformers import AutoTokenizer

    name, provider, dtype, format_name = PRECISIONS[precision]
    ids = np.array([AutoTokenizer.from_pretrained(zoo.smollm2_checkpoint()).encode(TEXT)])
    with zoo.staged(folder) as staging:
        path = staging / "model.onnx"
        zoo.build_smollm2(path, name, "-e", provider, "--extra_options", "prune_lm_head=true")
        llama_cpp.write_model(path.with_suffix(".gguf"), format_name)
        session = in_floats(path)
        names = [output.name for output in session.get_outputs()]
        for index, feed in enumerate(zoo.smollm2_feeds(path, dtype, lambda past, new: ids[:, past : past + new])):
            floats = {key: it.astype(np.float32) if it.dtype == dtype else it for key, it in feed.items()}
            outputs = [it.astype(dtype) for it in session.run(names, floats)]
            data = staging / f"test_data_set_{index}"
            zoo.write_data(data, "input", {it.name: feed[it.name] for it in session.get_inputs()})
            zoo.write_data(data, "output", dict(zip(names, outputs, strict=True)))
