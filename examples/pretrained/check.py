"""Runs an example beside its Python original.

python check.py MODELS_DIR NAME COMMAND…   where COMMAND… NAME -- ARGUMENTS… runs an example
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import timm
import torch
from PIL import Image
from scipy.io import wavfile
from scipy.signal import resample_poly, stft
from scipy.special import log_softmax, softmax
from tokenizers import Tokenizer
from transformers import AutoImageProcessor, AutoModel, AutoTokenizer, WhisperFeatureExtractor

MODELS, NAME, COMMAND = Path(sys.argv[1]), sys.argv[2], sys.argv[3:]
QUERY = "How do I keep bread fresh?"
SENTENCES = ["The train leaves at noon.", "Store a loaf in a paper bag.", "Bread is made of flour, water and salt."]
QUESTION = "Explain in detail how a lighthouse works."
MAX_TOKENS = 200
PHONEMES = "ðə lˈItˌhWs stˈændz ˌɑn ɐ ɹˈɑk, ænd ɡˈIdz ðə ʃˈɪps hˈOm æt nˈIt."
ROUNDS = 3
SCRATCH = tempfile.TemporaryDirectory()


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


def generate() -> None:
    for precision in "int4", "f32":
        for threads in 1, 2:
            compare_answers(precision, threads)


def compare_answers(precision: str, threads: int) -> None:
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


class Reference:
    """Sessions of ONNX Runtime, and the time in their runs."""

    def __init__(self, threads: int, *models: str) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 3
        self.sessions = [onnxruntime.InferenceSession(MODELS / model, options) for model in models]
        self.seconds = 0.0

    def run(self, session: int, outputs: list[str], feed: dict[str, np.ndarray]) -> list[np.ndarray]:
        start = time.perf_counter()
        results: list[np.ndarray] = self.sessions[session].run(outputs, feed)
        self.seconds += time.perf_counter() - start
        return results


def race(arguments: list[str], models: list[str], work: Callable[[Reference], Any]) -> tuple[Any, Any]:
    """Times first runs on both sides. Returns the example's process and what `work` gave."""
    for threads in 1, 2:
        ours, theirs = [], []
        for _ in range(ROUNDS):
            found, reference = run(NAME, *arguments, threads=threads), Reference(threads, *models)
            expected = work(reference)
            ours.append(float(found.stderr.splitlines()[-1].split()[0]))
            theirs.append(reference.seconds)
        own, other = statistics.median(ours), statistics.median(theirs)
        print(f"{NAME} on {threads} thread(s): {own:.3f} s, in ONNX Runtime {other:.3f} s: {own / other:.2f}")
    return found, expected


def reference_transcript(features: np.ndarray, width: int, whisper: Reference) -> list[int]:
    tokenizer = Tokenizer.from_file(str(MODELS / "whisper/tokenizer.json"))
    specials = "startoftranscript", "en", "transcribe", "notimestamps", "endoftext"
    *prompt, end = (tokenizer.get_vocab()[f"<|{name}|>"] for name in specials)
    (heard,) = whisper.run(0, ["last_hidden_state"], {"input_features": features})
    slots = [arg.name for arg in whisper.sessions[1].get_inputs() if arg.name.startswith("past_key_values.")]
    outputs = ["logits", *(slot.replace("past_key_values", "present") for slot in slots)]
    cache = dict.fromkeys(slots, np.zeros((1, 6, 0, 64), np.float32))
    beams, totals = np.array([prompt]), np.zeros(1, np.float32)
    ended: list[tuple[float, list[int]]] = []
    while len(ended) < width:
        is_later = beams.shape[1] > len(prompt)
        feed = {
            "input_ids": beams[:, -1:] if is_later else beams,
            "encoder_hidden_states": heard.repeat(len(beams), 0),
            "use_cache_branch": np.array([is_later]),
        }
        logits, *presents = whisper.run(1, outputs, feed | cache)
        cache |= {slot: present for slot, present in zip(slots, presents, strict=True) if present.size}
        scores = totals[:, None] + log_softmax(logits[:, -1, : end + 1], 1)
        rows, tokens = np.unravel_index(np.argsort(-scores, None)[: 2 * width], scores.shape)
        kept = np.flatnonzero(tokens != end)[:width]
        for row in rows[: kept[-1]][tokens[: kept[-1]] == end]:
            ended.append((scores[row, end] / (beams.shape[1] + 1 - len(prompt)), beams[row, len(prompt) :].tolist()))
        rows, tokens = rows[kept], tokens[kept]
        beams, totals = np.column_stack([beams[rows], tokens]), scores[rows, tokens]
        cache = {slot: past[rows] for slot, past in cache.items()}
    return max(ended)[1]


