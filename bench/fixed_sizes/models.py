"""Small models with seeded weights."""

from pathlib import Path
from typing import Any

import numpy as np
import zoo
from zoo import Feed, export, noise


def perceptron(path: Path) -> list[Feed]:
    from torch import nn

    feed = {"x": noise(1, 8)}
    layers = nn.Sequential(nn.Linear(8, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 2))
    export(layers, path, feed, ["y"], {}, dynamo=False)
    return [feed]


def lstm(path: Path) -> list[Feed]:
    """One sample through 16 units and a dense layer, as a model of a guitar amplifier has them."""
    from torch import nn

    class Amplifier(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.lstm, self.out = nn.LSTM(1, 16), nn.Linear(16, 1)

        def forward(self, x: Any, h: Any, c: Any) -> Any:
            y, (h, c) = self.lstm(x, (h, c))
            return self.out(y), h, c

    feed = {"x": noise(1, 1, 1), "h": noise(1, 1, 16), "c": noise(1, 1, 16)}
    export(Amplifier(), path, feed, ["y", "next_h", "next_c"], {}, dynamo=False)
    return [feed]


def keyword_spotter(path: Path) -> list[Feed]:
    """MLPerf Tiny's DS-CNN over 49 frames of 10 coefficients, in the QDQ format."""
    from onnxruntime import quantization
    from torch import nn

    def block(inputs: int, *window: Any, groups: int = 1) -> list[Any]:
        layer = nn.Conv2d(inputs, 64, *window, groups=groups)
        nn.init.kaiming_normal_(layer.weight)
        return [layer, nn.ReLU()]

    layers = block(1, (10, 4), 2, (5, 1))
    for _ in range(4):
        layers += block(64, 3, 1, 1, groups=64) + block(64, 1)
    layers += [nn.AvgPool2d((25, 5)), nn.Flatten(), nn.Linear(64, 12), nn.Softmax(-1)]
    feeds = [{"x": noise(1, 1, 49, 10)} for _ in range(8)]

    class Samples(quantization.CalibrationDataReader):
        rest = iter(feeds)

        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(self.rest, None)

    floats = path.with_name("floats.onnx")
    export(nn.Sequential(*layers), floats, feeds[0], ["y"], {}, dynamo=False)
    quantization.quantize_static(floats, path, Samples(), per_channel=True)
    return feeds[:1]


RECIPES = {recipe.__name__: recipe for recipe in (perceptron, lstm, keyword_spotter, zoo.silero_vad)}

if __name__ == "__main__":
    zoo.main(RECIPES)
