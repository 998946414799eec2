"""llama.cpp's `llama-bench`, on a file of SmolLM2's weights that is good for timing alone: it has no tokenizer, and the
rows of queries and keys are not in llama.cpp's order."""

import json
import subprocess
from pathlib import Path

import zoo

PROGRAM = "llama-bench"


def write_model(path: Path, format_name: str) -> None:
    import gguf
    from safetensors.torch import load_file

    source = zoo.smollm2_checkpoint()
    config = json.loads((source / "config.json").read_text())
    writer, layers = gguf.GGUFWriter(path, "llama"), config["num_hidden_layers"]
    writer.add_block_count(layers)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    for name, tensor in load_file(source / "model.safetensors").items():
        kind = gguf.GGMLQuantizationType[format_name if tensor.ndim == 2 else "F32"]
        own_name = names.get_name(name, try_suffixes=[".weight"])
        writer.add_tensor(own_name, gguf.quantize(tensor.float().numpy(), kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def seconds(model: Path, threads: int, flash_attention: bool, context: int, count: int, steps: int) -> float:
    """llama-bench warms up by itself."""
    prompt, generated = (count, 0) if steps == 1 else (0, steps)
    numbers = {"-t": threads, "-d": context, "-p": prompt, "-n": generated, "-fa": int(flash_attention), "-r": 1}
    options = [str(part) for pair in numbers.items() for part in pair]
    output = subprocess.run([PROGRAM, "-m", model, "-o", "json", *options], capture_output=True, check=True).stdout
    (test,) = json.loads(output)
    return test["avg_ns"] / 1e9
