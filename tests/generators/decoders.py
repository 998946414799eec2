"""Builds small random language models with onnxruntime-genai, and records a prompt and 20 steps of each.

    python decoders.py OUT_DIR [FAMILY…]

Each data set is one step. The first also has the state, which is all zeros.
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnxruntime
import torch
import transformers
from onnx import numpy_helper, save_tensor
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, models

PROMPT, STEPS, WINDOW, WORDS = 7, 20, 5, 128
SIZES = {
    "vocab_size": WORDS,
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "max_position_embeddings": 64,
    "initializer_range": 0.1,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
HEAD = {"head_dim": 32}
SLIDING = {"sliding_window": WINDOW, "layer_types": ["sliding_attention", "full_attention"]}
CONVOLVING = {"layer_types": ["conv", "full_attention"]}
LINEAR = {
    "layer_types": ["linear_attention", "full_attention"],
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 16,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "rope_parameters": {
        "rope_type": "default",
        "rope_theta": 1e4,
        "partial_rotary_factor": 0.5,
        "mrope_section": [3, 3, 2],
        "mrope_interleaved": True,
    },
}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
VISION = {"depth": 1, "hidden_size": 32, "intermediate_size": 32, "num_heads": 2, "out_hidden_size": 64}
FAMILIES: dict[str, tuple[str, dict[str, Any]]] = {
    "gemma2": ("Gemma2ForCausalLM", SIZES | HEAD | SLIDING),
    "phi": ("PhiForCausalLM", SIZES | {"num_key_value_heads": 2, "num_attention_heads": 2}),
    "phi3": ("Phi3ForCausalLM", SIZES | {"original_max_position_embeddings": 64}),
    "qwen3": ("Qwen3ForCausalLM", SIZES | HEAD),
    "qwen3_5": ("Qwen3_5ForConditionalGeneration", {"text_config": SIZES | HEAD | LINEAR, "vision_config": VISION}),
    "qwen3_5_moe": (
        "Qwen3_5MoeForConditionalGeneration",
        {
            "text_config": SIZES | HEAD | LINEAR | EXPERTS | {"shared_expert_intermediate_size": 32},
            "vision_config": VISION,
        },
    ),
    "lfm2": ("Lfm2ForCausalLM", SIZES | CONVOLVING | {"block_auto_adjust_ff_dim": False}),
    "lfm2_moe": ("Lfm2MoeForCausalLM", SIZES | CONVOLVING | EXPERTS | {"num_dense_layers": 1}),
    "mistral": ("MistralForCausalLM", SIZES | HEAD | {"sliding_window": WINDOW}),
    "gpt_oss": ("GptOssForCausalLM", SIZES | HEAD | SLIDING | {"num_local_experts": 4, "num_experts_per_tok": 2}),
}


def add_mxfp4_experts(file: Path) -> None:
    """The builder quantises gpt-oss's experts from the form in which they are published."""
    tensors = load_file(file)
    for name in [name for name in tensors if name.endswith(("experts.gate_up_proj", "experts.down_proj"))]:
        experts, inputs, outputs = tensors[name].shape
        tensors[f"{name}_blocks"] = torch.randint(256, (experts, outputs, inputs // 32, 16), dtype=torch.uint8)
        tensors[f"{name}_scales"] = torch.randint(121, 123, (experts, outputs, inputs // 32), dtype=torch.uint8)
    save_file(tensors, file, {"format": "pt"})


def build(family: str, precision: str, folder: Path) -> None:
    architecture, settings = FAMILIES[family]
    kind = getattr(transformers, architecture)
    torch.manual_seed(0)
    with TemporaryDirectory() as source:
        kind(kind.config_class(**settings)).save_pretrained(source)
        if family == "gpt_oss":
            add_mxfp4_experts(Path(source, "model.safetensors"))
        words = Tokenizer(models.WordLevel({str(word): word for word in range(WORDS)}, "0"))
        transformers.PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(source)
        builder = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-p", precision, "-e", "cpu"]
        places = ["-i", source, "-o", str(folder), "-c", f"{source}/cache"]
        options = ["--extra_options", "hf_token=false", "exclude_embeds=false"]
        built = subprocess.run([*builder, *places, *options], capture_output=True, text=True, check=False)
        if built.returncode:
            sys.exit(f"{family}, {precision}: {built.stderr[-1500:]}")


def record(folder: Path) -> None:
    session, rng = onnxruntime.InferenceSession(folder / "model.onnx"), np.random.default_rng(0)
    ports, outputs = session.get_inputs(), [port.name for port in session.get_outputs()]
    sizes = {"batch_size": 1, "past_sequence_length": 0, "past_sliding_length": WINDOW + 2, "kv_cache_dim": 32}
    pasts = [port for port in ports if port.name.startswith("past")]
    state = {port.name: np.zeros([sizes.get(size, size) for size in port.shape], np.float32) for port in pasts}
    for step, end in enumerate(range(PROMPT, PROMPT + STEPS + 1)):
        positions = np.arange(end - 1 if step else 0, end)[None]
        feed = {"input_ids": rng.integers(0, WORDS, positions.shape), "attention_mask": np.ones((1, end), np.int64)}
        for port in ports:
            if port.name == "position_ids":
                feed[port.name] = positions if len(port.shape) == 2 else np.stack([positions] * 3)
        results = dict(zip(outputs, session.run(None, feed | state), strict=True))
        data = folder / f"test_data_set_{step}"
        data.mkdir(exist_ok=True)
        for position, (name, array) in enumerate((feed if step else feed | state).items()):
            save_tensor(numpy_helper.from_array(array, name), data / f"input_{position}.pb")
        save_tensor(numpy_helper.from_array(results["logits"], "logits"), data / "output_0.pb")
        state = {name: results["present" + name[name.index(".") :]] for name in state}


if __name__ == "__main__":
    for family in sys.argv[2:] or FAMILIES:
        for precision in "fp32", "int4":
            folder = Path(sys.argv[1], f"{family}_{precision}")
            build(family, precision, folder)
            record(folder)
