"""CTranslate2 in int8 as a timing program, for the zoo's encoders. It converts their checkpoints, not ONNX files."""

import os
import sys
from pathlib import Path

import ctranslate2
import numpy as np
from dialogue import print_error, recorded, serve

CHECKPOINTS = {"minilm": "sentence-transformers/all-MiniLM-L6-v2", "whisper_encoder": "openai/whisper-tiny"}


def main(model: Path, data: Path, mode: str = "") -> None:
    folder = model.parent.with_name("ctranslate2") / model.name
    if not (folder / "model.bin").exists():
        ctranslate2.converters.TransformersConverter(CHECKPOINTS[model.name]).convert(str(folder), None, "int8", True)
    feed = recorded(data, "input")
    kind = ctranslate2.models.Whisper if "mel" in feed else ctranslate2.Encoder
    encoder = kind(str(folder), compute_type="int8", intra_threads=int(os.environ["RAYON_NUM_THREADS"]))

    def run() -> np.ndarray:
        if "mel" in feed:
            return np.asarray(encoder.encode(ctranslate2.StorageView.from_array(feed["mel"])))
        ids, types = (feed[name].tolist() for name in ("input_ids", "token_type_ids"))
        return np.asarray(encoder.forward_batch(ids, token_type_ids=types).last_hidden_state)

    if mode == "--error":
        return print_error(dict.fromkeys(recorded(data, "output"), run()), data)
    serve(run)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
