"""Exports a model for the examples, with the benchmark's recipes.

python export.py OUT_DIR MODEL
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import zoo
from huggingface_hub import hf_hub_download


def add_labels(path: Path, labels: list[str]) -> None:
    model = onnx.load(path, load_external_data=False)
    model.metadata_props.add(key="labels", value="\n".join(labels))
    onnx.save(model, path)


def resnet50(folder: Path) -> None:
    from timm.data import ImageNetInfo

    zoo.resnet50(folder / "model.onnx")
    add_labels(folder / "model.onnx", ImageNetInfo().label_descriptions())


def detr(folder: Path) -> None:
    from transformers import DetrForObjectDetection

    model = DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    heads = zoo.wrap(model, lambda inner, pixels: inner(pixels).to_tuple()[:2])
    feed, axes = {"pixel_values": np.zeros((1, 3, 800, 1066), np.float32)}, {"pixel_values": {2: "height", 3: "width"}}
    zoo.export(heads, folder / "model.onnx", feed, ["logits", "pred_boxes"], axes)
    add_labels(folder / "model.onnx", [label for _, label in sorted(model.config.id2label.items())])


def minilm(folder: Path) -> None:
    zoo.minilm(folder / "model.onnx")
    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json"), folder / "tokenizer.json")


def smollm2_int4(folder: Path) -> None:
    zoo.build_smollm2(folder / "model.onnx", "int4")
    shutil.copyfile(hf_hub_download(zoo.SMOLLM2, "tokenizer.json"), folder / "tokenizer.json")


def smollm2_f32(folder: Path) -> None:
    zoo.build_smollm2(folder / "model.onnx", "fp32")


if __name__ == "__main__":
    recipes = {build.__name__: build for build in (resnet50, detr, minilm, smollm2_int4, smollm2_f32)}
    with zoo.staged(Path(sys.argv[1], sys.argv[2])) as staging:
        recipes[sys.argv[2]](staging)
