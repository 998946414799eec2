"""Larger and odder inputs than the zoo's own, for three of its models."""

from collections.abc import Iterator
from pathlib import Path

import zoo
from programs import Job

# The zoo's classifiers fix the size of an image, so only their batch can be odd.
IMAGES = {f"batch {batch}": {"image": zoo.noise(batch, 3, 224, 224)} for batch in (8, 3)}
FEEDS = {
    "resnet50": IMAGES,
    "mobilenetv3": IMAGES,
    "minilm": {"batch 8": zoo.sentences(8, 128), "3 × 77 tokens": zoo.sentences(3, 77)},
}


def resized(job: Job, scratch: Path) -> Iterator[Job]:
    """The model with each of its other inputs, for which ONNX Runtime's outputs are recorded in `scratch`."""
    for size, feed in FEEDS.get(job.name, {}).items():
        data = scratch / job.name / size
        zoo.record(job.model / "model.onnx", [feed], data)
        yield Job(f"{job.name}, {size}", job.model, data)
