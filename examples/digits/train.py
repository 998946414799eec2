"""Trains the digit classifier, and writes it and the digits that it has not seen beside this script.

    pip install scikit-learn torch onnx onnxruntime
    python train.py

The data is "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak (UCI Machine Learning
Repository, CC BY 4.0), as scikit-learn ships it.
"""

from pathlib import Path

import numpy as np
import onnxruntime
import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn

FOLDER = Path(__file__).parent
EPOCHS, BATCH = 40, 32


def train(images: torch.Tensor, labels: torch.Tensor) -> nn.Module:
    torch.manual_seed(0)
    net = nn.Sequential(
        *(nn.Conv2d(1, 12, 3, padding=1), nn.ReLU()),
        *(nn.Conv2d(12, 24, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Dropout(0.3), nn.Linear(24 * 4 * 4, 10)),
    )
    optimizer = torch.optim.Adam(net.parameters(), lr=3e-3)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(images)).split(BATCH):
            optimizer.zero_grad()
            nn.functional.cross_entropy(net(images[batch]), labels[batch]).backward()
            optimizer.step()
    return net.eval()


def as_images(pixels: np.ndarray) -> torch.Tensor:
    return torch.tensor(pixels / 16, dtype=torch.float32).reshape(-1, 1, 8, 8)


def main() -> None:
    pixels, labels = load_digits(return_X_y=True)
    seen, unseen, seen_labels, unseen_labels = train_test_split(pixels, labels, test_size=300, random_state=0)
    net = train(as_images(seen), torch.tensor(seen_labels))
    model, images = FOLDER / "digits.onnx", as_images(unseen)
    torch.onnx.export(
        net,
        (images,),
        model,
        input_names=["images"],
        output_names=["scores"],
        dynamic_axes={"images": {0: "batch"}, "scores": {0: "batch"}},
        dynamo=False,
    )
    np.savetxt(FOLDER / "unseen.csv", np.column_stack([unseen_labels, unseen]), fmt="%d", delimiter=",")
    [scores] = onnxruntime.InferenceSession(model).run(None, {"images": images.numpy()})
    print(f"ONNX Runtime reads {(scores.argmax(1) == unseen_labels).sum()} of {len(unseen)} unseen digits correctly")


if __name__ == "__main__":
    main()
