"""Each task gives rows of a table: a name, and a figure for each precision."""

import re
import subprocess
from collections.abc import Iterator
from difflib import SequenceMatcher
from pathlib import Path
from pydoc_data.topics import topics
from tempfile import TemporaryDirectory

import numpy as np
import zoo

from quality.runner import PRECISIONS, Runner

Rows = Iterator[list[str]]
PHOTOS = ["astronaut", "chelsea", "coffee", "rocket"]
CONTEXT, CONTEXTS = 512, 8


def sentences() -> list[str]:
    """Plain ones from Python's reference manual."""
    text = " ".join(" ".join(topics.values()).split())
    return list(dict.fromkeys(re.findall(r"(?<=\. )[A-Z][a-z ,]{50,140}\.", text)))


def ranking(runner: Runner) -> Rows:
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    tokens = tokenizer(sentences()[:300], padding=True, return_tensors="np")
    feed = {name: tokens[name] for name in ("input_ids", "attention_mask", "token_type_ids")}
    neighbours = []
    for hidden in runner.under_each("minilm", feed):
        means = (hidden * feed["attention_mask"][..., None]).sum(1)
        means /= np.linalg.norm(means, axis=1, keepdims=True)
        neighbours.append(np.argsort(-means @ means.T)[:, 1:11])
    shares = [np.mean([np.isin(a, b) for a, b in zip(it, neighbours[0], strict=True)]) for it in neighbours]
    yield [f"MiniLM: the same ten nearest of {len(means)} sentences", *(f"{share:.1%}" for share in shares)]


def classes(runner: Runner) -> Rows:
    from PIL import Image
    from skimage import data
    from sklearn.datasets import load_sample_images

    random = np.random.default_rng(0)
    crops = []
    for photo in [*(getattr(data, name)() for name in PHOTOS), *load_sample_images().images]:
        for _ in range(16):
            side = int(min(photo.shape[:2]) * random.uniform(0.6, 1))
            top, left = (random.integers(size - side + 1) for size in photo.shape[:2])
            crops.append(np.asarray(Image.fromarray(photo[top : top + side, left : left + side]).resize((224, 224))))
    pixels = np.stack(crops) / 255
    imagenet = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    for title, name, images in ("ResNet-50", "resnet50", imagenet), ("ViT", "vit_base", 2 * pixels - 1):
        feed = {"image": images.transpose(0, 3, 1, 2).astype(np.float32)}
        best = [logits.argmax(1) for logits in runner.under_each(name, feed)]
        shares = (f"{np.mean(it == best[0]):.1%}" for it in best)
        yield [f"{title}: the same top class of {len(crops)} crops of photos", *shares]


def spoken(text: str) -> np.ndarray:
    from scipy.io import wavfile
    from scipy.signal import resample_poly

    with TemporaryDirectory() as scratch:
        subprocess.run(["espeak-ng", "-s", "150", "-w", f"{scratch}/said.wav", text], check=True)
        rate, samples = wavfile.read(f"{scratch}/said.wav")
    return resample_poly(samples / 2**15, 16_000, rate)


def words(runner: Runner) -> Rows:
    """The encoder is ours, and the decoder PyTorch's."""
    import torch
    from transformers import WhisperForConditionalGeneration, WhisperProcessor
    from transformers.modeling_outputs import BaseModelOutput

    processor = WhisperProcessor.from_pretrained("openai/whisper-tiny")
    model = WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
    heard: list[list[str]] = [[] for _ in PRECISIONS]
    for start in range(0, 24, 3):
        sound = spoken(" ".join(sentences()[start : start + 3]))
        mel = processor(sound, sampling_rate=16_000, return_tensors="np").input_features
        for own, hidden in zip(heard, runner.under_each("whisper_encoder", {"mel": mel}), strict=True):
            encoded = BaseModelOutput(last_hidden_state=torch.from_numpy(hidden))
            tokens = model.generate(encoder_outputs=encoded, language="en", max_new_tokens=100)
            own += re.findall(r"\w+", processor.batch_decode(tokens, skip_special_tokens=True)[0].lower())
    shares = (f"{SequenceMatcher(None, heard[0], own, autojunk=False).ratio():.1%}" for own in heard)
    yield [f"Whisper tiny: the same of {len(heard[0])} words that eSpeak reads", *shares]


def perplexity_of(logits: np.ndarray, ids: np.ndarray) -> float:
    from scipy.special import log_softmax

    chances = np.take_along_axis(log_softmax(logits[:, :-1], axis=-1), ids[:, 1:, None], axis=-1)
    return float(np.exp(-chances.mean(dtype=float)))


def logits_in_q4_0(ids: np.ndarray) -> np.ndarray:
    """PyTorch's, with weights that llama.cpp's own package has rounded. Like `llama-quantize`, it keeps the embedding
    of this model in Q8_0. Activations stay floats, where llama.cpp rounds them."""
    import gguf
    import torch
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(zoo.smollm2_checkpoint(), dtype=torch.float32)
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if weight.ndim == 2:
                kind = gguf.GGMLQuantizationType["Q8_0" if "embed" in name else "Q4_0"]
                weight.copy_(torch.from_numpy(gguf.dequantize(gguf.quantize(weight.numpy(), kind), kind)))
        return model(torch.from_numpy(ids)).logits.numpy()


def perplexity(runner: Runner) -> Rows:
    from transformers import AutoTokenizer

    folder = runner.models.with_name("language") / "smollm2_f32"
    if not folder.exists():
        with zoo.staged(folder) as staging:
            zoo.build_smollm2(Path(staging, "model.onnx"), "fp32")
    tokens = AutoTokenizer.from_pretrained(zoo.smollm2_checkpoint()).encode(" ".join(sentences()))
    ids = np.reshape(tokens[: CONTEXTS * CONTEXT], (CONTEXTS, CONTEXT))
    feed = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
    feed |= {f"past.{slot}": np.zeros((CONTEXTS, 3, 0, 64), np.float32) for slot in range(60)}
    figures = [perplexity_of(runner.first_output(folder / "model.onnx", feed, it), ids) for it in PRECISIONS]
    title = f"SmolLM2: perplexity over {ids.size:,} tokens; {perplexity_of(logits_in_q4_0(ids), ids):.2f} in Q4_0"
    yield [title, *(f"{figure:.2f}" for figure in figures)]


TASKS = {task.__name__: task for task in (ranking, classes, words, perplexity)}
