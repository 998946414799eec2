"""Exports the examples' models, with the benchmark's recipes.

python export.py OUT_DIR
"""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import onnx
import zoo
from huggingface_hub import hf_hub_download


def resnet50(folder: Path) -> None:
    from timm.data import ImageNetInfo

    zoo.resnet50(folder / "model.onnx")
    model = onnx.load(folder / "model.onnx", load_external_data=False)
    model.metadata_props.add(key="labels", value="\n".join(ImageNetInfo().label_descriptions()))
    onnx.save(model, folder / "model.onnx")


def minilm(folder: Path) -> None:
    zoo.minilm(folder / "model.onnx")
    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json"), folder / "tokenizer.json")


def smollm2_int4(folder: Path) -> None:
    zoo.build_smollm2(folder / "model.onnx", "int4")
    shutil.copyfile(hf_hub_download(zoo.SMOLLM2, "tokenizer.json"), folder / "tokenizer.json")


def smollm2_f32(folder: Path) -> None:
    zoo.build_smollm2(folder / "model.onnx", "fp32")


def export(folder: Path, build: Callable[[Path], None]) -> None:
    if not folder.exists():
        with zoo.staged(folder) as staging:
            build(staging)


if __name__ == "__main__":
    for build in resnet50, minilm, smollm2_int4, smollm2_f32:
        export(Path(sys.argv[1], build.__name__), build)
