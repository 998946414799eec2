"""Runs each example beside its Python original.

python check.py MODELS_DIR COMMAND…   where COMMAND… NAME -- ARGUMENTS… runs an example
"""

import json
import os
import statistics
import subprocess
import sys
import time
from importlib import resources
from pathlib import Path

import numpy as np
import onnxruntime
import timm
import torch
from PIL import Image
from tokenizers import Tokenizer
from transformers import AutoModel, AutoTokenizer

MODELS, COMMAND = Path(sys.argv[1]), sys.argv[2:]
QUERY = "How do I keep bread fresh?"
SENTENCES = ["The train leaves at noon.", "Store a loaf in a paper bag.", "Bread is made of flour, water and salt."]
QUESTION = "Explain in detail how a lighthouse works."
MAX_TOKENS = 200
ROUNDS = 3


def run(name: str, *arguments: str, threads: int = 0) -> subprocess.CompletedProcess[str]:
    variables = os.environ | {"RAYON_NUM_THREADS": str(threads)}
    result = subprocess.run([*COMMAND, name, "--", *arguments], env=variables, capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    return result


def compare_scores(output: str, expected: dict[str, float], tolerance: float) -> None:
    """Each line of the output is a score and its label, best first."""
    found = {label: float(score) for score, label in (line.split(" ", 1) for line in output.splitlines())}
    for label, score in found.items():
        print(f"{score:7.4f}, in PyTorch {expected[label]:7.4f}  {label}")
    assert next(iter(found)) == max(expected, key=expected.__getitem__), "the best differs"
    assert all(abs(score - expected[label]) <= tolerance for label, score in found.items()), "the scores differ"


def classify() -> None:
    photo = str(resources.files("sklearn.datasets.images") / "flower.jpg")
    model = timm.create_model("resnet50.a1_in1k", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    probabilities = model(transform(Image.open(photo))[None]).softmax(1)[0].tolist()
    expected = dict(zip(timm.data.ImageNetInfo().label_descriptions(), probabilities, strict=True))
    # The two sides decode and scale the photo with different libraries.
    compare_scores(run("classify", photo).stdout, expected, 0.05)


def rank() -> None:
    name = "sentence-transformers/all-MiniLM-L6-v2"
    batch = AutoTokenizer.from_pretrained(name)([QUERY, *SENTENCES], padding=True, return_tensors="pt")
    sums = (AutoModel.from_pretrained(name)(**batch).last_hidden_state * batch["attention_mask"][..., None]).sum(1)
    expected = dict(zip(SENTENCES, torch.cosine_similarity(sums[:1], sums[1:]).tolist(), strict=True))
    compare_scores(run("rank", QUERY, *SENTENCES).stdout, expected, 1e-3)


def reference_answer(model: Path, threads: int) -> tuple[list[int], float]:
    """ONNX Runtime's greedy tokens, and how many it gives a second. The cache never passes through NumPy."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session, wrap = onnxruntime.InferenceSession(model, options), onnxruntime.OrtValue.ortvalue_from_numpy
    slots = [arg.name for arg in session.get_inputs() if arg.name.startswith("past_key_values.")]
    outputs = ["logits", *(slot.replace("past_key_values", "present") for slot in slots)]
    cache, length = [wrap(np.zeros((1, 3, 0, 64), np.float32)) for _ in slots], 0

    def next_after(new: list[int]) -> int:
        nonlocal cache, length
        length += len(new)
        feed = {"input_ids": wrap(np.array([new])), "attention_mask": wrap(np.ones((1, length), np.int64))}
        logits, *cache = session.run_with_ort_values(outputs, feed | dict(zip(slots, cache, strict=True)))
        return int(logits.numpy()[0, -1].argmax())

    tokenizer = Tokenizer.from_file(str(MODELS / "smollm2_int4/tokenizer.json"))
    prompt = tokenizer.encode(f"<|im_start|>user\n{QUESTION}<|im_end|>\n<|im_start|>assistant\n").ids
    tokens: list[int] = []
    token, start = next_after(prompt), time.perf_counter()
    while len(tokens) < MAX_TOKENS and token != tokenizer.token_to_id("<|im_end|>"):
        tokens.append(token)
        token = next_after([token])
    return tokens, len(tokens) / (time.perf_counter() - start)


def generate(precision: str, threads: int) -> None:
    ours, theirs = [], []
    for _ in range(ROUNDS):
        *_, listed, rate = run("generate", precision, QUESTION, threads=threads).stderr.splitlines()
        expected, their_rate = reference_answer(MODELS / f"smollm2_{precision}/model.onnx", threads)
        ours.append(float(rate.split()[0]))
        theirs.append(their_rate)
    tokens = json.loads(listed)
    # Both round the activations of the int4 model, each in its own way, so there the answers may part.
    assert precision == "int4" or tokens == expected, "the tokens differ"
    shared = next((at for at, (a, b) in enumerate(zip(tokens, expected, strict=False)) if a != b), len(tokens))
    rates = f"{statistics.median(ours):.0f} a second, in ONNX Runtime {statistics.median(theirs):.0f}"
    print(f"{precision} on {threads} thread(s): {len(tokens)} tokens, the first {shared} the same; {rates}")


if __name__ == "__main__":
    with torch.no_grad():
        classify()
        rank()
    for precision in "int4", "f32":
        for threads in 1, 2:
            generate(precision, threads)
