"""The arrays that the cases name, at the size that real models give them or at ten times that."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

Make = Callable[[], np.ndarray]


@dataclass(frozen=True)
class Sizes:
    tenths: int
    height: int
    width: int
    rows: int
    tokens: int
    # Of a square, and of a cube.
    side: int
    edge: int
    photo: tuple[int, int]

    def of(self, tenfold: int) -> int:
        return tenfold * self.tenths // 10


# An activation has 400,000 elements, or four million.
USUAL = Sizes(1, 112, 112, 512, 512, 80, 46, (720, 1280))
TENFOLD = Sizes(10, 356, 352, 5216, 2048, 256, 100, (2160, 3840))


def floats(*shape: int, low: float = -1, high: float = 1, dtype: str = "float32") -> Make:
    return lambda: np.random.default_rng(sum(shape)).uniform(low, high, shape).astype(dtype)


def ints(*shape: int, low: int = 0, high: int, dtype: str = "int64") -> Make:
    return lambda: np.random.default_rng(sum(shape) + 1).integers(low, high, shape).astype(dtype)


def given(value: object, dtype: str = "int64") -> Make:
    return lambda: np.array(value, dtype)


def corners(count: int, side: int) -> np.ndarray:
    start = np.random.default_rng(0).uniform(0, side - 52, (count, 2))
    return np.hstack([start, start + np.random.default_rng(1).uniform(8, 50, (count, 2))]).astype("float32")


def fed(s: Sizes) -> dict[str, Make]:
    """Inputs."""
    image, rows, volume = (1, 32, s.height, s.width), (s.rows, 768), [s.edge] * 3
    return {
        "x": floats(*image),
        "positive": floats(*image, low=0.1, high=0.9),
        "large": floats(*image, low=1, high=9),
        "half": floats(*image, dtype="float16"),
        "flags": ints(*image, high=2, dtype="bool"),
        "other_flags": lambda: floats(*image)() > 0.5,
        "bytes": ints(*image, high=256, dtype="uint8"),
        "signed": ints(*image, low=-99, high=99, dtype="int8"),
        "odd_bytes": ints(*image, low=1, high=9, dtype="uint8"),
        "byte_volume": ints(1, 4, *volume, high=256, dtype="uint8"),
        "byte_updates": ints(s.of(1_000_000), high=256, dtype="uint8"),
        "shown": lambda: np.tri(s.tokens, dtype="bool"),
        "shifts": ints(*image, high=8, dtype="uint8"),
        "words": ints(*image, low=1, high=1000, dtype="int32"),
        "photo": ints(1, 3, *s.photo, high=256, dtype="uint8"),
        "frame": ints(1, s.photo[0] * 3 // 2, s.photo[1] * 3 // 2, 3, high=256, dtype="uint8"),
        "some_rows": lambda: np.random.default_rng(0).permutation(s.rows)[: s.rows // 2, None],
        "new_rows": floats(s.rows // 2, 768),
        "names": lambda: ints(s.of(1_000_000), high=50_000)().astype(str).astype(object),
        "rows": floats(*rows),
        "byte_rows": ints(*rows, high=256, dtype="uint8"),
        "tokens": floats(1, *rows),
        "channels_first": floats(1, 768, s.rows),
        "heads": floats(1, 12, s.tokens, 64),
        "short": floats(1, s.tokens, 768),
        "decay": floats(1, s.tokens, 12, low=-1, high=0),
        "steps": floats(s.of(1000), 16, 256),
        "volume": floats(1, 4, *volume),
        "grid": floats(1, s.height, s.width, 2),
        "grid3": floats(1, *volume, 3),
        "theta": floats(4, 2, 3),
        "offsets": floats(1, 18, s.height, s.width),
        "columns": floats(1, 72, s.side**2),
        "signal": floats(1, s.of(4_800_000), 1),
        "frames": floats(s.of(8000), 512, 1),
        "matrices": floats(s.of(250_000), 4, 4),
        "ids": ints(1, s.rows, high=1000),
        "short_ids": ints(s.of(10), 512, high=1000, dtype="int32"),
        "labels": ints(s.rows, high=768),
        "places": lambda: np.argsort(floats(*rows)(), 1),
        "tuples": lambda: np.stack(
            np.divmod(np.random.default_rng(0).permutation(s.rows * 768)[: s.of(1_000_000)], 768), 1
        ),
        "updates": floats(s.of(1_000_000)),
        "new_heads": floats(1, 12, 256, 64),
        "mask": ints(s.rows * 768, high=2, dtype="bool"),
        "lengths": ints(16, low=1, high=s.of(1000)),
        "regions": lambda: corners(s.of(3000), s.width),
        "numbered_regions": lambda: np.hstack([np.zeros((s.of(3000), 1), "float32"), corners(s.of(3000), s.width)]),
        "images": ints(s.of(3000), high=1),
        "boxes": lambda: corners(s.of(50_000), 352)[None],
        "scores": floats(1, 80, s.of(50_000), low=0),
        "text": lambda: np.char.add("Some words ", ints(s.of(100_000), high=1000)().astype(str)).astype(object),
        "grams": ints(s.of(4000), 1000, high=50),
        "size": given(s.of(4_000_000)),
        "shape": given(image),
        "bands": given(s.of(1280)),
        "last": given([s.tokens - 1], "int32"),
        "total": given(s.tokens, "int32"),
        "pixels": floats(1, s.height, s.width, 32),
        "byte_pixels": ints(1, s.height, s.width, 32, high=256, dtype="uint8"),
        "byte_tokens": ints(1, s.tokens, 768, high=256, dtype="uint8"),
        "shorts": ints(*rows, low=-99, high=99, dtype="int16"),
        "doubles": floats(*rows, dtype="float64"),
        "routes": floats(s.rows, 8),
        "gate": floats(s.rows, 1),
        "fractions": lambda: corners(s.of(3000), 300) / 300,
        "short_images": ints(s.of(3000), high=1, dtype="int32"),
        "features": floats(s.of(100_000), 32),
        "categories": ints(s.of(100_000), high=40),
        "regular": lambda: floats(s.of(250_000), 4, 4)() + 4 * np.eye(4, dtype="float32"),
    }


def stored(s: Sizes) -> dict[str, Make]:
    """Weights."""
    return {
        "filters": floats(32, 32, 3, 3),
        "filters3": floats(4, 4, 3, 3, 3),
        "byte_filters": ints(32, 32, 3, 3, low=-60, high=60, dtype="int8"),
        "taps": floats(768, 1, 4),
        "per_channel": floats(32, low=0.5),
        "per_column": floats(768, low=0.5),
        "matrix": floats(768, 768, low=-0.05, high=0.05),
        "projections": floats(768, 2304, low=-0.05, high=0.05),
        "projection_bias": floats(2304),
        "byte_matrix": ints(768, 768, low=-60, high=60, dtype="int8"),
        "nibbles": ints(768, 24, 16, high=256, dtype="uint8"),
        "block_scales": floats(768, 24),
        "table": floats(1000, 768),
        "nibble_table": ints(1000, 384, high=256, dtype="uint8"),
        "table_scales": floats(1000, 24),
        "angles": floats(s.tokens, 32),
        "positions": lambda: np.arange(s.tokens)[None],
        "window": floats(400, low=0),
        "scale": given(0.02, "float32"),
        "hertz": given(8000, "float32"),
        "byte_filters3": ints(4, 4, 3, 3, 3, low=-60, high=60, dtype="int8"),
        "seven": given(7, "int32"),
        "halving_a_frame": given([1, 0.5, 0.5, 1], "float32"),
        "stretching": given([1, 2, 1], "float32"),
        "coarse": given(4, "float32"),
        "zero": given(128, "uint8"),
        "signed_zero": given(0, "int8"),
        "ratio": given(0.5, "float32"),
        "yes": given(True, "bool"),
        "off_on": given([0, 1], "float32"),
        "doubling": given([1, 1, 2, 2], "float32"),
        "halving": given([1, 1, 0.5, 0.5], "float32"),
        "short_matrix": ints(768, 768, low=-99, high=99, dtype="int16"),
        "double_matrix": floats(768, 768, dtype="float64"),
        "byte_projections": ints(768, 2304, low=-60, high=60, dtype="int8"),
        "byte_table": ints(1000, 768, high=256, dtype="uint8"),
        "byte_column": ints(768, high=256, dtype="uint8"),
        "byte_gates": ints(1, 256, 1024, low=-60, high=60, dtype="int8"),
        "one_scale": given([0.001], "float32"),
        "one_zero": given([0], "int8"),
        "experts": floats(8, 768, 768, low=-0.05, high=0.05),
        "nibble_experts": ints(8, 768, 384, high=256, dtype="uint8"),
        "expert_scales": floats(8, 768, 24, low=0.001, high=0.01),
        "flat_nibbles": ints(768 * 384, high=256, dtype="uint8"),
        "flat_scales": floats(768 * 12, low=0, high=0.1),
        "per_head": floats(12),
        "per_head_column": floats(64),
        "three_positions": lambda: np.tile(np.arange(s.tokens), (3, 1, 1)),
        "crop": given([7, 7], "int32"),
        "one": given(1, "int32"),
    } | {f"gates{count}": floats(1, 256 * count, 256, low=-0.05, high=0.05) for count in (1, 3, 4)}