def transcribe() -> None:
    """On the WAV file in $RECORDING, of one channel and up to thirty seconds, or else on what `speak` says."""
    recording = os.environ.get("RECORDING", f"{SCRATCH.name}/said.wav")
    if "RECORDING" not in os.environ:
        run("speak", PHONEMES, recording)
    rate, samples = wavfile.read(recording)
    samples = resample_poly(samples / (2**15 if samples.dtype == np.int16 else 1), 16_000, rate)
    features = WhisperFeatureExtractor()(samples, sampling_rate=16_000, return_tensors="np").input_features
    models = ["whisper/onnx/encoder_model.onnx", "whisper/onnx/decoder_model_merged.onnx"]
    for width in 1, 5:
        found, expected = race([recording, str(width)], models, partial(reference_transcript, features, width))
        assert json.loads(found.stderr.splitlines()[-2]) == expected, "the tokens differ"
        print(f"{width} beam(s), the same {len(expected)} tokens: {found.stdout}", end="")


def speak() -> None:
    vocabulary = json.loads((MODELS / "kokoro/tokenizer.json").read_bytes())["model"]["vocab"]
    styles = np.fromfile(MODELS / "kokoro/voices/af_heart.bin", np.float32).reshape(-1, 1, 256)
    tokens = [0, *(vocabulary[phoneme] for phoneme in PHONEMES), 0]
    feed = {"input_ids": np.array([tokens]), "style": styles[len(PHONEMES)], "speed": np.ones(1, np.float32)}
    path = f"{SCRATCH.name}/said.wav"
    _, (expected,) = race([PHONEMES, path], ["kokoro/onnx/model.onnx"], lambda it: it.run(0, ["waveform"], feed))
    # The voice's phase is a running sum, which drifts with rounding, so only the spectra can agree.
    ours, theirs = (np.abs(stft(wave, nperseg=1024)[2]).ravel() for wave in (wavfile.read(path)[1], expected[0]))
    cosine = ours @ theirs / np.linalg.norm(ours) / np.linalg.norm(theirs)
    print(f"{expected.size} samples; the spectra have a cosine of {cosine:.5f}")
    assert cosine > 0.99, "the sound differs"


def detect() -> None:
    """On the photo in $PHOTO, or else on one of scikit-learn's."""
    path = os.environ.get("PHOTO", str(resources.files("sklearn.datasets.images") / "china.jpg"))
    photo = Image.open(path).convert("RGB")
    (pixels,) = AutoImageProcessor.from_pretrained("facebook/detr-resnet-50")(photo).pixel_values
    feed = {"pixel_values": np.asarray(pixels)[None]}
    arguments, outputs = [path, f"{SCRATCH.name}/boxes.png"], ["logits", "pred_boxes"]
    found, (logits, boxes) = race(arguments, ["detr/model.onnx"], lambda it: it.run(0, outputs, feed))
    centres, sizes = np.split(boxes[0, softmax(logits[0], 1)[:, :-1].max(1) >= 0.9], 2, 1)
    expected = np.hstack([centres - sizes / 2, centres + sizes / 2]) * (photo.size * 2)
    corners = np.array([json.loads(box) for box in re.findall(r"\[.*\]", found.stdout)])
    assert len(corners) == len(expected) > 0, "the number of objects differs"
    # The two sides decode and scale the photo with different libraries.
    furthest = np.abs(corners - expected).max()
    print(f"{found.stdout}The same {len(corners)} boxes, within {furthest:.1f} pixels")
    assert furthest <= max(photo.size) / 100, "the boxes differ"


if __name__ == "__main__":
    with torch.no_grad():
        {check.__name__: check for check in (classify, rank, generate, transcribe, speak, detect)}[NAME]()
