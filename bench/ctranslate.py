"""CTranslate2 as a timing program for encoders, in int8 or in `BENCH_TYPE`. It converts checkpoints, not ONNX files."""

import os
import sys
from pathlib import Path

import ctranslate2
import encoders
import numpy as np
from dialogue import print_error, recorded, serve

CHECKPOINTS = {"minilm": "sentence-transformers/all-MiniLM-L6-v2", "whisper_encoder": "openai/whisper-tiny"}
CHECKPOINTS |= encoders.IN_CTRANSLATE


def main(model: Path, data: Path, mode: str = "") -> None:
    numbers = os.environ.get("BENCH_TYPE", "int8")
    folder = model.parent.with_name("ctranslate2") / f"{model.name}_{numbers}"
    if not (folder / "model.bin").exists():
        ctranslate2.converters.TransformersConverter(CHECKPOINTS[model.name]).convert(str(folder), None, numbers, True)
    feed = recorded(data, "input")
    kind = ctranslate2.models.Whisper if "mel" in feed else ctranslate2.Encoder
    encoder = kind(str(folder), compute_type=numbers, intra_threads=int(os.environ["RAYON_NUM_THREADS"]))

    def run() -> np.ndarray:
        if "mel" in feed:
            return np.asarray(encoder.encode(ctranslate2.StorageView.from_array(feed["mel"])))
        # It takes sequences without their padding.
        shown = feed["attention_mask"] != 0
        real = {name: [row[own].tolist() for row, own in zip(it, shown, strict=True)] for name, it in feed.items()}
        return np.asarray(encoder.forward_batch(real["input_ids"], None, real.get("token_type_ids")).last_hidden_state)

    if mode == "--error":
        return print_error(dict.fromkeys(recorded(data, "output"), run()), data)
    serve(run)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
