#!/usr/bin/env python3
"""Builds models of families that the zoo lacks, with seeded weights, in the zoo's layout.

python architectures.py OUT_DIR [NAME ...]
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zoo
from zoo import Feed, Recipe, noise, tokens, wrap

IMAGE = (1, 3, 224, 224)


def exported(make: Callable[[], Any], x: np.ndarray, dynamo: bool, path: Path) -> list[Feed]:
    import torch

    torch.manual_seed(0)
    model = make()
    # Batch norms get statistics, without which activations fade or explode.
    norms = [it for it in model.modules() if isinstance(it, torch.nn.modules.batchnorm._BatchNorm)]
    model.eval()
    for norm in norms:
        norm.train().momentum = 1.0
    with torch.no_grad():
        outputs = model(torch.from_numpy(np.concatenate([x, -x]) if norms else x))
    names = [f"y{at}" for at in range(len(outputs) if isinstance(outputs, tuple) else 1)]
    zoo.export(model, path, {"x": x}, names, {}, dynamo)
    return [{"x": x}]


def vision(name: str, call: Callable[[Any, Any], Any] = lambda model, x: model(x), **options: Any) -> Any:
    import torchvision

    return wrap(torchvision.models.get_model(name, **options), call)


def from_timm(name: str) -> Any:
    import timm

    return timm.create_model(name)


def transformer(family: str, result: str = "last_hidden_state", head: str = "Model", /, **options: Any) -> Any:
    import transformers

    config = getattr(transformers, f"{family}Config")(**options)
    return wrap(getattr(transformers, family + head)(config), lambda model, x: getattr(model(x), result))


def vocoder() -> Any:
    import transformers

    return transformers.SpeechT5HifiGan(transformers.SpeechT5HifiGanConfig(initializer_range=0.04))


def speech_decoder() -> Any:
    """Whisper's, over a prompt of 24 tokens."""
    import transformers

    sizes = {"d_model": 384, "decoder_layers": 4, "decoder_attention_heads": 6, "decoder_ffn_dim": 1536}
    decoder = transformers.WhisperModel(transformers.WhisperConfig(**sizes)).decoder
    return wrap(decoder, lambda model, x: model(inputs_embeds=x[:, :24], encoder_hidden_states=x, use_cache=False)[0])


def generator() -> Any:
    from torch import nn

    widths = [100, 512, 256, 128, 64]
    layers: list[Any] = []
    for at, width in enumerate(widths[1:]):
        layers += [nn.ConvTranspose2d(widths[at], width, 4, 2, int(at > 0)), nn.BatchNorm2d(width), nn.ReLU()]
    return nn.Sequential(*layers, nn.ConvTranspose2d(64, 3, 4, 2, 1), nn.Tanh())


def tagger() -> Any:
    from torch import nn

    parts = nn.ModuleList([nn.Embedding(20000, 128), nn.LSTM(128, 256, 2, bidirectional=True), nn.Linear(512, 17)])
    return wrap(parts, lambda parts, x: parts[2](parts[1](parts[0](x.T))[0]).log_softmax(-1))


def perceptron() -> Any:
    from torch import nn

    return nn.Sequential(nn.Linear(16, 64), nn.ReLU(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 4), nn.Softmax(-1))


def detections(model: Any, x: Any) -> Any:
    """Seeded weights give many near ties, which could reorder boxes. The scores stay sorted."""
    return model(list(x))[0]["scores"]


SMALL = {"hidden_size": 384, "num_hidden_layers": 6, "num_attention_heads": 6, "intermediate_size": 1536}
DETECTOR = {"weights_backbone": None, "num_classes": 10, "box_detections_per_img": 20}
RELATIVE = {"relative_attention": True, "pos_att_type": ["p2c", "c2p"], "position_buckets": 256, "vocab_size": 20000}
# Each with its input, and whether PyTorch's current exporter writes it.
MODELS: dict[str, tuple[Callable[[], Any], np.ndarray, bool]] = {
    "faster_rcnn": (
        partial(vision, "fasterrcnn_mobilenet_v3_large_320_fpn", detections, **DETECTOR),
        noise(1, 3, 320, 320),
        False,
    ),
    "deeplab": (
        partial(vision, "deeplabv3_mobilenet_v3_large", lambda model, x: model(x)["out"], weights_backbone=None),
        noise(1, 3, 384, 384),
        True,
    ),
    "segformer": (partial(transformer, "Segformer", "logits", "ForSemanticSegmentation"), noise(1, 3, 256, 256), False),
    "swin": (partial(transformer, "Swin"), noise(*IMAGE), True),
    "mobilevit": (partial(from_timm, "mobilevit_xs"), noise(1, 3, 256, 256), False),
    "convnext": (partial(from_timm, "convnext_atto"), noise(*IMAGE), True),
    "clip_vision": (partial(transformer, "CLIPVision", **SMALL), noise(*IMAGE), False),
    "densenet": (partial(vision, "densenet121"), noise(*IMAGE), False),
    "shufflenet": (partial(vision, "shufflenet_v2_x1_0"), noise(*IMAGE), True),
    "video_resnet": (partial(vision, "r2plus1d_18"), noise(1, 3, 8, 64, 64), False),
    "dcgan": (generator, noise(1, 100, 1, 1), True),
    "wav2vec2": (partial(transformer, "Wav2Vec2", **SMALL), noise(1, 32000), False),
    "whisper_decoder": (speech_decoder, noise(1, 1500, 384), True),
    "deberta": (partial(transformer, "DebertaV2", **SMALL, **RELATIVE), tokens(1, 128), False),
    "hifigan": (vocoder, noise(1, 32, 80), True),
    "lstm_tagger": (tagger, tokens(1, 40), False),
    "perceptron": (perceptron, noise(1, 16), True),
}
RECIPES: dict[str, Recipe] = {name: partial(exported, *model) for name, model in MODELS.items()}

if __name__ == "__main__":
    zoo.main(RECIPES)
